"""Functions that only kernels call, and that become Numba's only when one is compiled."""

from collections.abc import Callable
from functools import cached_property
from typing import Any


class Helper:
    def __init__(self, function: Callable[..., Any], inline: bool = False) -> None:
        self.function, self.inline = function, inline

    @cached_property
    def _numba_type_(self) -> Any:
        """Numba asks any value that it does not know for this."""
        from numba import typeof

        from hebspace_cli.runtime.kernels.lowering import dispatcher_of

        return typeof(dispatcher_of(self.function, self.inline))
