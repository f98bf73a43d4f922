"""Remote shards, against an S3 server on this machine."""

import errno
import json
import os
import shutil
import tempfile

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import s3fs
from click.testing import CliRunner
from moto.server import ThreadedMotoServer
from shard_samples import CODECS, GLUED, SPACED, corpus, fix, line, spaced, tree, write

from hebspace_cli.cli.main import cli
from hebspace_cli.shards.files import drafts
from hebspace_cli.shards.scan import windows


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    nothing = str(tmp_path_factory.mktemp("aws") / "nothing")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        server.start()
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        settings = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": nothing,
            "AWS_SHARED_CREDENTIALS_FILE": nothing,
            "no_proxy": "127.0.0.1",
        }
        for name, value in settings.items():
            patch.setenv(name, value)
        patch.setitem(fsspec.config.conf, "s3", {"endpoint_url": endpoint})
        system = fsspec.filesystem("s3", use_listings_cache=False)
        system.mkdir("corpus")
        system.pipe("corpus/in/a.jsonl", corpus(3))
        system.pipe("corpus/in/sub/b.jsonl.gz", CODECS[".gz"].compress(corpus(6)))
        with system.open("corpus/in/c.parquet", "wb") as file:
            pq.write_table(pa.table({"text": [GLUED]}), file)
        yield system
        server.stop()


def test_bucket_to_bucket_resumes(s3):
    command = "s3://corpus/in", "-o", "s3://corpus/out", "--stats", "s3://corpus/stats.json"
    assert "3 done" in fix(*command, "--edits", "s3://corpus/edits.jsonl")
    assert len(s3.find("corpus/out")) == 3
    assert CODECS[".gz"].decompress(s3.cat("corpus/out/sub/b.jsonl.gz")) == spaced(corpus(6))
    table = pq.read_table(pa.BufferReader(s3.cat("corpus/out/c.parquet")))
    assert table["text"].to_pylist() == [SPACED]
    s3.pipe("corpus/in/a.jsonl", corpus(3, tag=1))
    assert "1 done, 2 already finished" in fix(*command, "--edits", "s3://corpus/edits.jsonl")
    assert s3.cat("corpus/out/a.jsonl") == spaced(corpus(3, tag=1))
    assert json.loads(s3.cat("corpus/stats.json"))["inserted"] == 7
    assert len(s3.cat("corpus/edits.jsonl").splitlines()) == 7


def test_remote_glob_to_local_folder(s3, tmp_path):
    fix("s3://corpus/in/**/*.gz", "-o", tmp_path / "out")
    assert list(tree(tmp_path / "out")) == ["sub/b.jsonl.gz"]


def test_broken_upload_publishes_nothing(s3, tmp_path, monkeypatch):
    def break_off(source, upload, _size):
        upload.write(source.read(10))
        raise ConnectionError("connection lost")

    monkeypatch.setattr(drafts.shutil, "copyfileobj", break_off)
    source = write(tmp_path / "in.jsonl", line())
    assert "connection lost" in fix(source, "-o", "s3://corpus/half.jsonl", ok=False)
    assert not s3.exists("corpus/half.jsonl")


@pytest.fixture
def requests(monkeypatch):
    """The names of the S3 calls made. One that is put in `failing` fails."""

    class Requests(list):
        failing = None

    seen, call = Requests(), s3fs.S3FileSystem._call_s3

    async def spy(system, method, *given, **options):
        seen.append(method)
        if method == seen.failing:
            raise ConnectionError("connection lost")
        return await call(system, method, *given, **options)

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", spy)
    monkeypatch.setattr(s3fs.S3FileSystem, "call_s3", fsspec.asyn.sync_wrapper(spy))
    s3fs.S3FileSystem.clear_instance_cache()
    yield seen
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.mark.parametrize("failing", ["upload_part", "complete_multipart_upload"])
@pytest.mark.parametrize("megabytes", [5, 6])
def test_failed_upload_leaves_no_parts(s3, tmp_path, monkeypatch, requests, failing, megabytes):
    monkeypatch.setattr(s3fs.S3FileSystem, "default_block_size", 5 << 20)
    source = write(tmp_path / "in.jsonl", line(padding="a" * (megabytes << 20)))
    requests.failing = failing
    assert "connection lost" in fix(source, "-o", "s3://corpus/parts.jsonl", ok=False)
    assert failing in requests
    assert not s3.list_multipart_uploads("corpus")
    assert not s3.exists("corpus/parts.jsonl")


