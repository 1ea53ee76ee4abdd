"""Two-class data in the one form that the theory works on: sparse float64 rows, and signs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mistakebound.errors import InputError

MAX_MAGNITUDE = 1e100  # Sums of squares of larger values come too near to overflow.


@dataclass(frozen=True)
class Examples:
    """`X` holds only the `columns` that some row uses, of `width` in all: hashed data uses few."""

    X: sparse.csr_array
    signs: np.ndarray
    columns: np.ndarray
    width: int

    def widen(self, weights: np.ndarray) -> np.ndarray:
        """Weights for the columns of `X` as weights for all the columns."""
        wide = np.zeros(self.width)
        wide[self.columns] = weights
        return wide


def as_examples(X: Any, y: Any) -> Examples:
    rows, signs = _rows(X), signs_of(y)
    if rows.shape[0] != len(signs):
        raise InputError(f"X has {rows.shape[0]:,} rows but y has {len(signs):,} labels.")
    columns = used_columns(rows)
    return Examples(rows[:, columns], signs, columns, rows.shape[1])


def used_columns(X: sparse.csr_array) -> np.ndarray:
    used = np.zeros(X.shape[1], bool)
    used[X.indices] = True
    return np.flatnonzero(used)


def signs_of(y: Any) -> np.ndarray:
    """+1 for the later of two classes in sorted order. A class alone is +1 unless it is 0, −1 or False."""
    labels = np.asarray(y)
    if labels.ndim != 1 or not len(labels) or (labels != labels).any():
        raise InputError("y must hold one label for each row, none missing, and there must be a row.")
    classes = np.unique(labels)
    if len(classes) > 2:
        raise InputError(f"y has {len(classes):,} classes, not two. Take one against the rest: y == label.")
    if len(classes) == 1 and classes[0] in (0, -1):
        return np.full(len(labels), -1.0)
    return np.where(labels == classes[-1], 1.0, -1.0)


def _rows(X: Any) -> sparse.csr_array:
    try:
        given = X if sparse.issparse(X) else np.asarray(X)
        if given.dtype.kind not in "biu":
            given = given.astype(np.float64, casting="unsafe" if given.dtype == object else "same_kind")
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a matrix of numbers: {error}") from None
    if given.ndim != 2:
        raise InputError(f"X must have a row for each example, but its shape is {given.shape}.")
    rows = sparse.csr_array(given).astype(np.float64)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    if (bad := np.flatnonzero(~(abs(rows.data) <= MAX_MAGNITUDE))).size:
        row = np.searchsorted(rows.indptr, bad[0], side="right") - 1
        raise InputError(
            f"X[{row}, {rows.indices[bad[0]]}] is {rows.data[bad[0]]}. "
            f"Values must be finite and at most {MAX_MAGNITUDE:g} in size."
        )
    return rows


def signed_rows(X: sparse.csr_array, signs: np.ndarray, *, intercept: bool = True) -> sparse.csr_array:
    """The rows y·(x, 1). A vector separates the data when its product with each of them is positive."""
    rows = sparse.hstack([X, sparse.csr_array(np.ones((len(signs), 1)))], format="csr") if intercept else X
    return sparse.csr_array(sparse.diags_array(signs) @ rows)
