"""A JSONL scanner that accepts what `json.loads` does, and decodes only the wanted strings.

No row is ever written anew: spaces go into its raw bytes, so numbers, escapes and keys stay.
"""

from collections.abc import Sequence

import numpy as np

from hebspace_cli.edits import Splices, splice
from hebspace_cli.runtime.kernels import helper, kernel
from hebspace_cli.shards.formats.batches import (
    BLANK,
    GOOD,
    MAX_DEPTH,
    NOT_JSON,
    NOT_OBJECT,
    TOO_DEEP,
    Extract,
)
from hebspace_cli.shards.formats.json_strings import QUOTE, decode_string, locate
from hebspace_cli.shards.formats.lines import line_spans
from hebspace_cli.shards.formats.utf8 import first_of_each_row
from hebspace_cli.text.batch import Bytes, Flags, Ints, Texts

SPACE, TAB, RETURN, COMMA, COLON, DOT, PLUS, MINUS, ZERO, NINE = b" \t\r,:.+-09"
OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST, LETTER_E, LETTER_N = b"{}[]en"
LITERALS = np.frombuffer(b"true false null NaN Infinity -Infinity ", np.uint8)

# What may come next.
VALUE, KEY, AFTER_KEY, AFTER_VALUE = range(4)
# Columns of the table of strings found, and of the stack of open objects and lists.
ROW, FIELD, RAW_START, DECODED_END = range(4)
CLOSER, OUTER_FIELD, PATH_LENGTH = range(3)


def extract_json(block: bytes, fields: Sequence[str], by: str | None = None) -> Extract:
    """The strings under `fields` in whole lines of JSON. Lists on a field's path are entered."""
    data = np.frombuffer(block, np.uint8)
    texts, found, verdicts, present = _values(data, fields, scalars=False)
    groups = None
    if by:
        values, places, _, _ = _values(data, [by], scalars=True)
        groups = first_of_each_row(values, places[:, ROW], len(verdicts))

    def in_raw(positions: Ints) -> Ints:
        strings = texts.rows_at(positions)
        raw = np.empty(len(positions), np.int64)
        locate(data, found[strings, RAW_START], positions - texts.offsets[strings], raw)
        return raw

    def spliced(splices: Splices) -> Bytes:
        return splice(data, splices.moved(in_raw))

    return Extract(texts, found[:, ROW], found[:, FIELD], verdicts, present, spliced, groups)


