"""A process for each worker thread to run the model in, when threads would queue for the GIL."""

import mmap
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from queue import SimpleQueue

import numpy as np

from hebspace_cli.columns.spans import Find
from hebspace_cli.edits import Edits
from hebspace_cli.fixer import Fixer
from hebspace_cli.shards.engine.forks import Channel, Fork, can_fork
from hebspace_cli.text.batch import BATCH_BYTES, Bytes, Texts

MOST_THREADS_ALONE = 4  # they lose less to the GIL than sending texts would cost
BYTES_PER_PROCESS = 4 * BATCH_BYTES  # fewer would not pay for its start
LARGEST_SENT = 4 * BATCH_BYTES  # a long record needs little Python, and a copy would cost memory


@contextmanager
def spread_find(fixer: Fixer, workers: int, input_bytes: int | None) -> Iterator[Find]:
    """`fixer.find` for `workers` threads. Enter it before any of them starts."""
    count = min(workers, (input_bytes or 0) // BYTES_PER_PROCESS)
    if count <= MOST_THREADS_ALONE or not can_fork(fixer):
        yield fixer.find
        return
    idle: SimpleQueue[tuple[Fork, Bytes]] = SimpleQueue()

    def find(texts: Texts) -> Edits:
        if len(texts.data) > LARGEST_SENT or idle.empty():
            return fixer.find(texts)
        fork, shared = finder = idle.get()
        try:
            shared[: len(texts.data)] = texts.data
            fork.send(texts.offsets.tobytes())
            return fork.receive()
        finally:
            idle.put(finder)

    with ExitStack() as forks:
        for _ in range(count):
            shared = np.frombuffer(mmap.mmap(-1, LARGEST_SENT), np.uint8)
            idle.put((forks.enter_context(Fork(partial(_answer, fixer, shared))), shared))
        yield find


def _answer(fixer: Fixer, shared: Bytes, channel: Channel) -> None:
    while True:
        offsets = np.frombuffer(channel.receive(), np.int64)
        try:
            channel.send(fixer.find(Texts(shared[: offsets[-1]], offsets)))
        except Exception as error:  # it fails one shard, and the next needs this process
            channel.send(error)
