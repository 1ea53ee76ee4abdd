"""A table's target column: the task that it calls for, and its cells as that task takes them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from mistakebound.data.cells import Notation, as_label, spelled
from mistakebound.data.form import PLAIN
from mistakebound.data.label_sets import FASTTEXT_PREFIX, LabelSets, labels_in
from mistakebound.data.labels import Labels, as_written
from mistakebound.data.limits import BLOCK_BYTES
from mistakebound.data.options import Request, Schema
from mistakebound.data.tables.batch import Batch, RawTable
from mistakebound.data.tables.columns import folded
from mistakebound.data.tables.delimited import DelimitedTable, LineTable
from mistakebound.data.tables.fasttext import FastTextTable
from mistakebound.data.targets import (
    SEVERAL_LABELS,
    Nested,
    Targets,
    bad_numbers,
    distinct_cells,
    fault_of_number,
    label_sets,
)
from mistakebound.data.task_choice import TargetSample, choose_task, proven_separator, target_form
from mistakebound.errors import quoted, typed


class SampledTarget(NamedTuple):
    table: RawTable
    sample: Callable[[], Batch]
    column: int | None


def with_task(schema: Schema, sampled: Sequence[SampledTarget], request: Request) -> Schema:
    """The schema with the task that the options name, or that the target of these tables calls for."""
    options, first = request.options, sampled[0]
    if any(
        kind == "category" and folded(str(name)) == folded(schema.target or "")
        for name, kind in options.kinds.items()
    ):
        schema = replace(schema, literal_labels=True)
    sampled = [each for each in sampled if each.column is not None]
    if schema.literal_labels and not options.label_separator:
        options = replace(options, task=options.task or "classify")
    if not sampled or options.task == "classify" or options.label_separator:
        task = "multilabel" if options.label_separator else options.task or "classify"
        return replace(schema, task=task, label_separator=options.label_separator)
    if request.schema and schema.task == "regress":
        return schema
    cells = Labels.joined([_cells(each.sample(), each.column or 0) for each in sampled])
    if request.schema:
        return replace(schema, label_separator=proven_separator(cells))

    def whole() -> Labels:
        return Labels.joined([cells for each in sampled for cells in _all_cells(each)])

    stored = first.table.stored_kinds.get(first.column or 0)
    target = TargetSample(
        f"The target {quoted(schema.target)}",
        cells,
        whole if _have_more([each.table for each in sampled]) else None,
        is_of_start=isinstance(first.table, LineTable) and not first.table.file.seekable,
        is_categorical=stored == "category",
        decimal=options.decimal or ("," if first.table.separator == ";" and _has_commas(cells) else None),
    )
    task, separator = choose_task(target, options)
    if task == "regress" and stored != "number" and (form := target_form(cells.names)) != PLAIN:
        schema = replace(schema, forms=schema.forms | {str(schema.target): form})
    return replace(schema, task=task, label_separator=separator)


def _has_commas(cells: Labels) -> bool:
    names = list(map(str, cells.names))
    return any("," in name for name in names) and not any("." in name for name in names)


def _have_more(tables: Sequence[RawTable]) -> bool:
    """Whether they may have rows that their samples lack, and can be read again for them."""
    texts = [table for table in tables if isinstance(table, LineTable)]
    is_all_sampled = len(texts) == len(tables) and all(table.sample_is_whole for table in texts)
    return not is_all_sampled and all(table.file.repeatable for table in texts)


def _all_cells(target: SampledTarget) -> Iterator[Labels]:
    table, column = target.table, target.column or 0
    if column >= table.width:  # A folder's name gives it.
        yield _cells(target.sample(), column)
    elif (spans := table.spans(BLOCK_BYTES)) is None:
        yield from (_cells(batch(), column) for batch in table.stream())
    else:
        yield from (_cells(table.batch([(start, stop)]), column) for start, stop, _ in spans)


def _cells(batch: Batch, index: int) -> Labels:
    """As text, but for lists, which are tuples."""
    column = batch.column(index)
    if isinstance(column.values, np.ndarray) and column.values.dtype == object:
        values = (
            column.values
            if column.codes is None
            else np.append(column.values, np.array([None]))[column.codes]
        )
        cells = distinct_cells(values)
        if any(isinstance(name, tuple | Nested) for name in cells.names):
            return cells
    return _written_cells(batch, index)


def _written_cells(batch: Batch, index: int) -> Labels:
    with batch.decoding():
        codes, written, _ = batch.written([index])
        return Labels(np.array(written.strings(), object), codes[:, 0])


class ReadTargets(NamedTuple):
    targets: Targets
    bad: np.ndarray  # Whether each row's cell is bad.
    cause: Callable[[str], str]  # Given the cell.


@dataclass(frozen=True)
class TargetReader:
    """If `live`, a row may lack its target."""

    table: RawTable
    column: int | None
    schema: Schema
    notation: Notation
    live: bool

    def read(self, batch: Batch) -> ReadTargets:
        if self.schema.task == "regress":
            numbers = np.full(batch.count, np.nan)
            if self.column is not None:
                notation = replace(self.notation, form=self.schema.form(str(self.schema.target)))
                numbers = batch.numbers([self.column], notation)[:, 0]
            return ReadTargets(numbers, bad_numbers(numbers, self.live), fault_of_number)
        if self.column is None:
            cells = Labels(np.array([""], object), np.zeros(batch.count, np.intp))
        elif self.schema.task == "classify" and self.schema.literal_labels:
            cells = _written_cells(batch, self.column)
        else:
            cells = _cells(batch, self.column)
        targets: Labels | LabelSets
        if self.schema.task == "multilabel":
            separator = FASTTEXT_PREFIX if self._is_fasttext else self.schema.label_separator
            targets, causes = label_sets(cells, separator, self.live)
        else:
            targets, causes = self._classes(cells)
        if self.column is not None and self._hides_types(batch, self.column):
            targets = replace(targets, names=as_written(targets.names))
        bad = np.isin(cells.codes, list(causes)) if causes else np.zeros(batch.count, bool)

        def cause(cell: str) -> str:
            row = next(row for row in np.flatnonzero(bad) if written()[row].strip() == cell)
            return causes[cells.codes[row]]

        written = cache(lambda: batch.strings(self.column or 0))
        return ReadTargets(targets, bad, cause)

    def _hides_types(self, batch: Batch, index: int) -> bool:
        """Whether labels that look like numbers may be numbers. In a typed column of text, they are not."""
        if isinstance(self.table, DelimitedTable | FastTextTable):
            return True
        values = batch.column(index).values
        if not isinstance(values, np.ndarray) or self.schema.task == "multilabel":  # Lists keep their types.
            return False
        return values.dtype.kind in "biuf" or (values.dtype == object and str not in map(type, values))

    @property
    def _is_fasttext(self) -> bool:
        return isinstance(self.table, FastTextTable)

    def _classes(self, cells: Labels) -> tuple[Labels, dict[int, str]]:
        """Each row's label, and by code why a cell is bad."""
        names, causes = [], {}
        clean = str.strip if self.schema.literal_labels or self._is_fasttext else as_label
        for code, cell in enumerate(cells.names.tolist()):
            # An older model's classes may end with a comma.
            if self._is_fasttext and (FASTTEXT_PREFIX in cell or not self.schema.exact_categories):
                labels = labels_in(cell, FASTTEXT_PREFIX) or [""]
                cell = labels[0] if len(labels) == 1 else tuple(labels)
            if isinstance(cell, tuple | Nested):
                causes[code] = f"the row has a list of labels, where one is expected. {SEVERAL_LABELS}"
            names.append(clean(spelled(cell)))
            may_be_class = spelled(cell).strip().lower() in ("na", "n/a")
            if not names[-1] and (may_be_class or not self.live):
                causes[code] = self._missing_label(spelled(cell).strip())
        merged = Labels.of(np.array(names, object))
        return Labels(merged.names, merged.codes.take(cells.codes)), causes

    def _missing_label(self, cell: str) -> str:
        fix = (
            f" If {quoted(cell)} is a class, give --kind {typed(self.schema.target)}=category."
            if cell
            else ""
        )
        return f"the label is missing.{fix}"
