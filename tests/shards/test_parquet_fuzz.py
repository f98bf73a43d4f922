"""Random Parquet files from three writers, each checked against every reader."""

import random

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from shard_samples import CLEAN, GLUED, SPACED, fix

from hebspace_cli import Fixer
from hebspace_cli.columns import spans
from hebspace_cli.shards.formats.parquet import rewriting

STRAY = "הם הגיעו , והלכו ( אל העיר )"
PIECES = [GLUED, SPACED, CLEAN, STRAY, "", "a", "\0", "😀", "\n", f"{CLEAN} " * 90]
ENCODINGS = ["PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"]


def random_column(rng, text, depth):
    """Its type, its path for `--field`, and what makes a value from a maker of texts."""
    nulls = rng.choice([0, 0, 0.2, 0.9, 1] if depth else [0, 0, 0.2, 0.2, 1])
    shape = rng.choice(["text", "list", "struct", "map"]) if depth else "text"
    if shape == "text":
        field, path, make = pa.field("text", text), "", lambda draw, one: one(draw)
    else:
        inner, rest, item = random_column(rng, text, depth - 1)
        kind, step = {
            "list": (pa.list_(inner), ""),
            "struct": (pa.struct([("n", pa.int8()), inner]), ".text"),
            "map": (pa.map_(pa.int32(), inner.with_name("value")), ".value"),
        }[shape]
        field, path = pa.field("text", kind), step + rest

        def make(draw, one):
            if shape == "struct":
                return {"n": draw.randrange(9), "text": item(draw, one)}
            items = [item(draw, one) for _ in range(draw.choice([0, 1, 1, 2, 5]))]
            return items if shape == "list" else list(enumerate(items))

    def value(draw, one):
        return None if draw.random() < nulls else make(draw, one)

    return field.with_nullable(bool(nulls) or rng.random() < 0.5), path, value


def write_by_arrow(rng, table, path):
    pq.write_table(table[:0], path)
    leaves = pq.read_metadata(path).schema
    texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]

    def coin():
        return rng.random() < 0.5

    options = {
        "compression": rng.choice(["none", "snappy", "gzip", "brotli", "lz4", "zstd"]),
        "data_page_version": rng.choice(["1.0", "2.0"]),
        "version": rng.choice(["1.0", "2.6"]),
        "data_page_size": rng.choice([1, 300, 1 << 20]),
        "write_batch_size": rng.choice([1, 7, 1024]),
        "dictionary_pagesize_limit": rng.choice([200, 1 << 20]),
        "write_statistics": coin() or coin(),
        "write_page_index": coin(),
        "write_page_checksum": coin(),
        "store_schema": coin(),
    }
    if coin():
        encodings = {name: rng.choice(ENCODINGS) for name in texts}
        options |= {"use_dictionary": False, "column_encoding": encodings}
    if coin():
        options["bloom_filter_options"] = {name: {"ndv": 100} for name in [*texts, "id"]}
    with pq.ParquetWriter(path, table.schema, **options) as writer:
        cuts = sorted(rng.randint(0, len(table)) for _ in range(rng.choice([0, 1, 4])))
        for start, stop in zip([0, *cuts], [*cuts, len(table)], strict=True):
            writer.write_table(table[start:stop])


def write_by_duckdb(rng, table, path):
    codec = rng.choice(["uncompressed", "snappy", "gzip", "brotli", "lz4", "zstd"])
    options = f"COMPRESSION '{codec}', PARQUET_VERSION {rng.choice(['V1', 'V2'])}"
    options += f", ROW_GROUP_SIZE 2048, DICTIONARY_SIZE_LIMIT {rng.choice([0, 10, 9999])}"
    duckdb.register("given", table)
    duckdb.execute(f"COPY given TO '{path}' ({options})")


