import bz2
import gzip
import json
import random
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import transformers

from hebspace_cli.shards.formats.batches import Reading
from hebspace_cli.training.pretraining.architecture import new_model
from hebspace_cli.training.pretraining.documents import LONGEST, Corpus, training_shards
from hebspace_cli.training.pretraining.masking import MaskingCollator
from hebspace_cli.training.pretraining.recipes import RECIPES, choose_recipe
from hebspace_cli.training.pretraining.sequences import load_sequences, pack, prepare

BRIEF = ["--size", "small", "--steps", "12", "--max-length", "16", "--batch-size", "4"]
DOCUMENTS = ["בוקר טוב\nלכל הילדים", "ערב טוב"]


def corpus(*paths, hub_sets=(), reading=Reading()):  # noqa: B008
    shards = training_shards(map(str, paths), reading, paths[0] / "out") if paths else []
    return Corpus(list(shards), hub_sets, reading)


def documents(*paths, **options):
    return list(corpus(*paths, **options).documents())


@pytest.mark.parametrize(("form", "ceiling"), [("char", 12), ("bpe", 25)])
def test_it_learns_and_transformers_loads_the_result(request, form, ceiling):
    folder = request.getfixturevalue(f"{form}_model")
    metrics = json.loads((folder / "metrics.json").read_text())
    assert metrics["perplexity"] < ceiling < metrics["initial_perplexity"]
    assert {path.name for path in folder.iterdir()} == {
        *("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"),
        *("settings.json", "metrics.json", "history.jsonl", "loss.png"),
    }
    model = transformers.AutoModelForMaskedLM.from_pretrained(folder)
    assert model.config.model_type == {"char": "bert", "bpe": "roberta"}[form]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = tokenizer("דנה קונה")["input_ids"]
    assert tokenizer.decode(ids, skip_special_tokens=True) == "דנה קונה"
    assert (len(ids) == 10) == (form == "char")


@pytest.mark.parametrize(
    ("form", "size", "millions", "positions", "schedule"),
    [
        ("bpe", "base", 126, 514, (100_000, 8192, 4e-4)),
        ("bpe", "large", 357, 514, (100_000, 8192, 1.5e-4)),
        ("char", "base", 88, 2048, (31_600, 4096, 4e-4)),
    ],
)
def test_the_papers_shapes_and_schedules(form, size, millions, positions, schedule):
    recipe = RECIPES[form, size]
    with torch.device("meta"):
        model = new_model(recipe, recipe.vocab_size, padding=1)
    assert round(model.num_parameters() / 1e6) == millions
    assert model.config.max_position_embeddings == positions
    assert (recipe.steps, recipe.batch_size, recipe.learning_rate) == schedule


def test_a_resumed_run_ends_with_the_same_weights(invoke, interrupt, tmp_path):
    text = tmp_path / "short.txt"  # an epoch is a few steps, so the resume crosses some
    text.write_text("\n\n".join(f"משפט מספר {number} של הטקסט הקצר הזה" for number in range(9)))
    command = ["pretrain", text, *BRIEF, "--eval-every", 3, "-o"]
    invoke(*command, tmp_path / "whole")
    steps = interrupt(8)
    invoke(*command, tmp_path / "cut", ok=False)
    (tmp_path / "cut/checkpoints/checkpoint-9").mkdir()  # as a kill while saving leaves it
    refused = invoke(*command, tmp_path / "cut", "--seed", 1, ok=False)
    assert "other settings (seed)" in refused.stderr
    invoke(*command, tmp_path / "cut")
    invoke(*command, tmp_path / "cut")
    assert steps == [*range(1, 9), *range(7, 13)]
    invoke(*command, tmp_path / "other", "--seed", 1)
    whole, cut, other = (
        (tmp_path / name / "model.safetensors").read_bytes() for name in ("whole", "cut", "other")
    )
    assert whole == cut != other


