"""Code, data and formulas that nothing fences off."""

from collections.abc import Iterator

from hebspace_cli.spacing.guards.guard import (
    DIGITS,
    HEBREW,
    LATIN,
    LINE,
    TEXT,
    TOKEN,
    WORD,
    Guard,
    Span,
    compiled,
    runs_with,
)

QUOTES = "\"'"
STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
VALUE = rf"(?:[rbfu]{{0,2}}{STRING}|[\w.-]++)"
ITEM = rf"[\[{{(\s]*+{VALUE}?+[\]}})\s]*+"
ITEMS = rf"(?:{ITEM}[,:])*+{ITEM}"  # after a list's bracket
NAME = r"[A-Za-zא-ת_$][\wא-ת.]*+"
KEYWORDS = (
    "def|class|return|yield|import|from|const|let|var|function|if|elif|else|for|while|print|echo"
    "|printf|assert|raise|throw|case|public|private|export|set|SELECT|INSERT|UPDATE|DELETE|CREATE"
    "|lambda|ALTER|FROM|WHERE|ORDER BY|GROUP BY|VALUES|JOIN|SET|AND|OR|select|where"
)
STATEMENT = (
    rf"\s*+(?:(?:{KEYWORDS})[ (]|={NAME}\(|[a-z-]++:[^ ]*; *+\Z|\$ |>>> "
    rf"|{NAME}(?:\[[^\[\]]*+\])? *+[-+*/:]?= *+\S"
    rf"|{NAME}\((?:[^ ]|(?<=,) )*\)[;:]? *+\Z)"
)
OPERATOR = (
    r"""[=&)](?:(?<=[^=][=!+]=)=? ?[\wא-ת("]|(?<==)>|(?<=&)&"""
    r"""|(?<=\)) *+\{|(?<=[\w"]\)); *+\Z)"""
)
# A comment, or strings and little else.
NO_PROSE = (
    rf"[ \t]*+(?:/[/*].{{0,300}}\Z"
    rf"|(?:(?:- )?[a-z_][\w.-]*+:? *+{STRING}[,;]?|{STRING} *+(?:,|: *+{VALUE},?)"
    rf"|(?<=[ \t]{{2}}){STRING}) *+\Z)"
)
PARTS = rf"(?<![א-ת\\]){STRING}|\s(?:#|//|/\*).{{0,200}}|(?P<prose>[א-ת][,.]? [א-ת]++[,.]? [א-ת])"
VERBATIM = "equation|align|gather|multline|eqnarray|math|displaymath|verbatim|lstlisting|minted"


def _code_line(line: bytes) -> Iterator[Span]:
    """A line is code if it has code's syntax and, outside strings and comments, no sentence."""
    if compiled(NO_PROSE).match(line):
        yield 0, len(line)
    elif compiled(STATEMENT).match(line) or compiled(OPERATOR).search(line):
        sentences = (part["prose"] for part in compiled(PARTS).finditer(line))
        if not any(sentences):
            yield 0, len(line)


def _braces(sketch: bytes) -> Iterator[Span]:
    """Nested pairs, less the braces of a wiki table and those inside JSON's strings."""
    marks = r"""\{|\}|"(?<=[{\[,:\s]")(?:[^"\\\n]|\\.)*+"(?=\s*+[,:\]}])"""
    opened: list[int] = []
    inner: list[Span] = []  # pairs inside a brace that may never close
    for mark in compiled(marks).finditer(sketch):
        at = mark.start()
        if mark[0] == b"{":
            if sketch[at + 1 : at + 2] != b"|" or sketch[at - 1 : at] == b"{":
                opened.append(at)
        elif mark[0] == b"}" and opened:
            ends_table = sketch[at - 2 : at] == b"\n|" and sketch[at + 1 : at + 2] != b"}"
            if not ends_table:
                inner.append((opened.pop(), at + 1))
                if not opened:
                    yield inner[-1]
                    inner.clear()
    end = 0
    for at in opened:  # cut short
        if at >= end and sketch[at + 1 : at + 2] in (b"{", b'"', b"'"):
            end = sketch.find(b"\n", at) % (len(sketch) + 1)
            inner.append((at, end))
    yield from sorted(inner)


