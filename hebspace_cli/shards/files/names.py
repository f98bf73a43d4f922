"""Which compression a name asks for."""

CODECS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bzip2", ".xz": "xz"}


def split_codec(name: str) -> tuple[str, str | None]:
    """`("a.jsonl", "gzip")` for `a.jsonl.gz`."""
    stem, dot, extension = name.rpartition(".")
    codec = CODECS.get(dot + extension.lower())
    return (stem, codec) if codec else (name, None)
