"""Print the tables of docs/accuracy.md: python benchmarks/accuracy.py DATA [MODEL].

DATA holds `eval/` and `text/`, as the bundled model's card describes them.
"""

import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from hebspace_cli import Fixer
from hebspace_cli.evaluation.bench.dictionaries import symspellpy_fixer, wordninja_fixer
from hebspace_cli.gold.calibrate import THRESHOLDS
from hebspace_cli.gold.corrupt import REMOVABLE_SPACE, corrupt_all, usable_sentences
from hebspace_cli.gold.pairs import Pair, insertions
from hebspace_cli.gold.score import Score, Tally, distinct_splits, pool, score
from hebspace_cli.shards.corpus import find_shards, read_documents, read_paragraphs
from hebspace_cli.shards.formats.batches import Reading
from hebspace_cli.spacing.pipeline import Pipeline
from hebspace_cli.text.batch import Texts
from hebspace_cli.training.bundled.corpus import documents_of
from hebspace_cli.training.bundled.recipe import read_recipe
from hebspace_cli.training.labelled import read_pairs

RECIPE = Path(__file__).parent.parent / "models" / "recipe.toml"
NATURAL = ("web-natural", "comments-natural")
DENSE = ("web-dense", "news-dense", "validation")
Sets = dict[str, list[Pair]]


def offsets(pipeline: Pipeline, pairs: Sequence[Pair]) -> list[list[int]]:
    texts = Texts.of(pair.input for pair in pairs)
    return [[e.offset for e in row if e.applied] for row in pipeline.find(texts).by_text(texts)]


def run(pipeline: Pipeline, pairs: Sequence[Pair]) -> Score:
    return score(pairs, offsets(pipeline, pairs))


def distinct(pipeline: Pipeline, pairs: Sequence[Pair]) -> str:
    return " / ".join(map(str, distinct_splits(pairs, offsets(pipeline, pairs))))


def at_best(pipeline: Pipeline, pairs: Sequence[Pair]) -> tuple[float, Tally]:
    tried = ((t, run(replace(pipeline, threshold=t), pairs).words) for t in THRESHOLDS[:8])
    return max(tried, key=lambda found: found[1].measures()["f1"])


def counts(tally: Tally) -> str:
    return f"{tally.right:,} / {tally.wrong:,} / {tally.missed:,}"


def cells(tally: Tally) -> list[str]:
    values, spans = tally.measures(), tally.intervals()
    shares = [
        f"{values[name]:.{digits}f} ({spans[name][0]:.3f}–{spans[name][1]:.3f})"
        for name, digits in (("precision", 3), ("recall", 3), ("f1", 4))
    ]
    return [counts(tally), *shares, f"{values['wrong_per_10k']:.2f}"]


