"""Which columns only name the rows. Such a one teaches nothing, or gives away the label of a sorted file."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mistakebound.data.cells import Notation, is_gap
from mistakebound.data.column_names import suggests
from mistakebound.data.kinds import TELLING_ROWS, guess, tally
from mistakebound.errors import InputError

_DISTINCT = 0.98  # A few rows may have been entered twice.
_FILLED = 0.8  # In an emptier column, it may matter which rows have a value.
_MOST_COPIES = 5  # of every row
_MANY_ROWS = 5000  # So many may be a sample, in which a common category seldom comes twice.


def is_id_so_far(name: str, values: Sequence[Any]) -> bool:
    """Of one key's raw values, in the order of their rows."""
    cells = tally(values)
    if 2 * len(cells) < len(values):
        return False
    try:
        kind, form = guess(name, cells)
    except InputError:  # Such cells are no IDs, and are refused when their rows come.
        return False
    if kind == "number" and not form.length and not form.unit:
        return numbers_are_ids(name, np.array([Notation().number(value) for value in values]))
    return kind == "category" and categories_are_ids(name, cells)


def categories_are_ids(name: str, cells: Mapping[str, int]) -> bool:
    """From how often each cell occurs."""
    counts = [count for cell, count in cells.items() if not is_gap(cell)]
    filled = sum(counts)
    share = _DISTINCT if filled < _MANY_ROWS or suggests(name, "id") else 0.999
    return filled >= max(TELLING_ROWS, _FILLED * sum(cells.values())) and len(counts) >= share * filled


def numbers_are_ids(name: str, cells: np.ndarray) -> bool:
    """Of a column's numbers in the order of their rows, with NaN for a gap."""
    numbers = cells[np.isfinite(cells)].astype(np.float64)
    if len(numbers) < max(TELLING_ROWS, _FILLED * len(cells)) or (numbers != np.rint(numbers)).any():
        return False
    distinct, firsts, counts = np.unique(numbers, return_index=True, return_counts=True)
    is_copied = np.ptp(counts) == 0 and counts[0] <= _MOST_COPIES
    if is_copied and len(distinct) >= (TELLING_ROWS if suggests(name, "id") else 100):
        numbers = numbers[np.sort(firsts)]
    if len(distinct) < _DISTINCT * len(numbers):
        return False
    if suggests(name, "id"):
        return True
    if suggests(name, "amount") or suggests(name, "time"):
        return False
    rises = np.mean(np.diff(numbers) > 0)
    is_sorted = max(rises, 1 - rises) >= 0.9
    step = float(np.median(np.diff(distinct)))
    # Measurements that lay as close together would often be equal: about this many of them.
    by_chance, repeats = len(numbers) * np.log(2) / (2 * step), len(numbers) - len(distinct)
    if by_chance >= 6 + 4 * repeats and (is_sorted or step <= 5):
        return True
    # Further apart, IDs still differ from measurements in that they do not thin out towards the ends.
    are_long = distinct[0] >= 1e7 and len(f"{distinct[0]:.0f}") == len(f"{distinct[-1]:.0f}")
    return (is_sorted or are_long) and _is_even(distinct)


def _is_even(distinct: np.ndarray) -> bool:
    """But for a jump or two, as from the numbers of one class to those of the next."""
    steps = np.diff(distinct)
    if len(steps) >= 100:
        steps[np.argsort(steps)[-2:]] = np.median(steps)
    reached = np.cumsum(steps) / steps.sum()
    evenly = np.arange(1, len(steps) + 1) / len(steps)
    return bool(np.abs(reached - evenly).max() < 0.02 + 1.5 / np.sqrt(len(steps)))
