"""Recipes: the weights, lists and settings of a training run, in TOML."""

import tomllib
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

from hebspace_cli.errors import HebspaceError
from hebspace_cli.lexicon import tables as lexicon

LIST_FLAGS = {
    "given-names": lexicon.GIVEN_NAME,
    "family-names": lexicon.FAMILY_NAME,
    "places": lexicon.PLACE_NAME,
    "titles": lexicon.TITLE_WORD,
    "checked-words": lexicon.CHECKED_WORD,
    "crawled-words": lexicon.CRAWLED_WORD,
    "phrases": 0,
}
COUNTED = ("most_", "word_width", "first_pass_", "bert_")
HEAD_WIDTH = 24  # of each attention head
Section = TypeVar("Section")


@dataclass(frozen=True)
class TextUse:
    match: str = "*"  # a pattern on the file's name; the first that matches holds
    weight: float = 1.0  # in the lexicon's counts; 0 leaves the file out
    passes: float = 1.0  # over the file, for each round of examples
    fold: int = -1  # keeps the file whole in one fold; otherwise it is cut across all
    glue: float = 1.0  # times the glue rate; 0 teaches that this text is to be left alone
    hold_out_every: int = 0  # keeps every n-th document for validation alone


@dataclass(frozen=True)
class WordList:
    path: str  # an entry a line; anything after a tab is ignored
    role: str
    weight: float = 0.1  # each entry counts as this many occurrences
    passes: float = 0.0  # over the list, as items of menus, for each round of examples


@dataclass(frozen=True)
class Settings:
    name: str = "hebspace-custom"
    wordfreq: bool = False
    folds: int = 5
    most_words: int = 1_000_000
    most_pairs: int = 5_000_000
    glue_rate: float = 0.1
    typo_rate: float = 0.015
    rare_word_rate: float = 0.1
    word_vectors: str = ""  # a model folder whose vectors to start from
    word_epochs: float = 1.5
    word_width: int = 64
    first_pass_rounds: int = 3
    bert_rounds: int = 6
    bert_layers: int = 2
    bert_width: int = 48
    suffix_penalty: float = 0.5
    name_penalty: float = 0.5
    compound_penalty: float = 6.0
    name_in_context_penalty: float = 2.0


@dataclass(frozen=True)
class Recipe:
    settings: Settings = Settings()
    texts: tuple[TextUse, ...] = ()
    lists: tuple[WordList, ...] = ()

    def use_of(self, path: str) -> TextUse:
        return next((use for use in self.texts if Path(path).match(use.match)), TextUse())


def read_recipe(path: Path) -> Recipe:
    try:
        stored = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        texts = tuple(_section(TextUse, use) for use in stored.pop("text", ()))
        lists = tuple(_section(WordList, use) for use in stored.pop("list", ()))
        settings = _section(Settings, stored)
        if settings.folds < 2 or any(use.fold >= settings.folds for use in texts):
            raise ValueError("folds must be at least 2, and above every text's fold")
        counts = (value for key, value in asdict(settings).items() if key.startswith(COUNTED))
        if min(counts) < 1 or settings.bert_width % HEAD_WIDTH:
            raise ValueError(f"sizes must be at least 1, and bert_width a multiple of {HEAD_WIDTH}")
        if unknown := {use.role for use in lists} - LIST_FLAGS.keys():
            raise ValueError(f"role {unknown.pop()!r} is not one of {', '.join(LIST_FLAGS)}")
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise HebspaceError(f"{path}: {error}; docs/training.md describes recipes") from None
    return Recipe(settings, texts, lists)


def _section(kind: type[Section], stored: dict[str, Any]) -> Section:
    types: dict[str, Any] = {f.name: f.type for f in fields(kind)}  # type: ignore[arg-type]
    for key, value in stored.items():
        if key not in types:
            raise ValueError(f"unknown key {key!r}")
        if not isinstance(value, int | float if types[key] is float else types[key]):
            raise ValueError(f"{key} should be {types[key].__name__}, not {value!r}")
        if isinstance(value, int | float) and value < 0:
            raise ValueError(f"{key} cannot be negative")
    return kind(**stored)
