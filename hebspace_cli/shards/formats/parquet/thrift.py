"""Thrift's compact protocol, in which Parquet keeps its footer and page headers.

A struct is a dict, and each key holds its field's number and type. So fields that this code has
never heard of are written back as they came.
"""

from typing import Any

BOOL, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, STRUCT = *range(1, 10), 12
FIXED_SIZES = {BOOL: 1, FALSE: 1, BYTE: 1, DOUBLE: 8}  # kept as bytes; booleans only within lists
Struct = dict[int, Any]


def key(number: int, kind: int, item: int = 0) -> int:
    """`item` is the type of a list's items."""
    return number << 8 | item << 4 | kind


def read_struct(data: bytes, at: int = 0) -> tuple[Struct, int]:
    """The struct and where it ends. Raises `IndexError` if `data` ends first."""
    fields: Struct = {}
    number = 0
    while head := data[at]:
        at, kind, number = at + 1, head & 15, number + (head >> 4)
        if head < 16:
            number, at = _read(data, at, I16)
        if kind in (BOOL, FALSE):
            fields[number << 8 | BOOL] = kind == BOOL
        elif kind == LIST:
            count, item, at = data[at] >> 4, data[at] & 15, at + 1
            if count == 15:
                count, at = _read_varint(data, at)
            items = fields[key(number, LIST, item)] = []
            for _ in range(count):
                value, at = _read(data, at, item)
                items.append(value)
        else:
            fields[number << 8 | kind], at = _read(data, at, kind)
    return fields, at + 1


def _read(data: bytes, at: int, kind: int) -> tuple[Any, int]:
    if I16 <= kind <= I64:
        number, at = _read_varint(data, at)
        return number >> 1 ^ -(number & 1), at
    if kind == STRUCT:
        return read_struct(data, at)
    if kind == BINARY:
        size, at = _read_varint(data, at)
    elif (size := FIXED_SIZES.get(kind, -1)) < 0:
        raise ValueError(f"Thrift type {kind}")
    if at + size > len(data):
        raise IndexError
    return data[at : at + size], at + size


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while (byte := data[at]) > 127:
        number, shift, at = number | (byte & 127) << shift, shift + 7, at + 1
        if shift > 63:
            raise ValueError("a number of more than 64 bits")
    return number | byte << shift, at + 1


def packed(fields: Struct) -> bytearray:
    _write(written := bytearray(), fields, STRUCT)
    return written


def _write(written: bytearray, value: Any, kind: int) -> None:
    if I16 <= kind <= I64:
        write_varint(written, value << 1 ^ value >> 63)
    elif kind == STRUCT:
        _write_struct(written, value)
    else:
        if kind == BINARY:
            write_varint(written, len(value))
        written += value


def _write_struct(written: bytearray, fields: Struct) -> None:
    last = 0
    for name, value in sorted(fields.items()):
        number, item, kind = name >> 8, name >> 4 & 15, name & 15
        step = number - last if 0 < number - last < 16 else 0
        written.append(step << 4 | (FALSE if kind == BOOL and not value else kind))
        if not step:
            _write(written, number, I16)
        last = number
        if kind == LIST:
            written.append(min(len(value), 15) << 4 | item)
            if len(value) >= 15:
                write_varint(written, len(value))
            for each in value:
                _write(written, each, item)
        elif kind != BOOL:
            _write(written, value, kind)
    written.append(0)


def write_varint(written: bytearray, number: int) -> None:
    while number > 127:
        written.append(number & 127 | 128)
        number >>= 7
    written.append(number)