def test_two_processes_share_a_batch(toy_text, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    command = ["-m", "hebspace_cli", "pretrain", toy_text, "-o", tmp_path, *BRIEF]
    if torch.cuda.device_count() == 1:
        pytest.skip("two processes cannot share one GPU")
    done = subprocess.run(
        [*launch, *loopback, "--local-addr", "127.0.0.1", *command], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("perplexity") == 1
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["processes"] == 2
    assert metrics["epochs"] == pytest.approx(12 * 4 / metrics["sequences"], rel=0.01)
    assert metrics["perplexity"] < metrics["initial_perplexity"]


def test_documents_are_shuffled_and_validation_is_unseen(tmp_path):
    text = tmp_path / "numbers.txt"
    text.write_text("\n\n".join(map(str, range(300))))
    recipe = choose_recipe("char", "small", max_length=1000)
    prepare(corpus(text), recipe, tmp_path / "out")
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(tmp_path / "out")
    train, validation = (
        [
            int(number)
            for row in split
            for number in tokenizer.decode(row["input_ids"][1:-1]).split("[SEP]")
        ]
        for split in load_sequences(tmp_path / "out")
    )
    assert len(validation) == 3
    assert sorted(train + validation) == list(range(300))
    assert train != sorted(train)


def test_packing_keeps_every_token_and_invents_no_mask(char_model):
    tokenizer = transformers.AutoTokenizer.from_pretrained(char_model)
    rng = random.Random(0)
    for _ in range(30):
        texts = ["".join(rng.choices("אבג ", k=rng.randint(1, 40))) + "[MASK]" for _ in range(4)]
        length = rng.randint(8, 30)
        rows = pack(texts, tokenizer, length)
        assert {len(row) for row in rows[:-1]} <= {length}
        stream = [token for row in rows for token in row[1:-1]]
        assert len(stream) == sum(map(len, texts)) + 3
        assert stream.count(tokenizer.sep_token_id) == 3
        assert tokenizer.mask_token_id not in stream


def test_masks_are_single_characters_and_change_with_the_epoch(char_model):
    tokenizer = transformers.AutoTokenizer.from_pretrained(char_model)
    masker = MaskingCollator(tokenizer, 42)
    rows = [{"input_ids": tokenizer("אבג " * 1000, verbose=False)["input_ids"]}]
    first = masker(rows)["labels"][0] >= 0
    assert first.float().mean() == pytest.approx(0.15, abs=0.02)
    assert (first[1:] & first[:-1]).sum() / first.sum() == pytest.approx(0.15, abs=0.05)
    masker.on_epoch_begin(None, transformers.TrainerState(epoch=1.0), None)
    assert not torch.equal(first, masker(rows)["labels"][0] >= 0)


def test_every_format_gives_the_same_documents(tmp_path):
    text = "\n\n".join(DOCUMENTS)
    lines = "".join(json.dumps({"text": each}) + "\n" for each in [*DOCUMENTS, None])
    (tmp_path / "rows").mkdir()
    (tmp_path / "rows/train.jsonl").write_text(lines)
    (tmp_path / "a.txt").write_text(text, "utf-8")
    (tmp_path / "windows.txt").write_text(f"\n{text}\n \n\n", "utf-8-sig", newline="\r\n")
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(lines.encode()))
    pq.write_table(pa.table({"text": [*DOCUMENTS, None]}), tmp_path / "a.parquet")
    for path in tmp_path.iterdir():
        assert documents(path) == DOCUMENTS, path
    for other in ("dataset_info.json", ".cache/notes.txt", "out/history.jsonl"):
        (tmp_path / other).parent.mkdir(exist_ok=True)
        (tmp_path / other).write_text("{\n}")
    assert documents(tmp_path) == DOCUMENTS * 5
    assert documents(hub_sets=[str(tmp_path / "rows")]) == DOCUMENTS


def test_a_record_keeps_its_layout_and_joins_its_fields(tmp_path):
    row = {"title": "כותרת", "chat": [{"content": "קוד:\n\n    x = 1"}, {"content": "סוף"}]}
    (tmp_path / "a.jsonl").write_text(f"{json.dumps(row)}\n" * 2)
    found = documents(tmp_path / "a.jsonl", reading=Reading(("title", "chat.content")))
    assert found == ["כותרת\nקוד:\n\n    x = 1\nסוף"] * 2


@pytest.mark.parametrize("command", ["pretrain", "train", "llm train"])
def test_every_training_command_takes_what_fix_takes(invoke, tmp_path, monkeypatch, command):
    from hebspace_cli.training import runs

    base = Path(__file__).parent / "released-0.1.0/base"
    rows = [{"id": "מזהה שאינו חלק מהטקסט", "body": f"זהו המשפט שמספרו {n}"} for n in range(4)]
    lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.jsonl.bz2").write_bytes(bz2.compress(lines.encode()))
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "in/b.parquet")
    (tmp_path / "c.txt").write_text("\n\n".join([row["body"] for row in rows] * 2), "cp1255")
    seen = []

    def note(run, model, arguments, train_dataset, **_):
        seen.append([train_dataset[at]["input_ids"] for at in range(len(train_dataset))])
        raise KeyboardInterrupt

    monkeypatch.setattr(runs, "train", note)
    start = [*command.split(), *(BRIEF if command == "pretrain" else ["--base", base])]
    for number, inputs in enumerate(
        [
            [tmp_path / "c.txt", "--encoding", "windows-1255"],
            [tmp_path / "in", "--field", "body"],
            [f"file://{tmp_path}/in/*", "--field", "body"],
        ]
    ):
        invoke(*start, *inputs, "-o", tmp_path / str(number), ok=False)
    assert seen == [seen[0]] * 3


