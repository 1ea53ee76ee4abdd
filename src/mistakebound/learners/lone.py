"""A stream of matrices of one row each, as `partial_fit` gets. Python's overhead is most of their cost."""

from typing import cast

import numpy as np
from scipy import sparse

from mistakebound.engine.checks import all_within, ascend_below
from mistakebound.engine.jit import compiled_for
from mistakebound.learners.learner import Learner
from mistakebound.learners.linear import NO_RIVALS, OneRow
from mistakebound.learners.rows import LARGEST_VALUE, Matrix, overflow_error
from mistakebound.learners.state import Counts
from mistakebound.learners.tabled import TabledState

MOST_VALUES = 2048  # A longer row is learnt quicker as a batch is, in vectors.
_TYPES = (np.ndarray, sparse.csr_array, sparse.csr_matrix)


class LoneRows:
    """It holds a learner's tables and parameters, so it serves only while `is_current`."""

    def __init__(self, learner: Learner) -> None:
        self._learner, self._state = learner, cast(TabledState, learner.state)
        self._pass = OneRow(self._state, learner.params, min(learner.n_features, MOST_VALUES))
        self._tables, self._shape, self._epoch = self._state.tables, (1, learner.n_features), learner.epochs
        values = self._pass.values
        self._dtype, self._limit = values.dtype, LARGEST_VALUE[values.dtype]
        self._are_within = compiled_for(all_within, values, self._limit)
        self._as_dense, self._held_dense = values[np.newaxis], False

    @staticmethod
    def could_take(learner: Learner, X: Matrix) -> bool:
        state = learner.state
        if type(state) is not TabledState or learner.params.class_weight is not None:
            return False
        return _is_one_row(X, (1, learner.n_features), state.tables["weights"].dtype)

    def is_current(self) -> bool:
        return self._state.tables is self._tables and self._learner.params is self._pass.params

    def __reduce__(self) -> tuple:
        """A copy of its learner has other tables, so a copy of this is None."""
        return type(None), ()

    def learn(self, X: Matrix, target: float) -> bool:
        """`Learner.learn_or_undo`, or False and no change if `X` needs the checks of a batch."""
        learner, state, one = self._learner, self._state, self._pass
        if not _is_one_row(X, self._shape, self._dtype):
            return False
        if type(X) is not np.ndarray:
            if not self._take_sparse(X):
                return False
        else:
            if not self._held_dense:
                one.columns[:], one.starts[1], self._held_dense = np.arange(X.size), X.size, True
            self._as_dense[...] = X
            if not self._are_within(one.values, self._limit):
                return False
        one.target[0] = target
        examples, mistakes, updates = learner.total
        learnt, erred, moved = one.learn((updates, examples, self._epoch, state.averaged), NO_RIVALS)
        if not learnt or (moved and one.overflowed[0]):
            one.overflowed[0] = False
            raise overflow_error(X)
        state.note_steps(state.averaged + 1)
        learner.total = tuple.__new__(Counts, (examples + 1, mistakes + erred, updates + moved))
        return True

    def _take_sparse(self, X: Matrix) -> bool:
        values, columns, one = X.data, X.indices, self._pass
        n = len(values)
        if X.indptr.tolist() != [0, n] or len(columns) != n or not ascend_below(columns, self._shape[1]):
            return False
        one.values[:n], one.columns[:n], one.starts[1], self._held_dense = values, columns, n, False
        return self._are_within(one.values[:n], self._limit)


def _is_one_row(X: Matrix, shape: tuple[int, int], dtype: np.dtype) -> bool:
    return type(X) in _TYPES and X.shape == shape and X.dtype == dtype and X.size <= MOST_VALUES
