import random
import re

import pytest

from hebspace_cli.llm.answers import added_spaces, answer_regex, unbreakable_pieces


@pytest.mark.parametrize(
    ("text", "answer", "offsets"),
    [
        ("אבגד הו", "אבגד הו", []),
        ("אבגד הו", "אב גד ה ו", [2, 6]),
        ("אבגד הו", " אב גד הו\n", [2]),
        ("  אבגד\n", "אב גד", [4]),
        ("אבגד הו", "אב  גד   הו", [2]),
        ("אב\nגד", "אב \n גד", []),
        ("", "", []),
        ("אבגד הו", "", None),
        ("אבגד הו", "אב גדהו", None),
        ("אבגד הו", "אב גד", None),
        ("אבגד הו", "אב גד הו.", None),
        ("אבגד הו", '"אב גד הו"', None),
        ("אבגד", "אב\nגד", None),
        ("אבגד", "אב\N{NO-BREAK SPACE}גד", None),
        ("אָבגד", "אב גד", None),
    ],
)
def test_an_answer_may_only_add_spaces(text, answer, offsets):
    assert added_spaces(text, answer) == offsets


def test_no_space_may_enter_a_pointed_letter_or_an_emoji_or_widen_a_gap():
    family = "\N{ZERO WIDTH JOINER}".join("👩👩👧")
    pieces = ["שָׁ", "ל", "וֹ", "ם ע", family, "👍🏽", "🇮🇱", "a\r\nb"]
    assert unbreakable_pieces("".join(pieces)) == pieces


def test_the_regex_matches_the_text_with_added_spaces_and_nothing_else():
    rng = random.Random(0)
    alphabet = [*map(chr, range(128)), *"אבגָּ😀\u200f\u2028   "]
    for _ in range(300):
        text = "".join(rng.choices(alphabet, k=12)).strip()
        pattern = re.compile(answer_regex(text))
        answer = "".join(rng.choice(["", " "]) + piece for piece in unbreakable_pieces(text))
        assert pattern.fullmatch(answer)
        assert added_spaces(text, answer) is not None
        at = rng.randrange(len(text))
        assert not pattern.fullmatch(text[:at] + "ת" + text[at + 1 :])
        assert not pattern.fullmatch(text[:at] + text[at + 1 :])


def test_the_regex_keeps_to_escapes_that_vllms_engines_read_alike():
    assert answer_regex("#-\x01a b.") == r" ?# ?- ?\u0001 ?a b ?\."
