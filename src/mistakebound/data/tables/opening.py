"""Opening tables: the training input settles a schema, and other input is fitted to it."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from mistakebound.data.arrays import annotated
from mistakebound.data.block import Block
from mistakebound.data.files import File
from mistakebound.data.labels import Labels
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.reader import spread
from mistakebound.data.tables.batch import Cells
from mistakebound.data.tables.cells import UNSURE, text_sql
from mistakebound.data.tables.delimited import DelimitedCells
from mistakebound.data.tables.kinds import decide_decimal, decide_kind, points_may_group, warn_of_total
from mistakebound.data.tables.layout import Layout, locate, training_roles, warn_of_extra_columns
from mistakebound.data.tables.reader import TableReader
from mistakebound.data.tables.stored import FrameCells, ParquetCells

_FILES_SAMPLED = 8


def open_tables(
    formats: Mapping[File, str], options: ReadOptions, schema: Schema | None, labelled: bool
) -> tuple[list[TableReader], Schema]:
    width = math.prod(schema.shape) if schema and schema.shape else 0
    schema = schema if schema and schema.format == "table" else None
    tables: list[Cells] = []
    for file, format in formats.items():
        # Later files may lack the first one's header, or have it in another order.
        like = schema or (
            Schema(columns=tables[0].header or (), header=bool(tables[0].header)) if tables else None
        )
        tables.append(ParquetCells(file) if format == "parquet" else DelimitedCells(file, options, like))
    return _readers(tables, options, schema, labelled, width)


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
    tables: Sequence[Cells], options: ReadOptions, schema: Schema | None, labelled: bool, width: int = 0
) -> tuple[list[TableReader], Schema]:
    samples = [_Sample(cells) for cells in tables]
    if schema is None:
        empty = {index for index, cells in samples[0].counts.items() if set(cells) == {""}}
        schema = training_roles(tables[0], options, empty, labelled, width)
        options = replace(options, target=None, weight=None)
        warn_of_total(tables[0].name, samples[0].counts[0])
        for cells in tables[1:]:
            warn_of_extra_columns(cells, schema)
    layouts = [locate(cells, schema, options, labelled) for cells in tables]
    sampled = spread(list(zip(samples, layouts, strict=True)), _FILES_SAMPLED)
    kinds = {name: kind or _kind(name, sampled) for name, kind in schema.kinds.items()}
    schema = replace(schema, kinds=kinds)

    readers: list[TableReader] = []
    for cells, layout in zip(tables, layouts, strict=True):
        numbers = [layout.weight, *(i for name, i in layout.features.items() if kinds[name] == "number")]
        written = samples.pop(0).written(numbers)
        decimal = options.decimal or decide_decimal(chain(*written))
        if not readers:
            schema = replace(schema, decimal=schema.decimal or decimal)
        if not decimal and cells.separator == schema.separator:
            decimal = schema.decimal
        if not decimal and points_may_group(cells.separator, written):
            decimal = UNSURE
        readers.append(TableReader(cells, layout, schema, decimal, options.skip_bad))
    return readers, schema


@dataclass(frozen=True)
class _Sample:
    cells: Cells

    @cached_property
    def counts(self) -> dict[int, Counter[str]]:
        """How often each text occurs, for the columns whose kind is not stored."""
        counts: dict[int, Counter[str]] = defaultdict(Counter)
        if indices := [index for index in range(self.cells.width) if index not in self.cells.stored_kinds]:
            columns = self.cells.sample().select(list(map(text_sql, indices)))
            counts.update(zip(indices, (Counter(map(str.strip, column)) for column in columns), strict=True))
        return counts

    def written(self, columns: list[int | None]) -> list[Counter[str]]:
        """The cells of those of `columns` that are stored as text."""
        return [self.counts[i] for i in columns if i is not None and i not in self.cells.stored_kinds]


def _kind(name: str, sampled: list[tuple[_Sample, Layout]]) -> str:
    stored = {sample.cells.stored_kinds.get(layout.features[name]) for sample, layout in sampled}
    if len(stored) == 1 and (kind := stored.pop()):
        return kind
    cells: Counter[str] = Counter()
    for sample, layout in sampled:
        cells.update(sample.counts[layout.features[name]])
    return decide_kind(name, cells)
