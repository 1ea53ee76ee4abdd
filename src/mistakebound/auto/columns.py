"""Which of a table's numbers are codes, as only the labels can show."""

from collections.abc import Iterator

import numpy as np

from mistakebound.data.options import ReadOptions
from mistakebound.data.source import open_source
from mistakebound.data.table import Spellings, Table, names_in

FEWEST_CODES = 10  # tiles keep fewer values apart anyway
RANGES = 4  # If so few ranges of a column tell half of what all its values do, it is a quantity.


def codes(rows: Table, labels: np.ndarray) -> list[str]:
    """The whole numbers whose order says little: next values differ in their labels as much as any two."""
    found, rng = {}, np.random.default_rng(0)
    for name, cells in _whole_numbers(rows):
        values, which = np.unique(cells, return_inverse=True)
        if FEWEST_CODES <= len(values) <= len(cells) / 2:
            counts = np.zeros((len(values), min(labels.max() + 1, 16)))
            np.add.at(counts, (which, labels % counts.shape[1]), 1)
            excess, noise = _contrast(counts)
            if (
                excess > 3 * noise
                and excess > _contrast(rng.permutation(counts))[0] / 3
                and not _is_ordered(counts)
            ):
                found[name] = excess / noise
    return list(found) if max(found.values(), default=0) > 7 else []


def recast(rows: Table, kinds: dict[str, str]) -> Table:
    """`rows` as they would have been read with these further `kinds`."""
    cells = {name: rows.column(name) for name in kinds}
    tables = [rows, open_source(cells, ReadOptions(kinds=kinds), labelled=False).read_all().rows]
    kinds = rows.kinds | kinds

    def gathered(array: str, parts: list[np.ndarray]) -> np.ndarray:
        names = [name for table in tables for name in names_in(table.kinds, array)]
        places = {name: place for place, name in enumerate(names)}
        return np.hstack(parts).take(np.array([places[name] for name in names_in(kinds, array)], int), axis=1)

    return Table(
        kinds,
        gathered("number", [table.numbers for table in tables]),
        gathered("category", [table.categories for table in tables]),
        gathered("text", [rows.spans]),
        rows.text,
        Spellings.joined([table.spellings for table in tables]),
    )


def _is_ordered(counts: np.ndarray) -> bool:
    sizes = counts.sum(axis=1)
    ranges = (np.cumsum(sizes) - sizes / 2) * RANGES // sizes.sum()
    coarse = np.add.reduceat(counts, np.flatnonzero(np.diff(ranges, prepend=-1)))
    return 2 * _dependence(coarse) > _dependence(counts)


def _dependence(counts: np.ndarray) -> float:
    """By how much χ² between the rows and the labels exceeds chance."""
    counts = counts[:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(((counts - expected) ** 2 / expected).sum() - (counts.shape[0] - 1) * (counts.shape[1] - 1))


def _contrast(counts: np.ndarray) -> tuple[float, float]:
    """By how much χ² between each row of label counts and the next exceeds chance, and its standard error."""
    first, second = counts[:-1], counts[1:]
    m, n, both = first.sum(axis=1), second.sum(axis=1), first + second
    squares = (first * n[:, None] - second * m[:, None]) ** 2 / np.maximum(both, 1)
    chi_squared = squares.sum(axis=1) / (m * n) * (1 - 1 / (m + n))
    freedom = np.count_nonzero(both) - len(both)
    return chi_squared.sum() - freedom, np.sqrt(3 * freedom)


def _whole_numbers(rows: Table) -> Iterator[tuple[str, np.ndarray]]:
    """With -1 for a gap."""
    for name, cells in zip(names_in(rows.kinds, "number"), rows.numbers.T, strict=True):
        cells = np.nan_to_num(cells, nan=-1)
        if rows.kinds[name] == "number" and (cells == np.rint(cells)).all() and abs(cells).max() < 2**63:
            yield name, cells
