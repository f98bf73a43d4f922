"""Laying lines out as pages have them: as prose, as menus, and as records of any length."""

import numpy as np
from numpy.random import Generator

from hebspace_cli.text.batch import Bytes, Flags, Ints
from hebspace_cli.text.symbols import EDGE, EXCLAMATION, MARGIN, NEWLINE, PERIOD, SPACE
from hebspace_cli.training.bundled.corpus import gather

# What follows an item of a menu, a heading, a name or a caption.
ITEM_ENDS, ITEM_END_SHARES = (NEWLINE, SPACE, EDGE), (0.72, 0.18, 0.1)
OPENINGS_PER_ITEM, LONGEST_OPENING = 0.3, 70
STRETCH = 4000  # symbols in a row that come from one place, and are cut into like records
RECORD_LENGTHS, SENTENCE_LENGTH = (50, 8000), 90


def lines_of(codes: Bytes) -> tuple[Ints, Ints]:
    """The start and length of each line, with the EDGE after it."""
    ends = np.flatnonzero(codes == EDGE)[MARGIN - 1 : -MARGIN]
    return ends[:-1] + 1, np.diff(ends)


def sample_lines(codes: Bytes, share: float, rng: Generator) -> Bytes:
    """Some of the lines, in order: half of them as texts of their own, half run together."""
    starts, lengths = lines_of(codes)
    chosen = rng.random(len(starts)) < share
    lines = gather(codes, starts[chosen], lengths[chosen])
    breaks = np.flatnonzero(lines == EDGE)
    lines[breaks[rng.random(len(breaks)) < 0.5]] = NEWLINE
    return np.pad(lines, MARGIN)


def make_menus(lists: list[tuple[Bytes, float]], prose: Bytes, rng: Generator) -> Bytes:
    """That share of each list's entries, shuffled among the opening words of paragraphs."""
    columns, base = [], 0
    for codes, share in lists:
        starts, lengths = lines_of(codes)
        chosen = rng.integers(len(starts) or 1, size=int(share * len(starts)))
        columns.append((starts[chosen] + base, lengths[chosen]))
        base += len(codes)
    starts, _ = lines_of(prose)
    if len(starts):
        count = int(OPENINGS_PER_ITEM * sum(len(column[0]) for column in columns))
        starts = rng.choice(starts, count)
        stops, edges = np.flatnonzero(prose == SPACE), np.flatnonzero(prose == EDGE)
        wanted = np.searchsorted(stops, starts + rng.integers(LONGEST_OPENING, size=count))
        ends = np.minimum(
            np.append(stops, len(prose))[wanted], edges[np.searchsorted(edges, starts)]
        )
        columns.append((starts + base, ends + 1 - starts))
    starts, lengths = map(np.concatenate, zip(*columns, strict=True))
    order = rng.permutation(len(starts))
    source = np.concatenate([*(codes for codes, _ in lists), prose])
    menus = gather(source, starts[order], lengths[order])
    menus[np.cumsum(lengths[order]) - 1] = rng.choice(ITEM_ENDS, len(order), p=ITEM_END_SHARES)
    return np.pad(menus, MARGIN)


def cut_records(codes: Bytes, share: float, rng: Generator) -> Bytes:
    """Stretches of consecutive lines, cut into records from a sentence to pages long."""
    starts, lengths = lines_of(codes)
    chosen = (rng.random(len(codes) // STRETCH + 1) < share)[starts // STRETCH]
    text = gather(codes, starts[chosen], lengths[chosen])
    after_stop = (text == SPACE) & np.isin(np.roll(text, 1), (PERIOD, EXCLAMATION))
    breaks = np.flatnonzero((text == EDGE) | (text == NEWLINE) | after_stop)
    least, most = np.log(RECORD_LENGTHS)
    typical = np.exp(rng.uniform(least, most, len(text) // STRETCH + 1))
    text[text == EDGE] = NEWLINE
    text[breaks[rng.random(len(breaks)) < SENTENCE_LENGTH / typical[breaks // STRETCH]]] = EDGE
    return np.pad(text, MARGIN)


def repeat_lines(codes: Bytes, missing: Flags, share: float, rng: Generator) -> tuple[Bytes, Flags]:
    """Pages repeat headings and menus, glue and all."""
    ends = np.flatnonzero((codes == NEWLINE) | (codes == EDGE)) + 1
    lengths = np.diff(ends, prepend=0)
    copies = 1 + ((codes[ends - 1] == NEWLINE) & (rng.random(len(ends)) < share))
    starts, lengths = np.repeat(ends - lengths, copies), np.repeat(lengths, copies)
    return gather(codes, starts, lengths), gather(missing, starts, lengths)
