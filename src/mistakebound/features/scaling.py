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
    spread: np.ndarray  # 0 for a feature that has been 0 in every row so far
    typical: float  # stands in for a range that is not known yet
    centred: np.ndarray  # the features whose centre is not 0: few, in sparse rows of any width
    centres: np.ndarray

    def for_every_feature(self) -> tuple[np.ndarray, np.ndarray]:
        """What is subtracted from each feature, and what it is then divided by."""
        centre = np.zeros(len(self.spread))
        centre[self.centred] = self.centres
        return centre, np.where(self.spread > 0, self.spread, self.typical)

    @cached_property
    def _changes_nothing(self) -> bool:
        could_be = self.typical == 1 and not self.centred.size
        return could_be and bool(((self.spread == 0) | (self.spread == 1)).all())

    def apply(self, X: Matrix) -> Matrix:
        """The scaled rows. `X` is left as it is."""
        if self._changes_nothing:
            return X
        dtype = np.float32 if X.dtype in (np.uint8, np.float32) else np.float64
        if not sparse.issparse(X):
            centre, spread = self.for_every_feature()
            scaled = np.subtract(X, centre.astype(dtype), dtype=dtype, order="C")
            return np.divide(scaled, spread.astype(dtype), out=scaled)
        values = np.empty(len(X.data), dtype)
        _divide(X.data.astype(dtype, copy=False), X.indices, self.spread, self.typical, values)
        scaled = sorted_csr(values, X.indices, X.indptr, X.shape[1], X.has_canonical_format)
        return scaled - self._offsets(X.shape[0], dtype) if self.centred.size else scaled

    def _offsets(self, n_rows: int, dtype: type) -> Matrix:
        row = (self.centres / self.spread[self.centred]).astype(dtype)
        starts = np.arange(n_rows + 1) * len(row)
        return sorted_csr(np.tile(row, n_rows), np.tile(self.centred, n_rows), starts, len(self.spread))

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
        peaks, counts = _entry_peaks(values, places, len(features))
        spread[features] = _cautious(peaks, peaks, counts, self.typical)
        return replace(self, spread=spread)


def choose_scale(X: Matrix) -> str:
    """`standard` for measurements, which fill their rows, and `maxabs` for counts, indicators and pixels."""
    if X.dtype == np.uint8:
        return "maxabs"
    _, counts = _peaks(X)
    return "standard" if counts.sum() >= 0.75 * X.shape[0] * np.count_nonzero(counts) else "maxabs"


def learn_scaling(X: Matrix, scale: str, *, sampled: bool, related: bool = True) -> Scaling | None:
    """Where features are `related`, as words or pixels are, the others hint at a rare one's range."""
    if scale not in SCALES:
        raise InputError(f"Unknown scale {scale!r}. Choose from {', '.join(SCALES)}.")
    if scale == "none":
        return None
    spread, counts = _peaks(X)
    used = np.flatnonzero(spread)
    peaks, counts, centres = spread[used], counts[used], np.zeros(len(used))
    typical = float(np.median(peaks)) if related and used.size else 1.0
    if scale == "standard" and used.size:
        mean, deviation = _moments(X, used, peaks)
        # Centring fills in a feature's zeros, so sparse rows get it only where most rows hold a value.
        centres = np.where(2 * counts > X.shape[0], mean, 0) if sparse.issparse(X) else mean
        spread[used] = np.where(deviation > 1e-12 * peaks, deviation, peaks)
    if sampled:
        spread[used] = _cautious(spread[used], peaks, counts, typical)
    return Scaling(spread, typical, used[centres != 0], centres[centres != 0])


def _cautious(spread: np.ndarray, peaks: np.ndarray, counts: np.ndarray, typical: float) -> np.ndarray:
    """A rare feature's first values may be far below its later ones, which must not swamp the rest."""
    return np.where(counts < FEW_VALUES, np.maximum(peaks, typical), spread)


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


def _moments(X: Matrix, used: np.ndarray, peaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of the `used` features, in little memory and with no overflow."""
    from sklearn.preprocessing import StandardScaler

    to_unit, moments = Scaling(peaks, 1.0, used[:0], peaks[:0]), StandardScaler(with_mean=False)
    step = X.shape[0] if sparse.issparse(X) else max(1, CHUNK_CELLS // X.shape[1])
    for start in range(0, X.shape[0], step):
        moments.partial_fit(to_unit.apply(X[start : start + step][:, used].astype(float)))
    return moments.mean_ * peaks, np.sqrt(moments.var_) * peaks


@kernel
def _divide(values: np.ndarray, columns: np.ndarray, spread: np.ndarray, typical: float, out: Any) -> None:
    for k in range(len(values)):
        j = np.uint64(columns[k])
        own = spread[j] if j < np.uint64(len(spread)) else 0.0
        out[k] = values[k] / (own if own > 0 else typical)


@kernel
def _unscaled(values: np.ndarray, columns: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Which entries belong to a feature that has no scale yet."""
    fresh = np.empty(len(values), np.bool_)
    for k in range(len(values)):
        j = np.uint64(columns[k])
        fresh[k] = (j >= np.uint64(len(spread)) or spread[j] == 0) and values[k] != 0
    return fresh
