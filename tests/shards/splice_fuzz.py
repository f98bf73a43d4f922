"""Random JSONL, sound and broken, through the splicer and through `json.loads`.

The tests run a few seeds. For longer: python tests/shards/splice_fuzz.py SECONDS
"""

import json
import os
import random
import sys
import time
from codecs import BOM_UTF8

FIELDS = ("text", "a.text", "a.a.b", "שם")
KEYS = ("text", "text", "a", "a", "b", "שם", "a.text", "tex", "texts", "", "t" * 40)
CHARACTERS = 'אבגם  az1.,"\\/\n\t\b\0\x7f\x85\u05b8\u07ff\u0800\u2028\ufeff\uffff😀\U0010ffff'
CHARACTERS += "\ud83d\ude00\udbff\udc00"
SCALARS = ("0", "-0", "1.10", "1E5", "-2.5e-3", "12345678901234567890123", "true", "false", "null")
SCALARS += ("NaN", "Infinity", "-Infinity")
NOISE = [bytes([byte]) for byte in b'{}[]",:\\ue.-+019 \t\r\n\0\x0c\x80\xbf\xc0\xd7\xe0\xf4\xff']
NOISE += [b"\\u", b"\\ud83d", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xe0\x9f\x80", BOM_UTF8]


class Pairs(list):
    """An object, with any duplicate keys."""


def spell_string(rng, text):
    escaping = rng.choice((0, 0, 0.3, 1))
    parts = []
    for character in text:
        escaped = rng.random() < escaping or "\ud800" <= character <= "\udfff"
        part = json.dumps(character, ensure_ascii=escaped)[1:-1]
        if escaped and len(part) <= 2 and rng.random() < 0.5:
            part = "\\/" if character == "/" else f"\\u{ord(character):04X}"
        parts.append(part)
    return f'"{"".join(parts)}"'


def spell_value(rng, depth, kind=None):
    kind = kind or rng.choice("ssscol" if depth < 4 else "sc")
    if kind == "s":
        # Long runs of letters are read many bytes at a time.
        letters = rng.choice((CHARACTERS, CHARACTERS + "אבג a" * 40))
        size = rng.randrange(9 if letters == CHARACTERS else 70)
        return spell_string(rng, rng.choices(letters, k=size))
    if kind == "c":
        return rng.choice(SCALARS)
    gap = rng.choice(("", "", " ", "\t\r "))
    items = [spell_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    if kind == "l":
        return f"[{gap}{f'{gap},{gap}'.join(items)}{gap}]"
    members = (f"{spell_string(rng, rng.choice(KEYS))}{gap}:{gap}{item}" for item in items)
    return f"{gap}{{{gap}{f',{gap}'.join(members)}{gap}}}{gap}"


def random_block(rng):
    lines = []
    for _ in range(rng.randrange(1, 20)):
        line = bytearray(spell_value(rng, 0, rng.choice("oooooooolsc")).encode())
        for _ in range(rng.choice((0, 0, 1, 1, 3))):
            at = rng.randint(0, len(line))
            line[at : at + rng.choice((0, 1, 1, 999))] = rng.choice((b"", rng.choice(NOISE)))
        lines.append(rng.choice((b"", b"", b"", BOM_UTF8)) + line + rng.choice((b"", b"\r")))
    return b"\n".join(lines) + rng.choice((b"", b"\n"))


def parse(line):
    """The row as `json.loads` reads it, or `None` if it is not an object."""
    try:
        keep = dict.fromkeys(("parse_int", "parse_float", "parse_constant"), str.encode)
        row = json.loads(line.removeprefix(BOM_UTF8).decode(), object_pairs_hook=Pairs, **keep)
    except ValueError:
        return None
    return row if isinstance(row, Pairs) else None


def map_texts(value, change, path=None):
    if isinstance(value, Pairs):
        join = (lambda key: key) if path is None else (lambda key: f"{path}.{key}")
        return Pairs((key, map_texts(item, change, join(key))) for key, item in value)
    if isinstance(value, list):
        return [map_texts(item, change, path) for item in value]
    return change(path, value) if isinstance(value, str) and path in FIELDS else value


def check(seed):
    """Returns how many rows were good, how many bad, and how many spaces went in."""
    import numpy as np

    from hebspace_cli.edits import Splices
    from hebspace_cli.shards.formats.batches import BLANK, GOOD
    from hebspace_cli.shards.formats.jsonl.scan import extract_json
    from hebspace_cli.shards.formats.plain_text import extract_text

    rng = random.Random(seed)
    block = random_block(rng)
    lines = block.removesuffix(b"\n").split(b"\n") if block else []
    texts, positions, wanted, size = [], [], [], 0

    def add_spaces(path, text):
        nonlocal size
        texts.append((len(wanted), FIELDS.index(path), text))
        pieces = []
        for index, character in enumerate(text):
            if index and rng.random() < 0.3:
                positions.append(size)
                pieces.append(" ")
            pieces.append(character)
            size += len(character.encode("utf-8", "surrogatepass"))
        return "".join(pieces)

    for line in lines:
        wanted.append(map_texts(parse(line), add_spaces))

    extract = extract_json(block, FIELDS)
    assert [v == GOOD for v in extract.verdicts] == [row is not None for row in wanted], seed
    blank = [not line.removeprefix(BOM_UTF8).strip(b" \t\r") for line in lines]
    assert [v == BLANK for v in extract.verdicts] == blank, seed
    assert list(zip(extract.rows, extract.fields, extract.texts.strings(), strict=True)) == texts
    output = extract.splice(Splices(*[np.array(positions, np.int64)] * 2)).tobytes()
    assert len(output) == len(block) + len(positions), seed
    assert output.replace(b" ", b"") == block.replace(b" ", b""), seed
    for before, after, row in zip(lines, output.split(b"\n"), wanted, strict=False):
        assert after == before if row is None else parse(after) == row, seed

    bare = (line.removeprefix(BOM_UTF8).removesuffix(b"\r") for line in lines)
    valid = [
        line.decode() for line in bare if line and line.decode(errors="ignore").encode() == line
    ]
    assert extract_text(block).texts.strings() == valid, seed
    return len(wanted) - wanted.count(None), wanted.count(None), len(positions)


if __name__ == "__main__":
    import tempfile

    with tempfile.TemporaryDirectory() as cache:
        # Compiled anew with bounds checks, so that a stray read or write is an error.
        os.environ.update(NUMBA_BOUNDSCHECK="1", HEBSPACE_CACHE=cache)
        first = seed = random.randrange(1 << 40)
        totals = [0, 0, 0]
        while time.process_time() < float(sys.argv[1]):
            totals = [sum(pair) for pair in zip(totals, check(seed), strict=True)]
            seed += 1
    print(
        f"seeds {first} to {seed}: {totals[0]:,} good rows, {totals[1]:,} bad, {totals[2]:,} spaces"
    )
