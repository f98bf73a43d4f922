import json
import os
import random
import shutil
import string
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
import transformers
from test_hub_scorer import random_texts
from tiny_hub_models import dicta_tokenizer, roberta_tokenizer, save_model, word_tokenizer

from hebspace_cli import Fixer, HebspaceError
from hebspace_cli.evaluation.data import load_data
from hebspace_cli.fixer import resolve_model
from hebspace_cli.gold.calibrate import graded_edits
from hebspace_cli.gold.corrupt import REMOVABLE_SPACE
from hebspace_cli.gold.pairs import Pair
from hebspace_cli.gold.score import score
from hebspace_cli.runtime.folder import bundled_path, open_folder, write_manifest
from hebspace_cli.runtime.machine import cache_dir
from hebspace_cli.runtime.tokenizer import shared_start
from hebspace_cli.spacing.hub.judge import fitting
from hebspace_cli.spacing.hub.judge.masked_lm import STAGES, MaskedLm
from hebspace_cli.training.export.masked_lm import load_masked_lm

CLEAN = [pair.output for pair in load_data(None).pairs]
RNG = random.Random(0)


def glue(text, share):
    return Pair(REMOVABLE_SPACE.sub(lambda _: " " * (RNG.random() > share), text), text)


GLUED = [glue(text, share) for share in (0.3, 0.6, 1) for text in CLEAN]
TEXTS = [pair.input for pair in GLUED]


def errors(fixer):
    found = score(GLUED, ([edit.offset for edit in row] for row in fixer.edits_many(TEXTS))).words
    return found.wrong + found.missed


def test_a_good_judge_removes_errors_with_no_labelled_data(wise):
    plain = Fixer(threshold=0.5)
    assert errors(replace(plain, judge=wise[1])) < errors(plain)


def test_a_judge_that_knows_nothing_gets_no_say(tmp_path, caplog):
    plain = Fixer(threshold=0.5)
    judged = replace(plain, judge=save_model(tmp_path / "m", dicta_tokenizer(), head=False))
    assert errors(judged) <= 1.2 * errors(plain) + 2
    assert "too poorly to help" in caplog.text


@pytest.mark.parametrize(
    ("layout", "tokenizer"),
    [("bert", word_tokenizer), ("roberta", roberta_tokenizer), ("distilbert", dicta_tokenizer)],
)
def test_readings_score_as_they_do_in_torch(tmp_path, layout, tokenizer):
    source = save_model(tmp_path / layout, tokenizer(), layout=layout, head=False)
    readings = ("אז אמר הילד את זה", "אז אמרה ילד את זה", "אז אמרהילד את זה")
    judge = MaskedLm(resolve_model(source, "judge"), "cpu", 1)
    model, encoder, predicted = load_masked_lm(str(source))
    rows, mask = encoder.tokenizer(readings)["input_ids"], encoder.tokenizer.mask_token_id
    start = shared_start(*rows)
    after = min(shared_start(*(row[::-1] for row in rows)), len(rows[2]) - start - 1)

    @torch.inference_mode()
    def guess(row, place, stop):
        ids = torch.tensor([[*row[:place], *[mask] * (stop - place), *row[stop:]]])
        logits = model(input_ids=ids).logits[0, place]
        return float(logits[row[place]] - logits[predicted].logsumexp(0))

    for row, found in zip(rows, sum(judge.read([readings], s)[0] for s in STAGES), strict=True):
        end = len(row) - after
        own = sum(guess(row, place, end) for place in range(start, end))
        beside = guess(row, start - 1, start) + guess(row, end, end + 1)
        assert found == pytest.approx([own, end - start, beside], abs=1e-3)


def test_a_text_is_judged_the_same_in_any_batch_and_thread(wise):
    fixer, texts = Fixer(judge=wise[1], threshold=0.5), TEXTS[::3]
    together = fixer.edits_many(texts)
    assert together != replace(fixer, judge=None).edits_many(texts)
    with ThreadPoolExecutor(3) as workers:
        assert list(workers.map(fixer.edits, texts)) == together
    assert replace(fixer, threads=2).edits_many(texts[::-1]) == together[::-1]


