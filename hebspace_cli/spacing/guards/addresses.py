"""Addresses and names that work only as written."""

from hebspace_cli.spacing.guards.guard import LATIN, TOKEN, WORD, Guard, runs_with

# Not the markup that may surround an address, nor a bracket that ends a clause.
UNMARKED = r'(?:[^\s<>"\[\]{}|`„:)]|\)(?![,.;!?]++[א-ת]))'
HEBREW_DOMAINS = "ישראל|קום|נט|אורג|אינפו|איל|גוב|קו(?=[.]אי)|טיוי|(?:איי|אי)(?=[.](?:איי|או))"

GUARDS = (
    Guard(
        "url",
        "A web address, with its Hebrew path and query",
        "www.ספרים.חדשים",
        TOKEN,
        ((":", "/", "/"), ("wW", "wW", "."), ("t", "o", ":")),
        r"(?:://|\b(?i:www)\.|\bmailto:)"
        r'(?:[^\s<>"`\[\]()]|(?<=[א-ת])"(?=[א-ת])|\([^\s()<>"]*+\)?|\[[^\s\[\]<>"/]*+\])*+',
    ),
    Guard(
        "email",
        "An e-mail address or a handle",
        "דנה.כהן@דואר",
        TOKEN,
        (("@", WORD),),
        runs_with(r"[\wא-ת׳'.+%@-]", r"@[\wא-ת]"),
    ),
    Guard(
        "hashtag", "A hashtag", "#בחירות2026", TOKEN, (("#", WORD),), r"""#[\wא-ת][\wא-ת'"׳״”]*"""
    ),
    Guard(
        "file-name",
        "A name that ends in an extension or a Latin domain, and any path after it",
        "דוח.סופי.pdf",
        TOKEN,
        ((WORD + ")'׳", ".", LATIN),),
        rf"(?P<span>{UNMARKED}+\.(?!(?!(?:Com|Net|Org|Co)\b)[A-Z][a-z])[A-Za-z][A-Za-z0-9]{{0,7}}\b(?!://)"
        rf"(?:[/?#:]{UNMARKED}*)*)"
        rf"|{UNMARKED}++",
    ),
    Guard(
        "path",
        "A path with slashes, or anything with a backslash or a percent escape",
        "/home/מסמכים.ישנים/דוח",
        TOKEN,
        (("/",), ("\\",), ("%", "23D", "0279CF")),
        rf"(?=[(']?(?:[~.]{{1,2}}/[\wא-ת]|/\w|/[א-ת][\wא-ת.,-]*+/)"
        rf"|{UNMARKED}*?(?:\\|%(?:2[0CF]|D7))"
        rf"|(?={UNMARKED}*?(?:[A-Za-z]/|/[A-Za-z]))(?:(?!/){UNMARKED})*+/{UNMARKED}*?/)"
        rf"(?P<span>{UNMARKED}++)|{UNMARKED}++",
    ),
    Guard(
        "hebrew-domain",
        "A domain or dotted brand written in Hebrew",
        "קניתי באתר אמזון.קום אתמול",
        TOKEN,
        ((".", "י", "ש"), (".", "קאג", "וי"), (".", "נט", "טי")),
        rf"(?P<span>[\wא-ת'׳.-]*[\wא-ת'׳]\.(?:{HEBREW_DOMAINS})(?![א-ת])(?:/{UNMARKED}*)?)"
        r"|[\wא-ת'׳.-]++",
    ),
)
