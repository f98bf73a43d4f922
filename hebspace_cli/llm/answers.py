"""What a model may answer: the input, with spaces added."""

import re
from dataclasses import dataclass

import regex

from hebspace_cli.gold.pairs import insertions

# Only what every engine needs escaped: `re.escape` adds escapes that vLLM's engines reject.
REGEX_SYNTAX = re.compile(r"[\\^$.|?*+()\[\]{}]")
CONTROL = re.compile(r"[\x00-\x1f\x7f]")
# What a reader sees as one character: a letter with its niqqud, or a whole emoji.
GRAPHEME = regex.compile(r"\X")


@dataclass(frozen=True)
class Failure:
    """The model gave no answer, so there is nothing to score."""

    cause: str


Reply = str | Failure


def added_spaces(text: str, answer: str) -> list[int] | None:
    """The offsets of `text` that `answer` puts a space before; `None` if it changes more.

    White space around the answer is ignored, and so is a space that only widens an existing gap.
    """
    core, margin = text.strip(), len(text) - len(text.lstrip())
    offsets = insertions(core, answer.strip())
    if offsets is None:
        return None
    return [margin + at for at in offsets if not (core[at - 1].isspace() or core[at].isspace())]


def unbreakable_pieces(text: str) -> list[str]:
    """`text` cut at each place where guided decoding may add a space."""
    pieces: list[list[str]] = []
    for grapheme in GRAPHEME.findall(text):
        if pieces and (grapheme[0].isspace() or pieces[-1][-1][-1].isspace()):
            pieces[-1].append(grapheme)
        else:
            pieces.append([grapheme])
    return ["".join(piece) for piece in pieces]


def answer_regex(text: str) -> str:
    """Guided decoding for a server. SentencePiece models may open with a space, so that may too."""
    return "".join(f" ?{_escape(piece)}" for piece in unbreakable_pieces(text))


def token_limit(text: str) -> int:
    """Enough for any right answer: a token for each byte and each added space, and an ending."""
    return len(text.encode()) + len(unbreakable_pieces(text)) + 4


def _escape(literal: str) -> str:
    escaped = REGEX_SYNTAX.sub(r"\\\g<0>", literal)
    # Not \xNN, which xgrammar reads on into any hex digits that follow.
    return CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", escaped)
