"""The table of groups, whose cells the terminal and the report share."""

from collections.abc import Sequence

from hebspace_cli.shards.review.changes import visible
from hebspace_cli.shards.review.stats import Stats, rate, worth_showing

LINES_SHOWN = 25


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(value: float) -> str:
    return f"{value:,.1f}" if value < 99.95 else f"{value:,.0f}"


def span(interval: Sequence[float]) -> str:
    return "\N{EN DASH}".join(map(figure, interval))


def share(part: float) -> str:
    return "<0.1%" if 0 < part < 0.001 else f"{part:.1%}" if 0 < part < 0.1 else f"{part:.0%}"


def coverage(stats: Stats) -> str:
    rows, shards = counted(stats["rows"], "row"), counted(stats["shards"], "shard")
    if stats.get("sampled_share", 1) < 1:
        return f"A random sample of {rows}, from about {stats['estimated_rows']:,} in {shards}."
    return f"{rows} in {shards}{', all scanned' if 'sampled_share' in stats else ''}."


def verdict(stats: Stats) -> str:
    """Of a scan."""
    interval = f" (95% interval: {span(stats['interval'])})" if stats["interval"] else ""
    stray = f", and {figure(rate(stats['stray'], stats['words']))} are stray"
    return (
        f"{figure(stats['rate'])} spaces are missing per 10,000 words{interval}"
        f"{stray if stats['settings']['tidy'] else ''}; "
        f"{share(stats['affected'])} of rows are affected."
    )


def left_out(groups: Sequence[Stats], shown: Sequence[Stats]) -> str:
    note = f"These are {len(shown)} of {len(groups):,}, chosen as the surest to be damaged."
    return note if len(shown) < len(groups) else ""


def group_columns(groups: Sequence[Stats], tidy: bool) -> dict[str, list[str]]:
    """By title, all but the names. A column with nothing to say is left out."""
    columns = {"missing /10,000": [figure(group["rate"]) for group in groups]}
    if any(group.get("interval") for group in groups):
        columns["95% interval"] = [span(g["interval"]) if g["interval"] else "" for g in groups]
    if tidy:
        columns["stray /10,000"] = [figure(rate(g["stray"], g["words"])) for g in groups]
    for key in ("rows", "words"):
        columns[key] = [f"{group[key]:,}" for group in groups]
    for key in ("affected", "reversed", "wrong_encoding"):
        if key == "affected" or any(group[key] for group in groups):
            columns[key.replace("_", " ")] = [share(group[key]) for group in groups]
    columns["commonest rule"] = [group["rule"] or "" for group in groups]
    return columns


def group_lines(groups: Sequence[Stats], by: str | None, tidy: bool) -> list[str]:
    """Names come last, since Hebrew ones would reorder the figures after them."""
    shown = worth_showing(groups, LINES_SHOWN)
    columns = [[title, *cells] for title, cells in group_columns(shown, tidy).items()]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    names = map(visible, [by or "shard", *(group["name"] for group in shown)])
    lines = ["  ".join(cells) for cells in zip(*padded, names, strict=True)]
    return [*lines, *filter(None, [left_out(groups, shown)])]
