"""Checks of whole arrays that cost one quick read and no temporary copy."""

import numpy as np

from mistakebound.engine.jit import lean_kernel
from mistakebound.engine.rows import SparseRows


@lean_kernel
def all_within(values: np.ndarray, limit: float) -> bool:
    """Whether no value is NaN or beyond ±`limit`."""
    bound = values.dtype.type(limit)
    within = True
    for entry in range(len(values)):
        within &= abs(values[entry]) <= bound
    return within


@lean_kernel
def ascend_below(columns: np.ndarray, n_features: int) -> bool:
    """Whether one row's columns are in range and in order, with none twice."""
    last = -1
    for column in columns:
        if column <= last:
            return False
        last = column
    return last < n_features


@lean_kernel
def is_well_formed(rows: SparseRows, n_rows: int, n_features: int) -> bool:
    """Whether every index of a CSR matrix is in range. The loop does not check them again."""
    starts, columns = rows.starts, rows.columns
    if len(starts) != n_rows + 1 or starts[n_rows] > min(len(columns), len(rows.values)):
        return False
    in_range = True
    for i in range(n_rows):
        in_range &= starts[i] <= starts[i + 1]
    width = columns.dtype.type(n_features)
    for entry in range(starts[n_rows]):
        in_range &= columns[entry] < width
    return in_range
