"""Transformers holds tokenizers at 0.x, and an install without it gets 1.x.

HEBSPACE_TEST_PLAIN_PYTHON names the interpreter of such an install.
"""

import os
import pickle
import subprocess

import pytest
from test_hub_judge import TEXTS
from test_hub_scorer import AWKWARD, random_texts

from hebspace_cli import Fixer

PLAIN_PYTHON = os.environ.get("HEBSPACE_TEST_PLAIN_PYTHON")
SCRIPT = """
import pickle, sys, tokenizers
fixers, texts = pickle.load(sys.stdin.buffer)
edits = [fixer.edits_many(texts, refused=True) for fixer in fixers]
pickle.dump((tokenizers.__version__, edits), sys.stdout.buffer)
"""


@pytest.mark.skipif(not PLAIN_PYTHON, reason="needs HEBSPACE_TEST_PLAIN_PYTHON")
def test_both_versions_of_tokenizers_give_the_same_edits(exported, wise):
    texts = [*AWKWARD, *random_texts(0, 40, 300), *TEXTS, "[SEP] <pad> שלוםעולם"]
    model = exported["ayin"].path
    named = "זה משפט תקין. פגשתי את גולדעליה בתחנה. וגם זה תקין."
    (split,) = Fixer(model=model).edits(named)
    texts.append(named)
    fixers = [
        Fixer(model=exported["bert"].path, raw=True, threshold=0.3),
        Fixer(model=exported["roberta"].path, threshold=0.3),
        Fixer(
            model=model,
            threshold=split.score - 1e-6,
            suffix_filter=False,
            ner_model=exported["ner"].path,
        ),
        Fixer(judge=wise[1], threshold=0.5),
    ]
    done = subprocess.run(
        [PLAIN_PYTHON, "-c", SCRIPT],
        input=pickle.dumps((fixers, texts)),
        stdout=subprocess.PIPE,
        check=True,
    )
    version, edits = pickle.loads(done.stdout)
    assert not version.startswith("0.")
    assert edits == [fixer.edits_many(texts, refused=True) for fixer in fixers]
    assert any(edit.source == "ner-filter" for edit in edits[2][-1])