def test_any_text_only_gains_spaces(wise):
    texts = [*random_texts(0, 60, 300), "".join(TEXTS[-40:]).replace(" ", ""), "וה" * 900, ""]
    for text, fixed in zip(texts, Fixer(judge=wise[1], threshold=0.3).fix_many(texts), strict=True):
        assert fixed.replace(" ", "") == text.replace(" ", "")


def test_niqqud_and_direction_marks_change_no_verdict(wise):
    fixer = Fixer(judge=wise[1], threshold=0.5)
    pointed = [text.replace("ל", "לָ").replace(" ", " \u200f") for text in TEXTS]
    scores = [[[e.score for e in row] for row in fixer.edits_many(t)] for t in (TEXTS, pointed)]
    assert scores[0] == scores[1]


def test_a_sweep_reads_each_close_call_once(wise):
    fixer, asked = Fixer(judge=wise[1], threshold=0.5), []
    scorer = fixer.load().scorer
    expected = [[edit.offset for edit in row] for row in fixer.edits_many(TEXTS[:100])]
    read = scorer.read
    vars(scorer)["read"] = lambda calls, s: asked.extend(product(calls, [s])) or read(calls, s)
    graded = graded_edits(fixer, TEXTS[:100])
    assert 0 < len(asked) == len(set(asked))
    assert [sorted(edit.offset for edit in row if edit.score >= 0.5) for row in graded] == expected


def test_weights_are_fitted_once_for_each_model_that_is_judged(wise, tmp_path, monkeypatch):
    fits, fit = [], fitting.fit
    monkeypatch.setattr(fitting, "fit", lambda *given: fits.append(1) or fit(*given))
    first = Fixer(judge=wise[1]).load().scorer.weights
    assert (Fixer(judge=wise[1]).load().scorer.weights, len(fits)) == (first, 1)
    (stored,) = (tmp_path / "cache" / "judges").iterdir()
    stored.write_text("[0.1,")
    assert (Fixer(judge=wise[1]).load().scorer.weights, len(fits)) == (first, 2)
    other = open_folder(shutil.copytree(bundled_path(), tmp_path / "other"))
    kept = {"name": other.name, "kind": other.kind, "settings": other.settings}
    write_manifest(other.path, threshold=0.123, files=other.checksums, **kept)
    Fixer(model=other.path, judge=wise[1]).load()
    assert len(fits) == 3


def test_a_cache_that_cannot_be_written_is_no_reason_to_fail(wise, tmp_path, caplog):
    (tmp_path / "cache").write_text("not a folder")
    assert Fixer(judge=wise[1]).load().scorer.weights.log_probability > 0
    assert "HEBSPACE_CACHE" in caplog.text


def test_fitting_finds_the_weights_that_made_the_examples():
    rng = np.random.default_rng(0)
    features, offered = rng.normal(0, 2, (4000, 4, 5)), rng.random((4000, 4)) < [1, 1, 0.5, 0.2]
    odds = features @ [0.8, -1, 0.4, 0.2, -0.16] + rng.gumbel(size=offered.shape)
    examples = fitting.Examples(features, offered, np.where(offered, odds, -np.inf).argmax(axis=1))
    assert fitting.fit(examples, fitting.NO_WEIGHTS, 1) == pytest.approx(
        (0.5, 0.25, -0.2), abs=0.05
    )


