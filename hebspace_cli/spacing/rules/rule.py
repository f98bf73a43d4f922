"""What a rule is, and what rules find."""

from typing import NamedTuple

import numpy as np

from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.words import Indexes


class Rule(NamedTuple):
    name: str
    description: str
    before: str
    after: str
    tidy: bool


RULES: list[Rule] = []


def rule(name: str, description: str, before: str, after: str, tidy: bool = False) -> int:
    """Register a rule with its example. Kernels know it by the number returned, from 1."""
    RULES.append(Rule(name, description, before, after, tidy))
    return len(RULES)


class RuleEdits(NamedTuple):
    places: Indexes  # ascending symbols that need a space before them
    words: Indexes  # the Hebrew word beside each
    rules: Bytes

    @classmethod
    def none(cls) -> "RuleEdits":
        return cls(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.uint8))
