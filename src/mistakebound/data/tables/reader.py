"""From raw tables to blocks. The training input settles a schema, and other input is fitted to it."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, takewhile
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from mistakebound.data.arrays import with_targets
from mistakebound.data.block import Block
from mistakebound.data.cells import UNSURE, Notation, as_category, as_text, proven_decimal
from mistakebound.data.files import File
from mistakebound.data.labels import Labels
from mistakebound.data.options import Request, Schema
from mistakebound.data.reader import Job, Ranges, Spans, bad_row, spread
from mistakebound.data.table import Spellings, Table, column_seed, names_in
from mistakebound.data.tables.batch import Batch, Column, Fault, RawTable
from mistakebound.data.tables.columns import (
    Layout,
    decide_kind,
    holds_numbers,
    locate,
    points_may_group,
    proven_order,
    training_roles,
    unreadable,
    warn_of_extra_columns,
)
from mistakebound.data.tables.delimited import DelimitedTable, FastTextTable
from mistakebound.data.tables.records import JsonTable, MemoryTable
from mistakebound.data.tables.target import SampledTarget, TargetReader, with_task
from mistakebound.data.targets import Targets
from mistakebound.data.written import Written
from mistakebound.errors import InputError, quoted

logger = logging.getLogger(__name__)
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
        elif format in ("jsonl", "fasttext"):
            if request.live and request.options.target and format == "jsonl":
                like = like or Schema(columns=(request.options.target,))  # The first rows may have no label.
            table = (JsonTable if format == "jsonl" else FastTextTable)(file, like)
        else:
            table = DelimitedTable(file, request.options, like)
        table.partitions = _partitions(file, but=table.header or ())
        tables.append(table)
    width = math.prod(request.schema.shape) if request.schema and request.schema.shape else 0
    return _readers(tables, replace(request, schema=schema), width)


def _partitions(file: File, but: Sequence[str]) -> dict[str, str]:
    """What the folders around a file say of its rows, as `region=north/` does."""
    folders = list(takewhile(lambda folder: "=" in folder.name[1:], file.path.parents if file.path else ()))
    pairs = (map(unquote, folder.name.split("=", 1)) for folder in reversed(folders))
    return {key: "" if value == _HIVE_GAP else value for key, value in pairs if key not in but}


def read_frame(data: Any, y: Targets | None, weights: Any, request: Request) -> tuple[Block, Schema]:
    """A table in memory. Its labels are `y` or else one of its columns, and keep their type."""
    table = MemoryTable(data, request.schema)
    (reader,), schema = _readers([table], replace(request, labelled=request.labelled and y is None))
    block, kept = reader.cast(table.whole())
    target = reader.layout.target
    has_classes = target is not None and schema.task == "classify"
    if has_classes and (typed := _typed_labels(table.columns[target][kept])) is not None:
        block = replace(block, labels=typed)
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


def _readers(
    tables: Sequence[RawTable], request: Request, width: int = 0
) -> tuple[list["TableReader"], Schema]:
    options, schema, first = request.options, request.schema, tables[0]
    samples = [_Sample(table) for table in tables]
    if schema is None:
        schema = training_roles(first, request, _spare_columns(samples[0], tables), width)
        options = replace(options, target=None, weight=None)
        samples[0].warn_of_total()
        for table in tables[1:]:
            warn_of_extra_columns(table, schema)
    layouts = [locate(table, schema, options, request) for table in tables]
    targets = [SampledTarget(s.table, s.batch, each.target) for s, each in zip(samples, layouts, strict=True)]
    schema = with_task(schema, spread(targets, _FILES_SAMPLED), request)
    del targets  # Each sample is freed as soon as it has served.
    if request.schema is None and not request.as_dicts:
        sampled = spread(list(zip(samples, layouts, strict=True)), _FILES_SAMPLED)
        schema = replace(schema, kinds=_kinds(schema.kinds, sampled, request))

    readers: list[TableReader] = []
    for table, layout in zip(tables, layouts, strict=True):
        notation = _notation(samples.pop(0), layout, schema, request)
        if not readers and request.schema is None:
            decimal = None if notation.decimal == UNSURE else notation.decimal
            schema = replace(schema, decimal=decimal, day_first=notation.day_first)
        readers.append(TableReader(table, layout, schema, notation, request))
    return readers, schema


def _with_partitions(table: RawTable, batch: Batch) -> Batch:
    def typed(index: int) -> Column:
        if index < table.width:
            return batch.typed(index)
        value = list(table.partitions.values())[index - table.width]
        return Column(Written.of([value]), np.zeros(batch.count, np.int64))

    return replace(batch, typed=typed) if table.partitions else batch


@dataclass(frozen=True)
class _Sample:
    table: RawTable

    @cached_property
    def _batch(self) -> Batch:
        return _with_partitions(self.table, self.table.sample())

    def batch(self) -> Batch:
        return self._batch

    def counts(self, columns: Sequence[int | None], shapes: bool = False) -> list[Counter[str]]:
        """How often each cell occurs. A column whose type says what it is counts as empty."""
        written = [index for index in columns if index is not None and index not in self.table.stored_kinds]
        counts = dict(zip(written, self._batch.counts(written, shapes), strict=True)) if written else {}
        return [counts.get(index, Counter()) for index in columns]  # type: ignore[arg-type]

    def warn_of_total(self) -> None:
        """A spreadsheet's last row may be a sum, which would pass for an example."""
        if 0 in self.table.stored_kinds or not self._batch.count:
            return
        with suppress(UnicodeDecodeError):  # That matters only if the column is used.
            *others, last = (cell.strip() for cell in self._batch.strings(0))
            if last.lower().rstrip(":") in ("total", "totals", "grand total", "sum") and last not in others:
                message = "%s ends with a row called %s, which is read as an example."
                logger.warning(message, self.table.name, quoted(last))


