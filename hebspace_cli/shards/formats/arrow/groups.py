"""The values of `--by`, as text."""

from typing import Any

import pyarrow as pa

from hebspace_cli.columns.arrays import Route, Strings, is_text, leaf_at
from hebspace_cli.columns.spans import gather
from hebspace_cli.shards.files.failures import Unreadable
from hebspace_cli.shards.formats.utf8 import first_of_each_row
from hebspace_cli.text.batch import Texts


def group_names(column: Any, route: Route) -> Texts:
    values, rows = leaf_at(column, route)
    if isinstance(values, pa.ExtensionArray):
        values = values.storage
    if pa.types.is_fixed_size_binary(values.type):  # such as a UUID
        values = pa.array([value and value.hex() for value in values.to_pylist()], pa.string())
    try:
        strings = Strings.of(values if is_text(values.type) else values.cast(pa.large_string()))
    except pa.ArrowNotImplementedError:
        raise Unreadable(f"--by cannot name a column of {values.type}; choose another") from None
    found = gather(*strings.spans)
    return first_of_each_row(found.texts, rows[strings.valid][found.valid], len(column))
