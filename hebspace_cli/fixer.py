"""The library's front door."""

import zlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, fields
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, overload

import numpy as np

import hebspace_cli
from hebspace_cli.columns import strings
from hebspace_cli.edits import Edit, Edits
from hebspace_cli.errors import HebspaceError
from hebspace_cli.runtime.devices import gpu_index
from hebspace_cli.runtime.folder import ModelFolder, open_folder
from hebspace_cli.runtime.hub import JUDGE, NER, PAPER_THRESHOLD, SPACES, find_model
from hebspace_cli.runtime.locks import loading
from hebspace_cli.runtime.machine import usable_cores
from hebspace_cli.runtime.memory import collector_paused
from hebspace_cli.spacing.bundled.scorer import load_scorer
from hebspace_cli.spacing.filters import Filters
from hebspace_cli.spacing.guards import Guards
from hebspace_cli.spacing.pipeline import Pipeline
from hebspace_cli.spacing.rules import Rules
from hebspace_cli.spacing.scorers import open_scorer
from hebspace_cli.text.batch import Texts

__all__ = ["Edit", "Fixer"]

LARGEST_BATCH = 1 << 30  # bytes; positions are 32-bit
Column = TypeVar("Column")

# What each argument may be, and how a message says so.
SWITCH = (bool, np.bool_), "True or False"
MODEL = (str, PathLike, type(None)), "a name or a path"
STRINGS = Iterable, "several strings"
ARGUMENTS: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("rules", "suffix_filter", "ner_filter", "raw", "tidy"), SWITCH),
    **dict.fromkeys(("model", "ner_model", "judge"), MODEL),
    **dict.fromkeys(("keep", "skip_rules", "protect"), STRINGS),
    "threshold": ((Real, type(None)), "a number from 0 to 1"),
    "device": (str, "a string"),
    "threads": (Integral, "a whole number"),
    "workers": (Integral, "a whole number"),
}


class WrongTypeError(HebspaceError, TypeError):
    """A bad setting, and a `TypeError` as well."""


class Models(NamedTuple):
    main: ModelFolder
    lexical: ModelFolder  # the same or, for a hub model, the bundled one that screens for it
    ner: ModelFolder | None
    judge: ModelFolder | None


