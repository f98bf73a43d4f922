"""What a file's name tells, without asking any store."""

import re
from functools import lru_cache

STANDARD = "-"  # standard input or output
URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
CODECS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bzip2", ".xz": "xz"}


def is_url(name: str) -> bool:
    return URL.match(name) is not None


def is_web(name: str) -> bool:
    return name.startswith(("http://", "https://"))


def without_query(name: str) -> str:
    """A web address's query is no part of the file's name, and may hold a secret."""
    return name.partition("?")[0].partition("#")[0] if is_web(name) else name


def join(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}"


@lru_cache(1024)  # each stage asks about a shard's input and output
def split_codec(name: str) -> tuple[str, str | None]:
    """`("a.jsonl", "gzip")` for `a.jsonl.gz`."""
    name = without_query(name)
    stem, dot, extension = name.rpartition(".")
    codec = CODECS.get(dot + extension.lower())
    return (stem, codec) if codec else (name, None)
