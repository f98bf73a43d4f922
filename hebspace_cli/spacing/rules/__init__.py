"""Named rules for the spaces beside marks, digits and Latin letters. A miss beats a wrong edit."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from hebspace_cli.errors import HebspaceError
from hebspace_cli.lexicon.tables import Lexicon
from hebspace_cli.spacing.rules.rule import RULES, RuleEdits
from hebspace_cli.spacing.rules.seams import find_seams
from hebspace_cli.spacing.rules.tidy import Moves, find_moves
from hebspace_cli.text.batch import Flags
from hebspace_cli.text.parsed import Parsed

__all__ = ["NAMES", "RULES", "Moves", "RuleEdits", "Rules"]

NAMES = (None, *(rule.name for rule in RULES))  # by number


class Rules(NamedTuple):
    enabled: Flags  # by number
    tidy: bool

    @classmethod
    def of(cls, on: bool, skipped: Collection[str], tidy: bool) -> "Rules":
        for name in skipped:
            if name not in NAMES[1:]:
                known = ", ".join(sorted(rule.name for rule in RULES))
                raise HebspaceError(f"--skip-rule {name!r}: no such rule; choose from {known}")
        enabled = ((tidy if rule.tidy else on) and rule.name not in skipped for rule in RULES)
        return cls(np.array([False, *enabled]), tidy)

    def find(self, lexicon: Lexicon, parsed: Parsed) -> RuleEdits:
        """What every inserting rule finds, skipped ones too: the model takes it as evidence."""
        room = 3 * len(parsed.words.starts)
        found = RuleEdits._make(np.empty(room, kind) for kind in (np.int32, np.int32, np.uint8))
        count = find_seams(lexicon, parsed.symbols, parsed.words, found)
        return RuleEdits(found.places[:count], found.words[:count], found.rules[:count])

    def chosen(self, found: RuleEdits) -> RuleEdits:
        wanted = self.enabled[found.rules]
        return RuleEdits(found.places[wanted], found.words[wanted], found.rules[wanted])

    def moves(self, lexicon: Lexicon, parsed: Parsed) -> Moves:
        """What the tidying rules that are on would do."""
        found = find_moves(lexicon, parsed)
        return found.where(self.enabled[found.rules])
