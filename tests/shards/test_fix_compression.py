import zlib

import pytest
from shard_samples import CODECS, corpus, fix, line, read, refusal, spaced, tree, write, zstd

from hebspace_cli.shards.files import compression
from hebspace_cli.shards.formats import line_source, stream

each_codec = pytest.mark.parametrize("suffix", CODECS)


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    """So that small files cross every kind of boundary."""
    monkeypatch.setattr(line_source, "BATCH_BYTES", 3000)
    monkeypatch.setattr(stream, "COMPRESSED_CHUNK", 61)
    monkeypatch.setattr(compression, "PIECE", 2048)


@each_codec
@pytest.mark.parametrize("rows", [0, 200])
def test_codecs_go_by_extension_in_and_out(tmp_path, suffix, rows):
    fix(write(tmp_path / "a.jsonl", corpus(rows)), "-o", tmp_path / f"b.jsonl{suffix}")
    assert (tmp_path / f"b.jsonl{suffix}").stat().st_size
    assert read(tmp_path / f"b.jsonl{suffix}") == spaced(corpus(rows))
    fix(write(tmp_path / f"c.jsonl{suffix}", corpus(rows)), "-o", tmp_path / "d.jsonl")
    assert read(tmp_path / "d.jsonl") == spaced(corpus(rows))


@each_codec
def test_every_member_is_read(tmp_path, suffix):
    data, source = corpus(90), tmp_path / f"in.jsonl{suffix}"
    members = (data[:1001], b"", data[1001:])
    source.write_bytes(b"".join(map(CODECS[suffix].compress, members)) + bytes(4))
    fix(source, "-o", tmp_path / "out.jsonl")
    assert read(tmp_path / "out.jsonl") == spaced(data)


def test_zstd_with_the_longest_window(tmp_path):
    # A frame that declares a 2 GiB window, as `zstd --long=31` writes to a pipe, and one raw block.
    header = b"\x28\xb5\x2f\xfd\0" + bytes([(31 - 10) << 3])
    frame = header + (len(line()) << 3 | 1).to_bytes(3, "little") + line()
    with pytest.raises(zstd.ZstdError):
        zstd.decompress(frame)
    (tmp_path / "in.jsonl.zst").write_bytes(frame)
    fix(tmp_path / "in.jsonl.zst", "-o", tmp_path / "out.jsonl")
    assert read(tmp_path / "out.jsonl") == spaced(line())


def test_output_is_one_member_for_readers_that_stop_there(tmp_path):
    source = write(tmp_path / "in.jsonl", corpus(200))
    for suffix, decoder in ((".gz", zlib.decompressobj(31)), (".zst", zstd.ZstdDecompressor())):
        fix(source, "-o", tmp_path / f"out{suffix}")
        assert decoder.decompress((tmp_path / f"out{suffix}").read_bytes()) == spaced(corpus(200))


def test_gzip_batches_of_any_size_join_into_one_stream():
    parts = [corpus(3)[:size] for size in range(40)]
    packed = b"".join(compression.pack(part, "gzip") for part in parts)
    assert zlib.decompress(packed + compression.LAST_DEFLATE_BLOCK, -15) == b"".join(parts)


DAMAGE = {
    "empty": lambda data: b"",
    "cut in half": lambda data: data[: len(data) // 2],
    "last byte lost": lambda data: data[:-1],
    "second member damaged": lambda data: data + b"X" + data[1:],
    "not compressed": lambda data: corpus(3),
}


@each_codec
@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_file_publishes_nothing(tmp_path, suffix, damage):
    source = tmp_path / f"in.jsonl{suffix}"
    source.write_bytes(DAMAGE[damage](CODECS[suffix].compress(corpus(90))))
    assert source.name in refusal(tmp_path, source, "-o", tmp_path / "out.jsonl")


def test_broken_shard_fails_alone(tmp_path):
    for name in "abc":
        write(tmp_path / f"in/{name}.jsonl.gz", corpus(500, name))
    broken = tmp_path / "in/b.jsonl.gz"
    broken.write_bytes(broken.read_bytes()[:-200])
    message = fix(tmp_path / "in", "-o", tmp_path / "out", ok=False)
    assert "b.jsonl.gz: the gzip data is cut short" in message
    assert "2 done, 0 already finished, 1 failed" in message
    assert sorted(tree(tmp_path / "out")) == ["a.jsonl.gz", "c.jsonl.gz"]
    assert read(tmp_path / "out/c.jsonl.gz") == spaced(corpus(500, "c"))
