"""Brings features to one range: `gain · (clipped x − centre) / spread`, for dense and sparse rows."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from mistakebound.data.block import sorted_csr
from mistakebound.engine.jit import kernel
from mistakebound.errors import InputError
from mistakebound.features.block import FLOAT32_BLUR, FeatureBlock
from mistakebound.features.outliers import Bounds, dense_bounds, sparse_bounds

if TYPE_CHECKING:
    from mistakebound.features.onnx_graph import Graph

Matrix = Any  # a 2-D array or a CSR matrix
SCALE_WORDS = {"none": "not scaled", "standard": "standardised", "maxabs": "scaled by the largest value"}
FEW_VALUES = 10  # so few values in a sample say little of a feature's range
CHUNK_CELLS = 2**22
LIMIT = 5.0  # spreads from its centre, at which a feature with no bounds of its own is clipped
FLAG_ROWS = 20  # to tell that a column has only two values
BESIDE_TILES = 0.5  # the usual length of a row's numbers, where that of its tiles is 1


@dataclass(frozen=True, eq=False)
class Scaling:
    spread: np.ndarray  # 0 for a feature that has been 0 in every row so far
    typical: float  # stands in for a range that is not known yet
    centred: np.ndarray  # the features whose centre is not 0: few, in sparse rows of any width
    centres: np.ndarray
    limit: float | None = None  # as LIMIT. With none, nothing is clipped.
    bounded: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))  # those with their own bounds
    bounds: np.ndarray = field(default_factory=lambda: np.empty((2, 0)))  # their lows, and their highs
    gain: float = 1.0

    def for_every_feature(self) -> tuple[np.ndarray, np.ndarray]:
        """What is subtracted from each feature, and what it is then divided by."""
        centre = np.zeros(len(self.spread))
        centre[self.centred] = self.centres
        with np.errstate(over="ignore"):
            return centre, np.where(self.spread > 0, self.spread, self.typical) / self.gain

    @cached_property
    def lows_and_highs(self) -> np.ndarray:
        """What each feature is clipped to, before it is scaled."""
        centre, divisor = self.for_every_feature()
        with np.errstate(over="ignore"):
            reach = (self.limit or np.inf) * self.gain * divisor
            both = np.array([centre - reach, centre + reach])
        both[:, self.bounded] = self.bounds
        return both

    @cached_property
    def _only_clips(self) -> bool:
        could_be = self.typical == self.gain == 1 and not self.centred.size and not self.bounded.size
        return could_be and bool(((self.spread == 0) | (self.spread == 1)).all())

    def apply(self, X: Matrix) -> Matrix:
        """The scaled rows. `X` is left as it is, and infinity stays for the learner to refuse."""
        if self._only_clips and (self.limit is None or _largest(X) <= self.limit):
            return X
        dtype = np.float32 if X.dtype in (np.uint8, np.float32) else np.float64
        return self._sparse_scaled(X, dtype) if sparse.issparse(X) else self._dense_scaled(X, dtype)

    def _dense_scaled(self, X: np.ndarray, dtype: Any) -> np.ndarray:
        centre, spread = self.for_every_feature()
        if self.limit is not None:
            with np.errstate(over="ignore"):
                low, high = self.lows_and_highs.astype(dtype)
            if (low > X).any() or (high < X).any():
                X = np.where(np.isinf(X), X, X.clip(low, high))
        if abs(self.centres).max(initial=0) > np.finfo(dtype).max * np.finfo(dtype).eps / 8:
            X, centre, spread = X / 2, centre / 2, spread / 2  # The difference could overflow.
        scaled = np.subtract(X, centre.astype(dtype), dtype=dtype, order="C")
        return np.divide(scaled, spread.astype(dtype), out=scaled)

    def _sparse_scaled(self, X: Matrix, dtype: Any) -> Matrix:
        values = np.empty(len(X.data), dtype)
        bounds = self.lows_and_highs if self.bounded.size else np.empty((2, 0))
        numbers = self.typical, self.limit or np.inf, self.gain
        _divide(X.data.astype(dtype, copy=False), X.indices, self.spread, bounds, *numbers, values)
        # SciPy sorts in place, which must not part the caller's indices from the caller's values.
        own = X if X.has_canonical_format else X.copy()
        scaled = sorted_csr(values, own.indices, own.indptr, X.shape[1], X.has_canonical_format)
        return scaled - self._offsets(X.shape[0], dtype) if self.centred.size else scaled

    def _offsets(self, n_rows: int, dtype: type) -> Matrix:
        """`_divide` measures from a clipped 0, and these move that to the centre."""
        zeros = np.clip(0, *self.lows_and_highs[:, self.centred]) if self.bounded.size else 0
        row = ((self.centres - zeros) / self.spread[self.centred] * self.gain).astype(dtype)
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
        if self.limit is not None:
            peaks = _usual_peaks(values, places, peaks, counts)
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

    def beside_tiles(self) -> Self:
        """Shrunk, so that many numbers do not outweigh a row's tiles."""
        if not self.scaling:
            return self
        gain = BESIDE_TILES / max(1, int(np.count_nonzero(self.scaling.spread))) ** 0.5
        return replace(self, scaling=replace(self.scaling, gain=gain))

    def centres_spreads_and_bounds(self) -> tuple[np.ndarray, ...]:
        if self.scaling:
            return *self.scaling.for_every_feature(), *self.scaling.lows_and_highs
        return tuple(np.full(self.stop - self.first, value) for value in (0.0, 1.0, -np.inf, np.inf))

    @property
    def needs_float64(self) -> bool:
        if not (scaling := self.scaling):
            return False
        return bool((FLOAT32_BLUR * abs(scaling.centres) > scaling.spread[scaling.centred]).any())

    def onnx_product(self, graph: "Graph", X: str, weights: np.ndarray) -> str:
        if self.scaling:
            centre, spread, low, high = self.centres_spreads_and_bounds()
            if self.scaling.limit is not None:
                X = graph.apply("Min", graph.apply("Max", X, low), high)
            X = graph.apply("Div", graph.apply("Sub", X, centre), spread)
        return graph.apply("MatMul", X, weights[self.first : self.stop])

    def saved(self) -> dict[str, Any]:
        saved = super().saved()
        scaling = saved.pop("scaling")
        return saved | {own.name: getattr(scaling, own.name) for own in fields(Scaling) if scaling}

    @classmethod
    def restored(cls, kinds: dict[str, str], saved: dict[str, Any]) -> Self:
        own = {own.name: saved.pop(own.name) for own in fields(Scaling) if own.name in saved}
        return super().restored(
            kinds, saved | {"scaling": Scaling(**own) if saved["scale"] != "none" else None}
        )


