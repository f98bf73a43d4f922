"""How far to trust a judge: fitted once for each judge and proposer, and kept."""

import json
import logging
import random
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.lexicon.probes import look_up
from hebspace_cli.lexicon.tables import Lexicon
from hebspace_cli.runtime.atomic import replacing
from hebspace_cli.runtime.folder import ModelFolder, open_folder
from hebspace_cli.runtime.machine import cache_dir
from hebspace_cli.runtime.network import CANDIDATES
from hebspace_cli.spacing.hub.judge.masked_lm import STAGES, MaskedLm
from hebspace_cli.spacing.hub.judge.scorer import JudgedScorer, Proposer, Weights
from hebspace_cli.text.batch import Texts
from hebspace_cli.text.parsed import parse
from hebspace_cli.text.patterns import LETTER

Truth = Callable[[int, int], bool | None]  # does this text lack a space at this offset, if known?

METHOD = 1  # of scoring and fitting; raising it fits stored weights again
SENTENCES = Path(__file__).with_name("sentences.txt")
BETWEEN_LETTERS = re.compile(f"(?<={LETTER}) (?={LETTER})")
COPIES, REMOVED_SHARE = 10, 0.2
NO_WEIGHTS = Weights(0.0, 0.0, 0.0)
# How firmly a fit holds on to its start. Fitted weights are worth about as much as their examples.
GUESSED, FITTED = 4.0, 100.0
# The proposer knows the bundled sentences' plain Hebrew better than it knows a crawl.
ON_FOUND_TEXT = 1.4
LEAST_TRUST = 0.5
LEAST_USEFUL = 0.05  # weight of the log-probability

log = logging.getLogger(__name__)


class Examples(NamedTuple):
    """Close calls whose right reading is known."""

    # [call, reading, feature]: the prior, whether it splits the word, and the judge's evidence
    features: NDArray[np.float64]
    offered: NDArray[np.bool_]  # [call, reading]
    right: NDArray[np.int64]


def open_judge(
    folder: ModelFolder,
    judged: ModelFolder,
    proposer: Proposer,
    lexicon: Lexicon,
    device: str,
    threads: int,
) -> JudgedScorer:
    """`folder`'s model as the judge of `proposer`, which is `judged`'s."""
    model = MaskedLm(folder, device, threads)
    scorer = JudgedScorer(proposer, model.read, model.device, NO_WEIGHTS)
    key = weights_key(judged)
    cached = cache_dir() / "judges" / f"{folder.fingerprint}-{key}.json"
    stored = folder.settings.get("weights", {})
    weights = Weights(**stored[key]) if key in stored else _read(cached)
    if stored and key not in stored:
        log.warning(
            "%s holds weights for another model than %s, so they are not used.",
            folder.path,
            judged.name,
        )
    if weights is None:
        log.info("Fitting %s as the judge of %s. This happens once.", folder.name, judged.name)
        bundled = examples(scorer, lexicon, *_corrupted_sentences(), bar=0.0)
        fitted = fit(bundled, NO_WEIGHTS, GUESSED)
        weights = Weights(*(round(ON_FOUND_TEXT * weight, 2) for weight in fitted))
        _write(weights, cached)
    if weights.log_probability < LEAST_USEFUL:
        log.warning("%s tells readings apart too poorly to help; try a better judge.", folder.name)
    return replace(scorer, weights=weights)


def weights_key(judged: ModelFolder) -> str:
    screens = [open_folder(None)] if judged.kind == "hub" else []
    return "-".join([*(model.fingerprint for model in (judged, *screens)), str(METHOD)])


def examples(
    scorer: JudgedScorer, lexicon: Lexicon, strings: Sequence[str], truth: Truth, bar: float
) -> Examples:
    """The close calls of `strings`. A word that recurs counts once."""
    texts = Texts.of(strings)
    parsed = parse(texts)
    look_up(lexicon, parsed.words)
    proposals, calls = scorer.calls(parsed, np.empty(0, np.int32), bar)
    positions = parsed.positions(proposals.places)
    gaps = zip(
        texts.rows_at(positions).tolist(), texts.characters_before(positions).tolist(), strict=True
    )
    labels = [truth(row, offset) for row, offset in gaps]
    distinct = {}
    for call in calls:
        if labels[call.gaps] in (cuts := call.cuts.tolist()):
            differing = set(call.readings[0].split()).symmetric_difference(
                call.readings[-1].split()
            )
            distinct[frozenset(differing)] = call, cuts.index(labels[call.gaps])
    features = np.zeros((len(distinct), CANDIDATES, 2 + len(NO_WEIGHTS)))
    offered = np.zeros(features.shape[:2], np.bool_)
    asked = [call.readings for call, _ in distinct.values()]
    stages = [scorer.read(asked, stage) for stage in STAGES]
    for index, (call, _) in enumerate(distinct.values()):
        evidence = sum(found[index] for found in stages)
        splits = np.arange(len(call.cuts)) < len(call.cuts) - call.whole
        features[index, : len(splits)] = np.c_[call.priors, splits, evidence]
        offered[index, : len(splits)] = True
    return Examples(
        features, offered, np.array([right for _, right in distinct.values()], np.int64)
    )


def fit(examples: Examples, start: Weights, firmness: float) -> Weights:
    """A conditional logit, by Newton's method. With few examples it stays near `start`.

    The proposer's prior gets a weight and splitting gets a bias, so that neither the proposer's
    overconfidence on close calls nor the examples' rate of glue passes for the judge's evidence.
    """
    features, offered, right = examples
    centre = np.array([1.0, 0.0, *start])
    rows = np.arange(len(right))

    def log_chances(weights: NDArray[np.float64]) -> NDArray[np.float64]:
        odds = np.where(offered, features @ weights, -np.inf)
        return odds - np.logaddexp.reduce(odds, axis=1, keepdims=True)

    def loss(weights: NDArray[np.float64]) -> float:
        penalty = firmness / 2 * ((weights - centre) ** 2).sum()
        return penalty - log_chances(weights)[rows, right].sum()

    weights = centre
    for _ in range(30):
        chances = np.exp(log_chances(weights))
        centred = features - np.einsum("cr,crf->cf", chances, features)[:, None]
        slope = centred[rows, right].sum(axis=0) - firmness * (weights - centre)
        curvature = np.einsum("cr,crf,crg->fg", chances, centred, centred)
        step = np.linalg.solve(curvature + firmness * np.eye(len(centre)), slope)
        weights = min((weights + step / 2**halved for halved in range(8)), key=loss)
    return Weights(*(weights[2:] / max(weights[0], LEAST_TRUST)).round(2).tolist())


def _corrupted_sentences() -> tuple[list[str], Truth]:
    rng = random.Random(0)
    strings, gaps = [], []
    for sentence in SENTENCES.read_text(encoding="utf-8").splitlines() * COPIES:
        text, *rest = BETWEEN_LETTERS.split(sentence)
        removed = set()
        for piece in rest:
            if rng.random() < REMOVED_SHARE:
                removed.add(len(text))
            else:
                text += " "
            text += piece
        strings.append(text)
        gaps.append(removed)
    return strings, lambda row, offset: offset in gaps[row]


def _read(path: Path) -> Weights | None:
    try:
        return Weights(*map(float, json.loads(path.read_bytes())))
    except (OSError, ValueError, TypeError):
        return None


def _write(weights: Weights, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_text(json.dumps(weights), encoding="utf-8")
    except OSError as error:
        log.warning(
            "%s: %s, so each run fits the judge again; set HEBSPACE_CACHE to a folder of yours.",
            path.parent,
            error.strerror,
        )
