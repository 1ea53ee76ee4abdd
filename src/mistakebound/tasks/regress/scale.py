"""`TargetScale`: the unit in which a number is learnt, and the range in which it is believed.

A target far beyond all the others is wild: most likely a slip, or a code for "unknown". One such row would
outweigh the rest in a squared error, so it is not learnt.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

WILD_RANGES = 2.0  # A lone target is wild if it lies this many times the others' range beyond them.
MOST_WILD = 0.02  # of the rows, at each end
SLACK = 0.5  # of the range, by which a prediction may leave it
ENOUGH_ROWS = 10  # to tell a wild target from the others
N_STRATA = 6


@dataclass(frozen=True)
class TargetScale:
    """Until the targets have differed, its `spread` is 0: nothing is learnt, and the answer is `centre`."""

    centre: float = 0.0
    spread: float = 0.0
    low: float = math.inf
    high: float = -math.inf
    edges: tuple[float, ...] = ()  # between the strata, standardised
    first: tuple[float, ...] = ()  # the latest few targets, while there is no spread

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        usual = without_wild(values)
        low, high = float(usual[0]), float(usual[-1])
        if low == high:
            return cls(low, 0.0, low, high, first=tuple(usual[:ENOUGH_ROWS].tolist()))
        peak = max(-low, high)  # Dividing by it first keeps the squares from overflowing.
        centre, spread = peak * float(np.mean(usual / peak)), peak * float(np.std(usual / peak))
        edges = usual[np.arange(1, N_STRATA) * len(usual) // N_STRATA].clip(max=usual[usual < high][-1])
        return cls(centre, spread, low, high, tuple(((np.unique(edges) - centre) / spread).tolist()))

    def extended(self, values: np.ndarray) -> Self:
        """With a range that holds these targets too, or itself. Once there is a unit, it stays."""
        if not self.spread:
            return self._begun(np.concatenate([self.first, values]))
        beyond = values[(values < self.low) | (values > self.high)]
        if not len(beyond):
            return self
        believed = beyond[self.believes(beyond)]
        if len(values) >= ENOUGH_ROWS:
            return self.spanning(np.concatenate([believed, without_wild(values)]))
        # A wild target widens the range a little, so that a lasting change is soon believed.
        wild = beyond[~self.believes(beyond)]
        return self.spanning(np.concatenate([believed, wild.clip(*self._widened(SLACK))]))

    def _begun(self, values: np.ndarray) -> Self:
        if len(values) >= ENOUGH_ROWS and (scale := self.of(values)).spread:
            return scale
        first = tuple(values[-ENOUGH_ROWS:].tolist())
        median = sorted(first)[(len(first) - 1) // 2]
        return replace(self, centre=median, low=median, high=median, first=first)

    def spanning(self, values: np.ndarray) -> Self:
        low, high = float(values.min(initial=self.low)), float(values.max(initial=self.high))
        return self if (low, high) == (self.low, self.high) else replace(self, low=low, high=high)

    def believes(self, values: np.ndarray) -> np.ndarray:
        low, high = self._widened(WILD_RANGES)
        return (low <= values) & (values <= high)

    @property
    def limits(self) -> tuple[float, float]:
        """Of a prediction. If no target has been below 0, as with prices and counts, nor is a prediction."""
        low, high = self._widened(SLACK)
        return max(low, 0.0) if self.low >= 0 else low, high

    def _widened(self, share: float) -> tuple[float, float]:
        reach = share * (self.high - self.low)
        return self.low - reach, self.high + reach

    def standardised(self, values: np.ndarray) -> np.ndarray:
        """NaN stands for a target that is not to be learnt."""
        if not self.spread:
            return np.full(len(values), np.nan)
        return (np.where(self.believes(values), values, np.nan) - self.centre) / self.spread

    def restored(self, scores: np.ndarray) -> np.ndarray:
        return self.centre + self.spread * np.asarray(scores, np.float64)

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return self.restored(scores).clip(*self.limits)


def without_wild(values: np.ndarray) -> np.ndarray:
    """The others, in order. The more rows lie beyond a gap, the wider it must be to make them wild.

    >>> without_wild(np.array([3, 1, 4, 1, 5, 9, 2, 6, 5, 999])).tolist()
    [1, 1, 2, 3, 4, 5, 5, 6, 9]
    """
    ordered = np.sort(values)
    varied = np.count_nonzero(ordered != ordered[len(ordered) // 2])  # Of claims, say, most are 0.
    if len(ordered) < ENOUGH_ROWS or varied <= ENOUGH_ROWS // 2:
        return ordered
    most = max(1, int(MOST_WILD * varied))
    return ordered[
        _count_wild_at_top(-ordered[::-1], most) : len(ordered) - _count_wild_at_top(ordered, most)
    ]


def _count_wild_at_top(ordered: np.ndarray, most: int) -> int:
    counts = np.arange(1, most + 1)
    with np.errstate(over="ignore"):
        gaps, ranges = ordered[-counts] - ordered[-counts - 1], ordered[-counts - 1] - ordered[most]
        return int(counts[(ranges > 0) & (gaps > WILD_RANGES * counts * ranges)].max(initial=0))