def table(title: str, header: str, rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n\n| {header} |\n" + "|---" * (header.count("|") + 1) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def headline(pipeline: Pipeline, sets: Sets) -> None:
    header = "Right / wrong / missed | Precision | Recall | F1 | Wrong per 10,000 words"
    scores = {name: run(pipeline, sets[name]) for name in NATURAL}
    scores["both"] = pool(list(scores.values()))
    kinds = ("words", "punctuation")
    rows = ([n, k, *cells(getattr(s, k))] for k in kinds for n, s in scores.items())
    table(f"Defaults, threshold {pipeline.threshold}", f"Set | Kind | {header}", rows)
    dense = []
    for name in (*DENSE, "no-spaces"):
        dense.append([name, "default", *cells(run(pipeline, sets[name]).words)])
        if name in DENSE:
            threshold, tally = at_best(pipeline, sets[name])
            dense.append([name, f"best, {threshold}", *cells(tally)])
    table("Dense sets", f"Set | Threshold | {header}", dense)
    print(f"\nmixed-natural: {distinct(pipeline, sets['mixed-natural'])}")
    print(f"\npaper-appendix: {run(pipeline, sets['paper-appendix']).exact} of 14")


def stages(pipeline: Pipeline, sets: Sets) -> None:
    def without(stage: str) -> Pipeline:
        return replace(pipeline, scorer=replace(pipeline.scorer, **{stage: None}))

    def unfiltered(**penalties: float) -> Pipeline:
        return replace(pipeline, filters=replace(pipeline.filters, **penalties))

    first_pass = without("char_bert")
    variants = {
        "defaults": pipeline,
        "no suffix filter": unfiltered(suffix_penalty=0, compound_penalty=0),
        "no NER filter": unfiltered(name_penalty=0, name_in_context_penalty=0),
        "no char-BERT": first_pass,
        "no record stage, at 0.99": replace(without("record"), threshold=0.99),
        **{f"threshold {t}": replace(pipeline, threshold=t) for t in (0.4, 0.9, 0.99)},
    }
    rows = (
        [
            name,
            distinct(variant, sets["mixed-natural"]),
            *(counts(run(variant, sets[natural]).words) for natural in NATURAL),
            run(variant, sets["rare-words"]).rare_words_split,
            run(variant, sets["validation, clean"]).words.wrong,
        ]
        for name, variant in variants.items()
    )
    table(
        "Stages",
        "Settings | mixed-natural | web-natural | comments-natural | rare-words | validation",
        rows,
    )
    errors = []
    for name in DENSE:
        alone, both = (at_best(p, sets[name])[1] for p in (first_pass, pipeline))
        before, after = alone.wrong + alone.missed, both.wrong + both.missed
        errors.append([name, before, after, f"{1 - after / before:.0%}"])
    table("Errors at the best threshold", "Set | First pass | With char-BERT | Fewer", errors)


def peers(sets: Sets) -> None:
    rows = []
    for name, fix in (("wordninja", wordninja_fixer()), ("symspellpy", symspellpy_fixer())):
        web, comments, dense, rare = (
            score(sets[key], (insertions(p.input, fix(p.input)) or [] for p in sets[key]))
            for key in (*NATURAL, "web-dense", "rare-words")
        )
        f1 = f"{dense.words.measures()['f1']:.3f}"
        rows.append([name, counts(web.words), counts(comments.words), rare.rare_words_split, f1])
    table("Peers", "System | web-natural | comments-natural | rare-words | web-dense F1", rows)


def second_run(fixer: Fixer, sets: Sets) -> None:
    rows = []
    for name in (*NATURAL, "web-dense"):
        once = fixer.fix_many(pair.input for pair in sets[name])
        first = sum(map(len, once)) - sum(len(pair.input) for pair in sets[name])
        rows.append([name, first, sum(map(len, fixer.edits_many(once)))])
    table("Spaces added", "Set | First run | Second run", rows)


def clean_text(pipeline: Pipeline, sets: Sets) -> None:
    rows = []
    for name in ("validation, clean", "pointed", "rabbinic"):
        tally = run(pipeline, sets[name]).words
        words, rate = tally.rows[:, 3].sum(), tally.measures()["wrong_per_10k"]
        rows.append([name, f"{words:,}", tally.wrong, f"{rate:.2f}"])
    table("Clean text", "Text | Words | Splits | Per 10,000 words", rows)


def phrases(text: str) -> Iterable[int]:
    """Runs of five words, without points or vowel letters, which editions spell differently."""
    bare = re.sub("[\u0591-\u05bd\u05bf-\u05c7וי]", "", unicodedata.normalize("NFKD", text))
    words = re.findall("[א-ת]+", bare)
    return map(hash, zip(*(words[skip:] for skip in range(5)), strict=False))


def unseen_pointed_works(text: Path) -> list[str]:
    """The pointed file repeats works of the training files; these are the others."""
    works = ["\n".join(work) for work in read_documents(text.glob("pointed-*"))]
    unseen = {phrase for work in works for phrase in phrases(work)}
    for pattern in ("benyehuda-*", "tanakh-*", "wikisource-*"):
        for paragraph in read_paragraphs(text.glob(pattern)):
            unseen.difference_update(phrases(paragraph))

    def is_new(work: str) -> bool:
        fresh = [phrase in unseen for phrase in phrases(work)]
        return sum(fresh) > 0.98 * len(fresh)

    return list(filter(is_new, works))


def held_out_documents(text: Path) -> list[str]:
    recipe, documents = read_recipe(RECIPE), []
    for shard in find_shards(sorted(text.iterdir())):
        if (use := recipe.use_of(shard.source)).hold_out_every:
            found = documents_of(shard, Reading(), use)
            documents += ("\n".join(lines) for is_held_out, lines in found if is_held_out)
    return documents


def load_sets(data: Path) -> Sets:
    sets = {path.stem: read_pairs(path) for path in (data / "eval").glob("*.jsonl")}
    sets["mixed-natural"] = read_pairs(data / "eval" / "mixed-natural.jsonl.zst")
    solid = (pair.output for pair in sets["web-dense"])
    sets["no-spaces"] = [Pair(REMOVABLE_SPACE.sub("", text), text) for text in solid]
    held_out = held_out_documents(data / "text")
    sets["validation"] = list(corrupt_all(usable_sentences(held_out)))
    clean = {
        "validation, clean": held_out,
        "pointed": unseen_pointed_works(data / "text"),
        "rabbinic": map("\n".join, read_documents((data / "text").glob("sefaria-pd*"))),
    }
    return sets | {name: [Pair(text, text) for text in texts] for name, texts in clean.items()}


def main(data: str, model: str | None = None) -> None:
    fixer, sets = Fixer(model), load_sets(Path(data))
    headline(fixer.load(), sets)
    stages(fixer.load(), sets)
    clean_text(fixer.load(), sets)
    second_run(fixer, sets)
    peers(sets)


if __name__ == "__main__":
    main(*sys.argv[1:])
