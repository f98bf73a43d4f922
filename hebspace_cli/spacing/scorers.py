"""The scorer for a model and its options. Hub models are imported late: they load tokenizers."""

from pathlib import Path

from hebspace_cli.runtime.folder import ModelFolder
from hebspace_cli.spacing.bundled.scorer import BundledScorer
from hebspace_cli.spacing.splits import Scorer


def open_scorer(
    folder: ModelFolder,
    bundled: BundledScorer,
    *,
    raw: bool,
    judge: str | Path | None,
    device: str,
    threads: int,
) -> Scorer:
    """`bundled` is `folder`'s own scorer or, for a hub model, the one that screens for it."""
    if folder.kind != "hub":
        return bundled
    from hebspace_cli.spacing.hub.scorer import HubScorer, RawScorer, ScreenedScorer

    model = HubScorer(folder, device, threads)
    return RawScorer(model) if raw else ScreenedScorer(model, bundled)
