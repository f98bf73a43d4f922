"""The insides of a page: codecs, runs of small numbers, and values.

Values stay as a plain page frames them, each after its length in four bytes, so that a page is
fixed by splicing it and correcting those lengths.
"""

import struct
import zlib
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hebspace_cli.columns.spans import take
from hebspace_cli.edits import Splices, splice
from hebspace_cli.runtime.kernels import helper, int64, kernel
from hebspace_cli.shards.files.failures import Unreadable
from hebspace_cli.shards.formats.parquet.layout import (
    CODECS,
    DICTIONARY_PAGE,
    HADOOP_LZ4,
    RLE,
    UNCOMPRESSED,
    Data,
    Header,
)
from hebspace_cli.shards.formats.parquet.thrift import Struct, packed, write_varint
from hebspace_cli.text.batch import Bytes, Ints, Texts

PREFIX = 4  # the bytes of a value's length
SHARED_BYTES = 8 << 20
LEVELS = {"gzip": 6, "brotli": 5}  # Arrow's own, 9 and 8, take several times as long
Numbers = NDArray[np.uint32]


def decompress(data: Any, size: int, codec: int) -> Bytes:
    if codec == UNCOMPRESSED or not size:
        return np.frombuffer(data if size else b"", np.uint8)
    if codec not in CODECS:
        raise Unreadable("its text is compressed with LZO, or a codec as rare; write it with zstd")
    if codec == HADOOP_LZ4 and (frames := _hadoop_frames(memoryview(data), size)):
        return np.concatenate([_decompress(*frame, codec) for frame in frames])
    return _decompress(data, size, codec)


def _decompress(data: Any, size: int, codec: int) -> Bytes:
    try:
        # Arrow's own pool would keep the memory of a large page long after it is freed.
        raw = pa.decompress(data, size, CODECS[codec], memory_pool=pa.system_memory_pool())
    except OSError as error:
        raise ValueError(error) from None
    return np.frombuffer(raw, np.uint8)


def _hadoop_frames(data: memoryview, size: int) -> list[tuple[memoryview, int]]:
    """Blocks that each follow their two sizes; none, if the writer left that framing out."""
    frames = []
    while len(data) >= 8:
        raw_size, block_size = struct.unpack_from(">II", data)
        if raw_size > size or block_size > len(data) - 8:
            return []
        frames.append((data[8 : 8 + block_size], raw_size))
        data, size = data[8 + block_size :], size - raw_size
    return [] if size or data else frames


def page_bytes(
    kind: int, body: Any, count: int, encoding: int, codec: int, checked: bool
) -> tuple[bytearray, Any]:
    """A dictionary page, or a data page of version 1, which every reader knows: header and body."""
    stored = body
    if name := CODECS.get(codec):
        stored = pa.Codec(name, LEVELS.get(name)).compress(body, False, pa.system_memory_pool())
    own = {Data.VALUES: count, Data.ENCODING: encoding}
    header: Struct = {Header.TYPE: kind, Header.RAW_SIZE: len(body), Header.SIZE: len(stored)}
    if kind == DICTIONARY_PAGE:
        header[Header.DICTIONARY] = own
    else:
        header[Header.DATA] = own | {Data.DEFINITION_ENCODING: RLE, Data.REPETITION_ENCODING: RLE}
    if checked:
        header[Header.CHECKSUM] = (zlib.crc32(stored) + 2**31) % 2**32 - 2**31
    return packed(header), stored


def read_numbers(data: Bytes, width: int, count: int) -> Numbers:
    """Parquet's mix of repeated and bit-packed runs, which holds levels and dictionary indices."""
    numbers = np.zeros(count, np.uint32)
    if width and (width > 32 or _read_runs(data, width, numbers) < count):
        raise ValueError("a page has too few levels or indices")
    return numbers


