import json
import os
import pickle
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hebspace_cli
from hebspace_cli import Edit, Fixer, HebspaceError
from hebspace_cli.columns import strings
from hebspace_cli.edits import apply
from hebspace_cli.runtime.folder import bundled_path
from hebspace_cli.text.batch import Texts

GLUED, SPACED = "הם הגיעו.הלילה אל העיר", "הם הגיעו. הלילה אל העיר"
fixer = Fixer()


@pytest.mark.parametrize(
    "missing", [None, float("nan"), np.float32("nan"), pd.NA, pd.NaT], ids=repr
)
def test_missing_values_give_none_and_no_edits(missing):
    assert fixer.fix_many([missing, GLUED, missing]) == [None, SPACED, None]
    assert list(map(len, fixer.edits_many([missing, GLUED, missing]))) == [0, 1, 0]
    assert fixer.fix(missing) is None


@pytest.mark.parametrize("value", [1, 1.5, GLUED.encode(), [GLUED], np.zeros(2)], ids=type)
def test_other_values_are_refused(value):
    with pytest.raises(TypeError, match=type(value).__name__):
        fixer.fix_many([GLUED, value])


def test_subclasses_of_str_come_back_plain():
    assert [type(text) for text in fixer.fix_many(np.array([GLUED, SPACED]))] == [str, str]


@pytest.mark.parametrize("tidy", [False, True])
def test_strings_get_the_same_changes_as_bytes(monkeypatch, tidy):
    monkeypatch.setattr(strings, "BATCH_CHARACTERS", 3000)
    parts = [GLUED, "אדם ,אם", "שלום", " ", " .", "😀", "\ud83d", "\ude00", "é", "\0", "\n", "€"]
    draw = random.Random(0)
    texts = ["".join(draw.choices(parts, k=draw.randrange(12))) for _ in range(400)]
    fixer, encoded = Fixer(tidy=tidy), Texts.of(texts)
    assert encoded.strings() == texts
    assert fixer.fix_many(texts) == apply(encoded, fixer.find(encoded)).strings() != texts


WRONG = {
    "model": 3, "ner_model": True, "judge": True, "threshold": "0.5", "rules": "no",
    "suffix_filter": None, "ner_filter": 0, "raw": "yes", "tidy": [], "device": 0, "threads": 1.5,
    "keep": None, "skip_rules": [1], "protect": b"a",
}  # fmt: skip


@pytest.mark.parametrize(("name", "value"), [*WRONG.items(), ("threshold", True), ("keep", "a")])
def test_wrong_types_are_named_at_construction(name, value):
    with pytest.raises(TypeError, match=f"^{name} takes") as raised:
        Fixer(**{name: value})
    assert isinstance(raised.value, HebspaceError)


def test_no_threads_at_all():
    with pytest.raises(HebspaceError, match="threads 0"):
        Fixer(threads=0)


def test_numpy_values_and_any_iterable_will_do():
    given = Fixer(threshold=np.float32(0.5), rules=np.True_, threads=np.int8(2), keep=iter("בא"))
    assert given == Fixer(threshold=0.5, threads=2, keep={"א", "ב"})
    assert json.dumps(given.describe())


def test_pickle_changes_with_the_version_and_the_model(tmp_path, monkeypatch):
    folder = shutil.copytree(bundled_path(), tmp_path / "model")
    loaded = Fixer(folder)
    first = pickle.dumps(loaded)
    loaded.load()
    manifest = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(manifest | {"threshold": 0.123}))
    assert pickle.dumps(Fixer(folder)) != first
    assert pickle.dumps(loaded) == first  # it still runs the model that it loaded
    monkeypatch.setattr(hebspace_cli, "__version__", "99")
    assert pickle.dumps(loaded) != first


def test_pickle_is_the_same_in_every_process():
    script = (
        "import pickle, sys; from hebspace_cli import Fixer;"
        "sys.stdout.buffer.write(pickle.dumps(Fixer(keep=set('אבגדהו'))))"
    )
    environments = (os.environ | {"PYTHONHASHSEED": seed} for seed in "12")
    one, other = (
        subprocess.check_output([sys.executable, "-c", script], env=e) for e in environments
    )
    assert one == other


def test_fixer_pickles_where_its_model_is_not():
    assert pickle.loads(pickle.dumps(Fixer("/on/the/nodes"))) == Fixer("/on/the/nodes")


def test_released_pickles_load_in_a_fresh_process():
    script = (
        "import pickle, sys; sys.stdout.buffer.write(pickle.dumps(pickle.load(sys.stdin.buffer)))"
    )
    stored = Path(__file__).with_name("released-0.1.0.pickle").read_bytes()
    old, edit = pickle.loads(subprocess.check_output([sys.executable, "-c", script], input=stored))
    assert (old, edit) == (Fixer(keep=["שלוםעולם"], threshold=0.9), Edit(4, 0.5, "model"))
    assert old.fix(f"שלוםעולם {GLUED}") == f"שלוםעולם {SPACED}"


FORK_WHILE_LOADING = f"""
import os, signal, sys, threading, time
from importlib import import_module
from hebspace_cli import Fixer

module, name = import_module(sys.argv[1]), sys.argv[2]
step, inside, parent = getattr(module, name), threading.Event(), os.getpid()

def slowly(*given):
    if os.getpid() == parent and not inside.is_set():
        inside.set()
        time.sleep(0.3)
    return step(*given)

setattr(module, name, slowly)
fixer = Fixer()
threading.Thread(target=fixer.fix, args=[{GLUED!r}]).start()
assert inside.wait(300)
if not (child := os.fork()):
    signal.alarm(300)  # only a hang takes this long
    results = []
    other = threading.Thread(target=lambda: results.append(Fixer().fix({GLUED!r})))
    other.start()
    other.join()
    os._exit([*results, fixer.fix({GLUED!r})] != [{SPACED!r}] * 2)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    "step",
    [
        ("hebspace_cli.fixer", "load_scorer"),
        ("hebspace_cli.runtime.kernels.cache", "link"),
        ("hebspace_cli.runtime.kernels.cache", "_stamp"),
    ],
    ids=lambda step: step[1],
)
def test_fork_while_another_thread_loads(step):
    subprocess.run([sys.executable, "-c", FORK_WHILE_LOADING, *step], check=True)


def test_a_thread_that_outlives_the_main_one_can_load_the_model():
    """By then Python refuses to start an executor, or even to import one."""
    script = (
        "import threading\n"
        "def late():\n"
        "    threading.main_thread().join()\n"
        "    from hebspace_cli import Fixer\n"
        "    print(len(Fixer().edits('הם הגיעו.הלילה')))\n"
        "threading.Thread(target=late).start()\n"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("1\n", "")
