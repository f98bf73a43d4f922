"""Writing a file or folder so that, if it has its name, it is whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(target: Path, draft_prefix: str = ".hebspace") -> Iterator[Path]:
    """A free name beside `target`. What a successful block makes there becomes `target`."""
    # Random, so that two runs with one target never write into the same draft.
    draft = target.with_name(f"{draft_prefix}-{os.urandom(4).hex()}.partial")
    try:
        yield draft
        draft.replace(target)
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            draft.unlink()
        raise
