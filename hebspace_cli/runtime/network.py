"""An exported token classifier on a device: token ids in, label probabilities out."""

import json
import logging
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.errors import HebspaceError, first_line
from hebspace_cli.runtime.devices import NoGpuError, card_name, gpu_index
from hebspace_cli.runtime.folder import ModelFolder
from hebspace_cli.runtime.session import open_session, require_gpu

Key = TypeVar("Key")
Ids = Sequence[int]
Probabilities = NDArray[np.float32]  # token, label

FULL, HALF = "model.onnx", "model.fp16.onnx"
WEIGHTS = ".data"  # added to a graph's name; ONNX files cannot pass 2 GB
PROBE = "probe.json"  # some token ids, and the probabilities that torch gave them
TOLERANCE = {FULL: 2e-3, HALF: 5e-2}

# Tokens in a batch. Even BERT-large with unfused attention then needs under 3 GB of a card.
CPU_BUDGET, GPU_BUDGET = 1024, 8192
# When only suspect sentences are read, most of a large batch on a GPU would be spare rows.
SPARSE_BUDGET = 2048
QUEUED = 256  # batches that wait their turn while more text is tokenized
# Below this, a call to the card costs about as much as the arithmetic does on a CPU.
GPU_WORTHY_PARAMETERS = 500_000
OUT_OF_MEMORY = re.compile("Failed to allocate|out of memory|ALLOC_FAILED|Available memory of")

log = logging.getLogger(__name__)


def open_network(folder: ModelFolder, device: str, threads: int) -> "Network":
    if device != "auto":
        return Network(folder, device, threads)
    if folder.settings["parameters"] < GPU_WORTHY_PARAMETERS:
        log.info("Running %s on the CPU: it is too small to gain from a GPU.", folder.name)
        return Network(folder, "cpu", threads)
    try:
        card = card_name(0)
        network = Network(folder, "cuda", threads)
    except NoGpuError as error:
        log.info("Running %s on the CPU: %s.", folder.name, error)
        return Network(folder, "cpu", threads)
    log.info("Running %s on %s (%s).", folder.name, network.device, card)
    return network


