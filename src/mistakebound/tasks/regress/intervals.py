"""Intervals from the errors on rows that had not been learnt: split conformal prediction (Lei et al., 2018).

Errors often grow with the prediction, as those of prices do. So each is divided by the usual size of the
errors at its score, and an interval is two quantiles of these ratios, times that size.
"""

import math
from collections import deque
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, Self

import numpy as np

from mistakebound.errors import InputError

KEPT = 1000  # The latest so many rows count, so that intervals follow a stream.
ROWS_PER_BAND, MOST_BANDS = 100, 8  # of scores, in each of which the errors have their own size
LEAST_SIZE = 0.05  # of a band's errors, as a share of the size of all


class Intervals:
    """Pairs of a score and its error, both standardised."""

    def __init__(self, pairs: Iterable[tuple[float, float]] = ()) -> None:
        self._pairs = deque(pairs, KEPT)

    @classmethod
    def of(cls, scores: np.ndarray, errors: np.ndarray) -> Self:
        """Of too many rows it keeps some from all over, as they may be in any order."""
        rows = np.flatnonzero(~np.isnan(errors))
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), KEPT)).round().astype(int)]
        return cls(zip(scores[rows].tolist(), errors[rows].tolist(), strict=True))

    def __len__(self) -> int:
        return len(self._pairs)

    def add(self, score: float, error: float) -> None:
        self._pairs.append((score, error))

    def around(self, scores: np.ndarray, coverage: float) -> np.ndarray:
        """For each score, the ends of an interval that holds it and, this often, its target."""
        known, errors = self._rounded().astype(np.float64).T
        middles, sizes = _sizes_by_score(known, errors)
        ratios = np.sort(errors / np.interp(known, middles, sizes))
        outside = max(0, math.floor((len(ratios) + 1) * (1 - coverage) / 2) - 1)
        ends = min(ratios[outside], 0), max(ratios[-1 - outside], 0)
        return scores[:, np.newaxis] + np.outer(np.interp(scores, middles, sizes), ends)

    def _rounded(self) -> np.ndarray:
        """As they are saved, so that saving changes no interval."""
        return np.array(self._pairs).reshape(-1, 2).clip(-1e38, 1e38).astype(np.float32)

    def to_json(self) -> dict[str, Any]:
        scores, errors = self._rounded().astype(str).astype(float).T.tolist()
        return {"scores": scores, "errors": errors}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        return cls(zip(map(float, saved["scores"]), map(float, saved["errors"]), strict=True))


def _sizes_by_score(scores: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middle of each band of scores, and the mean size of its errors."""
    count = min(max(1, len(scores) // ROWS_PER_BAND), MOST_BANDS)
    bands = np.array_split(np.argsort(scores, kind="stable"), count)
    sizes = np.array([np.abs(errors[rows]).mean() for rows in bands])
    return np.array([np.median(scores[rows]) for rows in bands]), sizes.clip(LEAST_SIZE * sizes.mean() or 1)


def check_coverage(coverage: Any) -> None:
    if not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
        raise InputError(f"An interval's coverage is a share between 0 and 1, such as 0.9, not {coverage!r}.")
