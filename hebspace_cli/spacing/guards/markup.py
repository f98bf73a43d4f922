"""HTML, wiki markup, BBCode and the templates of chats and messages."""

from collections.abc import Iterator

from hebspace_cli.spacing.guards.guard import (
    DIGITS,
    HEBREW,
    LATIN,
    LINE,
    LOWER,
    TEXT,
    TOKEN,
    WORD,
    Guard,
    Span,
    compiled,
)

CODE_ELEMENTS = (
    "code|pre|script|style|textarea|kbd|samp|tt|var|xmp|math"
    "|nowiki|syntaxhighlight|source(?= lang)|gallery|imagemap|timeline|score|chem|templatedata"
)
NAMESPACES = (
    "קטגוריה|תבנית|קובץ|תמונה|מדיה|משתמש|משתמשת|שיחה|פורטל|עזרה|מיוחד|טיוטה|יחידה|ביאור|קטע"
    "|מודול|ויקי[א-ת]{0,6}|Category|File|Image|Template|User"
)


def _code_elements(sketch: bytes) -> Iterator[Span]:
    """One that is never closed is a scrap of a page, and ends where a sentence begins."""
    openers = compiled(rf"<(?<!`<)(?i:({CODE_ELEMENTS})(?:\s[^<>]*+)?(?<!/)>)")
    end, unclosed = 0, set()
    while opener := openers.search(sketch, end):
        name = opener[1].lower().decode()
        closer = None
        if name not in unclosed:
            closer = compiled(rf"</(?i:{name})\s*+>").search(sketch, opener.end())
        if not closer:
            unclosed.add(name)
            closer = compiled(r" (?:[א-ת]++ ){4}").search(sketch, opener.end())
        end = closer.start() if closer else len(sketch)
        yield opener.start(), end


GUARDS = (
    Guard(
        "html-tag",
        "A tag with its attributes, a comment, or a chat template's `<|token|>`",
        "<!-- שלום,עולם -->",
        TEXT,
        (("<", LATIN + HEBREW + "/!?|%"),),
        r"<(?:!--(?s:.*?)(?:-->|\Z)|\?php(?s:.*?)(?:\?>|\Z)"
        r"""|[/?|!%]?[A-Za-z](?:(?:[^<>=א-ת]++|=\s*+(?:"[^"]*+"|'[^']*+'|[^\s<>]*+)|[א-ת]++(?==)){0,99}+>"""
        r"""|[^<>\n]{0,500}+>)"""
        r"|[/|%]?[א-ת][^\s<>]*+(?: [^<>=\n]*+=[^<>\n]*+)?>|%[^<>]*+>)",
    ),
    Guard(
        "code-element",
        "What `<code>`, `<pre>`, `<script>`, `<textarea>`, `<math>`, `<nowiki>` and their kin hold",
        "<pre>שלום,עולם</pre>",
        TEXT,
        (("<", "cpstkvxmngiCPSTKVXMNGI", "orctebamyihORCTEBAMYIH"),),
        _code_elements,
    ),
    Guard(
        "wiki-link",
        "The target and options of a wiki link, and letters that trail it; its label is prose",
        "[[חיפה(עיר בצפון)|העיר]]",
        LINE,
        (("[", "["),),
        r"\[\[(?::?(?:קטגוריה|Category):[^\[\]\n]*+|[^\[\]\n]*\|(?:[\dx]++פיקסלים)?|[^\[\]\n]*+)"
        r"|\|[\dx]++פיקסלים|\]\][א-ת]",
    ),
    Guard(
        "wiki-namespace",
        "A page's name after its namespace",
        "קטגוריה:סופרים ישראלים",
        TOKEN,
        (("התץשלדרטןףעיeyr", ":", WORD + "\"'("),),
        rf"(?<![\wא-ת])[והבלמש]{{0,2}}(?:{NAMESPACES}):[^\s,.|\[\]<>]++",
    ),
    Guard(
        "wiki-line",
        "A template's parameter on a line of its own, and a table's header row",
        "| מקום = חיפה,ישראל וסביבתה",
        LINE,
        (("\n", "|!"), ("\n ", " ", "|")),
        r"\A(?: *+\|[^|=]++=.*+(?<!\|)(?<!\| )|!.*!!.*)",
    ),
    Guard(
        "bbcode",
        "A tag in square brackets, as forums and chat templates have, and its edges",
        "[quote=דנה כהן]זה לא נכון[/quote]",
        LINE,
        (("[", LATIN + "/*"), (HEBREW, "=")),
        r"\[(?:/[\wא-ת]++|[A-Za-z*]\w*+|[\wא-ת]++(?: [\wא-ת-]++)?=[^\[\]\n]*+)\]",
        edges=True,
    ),
    Guard(
        "bbcode-code",
        "What `[code]`, `[img]` and a bare `[url]` hold",
        "[code]שלום,עולם ומלואו[/code]",
        TEXT,
        (("[", "/", LATIN),),
        r"\[(?i:(code|php|html|img|url|email|noparse)(?:(?<=code)=\w++)?\]"
        r"(?:[^\[]++|\[(?!/?\1\b))*+\[/\1\])",
    ),
    Guard(
        "square-brackets",
        "One token in square brackets, such as a label, an index or a character class, "
        "and its edges",
        "רשימה[אינדקס,אחר]",
        TOKEN,
        (("[",),),
        r"\[(?![\d.…]++\])[^\s\[\]|]++\](?![(\[])",
        edges=True,
    ),
    Guard(
        "placeholder",
        "A format field or variable, such as `%(name)s`, `%s` or `$name`, and its edges",
        "נותרו $countימים",
        TOKEN,
        (("%", LOWER + DIGITS + HEBREW + "(@"), ("$", WORD + "("), ("*", "|")),
        r"%(?<!\d%)(?:\([^()%]*+\)|\d\$)?[\d.]{0,4}[lhz]{0,2}[sdiufrx@]"
        r"|%(?<!\d%)[\wא-ת][\wא-ת.]*+%|%(?<![\d%]%)[1-9](?=[א-ת])|\*\|[^|]++\|\*"
        r"|\$(?<!\d\$)(?:[A-Za-zא-ת_][\wא-ת]*+|\([^()]*+\))",
        edges=True,
    ),
    Guard(
        "emoji-shortcode",
        "An emoji's name between colons, and its edges",
        "איזה יופי :חיוך: תודה",
        TOKEN,
        ((":", LOWER + "+-"), ("\n<(", ":", HEBREW), (WORD, ":", " \n\t:.,!?)")),
        r":(?:(?![\d-]++:)[a-z0-9_+-]++|-1|(?<![\wא-ת]:)[\wא-ת-]++|[\wא-ת-]++(?=:(?![\wא-ת\"]))):(?!//)",
        edges=True,
    ),
)
