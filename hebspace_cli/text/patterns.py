"""Hebrew words and sentences as regular expressions, for code that works on Python strings."""

import re

_LETTERS = (
    "\N{HEBREW LETTER ALEF}-\N{HEBREW LETTER TAV}"
    # Presentation forms, less the mark and the plus sign among them.
    "\N{HEBREW LETTER YOD WITH HIRIQ}"
    "\N{HEBREW LIGATURE YIDDISH YOD YOD PATAH}-\N{HEBREW LETTER WIDE TAV}"
    "\N{HEBREW LETTER SHIN WITH SHIN DOT}-\N{HEBREW LIGATURE ALEF LAMED}"
)
_MARKS = (
    "\N{HEBREW ACCENT ETNAHTA}-\N{HEBREW POINT METEG}\N{HEBREW POINT RAFE}"
    "\N{HEBREW POINT SHIN DOT}\N{HEBREW POINT SIN DOT}"
    "\N{HEBREW MARK UPPER DOT}\N{HEBREW MARK LOWER DOT}\N{HEBREW POINT QAMATS QATAN}"
    "\N{HEBREW POINT JUDEO-SPANISH VARIKA}"
)
_GERESH = "\N{HEBREW PUNCTUATION GERESH}'`\N{ACUTE ACCENT}\N{RIGHT SINGLE QUOTATION MARK}"

LETTER = f"[{_LETTERS}]"
MARK = f"[{_MARKS}]"
GERESH = f"[{_GERESH}]"
WORD_END = f"[{_LETTERS}{_MARKS}{_GERESH}]"
WORD = re.compile(f"{LETTER}[{_LETTERS}{_MARKS}]*")
# A letter that a model may put a space before. A geresh that opens a quotation does not count.
GAP = re.compile(f"(?:(?<={LETTER}|{MARK})|(?<=(?:{LETTER}|{MARK}){GERESH})){LETTER}")

# A period after a lone letter or digit is an initial, an abbreviation or a list number.
SENTENCE_BREAK = re.compile(r"(?<=[.!?\N{HORIZONTAL ELLIPSIS}])(?<!\b\w\.)\s+|[\r\n]\s*")
