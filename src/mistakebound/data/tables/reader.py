"""From raw tables to blocks. The training input settles a schema, and other input is fitted to it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import takewhile
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from mistakebound.data.arrays import with_targets
from mistakebound.data.block import Block
from mistakebound.data.cells import UNSURE, Notation
from mistakebound.data.files import File
from mistakebound.data.labels import Labels
from mistakebound.data.options import Request, Schema
from mistakebound.data.reader import Faults, Job, Ranges, Spans, bad_row, refuse_too_many, spread
from mistakebound.data.table import Table
from mistakebound.data.tables.batch import Batch, Column, Fault, RawTable
from mistakebound.data.tables.columns import Layout, locate, training_roles, unreadable, warn_of_extra_columns
from mistakebound.data.tables.delimited import DelimitedTable
from mistakebound.data.tables.fasttext import FastTextTable
from mistakebound.data.tables.features import FeatureReader
from mistakebound.data.tables.json_lines import JsonTable
from mistakebound.data.tables.records import MemoryTable
from mistakebound.data.tables.sample import Sample, with_kinds, with_partitions, without_ids
from mistakebound.data.tables.target import SampledTarget, TargetReader, with_task
from mistakebound.data.tables.totals import Cells, last_totals, rows_of
from mistakebound.data.targets import Targets
from mistakebound.data.written import Written
from mistakebound.errors import InputError, quoted
from mistakebound.keywords import notices

logger = notices(__name__)
_FILES_SAMPLED = 8
_HIVE_GAP = "__HIVE_DEFAULT_PARTITION__"


def open_tables(formats: dict[File, str], request: Request) -> tuple[list["TableReader"], Schema]:
    schema = request.schema if request.schema and request.schema.format == "table" else None
    tables: list[RawTable] = []
    for file, format in formats.items():
        # Later files may lack the first one's header, or have it in another order.
        like = schema or (
            Schema(columns=tables[0].header or (), header=bool(tables[0].header)) if tables else None
        )
        table: RawTable
        if format == "parquet":
            from mistakebound.data.tables.arrow import ParquetTable  # Only Parquet waits for pyarrow to load.

            table = ParquetTable(file)
        elif format == "jsonl":
            table = JsonTable(file, like, request, [each for each in formats if formats[each] == "jsonl"])
        elif format == "fasttext":
            table = FastTextTable(file, like)
        else:
            table = DelimitedTable(file, request.options, like)
        table.partitions = _partitions(file, but=table.header or ())
        tables.append(table)
    width = math.prod(request.schema.shape) if request.schema and request.schema.shape else 0
    samples = [Sample(table, may_have_totals=request.labelled) for table in tables]
    return _readers(samples, replace(request, schema=schema), width)


def _partitions(file: File, but: Sequence[str]) -> dict[str, str]:
    """What the folders around a file say of its rows, as `region=north/` does."""
    folders = list(takewhile(lambda folder: "=" in folder.name[1:], file.path.parents if file.path else ()))
    pairs = (map(unquote, folder.name.split("=", 1)) for folder in reversed(folders))
    return {key: "" if value == _HIVE_GAP else value for key, value in pairs if key not in but}


def read_frame(data: Any, y: Targets | None, weights: Any, request: Request) -> tuple[Block, Schema]:
    """A table in memory. Its labels are `y` or else one of its columns, and keep their type."""
    table = MemoryTable(data, request)
    sample = Sample(table, may_have_totals=request.labelled and request.schema is None)
    (reader,), schema = _readers([sample], replace(request, labelled=request.labelled and y is None))
    block, kept = reader.cast(table.whole())
    target = reader.layout.target
    if target is not None and schema.task == "classify":
        block = replace(block, labels=_typed_labels(table.columns[target][kept]) or block.labels)
    given = with_targets(Block(np.empty((len(kept), 0))), y, weights).take(kept)
    labels = block.labels if y is None else given.labels
    return replace(block, labels=labels, weights=block.weights if weights is None else given.weights), schema


def _typed_labels(column: Column) -> Labels | None:
    if isinstance(column.values, Written) or (column.codes is not None and -1 in column.codes):
        return None
    values = column.values if column.codes is None else column.values[column.codes]
    if values.dtype == object and len(values) and isinstance(values[0], int | float | np.number | np.bool_):
        values = np.array(values.tolist())
    return Labels.of(values) if values.dtype.kind in "biuf" else None


def _readers(samples: list[Sample], request: Request, width: int = 0) -> tuple[list["TableReader"], Schema]:
    """It empties `samples`. `width` is the number of features that a model of arrays takes, or else 0."""
    options, schema, tables = request.options, request.schema, [sample.table for sample in samples]
    if schema is None:
        schema = training_roles(tables[0], request, samples[0].spare_columns(tables), width)
        schema = replace(schema, **tables[0].recorded)
        options = replace(options, target=None, weight=None)
        for table in tables[1:]:
            warn_of_extra_columns(table, schema)
    layouts = [locate(table, schema, options, request) for table in tables]
    targets = [SampledTarget(s.table, s.batch, each.target) for s, each in zip(samples, layouts, strict=True)]
    schema = with_task(schema, spread(targets, _FILES_SAMPLED), request)
    del targets  # Each sample is freed as soon as it has served.
    if request.schema is None and not request.as_dicts and not width:
        schema = with_kinds(schema, spread(list(zip(samples, layouts, strict=True)), _FILES_SAMPLED))
    elif request.schema is None and request.live and not width:
        schema = without_ids(schema, samples[0], layouts[0])

    readers: list[TableReader] = []
    for table, layout in zip(tables, layouts, strict=True):
        sample = samples.pop(0)
        if request.schema and isinstance(table, MemoryTable):
            notation = _notation_in_memory(schema, request)
        else:
            notation = sample.notation(layout, schema, request)
        if not readers and request.schema is None:
            decimal = None if notation.decimal == UNSURE else notation.decimal
            schema = replace(schema, decimal=decimal, day_first=notation.day_first)
        _announce_totals(table, sample.totals)
        readers.append(TableReader(table, layout, schema, notation, request, sample.totals))
    return readers, schema


def _notation_in_memory(schema: Schema, request: Request) -> Notation:
    """Such rows mean the same alone as in any batch."""
    decimal, day_first = request.options.decimal, request.options.day_first
    return Notation(
        decimal or schema.decimal, schema.day_first if day_first is None else day_first, not decimal
    )


def _announce_totals(table: RawTable, totals: list[Cells]) -> None:
    for cells in totals:
        logger.info(
            "%s: the row %s sums up the others, so it is left out.", table.name, quoted(",".join(cells))
        )


class _BadCells(NamedTuple):
    column: Any  # Its position.
    rows: np.ndarray  # Whether each row's cell is bad.
    cause: Callable[[str], str]  # Given the cell.


def _bad_weight(cell: str) -> str:
    return f"the weight {quoted(cell)} is not a number of 0 or more."


@dataclass(frozen=True)
class TableReader:
    """Casts each column as its kind, and refuses or skips the bad rows."""

    table: RawTable
    layout: Layout
    schema: Schema
    notation: Notation
    request: Request
    totals: list[Cells]  # The rows that sum up the others, as far as the sample has shown them.

    @property
    def run_bytes(self) -> int:
        return self.table.run_bytes

    def spans(self, size: int) -> Spans | None:
        return self.table.spans(size)

    def read(self, ranges: Ranges) -> Block:
        return self._block(self._completed(self.table.batch(ranges)))

    def stream(self) -> Iterator[Job]:
        return (partial(self._streamed, batch) for batch in self.table.stream())

    def _streamed(self, read: Callable[[], Batch]) -> Block:
        """The sample was of the start, so any batch may be the one that ends with the totals."""
        batch = self._completed(read())
        may_have_totals = self.request.labelled and not self.totals
        if may_have_totals and (totals := last_totals(batch, self.table.width, by_sums=False)):
            _announce_totals(self.table, totals)
            batch = batch.take(np.arange(batch.count - len(totals)))
        return self._block(batch)

    def _block(self, batch: Batch) -> Block:
        try:
            return self.cast(batch)[0]
        except InputError as error:
            if not (self.request.live and (before := batch.before_bad_text())):
                raise
            return replace(self.cast(before)[0], error=error)

    def _completed(self, batch: Batch) -> Batch:
        is_answered = self.request.live or not self.request.labelled
        return with_partitions(self.table, batch.with_empty_rows() if is_answered else batch)

    def cast(self, batch: Batch) -> tuple[Block, np.ndarray]:
        """The good rows, and which of the batch's rows they are."""
        if not self.totals:
            return self._cast(batch)
        with batch.decoding():
            kept = ~rows_of(self.totals, batch)
        block, good = self._cast(batch.take(np.flatnonzero(kept)))
        kept[kept] = good
        return block, kept

    def _cast(self, batch: Batch) -> tuple[Block, np.ndarray]:
        with batch.decoding():
            layout = self.layout
            labels, bad_labels = self._targets(batch)
            rows = self._dicts(batch) if self.request.as_dicts else self._features.read(batch)
            ids = None if layout.id is None else batch.strings(layout.id)
            weights = None if layout.weight is None else batch.numbers([layout.weight], self.notation)[:, 0]
            faults = [fault for fault in (*bad_labels, *self._bad_cells(rows, weights)) if fault.rows.any()]
            bad = np.logical_or.reduce([np.zeros(batch.count, bool), *(fault.rows for fault in faults)])
            first_faults = self._first_faults(batch, bad, faults)
        skipped = len(batch.malformed) + int(bad.sum())
        block = Block(rows, labels, weights, ids, skipped=skipped, size=batch.size, faults=first_faults)
        return block.take(~bad) if faults else block, ~bad

    @cached_property
    def _features(self) -> FeatureReader:
        return FeatureReader(self.schema, self.layout.features, self.notation)

    def _dicts(self, batch: Batch) -> np.ndarray:
        layout, header = self.layout, self.table.header or ()
        if batch.records is not None:
            others = {header[at] for at in (layout.target, layout.weight, layout.id) if at is not None}
            others.update(self.request.options.drop)
            rows = ({key: row[key] for key in row if key not in others} for row in batch.records)
        else:
            columns = (batch.cells(index) for index in layout.features.values())
            rows = (dict(zip(layout.features, row, strict=True)) for row in zip(*columns, strict=True))
        return np.fromiter(rows, object, batch.count)[:, None]

    def _targets(self, batch: Batch) -> tuple[Targets | None, list[_BadCells]]:
        if not self.request.labelled:
            return None, []
        reader = TargetReader(self.table, self.layout.target, self.schema, self.notation, self.request.live)
        targets, bad, cause = reader.read(batch)
        return targets, [_BadCells(self.layout.target, bad, cause)]

    def _bad_cells(self, rows: Table | np.ndarray, weights: np.ndarray | None) -> Iterator[_BadCells]:
        layout = self.layout
        if isinstance(rows, Table) and (unread := np.isinf(rows.numbers)).any():
            for name, places in self._features.number_places.items():
                cause = partial(unreadable, name, self.schema.inputs[name], self.schema.form(name))
                yield _BadCells(layout.features[name], unread[:, places].any(axis=1), cause)
        if weights is not None:
            yield _BadCells(layout.weight, ~(np.isfinite(weights) & (weights >= 0)), _bad_weight)

    def _first_faults(self, batch: Batch, bad: np.ndarray, faults: list[_BadCells]) -> Faults:
        """Live rows leave it to their source to stop at the first bad row too many. Others stop here."""
        allowed = self.request.options.skip_bad

        def bad_cell(row: int) -> tuple[str, str]:
            fault = next(fault for fault in faults if fault.rows[row])
            return batch.place(row), fault.cause(batch.strings(fault.column)[row].strip())

        def error(fault: Fault) -> InputError:
            return bad_row(*fault(), allowed)

        cells = [(row, partial(bad_cell, row)) for row in np.flatnonzero(bad)[: allowed + 1].tolist()]
        faulty: list[tuple[int, Fault]] = sorted([*batch.malformed, *cells], key=lambda row: row[0])
        good_before = np.append(0, np.cumsum(~bad)).tolist() if faulty else []
        first: Faults = [
            (good_before[min(row, len(bad))], partial(error, each)) for row, each in faulty[: allowed + 1]
        ]
        if self.request.live:
            return first
        refuse_too_many(first, allowed)
        return []
