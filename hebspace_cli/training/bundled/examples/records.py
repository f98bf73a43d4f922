"""Examples for the record stage: whole records, from clean to without any space."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.random import Generator

from hebspace_cli.spacing.bundled.record import describe_records
from hebspace_cli.spacing.bundled.screen import GLUED, HERE, Gaps, Gate
from hebspace_cli.spacing.bundled.windows import Proposals
from hebspace_cli.text.batch import Bytes, Floats
from hebspace_cli.text.symbols import EDGE
from hebspace_cli.training.bundled.examples import arranging, roughening
from hebspace_cli.training.bundled.examples.gaps import Fold, label, menus_of, roughen
from hebspace_cli.training.bundled.recipe import Settings

# Rates of glue, and the share of records that have each: edited text, a crawl, hasty typing,
# the paper's protocol, and bad extractions from PDFs.
RATES = np.array([0.0005, 0.003, 0.02, 0.16, 0.4, 1.0])
SHARES = (0.66, 0.17, 0.06, 0.09, 0.01, 0.01)
# A lone sentence is more often a message typed in haste, or picked because it has glue.
SHORT_RECORD, SHORT_SHARES = 250, (0.4, 0.14, 0.1, 0.32, 0.02, 0.02)
# Factors on the rate at seams, and the shares of lines that are repeated.
PROSE_SEAMS, MENU_SEAMS = 3.0, 30.0
PROSE_REPEATS, MENU_REPEATS = 0.02, 0.15
# Spaces missing beside punctuation, for each word: on their own, and for each glued word.
LONE_MARKS, MARKS_PER_GLUE, MOST_MARKS = 0.001, 2.0, 0.08
LEAST_HERE = -2.0


def record_examples(
    folds: Sequence[Fold],
    settings: Settings,
    rng: Generator,
    gate: Gate,
    first_pass: Callable[[Gaps], None],
) -> Iterator[tuple[Floats, Floats, np.ndarray]]:
    """Each gap's RECORD_FEATURES, its first-pass GLUED logit, and whether its word is glued."""
    for fold in folds:
        prose = (part for part in fold.parts if not part.is_list)
        pages = [(p.codes, p.passes, p.glue, PROSE_SEAMS, PROSE_REPEATS) for p in prose]
        pages.append((menus_of(fold, 0.5, rng), 1.0, 1.0, MENU_SEAMS, MENU_REPEATS))
        for codes, share, glue, seams, repeats in pages:
            codes = roughen(arranging.cut_records(codes, share, rng), fold, settings, rng)
            rates = _draw_rates(codes, rng) * glue
            glued = roughening.remove_spaces(codes, rates[_records(codes)], seams, rng)
            found = list(label(fold, gate, *arranging.repeat_lines(*glued, repeats, rng)))
            if not found:
                continue
            for examples in found:
                first_pass(examples.gaps)
            codes, words = found[0].codes, found[0].words
            gaps = Proposals._make(
                map(np.concatenate, zip(*(e.gaps[:3] for e in found), strict=True))
            )
            chosen = np.flatnonzero(gaps.logits[:, HERE] > LEAST_HERE).astype(np.int32)
            marks = _mark_rates(rates, rng).take(_records(codes)[words.starts], mode="clip")
            ruled = np.flatnonzero(rng.random(len(marks)) < marks).astype(np.int32)
            edges = np.flatnonzero(codes == EDGE).astype(np.int32)
            labels = np.concatenate([examples.labels[:, GLUED] for examples in found])
            features = describe_records(codes, edges, words, ruled, gaps, chosen)
            yield features, gaps.logits[chosen, GLUED], labels[chosen]


def _records(codes: Bytes) -> np.ndarray:
    return np.cumsum(codes == EDGE, dtype=np.int32)


def _draw_rates(codes: Bytes, rng: Generator) -> np.ndarray:
    lengths = np.bincount(_records(codes))
    long, short = (rng.choice(RATES, len(lengths), p=shares) for shares in (SHARES, SHORT_SHARES))
    return np.where(lengths < SHORT_RECORD, short, long)


def _mark_rates(rates: np.ndarray, rng: Generator) -> np.ndarray:
    """Those who drop spaces after commas often drop others, but each fault also comes alone."""
    together = MARKS_PER_GLUE * rates * (rng.random(len(rates)) < np.where(rates < 0.1, 0.7, 0.3))
    return np.minimum((LONE_MARKS + together) * rng.lognormal(0, 1.5, len(rates)), MOST_MARKS)
