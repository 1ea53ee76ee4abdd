"""When each row happened, so that the newest can be held out and a score tells of the future."""

from dataclasses import dataclass

import numpy as np

from mistakebound.data.block import Block, concatenate
from mistakebound.data.source import Source
from mistakebound.data.table import Table, names_in
from mistakebound.errors import InputError, listed, quoted
from mistakebound.learners.rows import Matrix

SORTED = (
    0.98  # the correlation of rows' places by date and in the file; a log's rows are a little out of order
)
FEWEST_ROWS = 20  # to tell sorting from chance


@dataclass(frozen=True, eq=False)
class Timeline:
    column: str
    times: np.ndarray  # A row with no time counts as older than all others.

    def take(self, rows: np.ndarray) -> "Timeline":
        return Timeline(self.column, self.times[rows])

    def starts(self, newest: np.ndarray) -> np.ndarray:
        """For each count in `newest`, the time from which on there are about that many rows.

        Rows of one time stay together, and some row is older than every start.
        """
        times, counts = np.unique(self.times, return_counts=True)
        if len(times) < 2:
            raise InputError(
                f"The rows have too few different times in {quoted(self.column)} to hold out the newest."
            )
        from_then_on = len(self.times) - np.cumsum(counts[:-1])
        return times[1:][[np.abs(from_then_on - count).argmin() for count in newest]]


def timeline_of(rows: Matrix | Table, column: str | None = None) -> Timeline | None:
    """By the `column` that --time names, or else by any date column that the rows are sorted by."""
    if column is not None:
        return _named(rows, str(column))
    if not isinstance(rows, Table) or len(rows) < FEWEST_ROWS:
        return None
    dates = {name: rows.column(name) for name, kind in rows.kinds.items() if kind == "date"}
    sortedness = {name: max(_sortedness(times), _sortedness(-times)) for name, times in dates.items()}
    best = max(sortedness, key=sortedness.__getitem__, default=None)
    return None if best is None or sortedness[best] < SORTED else _named(rows, best)


def _named(rows: Matrix | Table, column: str) -> Timeline:
    if not isinstance(rows, Table):
        raise InputError("--time names a column of a table, but these rows have no named columns.")
    able = names_in(rows.kinds, "number")
    alike = [name for name in able if name.casefold() == column.strip().casefold()]
    if not alike:
        choices = f"Those are {listed(able)}." if able else "There is none."
        raise InputError(
            f"--time names {quoted(column)}, which is not among the features that are dates or numbers. "
            f"{choices}"
        )
    name = column if column in alike else alike[0]
    times = rows.column(name)
    return Timeline(name, np.where(np.isnan(times), -np.inf, times))


def _sortedness(times: np.ndarray) -> float:
    """1 if the times rise, and about 0 if they are shuffled or mostly alike or missing."""
    known = times[~np.isnan(times)]
    if 2 * len(known) < len(times) or 2 * np.unique(known, return_counts=True)[1].max() > len(known):
        return 0.0
    moves = np.argsort(known, kind="stable") - np.arange(len(known), dtype=float)
    return 1 - 6 * float(np.square(moves).sum()) / (len(known) ** 3 - len(known))  # Spearman's


def sample_to_the_end(source: Source) -> Block:
    """The source's sample, or as many rows from all over the input where that is only its start.

    A compressed file must be read through for them. Of a pipe, only the start can be had.
    """
    sample = source.sample()
    if source.sample_is_whole or source.seekable or not source.repeatable:
        return sample
    kept: list[Block] = []
    step = 1
    for block in source.blocks():
        kept.append(_thinned(block, step))
        if sum(map(len, kept)) > 2 * len(sample):
            kept, step = [_thinned(each, 2) for each in kept], 2 * step
    return concatenate(kept)


def _thinned(block: Block, step: int) -> Block:
    """One row in `step`, at random, since a pattern in the rows may have that period."""
    count = len(block) // step
    return block.take(np.sort(np.random.default_rng(step).choice(len(block), count, replace=False)))
