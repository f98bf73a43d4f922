"""Naming a device."""

import re

from hebspace_cli.errors import HebspaceError


def gpu_index(device: str) -> int | None:
    """The card that `auto`, `cpu`, `cuda` or `cuda:N` names, if it names one."""
    match = re.fullmatch(r"auto|cpu|(cuda)(?::([0-9]{1,3}))?", device)
    if not match:
        raise HebspaceError(f"no device is called {device!r}; use auto, cpu, cuda or cuda:N")
    return int(match[2] or 0) if match[1] else None
