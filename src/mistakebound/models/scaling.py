"""Brings features to one range: `(x − centre) / spread`, for dense and sparse rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from mistakebound.data.block import sorted_csr
from mistakebound.engine.jit import kernel
from mistakebound.errors import InputError

Matrix = Any  # a 2-D array or a CSR matrix
SCALES = ("none", "standard", "maxabs")
FEW_VALUES = 10  # so few values in a sample say little of a feature's range
CHUNK_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class Scaling:
    centre: np.ndarray
    spread: np.ndarray  # 0 for a feature that has been 0 in every row so far
    typical: float  # the median range, which stands in for an unknown one

    @cached_property
    def divisors(self) -> np.ndarray:
        return np.where(self.spread > 0, self.spread, self.typical)

    @cached_property
    def _centred(self) -> np.ndarray:
        return np.flatnonzero(self.centre)

    @cached_property
    def _changes_nothing(self) -> bool:
        return not self._centred.size and bool((self.divisors == 1).all())

    def apply(self, X: Matrix) -> Matrix:
        """The scaled rows. `X` is left as it is."""
        if self._changes_nothing:
            return X
        dtype = np.float32 if X.dtype in (np.uint8, np.float32) else np.float64
        if not sparse.issparse(X):
            scaled = np.subtract(X, self.centre.astype(dtype), dtype=dtype, order="C")
            return np.divide(scaled, self.divisors.astype(dtype), out=scaled)
        values = np.empty(len(X.data), dtype)
        _divide(X.data.astype(dtype, copy=False), X.indices, self.divisors, values)
        scaled = sorted_csr(values, X.indices, X.indptr, X.shape[1], X.has_canonical_format)
        return scaled - self._offsets(X.shape[0], dtype) if self._centred.size else scaled

    def _offsets(self, n_rows: int, dtype: type) -> Matrix:
        row = (self.centre[self._centred] / self.divisors[self._centred]).astype(dtype)
        columns = np.tile(self._centred, n_rows)
        starts = np.arange(n_rows + 1) * len(row)
        return sorted_csr(np.tile(row, n_rows), columns, starts, len(self.centre))

    def extended(self, X: Matrix) -> "Scaling":
        """With a scale for each feature that `X` is the first to use.

        Nothing has been learnt about such a feature yet, so its scale is still free to choose.
        """
        if sparse.issparse(X):
            fresh = np.flatnonzero(_unscaled(X.data, X.indices, self.spread))
            values, columns = X.data[fresh], X.indices[fresh]
        else:
            unseen = np.flatnonzero(self.spread == 0)
            block = X[:, unseen]
            values, columns = block[block != 0], unseen[np.nonzero(block)[1]]
        added = (0, X.shape[1] - len(self.spread))
        if not len(values) and not any(added):
            return self
        features, places = np.unique(columns, return_inverse=True)
        spread = np.pad(self.spread, added)
        spread[features] = _cautious(*_entry_peaks(values, places, len(features)), self.typical)
        return replace(self, centre=np.pad(self.centre, added), spread=spread)


def choose_scale(X: Matrix) -> str:
    """`standard` for measurements, which fill their rows, and `maxabs` for counts, indicators and pixels."""
    if X.dtype == np.uint8:
        return "maxabs"
    _, counts = _peaks(X)
    return "standard" if counts.sum() >= 0.75 * X.shape[0] * np.count_nonzero(counts) else "maxabs"


def learn_scaling(X: Matrix, scale: str, *, sampled: bool) -> Scaling | None:
    if scale not in SCALES:
        raise InputError(f"Unknown scale {scale!r}. Choose from {', '.join(SCALES)}.")
    if scale == "none":
        return None
    peaks, counts = _peaks(X)
    typical = float(np.median(peaks[peaks > 0])) if peaks.any() else 1.0
    centre, spread = np.zeros_like(peaks), peaks
    if scale == "standard":
        mean, deviation = _moments(X, peaks)
        # Centring fills in a feature's zeros, so sparse rows get it only where most rows hold a value.
        centre = np.where(2 * counts > X.shape[0], mean, 0) if sparse.issparse(X) else mean
        spread = np.where(deviation > 1e-12 * peaks, deviation, peaks)
    return Scaling(centre, _cautious(spread, counts, typical) if sampled else spread, typical)


def _cautious(spread: np.ndarray, counts: np.ndarray, typical: float) -> np.ndarray:
    """A rare feature's first values may be far below its later ones, which must not swamp the rest."""
    return np.where((counts > 0) & (counts < FEW_VALUES), np.maximum(spread, typical), spread)


def _peaks(X: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's largest absolute value, and in how many rows it is not 0."""
    if sparse.issparse(X):
        peaks, counts = _entry_peaks(X.data, X.indices, X.shape[1])
    else:
        lowest, highest = X.min(axis=0, initial=0).astype(float), X.max(axis=0, initial=0).astype(float)
        peaks, counts = np.maximum(-lowest, highest), np.count_nonzero(X, axis=0)
    if not np.isfinite(peaks).all():
        feature = np.isfinite(peaks).argmin()
        raise InputError(f"Feature {feature} holds NaN or infinity. Fill those in, or drop their rows.")
    return peaks, counts


def _entry_peaks(values: np.ndarray, columns: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    peaks = np.zeros(width)
    with np.errstate(invalid="ignore"):
        np.maximum.at(peaks, columns, np.abs(values, dtype=float))
    return peaks, np.bincount(columns[values != 0], minlength=width)


def _moments(X: Matrix, peaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's mean and standard deviation, in little memory and with no square that overflows."""
    from sklearn.preprocessing import StandardScaler

    if not peaks.any():
        return peaks, peaks
    to_unit, moments = Scaling(np.zeros_like(peaks), peaks, 1.0), StandardScaler(with_mean=False)
    step = X.shape[0] if sparse.issparse(X) else max(1, CHUNK_CELLS // X.shape[1])
    for start in range(0, X.shape[0], step):
        moments.partial_fit(to_unit.apply(X[start : start + step].astype(float)))
    return moments.mean_ * peaks, np.sqrt(moments.var_) * peaks


@kernel
def _divide(values: np.ndarray, columns: np.ndarray, divisors: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(values)):
        j = np.uint64(columns[k])
        out[k] = values[k] / divisors[j] if j < np.uint64(len(divisors)) else values[k]


@kernel
def _unscaled(values: np.ndarray, columns: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Which entries belong to a feature that has no scale yet."""
    fresh = np.empty(len(values), np.bool_)
    for k in range(len(values)):
        j = np.uint64(columns[k])
        fresh[k] = (j >= np.uint64(len(spread)) or spread[j] == 0) and values[k] != 0
    return fresh
