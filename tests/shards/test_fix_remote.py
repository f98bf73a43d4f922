"""Remote shards, against an S3 server on this machine."""

import json
import os

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from moto.server import ThreadedMotoServer
from shard_samples import CODECS, GLUED, SPACED, corpus, fix, line, spaced, tree, write

from hebspace_cli.shards.files import drafts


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