def test_long_documents_are_cut_and_surrogates_replaced(tmp_path):
    (tmp_path / "a.txt").write_text("שורה ארוכה\n" * 5000 + "א" * 3 * LONGEST, "utf-8")
    (tmp_path / "b.jsonl").write_text('{"text": "a\\ud83d"}')
    *parts, last = documents(tmp_path)
    assert max(map(len, parts)) <= LONGEST
    assert "".join(parts).count("א") == 5000 + 3 * LONGEST
    assert last == "a\N{REPLACEMENT CHARACTER}"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", b'{"body": "x"}', "--field"),
        ("a.jsonl", b'{"text": "x"}\n{', "line 2"),
        ("a.txt", "שלום".encode("cp1255"), "not UTF-8"),
        ("a.txt", b"", "holds no text"),
        ("a.txt.gz", gzip.compress(b"text " * 99, mtime=0)[:-9], "cut short"),
        ("a.parquet", b"PAR1", "not Parquet"),
        ("a.txt", None, "no such file"),
    ],
)
def test_bad_input_is_one_line(invoke, tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    result = invoke("pretrain", tmp_path / name, "-o", tmp_path / "out", *BRIEF, ok=False)
    assert f"{tmp_path / name}" in result.stderr
    assert cause in result.stderr.splitlines()[-1]


def test_a_folder_can_be_used_again_after_a_mistake(invoke, toy_text, tmp_path):
    (tmp_path / "empty.txt").touch()
    invoke("pretrain", tmp_path / "empty.txt", "-o", tmp_path / "out", *BRIEF, ok=False)
    invoke("pretrain", toy_text, "-o", tmp_path / "out", *BRIEF)


@pytest.mark.parametrize("name", ["notes.txt", "settings.json"])
def test_someone_elses_folder_is_left_alone(invoke, toy_text, tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    result = invoke("pretrain", toy_text, "-o", tmp_path, *BRIEF, ok=False)
    assert "holds no training run" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"mine": 1}']


def test_divergence_is_an_error_and_leaves_no_model(invoke, toy_text, tmp_path):
    result = invoke("pretrain", toy_text, "-o", tmp_path, *BRIEF, "--learning-rate", 1e30, ok=False)
    assert "lower --learning-rate" in result.stderr
    assert not (tmp_path / "model.safetensors").exists()


@pytest.mark.parametrize(
    "command", ["pretrain a.txt -o out", "eval-encoder model", "train a.txt -o out --base model"]
)
def test_without_torch_it_says_what_to_install(invoke, monkeypatch, tmp_path, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").touch()
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "[train]" in invoke(*command.split(), ok=False).stderr