@dataclass(frozen=True)
class Fixer:
    """Restores missing spaces. It pickles, loads its model on first use, and is thread-safe."""

    model: str | Path | None = None
    threshold: float | None = None
    rules: bool = True
    suffix_filter: bool = True
    ner_filter: bool = True
    keep: Collection[str] = ()
    raw: bool = False
    ner_model: str | Path | None = None
    device: str = "auto"
    threads: int = 1
    skip_rules: Collection[str] = ()
    protect: Collection[str] = ()
    tidy: bool = False
    judge: str | Path | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            vars(self)[field.name] = _checked(field.name, getattr(self, field.name))
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise HebspaceError(f"threshold {self.threshold}: give a number from 0 to 1")
        self._rules_and_guards()  # a wrong name or pattern should not wait for the first text
        gpu_index(self.device)

    def __getstate__(self) -> dict[str, Any]:
        """Caches, such as that of `datasets`, know a fixer by its pickle: it names the models."""
        fingerprints = None
        with suppress(HebspaceError):  # a model may exist only where the pickle is going
            fingerprints = [folder and folder.fingerprint for folder in self._models()]
        settings = {field.name: getattr(self, field.name) for field in fields(self)}
        return settings | {"version": hebspace_cli.__version__, "fingerprints": fingerprints}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({f.name: state.get(f.name, f.default) for f in fields(self)})

    @overload
    def fix(self, text: str) -> str: ...

    @overload
    def fix(self, text: None) -> None: ...

    def fix(self, text: str | None) -> str | None:
        """`text` with its missing spaces."""
        return self.fix_many([text])[0]

    @overload
    def fix_many(self, texts: Iterable[str]) -> list[str]: ...

    @overload
    def fix_many(self, texts: Iterable[str | None]) -> list[str | None]: ...

    def fix_many(self, texts: Iterable[str | None]) -> list[Any]:
        """The same as `fix` on each text, and much faster for short ones."""
        return strings.fix_strings(texts, self.find)

    def fix_column(self, column: Column, *, workers: int | None = None) -> Column:
        """A pyarrow array, or a pandas or polars series, fixed on `workers` cores (or all)."""
        from concurrent.futures import ThreadPoolExecutor

        from hebspace_cli.columns.series import fix_column

        workers = usable_cores() if workers is None else _checked("workers", workers)
        with ThreadPoolExecutor(workers, "hebspace-column") as pool:
            return fix_column(column, self.find, pool.map if workers > 1 else map)

    def edits(self, text: str | None, *, refused: bool = False) -> list[Edit]:
        """Where `fix` puts spaces; with `refused`, also where a filter kept it from doing so."""
        return self.edits_many([text], refused=refused)[0]

    def edits_many(self, texts: Iterable[str | None], *, refused: bool = False) -> list[list[Edit]]:
        found: list[list[Edit]] = []
        for _, encoded in strings.batches(texts):
            edits = self.find(encoded)
            found += (edits if refused else edits.where(edits.applied)).by_text(encoded)
        return found

    def find(self, texts: Texts) -> Edits:
        """Every edit of a batch, refused ones too. A few megabytes a batch is fastest."""
        if len(texts.data) > LARGEST_BATCH:
            raise HebspaceError("a text is larger than 1 GiB; cut it into smaller ones")
        return self.load().find(texts)

    def load(self) -> Pipeline:
        """Load the model now rather than on first use."""
        if "_pipeline" not in vars(self):
            with loading:
                if "_pipeline" not in vars(self):
                    vars(self)["_loaded"], vars(self)["_pipeline"] = self._assemble()
        return vars(self)["_pipeline"]

    def describe(self) -> dict[str, Any]:
        """The model and every setting that affects results, as JSON values."""
        folder, lexical, ner, judge = self._models()
        kept = "\n".join(self.keep).encode("utf-8", "surrogatepass")
        return {
            "model": _identity(folder),
            "screen": None if lexical is folder else _identity(lexical),
            # A GPU runs a hub model in float16; which card it is changes nothing.
            "device": self.load().scorer.device.partition(":")[0],
            "threshold": self._threshold(folder),
            "rules": self.rules,
            "suffix_filter": self.suffix_filter,
            "ner_filter": self.ner_filter,
            "ner_model": ner and _identity(ner),
            "keep": f"{len(self.keep)} words ({zlib.crc32(kept):08x})" if self.keep else None,
            "raw": self.raw,
            "skip_rules": list(self.skip_rules),
            "protect": list(self.protect),
            "tidy": self.tidy,
            "judge": judge and _identity(judge),
        }

    def _models(self) -> Models:
        """Those that are loaded or, until then, those that would be."""
        if "_loaded" in vars(self):
            return vars(self)["_loaded"]
        main = resolve_model(self.model)
        return Models(
            main,
            open_folder(None) if main.kind == "hub" else main,
            resolve_model(self.ner_model, NER) if self.ner_model else None,
            resolve_model(self.judge, JUDGE) if self.judge else None,
        )

    def _threshold(self, folder: ModelFolder) -> float:
        default = PAPER_THRESHOLD if self.raw else folder.threshold
        return default if self.threshold is None else self.threshold

    def _assemble(self) -> tuple[Models, Pipeline]:
        others = (self.keep, self.ner_model, self.skip_rules, self.protect, self.tidy, self.judge)
        if self.raw and any(others):
            raise HebspaceError(
                "--raw runs no filter, rule or guard; leave out --raw, or "
                "--keep, --ner-model, --skip-rule, --protect, --tidy and --judge"
            )
        folder, lexical, ner, judge = models = self._models()
        if self.raw and folder.kind != "hub":
            raise HebspaceError(f"{folder.name} cannot run raw; name a hub model with --model")
        rules, guards = (None, None) if self.raw else self._rules_and_guards()
        with collector_paused():
            bundled = load_scorer(lexical, self.device if lexical is folder else "cpu")
        return models, Pipeline(
            bundled.lexicon,
            rules,
            open_scorer(
                folder,
                bundled,
                raw=self.raw,
                judge=judge,
                device=self.device,
                threads=self.threads,
            ),
            self._threshold(folder),
            self._filters(lexical, ner),
            guards,
        )

    def _rules_and_guards(self) -> tuple[Rules, Guards]:
        return Rules.of(self.rules, self.skip_rules, self.tidy), Guards.of(self.protect)

    def _filters(self, lexical: ModelFolder, ner: ModelFolder | None) -> Filters:
        inside_entity = None
        if ner and self.ner_filter:
            from hebspace_cli.spacing.hub.ner import HubNer

            inside_entity = HubNer(ner, self.device, self.threads).inside_entity
        return Filters.of(
            lexical,
            affixes=self.suffix_filter and not self.raw,
            names=self.ner_filter and not self.raw,
            keep=self.keep,
            inside_entity=inside_entity,
        )


def resolve_model(name: str | Path | None, task: str = SPACES) -> ModelFolder:
    """A model by name. One from the hub is exported on first use."""
    return find_model(name, task, _export)


def _export(name: str, folder: Path, task: str) -> None:
    # Against the direction of imports, and late, so that only the first run needs torch.
    from hebspace_cli.training.export.hub import export_hub

    export_hub(name, folder, task)


def _identity(folder: ModelFolder) -> str:
    return f"{folder.name} ({folder.fingerprint})"


def _checked(name: str, value: Any) -> Any:
    """An argument in one plain form, so that equal settings compare, pickle and print alike."""
    kinds, wanted = expected = ARGUMENTS[name]
    if not isinstance(value, kinds) or (isinstance(value, bool) and expected is not SWITCH):
        raise WrongTypeError(f"{name} takes {wanted}, not {type(value).__name__}")
    if expected is STRINGS:
        if isinstance(value, str):
            raise WrongTypeError(f"{name} takes several strings; put a single one in a list")
        value = list(value)
        if others := [item for item in value if not isinstance(item, str)]:
            raise WrongTypeError(f"{name} takes strings, not {type(others[0]).__name__}")
        return tuple(sorted(set(value)))
    if kinds is Integral and value < 1:
        raise HebspaceError(f"{name} {value}: give 1 or more")
    return value.item() if isinstance(value, np.generic) else value
