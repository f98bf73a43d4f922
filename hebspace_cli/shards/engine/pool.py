"""Running tasks on several threads and taking their results in order, in bounded memory.

Threads meet only in `SimpleQueue`s, whose calls are a few instructions under the GIL.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from queue import SimpleQueue
from threading import Thread
from typing import Any, Generic, Self, TypeVar

from hebspace_cli.text.batch import BATCH_BYTES

Value = TypeVar("Value")
Task = tuple[Callable[[], Value], int]  # with how many bytes it holds
Slot = SimpleQueue[Any]  # for one task's value, or what it raised
SMALLEST_TASK = BATCH_BYTES // 16


class OrderedPool(Generic[Value]):
    """Tasks are drawn on a thread of their own, so a read that waits holds no result back.

    Drawing starts with the `with` block and work with the loop, so a model can load in between.
    """

    def __init__(self, tasks: Generator[Task[Value], None, None], workers: int) -> None:
        self._waiting: SimpleQueue[tuple[Callable[[], Value], Slot] | None] = SimpleQueue()
        self._in_order: SimpleQueue[tuple[Slot, int] | BaseException | None] = SimpleQueue()
        self._freed: SimpleQueue[int] = SimpleQueue()
        self._closed = False
        # Daemons, since nothing can interrupt a read from a silent pipe, or a kernel.
        self._feeder = Thread(target=self._feed, args=(tasks,), name="hebspace-reader", daemon=True)
        self._most_workers = workers
        self._workers: list[Thread] = []

    def _feed(self, tasks: Generator[Task[Value], None, None]) -> None:
        budget = (3 * self._most_workers + 2) * BATCH_BYTES
        held_bytes = held_tasks = 0
        try:
            with closing(tasks):
                for function, size in tasks:
                    # However large the records, each worker gets one.
                    while held_bytes >= budget and held_tasks >= self._most_workers:
                        held_bytes, held_tasks = held_bytes - self._freed.get(), held_tasks - 1
                        if self._closed:
                            return
                    if self._closed:
                        return
                    size, slot = max(size, SMALLEST_TASK), Slot()
                    held_bytes, held_tasks = held_bytes + size, held_tasks + 1
                    self._waiting.put((function, slot))
                    self._in_order.put((slot, size))
            self._in_order.put(None)
        except BaseException as error:
            self._in_order.put(error)

    def _work(self) -> None:
        while (task := self._waiting.get()) and not self._closed:
            try:
                task[1].put(task[0]())
            except BaseException as error:
                task[1].put(error)
            del task  # or its batch would stay while this thread waits

    def __iter__(self) -> Iterator[Value]:
        for _ in range(self._most_workers):
            (worker := Thread(target=self._work, name="hebspace-worker", daemon=True)).start()
            self._workers.append(worker)
        while entry := self._in_order.get():
            if isinstance(entry, BaseException):
                raise entry
            if isinstance(value := entry[0].get(), BaseException):
                raise value
            yield value
            self._freed.put(entry[1])

    def __enter__(self) -> Self:
        self._feeder.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._closed = True
        self._freed.put(0)
        for _worker in self._workers:
            self._waiting.put(None)
        if kind is None or not issubclass(kind, (KeyboardInterrupt, BrokenPipeError)):
            for worker in self._workers:
                worker.join()
            # Python can crash on exit while a daemon thread is inside Arrow.
            self._feeder.join(1)
