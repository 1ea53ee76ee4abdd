"""Sparse rows that end in tiles: one feature from each of some ranges, all of one value.

A tile takes two bytes here, where CSR takes eight. The loop meets each row as CSR would give it, so every
rule and scorer works on these rows, with the same result.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, cast

import numpy as np
from scipy import sparse

from mistakebound.engine.rows import (
    SPARSE_ROWS_AHEAD,
    Pass,
    SparseRow,
    SparseRows,
    ahead,
    fetch,
    read_only,
    row_at,
    rows_of,
)
from mistakebound.engine.sparse_products import sparse_dot
from mistakebound.engine.vectors import CACHE_LINE, between, prefetch


class TiledRows(NamedTuple):
    """A row is unpacked into the ends of `values` and `columns`, where it lasts until the next one is."""

    plain: SparseRows
    places: np.ndarray
    firsts: np.ndarray
    values: np.ndarray
    columns: np.ndarray

    def row_at(self, i: int, has_intercept: bool) -> SparseRow:
        plain, stop = row_at(self.plain, i, False), len(self.columns)
        middle = np.uintp(stop - len(self.firsts))
        start = middle - np.uintp(len(plain.values))
        for entry in range(np.uintp(len(plain.values))):
            self.values[start + entry], self.columns[start + entry] = (
                plain.values[entry],
                plain.columns[entry],
            )
        for tiling in range(np.uintp(len(self.firsts))):
            self.columns[middle + tiling] = self.firsts[tiling] + self.places[np.uintp(i), tiling]
        first = np.intp(start)
        return SparseRow(between(self.values, first, stop), between(self.columns, first, stop), has_intercept)

    def dot(self, work: Pass, position: int) -> float:
        fetch(self, work, position)
        row = row_at(self, work.order[np.uintp(position)], False)
        return sparse_dot(row.values, row.columns, work.weights, 0)

    def fetch(self, work: Pass, position: int) -> None:
        fetch(self.plain, work, position)
        start = ahead(work, position + SPARSE_ROWS_AHEAD) * self.places.shape[1]
        for entry in range(start, start + self.places.shape[1], CACHE_LINE // 2):
            prefetch(self.places, entry)


@dataclass(frozen=True, eq=False)
class TiledMatrix:
    """A learner takes it in place of the CSR matrix `tocsr()`, and trusts its indices."""

    plain: Any  # CSR of float32, as wide as the whole: the features that are not tiles
    places: np.ndarray  # uint16: each row's place in each tiling's range. It may have spare columns.
    firsts: np.ndarray  # uint32: where each range starts
    value: np.float32

    dtype = np.dtype(np.float32)
    has_canonical_format = True

    @property
    def shape(self) -> tuple[int, int]:
        return self.plain.shape

    @property
    def size(self) -> int:
        return self.plain.nnz + self.shape[0] * len(self.firsts)

    @property
    def indptr(self) -> np.ndarray:
        return self.plain.indptr + len(self.firsts) * np.arange(self.shape[0] + 1)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, plain=self.plain[rows], places=np.ascontiguousarray(self.places[rows]))

    def tocsr(self) -> Any:
        n_tilings, ends = len(self.firsts), self.indptr[1:]
        is_plain = np.ones(self.size, bool)
        is_plain[ends[:, None] - np.arange(1, n_tilings + 1)] = False
        values, columns = np.full(self.size, self.value), np.empty(self.size, np.int32)
        values[is_plain], columns[is_plain] = self.plain.data, self.plain.indices
        columns[~is_plain] = (self.places[:, :n_tilings] + self.firsts).ravel()
        X = sparse.csr_matrix((values, columns, self.indptr), self.shape)
        X.has_canonical_format = True
        return X

    def as_engine_rows(self) -> TiledRows:
        """With working space of their own, so that threads may share the matrix."""
        room = self._longest_plain_row + len(self.firsts)
        work = np.full(room, self.value), np.empty(room, np.uint32)
        return TiledRows(cast(SparseRows, rows_of(self.plain)), read_only(self.places), self.firsts, *work)

    @cached_property
    def _longest_plain_row(self) -> int:
        return int(np.diff(self.plain.indptr).max(initial=0))