def check_scale(scale: str) -> None:
    if scale not in SCALE_WORDS:
        raise InputError(f"Unknown scale {scale!r}. Choose from {', '.join(SCALE_WORDS)}.")


def choose_scale(X: Matrix) -> str:
    """`standard` for measurements, which fill their rows, and `maxabs` for counts, indicators and pixels."""
    if X.dtype == np.uint8:
        return "maxabs"
    _, counts = _peaks(X)
    return "standard" if counts.sum() >= 0.75 * X.shape[0] * np.count_nonzero(counts) else "maxabs"


def learn_scaling(
    X: Matrix, scale: str, *, sampled: bool, related: bool = True, bounds: Bounds | None = None
) -> Scaling | None:
    """Where features are `related`, as words or pixels are, the others hint at a rare one's range.

    Outliers are clipped first, to any `bounds` that have been found already. Bytes have none.
    """
    check_scale(scale)
    if scale == "none":
        return None
    spread, counts = _peaks(X)
    if X.dtype != np.uint8:
        bounds = bounds or _bounds(X, spread, counts, about_zero=scale == "maxabs")
        if bounds.has_outliers.any():
            spread, counts = _peaks(X := bounds.clipped(X))
    used = np.flatnonzero(spread)
    peaks, counts, centres = spread[used], counts[used], np.zeros(len(used))
    typical = 2 * float(np.median(peaks / 2)) if related and used.size else 1.0
    if scale == "standard" and used.size:
        mean, deviation = _moments(X, used, peaks)
        if bounds:
            _keep_flags_whole(X, used, mean, deviation)
        # Centring fills in a feature's zeros, so sparse rows get it only where most rows hold a value.
        centres = np.where(2 * counts > X.shape[0], mean, 0) if sparse.issparse(X) else mean
        spread[used] = np.where(deviation > 1e-12 * peaks, deviation, peaks)
    if sampled:
        spread[used] = _cautious(spread[used], peaks, counts, typical)
    scaling = Scaling(spread, typical, used[centres != 0], centres[centres != 0])
    return _with_bounds(scaling, bounds, used, centres) if bounds else scaling


