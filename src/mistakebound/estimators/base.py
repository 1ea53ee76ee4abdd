"""What makes a `Learner` a scikit-learn estimator, whatever it predicts."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self, cast

import numpy as np
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import column_or_1d, validate_data

from mistakebound.data.labels import label_array
from mistakebound.errors import InputError
from mistakebound.learners import parameters
from mistakebound.learners.learner import EarlyStopping, Learner
from mistakebound.learners.linear import LinearState
from mistakebound.learners.lone import LoneRows
from mistakebound.learners.rows import READ_IN_PLACE, Matrix, is_ready
from mistakebound.learners.state import State
from mistakebound.models.predictor import Bare
from mistakebound.sharing import Shared, reads

_FORM = {"accept_sparse": "csr", "dtype": READ_IN_PLACE, "order": "C", "ensure_all_finite": False}


class OnlineEstimator(parameters.Parameters, Shared, BaseEstimator):
    n_features_in_: int
    _learner: Learner
    # Whether the learner has the estimator's parameters. Checking them takes longer than learning a row.
    _has_its_parameters = False
    _lone_rows: LoneRows | None = None

    @contextmanager
    def _fitting(self, X_val: Any, y_val: Any) -> Iterator[None]:
        """Forget the learner unless `warm_start` is set, and be as before if anything fails."""
        if (X_val is None) != (y_val is None):
            raise InputError("Give both X_val and y_val, or neither.")
        before = dict(vars(self))
        try:
            if not parameters.checked(self).warm_start and "_learner" in before:
                del self._learner
            yield
        except BaseException:  # Ctrl-C too
            self.__dict__ = before
            raise

    def _start_at(self, coef: Any, intercept: Any) -> None:
        if coef is not None or intercept is not None:
            state = self._weights()
            coef = _first_weights("coef_init", coef, (state.n_scores, state.n_features))
            state.set_weights(coef, _first_weights("intercept_init", intercept, (state.n_scores,)))

    def _run(self, epochs: Iterator[int], validation_score: Callable[[], float] | None) -> None:
        learner, stopping = self._learner, EarlyStopping[State](self.n_iter_no_change)
        for _ in epochs:
            if validation_score:
                learner.record_validation(score := validation_score())
                stopping.record(score, lambda: copy.deepcopy(learner.state))
                if stopping.stalled:
                    break
        learner.state = stopping.best or learner.state

    def _learn_alone(self, X: Any, target: float) -> bool:
        """Learn one row of a stream, or return False if it needs the checks of a batch."""
        if self._lone_rows is None or not self._lone_rows.is_current():
            is_plain = self._has_its_parameters and "feature_names_in_" not in self.__dict__
            if not (is_plain and LoneRows.could_take(self._learner, X)):
                return False
            self._lone_rows = LoneRows(self._learner)
        return self._lone_rows.learn(X, target)

    def _rows(self, X: Any, *, reset: bool = False) -> Matrix:
        """`X` as a matrix of numbers, whose columns are recorded or must be known."""
        is_plain = is_ready(X) and "feature_names_in_" not in self.__dict__  # Spare scikit-learn's 100 µs.
        if is_plain and reset:
            self.n_features_in_ = X.shape[1]
        elif not is_plain or X.shape[1] != self.n_features_in_:
            X = validate_data(self, X, reset=reset, **_FORM)
        return X

    @property
    @reads
    def history_(self) -> dict[str, list]:
        """The `mistakes`, `updates` and, given validation data, `val_accuracy` (or R²) of each epoch."""
        return self._fitted().history

    @property
    @reads
    def n_iter_(self) -> int:
        """The epochs run, those of earlier warm starts included."""
        return self._fitted().epochs

    @property
    @reads
    def n_updates_(self) -> int:
        """The updates made, those of `partial_fit` included."""
        return self._fitted().total.updates

    def _fitted(self) -> Learner:
        if "_learner" not in self.__dict__:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit or partial_fit first."
            )
        return self._learner

    def _weights(self) -> LinearState:
        return cast(LinearState, self._fitted().state)

    def _feature_names(self) -> list[str] | None:
        names = vars(self).get("feature_names_in_")
        return None if names is None else names.tolist()

    @classmethod
    def _of(cls, bare: Bare) -> Self:
        estimator = cls(**parameters.as_dict(bare.params))
        estimator._learner, estimator.n_features_in_ = bare.learner, bare.learner.n_features
        if bare.feature_names is not None:
            estimator.feature_names_in_ = np.array(bare.feature_names, object)
        return estimator

    def __setattr__(self, name: str, value: Any) -> None:
        if (name in parameters.NAMES or name == "_learner") and self._has_its_parameters:
            self._has_its_parameters, self._lone_rows = False, None
        object.__setattr__(self, name, value)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_sklearn_version": sklearn.__version__}

    @reads
    def __sklearn_is_fitted__(self) -> bool:
        return "_learner" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def target_column(y: Any, n_rows: int | None = None) -> np.ndarray:
    if y is None:
        raise InputError("Learning requires y to be passed, but the target y is None.")
    y = label_array(y)
    if y.ndim != 1:
        y = column_or_1d(y, warn=True)
    if n_rows is not None and len(y) != n_rows:
        raise InputError(f"X and y have inconsistent numbers of samples: {n_rows} rows and {len(y)} labels.")
    return y


def check_any_weight(weights: np.ndarray | None) -> None:
    if weights is not None and not weights.any():
        raise InputError("Every sample weight is zero, so there is nothing to learn from.")


def as_table(X: Any, kinds: Mapping[Any, str]) -> tuple[Any, Mapping[Any, str]]:
    """`X` with named columns, and `kinds` by those names. An array's columns are x0, x1 and so on."""
    if not isinstance(kinds, Mapping):
        raise InputError(f"kinds takes a dict such as {{'zip': 'category'}}, not {kinds!r}.")
    if is_table(X):
        return X, kinds
    if sparse.issparse(X):
        raise InputError("kinds is for the columns of a table. Leave it out for a sparse matrix.")
    cells = X if isinstance(X, np.ndarray) else np.array(X, object)
    if cells.ndim != 2:
        raise InputError(
            f"X must have a row for each example and two dimensions, not the shape {cells.shape}."
        )
    named = {name if isinstance(name, str) else f"x{name}": kind for name, kind in kinds.items()}
    return {f"x{j}": column for j, column in enumerate(cells.T)}, named


def is_table(X: Any) -> bool:
    """A frame, a dict of columns or a list of dicts."""
    if sparse.issparse(X):  # A DOK matrix is a dict too.
        return False
    is_records = isinstance(X, list) and bool(X) and isinstance(X[0], dict)
    return hasattr(X, "columns") or isinstance(X, dict) or is_records


def _first_weights(name: str, given: Any, shape: tuple[int, ...]) -> np.ndarray | None:
    if given is None:
        return None
    values = np.array(given, np.float64, ndmin=len(shape))
    if values.shape != shape or not np.isfinite(values).all():
        raise InputError(
            f"{name} must hold finite numbers in the shape {shape}. Its shape is {values.shape}."
        )
    return values
