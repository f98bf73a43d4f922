"""The paper's figure 1: precision, recall and F1 against the threshold."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from hebspace_cli.errors import HebspaceError
from hebspace_cli.evaluation.results import Comparison
from hebspace_cli.gold.calibrate import FLOOR

LINES = {"precision": ("Precision", "--"), "recall": ("Recall", ":"), "f1": ("F1", "-")}


def plot_curves(comparisons: Sequence[Comparison], path: Path) -> None:
    """A row of panels for each data set, and a column for each system that has a threshold."""
    rows = [[result for result in each.results if result.curve] for each in comparisons]
    figure = Figure(figsize=(6 * len(rows[0]), 4 * len(rows)), layout="constrained")
    grid = figure.subplots(len(rows), len(rows[0]), squeeze=False, sharey="row")
    for comparison, results, panels in zip(comparisons, rows, grid, strict=True):
        for result, panel in zip(results, panels, strict=True):
            thresholds = [point.threshold for point in result.curve]
            for measure, (label, style) in LINES.items():
                values = [getattr(point, measure) for point in result.curve]
                panel.plot(thresholds, values, style, label=label)
            panel.set_title(f"{result.system}\n{comparison.data}", fontsize=10, parse_math=False)
            panel.set(xlabel="Threshold", ylabel="Between words", xlim=(FLOOR, 1))
            panel.grid(alpha=0.3)
            panel.legend()
    try:
        figure.savefig(path, dpi=150)
    except OSError as error:
        raise HebspaceError(f"{path}: {error.strerror}; choose another file") from None
