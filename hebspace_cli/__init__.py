"""Restore missing spaces in scraped Hebrew."""

import sys
from typing import TYPE_CHECKING, Any

from hebspace_cli.errors import HebspaceError

if TYPE_CHECKING:
    from hebspace_cli.edits import Edit
    from hebspace_cli.fixer import Fixer

__version__ = "0.2.0"
__all__ = ["Edit", "Fixer", "HebspaceError"]

# Pickles of version 0.1.0 look for their classes in these modules.
sys.modules[f"{__name__}.spacing.fixer"] = sys.modules[__name__]
sys.modules[f"{__name__}.spacing.edits"] = sys.modules[__name__]


def __getattr__(name: str) -> Any:
    # Late, so that `hebspace --help` does not wait for NumPy.
    if name in ("Edit", "Fixer"):
        from hebspace_cli import fixer

        return getattr(fixer, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