def test_calibration_refines_the_weights_that_an_export_holds(invoke, wise, tmp_path, model_cache):
    plain = Fixer(threshold=0.5)
    labelled = tmp_path / "labelled.jsonl"
    # These labels side with the bundled model wherever the judge would overrule it.
    rows = zip(TEXTS, plain.fix_many(TEXTS), strict=True)
    labelled.write_text("\n".join(json.dumps({"input": i, "output": o}) for i, o in rows))
    invoke("export", wise[0], "--judge", "-o", tmp_path / "a")
    invoke("export", wise[0], "--judge", "-o", tmp_path / "b", "--calibrate", labelled)
    shutil.rmtree(model_cache.parent)
    fitted, refined = (replace(plain, judge=tmp_path / name) for name in "ab")
    assert fitted.load().scorer.weights == Fixer(judge=wise[1]).load().scorer.weights
    assert sum(map(abs, refined.load().scorer.weights)) < sum(
        map(abs, fitted.load().scorer.weights)
    )
    assert fitted.describe()["judge"] != refined.describe()["judge"]
    assert len(list((model_cache.parent / "judges").iterdir())) == 1  # for `wise[1]` alone


def test_it_judges_a_hub_model_too(wise, exported, monkeypatch):
    monkeypatch.setattr(fitting, "COPIES", 1)  # a random model makes every word a close call
    plain = Fixer(model=exported["bert"].path, threshold=0.5)
    assert errors(replace(plain, judge=wise[1])) < errors(plain)


def test_after_the_first_run_fix_needs_no_torch(hebspace, wise, model_cache):
    expected = Fixer(judge=wise[0]).fix_many(TEXTS)
    shutil.copytree(cache_dir() / "kernels", model_cache.parent / "kernels")  # saves compiling
    settings = {"HEBSPACE_CACHE": str(model_cache.parent), "PYTHONPROFILEIMPORTTIME": "1"}
    rows = "".join(json.dumps({"text": text}) + "\n" for text in TEXTS).encode()
    done = hebspace("fix", "--judge", wise[0], stdin=rows, env={**os.environ, **settings})
    assert [json.loads(line)["text"] for line in done.stdout.splitlines()] == expected
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert not imported & {"torch", "transformers", "onnx"}
    assert "Fitting" not in done.stderr


def test_bench_scores_a_model_with_its_judge_and_without(invoke, wise):
    done = invoke("bench", "--judge", wise[1], "--baseline", "none", "--json")
    systems = [result["system"] for result in json.loads(done.stdout)["data"][0]["results"]]
    assert systems == ["bundled", "bundled + judge"]


def decoder(folder):
    transformers.GPT2Config(architectures=["GPT2LMHeadModel"]).save_pretrained(folder)


def without_mask(folder):
    tokenizer, special = roberta_tokenizer()
    save_model(folder, (tokenizer, special | {"mask_token": None}), layout="roberta", head=False)


def latin(folder):
    save_model(folder, word_tokenizer(["the"], string.ascii_lowercase), head=False)


def english_with_hebrew_letters(folder):
    words = map("".join, product(string.ascii_lowercase[:11], repeat=3))
    save_model(folder, word_tokenizer(words), head=False)


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (decoder, r"not a masked language model \(it is GPT2LMHeadModel\)"),
        (lambda folder: save_model(folder, dicta_tokenizer()), "not a trained masked language"),
        (without_mask, "has no mask token"),
        (latin, "cannot read Hebrew, as its tokenizer does not know Hebrew letters"),
        (english_with_hebrew_letters, "cannot read Hebrew, as its vocabulary has 0 Hebrew word"),
    ],
)
def test_a_model_that_cannot_judge_is_refused_with_the_reason(tmp_path, model_cache, build, reason):
    build(tmp_path / "model")
    with pytest.raises(HebspaceError, match=reason):
        Fixer(judge=tmp_path / "model").load()
    assert not list(model_cache.glob("*"))


def test_an_export_serves_only_its_own_option(wise, exported):
    with pytest.raises(HebspaceError, match="give it as --judge"):
        Fixer(model=wise[1]).load()
    with pytest.raises(HebspaceError, match="give it as --model"):
        Fixer(judge=exported["ayin"].path).load()
