"""The regressors as estimators. Their parameters are declared in `learners/parameters.py`."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self, cast

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import validate_data

from mistakebound.data.block import concatenate
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.source import open_source
from mistakebound.data.table import Table
from mistakebound.data.targets import given_targets
from mistakebound.estimators.base import OnlineEstimator, as_table, check_any_weight, target_column
from mistakebound.features.encoding import Encoding, learn_encoding
from mistakebound.learners import parameters
from mistakebound.learners.learner import Learner
from mistakebound.learners.rows import Matrix, check_sample_weight
from mistakebound.models.predictor import Bare, Predictor
from mistakebound.sharing import reads, writes
from mistakebound.tasks.regress.task import Regression


@dataclass(eq=False, repr=False)
class _Columns:
    """How an estimator that was given `kinds` reads a table."""

    schema: Schema
    encoding: Encoding


class OnlineRegressor(RegressorMixin, OnlineEstimator):
    kinds: Any = None
    _columns: _Columns | None = None

    @writes
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        coef_init: Any = None,
        intercept_init: Any = None,
    ) -> Self:
        """Learn for `max_iter` epochs, from the start unless `warm_start` is set.

        With `X_val` and `y_val`, record the R² on them after each epoch. If `n_iter_no_change` is set too,
        stop when that many epochs bring no better one, and keep the best. `coef_init` and `intercept_init`
        give the first weights. An error changes nothing.
        """
        with self._fitting(X_val, y_val):
            X, y, weights, self._columns = self._examples(X, y, sample_weight)
            check_any_weight(weights)
            self._learner = self._admit(X)
            self._start_at(coef_init, intercept_init)
            self._run(
                self._learner.fit_epochs(X, y, weights), None if X_val is None else self._r2(X_val, y_val)
            )
        return self

    def _r2(self, X: Any, y: Any) -> Callable[[], float]:
        X = self._encoded(X)
        truth = _numbers(y, X.shape[0])
        return lambda: float(r2_score(truth, self._learner.scores(X)))

    @writes
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Go on learning with one pass over the rows, in the order given. An error changes nothing."""
        is_lone = (
            sample_weight is None and type(y) is np.ndarray and y.shape == (1,) and y.dtype.kind in "fiu"
        )
        if is_lone and math.isfinite(target := y.item()) and self._learn_alone(X, target):
            return self
        X, y, weights, columns = self._examples(X, y, sample_weight)
        is_settled = self._has_its_parameters and X.shape[1] == self._learner.n_features
        learner = self._learner if is_settled else self._admit(X)
        learner.learn_or_undo(learner.prepare(X), y, weights)
        self._learner, self._columns = learner, columns
        self._has_its_parameters = columns is None
        return self

    def _examples(self, X: Any, y: Any, weights: Any) -> tuple[Matrix, np.ndarray, Any, _Columns | None]:
        """The rows to learn from as numbers, and how any table's columns became those."""
        is_new, columns = "_learner" not in vars(self), None
        if (self.kinds if is_new else self._columns) is None:
            X = self._rows(X, reset=is_new)
        else:
            X, columns = self._table(X, y, None if is_new else self._columns)
        return X, _numbers(y, X.shape[0]), check_sample_weight(weights, X.shape[0]), columns

    def _table(self, X: Any, y: Any, known: _Columns | None) -> tuple[Matrix, _Columns]:
        if known:
            rows = _read(X, known.schema)
            columns = _Columns(known.schema, known.encoding.extended(rows))
        else:
            if hasattr(X, "shape"):
                validate_data(self, X, skip_check_array=True)
            table, kinds = as_table(X, self.kinds)
            source = open_source((table, y), ReadOptions(task="regress", kinds=kinds))
            rows = concatenate(list(source.blocks())).rows
            columns = _Columns(source.schema, learn_encoding(rows))
        return columns.encoding.transform(rows), columns

    def _encoded(self, X: Any) -> Matrix:
        columns = self._columns
        return columns.encoding.transform(_read(X, columns.schema)) if columns else self._rows(X)

    def _admit(self, X: Matrix) -> Learner:
        """A new learner, or a copy of the present one, with the present parameters."""
        params = parameters.checked(self)
        if "_learner" not in vars(self):
            return Learner.new(params, 1, X.shape[1], X.dtype)
        learner = copy.deepcopy(self._learner)
        learner.params = params
        learner.widen(X.shape[1])
        return learner

    @reads
    def predict(self, X: Any) -> np.ndarray:
        """`w·x + b` for each row."""
        return self._fitted().scores(self._encoded(X))

    @property
    @reads
    def coef_(self) -> np.ndarray:
        """A copy of the weights that predict, one for each feature."""
        return self._weights().coefficients()[0][0]

    @property
    @reads
    def intercept_(self) -> np.ndarray:
        """A copy of the intercept, as an array of one."""
        return self._weights().coefficients()[1]

    def _parts(self) -> Bare | Predictor:
        """What `save` and the commands work with."""
        learner, params = self._fitted(), parameters.checked(self)
        if columns := self._columns:
            task = Regression.unscaled()
            return Predictor(replace(learner, params=params), columns.encoding, task, columns.schema)
        return Bare(learner, params, None, False, self._feature_names())


@dataclass(eq=False, repr=False)
class PassiveAggressiveRegressor(parameters.PassiveAggressiveRegressorParameters, OnlineRegressor):
    """Passive-Aggressive regression (Crammer et al., 2006): where the loss `|error| − epsilon` is above 0,
    `w += τ·sign(error)·x`.

    With `q = ‖x‖²` (plus 1 for the intercept), the variant "pa1" takes `τ = min(C, loss / q)` and "pa2" takes
    `τ = loss / (q + 1 / (2C))`. They are scikit-learn's losses "epsilon_insensitive" and
    "squared_epsilon_insensitive". It takes the target as it is, so `C` and `epsilon` must suit its scale. The
    last weights follow the noise of the last rows, and `average=True` predicts far better.

    Parameters
    ----------
    C : how far one example may move the weights, times its weight. `inf` sets no limit.
    epsilon : the largest error that calls for no step.
    variant : "pa1" or "pa2".
    kinds : a dict, which may be empty, from a column to "number", "category", "text" or "date". With it, `X`
        is a raw table that is encoded as `train` does, and `coef_` is of the encoded features.

    The other parameters are those of `Perceptron`, without `class_weight`.

    Examples
    --------
    >>> model = PassiveAggressiveRegressor(epsilon=0.5, fit_intercept=False).partial_fit([[2.0]], [3.5])
    >>> model.coef_, model.predict([[2.0]])
    (array([1.5]), array([3.]))
    """

    _: KW_ONLY
    kinds: Mapping[Any, str] | None = None


class AROWRegressor(parameters.AROWRegressorParameters, OnlineRegressor):
    """AROW on the loss `|error| − epsilon`, as `Model.estimator` gives it."""


def _read(X: Any, schema: Schema) -> Table:
    source = open_source(as_table(X, {})[0], schema=schema, labelled=False)
    return concatenate(list(source.blocks())).rows


def _numbers(y: Any, n_rows: int) -> np.ndarray:
    return cast(np.ndarray, given_targets(target_column(y, n_rows), ReadOptions(task="regress"))[0])
