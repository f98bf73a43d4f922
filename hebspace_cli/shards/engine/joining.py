"""One call of the model for several small batches, since each call has a fixed cost."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from hebspace_cli.columns.spans import Find
from hebspace_cli.edits import Edits
from hebspace_cli.text.batch import Texts


def find_together(find: Find, parts: Sequence[Texts]) -> list[Edits]:
    """The same as `find` on each part: a text's edits depend on that text alone."""
    if len(parts) <= 1:
        return [find(part) for part in parts]
    bases = [0, *accumulate(len(part.data) for part in parts)]
    offsets = [part.offsets[1:] + base for part, base in zip(parts, bases, strict=False)]
    data = np.concatenate([part.data for part in parts])
    edits = find(Texts(data, np.concatenate([[0], *offsets])))
    own_edits = pairwise(edits.positions.searchsorted(bases).tolist())
    own_texts = pairwise([0, *accumulate(map(len, parts))])
    return [
        Edits(
            edits.positions[start:end] - base,
            edits.scores[start:end],
            edits.sources[start:end],
            edits.rules[start:end],
            edits.removes[start:end],
            edits.words[first:last],
            edits.rule_names,
        )
        for base, (start, end), (first, last) in zip(bases, own_edits, own_texts, strict=False)
    ]
