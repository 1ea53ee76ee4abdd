"""The kernels: how alike two rows are, as a product in a larger space of features."""

from typing import Any, NamedTuple

import numpy as np

from mistakebound.learners.support import products

# A piece of the kernel matrix stays in the cache between its product, its exponential and its sum.
ROWS_AT_ONCE, _SUPPORT_AT_ONCE = 512, 2048


class Kernel(NamedTuple):
    """`(gamma·x·z + 1)^degree`, or with degree 0, the RBF kernel `exp(−gamma·‖x − z‖²)`."""

    gamma: float
    degree: int

    def matrix(self, rows: Any, support: Any, support_norms: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):  # The caller checks the scores.
            if self.degree:
                values = products(rows * self.gamma, support, rows.dtype)
                values += 1
                return np.power(values, self.degree, out=values)
            values = products(rows * (2 * self.gamma), support, rows.dtype)
            values -= self.gamma * squared_norms(rows)[:, np.newaxis]
            values -= self.gamma * support_norms
            # Rounding must not make a distance negative, and subnormal numbers are slow.
            np.clip(values, 0.9 * np.log(np.finfo(values.dtype).tiny), 0, out=values)
            return np.exp(values, out=values)

    def sums(self, rows: Any, support: Any, support_norms: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        """`matrix(...) @ alpha`, a piece at a time."""
        total = np.zeros((rows.shape[0], alpha.shape[1]))
        for start in range(0, len(alpha), _SUPPORT_AT_ONCE):
            some = slice(start, start + _SUPPORT_AT_ONCE)
            values = self.matrix(rows, support[some], support_norms[some])
            with np.errstate(over="ignore", invalid="ignore"):
                total += values @ alpha[some].astype(values.dtype)
        return total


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