def write_by_polars(rng, table, path):
    codec = rng.choice(["uncompressed", "snappy", "gzip", "brotli", "lz4", "zstd"])
    sizes = {"row_group_size": rng.choice([50, 9999]), "data_page_size": rng.choice([100, None])}
    pl.from_arrow(table).write_parquet(path, compression=codec, **sizes)


def changed(value, new):
    if isinstance(value, dict):
        return {name: changed(item, new) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(changed(item, new) for item in value)
    return new(value) if isinstance(value, str) else value


def texts_in(value):
    changed(value, (found := []).append)
    return found


READERS = {
    "pyarrow": lambda path: pq.read_table(path, page_checksum_verification=True).to_pylist(),
    "duckdb": lambda path: duckdb.sql(f"FROM '{path}'").to_arrow_table().to_pylist(),
    "polars": lambda path: pl.read_parquet(path).to_dicts(),
}


def check_statistics(path, column):
    file = pq.ParquetFile(path)
    for group in range(file.num_row_groups):
        chunks = map(file.metadata.row_group(group).column, range(file.metadata.num_columns))
        chunk = next(chunk for chunk in chunks if chunk.physical_type == "BYTE_ARRAY")
        texts = texts_in(file.read_row_group(group)[column].to_pylist())
        if (found := chunk.statistics) and found.has_null_count:
            assert found.null_count == chunk.num_values - len(texts)
        if found and found.has_min_max:
            assert (found.min, found.max) == (min(texts), max(texts))


@pytest.mark.parametrize("seed", range(30))
def test_every_reader_sees_the_fixed_text_and_nothing_else(tmp_path, monkeypatch, seed):
    rng, source, output = random.Random(seed), tmp_path / "in.parquet", tmp_path / "out.parquet"
    monkeypatch.setattr(spans, "BATCH_BYTES", rng.choice([3000, 1 << 20]))
    monkeypatch.setattr(rewriting, "HELD_BYTES", rng.choice([100, 1 << 20]))
    kind = rng.choice([pa.string(), pa.large_string()])
    field, path, value = random_column(rng, kind, rng.choice([0, 0, 1, 2, 3]))
    count = rng.choice([0, 1, 9, 200, 200, 2500])
    pieces = PIECES[:-1] if count > 200 else PIECES
    pool = [" ".join(rng.choices(pieces, k=rng.randint(1, 2))) for _ in range(rng.choice([3, 90]))]
    columns = {"id": range(count), "text": [], "other": rng.choices([GLUED, "b", None], k=count)}
    columns["text"] = [value(rng, lambda draw: draw.choice(pool)) for _ in range(count)]
    table = pa.table(columns, pa.schema([("id", pa.int64()), field, ("other", pa.string())]))
    rng.choice([write_by_arrow, write_by_arrow, write_by_duckdb, write_by_polars])(
        rng, table, source
    )
    tidy = rng.random() < 0.5
    fix(source, "-o", output, "--field", f"text{path}", *["--tidy"] * tidy)

    new = dict(zip(pool, Fixer(tidy=tidy).fix_many(pool), strict=True))
    for name, read in READERS.items():
        expected = [row | {"text": changed(row["text"], new.get)} for row in read(source)]
        assert read(output) == expected, name
    assert pq.read_schema(output).equals(pq.read_schema(source), check_metadata=True)
    check_statistics(output, "text")
    # These go by statistics, bloom filters and page indexes.
    rows = READERS["pyarrow"](output)
    for column in ["id", "other", *["text"] * (field.type == kind)]:
        for wanted in {row[column] for row in rng.choices(rows, k=2 * bool(rows))} - {None}:
            ids = [row["id"] for row in rows if row[column] == wanted]
            query = f"SELECT id FROM '{output}' WHERE {column} = ?"
            assert [id for (id,) in duckdb.execute(query, [wanted]).fetchall()] == ids
            found = pl.scan_parquet(output).filter(pl.col(column) == wanted).collect()
            assert found["id"].to_list() == ids