class Network:
    """Thread-safe. A row is padded and batched in a way that its own length decides.

    Other padding, or on a GPU another batch shape, would round its result differently.
    """

    def __init__(self, folder: ModelFolder, device: str, threads: int, graph: str = "") -> None:
        index = gpu_index(device)
        self.on_gpu = index is not None
        self.device = f"cuda:{index}" if self.on_gpu else "cpu"
        self.graph = graph or (HALF if self.on_gpu and HALF in folder.checksums else FULL)
        self.budget = GPU_BUDGET if self.on_gpu else CPU_BUDGET
        self._folder = folder
        if index is not None:
            require_gpu(index)  # before reading the weights, which is slower
        folder.file(self.graph + WEIGHTS)
        self._session = open_session(folder.file(self.graph), device=self.device)
        self._inputs = [each.name for each in self._session.get_inputs()]
        # One thread drives a card, however many feed it, so the budget holds for them all. On the
        # CPU each thread runs whole batches; with only one, each caller runs its own.
        runners = 1 if self.on_gpu else threads
        self._runners = ThreadPoolExecutor(runners) if self.on_gpu or threads > 1 else None
        self._check_against_torch()

    def run(
        self, rows: Iterable[tuple[Key, Ids]], *, sparse: bool = False
    ) -> Iterator[tuple[Key, Probabilities]]:
        """Each row's key and result, in any order."""
        batches = self._batches(rows, sparse)
        if self._runners is None:
            for width, batch in batches:
                yield from self._run_batch(width, batch, sparse)
            return
        queued: deque[Future[list[tuple[Key, Probabilities]]]] = deque()
        try:
            for width, batch in batches:
                queued.append(self._runners.submit(self._run_batch, width, batch, sparse))
                if len(queued) > QUEUED:
                    yield from queued.popleft().result()
            while queued:
                yield from queued.popleft().result()
        finally:
            for future in queued:  # after Ctrl-C or an error, nobody should wait for these
                future.cancel()

    def _batches(
        self, rows: Iterable[tuple[Key, Ids]], sparse: bool
    ) -> Iterator[tuple[int, list[tuple[Key, Ids]]]]:
        by_width = defaultdict(list)
        for key, ids in rows:
            width = self._width(len(ids))
            by_width[width].append((key, ids))
            if len(by_width[width]) >= self._height(width, sparse):
                yield width, by_width.pop(width)
        yield from by_width.items()

    def _width(self, length: int) -> int:
        if not self.on_gpu:
            return length
        step = max(16, 1 << max(0, (length - 1).bit_length() - 3))  # four widths an octave
        return min(-(-length // step) * step, self._folder.settings["positions"])

    def _height(self, width: int, sparse: bool) -> int:
        return max(1, (min(self.budget, SPARSE_BUDGET) if sparse else self.budget) // width)

    def _run_batch(
        self, width: int, batch: Sequence[tuple[Key, Ids]], sparse: bool = False
    ) -> list[tuple[Key, Probabilities]]:
        done: list[tuple[Key, Probabilities]] = []
        while len(done) < len(batch):
            height = self._height(width, sparse)
            keys, rows = zip(*batch[len(done) : len(done) + height], strict=True)
            try:
                results = self._forward(rows, height if self.on_gpu else len(rows), width)
            except HebspaceError:
                raise
            except Exception as error:  # ONNX Runtime's errors share no other base class
                if height == 1 or not OUT_OF_MEMORY.search(str(error)):
                    raise self._failure(f"failed ({first_line(error)})") from None
                self.budget = height * width // 2
                log.warning("%s is out of memory: now %d tokens a batch.", self.device, self.budget)
            else:
                done += zip(keys, results, strict=True)
        return done

    def _forward(self, rows: Sequence[Ids], height: int, width: int) -> list[Probabilities]:
        ids = np.full((height, width), self._folder.settings["padding"], np.int64)
        lengths = np.ones(height, np.int32)  # a spare row must attend to something
        for index, row in enumerate(rows):
            ids[index, : len(row)] = row
            lengths[index] = len(row)
        (logits,) = self._session.run(None, _feed(self._inputs, ids, lengths))
        with np.errstate(invalid="ignore"):
            # Labels first, since NumPy is slow along a short last axis.
            powers = np.ascontiguousarray(logits.transpose(2, 0, 1))
            powers = np.exp(powers - powers.max(axis=0))
            probabilities = (powers / sum(powers)).transpose(1, 2, 0)
        results = [probabilities[index, : len(row)] for index, row in enumerate(rows)]
        if np.isnan(np.concatenate(results)).any():
            raise self._failure("overflowed")
        return results

    def _check_against_torch(self) -> None:
        """Kernels differ from card to card, so the check is made wherever the model loads."""
        probe = json.loads(self._folder.file(PROBE).read_bytes())
        width = self._width(max(len(row["ids"]) for row in probe))
        for index, found in self._run_batch(width, list(enumerate(row["ids"] for row in probe))):
            error = np.abs(found - probe[index]["probabilities"]).max()
            if error > TOLERANCE[self.graph]:
                raise self._failure(f"differs from torch by {error:.3f}")

    def _failure(self, what: str) -> HebspaceError:
        message = f"{self._folder.name}: {self.graph} on {self.device} {what}"
        if self.on_gpu:
            return NoGpuError(f"{message}; check nvidia-smi, or use --device cpu")
        return HebspaceError(f"{message}; upgrade ONNX Runtime, or try another model")


def _feed(names: Iterable[str], ids: Any, lengths: Any) -> dict[str, Any]:
    """Each kind of graph is told about padding in the form that its attention wants."""
    height, width = ids.shape
    starts = np.arange(height + 1, dtype=np.int32) * width
    inputs = {
        "input_ids": ids,
        "attention_mask": (np.arange(width) < lengths[:, None]).astype(np.int64),
        "lengths": lengths,
        "lengths_and_starts": np.concatenate([lengths, starts, starts]),
    }
    return {name: inputs[name] for name in names}
