"""What pyarrow does not tell of Arrow's metadata, read from its FlatBuffers tables.

Parquet files carry such a schema too, and it may hold types that pyarrow refuses.
"""

import struct
from collections.abc import Collection, Iterator
from typing import IO, NamedTuple

from hebspace_cli.columns.spans import Find
from hebspace_cli.columns.strings import fix_strings

FILE_MAGIC = b"ARROW1"
CONTINUATION = b"\xff" * 4  # before a message's length, since Arrow 0.15
ENUM_KEY = (
    b"_PL_ENUM_VALUES"  # polars keeps an Enum's categories under this, or with a number added
)

# Slots of the tables, from the Arrow format's Message.fbs, Schema.fbs and File.fbs.
HEADER_TYPE, HEADER = 1, 2  # Message
FIELDS = 1  # Schema
NAME, TYPE_TYPE, DICTIONARY, CHILDREN, METADATA = 0, 2, 4, 5, 6  # Field
KEY, VALUE = 0, 1  # KeyValue
DATA = 1  # DictionaryBatch
COMPRESSION = 3  # RecordBatch
CODEC = 0  # BodyCompression
RECORD_BATCHES = 3  # Footer
DICTIONARY_BATCH, STRUCT, CODECS = 2, 13, ("lz4", "zstd")  # values of their enumerations


class Table(NamedTuple):
    data: bytes
    start: int

    @classmethod
    def at(cls, data: bytes, pointer: int) -> "Table":
        return cls(data, pointer + struct.unpack_from("<I", data, pointer)[0])

    def place(self, slot: int) -> int:
        """Where a slot's value lies, or 0 if it has its default."""
        layout = self.start - self._number("<i", self.start)
        if 4 + 2 * slot >= self._number("<H", layout):
            return 0
        offset = self._number("<H", layout + 4 + 2 * slot)
        return offset and self.start + offset

    def byte(self, slot: int) -> int:
        return (place := self.place(slot)) and self.data[place]

    def table(self, slot: int) -> "Table":
        return self.at(self.data, self.place(slot))

    def items(self, slot: int, width: int) -> range:
        """Where each item of a vector lies."""
        if not self.place(slot):
            return range(0)
        start = self.table(slot).start
        return range(start + 4, start + 4 + width * self._number("<I", start), width)

    def tables(self, slot: int) -> list["Table"]:
        return [self.at(self.data, pointer) for pointer in self.items(slot, 4)]

    def string(self, slot: int) -> bytes:
        places = self.items(slot, 1)
        return self.data[places.start : places.stop]

    def _number(self, form: str, place: int) -> int:
        return struct.unpack_from(form, self.data, place)[0]


def codec_of(file: IO[bytes], is_stream: bool) -> str | None:
    """How the first batch is compressed."""
    if is_stream:
        file.seek(0)
        _next_message(file)  # the schema, which has no body
    else:
        end = file.seek(-4 - len(FILE_MAGIC), 2)
        (size,) = struct.unpack("<I", file.read(4))
        file.seek(end - size)
        footer = Table.at(file.read(size), 0)
        if not (blocks := footer.items(RECORD_BATCHES, 24)):
            return None
        file.seek(struct.unpack_from("<q", footer.data, blocks[0])[0])
    if not (data := _next_message(file)):
        return None
    batch = (message := Table.at(data, 0)).table(HEADER)
    if message.byte(HEADER_TYPE) == DICTIONARY_BATCH:
        batch = batch.table(DATA)
    return CODECS[batch.table(COMPRESSION).byte(CODEC)] if batch.place(COMPRESSION) else None


def _next_message(file: IO[bytes]) -> bytes:
    length = file.read(4)
    return file.read(int.from_bytes(file.read(4) if length == CONTINUATION else length, "little"))


def dictionary_names(schema: bytes) -> set[str]:
    """The columns of a serialized schema whose type is a dictionary."""
    return {name for name, field in _leaves(_body(schema)) if field.place(DICTIONARY)}


def with_fixed_enums(schema: bytes, names: Collection[str], find: Find) -> bytes:
    """polars reads a value as null unless the schema lists it among its Enum's categories."""
    body = _body(schema)
    patched = bytearray(body)
    pairs = (pair for name, f in _leaves(body) if name in names for pair in f.tables(METADATA))
    for pair in pairs:
        if pair.string(KEY).startswith(ENUM_KEY):
            listed = _fixed_categories(pair.string(VALUE), find)
            if listed != pair.string(VALUE):
                # The old string stays where it is, and its pointer moves to a new one at the end.
                patched += bytes(-len(patched) % 8)
                struct.pack_into("<I", patched, pair.place(VALUE), len(patched) - pair.place(VALUE))
                patched += (
                    struct.pack("<I", len(listed)) + listed + bytes(8 - (len(listed) + 4) % 8)
                )
    return schema if patched == body else CONTINUATION + struct.pack("<I", len(patched)) + patched


def _fixed_categories(listed: bytes, find: Find) -> bytes:
    """Each category is its length in bytes, a semicolon and itself."""
    categories, end = [], 0
    while end < len(listed):
        start = listed.index(b";", end) + 1
        end = start + abs(int(listed[end : start - 1]))
        categories.append(listed[start:end].decode())
    fixed = dict.fromkeys(text.encode() for text in fix_strings(categories, find))
    return b"".join(b"%d;%b" % (len(category), category) for category in fixed)


def _body(message: bytes) -> bytes:
    return message.removeprefix(CONTINUATION)[4:]


def _leaves(body: bytes) -> Iterator[tuple[str, Table]]:
    """Each field without children, by the name that `--field` gives it."""
    schema = Table.at(body, 0).table(HEADER)
    waiting = [(field.string(NAME), field) for field in schema.tables(FIELDS)]
    for name, field in waiting:
        if not (children := field.tables(CHILDREN)):
            yield name.decode(errors="replace"), field
        named = field.byte(TYPE_TYPE) == STRUCT
        waiting += ((name + b"." + c.string(NAME) if named else name, c) for c in children)
