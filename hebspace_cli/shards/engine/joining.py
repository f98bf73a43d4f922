"""One call of the model for several small batches, since each call has a fixed cost."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hebspace_cli.edits import Edits
from hebspace_cli.fixer import Fixer
from hebspace_cli.text.batch import Texts


def find_together(fixer: Fixer, parts: Sequence[Texts]) -> list[Edits]:
    """The same as `fixer.find` on each part: a text's edits depend on that text alone."""
    if len(parts) <= 1:
        return [fixer.find(part) for part in parts]
    bases = np.cumsum([0, *(len(part.data) for part in parts)])
    offsets = [part.offsets[1:] + base for part, base in zip(parts, bases, strict=False)]
    data = np.concatenate([part.data for part in parts])
    edits = fixer.find(Texts(data, np.concatenate([[0], *offsets])))
    cuts = np.searchsorted(edits.positions, bases).tolist()
    words = np.split(edits.words, np.cumsum([len(part) for part in parts[:-1]]))
    return [
        replace(edits.where(own), positions=edits.positions[own] - base, words=counts)
        for counts, base, own in zip(words, bases, map(slice, cuts, cuts[1:]), strict=False)
    ]
