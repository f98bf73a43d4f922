"""One self-contained page that shows what a run did, since terminals mangle Hebrew."""

import json
import re
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

from hebspace_cli.shards.review import tables
from hebspace_cli.shards.review.changes import CONTEXT_BYTES, Change, visible
from hebspace_cli.shards.review.examples import BINS_PER_DECADE, DECADES
from hebspace_cli.shards.review.stats import (
    Stats,
    commonest_first,
    describe_groups,
    rate,
    worth_showing,
)
from hebspace_cli.shards.review.tally import Tally
from hebspace_cli.spacing.rules import RULES

GROUPS_SHOWN, FREQUENT_SHOWN = 40, 30
UNFOLDED = 8  # entries of a list; the rest are a click away
# Should escaping ever fail, the page still cannot run a script or fetch anything.
POLICY = "default-src 'none'; style-src 'unsafe-inline'"
DESCRIPTIONS = {rule.name: rule.description for rule in RULES}
DIRECTION_MARKS = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
LINE_BREAKS = re.compile("(?:\r?\n)+")


def render(stats: Stats, total: Tally) -> str:
    """The stats of a scan also have a `sampled_share`, and intervals if that is below 1."""
    style = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    makers = commonest_first({**total.rules, "model": total.counts["model"]})
    makers = [(maker, count) for maker, count in makers if count]
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>hebspace report</title><style>{style}</style><h1>hebspace report</h1>",
        f"<p>{tables.coverage(stats)}</p>",
        f"<p>{escape(tables.verdict(stats))}</p>" if stats.get("interval") else "",
        _totals(stats, total),
        _heading(f"By {stats.get('by') or 'shard'}", "Missing spaces per 10,000 words."),
        _sources(stats.get("groups") or describe_groups(total), stats),
        _heading("By rule", "The model splits words; each rule mends one kind of gap."),
        _makers(makers, stats["words"]),
        "<h2>Random edits</h2><p>A uniform sample of each rule's, and of the model's.",
        "New spaces are shown as <mark> </mark>"
        + (", and removed ones as <del> </del></p>" if stats["removed"] else "</p>"),
        *(_sample(maker, count, total.samples.get(maker, [])) for maker, count in makers),
        _heading("Least certain splits", "If many of these are wrong, raise --threshold."),
        _folded([_in_context(change) for change in total.doubtful]),
        _heading("Scores", "The model's splits by its confidence, on a logit scale."),
        _histogram(total.logits),
        '<div class="pair"><div>',
        _heading("Most frequent splits", "Put any that is a real word in a --keep list."),
        _frequent(total, by_model=True),
        "</div><div>",
        _heading("Most frequent rule fixes", "If one is wrong, see --protect and --skip-rule."),
        _frequent(total, by_model=False),
        "</div></div>",
        _heading("Settings", json.dumps(stats["settings"], ensure_ascii=False)),
        "</html>\n",
    ]
    return "\n".join(parts)


def _text(text: str) -> str:
    # Among Hebrew, the n of an escaped line break reads as a letter of the next word.
    plain = LINE_BREAKS.sub(" \N{PILCROW SIGN} ", DIRECTION_MARKS.sub("", text))
    return escape(visible(plain.replace("\t", " \N{RIGHTWARDS ARROW TO BAR} ")))


def _heading(title: str, note: str) -> str:
    return f"<h2>{_text(title)}</h2><p>{_text(note)}</p>"


def _totals(stats: Stats, total: Tally) -> str:
    whole, is_scan = total.all_groups(), "sampled_share" in stats
    figures = {
        "spaces missing" if is_scan else "spaces inserted": stats["inserted"],
        "rows affected" if is_scan else "rows changed": stats["rows_changed"],
        "rows": stats["rows"],
        "Hebrew words": stats["words"],
    }
    if_any = {
        "stray spaces" if is_scan else "spaces removed": stats["removed"],
        "refused by a filter": stats["refused"],
        "rows reversed": whole.reversed,
        "rows in a wrong encoding": whole.wrong_encoding,
        "bad rows, unread": stats["bad_rows"],
    }
    figures |= {name: figure for name, figure in if_any.items() if figure}
    texts = {"missing per 10,000 words": tables.figure(rate(whole.inserted, whole.words))}
    texts |= {name: f"{figure:,}" for name, figure in figures.items()}
    cards = (f"<div><b>{text}</b><p>{name}</p></div>" for name, text in texts.items())
    unfinished = len(stats["unfinished_shards"])
    warning = f'<p class="warning">Unfinished shards, not counted here: {unfinished:,}</p>'
    return f'<div class="totals">{"".join(cards)}</div>{warning if unfinished else ""}'


def _sources(groups: Sequence[Stats], stats: Stats) -> str:
    shown = worth_showing(groups, GROUPS_SHOWN)
    longest = 1.1 * max((group["rate"] for group in shown), default=0)
    columns = tables.group_columns(shown, stats["settings"]["tidy"])
    bars = [_bar(group["rate"], longest, group.get("interval")) for group in shown]
    names = [f'<bdi class="name">{_text(group["name"])}</bdi>' for group in shown]
    return _chart(names, bars, columns) + f"<p>{tables.left_out(groups, shown)}</p>"


