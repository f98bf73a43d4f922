"""Running tasks on several threads and taking their results in order, in bounded memory."""

import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from queue import SimpleQueue
from typing import Generic, Self, TypeVar

from hebspace_cli.shards.formats.batches import BATCH_BYTES

Value = TypeVar("Value")
Task = tuple[Callable[[], Value], int]  # with how many bytes it holds
SMALLEST_TASK = BATCH_BYTES // 16


class OrderedPool(Generic[Value]):
    """Tasks are drawn on a thread of their own, so a read that waits holds no result back."""

    def __init__(self, tasks: Generator[Task[Value], None, None], workers: int) -> None:
        self._workers = workers
        self._budget = (3 * workers + 2) * BATCH_BYTES
        self._executor = ThreadPoolExecutor(workers, "hebspace-worker")
        self._submitted: SimpleQueue[tuple[Future, int] | BaseException | None] = SimpleQueue()
        self._room = threading.Condition()
        self._held_bytes = self._held_tasks = 0
        self._closed = False
        # A daemon, since nothing can interrupt its read from a silent pipe.
        self._feeder = threading.Thread(target=self._feed, args=(tasks,), daemon=True)

    def _feed(self, tasks: Generator[Task[Value], None, None]) -> None:
        try:
            with closing(tasks):
                for function, size in tasks:
                    size = max(size, SMALLEST_TASK)
                    with self._room:
                        self._room.wait_for(self._has_room)
                        if self._closed:
                            return
                        self._held_bytes += size
                        self._held_tasks += 1
                        self._submitted.put((self._executor.submit(function), size))
            self._submitted.put(None)
        except BaseException as error:
            self._submitted.put(error)

    def _has_room(self) -> bool:
        # However large the records, each worker gets one.
        return self._closed or self._held_bytes < self._budget or self._held_tasks < self._workers

    def __iter__(self) -> Iterator[Value]:
        while entry := self._submitted.get():
            if isinstance(entry, BaseException):
                raise entry
            future, size = entry
            yield future.result()
            with self._room:
                self._held_bytes -= size
                self._held_tasks -= 1
                self._room.notify()

    def __enter__(self) -> Self:
        self._feeder.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._room:
            self._closed = True
            self._room.notify()
        interrupted = kind is not None and issubclass(kind, (KeyboardInterrupt, BrokenPipeError))
        self._executor.shutdown(wait=not interrupted, cancel_futures=True)
        # Python can crash on exit while a daemon thread is inside Arrow.
        self._feeder.join(0 if interrupted else 1)