def test_interrupted_upload_leaves_no_parts(s3, monkeypatch):
    def interrupt(source, upload, _size):
        upload.blocksize = 5 << 20
        upload.write(bytes(upload.blocksize))
        assert s3.list_multipart_uploads("corpus")
        draft.discard()  # as Ctrl-C does, from another thread
        assert not s3.list_multipart_uploads("corpus")

    monkeypatch.setattr(drafts.shutil, "copyfileobj", interrupt)
    with drafts.Draft("s3://corpus/stopped") as draft:
        draft.publish()
    assert not s3.exists("corpus/stopped")


def test_a_rank_asks_only_about_its_own_shards(s3, tmp_path, requests):
    s3.pipe({f"corpus/many/{index}.jsonl": line() for index in range(40)})
    for given in ("s3://corpus/many", "s3://corpus/many/*.jsonl"):
        requests.clear()
        fix(given, "-o", tmp_path / "out", "--rank", 0, "--world-size", 40)
        assert 0 < len(requests) < 10


def test_key_with_two_colons(s3):
    s3.pipe("corpus/a::b/c::d.jsonl", line())
    fix("s3://corpus/a::b", "-o", "s3://corpus/e::f")
    fix("s3://corpus/a::b/c::d.jsonl", "-o", "s3://corpus/g::file")
    assert s3.cat("corpus/e::f/c::d.jsonl") == s3.cat("corpus/g::file") == spaced(line())


def test_chained_url_is_still_a_chain(tmp_path):
    archive = shutil.make_archive(
        tmp_path / "a", "zip", write(tmp_path / "in/b.jsonl", line()).parent
    )
    fix(f"zip://b.jsonl::file://{archive}", "-o", tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_bytes() == spaced(line())


@pytest.mark.parametrize(
    "arguments", ["in.jsonl -o s3://corpus/a.jsonl", "in.parquet.gz -o a.parquet"]
)
def test_full_temporary_folder_is_named(s3, tmp_path, monkeypatch, arguments):
    def full(*_, **options):
        return open("/dev/full", "w+b", buffering=0)  # noqa: PTH123

    monkeypatch.chdir(tmp_path)
    write(tmp_path / arguments.split()[0], line())
    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    message = fix(*arguments.split(), ok=False)
    assert f"folder {tempfile.gettempdir()}: {os.strerror(errno.ENOSPC)}" in message
    assert "TMPDIR" in message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("s3://corpus/missing.jsonl", "no such file"),
        ("s3://corpus/in -o s3://corpus/in/fixed", "inside the input"),
        ("s3://corpus/in/a.jsonl -o s3://corpus/in/a.jsonl", "also an input"),
        ("s3://corpus/in -o s3://corpus", "--resume-dir"),
        ("s3://corpus/in/a.jsonl -o s3://no-such-bucket/a.jsonl", "no-such-bucket"),
        ("unknown://corpus/a.jsonl", "unknown"),
    ],
)
def test_remote_mistakes(s3, arguments, cause):
    (message,) = fix(*arguments.split(), ok=False).splitlines()
    assert cause in message


def test_store_with_real_folders_gets_a_rename(tmp_path):
    write(tmp_path / "in/sub/a.jsonl", line())
    command = (tmp_path / "in").as_uri(), "-o", (tmp_path / "out").as_uri()
    fix(*command)
    assert tree(tmp_path / "out") == {"sub/a.jsonl": spaced(line())}
    assert "1 already finished" in fix(*command)


def test_scan_seeks_in_a_bucket(s3, monkeypatch, capfd):
    s3.pipe("corpus/scan/a.jsonl", corpus(6000))
    monkeypatch.setattr(windows, "SMALLEST_INPUT", 0)
    monkeypatch.setattr(windows, "REMOTE_WINDOWS", 20)
    command = "scan s3://corpus/scan --sample 100 --report s3://corpus/scan.html --json"
    assert CliRunner().invoke(cli, command.split(), catch_exceptions=False).exit_code == 0
    found = json.loads(capfd.readouterr().out)
    assert found["rows"] == 100
    assert found["estimated_rows"] == pytest.approx(6000, rel=0.1)
    assert b"a.jsonl, byte " in s3.cat("corpus/scan.html")
