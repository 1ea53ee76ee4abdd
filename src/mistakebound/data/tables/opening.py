"""Opening tables: the training input settles a schema, and other input is fitted to it."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from mistakebound.data.arrays import annotated
from mistakebound.data.block import Block
from mistakebound.data.files import File
from mistakebound.data.labels import Labels
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.reader import spread
from mistakebound.data.tables.batch import Cells
from mistakebound.data.tables.cells import text_sql
from mistakebound.data.tables.delimited import DelimitedCells
from mistakebound.data.tables.kinds import decide_decimal, decide_kind
from mistakebound.data.tables.layout import column_names, locate, training_roles
from mistakebound.data.tables.reader import TableReader
from mistakebound.data.tables.stored import FrameCells, ParquetCells

_FILES_SAMPLED = 8


def open_tables(
    formats: Mapping[File, str], options: ReadOptions, schema: Schema | None, labelled: bool
) -> tuple[list[TableReader], Schema]:
    width = math.prod(schema.shape) if schema and schema.shape else None
    schema = schema if schema and schema.format == "table" else None
    tables: list[Cells] = []
    for file, format in formats.items():
        # Later files may lack the first one's header, or have it in another order.
        like = schema or (
            Schema(columns=tables[0].header or (), header=bool(tables[0].header)) if tables else None
        )
        tables.append(ParquetCells(file) if format == "parquet" else DelimitedCells(file, options, like))
    if width and tables[0].width == width + 1 and not (labelled or options.target or options.id):
        options = replace(options, target=column_names(tables[0])[-1])  # One more than the model takes.
    return _readers(tables, options, schema, labelled)


def read_frame(
    data: Any, y: Any, weights: Any, options: ReadOptions, schema: Schema | None, labelled: bool
) -> tuple[Block, Schema]:
    """A table in memory. Its labels are `y` or else one of its columns, and keep their type."""
    cells = FrameCells(data)
    (reader,), schema = _readers([cells], options, schema, labelled and y is None)
    block, kept = reader.cast(cells.whole())
    if reader.layout.target is not None:
        values = np.asarray(cells.originals[reader.layout.target])[kept]
        if len(values) and isinstance(values[0], int | float | np.number | np.bool_):
            block = replace(block, labels=Labels.of(values))
    given = annotated(Block(np.empty((len(kept), 0))), y, weights).take(kept)
    labels = block.labels if y is None else given.labels
    return replace(block, labels=labels, weights=block.weights if weights is None else given.weights), schema


def _readers(
    tables: Sequence[Cells], options: ReadOptions, schema: Schema | None, labelled: bool
) -> tuple[list[TableReader], Schema]:
    @cache
    def sample(table: int) -> dict[int, Counter[str]]:
        return _count_cells(tables[table])

    if schema is None:
        empty = {index for index, cells in sample(0).items() if set(cells) == {""}}
        schema = training_roles(tables[0], options, empty, labelled)
        options = replace(options, target=None, weight=None)
    layouts = [locate(cells, schema, options, labelled) for cells in tables]

    sampled = spread(range(len(tables)), _FILES_SAMPLED)
    kinds = dict(schema.kinds)
    for name in [name for name, kind in kinds.items() if not kind]:
        cells = sum((sample(table)[layouts[table].features[name]] for table in sampled), Counter())
        stored = {tables[table].stored_kinds.get(layouts[table].features[name]) for table in sampled}
        kinds[name] = (stored.pop() if len(stored) == 1 else None) or decide_kind(name, cells)
    schema = replace(schema, kinds=kinds)

    readers = []
    for table, (raw, layout) in enumerate(zip(tables, layouts, strict=True)):
        numbers = [index for name, index in layout.features.items() if kinds[name] == "number"]
        numbers = [
            index
            for index in [*numbers, layout.weight]
            if index is not None and index not in raw.stored_kinds
        ]
        decimal = options.decimal or decide_decimal(
            cell for index in numbers for cell in sample(table)[index]
        )
        if table == 0 and not schema.decimal:
            schema = replace(schema, decimal=decimal)
        inherited = schema.decimal if raw.separator == schema.separator else None
        readers.append(TableReader(raw, layout, schema, decimal or inherited, options.skip_bad))
    return readers, schema


def _count_cells(cells: Cells) -> dict[int, Counter[str]]:
    """How often each text occurs in the sample, for the columns whose kind is not stored."""
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    if indices := [index for index in range(cells.width) if index not in cells.stored_kinds]:
        for index, column in zip(indices, cells.sample().select(list(map(text_sql, indices))), strict=True):
            counts[index] = Counter(map(str.strip, column))
    return counts
