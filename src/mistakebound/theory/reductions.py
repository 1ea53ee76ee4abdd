"""Resampling that lets a learner with no notion of weights respect them."""

from typing import Any

import numpy as np
from scipy import sparse

from mistakebound.errors import InputError

MAX_VALUES = 2**31  # Stored values in a resampled X.


def replicate(X: Any, y: Any, sample_weight: Any) -> tuple[Any, np.ndarray]:
    """Repeat each row as often as its whole-number weight, keeping the order.

    Any classifier's errors on the result equal its weighted errors on the original.

    >>> replicate([[1], [2], [3]], ["a", "b", "c"], [2, 0, 1])[1].tolist()
    ['a', 'a', 'c']
    """
    X, y = _checked(X, y)
    weights = _weights(sample_weight, len(y))
    if (weights % 1).any():
        raise InputError("replicate needs whole-number weights. For fractions, use rejection_sample.")
    _check_size(X, weights.sum())
    return _take(X, y, np.repeat(np.arange(len(y)), weights.astype(np.intp)))


def rejection_sample(X: Any, y: Any, sample_weight: Any, *, random_state: Any = 0) -> tuple[Any, np.ndarray]:
    """Keep each row with probability weight / largest weight (Zadrozny, Langford and Abe, 2003).

    Expected errors on the result are proportional to weighted errors on the original. One very large
    weight leaves few rows: draw afresh for each epoch to use them all.

    >>> rejection_sample([[1], [2], [3]], ["a", "b", "c"], [0.7, 0, 0.7])[1].tolist()
    ['a', 'c']
    """
    X, y = _checked(X, y)
    weights = _weights(sample_weight, len(y))
    draws = np.random.default_rng(random_state).random(len(y))
    return _take(X, y, np.flatnonzero(draws < weights / weights.max()))


def oversample(X: Any, y: Any, *, random_state: Any = 0) -> tuple[Any, np.ndarray]:
    """Repeat rows until every class is as large as the largest, and shuffle them.

    Every row is kept, and the numbers of copies within a class differ by at most one.

    >>> sorted(oversample([[1], [2], [3], [4]], ["a", "a", "a", "b"])[1].tolist())
    ['a', 'a', 'a', 'b', 'b', 'b']
    """
    X, y = _checked(X, y)
    random = np.random.default_rng(random_state)
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    _check_size(X, len(counts) * counts.max())
    classes = np.split(np.argsort(codes, kind="stable"), np.cumsum(counts)[:-1])
    copies = [np.resize(random.permutation(rows), counts.max()) for rows in classes]
    return _take(X, y, random.permutation(np.concatenate(copies)))


def _checked(X: Any, y: Any) -> tuple[Any, np.ndarray]:
    X = X.tocsr() if sparse.issparse(X) else X if hasattr(X, "iloc") else np.asarray(X)
    y = np.asarray(y)
    if X.ndim != 2 or y.shape != X.shape[:1] or not len(y):
        raise InputError(f"Expected rows with a label each, but X has shape {X.shape} and y {y.shape}.")
    return X, y


def _weights(sample_weight: Any, count: int) -> np.ndarray:
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape != (count,):
        raise InputError(f"Expected {count:,} weights, but sample_weight has shape {weights.shape}.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise InputError("Weights must be finite and not negative, and one must be above 0.")
    return weights


def _check_size(X: Any, rows: float) -> None:
    if rows * max(1, X.size / X.shape[0]) > MAX_VALUES:
        raise InputError(
            f"The {rows:,.0f} resampled rows would hold more than {MAX_VALUES:,} values. "
            "Pass sample_weight or class_weight to the learner, or use rejection_sample."
        )


def _take(X: Any, y: np.ndarray, rows: np.ndarray) -> tuple[Any, np.ndarray]:
    return getattr(X, "iloc", X)[rows], y[rows]
