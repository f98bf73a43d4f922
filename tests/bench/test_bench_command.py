import gzip
import json
from pathlib import Path

import pyarrow as pa
import pytest
from click.testing import CliRunner

from hebspace_cli import Fixer
from hebspace_cli.cli.main import cli
from hebspace_cli.evaluation.data import load_data
from hebspace_cli.shards.corpus import read_documents

ROWS = [
    {"input": "אמרתי שלוםעולם לכולם", "output": "אמרתי שלום עולם לכולם"},
    {"input": "הם הגיעו.הלילה היה קר", "output": "הם הגיעו. הלילה היה קר", "unsure": []},
    {"input": "זה משפט תקין", "output": "זה משפט תקין", "word": "משפט"},
]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
CLEAN = "הילדים שיחקו בחצר עד הערב. אחר כך כולם חזרו הביתה.\n\nמחר צפוי לרדת גשם בצפון הארץ.\n"


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def bench(*arguments, ok=True):
    quick = [] if "--baseline" in arguments else ["--baseline", "none"]
    done = CliRunner().invoke(cli, ["bench", *quick, *map(str, arguments)], catch_exceptions=False)
    assert (done.exit_code == 0) == ok, done.output
    return done


def report(*arguments):
    return json.loads(bench(*arguments, "--json").stdout)["data"]


@pytest.fixture
def labelled(tmp_path):
    path = tmp_path / "labelled.jsonl"
    path.write_text(JSONL, encoding="utf-8")
    return path


def test_with_no_arguments_it_compares_systems_on_the_sample(hebspace):
    text = hebspace("bench").stdout.decode()
    for expected in ("bundled sample", "Punctuation", "of 150", "sentences/s", "MB/s", "Hardware"):
        assert expected in text
    rows = [line.split() for line in text.split("Punctuation")[0].splitlines()[3:] if line]
    assert [row[0] for row in rows] == ["bundled", "wordninja", "symspellpy"]
    f1 = [float(row[8]) for row in rows]  # between words
    assert f1[0] > 0.98 and min(f1) > 0.93, f1


def test_labelled_rows_are_scored_by_kind(labelled):
    (result,) = report("--data", labelled)[0]["results"]
    assert (result["words"]["right"], result["punctuation"]["right"]) == (1, 1)
    assert (result["exact_rows"], result["rare_words"], result["rare_words_split"]) == (3, 1, 0)
    assert result["words"]["intervals"]["precision"] == [1, 1]
    assert result["mb_per_s"] > 0


def test_settings_reach_the_model(labelled, tmp_path):
    keep = tmp_path / "keep.txt"
    keep.write_text("\ufeffשלוםעולם\r\n", encoding="utf-8")
    (result,) = report("--data", labelled, "--no-rules", "--keep", keep)[0]["results"]
    assert (result["words"]["missed"], result["punctuation"]["missed"]) == (1, 1)
    assert result["words"]["precision"] is None


def test_rules_can_be_skipped_and_spans_protected(labelled):
    options = ["--skip-rule", "after-period", "--protect", "שלום\\S+"]
    (result,) = report("--data", labelled, *options)[0]["results"]
    assert (result["words"]["missed"], result["punctuation"]["missed"]) == (1, 1)


def test_tidy_is_scored_on_its_insertions(tmp_path):
    row = {"input": "פגשתי אדם ,אם כי לא מיד", "output": "פגשתי אדם , אם כי לא מיד"}
    (tmp_path / "a.jsonl").write_text(json.dumps(row))
    assert any(edit.removes for edit in Fixer(tidy=True).edits(row["input"]))
    (result,) = report("--data", tmp_path / "a.jsonl", "--tidy", "--sweep")[0]["results"]
    assert [result["punctuation"][key] for key in ("right", "wrong", "missed")] == [1, 0, 0]


def test_results_keep_the_shape_and_scores_of_the_released_format():
    folder = Path(__file__).parent / "released-0.1.0"
    old = json.loads((folder / "bench.json").read_bytes())
    new = json.loads(bench("--data", folder / "pairs.jsonl", "--json").stdout)
    assert (list(new), new["format"]) == (list(old), 1)
    assert list(new["data"][0]) == list(old["data"][0])
    (was,), (now,) = old["data"][0]["results"], new["data"][0]["results"]
    assert now == was | {key: now[key] for key in ("seconds", "sentences_per_s", "mb_per_s")}


def test_several_sets_are_pooled_and_plotted(labelled, tmp_path):
    plot = tmp_path / "curve.svg"
    *parts, pooled = report("--data", labelled, "--data", labelled, "--plot", plot)
    assert (len(parts), pooled["name"], pooled["results"][0]["words"]["right"]) == (2, "pooled", 2)
    assert pooled["results"][0]["best"]["f1"] == 1
    assert all(label in plot.read_text() for label in ("Precision", "Recall", "F1", "pooled"))


