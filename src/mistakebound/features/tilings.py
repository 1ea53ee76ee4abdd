"""Chooses the cuts of each tiling: some at random, and some from boosted trees.

A cut is a row of four numbers: its tiling, its column, a slope and a shift.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mistakebound.data.table import Table, names_in
from mistakebound.features.boosting import GAP, NO_CUT, WHOLE, LogisticLoss, SquaredLoss, boosted_cuts
from mistakebound.features.outliers import without_outliers
from mistakebound.features.privacy import MIN_ROWS_TO_SPELL

POSITIONS = 256  # a number's position is one of so many
ONE = 65_536  # a cut puts position p in cell (p · slope + shift) // ONE
FEW_COLUMNS = 3  # a tiling of up to so many is kept coarse enough for each tile to have its own feature
BOOSTED_SHARE, BOOSTED_SHARE_OF_NUMBERS = 0.4, 0.6  # of the tilings, for classes and for a numeric target
BOOSTED_DEPTH, BOOSTED_ROWS = 8, 8_000
OFFERED_COLUMNS, OFFERED_CATEGORIES = (
    10,
    48,
)  # a tree chooses among so many columns, of at most so many values
BLIND_SHARE = 0.1  # of the draws ignore the labels, since some columns matter only together
TELLING_POWER = 0.7  # below 1, so that a few strong columns do not crowd out the rest
_POWERS_OF_TEN = np.array([float(10**k) for k in range(1, 19)])


@dataclass(frozen=True)
class Column:
    """A column of the sample: its distinct `values` in order, which each row has, and their `counts`."""

    name: str
    kind: str
    values: np.ndarray
    which: np.ndarray
    counts: np.ndarray

    @property
    def is_number(self) -> bool:
        return self.kind != "category"

    @cached_property
    def ranks(self) -> np.ndarray:
        """Of the values, in 0-1: the mean of the rank among the rows and the rank among the values.

        The second keeps apart the tail of a column that is mostly 0.
        """
        among_rows = (np.cumsum(self.counts) - self.counts / 2) / len(self.which)
        return (among_rows + (np.arange(len(self.values)) + 0.5) / len(self.values)) / 2

    @cached_property
    def knots(self) -> np.ndarray:
        """Knots beyond the sample's range are infinite, so that values there count as its ends."""
        present = ~np.isnan(self.values)
        at = self.ranks[present].searchsorted(np.arange(1, POSITIONS) / POSITIONS)
        before, steps = self.values[present][:-1], self.values[present][1:]
        if self.kind == "number":
            is_rare = self.counts[present][1:] < MIN_ROWS_TO_SPELL
            steps = np.where(is_rare, _rounded_down(steps, before), steps)
        # A value that was rounded to float32, as ONNX takes a matrix, should still reach its own knot.
        rounded = np.minimum(steps, steps.clip(-1e38, 1e38).astype(np.float32))
        steps = np.where((rounded > before) & (steps != np.floor(steps)), rounded, steps)
        return np.concatenate([[-np.inf], steps, [np.inf]])[at]

    def binned(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions that its values have, and each row's bin: which of those it has, from 1, or GAP."""
        if not self.is_number:
            return np.arange(len(self.values)), self.which[rows] + 1
        positions = self.knots.searchsorted(self.values[~np.isnan(self.values)], "right")
        is_first = np.diff(positions, prepend=-1) > 0
        return positions[is_first], np.append(np.cumsum(is_first), GAP)[self.which[rows]]

    def groups(self) -> np.ndarray:
        """Each row's category, or which of a few ranges its number is in."""
        count = min(32, len(self.which) ** 0.4)
        return (count * self.ranks).astype(np.intp)[self.which] if self.is_number else self.which


def varying_columns(rows: Table) -> list[Column]:
    """The numbers and dates, and then the categories."""
    columns = [
        Column(name, rows.kinds[name], *np.unique(column, return_inverse=True, return_counts=True))
        for array, cells in (("number", rows.numbers), ("category", rows.categories))
        for name, column in zip(names_in(rows.kinds, array), cells.T, strict=True)
    ]
    return [column for column in columns if len(column.values) > 1]


@dataclass(frozen=True)
class Tilings:
    """Draws tilings of at most `depth` columns, each with room for `limit` features."""

    columns: list[Column]
    codes: np.ndarray | None  # each row's class, or the stratum of its target
    targets: np.ndarray | None
    depth: int
    limit: int
    rng: np.random.Generator

    def cuts(self, count: int) -> np.ndarray:
        """Of `count` tilings. Those with most cuts come first."""
        share = BOOSTED_SHARE if self.targets is None else BOOSTED_SHARE_OF_NUMBERS
        boosted = self._boosted_cuts(int(count * share))
        random = self._random_cuts(count - len(np.unique(boosted[:, 0])))
        random[:, 0] += count
        cuts = np.vstack([boosted, random])
        cuts = cuts[np.argsort(-np.bincount(cuts[:, 0])[cuts[:, 0]], kind="stable")]
        cuts[:, 0] = np.cumsum(np.diff(cuts[:, 0], prepend=-1) != 0) - 1
        return cuts

    @cached_property
    def _chances(self) -> np.ndarray:
        """Of being drawn: by what a column tells of the labels, beyond what it tells of shuffled labels."""
        told = np.zeros(len(self.columns))
        if self.codes is not None:
            shuffled = self.rng.permutation(self.codes)
            for k, groups in enumerate(column.groups() for column in self.columns):
                (by_chance, n_pairs), (entropy, _) = _entropy(groups, shuffled), _entropy(groups, self.codes)
                luck = 2 * (n_pairs - np.count_nonzero(np.bincount(groups))) ** 0.5  # two standard errors
                told[k] = max(0.0, by_chance - entropy - luck) ** TELLING_POWER
        return BLIND_SHARE / len(told) + (1 - BLIND_SHARE) * told / (told.sum() or 1)

    def _boosted_cuts(self, count: int) -> np.ndarray:
        able = np.flatnonzero(
            [each.is_number or len(each.values) <= OFFERED_CATEGORIES for each in self.columns]
        )
        if self.codes is None or not count or not able.size:
            return np.empty((0, 4), np.int64)
        draws = self.rng.exponential(size=(count, len(able))) / self._chances[able]
        used, offered = np.unique(able[np.argsort(draws)[:, :OFFERED_COLUMNS]], return_inverse=True)
        rows = self.rng.permutation(len(self.codes))[:BOOSTED_ROWS]
        positions, bins = zip(*(self.columns[k].binned(rows) for k in used), strict=True)
        found = boosted_cuts(
            np.array(bins, np.uint16),
            np.array([len(each) for each in positions]),
            np.array([self.columns[k].is_number for k in used]),
            LogisticLoss(self.codes[rows])
            if self.targets is None
            else SquaredLoss(_tamed(self.targets[rows])),
            offered.reshape(count, -1),
            min(self.depth, BOOSTED_DEPTH),
        )
        cuts = [
            (tiling, used[column], *_grid(positions[column], threshold))
            for tiling, tree in enumerate(found.tolist())
            for column, threshold in tree
            if column != NO_CUT
        ]
        return np.array(cuts, np.int64).reshape(-1, 4)

    def _random_cuts(self, count: int) -> np.ndarray:
        """The more columns a tiling has, the coarser its cuts. Both are drawn evenly on a log scale."""
        columns, rng = self.columns, self.rng
        spread = np.geomspace(self.depth + 1, max(1, self.depth / 5), count + 2)[1:-1]
        depths = spread.astype(int).clip(1, len(columns))
        draws = (np.argsort(rng.exponential(size=len(columns)) / self._chances)[:depth] for depth in depths)
        chosen, tiling = np.concatenate([np.sort(draw) for draw in draws]), np.arange(count).repeat(depths)
        is_number = np.array([column.is_number for column in columns])[chosen]
        distinct = np.array([len(column.values) for column in columns])[chosen]
        finest = np.clip(512 / depths[tiling] ** 2, 2.5, POSITIONS)
        cells = np.where(is_number, np.minimum(finest ** rng.random(len(chosen)), 2 * distinct), 0)
        starts = np.cumsum(depths) - depths
        while True:  # Coarsen the finest cut of each small tiling that has too many tiles.
            n_tiles = np.multiply.reduceat(np.where(is_number, np.ceil(cells) + 2, distinct + 1), starts)
            is_crowded = (n_tiles > self.limit) & (depths <= FEW_COLUMNS)
            is_finest = cells == np.maximum.reduceat(cells, starts)[tiling]
            is_too_fine = is_crowded[tiling] & is_finest & (cells >= 4)
            if not is_too_fine.any():
                break
            cells[is_too_fine] *= 0.8
        slopes = np.where(is_number, cells * ONE // POSITIONS, ONE)
        shifts = np.where(is_number, rng.integers(ONE, size=len(chosen)), 0)
        return np.column_stack([tiling, chosen, slopes, shifts]).astype(np.int64)


def _rounded_down(values: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Each without the digits that it does not need to stay above the one before: it may be a card number."""
    gaps = values / 2 - before / 2
    units = _POWERS_OF_TEN[_POWERS_OF_TEN.searchsorted(gaps) - 1]
    rounded = np.floor(values / units) * units
    return np.where((gaps > _POWERS_OF_TEN[0]) & (before < rounded) & (rounded <= values), rounded, values)


def _entropy(groups: np.ndarray, codes: np.ndarray) -> tuple[float, int]:
    """Of the pairs, up to a constant, and their number. Rounding keeps it the same on every processor."""
    pairs = groups * (int(codes.max()) + 1) + codes
    counts = np.bincount(pairs) if pairs.max() < 8 * len(pairs) else np.unique(pairs, return_counts=True)[1]
    counts = counts[counts > 0]
    return round(float(-(counts * np.log(counts)).sum()), 3), len(counts)


def _tamed(targets: np.ndarray) -> np.ndarray:
    """Within ±1 and without outliers. A missing one counts as the mean."""
    targets = without_outliers(targets.astype(float))
    targets = targets / (np.fmax.reduce(abs(targets), initial=0) or 1)
    present = ~np.isnan(targets)
    return np.where(present, targets, targets[present].sum() / max(1, present.sum()))


def _grid(positions: np.ndarray, threshold: int) -> tuple[int, int]:
    """A tree's cut as a slope and a shift. For a number, two cells meet halfway between its bins."""
    if threshold == WHOLE:
        return ONE, 0
    if threshold > len(positions):  # It parts only the missing cells from the rest.
        return 0, 0
    slope, meeting = ONE // POSITIONS, (positions[threshold - 2] + positions[threshold - 1] + 1) // 2
    return slope, (POSITIONS - meeting) * slope
