"""A Parquet file's bytes, its footer, and its columns by the names that `--field` gives them."""

import base64
import io
import json
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, NamedTuple

from hebspace_cli.shards.files.failures import Unreadable
from hebspace_cli.shards.formats.arrow.messages import dictionary_names
from hebspace_cli.shards.formats.parquet.layout import (
    BYTE_ARRAY,
    ENCRYPTED_MAGIC,
    MAGIC,
    REPEATED,
    REQUIRED,
    Details,
    File,
    Node,
    Pair,
)
from hebspace_cli.shards.formats.parquet.thrift import Struct, packed, read_struct

ARROW_SCHEMA = b"ARROW:schema"
MAX_NESTING = 100  # levels of a schema
ENCRYPTED = "it is encrypted; write a copy without encryption"


class Ranges:
    """Reads ranges of a file, for several threads."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.lock = file, threading.Lock()
        self.size = file.seek(0, io.SEEK_END)

    def read(self, start: int, size: int) -> bytes:
        if not 0 <= start <= start + size <= self.size:
            raise ValueError("it points past its end")
        with self.lock:
            self.file.seek(start)
            data = self.file.read(size)
        if len(data) < size:
            raise ValueError("it is cut short")
        return data

    def struct(self, start: int) -> tuple[Struct, int]:
        """A struct of unknown length, and that length."""
        size = 1024
        while start + size < self.size:
            with suppress(IndexError):
                return read_struct(self.read(start, size))
            size *= 16
        return read_struct(self.read(start, self.size - start))


@contextmanager
def damage_explained() -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, OverflowError, RecursionError, struct.error) as error:
        cause = error if isinstance(error, ValueError) else "its metadata is incomplete"
        cause = " ".join(str(cause).split())
        raise Unreadable(f"damaged, or not Parquet ({cause}); fetch it again") from None


def read_footer(file: Ranges) -> Struct:
    tail = file.read(file.size - 8, 8) if file.size >= 12 else b""
    if tail.endswith(ENCRYPTED_MAGIC):
        raise Unreadable(ENCRYPTED)
    if not tail.endswith(MAGIC):
        raise ValueError("it has no footer")
    size = int.from_bytes(tail[:4], "little")
    footer = read_struct(file.read(file.size - 8 - size, size))[0]
    if File.ENCRYPTION in footer:
        raise Unreadable(ENCRYPTED)
    if footer[File.ROWS] and file.size == len(MAGIC) + size + len(tail):
        raise Unreadable("it only describes other files; give those, or their folder")
    for name in File.EXTENSIONS:
        footer.pop(name, None)  # it may be a second footer, whose offsets would go stale
    return footer


def ending(footer: Struct) -> bytearray:
    """The footer as it closes a file."""
    data = packed(footer)
    return data + len(data).to_bytes(4, "little") + MAGIC


def chunk_start(details: Struct) -> int:
    # Writers put 0 for a page that a chunk lacks.
    offsets = (details.get(Details.DICTIONARY_OFFSET), details[Details.DATA_OFFSET])
    return min(filter(None, offsets), default=0)


class Column(NamedTuple):
    name: str
    holds: str  # "text", "null" for the type that has no values, or "other"
    definition: int  # the level of a value that is not null
    repetition: int  # how many lists it lies within


def columns_of(footer: Struct) -> list[Column]:
    """In the order of each row group's chunks."""
    columns: list[Column] = []
    nodes = list(reversed(footer[File.SCHEMA]))

    def enter(parent: Struct, path: list[str], levels: tuple[int, int], named: bool) -> None:
        if levels[0] > MAX_NESTING:
            raise Unreadable(f"its schema is more than {MAX_NESTING} levels deep; flatten it")
        for _ in range(parent.get(Node.CHILDREN, 0)):
            node = nodes.pop()
            repetition, kind = node.get(Node.REPETITION, REQUIRED), _annotation(node)
            own = levels[0] + (repetition != REQUIRED), levels[1] + (repetition == REPEATED)
            name = [*path, node[Node.NAME].decode(errors="replace")] if named else path
            if node.get(Node.CHILDREN):
                wraps = kind in ("list", "map") and repetition != REPEATED
                enter(node, name, own, not wraps and not _wraps_items(node, parent))
            elif Node.TYPE in node:
                # Some writers leave out the mark that says a column of bytes is text.
                text = node[Node.TYPE] == BYTE_ARRAY and kind in ("text", None)
                holds = "text" if text else "null" if kind == "null" else "other"
                columns.append(Column(".".join(name), holds, *own))

    enter(nodes.pop(), [], (0, 0), True)
    return columns


def _annotation(node: Struct) -> str | None:
    if new := node.get(Node.ANNOTATION):
        return dict(Node.NAMES).get(next(iter(new)) >> 8, "other")
    old = node.get(Node.OLD_ANNOTATION)
    return None if old is None else dict(enumerate(Node.OLD_NAMES)).get(old, "other")


def _wraps_items(node: Struct, parent: Struct) -> bool:
    """Whether this is the middle one of a list's three levels. Older writers used two."""
    is_item = node[Node.NAME] in (b"array", parent[Node.NAME] + b"_tuple")
    return _annotation(parent) == "list" and node[Node.CHILDREN] == 1 and not is_item


def pair_of(footer: Struct, name: bytes) -> Struct | None:
    pairs = footer.get(File.METADATA, ())
    return next((pair for pair in pairs if pair[Pair.KEY] == name and Pair.VALUE in pair), None)


def categorical_names(footer: Struct) -> set[str]:
    """The columns whose dictionary is part of their type, for Arrow, polars or pandas."""
    names = set()
    if pair := pair_of(footer, ARROW_SCHEMA):
        names |= dictionary_names(base64.b64decode(pair[Pair.VALUE]))
    if pair := pair_of(footer, b"pandas"):
        with suppress(ValueError, LookupError, TypeError):  # other readers would not mind either
            for column in json.loads(pair[Pair.VALUE])["columns"]:
                if column["pandas_type"] == "categorical":
                    names.add(column.get("field_name") or column["name"])
    return names
