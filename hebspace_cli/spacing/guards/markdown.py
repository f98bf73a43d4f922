"""Markdown's code, links and front matter. The text of a link is prose."""

from collections.abc import Iterator

from hebspace_cli.runtime.kernels import helper
from hebspace_cli.spacing.guards.guard import ENCODING, LINE, TEXT, Guard, Span, compiled
from hebspace_cli.spacing.marks import byte_at, run_end
from hebspace_cli.text.symbols import SPACE, Symbols

TICKS = "„`".encode(ENCODING)
LABEL = r"\[[^\[\]\n]*+\]"
# Scraped pages indent their prose too.
PARAGRAPH_WORDS, SIGNS_OF_CODE, TAB = 14, tuple(b"={};"), ord("\t")
# A backtick after one of these letters is a geresh.
CODE_SPAN = (
    r"[`„](?<![`„\\גזצץח].)(?![`„])(?<![א-ת]`(?=[\s,.)]))"
    r"(?:(?<=`)(?:[^`„\n]++|„(?![`„])|\n(?! *+\n))++`"
    r"|(?<=„)(?:[^„\n]++|\n(?! *+\n))++„(?![`„]))"
)


def _fences(sketch: bytes) -> Iterator[Span]:
    """A block that is never closed runs to the end, unless it opened within a line."""
    start, is_block, tilde, length, indent = -1, False, False, 0, 0
    for fence in compiled("„[„`]++|~~~++").finditer(sketch):
        at, end = fence.span()
        marks = fence[0]
        size = len(marks) + marks.count(TICKS[0])
        lead = sketch[max(at - 40, 0) : at].rpartition(b"\n")[2]
        rest = sketch[end : end + 200].partition(b"\n")[0]
        if start < 0:
            tilde, length, indent = marks[0] not in TICKS, size, len(lead)
            is_block = not lead.strip(b" \t>*+-.)0123456789")
            is_block &= tilde or not any(tick in rest for tick in TICKS)
            start = at if is_block or not tilde else -1
        elif tilde == (marks[0] not in TICKS) and size >= length:
            alone = not (lead.strip(b" \t>") or rest.strip()) and len(lead) <= indent + 3
            if alone or not is_block:
                yield start, end
                start = -1
    if start >= 0 and is_block:
        yield start, len(sketch)


def _indented_blocks(sketch: bytes) -> Iterator[Span]:
    """Indented lines after a blank one, unless they go on with a list or with HTML."""
    indented = r"(?: {4}| {0,3}\t)"
    blocks = rf"\n(?:[ \t]*+|#.*+)\n((?:{indented}.*+(?:\n[ \t]*+(?=\n))*+\n?)++)"
    for block in compiled(blocks).finditer(b"\n\n" + sketch):
        start, end = block.start(1) - 2, block.end(1) - 2
        above = sketch[max(start - 1000, 0) : start].rstrip().rpartition(b"\n")[2]
        in_html = above.endswith(b">") and above.lstrip().startswith(b"<")
        in_list = compiled(r" *(?:[-*+]|\d+[.)]) |  +\S").match(above)
        deeper = sketch[start : start + 6].expandtabs(4).startswith(b" " * 6)
        last_line = sketch[start : end - 1].rpartition(b"\n")[2]
        # At the head of a text, only a blank line after it tells code from a first-line indent.
        set_off = start > 0 or (end < len(sketch) and not last_line.strip())
        if set_off and not in_html and (deeper or not in_list):
            yield start, end


@helper
def looks_like_code(symbols: Symbols, start: int, end: int) -> bool:
    """Whether a line is indented as a block's lines are, and is no paragraph."""
    codes, first = symbols.codes, run_end(symbols.codes, start, 1 << SPACE)
    indented, signs, words = first - start >= 4, False, 0
    for at in range(start, first):
        indented |= byte_at(symbols, at) == TAB
    for at in range(first, end if indented else first):
        signs |= byte_at(symbols, at) in SIGNS_OF_CODE
        words += (codes[at] == SPACE) & (codes[at - 1] != SPACE)
    return indented and (signs or words < PARAGRAPH_WORDS)


def _references(sketch: bytes) -> list[Span]:
    """Each definition of a link, and each use of its label."""
    definition = rf"""^[ >]*+({LABEL}):[ \t]*+\n?[ \t]*+(?:<.*>|\S++)(?:\s++["'(].*["')])? *$"""
    labels, spans = set(), []
    for match in compiled(definition).finditer(sketch):
        if not match[1].startswith(b"[^"):  # a footnote's text is prose
            labels.add(b" ".join(match[1].lower().split()))
            spans.append(match.span())
    for match in compiled(LABEL).finditer(sketch) if labels else ():
        if b" ".join(match[0].lower().split()) in labels:
            spans.append(match.span())
    return sorted(spans)


GUARDS = (
    Guard(
        "fenced-code",
        "A block between three backticks or tildes",
        "~~~\nשלום,עולם\n~~~",
        TEXT,
        (("„", "„`"), ("~", "~", "~")),
        _fences,
    ),
    Guard(
        "inline-code", "Code between backticks", "הריצו `הדפס,עכשיו`", TEXT, (("`„",),), CODE_SPAN
    ),
    Guard(
        "indented-code",
        "A block indented by four spaces or a tab, after a blank line",
        "למשל:\n\n    שלום,עולם",
        TEXT,
        (("\n", "\t"), ("\n", " ", " \t")),
        _indented_blocks,
        indented=True,
    ),
    Guard(
        "front-matter",
        "YAML or TOML at the head of a document",
        "---\ntags: בית,גינה ועוד\n---",
        TEXT,
        (("\n", "-+", "-+"),),
        r"\A(---|\+\+\+) *+\n(?=[^\s:=]++ ?[:=]|#)(?:.*+\n)*?(?:\1|\.\.\.) *$",
    ),
    Guard(
        "markdown-link",
        "The brackets, target, title and label of a link, an image or a footnote",
        'ראו ![תרשים זרימה](flow "תרשים,ראשון")',
        LINE,
        (("]", "(["), ("!", "["), ("[", "^")),
        r"""\]\((?:(?:<[^<>\n]*+>|[^\s()]*+)(?: ++(?:"[^"\n]*+"|'[^'\n]*+'))? *+\)"""
        r"""|(?:[^()\n]++|\([^()\n]*+\))*+\)|[^\s\]]*+)\[?"""
        rf"|\]\[[^\[\]\n]*+(?=\])|!(?=\[).|\[\^[^\[\]\n]*+\]:?.?|{LABEL}\[\]",
    ),
    Guard(
        "link-reference",
        "A link's definition, and each use of its label",
        "ראו [מדריך קצר,למתחילים]\n\n[מדריך קצר,למתחילים]: guide",
        TEXT,
        (("]", ":"),),
        _references,
    ),
)
