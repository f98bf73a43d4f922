"""An exported hub model on a device: token ids in, probabilities out."""

import json
import logging
import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.errors import HebspaceError, first_line
from hebspace_cli.runtime.devices import NoGpuError, card_name, gpu_index
from hebspace_cli.runtime.folder import ModelFolder
from hebspace_cli.runtime.session import open_session, require_gpu

Key = TypeVar("Key")
Ids = Sequence[int]
Probabilities = NDArray[np.float32]  # [token, label], or the logarithm for each candidate

FULL, HALF = "model.onnx", "model.fp16.onnx"
WEIGHTS = ".data"  # added to a graph's name; ONNX files cannot pass 2 GB
PROBE = "probe.json"  # some token ids, and the probabilities that torch gave them
PREDICTED = "predicted.npy"  # the token of each index of a masked language model's output layer
TOLERANCE = {FULL: 2e-3, HALF: 5e-2}
LOG_TOLERANCE = {FULL: 1e-2, HALF: 0.3}
CANDIDATES = 4

# Tokens in a batch. Even BERT-large with unfused attention then needs under 3 GB of a card.
CPU_BUDGET, GPU_BUDGET = 1024, 8192
# When only suspect sentences are read, most of a large batch on a GPU would be spare rows.
SPARSE_BUDGET = 2048
QUEUED = 256  # batches that wait their turn while more text is tokenized
# Below this, a call to the card costs about as much as the arithmetic does on a CPU.
GPU_WORTHY_PARAMETERS = 500_000
OUT_OF_MEMORY = re.compile("Failed to allocate|out of memory|ALLOC_FAILED|Available memory of")

log = logging.getLogger(__name__)


class Row(NamedTuple):
    ids: Ids
    # A masked language model is asked how likely each candidate is at this one place.
    place: int = 0
    candidates: Ids = (0,) * CANDIDATES  # indexes of its output layer


class InexactError(NoGpuError):
    """The card's results are not torch's."""


def open_network(folder: ModelFolder, device: str, threads: int) -> "Network":
    if device != "auto":
        return _first_exact(folder, device, threads)
    if folder.settings["parameters"] < GPU_WORTHY_PARAMETERS:
        log.info("Running %s on the CPU: it is too small to gain from a GPU.", folder.name)
        return Network(folder, "cpu", threads)
    try:
        card = card_name(0)
        network = _first_exact(folder, "cuda", threads)
    except NoGpuError as error:
        log.info("Running %s on the CPU: %s.", folder.name, error)
        return Network(folder, "cpu", threads)
    log.info("Running %s on %s (%s).", folder.name, network.device, card)
    return network


def _first_exact(folder: ModelFolder, device: str, threads: int) -> "Network":
    """Only a card computes in float16, so the check at export cannot see all that it loses."""
    try:
        return Network(folder, device, threads)
    except InexactError:
        if HALF not in folder.checksums:
            raise
    log.warning("%s loses too much in float16 on this GPU, so it runs in float32.", folder.name)
    return Network(folder, device, threads, FULL)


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
        self._masked = "candidates" in self._inputs
        # One thread drives a card, however many feed it, so the budget holds for them all. On the
        # CPU each thread runs whole batches; with only one, each caller runs its own.
        self._threads = 1 if self.on_gpu else threads
        self._runners: dict[
            int, ThreadPoolExecutor
        ] = {}  # by process: threads do not survive a fork
        self._check_against_torch()

    def run(
        self, rows: Iterable[tuple[Key, Row]], *, sparse: bool = False
    ) -> Iterator[tuple[Key, Probabilities]]:
        """Each row's key and result, in any order."""
        batches = self._batches(rows, sparse)
        if self._threads == 1 and not self.on_gpu:
            for width, batch in batches:
                yield from self._run_batch(width, batch, sparse)
            return
        runners = self._runners.setdefault(os.getpid(), ThreadPoolExecutor(self._threads))
        queued: deque[Future[list[tuple[Key, Probabilities]]]] = deque()
        try:
            for width, batch in batches:
                queued.append(runners.submit(self._run_batch, width, batch, sparse))
                if len(queued) > QUEUED:
                    yield from queued.popleft().result()
            while queued:
                yield from queued.popleft().result()
        finally:
            for future in queued:  # after Ctrl-C or an error, nobody should wait for these
                future.cancel()

    def _batches(
        self, rows: Iterable[tuple[Key, Row]], sparse: bool
    ) -> Iterator[tuple[int, list[tuple[Key, Row]]]]:
        by_width = defaultdict(list)
        for key, row in rows:
            width = self._width(len(row.ids))
            by_width[width].append((key, row))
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
        self, width: int, batch: Sequence[tuple[Key, Row]], sparse: bool = False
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

    def _forward(self, rows: Sequence[Row], height: int, width: int) -> list[Probabilities]:
        padding = self._folder.settings["padding"]
        # A spare row must attend to something.
        inputs = feed([*rows, *[Row([padding])] * (height - len(rows))], width, padding)
        (output,) = self._session.run(None, {name: inputs[name] for name in self._inputs})
        if self._masked:
            results = list(output[: len(rows)])
        else:
            probabilities = _softmax(output)
            results = [probabilities[index, : len(row.ids)] for index, row in enumerate(rows)]
        if not np.isfinite(np.concatenate(results)).all():
            raise self._failure("overflowed", InexactError)
        return results

    def _check_against_torch(self) -> None:
        """Kernels differ from card to card, so the check is made wherever the model loads."""
        probe = json.loads(self._folder.file(PROBE).read_bytes())
        expected = [row.pop("probabilities") for row in probe]
        rows = [Row(**row) for row in probe]
        width = self._width(max(len(row.ids) for row in rows))
        for index, found in self._run_batch(width, list(enumerate(rows))):
            error = np.abs(found - expected[index]).max()
            if error > (LOG_TOLERANCE if self._masked else TOLERANCE)[self.graph]:
                raise self._failure(f"differs from torch by {error:.3f}", InexactError)

    def _failure(self, what: str, on_gpu: type[NoGpuError] = NoGpuError) -> HebspaceError:
        message = f"{self._folder.name}: {self.graph} on {self.device} {what}"
        if self.on_gpu:
            return on_gpu(f"{message}; check nvidia-smi, or use --device cpu")
        return HebspaceError(f"{message}; upgrade ONNX Runtime, or try another model")


def feed(rows: Sequence[Row], width: int, padding: int) -> dict[str, Any]:
    """Every input that a graph may take. Each kind of attention has its own form for padding."""
    ids = np.full((len(rows), width), padding, np.int64)
    for index, row in enumerate(rows):
        ids[index, : len(row.ids)] = row.ids
    lengths = np.array([len(row.ids) for row in rows], np.int32)
    starts = np.arange(len(rows) + 1, dtype=np.int32) * width
    return {
        "input_ids": ids,
        "attention_mask": (np.arange(width) < lengths[:, None]).astype(np.int64),
        "lengths": lengths,
        "lengths_and_starts": np.concatenate([lengths, starts, starts]),
        "place": np.array([[row.place] for row in rows], np.int64),
        "candidates": np.array([row.candidates for row in rows], np.int64),
    }


def _softmax(logits: Any) -> Probabilities:
    with np.errstate(invalid="ignore"):
        # Labels first, since NumPy is slow along a short last axis.
        powers = np.ascontiguousarray(logits.transpose(2, 0, 1))
        powers = np.exp(powers - powers.max(axis=0))
        return (powers / sum(powers)).transpose(1, 2, 0)