@kernel
def _read_runs(data: Bytes, width: int, numbers: Numbers) -> int:
    at = done = 0
    while done < len(numbers) and at < len(data):
        head = shift = 0
        more = True
        while more and at < len(data) and shift < 35:
            head |= int64(data[at] & 127) << shift
            more = data[at] > 127
            at, shift = at + 1, shift + 7
        # A repeated value is read as a run of one, which is then copied.
        is_packed = head & 1
        count = min((head >> 1) * (8 if is_packed else 1), len(numbers) - done)
        bits = held = 0
        for index in range(count if is_packed else 1):
            while held < width:
                if at == len(data):
                    return done
                bits |= int64(data[at]) << held
                at, held = at + 1, held + 8
            numbers[done + index] = bits & ((1 << width) - 1)
            bits, held = bits >> width, held - width
        for index in range(count if is_packed else 1, count):
            numbers[done + index] = numbers[done]
        done += count
    return done


def bit_packed(numbers: Numbers, width: int) -> bytearray:
    """One run, since fastparquet takes that for granted in files that it began."""
    padded = np.zeros(-(-len(numbers) // 8) * 8, "<u4")
    padded[: len(numbers)] = numbers
    bits = np.unpackbits(padded.view(np.uint8).reshape(-1, 4), 1, width, "little")
    write_varint(run := bytearray(), len(padded) // 4 | 1)
    return run + np.packbits(bits, bitorder="little").data


def levels_bytes(levels: Numbers, highest: int) -> bytes:
    if not highest:
        return b""
    if (levels == levels[0]).all():
        write_varint(run := bytearray(), len(levels) << 1)
        run.append(levels[0])
    else:
        run = bit_packed(levels, highest.bit_length())
    return len(run).to_bytes(4, "little") + run


def read_plain(data: Bytes, count: int) -> Texts:
    offsets = np.zeros(min(count, len(data)) + 1, np.int64)
    if _find_values(data, offsets) < count:
        raise ValueError("a page has too few values")
    return Texts(data[: offsets[-1]], offsets)


@kernel
def _find_values(data: Bytes, offsets: Ints) -> int:
    for index in range(len(offsets) - 1):
        at = offsets[index]
        end = at + PREFIX
        if end <= len(data):
            for byte in range(PREFIX):
                end += int64(data[at + byte]) << 8 * byte
        if end > len(data):
            return index
        offsets[index + 1] = end
    return len(offsets) - 1


def picked(values: Texts, indices: Any) -> Texts:
    # A run needs no copy, unless it would keep a large page alive.
    if len(indices) and len(values.data) <= SHARED_BYTES and (np.diff(indices) == 1).all():
        return run_of(values, int(indices[0]), int(indices[-1]) + 1)
    return take(values.data, values.offsets[indices], values.offsets[1:][indices])


def run_of(values: Texts, first: int, last: int) -> Texts:
    offsets = values.offsets[first : last + 1]
    return Texts(values.data[offsets[0] : offsets[-1]], offsets - offsets[0])


def spliced(values: Texts, splices: Splices) -> Texts:
    if not len(splices.starts):
        return values
    fixed = Texts(splice(values.data, splices), splices.shift(values.offsets))
    changed = values.rows_at(splices.starts)
    starts = fixed.offsets[changed]
    lengths = (fixed.offsets[changed + 1] - starts - PREFIX).astype("<u4")
    fixed.data[starts[:, None] + np.arange(PREFIX)] = lengths.view(np.uint8).reshape(-1, PREFIX)
    return fixed


def extremes(values: Texts, longest: int) -> list[bytes]:
    """The least and the greatest value, each cut to `longest` bytes."""
    found = _find_extremes(values.data, values.offsets) if len(values) else ()
    bounds = (values.offsets[index : index + 2] for index in found)
    return [values.data[start + PREFIX : end][:longest].tobytes() for start, end in bounds]


@kernel
def _find_extremes(data: Bytes, offsets: Ints) -> tuple[int, int]:
    least = greatest = int64(0)
    for index in range(1, len(offsets) - 1):
        if _precedes(data, offsets, index, least):
            least = index
        elif _precedes(data, offsets, greatest, index):
            greatest = index
    return least, greatest


@helper
def _precedes(data: Bytes, offsets: Ints, one: int, other: int) -> bool:
    start, size = offsets[one], offsets[one + 1] - offsets[one]
    other_start, other_size = offsets[other], offsets[other + 1] - offsets[other]
    for step in range(PREFIX, min(size, other_size)):
        byte, other_byte = data[np.uint64(start + step)], data[np.uint64(other_start + step)]
        if byte != other_byte:
            return byte < other_byte
    return size < other_size
