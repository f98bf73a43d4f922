"""A process for each worker thread to run the model in, when threads would queue for the GIL."""

import mmap
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from queue import SimpleQueue

import numpy as np

from hebspace_cli.edits import Edits
from hebspace_cli.fixer import Fixer
from hebspace_cli.shards.engine.forks import Channel, Fork, can_fork
from hebspace_cli.shards.engine.work import Work
from hebspace_cli.text.batch import BATCH_BYTES, Bytes, Texts

MOST_THREADS_ALONE = 4  # they lose less to the GIL than sending texts would cost
BULK = 2  # longer batches, since reading and writing each one still holds this process's GIL
BYTES_PER_PROCESS = 2 * BULK * BATCH_BYTES  # fewer would not pay for its start
LARGEST_SENT = 2 * BULK * BATCH_BYTES  # a longer record needs little Python for its size


@contextmanager
def spread(work: Work, workers: int, input_bytes: int | None) -> Iterator[Work]:
    """The same work, for `workers` threads. Enter it before any of them starts."""
    fixer = work.fixer
    count = min(workers, (input_bytes or 0) // BYTES_PER_PROCESS)
    if count <= MOST_THREADS_ALONE or not can_fork(fixer):
        yield work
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
        yield work._replace(find=find, bulk=BULK)


def _answer(fixer: Fixer, shared: Bytes, channel: Channel) -> None:
    while True:
        offsets = np.frombuffer(channel.receive(), np.int64)
        try:
            channel.send(fixer.find(Texts(shared[: offsets[-1]], offsets)))
        except Exception as error:  # it fails one shard, and the next needs this process
            channel.send(error)
