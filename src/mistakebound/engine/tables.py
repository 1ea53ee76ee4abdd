"""How a table of one number per class and feature lies in memory, so that the kernels read it quickly.

A table has spare columns after the features', and the intercept's comes last. Dense rows want each class's
weights side by side (C order); sparse rows want each feature's (Fortran order).
"""

from typing import Any, Literal

import numpy as np

from mistakebound.engine.rows import INTERCEPT
from mistakebound.engine.vectors import CACHE_LINE, SPARE

Order = Literal["C", "F"]


def new_table(
    n_scores: int, n_features: int, dtype: Any, fill: float = 0.0, order: Order = "C"
) -> np.ndarray:
    """A table that starts on a cache line, as does each of its rows in C order."""
    width = -(-n_features // SPARE) * SPARE + SPARE
    n_bytes = n_scores * width * np.dtype(dtype).itemsize
    memory = np.zeros(n_bytes + CACHE_LINE, np.uint8)
    table = np.ndarray((n_scores, width), dtype, memory, -memory.ctypes.data % CACHE_LINE, order=order)
    if fill:
        table.fill(fill)
    return table


def to_table(
    values: np.ndarray, n_features: int | None = None, fill: float = 0.0, order: Order = "C"
) -> np.ndarray:
    """A table of `values`, whose last column is the intercept's, with `fill` for any further features."""
    known = values.shape[1] - 1
    table = new_table(len(values), n_features or known, values.dtype, fill, order)
    table[:, :known], table[:, INTERCEPT] = values[:, :known], values[:, known]
    return table


def from_table(table: np.ndarray, n_features: int) -> np.ndarray:
    """A copy without the spare columns, in C order."""
    return np.ascontiguousarray(np.hstack([table[:, :n_features], table[:, INTERCEPT:]]))


def table_like(table: np.ndarray, order: Order) -> np.ndarray:
    return new_table(len(table), table.shape[1] - SPARE, table.dtype, order=order)


def copy_table(table: np.ndarray, order: Order) -> np.ndarray:
    copy = table_like(table, order)
    copy[:] = table
    return copy
