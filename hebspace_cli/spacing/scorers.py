"""The scorer for a model and its options. Hub models are imported late: they load tokenizers."""

from typing import Any, Protocol, runtime_checkable

from hebspace_cli.runtime.folder import ModelFolder
from hebspace_cli.spacing.bundled.scorer import BundledScorer
from hebspace_cli.spacing.splits import Scorer


@runtime_checkable
class SlowScorer(Scorer, Protocol):
    def remembering(self) -> Scorer:
        """A copy for one batch, which runs its model once however many thresholds are tried."""


def for_one_batch(scorer: Scorer) -> Scorer:
    """A scorer to call on one batch at many thresholds."""
    return scorer.remembering() if isinstance(scorer, SlowScorer) else scorer


def open_scorer(
    folder: ModelFolder,
    bundled: BundledScorer,
    *,
    raw: bool,
    judge: ModelFolder | None,
    device: str,
    threads: int,
) -> Scorer:
    """`bundled` is `folder`'s own scorer or, for a hub model, the one that screens for it."""
    scorer: Any = bundled.thorough() if judge else bundled
    if folder.kind == "hub":
        from hebspace_cli.spacing.hub.scorer import GapModel, HubScorer

        scorer = HubScorer(GapModel(folder, device, threads), None if raw else bundled)
    if judge is None:
        return scorer
    from hebspace_cli.spacing.hub.judge.fitting import open_judge

    return open_judge(judge, folder, scorer, bundled.lexicon, device, threads)
