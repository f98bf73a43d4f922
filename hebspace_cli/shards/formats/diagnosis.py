"""Naming what a file is when it is not what the user took it for, and the way out."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from typing import Any

from hebspace_cli.shards.files.failures import Unreadable
from hebspace_cli.shards.formats.batches import Reading

HEAD_BYTES = 1024
COMPRESSED = "compressed with {0}; give the file that extension, or pipe it through `{0} -dc`"
# What a file's first bytes show it to be. Read as text, a container's lengths would go stale.
OTHER_FORMATS = {
    rb"\x1f\x8b\x08": COMPRESSED.format("gzip"),
    rb"\x28\xb5\x2f\xfd": COMPRESSED.format("zstd"),
    rb"BZh[1-9]1AY&SY": COMPRESSED.format("bzip2"),
    rb"\xfd7zXZ\0": COMPRESSED.format("xz"),
    rb"\x04\x22\x4d\x18": "compressed with lz4; pipe it through `lz4 -dc`",
    rb"PAR1\x15": "holds Parquet; pass --format parquet",
    rb"ARROW1\0|FEA1\0|\xff{4}..\0\0": "holds Arrow; pass --format arrow",
    rb".{257}ustar(?:\0|  \0)": "a tar archive; unpack it, and give the folder",
    rb"PK\x03\x04|PK\x05\x06": "a zip archive or an Office file; unpack it, or export its text",
    rb"7z\xbc\xaf|Rar!\x1a|!<arch>\n|07070[127][0-9A-F]{70}": "an archive; unpack it",
    rb"WARC/\d+\.\d+\r?\n": "a WARC archive; read it with datatrove's WarcReader and FixSpaces",
    rb"%PDF-\d|\{\\rtf1|\xd0\xcf\x11\xe0": "a PDF, RTF or Office file; export its text",
    rb"SQLite format 3\0|Obj\x01": "a database or Avro file; export it as Parquet or JSONL",
}
OTHER_FORMAT = re.compile(b"|".join(b"(%s)" % magic for magic in OTHER_FORMATS), re.DOTALL)
CONTROLS = bytes(set(range(32)) - set(b"\t\n\v\f\r\x1b"))
UTF_32 = re.compile(rb"\xff\xfe\0\0|\0\0\xfe\xff")
UTF_16 = re.compile(rb"\xff\xfe|\xfe\xff|([^\0][\0\5]){4}|([\0\5][^\0]){4}")
WINDOWS_1255 = re.compile(rb"[\xe0-\xfa]{3}")  # three letters; UTF-8 never has these in a row
ARRAY_OF_OBJECTS = re.compile(rb'\[\s*\{\s*"')
OBJECT_START = re.compile(rb'\{[ \t]*"')
NO_FIELDS = "its rows have no fields to group by; leave out --by"
ARRAY_ADVICE = "a JSON array, not one object a line; convert it with `jq -c '.[]'`"


def content(block: bytes) -> bytes:
    """From the first character that is not blank."""
    return block.removeprefix(BOM_UTF8).lstrip()


def refuse_other_formats(head: bytes, format: str | None, reading: Reading) -> None:
    """Stop at once if a file's first bytes show that it is not the text it was taken for."""
    if found := OTHER_FORMAT.match(head):
        raise Unreadable(list(OTHER_FORMATS.values())[(found.lastindex or 0) - 1])
    if reading.encoding.startswith(("utf-16", "utf-32")):
        return
    is_json = format == "jsonl" or b"{\0" in head[:8]
    if UTF_32.match(head) or UTF_16.match(head):
        raise wrong_encoding("UTF-32" if UTF_32.match(head) else "UTF-16", is_json)
    # JSONL is safe, since a row that is not JSON is never changed.
    if not reading.format and not is_json and _is_binary(head[: 8 * HEAD_BYTES], format, reading):
        raise Unreadable(
            "holds binary data; convert it to JSONL or Parquet, or pass --format text if it is text"
        )


def _is_binary(head: bytes, format: str | None, reading: Reading) -> bool:
    """Scraped text may hold a stray NUL or a broken character, but seldom both, or many."""
    controls = len(head) - len(head.translate(None, CONTROLS))
    if controls >= max(4, len(head) // 100):
        return True
    text = head.decode(reading.encoding, "replace")
    if b"\0" in head and "\ufffd" in text[:-1]:
        return True
    return not format and text.startswith("\ufffd") and not WINDOWS_1255.search(head)


def refuse_windows_1255(head: bytes, is_json: bool) -> None:
    if WINDOWS_1255.search(head):
        raise wrong_encoding("Windows-1255", is_json)


def refuse_array(head: bytes, is_json: bool) -> None:
    if not ARRAY_OF_OBJECTS.match(start := content(head)):
        return
    # In JSONL, an array that ends on its own line may be one bad row among good ones.
    if not (is_json and start.partition(b"\n")[0].rstrip().endswith(b"]")):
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
        return Unreadable("looks like CSV or TSV; pass --format csv with --field COLUMN")
    return Unreadable("no line is a JSON object; pass --format text, or --format csv for a table")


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
