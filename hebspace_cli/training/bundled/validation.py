"""How a new model does on held-out text, beside the bundled one."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from hebspace_cli.fixer import Fixer
from hebspace_cli.gold.corrupt import corrupt_all, usable_sentences
from hebspace_cli.gold.pairs import Pair
from hebspace_cli.gold.score import Tally, score

MOST_SENTENCES = 20_000
MOST_DOCUMENTS = 2000


def validate(model: Path, documents: Sequence[str]) -> list[dict[str, Any]]:
    """A row for each model, at its own threshold; none if no sentence was held out."""
    glued = list(corrupt_all(islice(usable_sentences(documents), MOST_SENTENCES)))
    clean = [Pair(text, text) for text in documents[:MOST_DOCUMENTS]]
    rows = []
    for name, fixer in (("new", Fixer(model)), ("bundled", Fixer())) if glued else ():
        measures, splits = _tally(fixer, glued).measures(), _tally(fixer, clean).measures()
        rows.append(
            {
                "Model": name,
                "Glued sentences": f"{len(glued):,}",
                "Precision": f"{measures['precision']:.3f}",
                "Recall": f"{measures['recall']:.3f}",
                "F1": f"{measures['f1']:.3f}",
                "Splits per 10,000 clean words": f"{splits['wrong_per_10k']:.2f}",
            }
        )
    return rows


def _tally(fixer: Fixer, pairs: Sequence[Pair]) -> Tally:
    edits = fixer.edits_many(pair.input for pair in pairs)
    return score(pairs, ([edit.offset for edit in row] for row in edits)).words