def _bounds(X: Matrix, peaks: np.ndarray, counts: np.ndarray, *, about_zero: bool) -> Bounds:
    if sparse.issparse(X):
        return sparse_bounds(X, peaks, counts, about_zero=about_zero)
    return dense_bounds(X, about_zero=about_zero)


def _with_bounds(scaling: Scaling, bounds: Bounds, used: np.ndarray, centres: np.ndarray) -> Scaling:
    """A feature needs bounds of its own only if it has outliers, or usual values past LIMIT."""
    low, high = bounds.low[used], bounds.high[used]
    with np.errstate(over="ignore"):
        is_wide = np.maximum(centres - low, high - centres) > LIMIT * scaling.spread[used]
    own = is_wide | bounds.has_outliers[used]
    return replace(scaling, limit=LIMIT, bounded=used[own], bounds=np.array([low[own], high[own]]))


def _keep_flags_whole(X: Matrix, used: np.ndarray, mean: np.ndarray, deviation: np.ndarray) -> None:
    """Scale a column of two values to 0 for the commoner and ±1 for the other, as a category is.

    A perceptron's score for a noisy flag hovers about 0. In whole steps it meets 0 and leans to the likelier
    side. In fractional steps it may rest just above 0 and far below, so that its average has the wrong sign.
    """
    if X.shape[0] < FLAG_ROWS:
        return
    if sparse.issparse(X):
        is_full = 2 * np.bincount(X.indices, minlength=X.shape[1])[used] > X.shape[0]
        places, X = np.flatnonzero(is_full), X[:, used[is_full]].toarray()
        columns = np.arange(len(places))
    else:
        places, columns = np.arange(len(used)), used
    lows, highs = X.min(axis=0), X.max(axis=0)
    may_be_flag = ((X[:FLAG_ROWS] == lows) | (X[:FLAG_ROWS] == highs)).all(axis=0) & (lows < highs)
    for place, j in zip(places[may_be_flag[columns]], columns[may_be_flag[columns]], strict=True):
        n_low, n_high = np.count_nonzero(X[:, j] == lows[j]), np.count_nonzero(X[:, j] == highs[j])
        step = float(highs[j]) - float(lows[j])
        if n_low + n_high == len(X) and step < np.inf:
            mean[place], deviation[place] = highs[j] if n_high > n_low else lows[j], step


def _usual_peaks(values: np.ndarray, places: np.ndarray, peaks: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The `peaks` of the features at `places`, once their outliers are clipped."""
    X = sparse.csr_array((values, places, np.arange(len(values) + 1)), (len(values), len(peaks)))
    low, high, has_outliers = sparse_bounds(X, peaks, counts, about_zero=True)
    return np.where(has_outliers, np.minimum(-low, high), peaks)


def _largest(X: Matrix) -> float:
    values = X.data if sparse.issparse(X) else X
    return max(float(values.max(initial=0)), -float(values.min(initial=0)))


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
def _divide(
    values: np.ndarray,
    columns: np.ndarray,
    spread: np.ndarray,
    bounds: np.ndarray,
    typical: float,
    limit: float,
    gain: float,
    out: np.ndarray,
) -> None:
    for k in range(len(values)):
        x, j = values[k], np.uint64(columns[k])
        own = spread[j] if j < np.uint64(len(spread)) else 0.0
        own = own if own > 0 else typical
        if j < np.uint64(bounds.shape[1]):
            low, high = bounds[0, j], bounds[1, j]
        else:
            low, high = -limit * own, limit * own
        clipped = min(max(x, low), high) - min(max(0.0, low), high)
        out[k] = clipped / own * gain if np.isfinite(x) else x


@kernel
def _unscaled(values: np.ndarray, columns: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Which entries belong to a feature that has no scale yet."""
    fresh = np.empty(len(values), np.bool_)
    for k in range(len(values)):
        j = np.uint64(columns[k])
        fresh[k] = (j >= np.uint64(len(spread)) or spread[j] == 0) and values[k] != 0
    return fresh
