"""Rows that are numbers already: LIBSVM, IDX and arrays."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse

from mistakebound.data.arrays import as_matrix
from mistakebound.data.block import with_width
from mistakebound.data.table import Table
from mistakebound.errors import InputError, listed
from mistakebound.features.scaling import SCALE_WORDS, Matrix, Scaled, choose_scale, learn_scaling
from mistakebound.learners.state import check_size

if TYPE_CHECKING:
    from mistakebound.features.onnx_graph import Graph


@dataclass(frozen=True, eq=False)
class WholeMatrix(Scaled):
    """An encoding's only block. It writes nothing, but hands on the matrix, uncopied if it can."""

    width: int
    is_sparse: bool  # sparse rows have no width of their own: theirs is the highest index used
    may_widen: bool = True  # not if tiles follow

    tag = "matrix"

    @classmethod
    def of(cls, rows: Matrix, scale: str | None, sampled: bool) -> Self:
        X = _numbers(rows)
        check_size(2, X.shape[1])
        scale = scale or choose_scale(X)
        scaling = learn_scaling(X, scale, sampled=sampled)
        return cls({}, (), 0, scale, scaling, X.shape[1], sparse.issparse(X))

    @property
    def stop(self) -> int:
        return self.width

    def unscaled(self, rows: Matrix) -> Matrix:
        return fitted_to_width(_numbers(rows), self.width, self.is_sparse)

    def transform(self, rows: Matrix) -> Matrix:
        X = self.unscaled(rows)
        return self.scaling.apply(X) if self.scaling else X

    def extended(self, rows: Matrix, free: int) -> Self:
        X = _numbers(rows)
        may_widen = self.may_widen and (self.is_sparse or sparse.issparse(X))
        width = max(self.width, X.shape[1]) if may_widen else self.width
        check_size(2, width)
        scaling = self.scaling and self.scaling.extended(fitted_to_width(X, width, self.is_sparse))
        if width == self.width and scaling is self.scaling:
            return self
        return replace(self, width=width, scaling=scaling)

    def merged(self, other: Self, free: int) -> Self:
        return replace(super().merged(other, free), width=max(self.width, other.width))

    def name(self, feature: int) -> str | None:
        return f"feature {feature}" if self.may_widen or feature < self.width else None

    def describe(self) -> dict[str, str]:
        return {"features": f"{self.width:,}, {SCALE_WORDS[self.scale]}"}

    def onnx_terms(self, graph: "Graph", weights: np.ndarray) -> list[str]:
        return [self.onnx_product(graph, graph.matrix, weights)]


def fitted_to_width(X: Matrix, width: int, may_differ: bool) -> Matrix:
    if sparse.issparse(X):
        return with_width(X, width)
    if X.shape[1] == width:
        return X
    if not may_differ:
        hint = " Is the label among them?" * (X.shape[1] == width + 1)
        raise InputError(f"The rows have {X.shape[1]:,} features, but the model has {width:,}.{hint}")
    return np.pad(X[:, :width], [(0, 0), (0, max(0, width - X.shape[1]))])


def _numbers(rows: Matrix | Table) -> Matrix:
    if not isinstance(rows, Table):
        return as_matrix(rows)
    if others := [name for name, kind in rows.kinds.items() if kind != "number"]:
        raise InputError(f"This model takes only numbers, but there is text in {listed(others)}.")
    return rows.numbers