def _makers(makers: Sequence[tuple[str, int]], words: int) -> str:
    counts = [count for _, count in makers]
    columns = {
        "edits": [f"{count:,}" for count in counts],
        "share": [tables.share(count / sum(counts)) for count in counts],
        "per 10,000 words": [tables.figure(rate(count, words)) for count in counts],
    }
    names = [f'<a href="#{maker}">{maker}</a>' for maker, _ in makers]
    return _chart(names, [_bar(count, max(counts)) for count in counts], columns)


def _bar(value: float, longest: float, interval: Sequence[float] | None = None) -> str:
    length, low, high = (min(v / (longest or 1), 1) for v in (value, *(interval or (0, 0))))
    whisker = f'<i style="left: {low:.1%}; width: {high - low:.1%}"></i>' if interval else ""
    return f'<div class="track"><div style="width: {length:.1%}"></div>{whisker}</div>'


def _chart(names: Sequence[str], bars: Sequence[str], columns: Mapping[str, list[str]]) -> str:
    head = "".join(f"<th>{title}</th>" for title in ("", "", *columns))
    body = "\n".join(
        f'<tr><td class="left">{name}</td><td class="chart">{bar}</td>'
        f"{''.join(f'<td>{escape(cell)}</td>' for cell in cells)}</tr>"
        for name, bar, *cells in zip(names, bars, *columns.values(), strict=True)
    )
    table = f'<div class="scrolls"><table><tr>{head}</tr>\n{body}</table></div>'
    return table if names else "<p>None.</p>"


def _sample(maker: str, count: int, changes: Sequence[Change]) -> str:
    title = f'<h3 id="{maker}">{maker} <small>{len(changes)} of {count:,}</small></h3>'
    note = f"<p>{_text(DESCRIPTIONS.get(maker, 'Between two words'))}.</p>"
    return title + note + _folded([_in_context(change) for change in changes])


def _folded(entries: Sequence[str]) -> str:
    first, rest = "\n".join(entries[:UNFOLDED]), "\n".join(entries[UNFOLDED:])
    more = f"<details><summary>{len(entries) - UNFOLDED} more</summary>{rest}</details>"
    return f"<div>{first}{more if rest else ''}</div>" if entries else "<p>None.</p>"


def _edit(before: str, removes: bool, after: str) -> str:
    mark = "<del> </del>" if removes else "<mark> </mark>"
    return f'<div dir="rtl" lang="he">{_text(before)}{mark}{_text(after)}</div>'


def _in_context(change: Change) -> str:
    before, after = change.before, change.after
    # Half a word at either end would look like damage.
    if _is_cut(before) and " " in before.rstrip():
        before = "\N{HORIZONTAL ELLIPSIS} " + before.partition(" ")[2]
    if _is_cut(after) and " " in after.lstrip():
        after = after.rpartition(" ")[0] + " \N{HORIZONTAL ELLIPSIS}"
    score = "" if change.rule else f"{change.score:.4f} \N{MIDDLE DOT} "
    place = _text(f"{change.place} {change.field or ''}")
    text = _edit(before, change.removes, after)
    return f'<div class="edit"><small>{score}<bdi>{place}</bdi></small>{text}</div>'


def _is_cut(context: str) -> bool:
    return len(context.encode("utf-8", "surrogatepass")) > CONTEXT_BYTES - 4


def _frequent(total: Tally, by_model: bool) -> str:
    entries: list[str] = []
    for key, count in commonest_first(total.frequent):
        maker, sign, before, after = key.split(" ")
        if (maker == "model") == by_model and len(entries) < FREQUENT_SHOWN:
            label = f"{count:,}" if by_model else f"{count:,} \N{MIDDLE DOT} {maker}"
            text = _edit(before, sign == "-", after)
            entries.append(f'<div class="edit frequent"><small>{label}</small>{text}</div>')
    return _folded(entries)


def _histogram(logits: Mapping[int, int]) -> str:
    if not logits:
        return "<p>None.</p>"
    decades = range(min(min(logits) // BINS_PER_DECADE, DECADES - 2), DECADES)
    tallest = max(logits.values())
    bars = (
        f'<div style="height: {logits.get(bin, 0) / tallest:.1%}" '
        f'title="{logits.get(bin, 0):,} from {_score(bin / BINS_PER_DECADE)}"></div>'
        for bin in range(decades.start * BINS_PER_DECADE, decades.stop * BINS_PER_DECADE)
    )
    ticks = (f"<span>{_score(decade).rstrip('0')}</span>" for decade in decades)
    return (
        f'<div class="bars">{"".join(bars)}</div><p class="axis">{"".join(ticks)}</p>'
        f"<p>The tallest bar is {tallest:,}. The last also holds every higher score.</p>"
    )


def _score(decades: float) -> str:
    """The score whose odds are ten to this power, with the digits that tell it from others."""
    digits = int(abs(decades)) + (1 if decades % 1 == 0 else 2)
    return f"{1 / (1 + 10**-decades):.{digits}f}"
