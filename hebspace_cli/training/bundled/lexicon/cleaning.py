"""Finding glue that is common enough to have been counted as a word."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.lexicon.morphology import MOST_RELATIVES, ask_inflected, best_stem, key_cost
from hebspace_cli.lexicon.probes import Probes, commonest, new_probes, probe
from hebspace_cli.lexicon.tables import (
    CHECKED_WORD,
    FAMILY_NAME,
    GIVEN_NAME,
    PLACE_NAME,
    TITLE_WORD,
    UNKNOWN_COST,
    Lexicon,
    cost_of,
    pair_count,
)
from hebspace_cli.runtime.kernels import int64, kernel
from hebspace_cli.text.affixes import is_prefix
from hebspace_cli.text.batch import Bytes, Flags
from hebspace_cli.text.keys import Key, extend_by, key_of
from hebspace_cli.text.symbols import FINALS, among, symbols_of
from hebspace_cli.text.words import Words, find_words
from hebspace_cli.training.bundled.lexicon.counting import Counts
from hebspace_cli.training.bundled.lexicon.tables import probabilities

NAMED = CHECKED_WORD | GIVEN_NAME | FAMILY_NAME | PLACE_NAME
VOUCHED = NAMED | TITLE_WORD
EVIDENCE = np.dtype(
    [
        ("spaced", np.float64),  # the log count of its commonest spaced form
        ("seam", np.bool_),  # whether that form's first word ends in a final letter
        ("halves", np.bool_),  # whether it is two everyday words, or two about a final letter
        ("relative", np.float64),  # the cost of its commonest stem or inflection
    ]
)
# Log counts of a spaced form: one that is more than chance, and a set phrase.
LEAST_SPACED, SET_PHRASE = 2.0, 6.5
# In nats, how far it must lead the word in edited text, if the word is unlisted, listed or a set
# phrase; and how far on the web, where glue is commoner.
EDITED_LEAD, VOUCHED_LEAD, SET_PHRASE_LEAD, WEB_LEAD = 3.5, 6.0, 4.3, 3.5
EVERYDAY_COST, NO_RELATIVE_COST = 12.5, 15.0
STRAY_COUNT, STRAY_ON_WEB = 4.5, 4e-8  # the most that a slip recurs
PERSON_LETTERS = np.array(symbols_of("אינתהמ"))  # that start the forms of one verb


class Glue(NamedTuple):
    """For each word of `Counts`."""

    certain: Flags  # it does not belong in the lexicon
    likely: Flags  # these, and others that must not be taught as whole words


def _weigh_entries(lexicon: Lexicon, counts: Counts) -> NDArray[np.void]:
    spelled = np.flatnonzero(counts.lengths > 3)
    listing = counts.listing(spelled)
    found, evidence = np.zeros(len(spelled), EVIDENCE), np.zeros(len(counts.lengths), EVIDENCE)
    _weigh(lexicon, listing, find_words(listing), new_probes(MOST_RELATIVES), found)
    evidence[spelled] = found
    return evidence


def find_glue(lexicon: Lexicon, counts: Counts) -> Glue:
    """Common glue has a far commoner spaced form; a stray slip is two words with no relative."""
    evidence, corpus = _weigh_entries(lexicon, counts), counts.words.without(None)
    spaced = evidence["spaced"]
    spaced_cost = np.log(corpus.sum()) - spaced
    lead = spaced - np.log1p(corpus)
    own_cost = -np.log(np.maximum(probabilities(counts, None), 1e-9))
    odd = (lead > np.where(counts.flags & VOUCHED, VOUCHED_LEAD, EDITED_LEAD)) & (
        evidence["relative"] > own_cost
    )
    phrase = (spaced > SET_PHRASE) & (lead > SET_PHRASE_LEAD)
    rare_on_web = counts.web < np.exp(-spaced_cost - WEB_LEAD)
    common = (spaced > LEAST_SPACED) & (((odd | phrase) & rare_on_web) | evidence["seam"])
    unknown = (corpus < STRAY_COUNT) & (counts.web < STRAY_ON_WEB) & (counts.flags & NAMED == 0)
    stray = unknown & evidence["halves"] & (evidence["relative"] > NO_RELATIVE_COST)
    return Glue(common | (stray & (counts.flags & VOUCHED == 0)), common | stray)


@kernel
def _weigh(
    lexicon: Lexicon, codes: Bytes, words: Words, probes: Probes, found: NDArray[np.void]
) -> None:
    for word in range(len(found)):
        start, end, row = int64(words.starts[word]), int64(words.ends[word]), found[word]
        for cut in range(start + 2, end - 1):
            left, right = key_of(codes, start, cut), key_of(codes, cut, end)
            costs = key_cost(lexicon, left), key_cost(lexicon, right)
            if max(costs) >= UNKNOWN_COST or is_prefix(codes, start, cut):
                continue
            spaced, seam = pair_count(lexicon, left, right), among(codes[cut - 1], FINALS)
            if spaced > row.spaced:
                row.spaced, row.seam = spaced, seam
            long = min(cut - start, end - cut) > 2
            everyday = max(costs) < EVERYDAY_COST and (long or spaced > 0)
            row.halves = row.halves or everyday or (seam and long)
        if row.spaced or row.halves:
            stem = cost_of(best_stem(lexicon, codes, start, end)[1])
            forms = ask_inflected(lexicon, codes, start, end, probes, int64(0))
            probe(lexicon, probes, forms)
            row.relative = min(stem, commonest(probes, 0, forms)[0])
            for letter in range(len(PERSON_LETTERS) if codes[start] == PERSON_LETTERS[0] else 0):
                other = extend_by(Key(PERSON_LETTERS[letter]), codes, start + 1, end)
                if letter:
                    row.relative = min(row.relative, key_cost(lexicon, other))
