"""HTTP inputs and Hugging Face outputs, against servers on this machine."""

import contextlib
import hashlib
import io
import json
import os
import threading
from base64 import b64decode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from shard_samples import CODECS, GLUED, SPACED, corpus, fix, line, refusal, spaced, tree, write

from hebspace_cli.runtime.machine import cache_dir


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            with contextlib.suppress(ConnectionError):  # a client may hang up early
                self.wfile.write(body)


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


pq.write_table(pa.table({"text": [GLUED] * 9}), parquet := io.BytesIO())
FILES = {
    "a.jsonl": corpus(12_000),
    "b.jsonl.gz": CODECS[".gz"].compress(corpus(9)),
    "c.parquet": parquet.getvalue(),
}
QUERY = "?key=secret%2Fa/b.txt&x=[*]"


class Files(Handler):
    def do_GET(self):
        path, mark, query = self.path.partition("?")
        _, kind, name = path.split("/")
        if name not in FILES or mark + query not in ("", QUERY):
            return self.send(b"", 404)
        data = FILES[name]
        if kind == "ranges" and (wanted := self.headers["Range"]):
            first, last = map(int, wanted.removeprefix("bytes=").split("-"))
            covered = {"Content-Range": f"bytes {first}-{last}/{len(data)}"}
            return self.send(data[first : last + 1], 206, **covered)
        length = None if kind == "no-length" else len(data)
        return self.send(data[:-9] if kind == "cut" else data, **{"Content-Length": length})

    do_HEAD = do_GET


@pytest.fixture(scope="module")
def site():
    with serving(Files) as address:
        yield address


@pytest.mark.parametrize("query", ["", QUERY])
@pytest.mark.parametrize("kind", ["ranges", "whole", "no-length"])
def test_web_inputs(site, tmp_path, kind, query):
    urls = [f"{site}/{kind}/{name}{query}" for name in FILES]
    fix(*urls, "-o", tmp_path / "out")
    fixed = tree(tmp_path / "out")
    assert fixed["a.jsonl"] == spaced(FILES["a.jsonl"])
    assert CODECS[".gz"].decompress(fixed["b.jsonl.gz"]) == spaced(corpus(9))
    assert pq.read_table(io.BytesIO(fixed["c.parquet"]))["text"].to_pylist() == [SPACED] * 9
    fix(urls[1], "-o", tmp_path / "b.jsonl", "--edits", tmp_path / "edits")
    assert b"secret" not in b"".join(tree(tmp_path).values())


@pytest.mark.parametrize("path", ["cut/a.jsonl", "whole/missing.jsonl"])
def test_failed_download_publishes_nothing(site, tmp_path, path):
    message = refusal(tmp_path, f"{site}/{path}{QUERY}", "-o", tmp_path / "out.jsonl")
    assert path in message
    assert "secret" not in message
    assert "run the command again" in message or "missing" in path


class Hub(Handler):
    """Enough of the Hub's API for one data set. `.gz` files go through LFS."""

    files, commits, is_refusing = {}, [], False

    def answer(self, value, status=200, **headers):
        self.send(json.dumps(value).encode(), status, **headers)

    def entries(self, chosen):
        return [
            {"type": "file", "path": path, "size": 1, "oid": hashlib.sha1(data).hexdigest()}
            for path, data in self.files.items()
            if chosen(path)
        ]

    def do_GET(self):
        path = unquote(self.path.partition("?")[0])
        if not path.startswith("/api/datasets/me/corpus"):
            return self.answer({}, 404, **{"X-Error-Code": "RepoNotFound"})
        if "/tree/main" in path:
            return self.answer(self.entries(lambda name: True))
        return self.answer({"id": "me/corpus", "sha": "0" * 40})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if "/paths-info/" in self.path:
            return self.answer(self.entries(parse_qs(body.decode())["paths"].__contains__))
        if "/preupload/" in self.path:
            paths = [file["path"] for file in json.loads(body)["files"]]
            modes = ["lfs" if path.endswith(".gz") else "regular" for path in paths]
            files = zip(paths, modes, strict=True)
            return self.answer(
                {"files": [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in files]}
            )
        if "/lfs/objects/batch" in self.path:  # with no actions: the store has these already
            return self.answer({"objects": json.loads(body)["objects"]})
        if self.is_refusing:
            return self.answer({"error": "not now"}, 403)
        added = [json.loads(entry)["value"] for entry in body.splitlines()[1:]]
        for file in added:
            self.files[file["path"]] = file.get("oid", "").encode() or b64decode(file["content"])
        self.commits.append(len(added))
        address = f"http://{self.headers['Host']}/datasets/me/corpus/commit/1"
        return self.answer({"commitUrl": address, "commitOid": "1"})


def test_hub_output_is_one_commit_and_resumes(tmp_path, hebspace):
    for index in range(6):
        write(tmp_path / f"in/{index}.jsonl{'.gz' * (index % 2)}", line(id=index))
    fix(tmp_path / "in", "-o", tmp_path / "local")
    # The records go to this cache, which borrows the compiled kernels.
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/kernels").symlink_to(cache_dir() / "kernels")
    with serving(Hub) as address:
        environment = {key: value for key, value in os.environ.items() if key[:3] != "HF_"} | {
            "HF_ENDPOINT": address,
            "HF_HOME": str(tmp_path / "hf"),
            "HF_TOKEN": "test",
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HEBSPACE_CACHE": str(tmp_path / "cache"),
            "no_proxy": "127.0.0.1",
        }

        def run(ok=True):
            command = "fix", tmp_path / "in", "-o", "hf://datasets/me/corpus"
            return hebspace(*command, env=environment, ok=ok).stderr

        Hub.is_refusing = True
        assert "not now" in run(ok=False)
        Hub.is_refusing = False
        assert "6 done" in run()
        assert "6 already finished" in run()
    assert Hub.commits == [6]
    assert Hub.files == {
        name: hashlib.sha256(data).hexdigest().encode() if name.endswith(".gz") else data
        for name, data in tree(tmp_path / "local").items()
    }
