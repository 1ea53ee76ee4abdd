"""Dense and sparse rows behind one set of operations, so that no rule is written once for each."""

from typing import Any, NamedTuple

import numpy as np

from mistakebound.engine.dense_products import dots
from mistakebound.engine.jit import helper, method
from mistakebound.engine.sparse_products import sparse_dot
from mistakebound.engine.vectors import CACHE_LINE, between, prefetch

# The intercept is one more feature, of value 1, whose weight is the last of its row of weights.
INTERCEPT = -1
# The processor cannot guess a shuffled order, so rows are asked for this long before they are due.
_BYTES_AHEAD, SPARSE_ROWS_AHEAD = 16_000, 12


class Pass(NamedTuple):
    """The rows, the order in which to visit them, and the weights that score them."""

    rows: Any
    order: np.ndarray
    weights: np.ndarray


class DenseRow(NamedTuple):
    values: np.ndarray
    has_intercept: bool

    def column(self, entry: int) -> int:
        return entry

    def fetch_weight(self, weights: np.ndarray, j: int) -> None:
        pass  # The processor foresees these.


class SparseRow(NamedTuple):
    values: np.ndarray
    columns: np.ndarray
    has_intercept: bool

    def column(self, entry: int) -> int:
        return self.columns[entry]

    def fetch_weight(self, weights: np.ndarray, j: int) -> None:
        prefetch(weights, np.intp(j) * (weights.strides[0] >> 3))


Row = DenseRow | SparseRow


class DenseRows(NamedTuple):
    """A matrix in C order."""

    values: np.ndarray

    def row_at(self, i: int, has_intercept: bool) -> Row:
        return DenseRow(self.values[i], has_intercept)

    def dot(self, work: Pass, position: int) -> float:
        row, upcoming = (work.order[position],), (ahead(work, position + rows_ahead(self)),)
        return dots(self.values, row, work.weights, (0,), upcoming, ())[0][0]


class SparseRows(NamedTuple):
    """The three arrays of a CSR matrix. Indices are unsigned, which spares a test for negative ones."""

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray

    def row_at(self, i: int, has_intercept: bool) -> Row:
        start, stop = _start(self, i), _start(self, i + 1)
        return SparseRow(between(self.values, start, stop), between(self.columns, start, stop), has_intercept)

    def dot(self, work: Pass, position: int) -> float:
        prefetch(self.starts, ahead(work, position + 3 * SPARSE_ROWS_AHEAD))
        i, upcoming = work.order[np.uintp(position)], ahead(work, position + SPARSE_ROWS_AHEAD)
        row, distance = row_at(self, i, False), _start(self, upcoming) - _start(self, i)
        return sparse_dot(row.values, row.columns, work.weights, distance)

    def fetch(self, work: Pass, position: int) -> None:
        i = ahead(work, position + SPARSE_ROWS_AHEAD)
        prefetch(self.starts, ahead(work, position + 3 * SPARSE_ROWS_AHEAD))
        for entry in range(_start(self, i), _start(self, i + 1), CACHE_LINE // 8):
            prefetch(self.values, entry)
            prefetch(self.columns, entry)


Rows = DenseRows | SparseRows


def rows_of(X: Any) -> Rows:
    """A C-ordered array or a CSR matrix as the kernels take it, without a copy of its values."""
    if isinstance(X, np.ndarray):
        return DenseRows(read_only(X))
    columns = X.indices.view(np.uint32 if X.indices.itemsize == 4 else np.uint64)
    return SparseRows(read_only(X.data), read_only(columns), read_only(X.indptr.view(columns.dtype)))


def read_only(array: np.ndarray) -> np.ndarray:
    """One compilation then serves both writable and read-only input."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


@method
def row_at(rows: Any, i: int, has_intercept: bool) -> Any:
    """Row `i`, for `over` to visit."""


@method
def dot(rows: Rows, work: Pass, position: int) -> Any:
    """The row at `position` times the one row of weights, without the intercept."""


@method
def fetch(rows: Any, work: Pass, position: int) -> Any:
    """Ask for the whole of a sparse row that comes a little after `position`."""


@method
def column(row: Row, entry: int) -> Any:
    """The feature that `row.values[entry]` belongs to."""


@method
def fetch_weight(row: Row, weights: np.ndarray, j: int) -> Any:
    """Ask for feature `j`'s item in a row of float64 `weights`, which may be empty."""


@helper
def over(row: Row, visit: Any, arguments: tuple) -> float:
    """The sum of `visit(j, x, *arguments)` over each feature `j` of value `x`, the intercept included."""
    total = 0.0
    for entry in range(len(row.values)):
        total += visit(column(row, entry), row.values[entry], *arguments)
    if row.has_intercept:
        total += visit(INTERCEPT, 1.0, *arguments)
    return total


@helper
def squared_norm(row: Row) -> float:
    return over(row, _square, ())


@helper
def add_row(weights: np.ndarray, factor: float, row: Row) -> None:
    """`weights += factor · row`"""
    over(row, _add, (weights, weights.dtype.type(factor)))


@helper
def _square(j: int, x: float) -> float:
    return np.float64(x) * x


@helper
def _add(j: int, x: float, weights: np.ndarray, factor: float) -> float:
    weights[j] += factor * x
    return 0.0


@helper
def _start(rows: SparseRows, i: int) -> Any:
    return np.intp(rows.starts[np.uintp(i)])


@helper
def ahead(work: Pass, position: int) -> int:
    """The row at `position`, or the last one."""
    return work.order[np.uintp(min(position, len(work.order) - 1))]


@helper
def rows_ahead(rows: DenseRows) -> int:
    return 1 + int(_BYTES_AHEAD / (rows.values.shape[1] * rows.values.itemsize + 256))
