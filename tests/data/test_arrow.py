"""Arrow's streams and types, in memory and in Parquet."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from mistakebound.data.limits import BLOCK_BYTES
from mistakebound.data.options import ReadOptions
from mistakebound.data.source import open_source
from mistakebound.errors import InputError


def read(data, **options):
    block = open_source(data, ReadOptions(**options)).read_all()
    return {name: cells.tolist() for name, cells in block.rows.columns.items()}, np.asarray(
        block.labels
    ).tolist()


class Stream:
    def __init__(self, table):
        self._table = table

    def __arrow_c_stream__(self, requested_schema=None):
        return self._table.__arrow_c_stream__(requested_schema)


class Relation(Stream):
    """As DuckDB's, which has the names of its columns but no schema."""

    columns = ("x", "u", "y")

    def __getitem__(self, name):
        return Relation(self._table.select([name]))


@pytest.mark.parametrize("kind", [Stream, Relation])
def test_any_c_stream_is_a_table(kind):
    table = pa.table({"x": [1.5, 2], "u": [{"town": "Oslo"}, {"town": "Rome"}], "y": [0, 1]})
    assert read(kind(table)) == ({"x": [1.5, 2], "u.town": ["Oslo", "Rome"]}, [0, 1])


def test_narrow_dictionaries_may_differ_by_row_group(tmp_path):
    schema = pa.schema({"town": pa.dictionary(pa.int8(), pa.string()), "y": pa.int8()})
    towns = [f"t{number}" for number in range(300)]
    groups = [pa.table({"town": towns[at : at + 100], "y": [0, 1] * 50}, schema) for at in (0, 100, 200)]
    with parquet.ParquetWriter(tmp_path / "t", schema) as writer:
        for group in groups:
            writer.write_table(group)
    for data in (tmp_path / "t", pa.concat_tables(groups)):
        assert read(data, kinds={"town": "category"})[0] == {"town": towns}


def test_types_that_only_polars_has():
    frame = pl.DataFrame(
        {
            "wide": pl.Series([1, 2**70], dtype=pl.Int128),
            "thing": pl.Series(["a", "b"], dtype=pl.Object),
            "raw": [b"a", b"b"],
            "y": ["p", "q"],
        }
    )
    assert read(frame) == ({"wide": [1, 2.0**70], "thing": ["a", "b"], "raw": ["a", "b"]}, ["p", "q"])
    with pytest.raises(InputError, match="a type that Arrow cannot read"):
        read(frame.select(pl.struct("wide"), "y"))


@pytest.mark.parametrize("kind", [pa.binary_view(), pa.binary(1)])
def test_bytes_of_any_layout_are_text(kind):
    assert read(pa.table({"x": pa.array([b"a", b"b"], kind), "y": [0, 1]}))[0] == {"x": ["a", "b"]}


def test_text_that_parquet_stores_once_counts_for_each_row(tmp_path):
    text, rows = "a long text " * 500, 20_000
    column = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), [text])
    parquet.write_table(pa.table({"x": column, "y": np.arange(rows) % 2}), tmp_path / "t", store_schema=False)
    source = open_source(tmp_path / "t")
    assert max(part.stop - part.start for part in source.parts()) * len(text) <= BLOCK_BYTES
