"""Reading text files: a paragraph a line, a blank line between documents."""

import gzip
import sys
import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from hebspace_cli.errors import HebspaceError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

OPENERS: dict[str, Any] = {".gz": gzip.open, ".zst": zstd.open}


def read_lines(path: str | Path) -> Iterator[str]:
    """Stream a UTF-8 file's lines, without their ends. `.gz` and `.zst` are decompressed."""
    opener = OPENERS.get(Path(path).suffix.lower(), open)
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            for line in file:
                yield line.removesuffix("\n")
    except UnicodeDecodeError:
        raise HebspaceError(f"{path}: not UTF-8 text; convert it, say with iconv") from None
    except (EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError) as error:
        raise HebspaceError(f"{path}: cut short or damaged ({error}); copy it again") from None
    except OSError as error:
        raise HebspaceError(f"{path}: {error.strerror}; check the path") from None


def read_documents(paths: Iterable[str | Path]) -> Iterator[list[str]]:
    """Each document's paragraphs. A file with no blank line is one document, held whole."""
    for path in paths:
        for has_text, paragraphs in groupby(map(str.strip, read_lines(path)), key=bool):
            if has_text:
                yield list(paragraphs)


def read_paragraphs(paths: Iterable[str | Path]) -> Iterator[str]:
    for path in paths:
        yield from filter(None, map(str.strip, read_lines(path)))
