"""The rows that a spreadsheet adds below its examples, such as `Total,98123,464`."""

import re

import numpy as np

from mistakebound.data.case import caseless
from mistakebound.data.cells import Notation, looks_like_number
from mistakebound.data.tables.batch import Batch

_NAME = re.compile(
    r"(grand |sub ?)?(total|totals|totale|totaal|sum|summe|gesamt|toplam|average|mean"
    r"|итого|всего|合计|合計|总计)"
    r"( ?\(.*\)|:| rows| general| général)?"
)
_COLUMNS_JUDGED, _MOST_ROWS, _FEWEST_TERMS = 30, 4, 10
Cells = tuple[str, ...]


def last_totals(batch: Batch, width: int, by_sums: bool) -> list[Cells]:
    """Those that end the batch, by their first cells. Only a whole table can be checked `by_sums`."""
    count, totals = min(width, _COLUMNS_JUDGED), list[Cells]()
    for row in range(batch.count - 1, 0, -1)[:_MOST_ROWS]:
        cells = _cells(batch, row, count)
        if not _NAME.fullmatch(caseless(cells[_first_filled(cells)])):
            break
        totals.append(cells)
    if totals:
        rows = batch.take(np.arange(batch.count - len(totals) + 1))
        return totals if _stands_out(rows, totals[-1]) else []
    if by_sums and batch.count > _FEWEST_TERMS:
        cells = _cells(batch, batch.count - 1, count)
        return [cells] if _holds_a_sum(batch, cells) else []
    return []


def _first_filled(cells: Cells) -> int:
    return next((index for index, cell in enumerate(cells) if cell), 0)


def rows_of(totals: list[Cells], batch: Batch) -> np.ndarray:
    """Whether each row is one of the `totals`."""
    found = np.zeros(batch.count, bool)
    for cells in totals:
        named = _first_filled(cells)
        for row in np.flatnonzero([cell.strip() == cells[named] for cell in batch.strings(named)]).tolist():
            found[row] |= _cells(batch, row, len(cells)) == cells
    return found


def _cells(batch: Batch, row: int, count: int) -> Cells:
    one = batch.take(np.array([row]))
    if one.grid is not None and count <= one.grid.spans.shape[1]:
        text = one.grid.text.data
        return tuple(
            str(text[a:b], "utf-8", "replace").strip() for a, b in one.grid.spans[0, :count].tolist()
        )
    return tuple(_typed_cell(one, index) for index in range(count))


def _typed_cell(row: Batch, index: int) -> str:
    try:
        return row.strings(index)[0].strip()
    except UnicodeDecodeError:  # That matters only if the column is used.
        return "?"


def _numbers(rows: Batch, index: int) -> tuple[np.ndarray, float]:
    """A column's last number, after those above it."""
    numbers = rows.numbers([index], Notation(own_marks=True))[:, 0]
    return numbers[:-1][np.isfinite(numbers[:-1])], float(numbers[-1])


def _stands_out(rows: Batch, cells: Cells) -> bool:
    """An example may be called Total too, but then its other cells are like those above it."""
    named = _first_filled(cells)
    names = [cell.strip() for cell in rows.strings(named)[:-1]]
    if cells[named] in names:
        return False
    if all(map(looks_like_number, filter(None, names))) or not all(cells[named:]):
        return True
    for index in (index for index, cell in enumerate(cells) if looks_like_number(cell)):
        above, last = _numbers(rows, index)
        if not len(above) or not above.min() <= last <= above.max():
            return True
        if np.isclose(last, above.mean(), rtol=0.01) and len(cells) > 2:
            return True
    return False


def _holds_a_sum(rows: Batch, cells: Cells) -> bool:
    for index in (index for index, cell in enumerate(cells) if looks_like_number(cell)):
        if (last := Notation(own_marks=True).number(cells[index])) < _FEWEST_TERMS:
            continue
        # A sum is larger than its first terms together, which is quick to check.
        first, _ = _numbers(rows.take(np.arange(_FEWEST_TERMS)), index)
        if first.sum() <= last:
            above, _ = _numbers(rows, index)
            is_clear = np.count_nonzero(above > 0) >= _FEWEST_TERMS and last >= 3 * above.max()
            if is_clear and np.isclose(last, above.sum(), rtol=1e-9, atol=0):
                return True
    return False