def _values(data: Bytes, fields: Sequence[str], scalars: bool) -> tuple[Texts, Ints, Bytes, Flags]:
    starts, ends = line_spans(data)
    names = Texts.of(fields)
    decoded = np.empty(len(data), np.uint8)
    found = np.empty(
        (len(data) // 2 if scalars else np.count_nonzero(data == QUOTE) // 2, 4), np.int64
    )
    verdicts = np.empty(len(starts), np.uint8)
    present = np.zeros(len(fields), np.bool_)
    path, stack = np.empty(len(names.data), np.uint8), np.empty((MAX_DEPTH + 1, 3), np.int64)
    outputs = decoded, found, verdicts, present, scalars
    found = found[: _scan(data, starts, ends, names.data, names.offsets, path, stack, *outputs)]
    offsets = np.concatenate([[0], found[:, DECODED_END]])
    return Texts(decoded[: offsets[-1]], offsets), found, verdicts, present


@helper
def _skip_digits(data: Bytes, at: int, end: int) -> int:
    """Past one or more digits; past `end` if there is none."""
    start = at
    while at < end and ZERO <= data[at] <= NINE:
        at += 1
    return at if at > start else end + 1


@helper
def _skip_scalar(data: Bytes, at: int, end: int) -> int:
    """Past the number or literal at `at`; past `end` if there is none."""
    digit = at + 1 if data[at] == MINUS else at
    if digit < end and ZERO <= data[digit] <= NINE:
        at = digit + 1 if data[digit] == ZERO else _skip_digits(data, digit, end)
        if at < end and data[at] == DOT:
            at = _skip_digits(data, at + 1, end)
        if at < end and data[at] | 0x20 == LETTER_E:
            signed = at + 1 < end and (data[at + 1] == PLUS or data[at + 1] == MINUS)
            at = _skip_digits(data, at + 2 if signed else at + 1, end)
        return at
    cursor, matching = at, True
    for letter in LITERALS:
        if letter != SPACE:
            matching = matching and cursor < end and data[cursor] == letter
            cursor += 1
        elif matching:
            return cursor
        else:
            cursor, matching = at, True
    return end + 1


@helper
def _field_at(path: Bytes, length: int, names: Bytes, name_offsets: Ints) -> int:
    """The index of the field named `path[:length]`, or -1."""
    for field in range(len(name_offsets) - 1):
        start = name_offsets[field]
        if name_offsets[field + 1] - start == length:
            same = 0
            while same < length and path[same] == names[start + same]:
                same += 1
            if same == length:
                return field
    return -1


@kernel
def _scan(
    data: Bytes,
    starts: Ints,
    ends: Ints,
    names: Bytes,
    name_offsets: Ints,
    path: Bytes,  # the keys that lead to the current value, joined by dots, as far as they fit
    stack: Ints,
    decoded: Bytes,
    found: Ints,
    verdicts: Bytes,
    present: Flags,
    scalars: bool,  # whether numbers and booleans are wanted too
) -> int:
    """Fill the last four arrays, and return how many strings were found."""
    count = size = 0
    for row in range(len(starts)):
        at, end = starts[row], ends[row]
        count_before, size_before = count, size
        verdict, expected, just_opened = BLANK, VALUE, False
        depth, field, length = 0, -1, -1
        while at < end:
            byte = data[at]
            at += 1
            if byte == SPACE or byte == TAB or byte == RETURN:  # noqa: SIM109 (faster compiled)
                continue
            if verdict == BLANK and byte != OPEN_OBJECT:
                verdict = NOT_OBJECT
                break
            verdict = NOT_JSON  # until the outermost object closes
            may_close, just_opened = just_opened or expected == AFTER_VALUE, False
            if depth > 0 and may_close and byte == stack[depth, CLOSER]:
                if expected == VALUE and field >= 0:  # an empty list
                    present[field] = True
                depth -= 1
                expected = AFTER_VALUE
                if depth == 0:
                    verdict = GOOD
            elif expected == AFTER_VALUE:
                if depth == 0 or byte != COMMA:
                    break
                expected = KEY if stack[depth, CLOSER] == CLOSE_OBJECT else VALUE
                field, length = stack[depth, OUTER_FIELD], stack[depth, PATH_LENGTH]
            elif expected == AFTER_KEY:
                if byte != COLON:
                    break
                expected = VALUE
            elif byte == QUOTE:
                # Unwanted strings are decoded too, to check them, and then overwritten.
                start = at
                at, stop = decode_string(data, at, end, decoded, size)
                if at < 0:
                    verdict = -at
                    break
                if expected == KEY:
                    if length + 1 + stop - size <= len(path):
                        if length >= 0:
                            path[length] = DOT
                        for index in range(stop - size):
                            path[length + 1 + index] = decoded[size + index]
                    length += 1 + stop - size
                    field = _field_at(path, length, names, name_offsets)
                elif field >= 0:
                    found[count, ROW], found[count, FIELD] = row, field
                    found[count, RAW_START], found[count, DECODED_END] = start, stop
                    present[field] = True
                    count, size = count + 1, stop
                expected = AFTER_KEY if expected == KEY else AFTER_VALUE
            elif expected == KEY:
                break
            elif byte == OPEN_OBJECT or byte == OPEN_LIST:  # noqa: SIM109
                if depth == MAX_DEPTH:
                    verdict = TOO_DEEP
                    break
                depth += 1
                stack[depth, CLOSER] = CLOSE_OBJECT if byte == OPEN_OBJECT else CLOSE_LIST
                stack[depth, OUTER_FIELD], stack[depth, PATH_LENGTH] = field, length
                expected, just_opened = KEY if byte == OPEN_OBJECT else VALUE, True
            else:
                start = at - 1
                at = _skip_scalar(data, start, end)
                if byte == LETTER_N and field >= 0:  # null
                    present[field] = True
                elif scalars and field >= 0 and at <= end:
                    for index in range(at - start):
                        decoded[size + index] = data[start + index]
                    size += at - start
                    found[count, ROW], found[count, DECODED_END] = row, size
                    count += 1
                expected = AFTER_VALUE
        verdicts[row] = verdict
        if verdict != GOOD:
            count, size = count_before, size_before
    return count
