"""Run folders that version 0.1.0 wrote, less their weights, plots and histories."""

import json
import shutil
from pathlib import Path

import pytest

TUNE = "train ./text/a.txt text/b/c.txt --base base --batch-size 4 --learning-rate 1e-2 -o tuned"
DECODER = "llm train text/a.txt --base base --batch-size 2 --corrupt-share 1 --learning-rate 1e-2"
GRID = "--task smcd --batch-size 4 --learning-rate 1e-3 --epochs 1 --precision fp32"


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "released-0.1.0", tmp_path / "runs"))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("pretrain ./text/ -o pretrained --size small --steps 2 --max-length 32", "after 2 steps"),
        (TUNE, "on 2 held-out sentences"),
        (f"{DECODER} -o decoder", "16 sentences, 16 corrupted"),
    ],
)
def test_a_finished_run_is_recognised_and_left_as_it_is(invoke, command, said):
    before = contents()
    assert said in invoke(*command.split()).output
    assert contents() == before


def test_a_finished_cell_gives_the_same_results(invoke, interrupt):
    stored, steps = json.loads(Path("grid/results.json").read_bytes()), interrupt(1)
    done = invoke(*f"eval-encoder base --data data -o grid {GRID} --json".split())
    assert json.loads(done.stdout) == json.loads(Path("grid/results.json").read_bytes()) == stored
    assert not steps


def test_new_runs_lose_any_space_and_a_begun_one_goes_on_as_it_began(invoke, monkeypatch):
    from hebspace_cli.training import runs

    def spaces_after_commas(command):
        """Of the training examples' inputs: how many commas, and how many kept their space."""
        seen = []

        def note(run, model, arguments, train_dataset, data_collator, **_):
            ids = (train_dataset[at]["input_ids"] for at in range(len(train_dataset)))
            seen.extend("".join(data_collator.tokenizer.convert_ids_to_tokens(i)) for i in ids)
            raise KeyboardInterrupt

        monkeypatch.setattr(runs, "train", note)
        invoke(*command.split(), ok=False)
        return "".join(seen).count(","), "".join(seen).count(", ")

    for folder, command in [("tuned", TUNE), ("decoder", f"{DECODER} -o decoder")]:
        Path(folder, "checkpoints/checkpoint-1").mkdir(parents=True)
        Path(folder, "metrics.json").rename(f"{folder}/checkpoints/checkpoint-1/trainer_state.json")
        commas, spaced = spaces_after_commas(command)
        assert commas == spaced > 0
        commas, spaced = spaces_after_commas(f"{command}-new")
        assert commas > spaced > 0
