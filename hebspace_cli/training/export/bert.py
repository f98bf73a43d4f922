"""BERT and RoBERTa token classifiers written straight into ONNX Runtime's fused operators.

Tracing gives attention as a dozen small operators, which are fused again only if they match a
pattern that changes with each release of Transformers. This takes seconds, and always fuses.
"""

from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper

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
        output = attributes.pop("output", f"{operator}_{len(self.nodes)}")
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _store(self, values: Any) -> str:
        """Tensors take the graph's precision; arrays keep their own."""
        if isinstance(values, torch.Tensor):
            values = values.detach().to(self.dtype).numpy()
        self.weights.append(numpy_helper.from_array(values, f"weights_{len(self.weights)}"))
        return self.weights[-1].name


def bert_graph(model: Any, *, half: bool) -> Any:
    config, encoder = model.config, model.base_model
    graph = _Graph(torch.float16 if half else torch.float32)
    # Given starts too, CUDA runs CUTLASS's fused attention on any card, if the precision and head
    # size suit it. Given lengths alone it fuses only on some cards, but is right in all cases.
    suits_cutlass = half and config.hidden_size // config.num_attention_heads % 8 == 0
    padding = "lengths_and_starts" if suits_cutlass else "lengths"

    hidden = _embed(graph, encoder.embeddings, config)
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
        hidden = _project_and_add(graph, layer.attention.output, attended, hidden)
        dense = layer.intermediate.dense
        wide = graph.add("MatMul", hidden, dense.weight.T)
        wide = graph.add("BiasGelu", wide, dense.bias, domain=FUSED)
        hidden = _project_and_add(graph, layer.output, wide, hidden)

    # The head stays in float32: it costs nothing, and its rounding would reach the threshold.
    head = model.classifier
    hidden = graph.add("Cast", hidden, to=TensorProto.FLOAT)
    logits = graph.add("MatMul", hidden, head.weight.detach().numpy().T)
    graph.add("Add", logits, head.bias.detach().numpy(), output="logits")

    value = helper.make_tensor_value_info
    inputs = [
        value("input_ids", TensorProto.INT64, ["batch", "length"]),
        value(padding, TensorProto.INT32, [padding]),
    ]
    outputs = [value("logits", TensorProto.FLOAT, ["batch", "length", config.num_labels])]
    built = helper.make_model(
        helper.make_graph(graph.nodes, config.model_type, inputs, outputs),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)],
        ir_version=8,
    )
    # Last, and one by one: protobuf cannot copy a message of over 2 GB.
    for weights in graph.weights:
        built.graph.initializer.add().CopyFrom(weights)
    return built


def _embed(graph: _Graph, embeddings: Any, config: Any) -> str:
    # RoBERTa and its kin number their positions from after the padding id.
    first = 0 if config.model_type == "bert" else config.pad_token_id + 1
    table = (
        embeddings.position_embeddings.weight[first:] + embeddings.token_type_embeddings.weight[0]
    )
    length = graph.add("Shape", "input_ids", start=1)
    positions = graph.add("Slice", table, np.zeros(1, np.int64), length, np.zeros(1, np.int64))
    words = graph.add("Gather", embeddings.word_embeddings.weight, "input_ids")
    norm = embeddings.LayerNorm
    summed = graph.add("Add", words, positions)
    return graph.add("LayerNormalization", summed, norm.weight, norm.bias, epsilon=norm.eps)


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
