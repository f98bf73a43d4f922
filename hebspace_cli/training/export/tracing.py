"""Any torch module as an ONNX file, checked against torch."""

import logging
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from hebspace_cli.errors import HebspaceError, first_line
from hebspace_cli.runtime.session import open_session


def export_onnx(
    module: Any,
    inputs: Mapping[str, Any],
    path: Path,
    *,
    outputs: Sequence[str] = ("logits",),
    ragged: Collection[str] = (),
    tolerance: float = 1e-3,
) -> None:
    """Write `module` as one file that takes batches of any size.

    `inputs` are example tensors, two rows or more, in the order that `forward` takes them. The
    file must give torch's answer for all the rows and for the first alone.
    """
    onnx.save(trace(module, inputs, outputs=outputs, ragged=ragged), path)
    session = open_session(path)
    for rows in (slice(None), slice(1)):
        batch = {name: tensor[rows].cpu() for name, tensor in inputs.items()}
        with torch.inference_mode():
            expected = module(*batch.values())
        expected = expected if isinstance(expected, tuple) else (expected,)
        found = session.run(None, {name: tensor.numpy() for name, tensor in batch.items()})
        for ours, theirs in zip(found, expected, strict=True):
            if not np.allclose(ours, theirs.numpy(), rtol=tolerance, atol=tolerance):
                path.unlink()
                raise HebspaceError(
                    f"{path}: ONNX and torch disagree; upgrade torch and onnxscript"
                )


def trace(
    module: Any,
    inputs: Mapping[str, Any],
    *,
    outputs: Sequence[str],
    ragged: Collection[str] = (),
    longest: int | None = None,
) -> Any:
    """The graph of `module`, which is left on the CPU in evaluation mode.

    The first axis of every input may vary, and so may the second of the `ragged` ones, which
    share it: from 1 to `longest`, with an example of 2 or more.
    """
    batch = {0: torch.export.Dim("batch")}
    both = batch | {1: torch.export.Dim("length", max=longest)}
    try:
        with _quiet():
            program = torch.onnx.export(
                module.cpu().eval(),
                tuple(tensor.cpu() for tensor in inputs.values()),
                input_names=list(inputs),
                output_names=list(outputs),
                dynamic_shapes=tuple(both if name in ragged else batch for name in inputs),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = first_line(error.__cause__ or error)
        raise HebspaceError(f"torch cannot export this model ({cause}); try another") from None
    model = program.model_proto
    graph = model.graph
    # The exporter notes a stack trace on each node, with this machine's paths in it.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]
    return model


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of things, such as a missing torchvision, that no user can act on."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