def _spare_columns(sample: _Sample, tables: Sequence[RawTable]) -> set[int]:
    """Those left by a separator at the end of each line, and partitions that are the same for every file."""
    table = sample.table
    nameless = [index for index in range(table.width) if not table.header or not table.header[index].strip()]
    empty = {
        index
        for index, cells in zip(nameless, sample.counts(nameless, shapes=True), strict=True)
        if set(cells) == {""}
    }
    values = ({other.partitions.get(key) for other in tables} for key in table.partitions)
    return empty | {index for index, seen in enumerate(values, table.width) if len(seen) == 1 or None in seen}


def _kinds(
    kinds: dict[str, str], sampled: Sequence[tuple[_Sample, Layout]], request: Request
) -> dict[str, str]:
    """With those decided that are ""."""

    def counts(names: Sequence[str], shapes: bool) -> Iterator[tuple[str, Counter[str]]]:
        files = [
            sample.counts([layout.features[name] for name in names], shapes) for sample, layout in sampled
        ]
        for name, (cells, *others) in zip(names, zip(*files, strict=True), strict=True):
            for more in others:
                cells.update(more)
            yield name, cells

    kinds = dict(kinds)
    for name in [name for name, kind in kinds.items() if not kind]:
        stored = {sample.table.stored_kinds.get(layout.features[name], "") for sample, layout in sampled}
        if "list" in stored:
            raise InputError(
                f"Column {quoted(name)} of {sampled[0][0].table.name} holds lists. "
                f"Leave it out with --drop {name}, or read their words with --kind {name}=text."
            )
        kinds[name] = stored.pop() if len(stored) == 1 else ""
    for shapes in (True, False):  # Shapes are few, and enough to tell a column of numbers.
        for name, cells in counts([name for name, kind in kinds.items() if not kind], shapes):
            if not shapes or holds_numbers(cells):
                kinds[name] = decide_kind(name, cells, request.auto, request.options.day_first)
    return kinds


