"""The paper's tables: scores, chosen hyperparameters and sequence lengths."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from hebspace_cli.evaluation.output import table

# The paper's last column is the mean of the three tasks, not of the NER mean and SMCD.
AVERAGES = {"ner": ("bmc", "nemo"), "all": ("bmc", "nemo", "smcd")}
COLUMNS = {"bmc": "BMC", "nemo": "NEMO", "ner": "NER AVG", "smcd": "SMCD", "all": "AVG"}


def averages(tasks: Mapping[str, Any]) -> dict[str, Any]:
    """Each average whose tasks were all run, seed by seed."""
    found = {}
    for name, parts in AVERAGES.items():
        if all(part in tasks for part in parts):
            by_seed = zip(*(tasks[part]["test_by_seed"] for part in parts), strict=True)
            found[name] = summarise([statistics.fmean(scores) for scores in by_seed])
    return found


def summarise(by_seed: Sequence[float]) -> dict[str, Any]:
    return {
        "test": by_seed[0],
        "test_by_seed": by_seed,
        "mean": statistics.fmean(by_seed),
        "sd": statistics.stdev(by_seed) if len(by_seed) > 1 else None,
    }


def render(report: Mapping[str, Any]) -> str:
    models, settings = report["models"], report["settings"]
    tables = [_scores(f"Test F1, seed {settings['seed']}", models, "{test:.2f}")]
    if settings["seeds"] > 1:
        title = f"Test F1, mean ± standard deviation over {settings['seeds']} seeds"
        tables.append(_scores(title, models, "{mean:.2f} ± {sd:.2f}"))
    chosen = {
        "Batch size": "{chosen[batch_size]}",
        "Learning rate": "{chosen[learning_rate]:g}",
        "Best epoch": "{best_epoch:.3g}",
        "Validation F1": "{validation:.2f}",
    }
    lengths = {
        "Max": "{lengths[max]}",
        "Mean": "{lengths[mean]:.2f}",
        "95th pctl.": "{lengths[p95]}",
        "Used": "{lengths[used]}",
        "Longer": "{lengths[longer]}",
    }
    tables.append(_by_task("Chosen on validation", models, chosen))
    tables.append(_by_task("Sequence lengths in tokens", models, lengths))
    if saved := report.get("saved_ner"):
        tables.append("Saved {model}, trained on {task}, to {folder}".format(**saved))
    return "\n\n".join(tables)


def _scores(title: str, models: Mapping[str, Any], form: str) -> str:
    rows = []
    for name, result in models.items():
        known = result["tasks"] | result["averages"]
        cells = {
            COLUMNS[key]: form.format(**known[key]) if key in known else "-" for key in COLUMNS
        }
        rows.append({"Model": name, **cells})
    return f"{title}\n{table(rows)}"


def _by_task(title: str, models: Mapping[str, Any], forms: Mapping[str, str]) -> str:
    rows = [
        {
            "Model": name,
            "Task": COLUMNS[task],
            **{key: forms[key].format(**values) for key in forms},
        }
        for name, result in models.items()
        for task, values in result["tasks"].items()
    ]
    return f"{title}\n{table(rows)}"
