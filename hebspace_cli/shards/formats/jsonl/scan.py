"""A JSONL scanner that accepts what `json.loads` does, and decodes only the wanted strings.

No row is ever written anew: spaces go into its raw bytes, so numbers, escapes and keys stay.
"""

from collections.abc import Sequence

import numpy as np

from hebspace_cli.edits import Splices, splice
from hebspace_cli.runtime.kernels import helper, int64, kernel
from hebspace_cli.runtime.kernels.vectors import WIDTH
from hebspace_cli.shards.formats.batches import MAX_DEPTH, Extract
from hebspace_cli.shards.formats.jsonl import grammar
from hebspace_cli.shards.formats.jsonl.grammar import STEPS, VERDICTS, Paths, paths_of
from hebspace_cli.shards.formats.jsonl.strings import decode_string, locate
from hebspace_cli.shards.formats.lines import count_bytes, count_lines, line_at
from hebspace_cli.shards.formats.utf8 import first_of_each_row
from hebspace_cli.text.batch import Bytes, Flags, Ints, Texts

COMMA, DOT, LETTER_N = b",.n"
# Lines of the table of values found.
ROW, FIELD, RAW_START, OFFSET = range(4)


def extract_json(
    block: bytes | memoryview, fields: Sequence[str], by: str | None = None
) -> Extract:
    """The strings under `fields` in whole lines of JSON. Lists on a field's path are entered."""
    data = np.frombuffer(block, np.uint8)
    texts, found, verdicts, present = _values(data, fields, scalars=False)
    groups = None
    if by:
        values, places, _, _ = _values(data, [by], scalars=True)
        groups = first_of_each_row(values, places[ROW], len(verdicts))

    def in_raw(positions: Ints) -> Ints:
        raw = np.empty(len(positions), np.int64)
        locate(data, found[RAW_START], texts.offsets, positions, raw)
        return raw

    def spliced(splices: Splices) -> Bytes:
        return splice(data, splices.moved(in_raw))

    return Extract(texts, found[ROW], found[FIELD], verdicts, present, spliced, groups)


def _values(data: Bytes, fields: Sequence[str], scalars: bool) -> tuple[Texts, Ints, Bytes, Flags]:
    rows = count_lines(data)
    decoded = np.empty(len(data) + WIDTH, np.uint8)
    # Each value but a row's last has a comma after it.
    found = np.empty((4, count_bytes(data, COMMA) + rows + 1), np.int64)
    verdicts, present = np.empty(rows, np.uint8), np.zeros(len(fields) + 1, np.bool_)
    nodes, after_value = np.empty((2, MAX_DEPTH + 2), np.int64)
    outputs = decoded, found, verdicts, present
    count = _scan(data, paths_of(tuple(fields)), scalars, nodes, after_value, *outputs)
    offsets = found[OFFSET, : count + 1]
    return Texts(decoded[: offsets[-1]], offsets), found[:, :count], verdicts, present[:-1]


@kernel
def _scan(
    data: Bytes,
    paths: Paths,
    scalars: bool,  # whether numbers and booleans are wanted too
    nodes: Ints,  # for each open object or list, where the keys that lead to it end in `paths`
    after_value: Ints,  # and the state that follows a value in it
    decoded: Bytes,
    found: Ints,
    verdicts: Bytes,
    present: Flags,  # with a last place for the field -1
) -> int:
    """Fill the last four arrays, and return how many values were found."""
    count = next_line = int64(0)
    found[OFFSET, 0], after_value[0] = 0, grammar.DONE
    for row in range(len(verdicts)):
        at, end, next_line = line_at(data, next_line)
        state, node, depth, count_before = int64(grammar.START), int64(grammar.ROOT), 0, count
        while at < end and state >= grammar.START:
            step = int64(STEPS[state, data[np.uint64(at)]])
            at += 1
            if step < grammar.OPEN_OBJECT:
                state = step
            elif step < grammar.CLOSE:
                is_list = step == grammar.OPEN_LIST
                depth += 1
                nodes[depth], after_value[depth] = node, grammar.IN_OBJECT + is_list
                state = grammar.FIRST_ITEM if is_list else grammar.FIRST_KEY
                state = state if depth <= MAX_DEPTH else grammar.TOO_DEEP
            elif step == grammar.CLOSE:
                present[paths.fields[node]] |= state == grammar.FIRST_ITEM  # an empty list
                node = nodes[depth]
                depth -= 1
                state = after_value[depth]
            else:
                start, state, size = at, after_value[depth], found[OFFSET, count]
                is_text = True
                if step == grammar.SCALAR:
                    at, stop, is_valid = _copy_scalar(data, at - 1, end, decoded, size)
                    state = state if is_valid else grammar.NOT_JSON
                    is_null = data[start - 1] == LETTER_N
                    present[paths.fields[node]] |= is_null
                    is_text = scalars & (not is_null)
                else:
                    # Unwanted strings are decoded too, to check them, and then overwritten.
                    at, stop, state = decode_string(data, at, end, decoded, size, state)
                if state < grammar.START:
                    break
                if step == grammar.KEY:
                    node, state = paths.steps[nodes[depth], DOT], grammar.COLON
                    while size < stop:
                        node = paths.steps[node, decoded[size]]
                        size += 1
                elif is_text & (paths.fields[node] >= 0):
                    found[ROW, count], found[FIELD, count] = row, paths.fields[node]
                    found[RAW_START, count], found[OFFSET, count + 1] = start, stop
                    present[paths.fields[node]] = True
                    count += 1
        verdicts[row] = VERDICTS[state]
        count = count if state == grammar.DONE else count_before
    return count


@helper
def _copy_scalar(data: Bytes, at: int, end: int, out: Bytes, size: int) -> tuple[int, int, bool]:
    """Append a number or literal to `out[:size]`. Returns its ends in both, and if it is whole."""
    state = int64(grammar.SCALAR)
    while at < end and STEPS[state, data[at]] != grammar.NOT_JSON:
        state, out[size] = STEPS[state, data[at]], data[at]
        at += 1
        size += 1
    return at, size, (state >= grammar.ZERO) & (state <= grammar.LITERAL)
