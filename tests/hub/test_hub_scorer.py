import random
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from tiny_hub_models import HEBREW, POSITIONS, roberta_tokenizer, save_model

from hebspace_cli.evaluation.bench import torch_baselines
from hebspace_cli.fixer import resolve_model
from hebspace_cli.spacing.hub.ner import HubNer
from hebspace_cli.spacing.hub.scorer import GapModel
from hebspace_cli.text.batch import Spans, Texts
from hebspace_cli.text.patterns import GAP
from hebspace_cli.training.export.hub import load_classifier

AWKWARD = [
    "שָׁלוֹםעוֹלָם ובֹּקֶרטוֹב",
    "איזה כיף😀😀🎉היהערב נהדר",
    "חשבתי…אולימחר…נראה",
    "مرحبا שלוםלכם Hello עודיום",
    "שורהראשונה\nשורהשנייה\r\nצ'יפס 'בעיה'",
    "\N{HEBREW LETTER SHIN WITH SHIN DOT}לוםעליכם \ud83d חציאימוג׳י",
    "הקבוצה ℵ אפסגדולה",
    "\N{HEBREW LIGATURE ALEF LAMED}עםכולם",
    "",
    "אב",
]
PIECES = [*HEBREW * 3, *"  ע.…'\n😀x\ud800\u05b8\u200f\ufb2a"]


def random_texts(seed, count, longest):
    rng = random.Random(seed)
    return ["".join(rng.choices(PIECES, k=rng.randrange(longest))) for _ in range(count)]


def scores(scorer, strings, words=None):
    """For each string, {offset: probability}. `words` is a pattern for the suspects."""
    texts = Texts.of(strings)
    spans = None
    if words:
        bounds = [
            [start + len(string[:at].encode("utf-8", "surrogatepass")) for at in match.span()]
            for start, string in zip(texts.offsets, strings, strict=False)
            for match in re.finditer(words, string)
        ]
        spans = Spans(*np.array(bounds, np.int64).reshape(-1, 2).T)
    positions, chances = scorer.score(texts, spans)
    assert (np.diff(positions) > 0).all()
    found = [{} for _ in strings]
    rows, offsets = texts.rows_at(positions), texts.characters_before(positions)
    for row, offset, chance in zip(rows, offsets.tolist(), chances.tolist(), strict=True):
        found[row][offset] = chance
    return found


@pytest.mark.parametrize("baseline", ["pipeline_scorer", "batched_scorer"])
@pytest.mark.parametrize("name", ["bert", "roberta", "distilbert"])
def test_onnx_scores_as_torch_does(sources, exported, name, baseline):
    peer = getattr(torch_baselines, baseline)(str(sources[name]), "cpu")
    expected = torch_baselines.find_edits(peer, AWKWARD, 0.0)
    found = scores(GapModel(exported[name], "cpu"), AWKWARD)
    for ours, theirs in zip(found, expected, strict=True):
        assert ours == pytest.approx({edit.offset: edit.score for edit in theirs}, abs=1e-4)
    assert np.std([chance for each in found for chance in each.values()]) > 0.05


@pytest.mark.parametrize("layout", ["xlm-roberta", "camembert", "mpnet"])
def test_models_that_offset_their_positions_read_a_full_window(tmp_path, layout):
    source = save_model(tmp_path / layout, roberta_tokenizer(), layout=layout)
    full = "".join(random.Random(0).choices(HEBREW, k=POSITIONS - 2))
    peer = torch_baselines.batched_scorer(str(source), "cpu")
    (expected,) = torch_baselines.find_edits(peer, [full], 0.0)
    found, longer = scores(GapModel(resolve_model(source), "cpu"), [full, full * 3])
    assert found == pytest.approx({edit.offset: edit.score for edit in expected}, abs=1e-4)
    assert len(longer) == 3 * len(full) - 1


def test_a_long_line_scores_as_torch_does_on_overlapping_windows(sources, exported):
    text = "".join(random.Random(0).choices([*HEBREW, " "], k=400))
    model, encoder = load_classifier(str(sources["bert"]))
    size, margin = POSITIONS - 2, (POSITIONS - 2) // 4
    windows = [text[start : start + size] for start in range(len(text) - size + 1)]
    with torch.inference_mode():
        ids = torch.tensor(encoder.tokenizer(windows)["input_ids"])
        chances = model(input_ids=ids).logits.softmax(-1)[:, 1:-1, 1].numpy()
    (found,) = scores(GapModel(exported["bert"], "cpu"), [text])
    assert list(found) == [match.start() for match in GAP.finditer(text)]
    for at, chance in found.items():
        with_context = [
            chances[start, at - start]
            for start in range(len(windows))
            if start <= max(0, at - margin) and start + size >= min(len(text), at + margin)
        ]
        assert np.isclose(with_context, chance, atol=1e-4).any()


