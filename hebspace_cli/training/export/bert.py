"""BERT and RoBERTa models written straight into ONNX Runtime's fused operators.

Tracing gives attention as a dozen small operators, which are fused again only if they match a
pattern that changes with each release of Transformers. This takes seconds, and always fuses.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper

from hebspace_cli.runtime.network import CANDIDATES

MODEL_TYPES = ("bert", "roberta", "xlm-roberta", "camembert")
FUSED = "com.microsoft"


def has_bert_layout(config: Any) -> bool:
    return (
        config.model_type in MODEL_TYPES
        and config.hidden_act == "gelu"
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
        and not getattr(config, "is_decoder", False)
    )


class _Graph:
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.nodes: list[Any] = []
        self.weights: list[Any] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """A new node's output. An input is an earlier output's name, or weights."""
        names = [each if isinstance(each, str) else self._store(each) for each in inputs]
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _store(self, values: Any) -> str:
        """Tensors take the graph's precision; arrays keep their own."""
        if isinstance(values, torch.Tensor):
            values = values.detach().to(self.dtype).numpy()
        self.weights.append(numpy_helper.from_array(values, f"weights_{len(self.weights)}"))
        return self.weights[-1].name


def bert_graph(model: Any, predicted: Sequence[int] | None = None, *, half: bool) -> Any:
    """A token classifier or, given the tokens that it may predict, a masked language model."""
    config, encoder = model.config, model.base_model
    graph = _Graph(torch.float16 if half else torch.float32)
    # Given starts too, CUDA runs CUTLASS's fused attention on any card, if the precision and head
    # size suit it. Given lengths alone it fuses only on some cards, but is right in all cases.
    suits_cutlass = half and config.hidden_size // config.num_attention_heads % 8 == 0
    padding = "lengths_and_starts" if suits_cutlass else "lengths"

    hidden = _embed(graph, encoder.embeddings)
    for layer in encoder.encoder.layer:
        attention = layer.attention.self
        projections = (attention.query, attention.key, attention.value)
        attended = graph.add(
            "Attention",
            hidden,
            torch.cat([each.weight for each in projections]).T,
            torch.cat([each.bias for each in projections]),
            padding,
            num_heads=config.num_attention_heads,
            domain=FUSED,
        )
        if predicted and layer is encoder.encoder.layer[-1]:  # no other token matters from here
            place = graph.add("Unsqueeze", "place", np.array([2]))
            attended, hidden = (
                graph.add("GatherND", each, place, batch_dims=1) for each in (attended, hidden)
            )
        hidden = _project_and_add(graph, layer.attention.output, attended, hidden)
        dense = layer.intermediate.dense
        expanded = graph.add("MatMul", hidden, dense.weight.T)
        expanded = graph.add("BiasGelu", expanded, dense.bias, domain=FUSED)
        hidden = _project_and_add(graph, layer.output, expanded, hidden)

    # The head stays in float32: it costs little, and its rounding would reach the threshold.
    hidden, graph.dtype = graph.add("Cast", hidden, to=TensorProto.FLOAT), torch.float32
    value = helper.make_tensor_value_info
    inputs = [
        value("input_ids", TensorProto.INT64, ["batch", "length"]),
        value(padding, TensorProto.INT32, [padding]),
    ]
    if predicted:
        inputs.append(value("place", TensorProto.INT64, ["batch", 1]))
        inputs.append(value("candidates", TensorProto.INT64, ["batch", CANDIDATES]))
        output = value(_guess(graph, model, hidden, predicted), TensorProto.FLOAT, None)
    else:
        logits = _linear(graph, hidden, model.classifier.weight, model.classifier.bias)
        output = value(logits, TensorProto.FLOAT, ["batch", "length", config.num_labels])
    built = helper.make_model(
        helper.make_graph(graph.nodes, config.model_type, inputs, [output]),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)],
        ir_version=8,
    )
    # Last, and one by one: protobuf cannot copy a message of over 2 GB.
    for weights in graph.weights:
        built.graph.initializer.add().CopyFrom(weights)
    return built


def _embed(graph: _Graph, embeddings: Any) -> str:
    # RoBERTa and its kin number their positions from after the padding id.
    padding = embeddings.position_embeddings.padding_idx
    first = 0 if padding is None else padding + 1
    table = (
        embeddings.position_embeddings.weight[first:] + embeddings.token_type_embeddings.weight[0]
    )
    length = graph.add("Shape", "input_ids", start=1)
    positions = graph.add("Slice", table, np.zeros(1, np.int64), length, np.zeros(1, np.int64))
    words = graph.add("Gather", embeddings.word_embeddings.weight, "input_ids")
    norm = embeddings.LayerNorm
    summed = graph.add("Add", words, positions)
    return graph.add("LayerNormalization", summed, norm.weight, norm.bias, epsilon=norm.eps)


def _guess(graph: _Graph, model: Any, hidden: str, predicted: Sequence[int]) -> str:
    """The log-probabilities of each row's candidates."""
    if hasattr(model, "lm_head"):
        dense, norm = model.lm_head.dense, model.lm_head.layer_norm
    else:
        transform = model.cls.predictions.transform
        dense, norm = transform.dense, transform.LayerNorm
    hidden = graph.add("MatMul", graph.add("Flatten", hidden), dense.weight.T)
    hidden = graph.add("BiasGelu", hidden, dense.bias, domain=FUSED)
    hidden = graph.add("LayerNormalization", hidden, norm.weight, norm.bias, epsilon=norm.eps)
    decoder = model.get_output_embeddings()
    logits = _linear(graph, hidden, decoder.weight[predicted], decoder.bias[predicted])
    return graph.add("GatherElements", graph.add("LogSoftmax", logits), "candidates", axis=1)


def _linear(graph: _Graph, values: str, weight: Any, bias: Any) -> str:
    return graph.add("Add", graph.add("MatMul", values, weight.T), bias)


def _project_and_add(graph: _Graph, block: Any, values: str, skipped: str) -> str:
    norm = block.LayerNorm
    return graph.add(
        "SkipLayerNormalization",
        graph.add("MatMul", values, block.dense.weight.T),
        skipped,
        norm.weight,
        norm.bias,
        block.dense.bias,
        epsilon=norm.eps,
        domain=FUSED,
    )
