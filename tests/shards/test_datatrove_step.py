import json
import pickle

from datatrove.data import Document
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter
from shard_samples import CLEAN, GLUED, SPACED, corpus, fix, read_log, spaced, write

from hebspace_cli import Fixer
from hebspace_cli.shards.datatrove_step import FixSpaces


def test_local_executor_reads_our_output_folder_and_runs_the_step(tmp_path):
    for index in range(4):
        write(tmp_path / f"in/{index}.jsonl", corpus(30, index))
    # The reader takes every file of a folder, so it would trip over resume records there.
    fix(tmp_path / "in", "-o", tmp_path / "first", "--no-rules", "--edits", tmp_path / "edits")
    steps = [JsonlReader(str(tmp_path / "first")), FixSpaces(), JsonlWriter(str(tmp_path / "out"))]
    stats = LocalPipelineExecutor(
        steps, tasks=4, workers=2, logging_dir=str(tmp_path / "logs")
    ).run()
    for index in range(4):
        rows = read_log(tmp_path / f"out/{index:05}.jsonl.gz")
        expected = map(json.loads, spaced(corpus(30, index)).splitlines())
        assert [{"id": row["id"], "text": row["text"]} for row in rows] == list(expected)
    assert stats.stats[1]["spaces"].total == 40


def test_step_batches_and_pickles_without_its_model(monkeypatch):
    batches, find = [], Fixer.find
    monkeypatch.setattr(Fixer, "find", lambda *given: batches.append(given) or find(*given))
    step = FixSpaces(Fixer(threshold=0.9))
    documents = (Document(text, str(i)) for i, text in enumerate([GLUED, "", CLEAN] * 2000))
    assert [document.text for document in step(documents)] == [SPACED, "", CLEAN] * 2000
    assert len(batches) == 2
    assert len(pickled := pickle.dumps(step)) < 10_000
    assert pickle.loads(pickled).fixer.threshold == 0.9
