"""From raw cells to blocks: each column cast as its kind, and bad rows refused or skipped."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mistakebound.data.block import Block
from mistakebound.data.labels import Labels
from mistakebound.data.options import Schema
from mistakebound.data.reader import Job, Ranges, Spans, bad_row
from mistakebound.data.table import Table
from mistakebound.data.tables.batch import Batch, Cells
from mistakebound.data.tables.cells import (
    as_category,
    as_label,
    as_number,
    as_text,
    bare,
    cleaned,
    looks_like_number,
    number_sql,
    text_sql,
)
from mistakebound.data.tables.layout import Layout
from mistakebound.errors import quoted

_CLEANERS = {"category": as_category, "text": as_text}


@dataclass(frozen=True)
class TableReader:
    cells: Cells
    layout: Layout
    schema: Schema
    decimal: str | None
    skip_bad: int

    def spans(self, size: int) -> Spans | None:
        return self.cells.spans(size)

    def read(self, ranges: Ranges) -> Block:
        return self.cast(self.cells.batch(ranges))[0]

    def stream(self) -> Iterator[Job]:
        return (partial(lambda batch: self.cast(batch)[0], batch) for batch in self.cells.stream())

    def cast(self, batch: Batch) -> tuple[Block, np.ndarray]:
        """The good rows, and which of the batch's rows they are."""
        layout, kinds = self.layout, self.schema.kinds
        numbers, texts = self._fetch(batch)
        columns, faults = {}, {}
        for name, index in layout.features.items():
            if kinds[name] == "number":
                columns[name], faults[index, name] = numbers[index], np.isinf(numbers[index])
            else:
                columns[name] = cleaned(texts[index], _CLEANERS[kinds[name]])
        labels, weights = None, None
        if layout.target is not None:
            clean = str.strip if self.schema.literal_labels else as_label
            labels = Labels.of(cleaned(texts[layout.target], clean))
            faults[layout.target, ""] = (labels.names == "")[labels.codes]
        elif place := batch.empty_row():
            logging.getLogger(__name__).warning(
                "%s: every cell is empty, and such rows get no prediction. Write NA to keep them.", place
            )
        if layout.weight is not None:
            weights = numbers[layout.weight]
            faults[layout.weight, ""] = ~(np.isfinite(weights) & (weights >= 0))
        ids = None if layout.id is None else texts[layout.id]

        block = Block(Table.of(columns, kinds), labels, weights, ids, size=batch.size)
        bad = np.logical_or.reduce([np.zeros(len(block), bool), *faults.values()])
        skipped = self._count_bad(batch, bad, faults)
        return replace(block.take(~bad) if bad.any() else block, skipped=skipped), ~bad

    def _fetch(self, batch: Batch) -> tuple[dict[int, np.ndarray], dict[int, np.ndarray]]:
        """The number columns and the text columns, by position. Only unusual numbers pass through Python."""
        layout, stored = self.layout, self.cells.stored_kinds
        counted = [index for name, index in layout.features.items() if self.schema.kinds[name] == "number"]
        others = [*set(layout.features.values()).difference(counted), layout.target, layout.id]
        written = [index for index in others if index is not None]
        counted += [] if layout.weight is None else [layout.weight]
        casts = [number_sql(index, self.decimal, stored.get(index) == "number") for index in counted]
        arrays = batch.select([*casts, *map(text_sql, written)])
        numbers = dict(zip(counted, arrays, strict=False))

        if unsettled := [index for index, column in numbers.items() if np.isinf(column).any()]:
            for index, cells in zip(unsettled, batch.select(list(map(text_sql, unsettled))), strict=True):
                rows = np.isinf(numbers[index])
                numbers[index][rows] = cleaned(cells[rows], partial(as_number, decimal=self.decimal), float)
        return numbers, dict(zip(written, arrays[len(casts) :], strict=True))

    def _count_bad(self, batch: Batch, bad: np.ndarray, faults: dict[tuple[int, str], np.ndarray]) -> int:
        """The number of bad rows, or an error about the first one too many."""

        def bad_cell(row: int) -> tuple[str, str]:
            column, name = next(column for column, fault in faults.items() if fault[row])
            cell = batch.select([text_sql(column)])[0][row].strip()
            return batch.place(row), self._cause(column, name, cell)

        rows = batch.malformed() + [(row, partial(bad_cell, row)) for row in np.flatnonzero(bad).tolist()]
        if len(rows) > self.skip_bad:
            _, fault = sorted(rows, key=lambda row: row[0])[self.skip_bad]
            raise bad_row(*fault(), self.skip_bad)
        return len(rows)

    def _cause(self, column: int, name: str, cell: str) -> str:
        if column == self.layout.weight:
            return f"the weight {quoted(cell)} is not a number of 0 or more."
        if column == self.layout.target:
            fix = f" If {quoted(cell)} is a class, give --kind {self.schema.target}=category." if cell else ""
            return f"the label is missing. Skip such rows with --skip-bad N.{fix}"
        fix = f"Mend the cell, or train with --kind {name}=category or --drop {name}."
        if looks_like_number(cell) and set(bare(cell)) <= set("+-.,0123456789") and not cell.isdecimal():
            fix = "Say which mark is the decimal point with --decimal . or --decimal ,"
        return f"{quoted(cell)} in the number column {quoted(name)} is not a plain, finite number. {fix}"