def test_repeats_are_timed_and_not_scored(labelled):
    (result,) = report("--data", labelled, "--limit", 2, "--repeat-to", 50)[0]["results"]
    assert (result["rows"], result["sentences"]) == (2, 50)


@pytest.mark.parametrize("text", [JSONL, CLEAN])
@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("data", lambda text: text.encode("utf-8-sig")),
        ("data", lambda text: text.replace("\n", "\r\n").encode()),
        ("data", lambda text: f"\n\n{text.strip()}".encode()),
        ("data.gz", lambda text: gzip.compress(text.encode())),
        ("data.zst", lambda text: zstd(text.encode())),
    ],
)
def test_files_as_people_save_them(tmp_path, text, name, save):
    (tmp_path / "plain").write_bytes(text.encode())
    (tmp_path / name).write_bytes(save(text))
    assert load_data(tmp_path / name).pairs == load_data(tmp_path / "plain").pairs


def test_clean_text_is_corrupted_whether_plain_or_jsonl(tmp_path):
    plain, corpus = tmp_path / "clean.txt", tmp_path / "corpus.jsonl"
    plain.write_text(CLEAN, encoding="utf-8")
    corpus.write_text(json.dumps({"text": CLEAN}))
    assert [len(document) for document in read_documents([plain])] == [1, 1]
    assert load_data(corpus).pairs == load_data(plain).pairs != load_data(plain, seed=1).pairs
    (result,) = report("--data", plain)[0]["results"]
    assert (result["rows"], result["punctuation"]) == (3, None)
    assert result["words"]["right"] >= 3


def test_a_line_separator_does_not_end_a_row(tmp_path):
    path = tmp_path / "data.jsonl"
    path.write_text('{"input": "א\u2028ב\\ud800", "output": "א\u2028ב\\ud800"}', encoding="utf-8")
    assert report("--data", path)[0]["results"][0]["exact_rows"] == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("missing.jsonl", None, "no such file"),
        ("empty.jsonl", b"", "no rows"),
        ("english.txt", b"Nothing in Hebrew here.", "no Hebrew sentences"),
        ("windows.txt", CLEAN.encode("cp1255"), "not UTF-8"),
        ("wide.jsonl", JSONL.encode("utf-16"), "not UTF-8"),
        ("cut.jsonl.gz", gzip.compress(JSONL.encode())[:-12], "cut short"),
        ("cut.jsonl.zst", zstd(JSONL.encode())[:-12], "cut short"),
        ("broken.jsonl", JSONL.encode() + b"{oops", "line 4: not JSON"),
        ("deep.jsonl", b"[" * 100_000, "line 1: not JSON"),
        ("array.json", json.dumps(ROWS).encode(), "line 1: a row needs"),
        ("columns.jsonl", b'{"source": "a", "target": "a"}', "`input` and `output`"),
        ("changed.jsonl", b'{"input": "ab", "output": "a c"}', "not `input` with spaces added"),
        ("spans.jsonl", b'{"input": "a", "output": "a", "unsure": [1]}', "`unsure` must be"),
        ("pairs.csv", f"input,output\n{CLEAN}".encode(), "JSONL"),
        ("pairs.parquet", b"PAR1", "JSONL"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_gives_one_line(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    done = bench("--data", tmp_path / name, ok=False)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert name in done.stderr
    assert message in done.stderr


@pytest.mark.parametrize("name", ["curve.txt", "absent/curve.png"])
def test_a_plot_that_cannot_be_written_is_refused_before_the_run(tmp_path, name):
    done = bench("--plot", tmp_path / name, ok=False)
    assert done.stdout == ""
    assert name in done.stderr


def test_a_hub_data_set_is_scored_on_its_test_split(tmp_path, monkeypatch):
    """The real loader, pointed at a folder laid out as the hub's are."""
    import datasets

    pairs = [{"input": row["input"], "output": row["output"]} for row in ROWS]
    splits = {"train": pairs[:1], "test": [*pairs, {"input": "אב", "output": "גד"}]}
    for split, rows in splits.items():
        datasets.Dataset.from_list(rows).to_parquet(tmp_path / "hub" / f"{split}.parquet")
    load, asked = datasets.load_dataset, []

    def load_from_folder(name):
        asked.append(name)
        return load(str(tmp_path / "hub"), cache_dir=str(tmp_path / "cache"))

    monkeypatch.setattr(datasets, "load_dataset", load_from_folder)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    assert report("--data", "someone/spaces")[0]["results"][0]["rows"] == 3
    assert asked == ["someone/spaces"]
