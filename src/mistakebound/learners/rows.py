"""Checks rows and sample weights, and brings them into the forms that the engine reads."""

from typing import Any

import numpy as np
from scipy import sparse

from mistakebound.engine.checks import all_within, is_well_formed
from mistakebound.engine.rows import rows_of
from mistakebound.engine.tiled import TiledMatrix
from mistakebound.errors import InputError

# Any other type is converted to the first.
READ_IN_PLACE = (np.dtype(np.float64), np.dtype(np.float32), np.dtype(np.uint8))
# Beyond these, a value's square overflows.
LARGEST_VALUE = {np.dtype(np.float64): 1e150, np.dtype(np.float32): 1e18}

Matrix = Any  # a 2-D array, a CSR matrix or a `TiledMatrix`


def as_rows(X: Matrix) -> Matrix:
    """An array or sparse matrix of numbers as the engine reads it, copied only if it must be."""
    if isinstance(X, TiledMatrix):
        return X
    if not is_ready(X):
        dtype = X.dtype if X.dtype in READ_IN_PLACE else READ_IN_PLACE[0]
        X = X.tocsr().astype(dtype, copy=False) if sparse.issparse(X) else np.ascontiguousarray(X, dtype)
    if isinstance(X, np.ndarray):
        return X
    if X.indices.dtype != X.indptr.dtype:
        X = sparse.csr_array((X.data, X.indices, X.indptr), X.shape)
    if not is_well_formed(rows_of(X), *X.shape):
        raise InputError(f"The sparse matrix X has indices outside its shape {X.shape}.")
    return X


def engine_rows(X: Matrix) -> Any:
    return X.as_engine_rows() if isinstance(X, TiledMatrix) else rows_of(X)


def untiled(X: Matrix) -> Matrix:
    return X.tocsr() if isinstance(X, TiledMatrix) else X


def is_ready(X: Matrix) -> bool:
    is_laid_out = X.flags.c_contiguous if type(X) is np.ndarray else sparse.issparse(X) and X.format == "csr"
    return is_laid_out and X.ndim == 2 and X.dtype in READ_IN_PLACE and 0 not in X.shape


def one_row(values: np.ndarray, columns: np.ndarray, n_features: int) -> Matrix:
    return sparse.csr_array(
        (values, columns, np.array([0, len(values)], columns.dtype)), (1, n_features), copy=True
    )


def without_repeats(X: Matrix) -> Matrix:
    """`X` with each column at most once in a row, as a norm needs. A repeat in CSR means a sum."""
    if isinstance(X, np.ndarray) or X.has_canonical_format:
        return X
    X = X.astype(np.float64) if X.dtype == np.uint8 else X.copy()
    X.sum_duplicates()
    return X


def in_precision(X: Matrix, dtype: np.dtype) -> Matrix:
    """`X` in a type that weights of `dtype` can meet without being widened."""
    if X.dtype.itemsize <= dtype.itemsize:
        return X
    check_values(X, dtype)
    return X.astype(dtype)


def check_values(X: Matrix, dtype: np.dtype | None = None) -> None:
    """Refuse NaN, infinity and values too large for their type or for `dtype`, saying where."""
    if isinstance(X, TiledMatrix):
        X = X.plain
    if X.dtype.kind != "f":
        return
    limit = LARGEST_VALUE[X.dtype if dtype is None else dtype]
    values = X.ravel() if isinstance(X, np.ndarray) else X.data[: X.nnz]
    if all_within(values, limit):
        return
    entry = int(np.argmin(np.abs(values) <= limit))
    if isinstance(X, np.ndarray):
        row, column = divmod(entry, X.shape[1])
    else:
        row, column = int(np.searchsorted(X.indptr, entry, "right")) - 1, X.indices[entry]
    place, value = f"at row {row}, column {column} (counting from 0)", values[entry]
    if np.isfinite(value):
        raise InputError(f"X holds {value:g} {place}, which would overflow. Scale the features.")
    raise InputError(
        f"X holds {'NaN' if np.isnan(value) else 'infinity'} {place}. Fill it in or drop the row."
    )


def overflow_error(X: Matrix) -> InputError:
    """The explanation of a score that is not finite. A bad value in `X` is raised as the cause."""
    check_values(X)
    return InputError("The weights or scores overflowed. Scale the features, or take smaller steps.")


def check_sample_weight(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.array(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows.")
    if not (is_valid := (weights >= 0) & (weights < np.inf)).all():
        row = np.argmin(is_valid)
        raise InputError(f"sample_weight must be finite and not negative, but row {row} has {weights[row]}.")
    return weights
