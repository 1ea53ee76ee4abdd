"""Brings features to one range: `(x − centre) / spread`, for dense and sparse rows."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from mistakebound.data.block import sorted_csr
from mistakebound.engine.jit import kernel
from mistakebound.errors import InputError
from mistakebound.features.block import FeatureBlock

if TYPE_CHECKING:
    from mistakebound.features.onnx_graph import Graph

Matrix = Any  # a 2-D array or a CSR matrix
SCALE_WORDS = {"none": "not scaled", "standard": "standardised", "maxabs": "scaled by the largest value"}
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

    def blurred_by_float32(self) -> np.ndarray:
        """The features that rounding to float32 would move by more than a thousandth of their spread."""
        return self.centred[abs(self.centres) * 2.0**-24 > 1e-3 * self.spread[self.centred]]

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
            if abs(self.centres).max(initial=0) > np.finfo(dtype).max * np.finfo(dtype).eps / 8:
                X, centre, spread = X / 2, centre / 2, spread / 2  # The difference could overflow.
            scaled = np.subtract(X, centre.astype(dtype), dtype=dtype, order="C")
            return np.divide(scaled, spread.astype(dtype), out=scaled)
        values = np.empty(len(X.data), dtype)
        _divide(X.data.astype(dtype, copy=False), X.indices, self.spread, self.typical, values)
        # SciPy sorts in place, which must not part the caller's indices from the caller's values.
        own = X if X.has_canonical_format else X.copy()
        scaled = sorted_csr(values, own.indices, own.indptr, X.shape[1], X.has_canonical_format)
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


@dataclass(frozen=True, eq=False)
class Scaled(FeatureBlock):
    """A block whose features are its input's numbers, scaled."""

    scale: str
    scaling: Scaling | None

    def merged(self, other: Self, free: int) -> Self:
        """A spread that both chose is the larger of the two."""
        if not self.scaling or not other.scaling:
            return self
        spreads = self.scaling.spread, other.scaling.spread
        width = max(map(len, spreads))
        spread = np.maximum(*(np.pad(spread, (0, width - len(spread))) for spread in spreads))
        return replace(self, scaling=replace(self.scaling, spread=spread))

    def centres_and_spreads(self) -> tuple[np.ndarray, np.ndarray]:
        width = self.stop - self.first
        return self.scaling.for_every_feature() if self.scaling else (np.zeros(width), np.ones(width))

    def onnx_product(self, graph: "Graph", X: str, weights: np.ndarray) -> str:
        if self.scaling:
            centre, spread = self.scaling.for_every_feature()
            X = graph.apply("Div", graph.apply("Sub", X, centre), spread)
        return graph.apply("MatMul", X, weights[self.first : self.stop])

    def saved(self) -> dict[str, Any]:
        saved = super().saved()
        scaling = saved.pop("scaling")
        return saved | {own.name: getattr(scaling, own.name) for own in fields(Scaling) if scaling}

    @classmethod
    def restored(cls, kinds: dict[str, str], saved: dict[str, Any]) -> Self:
        own = {own.name: saved.pop(own.name) for own in fields(Scaling) if saved["scale"] != "none"}
        return super().restored(kinds, saved | {"scaling": Scaling(**own) if own else None})


def check_scale(scale: str) -> None:
    if scale not in SCALE_WORDS:
        raise InputError(f"Unknown scale {scale!r}. Choose from {', '.join(SCALE_WORDS)}.")


def choose_scale(X: Matrix) -> str:
    """`standard` for measurements, which fill their rows, and `maxabs` for counts, indicators and pixels."""
    if X.dtype == np.uint8:
        return "maxabs"
    _, counts = _peaks(X)
    return "standard" if counts.sum() >= 0.75 * X.shape[0] * np.count_nonzero(counts) else "maxabs"


def learn_scaling(X: Matrix, scale: str, *, sampled: bool, related: bool = True) -> Scaling | None:
    """Where features are `related`, as words or pixels are, the others hint at a rare one's range."""
    check_scale(scale)
    if scale == "none":
        return None
    spread, counts = _peaks(X)
    used = np.flatnonzero(spread)
    peaks, counts, centres = spread[used], counts[used], np.zeros(len(used))
    typical = 2 * float(np.median(peaks / 2)) if related and used.size else 1.0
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
    n = X.shape[0]
    if sparse.issparse(X):
        X = X[:, used]
        unit = X.data / peaks[X.indices]
        mean = np.bincount(X.indices, unit, len(used)) / n
        zeros = n - np.bincount(X.indices, minlength=len(used))
        squares = np.bincount(X.indices, (unit - mean[X.indices]) ** 2, len(used)) + zeros * mean**2
    else:
        chunks = np.array_split(X, 1 + X.size // CHUNK_CELLS)
        mean = sum((chunk[:, used] / peaks).sum(axis=0) for chunk in chunks) / n
        squares = sum(((chunk[:, used] / peaks - mean) ** 2).sum(axis=0) for chunk in chunks)
    return mean * peaks, np.sqrt(squares / n) * peaks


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
