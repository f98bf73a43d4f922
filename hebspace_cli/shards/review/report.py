"""One self-contained page that shows what a run did, since terminals mangle Hebrew."""

import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from hebspace_cli.shards.review.changes import Change, visible
from hebspace_cli.shards.review.tally import SCORE_BINS, Tally

FREQUENT_SHOWN = 30
FEWEST_BARS, MOST_BARS = 10, 50
STYLE = """
:root { color-scheme: light dark; --line: #8884; --faint: #777; --accent: #d9730d }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
h1, h2, p, th, .label { direction: ltr; text-align: right; unicode-bidi: isolate }
h2 { margin: 2.2rem 0 .2rem; font-size: 1.2rem }
p, th, .label { color: var(--faint); font-size: .85rem; font-weight: normal; margin: 0 }
.warning { color: var(--accent); font-size: 1rem }
.totals { display: grid; grid-template-columns: repeat(auto-fit, minmax(11rem, 1fr)); gap: .7rem }
.totals div { border: 1px solid var(--line); border-radius: .4rem; padding: .5rem .8rem }
.totals b { font-size: 1.4rem }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(18rem, 1fr)); gap: 0 3rem }
table { border-collapse: collapse; width: 100%; margin-top: .5rem }
td, th { border-bottom: 1px solid var(--line); padding: .25rem .5rem; vertical-align: baseline }
td { overflow-wrap: anywhere }
td:first-child { white-space: nowrap; width: 1% }
mark { background: var(--accent); border-radius: .15rem; margin: 0 .1rem; white-space: pre }
.bars { direction: ltr; display: flex; align-items: end; gap: 2px; height: 9rem; margin-top: 1rem }
.bars div { flex: 1; background: var(--accent); min-height: 1px }
.axis { display: flex; justify-content: space-between }
"""
# Should escaping ever fail, the page still cannot run a script or fetch anything.
POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def render(stats: Mapping[str, Any], total: Tally) -> str:
    parts = [
        '<!doctype html><html dir="rtl" lang="en"><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>hebspace report</title><style>{STYLE}</style><h1>hebspace report</h1>",
        _totals(stats),
        _heading("Scores", "Splits between words, by the model's confidence."),
        _histogram(total),
        '<div class="pair"><div>',
        _heading("Most frequent splits", "Put any that is a real word in a --keep list."),
        _frequent(total, "model"),
        "</div><div>",
        _heading("Most frequent rule fixes", "Beside punctuation, digits and Latin letters."),
        _frequent(total, "rule"),
        "</div></div>",
        _heading("Least certain splits", "If many of these are wrong, raise --threshold."),
        _table(("Score", "In context", "Where"), map(_in_context, total.doubtful)),
        _heading("Settings", json.dumps(stats["settings"], ensure_ascii=False)),
        "</html>\n",
    ]
    return "\n".join(parts)


def _text(text: str) -> str:
    # Among Hebrew, the n of an escaped line break reads as a letter of the next word.
    return escape(visible(text.replace("\n", " \N{PILCROW SIGN} ")))


def _heading(title: str, note: str) -> str:
    return f"<h2>{title}</h2><p>{_text(note)}</p>"


def _totals(stats: Mapping[str, Any]) -> str:
    figures = {
        "rows": stats["rows"],
        "rows changed": stats["rows_changed"],
        "Hebrew words": stats["words"],
        "spaces inserted": stats["inserted"],
        "spaces per 10,000 words": round(stats["per_10000_words"]["inserted"], 1),
        "by rules": stats["by_source"]["rule"],
        "by the model": stats["by_source"]["model"],
        "refused by a filter": stats["refused"],
        "bad rows, copied": stats["bad_rows"],
        "shards": stats["shards"],
    }
    cards = (f"<div><b>{figure:,}</b><p>{name}</p></div>" for name, figure in figures.items())
    unfinished = len(stats["unfinished_shards"])
    warning = f'<p class="warning">Unfinished shards, not counted here: {unfinished:,}</p>'
    return f'<div class="totals">{"".join(cards)}</div>{warning if unfinished else ""}'


def _histogram(total: Tally) -> str:
    if not total.scores:
        return "<p>None.</p>"
    span = max(SCORE_BINS - min(total.scores), FEWEST_BARS)
    width = next(width for width in (1, 2, 5, 10, 20, 50) if span <= width * MOST_BARS)
    lowest = (SCORE_BINS - span) // width * width
    heights = {
        start: sum(total.scores[bin] for bin in range(start, start + width))
        for start in range(lowest, SCORE_BINS, width)
    }
    tallest = max(heights.values())
    bars = (
        f'<div style="height: {100 * (height / tallest) ** 0.5:.1f}%" '
        f'title="{height:,} from {start / SCORE_BINS:.3f}"></div>'
        for start, height in heights.items()
    )
    return (
        f'<div class="bars">{"".join(bars)}</div><p class="axis">'
        f"<span>{lowest / SCORE_BINS:.3f}</span>"
        f"<span>square-root scale; the tallest bar is {tallest:,}</span><span>1</span></p>"
    )


def _split(before: str, after: str) -> str:
    return f'<td lang="he">{_text(before)}<mark> </mark>{_text(after)}</td>'


def _in_context(change: Change) -> str:
    place = _text(f"{change.shard}:{change.row} {change.field or ''}")
    return (
        f"<td>{change.score:.3f}</td>{_split(change.before, change.after)}"
        f'<td class="label">{place}</td>'
    )


def _frequent(total: Tally, wanted: str) -> str:
    rows = [
        f"<td>{count:,}</td>{_split(before, after)}"
        for (source, before, after), count in total.frequent.most_common()
        if source == wanted
    ]
    return _table(("Times", "Split"), rows[:FREQUENT_SHOWN])


def _table(titles: Sequence[str], rows: Iterable[str]) -> str:
    body = "\n".join(f"<tr>{row}</tr>" for row in rows)
    head = "".join(f"<th>{title}</th>" for title in titles)
    return f"<table><tr>{head}</tr>\n{body}</table>" if body else "<p>None.</p>"
