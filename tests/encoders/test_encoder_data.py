import hashlib
import random
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hebspace_cli.errors import HebspaceError
from hebspace_cli.evaluation.encoders import sources
from hebspace_cli.evaluation.encoders.cell import score
from hebspace_cli.evaluation.encoders.encoding import encode, length_statistics
from hebspace_cli.evaluation.encoders.report import averages
from hebspace_cli.evaluation.encoders.tasks import Example, Task, read_comments, read_tagged
from hebspace_cli.training.pretrained import IGNORED, open_encoder

SAVED_AS = [{"encoding": "utf-8"}, {"encoding": "utf-8-sig", "newline": "\r\n"}]


def task_of(name, examples):
    return Task(name, "", examples, [], [])


@pytest.mark.parametrize("saved", SAVED_AS)
def test_a_tagged_line_splits_at_its_last_space(tmp_path, saved):
    (tmp_path / "a").write_text("דנה S-PER\nו ה 7 O \n\n \n\nבאר B-LOC\nשבע\tE-LOC", **saved)
    assert read_tagged(tmp_path / "a") == [
        Example(("דנה", "ו ה 7"), ("B-PER", "O")),
        Example(("באר", "שבע"), ("B-LOC", "I-LOC")),
    ]


@pytest.mark.parametrize("saved", SAVED_AS)
def test_comments_are_quoted_as_in_csv(tmp_path, saved):
    (tmp_path / "a").write_text('comment\tlabel\n"צה""ל\tשתי\nשורות"\t1\n\nNA\t2\n\t\n', **saved)
    assert read_comments(tmp_path / "a") == [
        Example(('צה"ל\tשתי\nשורות',), ("negative",)),
        Example(("NA",), ("neutral",)),
    ]


@pytest.mark.parametrize(
    ("read", "content", "cause"),
    [
        (read_tagged, b"a O\nb", "line 2"),
        (read_tagged, b"a O\nb PERSON", "line 2"),
        (read_tagged, b"\n", "no examples"),
        (read_tagged, "דנה O".encode("cp1255"), "not UTF-8"),
        (read_comments, b"comment,label\na,1", "tab-separated"),
        (read_comments, b"comment\tlabel\na\t1\nb\t3", "line 3"),
        (read_comments, b'comment\tlabel\n"a\t1\nb\t1', "tab-separated"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, read, content, cause):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(HebspaceError, match=f"bad.*{cause}"):
        read(tmp_path / "bad")


@pytest.mark.parametrize("model", ["char_model", "bpe_model", "dicta_like"])
def test_every_word_is_scored_once_at_any_length(request, model):
    tokenizer = open_encoder(str(request.getfixturevalue(model))).tokenizer
    rng = random.Random(0)
    words = ["דנה", "ו ה 7", "\N{HEBREW POINT QAMATS}", "…", "🙂", "שָׁלוֹם", "ארוך" * 9, "[SEP]"]
    for max_length in (8, 13, 64):
        examples = [
            Example(tuple(rng.choices(words, k=n)), tuple(rng.choices(["O", "B-PER"], k=n)))
            for n in range(1, 30)
        ]
        encoded = encode(task_of("bmc", examples), examples, tokenizer, max_length)
        assert all(len(r["labels"]) == len(r["input_ids"]) <= max_length for r in encoded.rows)
        gold = encoded.decode([row["labels"] for row in encoded.rows])
        assert gold == [list(example.labels) for example in examples]


def test_a_label_sits_on_the_first_token_of_its_word(char_model):
    tokenizer = open_encoder(str(char_model)).tokenizer
    examples = [Example(("דנה", "קונה", "ספר"), ("B-PER", "O", "O"))]
    task = task_of("bmc", examples)
    (row,) = encode(task, examples, tokenizer, 64).rows
    tokens = zip(tokenizer.convert_ids_to_tokens(row["input_ids"]), row["labels"], strict=True)
    assert [pair for pair in tokens if pair[1] != IGNORED] == [("ד", 0), ("ק", 1), ("ס", 1)]
    lengths = length_statistics(task, tokenizer, 8)
    assert lengths == {"max": 14, "mean": 14, "p95": 14, "used": 8, "longer": 1}


def test_entities_score_as_whole_spans_and_classes_weigh_equally():
    sentence = [Example(("a", "b", "c", "d"), ("B-PER", "I-PER", "O", "B-LOC"))]
    assert score(task_of("nemo", []), sentence, [["B-PER", "O", "O", "B-LOC"]]) == 50
    comments = [Example(("",), (label,)) for label in ["positive"] * 3 + ["negative"]]
    macro = score(task_of("smcd", []), comments, [["positive"]] * 4)
    assert macro == pytest.approx(100 * (6 / 7 + 0) / 2)


def test_the_average_is_over_tasks_and_needs_all_of_them():
    tasks = {name: {"test_by_seed": [f1]} for name, f1 in [("bmc", 90), ("nemo", 80), ("smcd", 40)]}
    assert {name: each["test"] for name, each in averages(tasks).items()} == {"ner": 85, "all": 70}
    del tasks["nemo"]
    assert not averages(tasks)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The one file of a repository on a loopback server, which the BMC source is pointed at."""
    path, registry = tmp_path / "a", tmp_path / "registry.txt"
    path.write_bytes(b"a O")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a"
        registry.write_text(f"bmc/a {hashlib.sha256(b'a O').hexdigest()} {url}")
        monkeypatch.setattr(sources, "REGISTRY", registry)
        monkeypatch.setenv("HEBSPACE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield path
        server.shutdown()


def test_a_download_is_cached_and_a_damaged_copy_replaced(served):
    (cached,) = sources.locate("bmc", None)
    cached.write_bytes(b"a")
    assert sources.locate("bmc", None) == [cached]
    served.unlink()
    assert sources.locate("bmc", None)[0].read_bytes() == b"a O"


def test_a_changed_or_missing_download_is_refused(served, tmp_path):
    served.write_bytes(b"b O")
    with pytest.raises(HebspaceError, match=r"wrong checksum.*--data"):
        sources.locate("bmc", None)
    served.unlink()
    with pytest.raises(HebspaceError, match=r"404.*--data"):
        sources.locate("bmc", None)
    assert not any(path.is_file() for path in (tmp_path / "cache").rglob("*"))
