"""Runs docs/recipes.md, block by block, against the real libraries."""

import gzip
import io
import json
import re
import shutil
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from hebspace_cli import Fixer
from hebspace_cli.runtime.folder import bundled_path

GLUED, SPACED = "הם הגיעו.הלילה אל העיר", "הם הגיעו. הלילה אל העיר"
CLEAN = "הרכבת יצאה מן התחנה בשעה שמונה"
PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text(encoding="utf-8")
START, *SECTIONS = (re.findall(r"```python\n(.*?)```", s, re.DOTALL) for s in PAGE.split("\n## "))
RECIPES = dict(zip(re.findall(r"\n## (.*)", PAGE), SECTIONS, strict=True))


def rows(text):
    return [{"id": index, "text": each} for index, each in enumerate([text, None, CLEAN, ""] * 9)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    pq.write_table(pa.Table.from_pylist(rows(GLUED)), "corpus.parquet")


def run(name):
    """Yields the names after each block."""
    names = {"__name__": "__main__"}
    exec(*START, names)
    for block in RECIPES[name]:
        exec(block, names)
        yield names


@pytest.mark.parametrize("name", [name for name in RECIPES if name != "datatrove"])
def test_tables(name):
    results = []
    for names in run(name):
        fixed = names.pop("fixed") if "fixed" in names else pq.read_table("fixed.parquet")
        results.append(list(fixed) if name == "datasets" else pa.table(fixed).to_pylist())
    assert results == [rows(SPACED)] * max(len(results), 1)


def test_datatrove():
    Path("crawl").mkdir()
    Path("crawl/a.jsonl").write_text(json.dumps({"text": GLUED}) + "\n")
    Path("warc").mkdir()
    more = f", {CLEAN}" * 12
    with Path("warc/a.warc.gz").open("wb") as file:
        page = f"<html><body><article><p>{GLUED}{more}</p></article></body></html>"
        writer = WARCWriter(file)
        record = writer.create_warc_record(
            "https://example.com/",
            "response",
            io.BytesIO(page.encode()),
            warc_headers_dict={"WARC-Identified-Payload-Type": "text/html"},
            http_headers=StatusAndHeaders("200 OK", [], "HTTP/1.1"),
        )
        writer.write_record(record)
    texts = []
    for _ in run("datatrove"):
        texts.append(json.loads(gzip.decompress(Path("fixed/00000.jsonl.gz").read_bytes()))["text"])
        shutil.rmtree("fixed")
    assert texts == [SPACED, SPACED + more]


def test_datasets_caches_by_model(tmp_path):
    model = shutil.copytree(bundled_path(), tmp_path / "model")
    dataset = datasets.Dataset.from_parquet("corpus.parquet")

    def cache_files(fixer):
        return dataset.map(
            lambda batch: {"text": fixer.fix_many(batch["text"])}, batched=True
        ).cache_files

    used = Fixer(model)
    first = cache_files(used)
    assert cache_files(used) == cache_files(Fixer(model)) == first != []
    manifest = json.loads((model / "model.json").read_text())
    (model / "model.json").write_text(json.dumps(manifest | {"threshold": 0.123}))
    assert cache_files(Fixer(model)) != first
