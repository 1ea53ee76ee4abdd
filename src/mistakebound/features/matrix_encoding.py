"""The encoding of rows that are numbers already: LIBSVM, IDX and arrays."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from mistakebound.data.arrays import as_matrix
from mistakebound.data.block import with_width
from mistakebound.data.table import Table
from mistakebound.errors import InputError, listed
from mistakebound.features.scaling import Matrix, Scaling, choose_scale, learn_scaling
from mistakebound.learners.state import check_size


@dataclass(frozen=True, eq=False)
class MatrixEncoding:
    n_features: int
    scale: str = "none"
    scaling: Scaling | None = None
    sparse: bool = False  # sparse rows have no width of their own: theirs is the highest index used

    def transform(self, rows: Matrix) -> Matrix:
        """The scaled rows, `n_features` wide. Rows that need no change are not copied."""
        X = self._fitted_to_width(_numbers(rows))
        return self.scaling.apply(X) if self.scaling else X

    def extended(self, rows: Matrix) -> "MatrixEncoding":
        """With the features that these training rows are the first to use. The others stay as they are."""
        X = _numbers(rows)
        width = max(self.n_features, X.shape[1]) if self.sparse or sparse.issparse(X) else self.n_features
        check_size(2, width)
        wider = self if width == self.n_features else replace(self, n_features=width)
        scaling = self.scaling.extended(wider._fitted_to_width(X)) if self.scaling else None
        return wider if scaling is self.scaling else replace(wider, scaling=scaling)

    def misfits(self, rows: Matrix) -> tuple[tuple[str, str], ...]:
        return ()

    def feature_name(self, index: int) -> str:
        return f"feature {index}"

    def describe(self) -> dict[str, str]:
        return {"features": f"{self.n_features:,}, {SCALE_WORDS[self.scale]}"}

    def _fitted_to_width(self, X: Matrix) -> Matrix:
        if sparse.issparse(X):
            return with_width(X, self.n_features)
        if X.shape[1] == self.n_features:
            return X
        if not self.sparse:
            hint = " Is the label among them?" * (X.shape[1] == self.n_features + 1)
            raise InputError(
                f"The rows have {X.shape[1]:,} features, but the model has {self.n_features:,}.{hint}"
            )
        return np.pad(X[:, : self.n_features], [(0, 0), (0, max(0, self.n_features - X.shape[1]))])


def _numbers(rows: Matrix | Table) -> Matrix:
    if not isinstance(rows, Table):
        return as_matrix(rows)
    if others := [name for name, kind in rows.kinds.items() if kind != "number"]:
        raise InputError(f"This model takes only numbers, but there is text in {listed(others)}.")
    return np.stack(list(rows.columns.values()), axis=1)


SCALE_WORDS = {"none": "not scaled", "standard": "standardised", "maxabs": "scaled by the largest value"}


def learn_matrix_encoding(rows: Matrix, scale: str | None, sampled: bool) -> MatrixEncoding:
    X = _numbers(rows)
    check_size(2, X.shape[1])
    scale = scale or choose_scale(X)
    return MatrixEncoding(X.shape[1], scale, learn_scaling(X, scale, sampled=sampled), sparse.issparse(X))
