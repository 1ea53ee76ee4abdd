"""A target as its task takes it: a class, a number or a set of labels for each row."""

import reprlib
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from mistakebound.data.cells import Notation, spelled
from mistakebound.data.label_sets import COLLECTIONS, LabelSets, as_tuple, labels_in
from mistakebound.data.labels import Labels, is_missing, label_array
from mistakebound.data.limits import FEW_VALUES
from mistakebound.data.options import ReadOptions
from mistakebound.data.task_choice import TargetSample, choose_task, target_form
from mistakebound.errors import InputError, quoted

Targets = Labels | np.ndarray | LabelSets  # An array holds float64.
SEVERAL_LABELS = "For a set of labels on each row, train with --task multilabel."


def given_targets(
    y: Any, options: ReadOptions, live: bool = False, name: str = "y"
) -> tuple[Targets, str, str | None]:
    """The targets that Python gave beside the rows, with their task and any separator of labels."""
    values = _one_for_each_row(y, options.task)
    if options.task == "regress":
        return _given_numbers(values, live, name), "regress", None
    # The first rows of measurements are enough to tell, and sorting them all would take long.
    is_measured = values.dtype.kind == "f" and len(np.unique(np.modf(values[:1000])[0])) > FEW_VALUES + 1
    cells = distinct_cells(values[:1000] if is_measured else values)
    is_categorical = str(getattr(y, "dtype", "")).lower().startswith(("category", "categorical", "enum"))
    sample = TargetSample(f"The target in {name}", cells, is_categorical=is_categorical)
    task, separator = choose_task(sample, options)
    if task == "regress":
        return _given_numbers(values, live, name), task, None
    if is_measured:
        cells = distinct_cells(values)
    targets: Targets
    if task == "multilabel":
        targets, causes = label_sets(cells, separator, live)
    else:
        targets, causes = (
            cells,
            {code: _fault_of_class(cell) for code, cell in enumerate(cells.names.tolist())},
        )
    if bad := [code for code, cause in causes.items() if cause]:
        row = int(np.isin(cells.codes, bad).argmax())
        place = f"The label of row {row} (from 0)" if task == "classify" else f"Row {row} (from 0) of {name}:"
        raise InputError(f"{place} {causes[cells.codes[row]]}")
    return targets, task, separator


def _fault_of_class(label: Any) -> str:
    if isinstance(label, tuple):
        return f"is a list. {SEVERAL_LABELS}"
    if isinstance(label, Nested):
        return "is a dict, not text or a number."
    return "is missing." if is_missing(label) else ""


def _one_for_each_row(y: Any, task: str | None) -> np.ndarray:
    """A column is its values, and a matrix of 0 and 1 is each row's columns that hold 1."""
    if isinstance(y, list | tuple) and any(issubclass(kind, COLLECTIONS) for kind in set(map(type, y))):
        lengths = {len(row) if isinstance(row, list | tuple | np.ndarray) else 0 for row in y}
        if len(lengths) > 1 or lengths == {0} or (lengths == {1} and task == "multilabel"):
            return np.fromiter(y, object, len(y))
    if sparse.issparse(y):
        return _marked_columns(sparse.csr_array(y), range(y.shape[1]))
    values = label_array(y)
    if values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    if values.ndim != 2 or task in ("classify", "regress"):
        if values.ndim != 1:
            raise InputError(f"y must have one target for each row, but has the shape {values.shape}.")
        return values
    if values.dtype.kind in "biuf" and np.isin(values, (0, 1)).all():
        return _marked_columns(sparse.csr_array(values), getattr(y, "columns", range(values.shape[1])))
    if hasattr(y, "columns") or values.dtype.kind == "f":
        raise InputError(f"y has {values.shape[1]} columns. Give one target, or a 0 or 1 for each label.")
    return np.fromiter(y, object, len(values))


def _marked_columns(marks: Any, columns: Any) -> np.ndarray:
    if not np.isin(marks.data, (0, 1)).all():
        raise InputError("A sparse y must hold a 0 or 1 for each label.")
    rows, places = marks.nonzero()
    names = np.fromiter(columns, object)[places]
    return np.fromiter(np.split(names, np.searchsorted(rows, np.arange(1, marks.shape[0]))), object)


def _given_numbers(values: np.ndarray, live: bool, name: str) -> np.ndarray:
    if values.dtype.kind == "m":
        numbers = values / np.timedelta64(1, "s")
    elif values.dtype.kind in "biuf":
        numbers = values.astype(np.float64)
    else:
        notation = Notation(own_marks=True, form=target_form(values))
        numbers = np.fromiter(map(notation.number, values), np.float64, len(values))
    if (bad := bad_numbers(numbers, live)).any():
        row = int(bad.argmax())
        raise InputError(f"Row {row} (from 0) of {name}: {fault_of_number(spelled(values[row]))}")
    return numbers


def bad_numbers(numbers: np.ndarray, live: bool) -> np.ndarray:
    """Live rows may lack their target."""
    return np.isinf(numbers) if live else ~np.isfinite(numbers)


def fault_of_number(cell: str) -> str:
    if np.isnan(Notation().number(cell)):
        return "the target is missing."
    if cell.lower().lstrip("+-") in ("inf", "infinity"):
        return "the target is infinite."
    if np.isfinite([Notation(mark).number(cell) for mark in ".,"]).any():
        return f"the target {quoted(cell)} is in doubt. Name the decimal mark with --decimal . or --decimal ,"
    return f"the target {quoted(cell)} is not a plain number. For classes, train with --task classify."


def distinct_cells(values: np.ndarray) -> Labels:
    """Python's values, with lists and their kin as tuples."""
    if values.dtype == object and any(
        issubclass(kind, (*COLLECTIONS, dict)) for kind in set(map(type, values))
    ):
        values = np.fromiter(map(_hashable, values), object, len(values))
    return Labels.of(values)


@dataclass(frozen=True)
class Nested:
    """Stands for a dict, or a list within a list, where a label should be."""

    text: str

    def __str__(self) -> str:
        return self.text


def _hashable(cell: Any) -> Hashable:
    def item(value: Any) -> Hashable:
        return Nested(reprlib.repr(value)) if isinstance(value, (*COLLECTIONS, dict)) else value

    return tuple(map(item, as_tuple(cell))) if isinstance(cell, COLLECTIONS) else item(cell)


def label_sets(cells: Labels, separator: str | None, live: bool) -> tuple[LabelSets, dict[int, str]]:
    """Each row's labels, and by code why a cell lists none. A gap is no label, or if `live` no target."""
    lists: list[list[Any] | None] = []
    causes = {}
    for code, cell in enumerate(cells.names.tolist()):
        try:
            lists.append(labels_in(cell, separator))
        except InputError as error:
            lists.append(None)
            causes[code] = str(error)
    sets = LabelSets.of(lists)[cells.codes]
    return sets if live else replace(sets, missing=np.zeros(len(sets), bool)), causes
