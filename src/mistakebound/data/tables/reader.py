"""From raw cells to blocks: each column cast as its kind, and bad rows refused or skipped."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mistakebound.data.block import Block, Table
from mistakebound.data.labels import Labels
from mistakebound.data.options import Schema
from mistakebound.data.reader import Job, Ranges, Spans, bad_row
from mistakebound.data.tables.batch import Batch, Cells
from mistakebound.data.tables.cells import (
    as_category,
    as_label,
    as_text,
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
        roles = {name: (index, kinds[name] == "number") for name, index in layout.features.items()}
        wanted = [*roles.values(), (layout.target, False), (layout.weight, True), (layout.id, False)]
        arrays = iter(batch.select([self._sql(*column) for column in wanted if column[0] is not None]))  # type: ignore[arg-type]
        columns = {name: next(arrays) for name in roles}
        target, weights, ids = (None if index is None else next(arrays) for index, _ in wanted[-3:])

        faults = {}
        for name, column in columns.items():
            if kinds[name] == "number":
                faults[layout.features[name], name] = np.isinf(column)
            else:
                columns[name] = cleaned(column, _CLEANERS[kinds[name]])
        labels = None
        if target is not None and layout.target is not None:
            labels = Labels.of(cleaned(target, str.strip if self.schema.literal_labels else as_label))
            faults[layout.target, ""] = (labels.names == "")[labels.codes]
        if weights is not None and layout.weight is not None:
            faults[layout.weight, ""] = ~(np.isfinite(weights) & (weights >= 0))

        block = Block(Table(columns, kinds), labels, weights, ids, size=batch.size)
        bad = np.logical_or.reduce([np.zeros(len(block), bool), *faults.values()])
        skipped = self._count_bad(batch, bad, faults)
        return replace(block.take(~bad) if bad.any() else block, skipped=skipped), ~bad

    def _sql(self, column: int, is_number: bool) -> str:
        stored = self.cells.stored_kinds.get(column) == "number"
        return number_sql(column, self.decimal, stored) if is_number else text_sql(column)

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
        fix = f"Mend the cell, or train with --kind {name}=category."
        if looks_like_number(cell) and set(cell) <= set("+-.,0123456789") and not cell.isdecimal():
            fix = "Say which mark is the decimal point with --decimal . or --decimal ,"
        return f"{quoted(cell)} in the number column {quoted(name)} is not a plain, finite number. {fix}"
