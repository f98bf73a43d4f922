"""One call on another thread. An executor would refuse it once the main thread has ended."""

from collections.abc import Callable
from threading import Thread
from typing import Any, TypeVar

Value = TypeVar("Value")


def in_background(function: Callable[[], Value]) -> Callable[[], Value]:
    """Start `function`. The result waits for it, and gives its value or raises its error."""
    outcome: dict[str, Any] = {}

    def run() -> None:
        try:
            outcome["value"] = function()
        except BaseException as error:
            outcome["error"] = error

    def wait() -> Value:
        thread.join()
        if "error" in outcome:
            raise outcome["error"]
        return outcome["value"]

    (thread := Thread(target=run, name="hebspace-loader")).start()
    return wait
