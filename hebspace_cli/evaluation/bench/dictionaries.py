"""Dictionary splitters as baselines: wordfreq's large Hebrew list, on each run of letters."""

import gzip
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from hebspace_cli.text.patterns import LETTER

LETTER_RUN = re.compile(f"{LETTER}+")


def wordninja_fixer() -> Callable[[str], str]:
    import wordninja

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "words.txt.gz"
        path.write_bytes(gzip.compress("\n".join(_frequencies()).encode(), compresslevel=1))
        model = wordninja.LanguageModel(str(path))
    return _on_each_run(lambda run: " ".join(model.split(run)))


def symspellpy_fixer() -> Callable[[str], str]:
    from symspellpy import SymSpell

    # With no edits allowed it never reads its index of prefixes, which is slow to build.
    speller = SymSpell(max_dictionary_edit_distance=0, prefix_length=1)
    for word, frequency in _frequencies().items():
        # It takes a word's probability to be its count over the constant N.
        speller.create_dictionary_entry(word, round(frequency * SymSpell.N))
    return _on_each_run(lambda run: speller.word_segmentation(run).segmented_string)


# Each is named as its module.
SPLITTERS = {"wordninja": wordninja_fixer, "symspellpy": symspellpy_fixer}


def _frequencies() -> dict[str, float]:
    """The most frequent first."""
    import wordfreq

    listed = wordfreq.get_frequency_dict("he", "large")
    return {word: frequency for word, frequency in listed.items() if LETTER_RUN.fullmatch(word)}


def _on_each_run(split: Callable[[str], str]) -> Callable[[str], str]:
    return lambda text: LETTER_RUN.sub(lambda match: split(match[0]), text)
