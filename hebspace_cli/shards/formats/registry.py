"""The formats. A new one is a module with a `Source`, and a line here.

Cheap to import: `--help` lists these, and a format's module is loaded only when it is read.
"""

from posixpath import splitext
from typing import Literal, NamedTuple

from hebspace_cli.shards.files.names import split_codec


class Format(NamedTuple):
    extensions: tuple[str, ...]
    source: str  # module:class, within this package
    unit: str  # what messages call a record
    binary: bool = False
    # When a folder's files of this format are shards without `--format`: a data set's README or
    # its table of labels must not become one.
    in_folders: Literal["always", "alone", "never"] = "always"


FORMATS = {
    "jsonl": Format((".jsonl", ".ndjson", ".json"), "line_source:LineSource", "line"),
    "parquet": Format((".parquet",), "parquet.source:ParquetSource", "row", binary=True),
    "text": Format((".txt",), "line_source:LineSource", "line"),
    "arrow": Format(
        (".arrow", ".arrows", ".feather", ".ipc"), "arrow.source:ArrowSource", "row", True, "alone"
    ),
    "csv": Format((".csv",), "csv.source:CsvSource", "row", in_folders="alone"),
    "tsv": Format((".tsv",), "csv.source:CsvSource", "row", in_folders="alone"),
    "document": Format(
        (".md", ".markdown", ".html", ".htm"),
        "plain_text:DocumentSource",
        "document",
        in_folders="never",
    ),
}
BY_EXTENSION = {extension: name for name, kind in FORMATS.items() for extension in kind.extensions}


def extension_of(name: str) -> str:
    """`.jsonl` for `a.JSONL.gz`."""
    return splitext(split_codec(name)[0])[1].lower()


def format_of(name: str) -> str | None:
    return BY_EXTENSION.get(extension_of(name))
