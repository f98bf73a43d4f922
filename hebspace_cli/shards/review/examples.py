"""What a report keeps of a batch's changes."""

import re
from collections import Counter, defaultdict

import numpy as np

from hebspace_cli.edits import MODEL, Edits
from hebspace_cli.shards.review.changes import Change
from hebspace_cli.shards.review.tally import Tally
from hebspace_cli.spacing.splits import logit
from hebspace_cli.text.patterns import WORD_END
from hebspace_cli.text.symbols import PLAIN_FORMS, QUOTE

WORD = rf"(?:\w|{WORD_END}|[{PLAIN_FORMS[QUOTE]}])*"
# A word and the punctuation after it, read from the space: backwards, and forwards.
WORD_BEFORE = re.compile(rf"[^\s\w]*{WORD}")
WORD_AFTER = re.compile(rf"\S?{WORD}")
BINS_PER_DECADE = 5  # of the odds: from a score of 0.9 to one of 0.99 is about a decade
DECADES = 6  # on either side of even odds; a 32-bit score tells no more apart


def gather_examples(edits: Edits, changes: list[Change]) -> Tally:
    frequent, samples = Counter[str](), defaultdict(list)
    for change in changes:
        before, after = WORD_BEFORE.match(change.before[::-1]), WORD_AFTER.match(change.after)
        assert before and after  # both patterns match the empty string
        sign = "-" if change.removes else "+"
        frequent[f"{change.maker} {sign} {before[0][::-1]} {after[0]}"] += 1
        samples[change.maker].append(change)
    decades = logit(edits.scores[edits.sources == MODEL]) / np.log(10)
    most = DECADES * BINS_PER_DECADE
    bins = np.floor(decades * BINS_PER_DECADE).clip(-most, most - 1).astype(int)
    doubtful = [change for change in changes if not change.rule]
    capped = Tally()
    capped.add(
        Tally(logits=Counter(bins.tolist()), frequent=frequent, doubtful=doubtful, samples=samples)
    )
    return capped
