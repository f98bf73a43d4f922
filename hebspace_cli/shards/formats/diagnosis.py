"""Naming what a file is when it is not what the user took it for, and the way out."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from typing import Any

from hebspace_cli.shards.files.failures import Unreadable

ARCHIVES = {
    "gzip": re.compile(rb"\x1f\x8b\x08"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd"),
    "bzip2": re.compile(rb"BZh[1-9]1AY&SY"),
    "xz": re.compile(rb"\xfd7zXZ\0"),
}
PARQUET = re.compile(rb"PAR1\x15")
UTF_32 = re.compile(rb"\xff\xfe\0\0|\0\0\xfe\xff")
UTF_16 = re.compile(rb"\xff\xfe|\xfe\xff|([^\0][\0\5]){4}|([\0\5][^\0]){4}")
WINDOWS_1255 = re.compile(
    rb"[\xe0-\xfa]{3}"
)  # three Hebrew letters; UTF-8 never has these in a row
ARRAY_OF_OBJECTS = re.compile(rb'\[\s*\{\s*"')
OBJECT_START = re.compile(rb'\{[ \t]*"')
CSV_ADVICE = (
    "CSV and TSV are not read, since commas would get spaces; convert it to JSONL or Parquet"
)
NO_FIELDS = "its rows have no fields to group by; leave out --by"
ARRAY_ADVICE = "a JSON array, not one object a line; convert it with `jq -c '.[]'`"


def content(block: bytes) -> bytes:
    """From the first character that is not blank."""
    return block.removeprefix(BOM_UTF8).lstrip()


def refuse_other_formats(head: bytes, is_json: bool) -> None:
    """Stop at once if a file's first bytes show that reading on is useless."""
    for codec, magic in ARCHIVES.items():
        if magic.match(head):
            raise Unreadable(
                f"compressed with {codec}; give the file that extension, "
                f"or pipe it through `{codec} -dc`"
            )
    if head.startswith(b"PK\3\4"):
        raise Unreadable("a zip archive or an Office file; unpack it, or export its text")
    if PARQUET.match(head):
        raise Unreadable("holds Parquet; pass --format parquet")
    if UTF_32.match(head) or UTF_16.match(head):
        raise wrong_encoding("UTF-32" if UTF_32.match(head) else "UTF-16", is_json)


def refuse_array(head: bytes, is_json: bool) -> None:
    start = content(head)
    # In JSONL, an array that ends on its own line may be one bad row among good ones.
    one_row = is_json and start.partition(b"\n")[0].rstrip().endswith(b"]")
    if ARRAY_OF_OBJECTS.match(start) and not one_row:
        raise Unreadable(ARRAY_ADVICE)


def wrong_encoding(name: str, is_json: bool) -> Unreadable:
    way_out = f"pass --encoding {name.lower()}"
    if is_json:
        way_out = f"convert it with `iconv -f {name} -t UTF-8`"
    return Unreadable(f"looks like {name}, not UTF-8; {way_out}")


def why_no_json(head: bytes, first_cause: str) -> Unreadable:
    first_line = content(head).partition(b"\n")[0].rstrip()
    if first_line.startswith(b"["):
        return Unreadable(ARRAY_ADVICE)
    if first_line == b"{":
        return Unreadable("JSON spread over several lines; put one object on each with `jq -c .`")
    if first_line.startswith(b"{"):
        if re.search(rb"\}\r\{", first_line):
            return Unreadable("its lines end with CR alone; convert it with `tr '\\r' '\\n'`")
        return Unreadable(f"no row can be read ({first_cause}); JSONL has one object a line")
    if re.fullmatch(rb'"?[\w. -]*"?([,;\t]"?[\w.-]+"?)+', first_line[:1000]):
        return Unreadable(f"looks like CSV. {CSV_ADVICE}")
    return Unreadable(
        "no line is a JSON object; for plain text pass --format text, "
        "and convert CSV to JSONL or Parquet"
    )


def missing_fields(missing: Sequence[str], others: Sequence[str]) -> Unreadable:
    names = ", ".join(name[:60] for name in list(dict.fromkeys(others))[:20])
    hint = f" (there is text in: {names})" if names else ""
    return Unreadable(
        f"no row has text in the field {' or '.join(map(repr, missing))}; "
        f"name the right one with --field{hint}"
    )


def json_objects(block: bytes) -> Iterator[tuple[int, dict[str, Any]]]:
    """The lines that are JSON objects, each with the position where it starts."""
    position = 0
    while found := OBJECT_START.search(block, position):
        start = block.rfind(b"\n", 0, found.start()) + 1
        position = block.find(b"\n", found.end()) + 1 or len(block)
        try:
            value = json.loads(block[start:position], parse_int=float)
        except (ValueError, RecursionError):
            continue
        if isinstance(value, dict):
            yield start, value


def text_paths(row: dict[str, Any]) -> Iterator[str]:
    """The values of `--field` that would reach a string of this row."""
    waiting = list(row.items())
    for path, value in waiting:
        if isinstance(value, str):
            yield path
        elif isinstance(value, list):
            waiting.extend((path, item) for item in value[:3])
        elif isinstance(value, dict):
            waiting.extend((f"{path}.{key}", item) for key, item in value.items())
