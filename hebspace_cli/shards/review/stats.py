"""A tally as the JSON that programs read, and that the report and the tables are made from."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from hebspace_cli.edits import SOURCES
from hebspace_cli.shards.review.tally import SCORE_BINS, TOTALS, Group, Tally

# Keys are added within a format. A program that takes every edit for an insertion must know the
# logs of --tidy from others, so only they have the second.
FORMAT, FORMAT_WITH_REMOVALS = 1, 2
RATE_WORDS = 10_000
BENEFIT_OF_DOUBT = 1000  # clean words

Stats = dict[str, Any]


def make_stats(
    total: Tally, settings: Mapping[str, Any], by: str | None, shards: int, unfinished: list[str]
) -> Stats:
    """No times or dates: the same corpus and settings give the same bytes, however the run went."""
    counts = total.counts
    rated = {name: counts[name] for name in ("inserted", "removed", "rule", "model")}
    return {
        "format": FORMAT_WITH_REMOVALS if settings["tidy"] else FORMAT,
        "settings": settings,
        "shards": shards,
        "unfinished_shards": unfinished,
        **{name: counts[name] for name in (*TOTALS, "inserted", "removed")},
        "refused": total.refused,
        "by_source": {source: counts[source] for source in SOURCES},
        "by_rule": dict(commonest_first(total.rules)),
        "per_10000_words": {name: rate(count, counts["words"]) for name, count in rated.items()},
        "scores": {f"{bin / SCORE_BINS:.3f}": total.scores[bin] for bin in sorted(total.scores)},
        "first_bad_rows": [
            {"shard": shard, "row": row, "cause": cause} for shard, row, cause in total.bad_rows
        ],
        **({"by": by, "groups": describe_groups(total)} if by else {}),
    }


def encode(stats: Stats) -> bytes:
    # A name that is not UTF-8 holds lone surrogates: this makes them JSON escapes.
    text = json.dumps(stats, indent=2, ensure_ascii=False) + "\n"
    return text.encode("utf-8", "backslashreplace")


def rate(count: float, words: int) -> float:
    return round(RATE_WORDS * count / (words or 1), 3)


def commonest_first(counts: Mapping[str, int]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))


def describe_group(group: Group) -> Stats:
    rows = group.rows or 1
    return {
        "rows": group.rows,
        "words": group.words,
        "missing": group.inserted,
        "stray": group.removed,
        "rate": rate(group.inserted, group.words),
        "affected": round(group.changed / rows, 6),
        "reversed": round(group.reversed / rows, 6),
        "wrong_encoding": round(group.wrong_encoding / rows, 6),
        "rule": commonest_first(group.makers)[0][0] if group.makers else None,
    }


def describe_groups(total: Tally) -> list[Stats]:
    """Worst first."""
    groups = ({"name": name, **describe_group(group)} for name, group in total.groups.items())
    return sorted(groups, key=lambda group: (-group["rate"], -group["words"], group["name"]))


def worth_showing(groups: Sequence[Stats], room: int) -> list[Stats]:
    """The worst groups, in order. Of thousands, those of a few words would fill the list by luck.

    A third of the room is for the groups with most rows that `fix` cannot mend.
    """
    if len(groups) > room:
        groups = [g for g in groups if g["rule"] or g["reversed"] or g["wrong_encoding"]] or groups
    unmendable = [g for g in groups if g["reversed"] + g["wrong_encoding"] > 0.5]
    unmendable.sort(key=lambda group: -group["rows"])
    surest = sorted(groups, key=lambda g: -g["missing"] / (g["words"] + BENEFIT_OF_DOUBT))
    names = list(dict.fromkeys(g["name"] for g in unmendable[: room // 3] + surest[:room]))
    chosen = set(names[:room])
    return [group for group in groups if group["name"] in chosen]
