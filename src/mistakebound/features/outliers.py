"""Finds the range of a column's usual values, so that the others can be clipped.

Values are taken in order of their distance from the column's middle. The outliers are the few that come after
a wide gap in those distances. So a long tail that thins out by degrees is kept, up to a limit.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

GAP = 4  # an outlier is more than so many times as far from the middle as any usual value
SPARSE_GAP = 16  # a sparse feature is examined only if its peak stands out so far, as there may be millions
LONGEST_TAIL = 50  # times the distance within which the bulk of the values lie
MOST_OF_ROWS, MOST_OF_VALUES = 0.1, 0.25  # may be outliers: of all rows, and of those not at the middle
# A column is clipped at so many times the distance of its farthest usual value: on a side where training met
# outliers, and on a side where it met none, which leaves room for a trend to go on.
AFTER_OUTLIERS, OPEN_ENDED = 1.25, 3
MEDIAN_ROWS = 1_000
CHUNK_CELLS = 2**20


class Bounds(NamedTuple):
    """For each column, the values that it is clipped to."""

    low: np.ndarray
    high: np.ndarray
    has_outliers: np.ndarray

    def clipped(self, X: Any) -> Any:
        """The rows that these bounds were found on, copied only if they hold an outlier."""
        if not self.has_outliers.any():
            return X
        if not sparse.issparse(X):
            return X.clip(self.low, self.high)
        values = X.data.clip(self.low[X.indices], self.high[X.indices])
        return sparse.csr_array((values, X.indices, X.indptr), X.shape)


def without_outliers(values: np.ndarray) -> np.ndarray:
    """One column of numbers, with any outliers clipped."""
    column = values.reshape(-1, 1)
    return dense_bounds(column, about_zero=False).clipped(column).ravel()


def dense_bounds(X: np.ndarray, *, about_zero: bool) -> Bounds:
    """The middle of a column is 0 or its median. NaN is a missing cell."""
    middles = np.zeros(X.shape[1]) if about_zero else _medians(X)
    step = max(1, CHUNK_CELLS // max(1, len(X)))
    parts = [
        _bounds_of(np.array(X[:, j : j + step].T, float, order="C"), middles[j : j + step])
        for j in range(0, max(1, X.shape[1]), step)
    ]
    return Bounds(*map(np.concatenate, zip(*parts, strict=True)))


def sparse_bounds(X: Any, peaks: np.ndarray, counts: np.ndarray, *, about_zero: bool) -> Bounds:
    """The same for CSR rows, given each feature's largest absolute value and how often it is not 0."""
    with np.errstate(over="ignore"):
        bounds = Bounds(-OPEN_ENDED * peaks, OPEN_ENDED * peaks, np.zeros(len(peaks), bool))
    is_full = 2 * counts > X.shape[0]
    if is_full.any():
        for own, found in zip(
            bounds, dense_bounds(X[:, is_full].toarray(), about_zero=about_zero), strict=True
        ):
            own[is_full] = found
    near_peak = np.bincount(X.indices[abs(X.data) > (peaks / SPARSE_GAP)[X.indices]], minlength=len(peaks))
    is_suspect = ~is_full & (counts > 0) & (near_peak <= _most_outliers(X.shape[0], counts))
    if is_suspect.any():
        by_column = X[:, is_suspect].tocsc()
        columns = np.split(by_column.data.astype(float), by_column.indptr[1:-1])
        for j, values in zip(np.flatnonzero(is_suspect), columns, strict=True):
            usual = _farthest_usual(abs(values), int(_most_outliers(X.shape[0], counts[j])))
            bounds.low[j], bounds.high[j] = -_reach(usual, -values.min()), _reach(usual, values.max())
            bounds.has_outliers[j] = usual < peaks[j]
    return bounds


def _medians(X: np.ndarray) -> np.ndarray:
    """Of evenly spaced rows, without their missing cells. Each is a value that the column holds, or 0."""
    if not len(X):
        return np.zeros(X.shape[1])
    ordered = np.sort(X[:: 1 + len(X) // MEDIAN_ROWS], axis=0).astype(float)
    present = np.count_nonzero(~np.isnan(ordered), axis=0)
    return np.nan_to_num(ordered[(present - 1) // 2, np.arange(X.shape[1])])


def _bounds_of(columns: np.ndarray, middles: np.ndarray) -> Bounds:
    offsets = columns / 2 - middles[:, None] / 2  # Halves, whose differences cannot overflow.
    offsets[np.isnan(offsets)] = 0
    below, above = -offsets.min(axis=1, initial=0), offsets.max(axis=1, initial=0)
    distances, farthest = abs(offsets), np.maximum(below, above)
    most = _most_outliers(columns.shape[1], np.count_nonzero(distances, axis=1))
    near_farthest = np.count_nonzero(distances > farthest[:, None] / GAP, axis=1)
    usual = farthest.copy()
    for j in np.flatnonzero((near_farthest <= most) & (most > 0)):
        usual[j] = _farthest_usual(distances[j], most[j])
    with np.errstate(over="ignore"):
        low, high = middles - 2 * _reach(usual, below), middles + 2 * _reach(usual, above)
    return Bounds(low, high, usual < farthest)


def _most_outliers(n_rows: int, n_values: np.ndarray) -> np.ndarray:
    return np.minimum(np.ceil(MOST_OF_ROWS * n_rows), MOST_OF_VALUES * n_values).astype(np.intp)


def _farthest_usual(distances: np.ndarray, most_outliers: int) -> float:
    tail = np.sort(distances)[-1 - most_outliers :]
    is_outlier = (tail[1:] / GAP > tail[:-1]) | (tail[1:] / LONGEST_TAIL > tail[0])
    return tail[is_outlier.argmax()] if is_outlier.any() else tail[-1]


def _reach(usual: Any, farthest: Any) -> np.ndarray:
    """How far from the middle a column is clipped, on a side whose `farthest` value is given."""
    with np.errstate(over="ignore"):
        return usual * np.where(farthest > usual, AFTER_OUTLIERS, OPEN_ENDED)