@pytest.mark.parametrize("seed", range(3))
def test_every_gap_is_scored_at_its_own_letter_across_seams(exported, seed):
    strings = [*AWKWARD, *random_texts(seed, 30, 600), "…אע" * 200, "אע" * 500, "😀" * 99 + "אע"]
    found = scores(GapModel(exported["ayin"], "cpu"), strings)
    for string, chances in zip(strings, found, strict=True):
        assert list(chances) == [match.start() for match in GAP.finditer(string)]
        assert all((chance > 0.9) == (string[at] == "ע") for at, chance in chances.items())
        assert all(chances.values())


@pytest.mark.parametrize("words", [None, r"\S{6,}"])
def test_a_text_scores_the_same_in_any_batch_and_thread(exported, words):
    scorer = GapModel(exported["bert"], "cpu")
    strings = random_texts(1, 150, 90)
    with ThreadPoolExecutor(4) as workers:
        alone = list(workers.map(lambda string: scores(scorer, [string], words)[0], strings))
    assert sum(map(len, alone)) > 1000
    assert scores(scorer, strings, words) == alone
    assert scores(GapModel(exported["bert"], "cpu", threads=2), strings, words) == alone


def test_a_suspect_is_scored_from_its_whole_sentence_and_nothing_else(exported):
    scorer = GapModel(exported["bert"], "cpu")
    before, sentence = "זה משפט ראשון. ", "אמרתי שלוםעולם לכל מי שבא."
    (whole,) = scores(scorer, [sentence])
    (found,) = scores(scorer, [f"{before}{sentence} וזה אחרון"], "שלוםעולם")
    assert found == {len(before) + at: whole[at] for at in range(7, 14)}


@pytest.mark.parametrize(
    "variant",
    [
        "הג'ירפה אָמְרָה שָׁלוֹםעוֹלָם",
        "הג'ירפה אמרה \N{HEBREW LETTER SHIN WITH SHIN DOT}לוםעולם",
        "הג'ירפה \u200fאמרה שלום\u200fעולם",
        "הג’ירפה אמרה\N{NO-BREAK SPACE}שלוםעולם",
        "הג׳ירפה\N{ZERO WIDTH SPACE}אמרה שלוםעולם",
    ],
)
def test_other_forms_of_a_character_score_as_the_plain_one(exported, variant):
    scorer = GapModel(exported["roberta"], "cpu")
    plain, other = scores(scorer, ["הג'ירפה אמרה שלוםעולם", variant], r"\S+$")
    assert list(other.values()) == list(plain.values())
    assert all(variant[at] in HEBREW for at in other)


def test_special_tokens_in_the_corpus_are_text(exported):
    # RoBERTa would number its positions differently after a real padding token.
    scorer = GapModel(exported["roberta"], "cpu")
    (with_text,) = scores(scorer, ["<pad> שלום"])
    (same_tokens,) = scores(scorer, ["@pad@ שלום"])
    assert with_text == same_tokens


@pytest.mark.parametrize("words", [None, "שלום"])
@pytest.mark.parametrize("strings", [[], [""], ["no Hebrew", "א"]])
def test_nothing_to_score(exported, strings, words):
    assert scores(GapModel(exported["bert"], "cpu"), strings, words) == [{} for _ in strings]


def test_ner_judges_a_word_by_its_first_token_and_ignores_dates(exported):
    marked = "😀 " + "עוד מלה " * 30 + "מר גוֹלְדבר|ג בא בתחילת ינוארה|זה. ואז הל|ך אל גולד|מן"
    pieces = marked.split("|")
    positions = np.cumsum([len(piece.encode()) for piece in pieces[:-1]])
    ner = HubNer(exported["ner"], "cpu")
    inside = ner.inside_entity(Texts.of(["".join(pieces)]), positions)
    assert inside.tolist() == [True, False, False, True]