GUARDS = (
    Guard(
        "braces",
        "All between braces: JSON, wiki templates, placeholders, LaTeX arguments, blocks of code",
        "יש לך {כמות,מספר} הודעות",
        TEXT,
        (("{",),),
        _braces,
    ),
    Guard(
        "string",
        "A quoted string that is assigned, passed, listed or given to a command's option",
        "הביטוי x = 'שלום,עולם ומלואו' שומר את הטקסט",
        LINE,
        (
            ("=[rbfu", QUOTES),
            ("=[>", " ", QUOTES),
            ("[", DIGITS + "[({-tfnTFN"),
            (LATIN, "(", QUOTES),
            (QUOTES, ",:;", QUOTES),
            (LATIN, " ", QUOTES),
        ),
        rf"""[=\[("'-](?:(?<=[\s-]-)[A-Za-z][A-Za-z-]{{0,30}}+ {STRING}"""
        r"|(?:(?<==)>?|(?<=\w\()) *+"
        rf"(?:{VALUE} *+[,:+] *+)*+(?:[rbfu]{{0,2}}{STRING})?|(?<=\[){ITEMS}"
        r"""|(?<![א-ת\\].)(?:(?<=")(?:[^"\\]|\\.)*+"|(?<=')(?:[^'\\]|\\.)*+')"""
        rf"(?:[,:;]{STRING})++)",
    ),
    Guard(
        "long-string",
        "A string, a list or a query that may run over several lines",
        'x = """\nשלום,עולם ומלואו\n"""',
        TEXT,
        (('"', '"', '"'), ("”", "'", "\n "), ("[", "\n "), ("= (", "`"), ("C", "T", "\n ")),
        r'["”=(\[S](?:(?<=")""(?:[^"]++|"(?!""))*+"""|(?<=”)\' ?\n(?:[^”]++|”(?!\'))*+”\''
        r"|(?<=[=(]) ?`[^`]*+`(?=[;),])"
        r"|(?<=S)ELECT\s(?s:(?!SELECT|\n\n).){1,1000}?\sFROM\s++\S++"
        rf"|(?<=\[) *+\n{ITEMS})",
    ),
    Guard(
        "code-line",
        "A line with the syntax of code, SQL or a shell, and no sentence outside its strings",
        "תוצאה = חשב(מרחק,זמן)",
        LINE,
        (
            ("=",),
            (")", ";:\n{"),
            (")", " ", "\n{"),
            ("&", "&"),
            ("\n\t", LATIN + QUOTES + "$>/-"),
            ("\n ", " ", LATIN + QUOTES + "$>/-"),
        ),
        _code_line,
    ),
    Guard(
        "call",
        "The arguments of a function with a Latin name, and a query within a sentence",
        "הפונקציה f(מרחק,זמן) מחזירה את המהירות",
        LINE,
        ((LATIN + "_", "("), ("c", "t", " ")),
        r"\((?<=[A-Za-z_]\()(?:[^()\n]++|\([^()\n]*+\))*+\)"
        r"|select (?:(?!select).){1,300}? from \S++",
    ),
    Guard(
        "identifier",
        "A name with an underscore, or an attribute of `self` or `this`",
        "דוח_שנתי2020",
        TOKEN,
        ((WORD, "_", WORD), ("li", "fs", ".")),
        runs_with(r"[\wא-ת.]", r"[A-Za-z0-9א-ת]_++[\wא-ת]|\b(?:self|this)\.(?=[א-ת])"),
    ),
    Guard(
        "assignment",
        "A `key=value` with no space in it",
        "הריצו עם --שמות=דנה,יוסי ואז המתינו לסיום",
        TOKEN,
        ((WORD, "=", WORD),),
        r"(?P<span>[\wא-ת.]++=[\wא-ת][^\s<>\[\]|]*+)|[\wא-ת.]++",
    ),
    Guard(
        "regex",
        "A regular expression",
        "התבנית (?:שלום|היי) מוצאת ברכות",
        TOKEN,
        (("(", "?."), ("^", "(["), ("$",), ("א", "-", "ת"), (".", "*+", "?)"), (HEBREW, "|")),
        runs_with(
            r"\S",
            r"\(\?[:=!<P]|\^[(\[]|[)\]*+]\$|\[א-ת|\(\.[*+]|\.[*+][?)]|\([א-ת]++\||\A/?\^\S*\$",
        ),
    ),
    Guard(
        "math",
        "A formula in LaTeX's delimiters or environments",
        "המהירות היא $v \\cdot מרחק,זמן$ בערך",
        TEXT,
        (("$",), ("\\", "[(b")),
        r"\$\$[^$]++\$\$|\$(?<![\d\\]\$)(?![\s$])[^$\n]++(?<!\s)\$(?!\d)"
        r"|\\(?<!\\\\)(?:\[(?:[^\\]++|\\[^\[\]])*+\\\]|\((?:[^\\]++|\\[^()])*+\\\))"
        rf"|\\begin\{{((?:{VERBATIM})\*?)\}}(?s:.*?)(?:\\end\{{\1\}}|\Z)",
    ),
)
