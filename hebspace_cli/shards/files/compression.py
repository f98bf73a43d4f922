"""gzip, zstd, bzip2 and xz, chosen by a file's extension."""

import struct
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from importlib import import_module
from typing import IO, Any

from hebspace_cli.shards.files.drafts import Draft
from hebspace_cli.shards.files.failures import Unreadable, scratch_errors
from hebspace_cli.shards.files.names import split_codec
from hebspace_cli.shards.files.storage import is_stream

PIECE = 1 << 20  # the most that one step may expand to
GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"  # no name or time, so that runs give equal bytes
GZIP_LEVEL, GZIP_HISTORY = 1, 16  # of ISA-L
LAST_DEFLATE_BLOCK = b"\x03\0"


def decompress(chunks: Iterable[bytes], codec: str) -> Iterator[bytes]:
    """Every member or frame. `bz2.open` and `lzma.open` take a damaged one for the file's end."""
    decoder = _decoder(codec)
    for data in chunks:
        while True:
            if decoder.eof:
                data = data.lstrip(b"\0")  # padding between members
                if not data:
                    break
                decoder = _decoder(codec)
            try:
                piece = decoder.decompress(data, PIECE)
            except Exception as error:  # each codec has its own kind
                raise Unreadable(
                    f"damaged, or not {codec} ({error}); fetch it again or correct its extension"
                ) from None
            yield piece
            data = decoder.unused_data if decoder.eof else b""
            if not decoder.eof and decoder.needs_input:
                break
    if not decoder.eof:
        raise Unreadable(f"the {codec} data is cut short; fetch the file again")


def seekable(file: IO[bytes], name: str) -> IO[bytes]:
    """The file itself or, for a pipe, a download or a compressed file, a temporary copy."""
    codec = split_codec(name)[1]
    if not codec and not is_stream(name) and file.seekable():
        return file
    import tempfile

    chunks = iter(partial(file.read, PIECE), b"")
    with scratch_errors(None):
        copy = tempfile.TemporaryFile()  # noqa: SIM115 (lives as long as its reader)
    for chunk in decompress(chunks, codec) if codec else chunks:
        with scratch_errors(None):
            copy.write(chunk)
            copy.flush()
    copy.seek(0)
    return copy


def pack(data: Any, codec: str | None) -> Any:
    """The slow part of compressing, which workers can do for their batches side by side."""
    if codec == "gzip":
        # Blocks that end on a byte boundary join into one member, which every reader can read.
        isal = import_module("isal.isal_zlib")
        # With no history, ISA-L's bytes differ about one time in 7,000, by where its memory lies.
        # So the first few bytes are stored as they are, and are its history.
        head, rest = bytes(memoryview(data)[:GZIP_HISTORY]), memoryview(data)[GZIP_HISTORY:]
        stored = struct.pack("<xHH", len(head), len(head) ^ 0xFFFF) + head
        if not rest:
            return stored
        deflater = isal.compressobj(GZIP_LEVEL, wbits=-isal.MAX_WBITS, zdict=head)
        return b"".join([stored, deflater.compress(rest), deflater.flush(isal.Z_SYNC_FLUSH)])
    if codec == "bzip2":
        return import_module("bz2").compress(data)
    if codec == "xz":
        lzma = import_module("lzma")
        options = {"id": lzma.FILTER_LZMA2, "preset": 6, "dict_size": 2 * PIECE}
        return lzma.compress(data, filters=[options])
    return data


class Compressor:
    """Writes to a draft in the codec that its name asks for."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.codec = split_codec(draft.target)[1]
        self._checksum = self._size = 0
        self.mid_line = False
        if self.codec == "gzip":
            draft.write(GZIP_HEADER)
        if self.codec == "zstd":
            # One frame for the whole file: some readers stop after the first.
            zstd = _zstd()
            self._zstd = zstd.ZstdCompressor(options={zstd.CompressionParameter.checksum_flag: 1})

    def write(self, data: Any, packed: Any = None) -> None:
        """`packed` is `pack(data, codec)`, if a worker has made it already."""
        self._size += len(data)
        self.mid_line = data[-1] != ord("\n") if len(data) else self.mid_line
        if self.codec == "gzip":
            self._checksum = import_module("isal.isal_zlib").crc32(data, self._checksum)
        if self.codec == "zstd":
            self.draft.write(self._zstd.compress(data))
        else:
            self.draft.write(pack(data, self.codec) if packed is None else packed)

    def publish(self) -> None:
        self.finish()
        self.draft.publish()

    def finish(self) -> None:
        if self.codec == "gzip":
            trailer = struct.pack("<II", self._checksum, self._size & 0xFFFFFFFF)
            self.draft.write(LAST_DEFLATE_BLOCK + trailer)
        elif self.codec == "zstd":
            self.draft.write(self._zstd.flush())
        elif not self._size:
            self.write(b"")  # a file of no bytes is not valid bzip2 or xz


def _decoder(codec: str) -> Any:
    if codec == "gzip":
        igzip = import_module("isal.igzip_lib")
        return igzip.IgzipDecompressor(flag=igzip.DECOMP_GZIP)
    if codec == "bzip2":
        return import_module("bz2").BZ2Decompressor()
    if codec == "xz":
        return import_module("lzma").LZMADecompressor()
    zstd = _zstd()
    return zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: 31})


def _zstd() -> Any:
    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
