"""The kernels, and a score as a weighted sum of them."""

from typing import Any, NamedTuple

import numpy as np

from mistakebound.learners.rows import overflow_error
from mistakebound.learners.support import products

# A piece of the kernel matrix stays in the cache between its product, its exponential and its sum.
ROWS_AT_ONCE, _SUPPORT_AT_ONCE = 512, 2048


class Kernel(NamedTuple):
    """`(gamma·x·z + 1)^degree`, or with degree 0, the RBF kernel `exp(−gamma·‖x − z‖²)`."""

    gamma: float
    degree: int

    @np.errstate(over="ignore", invalid="ignore")
    def matrix(self, rows: Any, support: Any, support_norms: np.ndarray) -> np.ndarray:
        if self.degree:
            values = products(rows * self.gamma, support, rows.dtype)
            values += 1
            return _finite(np.power(values, self.degree, out=values), rows)
        values = products(rows * (2 * self.gamma), support, rows.dtype)
        values -= self.gamma * squared_norms(rows)[:, np.newaxis]
        values -= self.gamma * support_norms
        # Rounding must not make a distance negative, and subnormal numbers are slow.
        np.clip(values, 0.9 * np.log(np.finfo(values.dtype).tiny), 0, out=values)
        return np.exp(values, out=values)


class Expansion(NamedTuple):
    """The scores `Σ alpha·kernel(z, x) + bias` over the rows `z` of `support`, which are oldest first.

    The lags give the mean over `averaged` examples, as a linear learner's do.
    """

    kernel: Kernel
    support: Any
    norms: np.ndarray
    keys: list[bytes]
    alpha: np.ndarray
    alpha_lag: np.ndarray
    bias: np.ndarray
    bias_lag: np.ndarray
    averaged: int

    @np.errstate(over="ignore", invalid="ignore")
    def scores(self, rows: Any, alpha: np.ndarray, bias: np.ndarray) -> np.ndarray:
        total = np.tile(bias, (rows.shape[0], 1))
        for start in range(0, len(alpha), _SUPPORT_AT_ONCE):
            some = slice(start, start + _SUPPORT_AT_ONCE)
            total += self.kernel.matrix(rows, self.support[some], self.norms[some]) @ alpha[some].astype(
                rows.dtype, order="C"
            )
        return _finite(total, rows)

    def without_oldest(self, count: int) -> "Expansion":
        if count <= 0:
            return self
        by_age = ("support", "norms", "keys", "alpha", "alpha_lag")
        return self._replace(**{name: getattr(self, name)[count:] for name in by_age})


def _finite(values: np.ndarray, rows: Any) -> np.ndarray:
    if not np.isfinite(values).all():
        raise overflow_error(rows)
    return values


def squared_norms(rows: Any) -> np.ndarray:
    if isinstance(rows, np.ndarray):
        return np.einsum("ij,ij->i", rows, rows)
    return np.asarray(rows.multiply(rows).sum(axis=1), rows.dtype).ravel()


def scale_gamma(X: Any, chosen: np.ndarray) -> float:
    """scikit-learn's `1 / (n_features · X.var())` for the chosen rows, without a copy of them all."""
    n_values, chosen = len(chosen) * X.shape[1], np.sort(chosen)
    total = squares = 0.0
    for start in range(0, len(chosen), ROWS_AT_ONCE):
        rows = X[chosen[start : start + ROWS_AT_ONCE]].astype(np.float64)
        total, squares = total + rows.sum(), squares + squared_norms(rows).sum()
    variance = (squares - total**2 / n_values) / n_values
    return float(1 / (X.shape[1] * variance)) if variance > 1e-14 * squares / n_values else 1.0