def _notation(sample: _Sample, layout: Layout, schema: Schema, request: Request) -> Notation:
    """A file is read by what its own cells prove. Rows in memory mean the same alone as in any batch."""
    options, separator = request.options, sample.table.separator
    decimal, day_first = options.decimal, options.day_first
    if request.schema and isinstance(sample.table, MemoryTable):
        return Notation(
            decimal or schema.decimal, schema.day_first if day_first is None else day_first, not decimal
        )
    numbers, dates = (
        [layout.features[name] for name, its in schema.kinds.items() if its == kind]
        for kind in ("number", "date")
    )
    if not decimal:
        target = layout.target if schema.task == "regress" else None
        shapes = sample.counts([layout.weight, target, *numbers], shapes=True)
        decimal = proven_decimal(set(chain(*shapes))) or (
            schema.decimal if separator == schema.separator else None
        )
        decimal = decimal or (UNSURE if points_may_group(separator, shapes) else None)
    if day_first is None:
        day_first = proven_order(chain(*sample.counts(dates)))
    return Notation(decimal, schema.day_first if day_first is None else day_first)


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

    @property
    def run_bytes(self) -> int:
        return self.table.run_bytes

    def spans(self, size: int) -> Spans | None:
        return self.table.spans(size)

    def read(self, ranges: Ranges) -> Block:
        return self._block(partial(self.table.batch, ranges))

    def stream(self) -> Iterator[Job]:
        return (partial(self._block, batch) for batch in self.table.stream())

    def _block(self, batch: Callable[[], Batch]) -> Block:
        return self.cast(_with_partitions(self.table, batch()))[0]

    def cast(self, batch: Batch) -> tuple[Block, np.ndarray]:
        """The good rows, and which of the batch's rows they are."""
        with batch.decoding():
            layout = self.layout
            labels, bad_labels = self._targets(batch)
            rows = self._dicts(batch) if self.request.as_dicts else self._features(batch)
            ids = None if layout.id is None else batch.strings(layout.id)
            weights = None if layout.weight is None else batch.numbers([layout.weight], self.notation)[:, 0]
            faults = [fault for fault in (*bad_labels, *self._bad_cells(rows, weights)) if fault.rows.any()]
            bad = np.logical_or.reduce([np.zeros(batch.count, bool), *(fault.rows for fault in faults)])
            skipped = self._count_bad(batch, bad, faults)
        if batch.empty_row and layout.target is None:
            logger.warning(
                "%s: every cell is empty, and such rows get no prediction. Write NA to keep them.",
                batch.empty_row(),
            )
        block = Block(rows, labels, weights, ids, skipped=skipped, size=batch.size)
        return block.take(~bad) if faults else block, ~bad

    @cached_property
    def _columns(self) -> dict[str, list[int]]:
        """The positions of the features that go into each of a table's arrays."""
        names = {array: names_in(self.schema.kinds, array) for array in ("number", "category", "text")}
        return {array: [self.layout.features[name] for name in names[array]] for array in names}

    @cached_property
    def _seeds(self) -> np.ndarray:
        return np.array([column_seed(name) for name in names_in(self.schema.kinds, "category")], np.uint64)

    def _features(self, batch: Batch) -> Table:
        categories, spellings = np.empty((batch.count, 0), np.uint64), dict[int, str]()
        spans, text = np.empty((batch.count, 0, 2), np.int64), np.empty(0, np.uint8)
        table = Table(self.schema.kinds, self._numbers(batch), categories, spans, text, spellings)
        if columns := self._columns["category"]:
            codes, cells, owners = batch.written(columns)
            cells = cells.cleaned(as_category)
            table.spellings = Spellings(hashes := cells.hashes(self._seeds[owners]), cells)
            table.categories = hashes.take(codes)
        if columns := self._columns["text"]:
            codes, cells, _ = batch.written(columns, merge=False)
            cells = cells.cleaned(as_text)
            table.text, table.spans = cells.text, cells.spans[:, 0].astype(np.int64).take(codes, axis=0)
        return table

    def _dicts(self, batch: Batch) -> np.ndarray:
        layout, header = self.layout, self.table.header or ()
        if batch.records is not None:
            others = {header[at] for at in (layout.target, layout.weight, layout.id) if at is not None}
            others.update(self.request.options.drop)
            rows = ({key: row[key] for key in row if key not in others} for row in batch.records)
        else:
            columns = (batch.strings(index).tolist() for index in layout.features.values())
            rows = (dict(zip(layout.features, row, strict=True)) for row in zip(*columns, strict=True))
        return np.fromiter(rows, object, batch.count)[:, None]

    def _numbers(self, batch: Batch) -> np.ndarray:
        columns, kinds = self._columns["number"], self.schema.kinds
        if "date" not in kinds.values():
            return batch.numbers(columns, self.notation)
        is_date = np.array([kinds[name] == "date" for name in names_in(kinds, "number")])
        numbers = np.empty((batch.count, len(columns)))
        for dates in (False, True):
            chosen = is_date == dates
            numbers[:, chosen] = batch.numbers(np.array(columns)[chosen].tolist(), self.notation, dates)
        return numbers

    def _targets(self, batch: Batch) -> tuple[Targets | None, list[_BadCells]]:
        if not self.request.labelled:
            return None, []
        reader = TargetReader(self.table, self.layout.target, self.schema, self.notation, self.request.live)
        targets, bad, cause = reader.read(batch)
        return targets, [_BadCells(self.layout.target, bad, cause)]

    def _bad_cells(self, rows: Table | np.ndarray, weights: np.ndarray | None) -> Iterator[_BadCells]:
        layout = self.layout
        if isinstance(rows, Table) and (unread := np.isinf(rows.numbers)).any():
            for name, bad in zip(names_in(rows.kinds, "number"), unread.T, strict=True):
                yield _BadCells(layout.features[name], bad, partial(unreadable, name, rows.kinds[name]))
        if weights is not None:
            yield _BadCells(layout.weight, ~(np.isfinite(weights) & (weights >= 0)), _bad_weight)

    def _count_bad(self, batch: Batch, bad: np.ndarray, faults: list[_BadCells]) -> int:
        """The number of bad rows, or an error about the first one too many."""

        def bad_cell(row: int) -> tuple[str, str]:
            fault = next(fault for fault in faults if fault.rows[row])
            return batch.place(row), fault.cause(batch.strings(fault.column)[row].strip())

        allowed, count = self.request.options.skip_bad, len(batch.malformed) + int(bad.sum())
        if count > allowed:
            cells = [(row, partial(bad_cell, row)) for row in np.flatnonzero(bad)[: allowed + 1].tolist()]
            faulty: list[tuple[int, Fault]] = [*batch.malformed, *cells]
            _, fault = sorted(faulty, key=lambda row: row[0])[allowed]
            raise bad_row(*fault(), allowed)
        return count
