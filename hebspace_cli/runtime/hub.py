"""Finding a model by name. One from the hub is exported once, and then needs no torch."""

import re
from pathlib import Path

HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


def is_hub_id(name: str) -> bool:
    return HUB_ID.fullmatch(name) is not None and not Path(name).exists()


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote in ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]
