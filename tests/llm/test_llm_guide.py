import random
import re

import pytest

from hebspace_cli.errors import HebspaceError
from hebspace_cli.llm.answers import answer_regex, token_limit, unbreakable_pieces
from hebspace_cli.llm.decoder import open_decoder
from hebspace_cli.llm.guide import Guide, Vocabulary

PARTS = [
    *"אבהילםת .,\n\t1aé中😀",
    *["שָׁ", "הילדים", "עולם", "👩\u200d👧", "🇮🇱", "\u200f", "\ufb2a", "\ufffd", "\u00a0"],
    # Text that looks like a tokenizer's own notation.
    *["</s>", "<s>", "<0x41>", "\N{LOWER ONE EIGHTH BLOCK}", "Ġ", "×"],
]


def random_texts(rng, parts):
    return filter(None, ("".join(rng.choices(parts, k=10)).strip() for _ in range(150)))


def test_any_walk_through_the_guide_ends_as_the_input_with_spaces(decoder_folder):
    tokenizer = open_decoder(str(decoder_folder)).tokenizer
    vocabulary, end = Vocabulary(tokenizer), tokenizer.eos_token_id
    rng = random.Random(0)
    for text in random_texts(rng, PARTS):
        guide, tokens = Guide(text, vocabulary, [end]), [end]
        while (token := rng.choice(guide.allowed_after(tokens[-1]))) != end:
            tokens.append(token)
        assert len(tokens) <= token_limit(text)
        assert re.fullmatch(answer_regex(text), tokenizer.decode(tokens[1:]))
        assert guide.allowed_after(end) == [end]


def test_the_guide_allows_every_answer_as_training_spells_it(decoder_folder):
    decoder = open_decoder(str(decoder_folder))
    vocabulary, end = Vocabulary(decoder.tokenizer), decoder.tokenizer.eos_token_id
    rng = random.Random(1)
    # SentencePiece itself reads its space sign as a space.
    for text in random_texts(rng, [part for part in PARTS if part != "\u2581"]):
        answer = "".join(p + rng.choice(["", "", " "]) for p in unbreakable_pieces(text)).strip()
        last, *tokens = decoder.src_tokens(text, answer)[len(decoder.src_tokens(text)) - 1 :]
        assert end not in tokens
        guide = Guide(text, vocabulary, [end])
        for token in [*tokens, end]:
            assert token in guide.allowed_after(last), (text, answer)
            last = token


def test_the_test_tokenizers_do_cut_characters_up(decoder_folder):
    decoder = open_decoder(str(decoder_folder))
    assert len(decoder.tokens("a😀")) - len(decoder.tokens("a")) == 4
    if "byte-level" in decoder_folder.name:
        spellings = Vocabulary(decoder.tokenizer).tokens
        assert any(len(token) > 2 and token.endswith(b"\xd7") for token in spellings)


def test_a_tokenizer_that_cannot_spell_bytes_is_refused():
    from transformers import BertTokenizer

    with pytest.raises(HebspaceError, match="use --decoding free"):
        Vocabulary(BertTokenizer())
