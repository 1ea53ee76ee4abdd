"""The one way to split rows, for the search and for the experiments.

Rows are chosen as sorted indices, so that they stay in file order. scikit-learn's splitters refuse a class
with one row or fewer rows than folds, and cannot nest samples.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mistakebound.data.table import Table
from mistakebound.learners.rows import Matrix
from mistakebound.training.copies import first_rows, groups_of_copies
from mistakebound.training.timeline import Timeline, sorted_timeline


class Split(NamedTuple):
    learnt: np.ndarray
    held_out: np.ndarray

    @classmethod
    def of(cls, is_held_out: np.ndarray) -> "Split":
        return cls(np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out))


@dataclass(frozen=True, eq=False)
class Splitter:
    """Holds out the newest rows if there is a `timeline`, and else random ones in the strata's shares."""

    strata: np.ndarray  # small ints, such as the classes' codes
    groups: np.ndarray  # Rows of one group stay together. They are numbered in the order of their first rows.
    timeline: Timeline | None = None

    @classmethod
    def of(
        cls,
        rows: Matrix | Table,
        strata: np.ndarray,
        timeline: Timeline | None = None,
        *,
        independent: bool = False,
    ) -> "Splitter":
        """By the `timeline`, or else any date that the rows are sorted by. No `independent` row is a copy."""
        if timeline is None and (found := sorted_timeline(rows)) and _varies_throughout(strata, found):
            timeline = found
        return cls(
            strata, np.arange(len(strata)) if independent else groups_of_copies(rows, strata), timeline
        )

    @property
    def time_column(self) -> str | None:
        return self.timeline.column if self.timeline else None

    @property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    def take(self, rows: np.ndarray) -> "Splitter":
        """For these rows, which are whole groups."""
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        return Splitter(self.strata[rows], groups, self.timeline.take(rows) if self.timeline else None)

    def hold_out(self, count: int, rng: np.random.Generator) -> Split:
        """About `count` rows. At random, a stratum's last row is the last to go."""
        if self.timeline:
            return Split.of(self.timeline.times >= self.timeline.starts(np.array([count]))[0])
        going = stratified_order(self.strata[first_rows(self.groups)], rng)[::-1]
        enough = np.cumsum(np.bincount(self.groups)[going]).searchsorted(count) + 1
        return Split.of(np.isin(self.groups, going[:enough]))

    def folds(self, count: int, rng: np.random.Generator) -> list[Split]:
        """Up to `count` folds. By time, each learns from all that is older, and the newest comes first."""
        if self.timeline:
            times = self.timeline.times
            starts = np.unique(self.timeline.starts(np.arange(1, count + 1) * len(times) / (count + 1)))[::-1]
            return [
                Split(np.flatnonzero(times < start), np.flatnonzero((times >= start) & (times < stop)))
                for start, stop in zip(starts, [np.inf, *starts], strict=False)
            ]
        # The groups are dealt like cards, one stratum after another.
        dealt = _shuffled_by_stratum(self.strata[first_rows(self.groups)], rng)
        numbers = (np.argsort(dealt) % count)[self.groups]
        return [Split.of(numbers == fold) for fold in range(min(count, len(dealt)))]


def stratified_order(strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random order that starts with a row of each stratum, and then keeps to their shares."""
    place_in_stratum = np.concatenate([np.arange(count) / count for count in np.bincount(strata) if count])
    return _shuffled_by_stratum(strata, rng)[np.argsort(place_in_stratum, kind="stable")]


def _shuffled_by_stratum(strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    shuffled = rng.permutation(len(strata))
    return shuffled[np.argsort(strata[shuffled], kind="stable")]


def _varies_throughout(strata: np.ndarray, timeline: Timeline) -> bool:
    """Whether the older half has targets to learn, and the newer half targets to tell apart."""
    is_newer = timeline.times >= timeline.starts(np.array([len(strata) / 2]))[0]
    return bool(np.ptp(strata[is_newer]) and np.ptp(strata[~is_newer]))
