"""When each row happened, so that the newest can be held out and a score tells of the future."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mistakebound.data.block import Block, concatenate
from mistakebound.data.options import ReadOptions
from mistakebound.data.source import Source, open_source
from mistakebound.data.spool import Spool
from mistakebound.data.table import Table, names_in
from mistakebound.errors import InputError, listed, quoted, typed
from mistakebound.learners.rows import Matrix
from mistakebound.training.feed import spooled

# The correlation of rows' places by date and in the file. A log's rows are a little out of order.
SORTED = 0.98
FEWEST_ROWS = 20  # to tell sorting from chance


@dataclass(frozen=True, eq=False)
class Timeline:
    column: str
    times: np.ndarray  # A row with no time counts as older than all others.

    @classmethod
    def of(cls, rows: Table, column: str) -> "Timeline":
        times = rows.column(column)
        return cls(column, np.where(np.isnan(times), -np.inf, times))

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


def sorted_timeline(rows: Matrix | Table) -> Timeline | None:
    """That of a date column which the rows are sorted by, rising or falling."""
    if not isinstance(rows, Table) or len(rows) < FEWEST_ROWS:
        return None
    dates = {name: rows.column(name) for name, kind in rows.kinds.items() if kind == "date"}
    sortedness = {name: max(_sortedness(times), _sortedness(-times)) for name, times in dates.items()}
    best = max(sortedness, key=sortedness.__getitem__, default=None)
    return None if best is None or sortedness[best] < SORTED else Timeline.of(rows, best)


def named_timeline(
    column: str,
    data: Any,
    options: ReadOptions,
    source: Source,
    block: Block,
    read: Callable[[Source], Block],
) -> Timeline:
    """That of --time, for the `block` that was `read` from the `source`, which `data` and `options` open.

    A column that is no feature, such as a dropped one or a counter, is read again.
    """
    schema = source.schema
    if not isinstance(block.rows, Table):
        raise InputError("--time names a column of a table, but these rows have no named columns.")
    columns = [name for name in dict.fromkeys([*schema.columns, *schema.kinds]) if name != schema.target]
    alike = [name for name in columns if _is_named(name, column)]
    if not alike:
        raise InputError(
            f"--time names {quoted(column)}, but the columns to choose from are {listed(columns)}."
        )
    name = column if column in alike else alike[0]
    if name not in schema.kinds:
        if not source.can_reopen:
            raise InputError(
                f"--time names {quoted(name)}, which is no feature, and {source.name} can be read only once. "
                "Save it to a file."
            )
        again = _source_with(name, data, replace(options, target=schema.target, task=schema.task))
        block = read(spooled(again) if isinstance(source, Spool) else again)  # So that its rows are the same.
    if name not in names_in(block.rows.kinds, "number"):
        raise InputError(
            f"--time names {quoted(name)}, which holds neither dates nor numbers. "
            f"If it does, add --kind {typed(name)}=date or --kind {typed(name)}=number."
        )
    return Timeline.of(block.rows, name)


def _is_named(column: str, name: object) -> bool:
    return column.casefold() == str(name).strip().casefold()


def _source_with(column: str, data: Any, options: ReadOptions) -> Source:
    """One in which the column is a feature."""
    options = replace(options, drop=[name for name in options.drop if not _is_named(column, name)], id=None)
    source = open_source(data, options)
    if column in source.schema.left_out:
        return open_source(data, replace(options, kinds={**options.kinds, column: "number"}))
    return source


def _sortedness(times: np.ndarray) -> float:
    """1 if the times rise, and about 0 if they are shuffled or mostly alike or missing."""
    known = times[~np.isnan(times)]
    if 2 * len(known) < len(times) or 2 * np.unique(known, return_counts=True)[1].max() > len(known):
        return 0.0
    moves = np.argsort(known, kind="stable") - np.arange(len(known), dtype=float)
    return 1 - 6 * float(np.square(moves).sum()) / (len(known) ** 3 - len(known))  # Spearman's


def sample_to_the_end(source: Source) -> Block:
    """A table's sample, or as many rows from all over the input where that is only its start.

    A compressed file must be read through for them. Of a pipe, only the start can be had.
    """
    sample = source.sample()
    is_only_the_start = not (source.sample_is_whole or source.seekable)
    if not (is_only_the_start and source.repeatable and isinstance(sample.rows, Table)):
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
    kept = block.take(np.sort(np.random.default_rng(step).choice(len(block), count, replace=False)))
    return replace(kept, rows=_without_other_rows(kept.rows))


def _without_other_rows(rows: Table) -> Table:
    """Rows that were taken from a table hold on to all of its text and spellings."""
    hashes, text = np.unique(rows.categories), rows.text.data
    cells = [text[start:stop] for start, stop in rows.spans.reshape(-1, 2).tolist()]
    bounds = np.cumsum([0, *map(len, cells)])
    return replace(
        rows,
        spans=np.stack([bounds[:-1], bounds[1:]], axis=1).reshape(rows.spans.shape),
        text=np.frombuffer(bytearray().join(cells), np.uint8),
        spellings=dict(zip(hashes.tolist(), rows.spell(hashes), strict=True)),
    )
