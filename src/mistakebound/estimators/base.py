"""What makes a `Learner` a scikit-learn estimator: validation of its input, and labels in place of codes."""

import copy
import logging
from collections.abc import Callable, Iterator
from typing import Any, Self, cast

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import column_or_1d, validate_data

from mistakebound.data.labels import Classes, Labels, label_array
from mistakebound.errors import InputError, spelled
from mistakebound.learners import parameters
from mistakebound.learners.learner import EarlyStopping, Learner, by_code
from mistakebound.learners.linear import LinearState
from mistakebound.learners.rows import READ_IN_PLACE, Matrix, check_sample_weight, is_ready
from mistakebound.learners.state import State, n_scores
from mistakebound.models.predictor import SCORES_AT_ONCE, Bare, in_pieces
from mistakebound.sharing import Shared, reads, writes

_FORM = {"accept_sparse": "csr", "dtype": READ_IN_PLACE, "order": "C", "ensure_all_finite": False}


class OnlineClassifier(parameters.Parameters, Shared, ClassifierMixin, BaseEstimator):
    n_features_in_: int
    _learner: Learner
    _classes: Classes
    _declared = False  # Declared classes admit no others.

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Learn for `max_iter` epochs, from the start unless `warm_start` is set.

        With `X_val` and `y_val`, record the accuracy on them after each epoch. If `n_iter_no_change` is set
        too, stop when that many epochs bring no better one, and keep the best. An error changes nothing.
        """
        return self._fit(X, y, sample_weight, X_val, y_val)

    @writes
    def _fit(
        self, X: Any, y: Any, sample_weight: Any, X_val: Any, y_val: Any, set_up: Callable | None = None
    ) -> Self:
        if (X_val is None) != (y_val is None):
            raise InputError("Give both X_val and y_val, or neither.")
        before = dict(vars(self))
        try:
            if not parameters.checked(self).warm_start:
                self.__dict__.pop("_learner", None)
            X, y, weights = self._examples(X, y, sample_weight)
            if weights is not None and not weights.any():
                raise InputError("Every sample weight is zero, so there is nothing to learn from.")
            labels = Labels.of(y)
            self._learner, self._classes, self._declared = self._admit(X, labels, weights, None)
            if len(self._classes) < 2:
                raise InputError(
                    f"y holds one class, {spelled(self._classes.names)}. A classifier needs two."
                )
            self._classes.check_weights(self.class_weight)
            if set_up:
                set_up()
            epochs = self._learner.fit_epochs(X, self._classes.encode(labels).clip(0), weights)
            if X_val is None:
                list(epochs)
            else:
                self._validate(epochs, X_val, y_val)
        except BaseException:  # Ctrl-C too
            self.__dict__ = before
            raise
        return self

    def _validate(self, epochs: Iterator[int], X: Any, y: Any) -> None:
        learner, X = self._learner, self._rows(X)
        truth = self._classes.encode(_labels(y, X.shape[0]))
        if (truth < 0).all():
            raise InputError(f"No label in y_val is among the classes {spelled(self._classes.names)}.")
        stopping = EarlyStopping[State](self.n_iter_no_change)
        for _ in epochs:
            learner.record_validation(accuracy := float(np.mean(learner.winners(learner.scores(X)) == truth)))
            stopping.record(accuracy, lambda: copy.deepcopy(learner.state))
            if stopping.stalled:
                break
        learner.state = stopping.best or learner.state

    @writes
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Go on learning with one pass over the rows, in the order given. This is not an epoch.

        Once `classes` are declared, any other label is an error. Until then, a new label adds a class. An
        error changes nothing.
        """
        X, y, weights = self._examples(X, y, sample_weight)
        own = self.__dict__
        if "_learner" in own and (classes is None or self._is_declared(classes)):
            codes = self._classes.encode(y)
            if (codes.min() if len(codes) > 1 else codes[0]) >= 0:
                if "_unchanged" not in own:  # Checking the parameters takes longer than learning a row.
                    self._learner.params, own["_unchanged"] = by_code(self, self._classes.names), True
                self._learner.learn_or_undo(self._learner.prepare(X), codes, weights)
                return self
        elif classes is None and weights is not None and not weights.any():
            return self
        learner, known, declared = self._admit(X, Labels.of(y), weights, classes)
        learner.learn_or_undo(learner.prepare(X), known.encode(y).clip(0), weights)
        self._learner, self._classes, self._declared = learner, known, declared
        return self

    def _is_declared(self, classes: Any) -> bool:
        return self._declared and tuple(np.asarray(classes).tolist()) == self._classes.names

    def _examples(self, X: Any, y: Any, weights: Any) -> tuple[Matrix, np.ndarray, np.ndarray | None]:
        X = self._rows(X, reset="_learner" not in self.__dict__)
        return X, _labels(y, n_rows := X.shape[0]), check_sample_weight(weights, n_rows)

    def _rows(self, X: Any, *, reset: bool = False) -> Matrix:
        """`X` as a matrix of numbers, whose columns are recorded or must be known."""
        is_plain = is_ready(X) and "feature_names_in_" not in self.__dict__  # Spare scikit-learn's 100 µs.
        if is_plain and reset:
            self.n_features_in_ = X.shape[1]
        elif not is_plain or X.shape[1] != self.n_features_in_:
            X = validate_data(self, X, reset=reset, **_FORM)
        return X

    def _admit(
        self, X: Matrix, labels: Labels, weights: np.ndarray | None, declared: Any
    ) -> tuple[Learner, Classes, bool]:
        """A new learner, or a copy of the present one, with room for each label that has any weight."""
        old = self._classes if "_learner" in vars(self) else None
        present, known = labels if weights is None else labels[weights > 0], old
        if declared is not None:
            known = Classes.by_value(np.asarray(declared))
            if old is None:
                known.check_weights(self.class_weight)
            elif known.names != old.names:
                raise InputError(
                    f"classes={spelled(known.names)} differs from the earlier {spelled(old.names)}."
                )
        classes = Classes.by_value(present) if known is None else known.extended(present)
        is_closed = declared is not None or (old is not None and self._declared)
        if known and (new := known.unseen(present)):
            if is_closed:
                raise InputError(
                    f"Label {spelled(new)} is not among the declared classes {spelled(known.names)}."
                )
            logging.getLogger(__name__).warning(
                "New label %s: there are now %d classes.", spelled(new), len(classes)
            )
        params = by_code(self, classes.names)
        if old is None:
            return Learner.new(params, len(classes), X.shape[1], X.dtype), classes, is_closed
        learner = copy.deepcopy(self._learner)
        if len(classes) > len(old):
            learner.add_classes(classes.places(old), len(classes))
        learner.params = params
        return learner, classes, is_closed

    @reads
    def decision_function(self, X: Any) -> np.ndarray:
        """One score a row for two classes, positive for `classes_[1]`. For more, a score for each class."""
        return self._fitted().scores(self._rows(X))

    @reads
    def predict(self, X: Any) -> np.ndarray:
        """The class of each row. On a tie, the first in `classes_`."""
        learner, X = self._fitted(), self._rows(X)
        if X.shape[0] * learner.n_classes <= SCORES_AT_ONCE:
            return self._classes.decode(learner.winners(learner.scores(X)))
        codes = [learner.winners(learner.scores(part)) for _, part in in_pieces(X, learner.n_classes)]
        return self._classes.decode(np.concatenate(codes))

    @property
    @reads
    def classes_(self) -> np.ndarray:
        """The labels seen or declared, sorted."""
        codes = np.arange(self._fitted().n_classes)
        return self._classes.decode(codes)

    @property
    @reads
    def history_(self) -> dict[str, list]:
        """The `mistakes`, `updates` and, given validation data, `val_accuracy` of each epoch."""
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

    def _parts(self) -> Bare:
        """The parts that `save` and the commands work with."""
        names = vars(self).get("feature_names_in_")
        names = None if names is None else names.tolist()
        return Bare(self._fitted(), parameters.checked(self), self._classes, self._declared, names)

    @classmethod
    def _of(cls, bare: Bare) -> Self:
        estimator = cls(**parameters.as_dict(bare.params))
        estimator._learner, estimator._classes, estimator._declared = (
            bare.learner,
            bare.classes,
            bare.declared,
        )
        estimator.n_features_in_ = bare.learner.n_features
        if bare.feature_names is not None:
            estimator.feature_names_in_ = np.array(bare.feature_names, object)
        return estimator

    def __setattr__(self, name: str, value: Any) -> None:
        if name in parameters.NAMES:
            self.__dict__.pop("_unchanged", None)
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


class LinearClassifier(OnlineClassifier):
    """A learner whose model is a weight for each feature."""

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

        With `X_val` and `y_val`, record the accuracy on them after each epoch. If `n_iter_no_change` is set
        too, stop when that many epochs bring no better one, and keep the best. `coef_init` and
        `intercept_init` give the first weights. An error changes nothing.
        """
        return self._fit(X, y, sample_weight, X_val, y_val, lambda: self._start_at(coef_init, intercept_init))

    def _start_at(self, coef: Any, intercept: Any) -> None:
        if coef is not None or intercept is not None:
            n_rows = n_scores(len(self._classes))
            coef = _first_weights("coef_init", coef, (n_rows, self.n_features_in_))
            self._weights().set_weights(coef, _first_weights("intercept_init", intercept, (n_rows,)))

    @property
    @reads
    def coef_(self) -> np.ndarray:
        """A copy of the weights that predict: one row for two classes, else one for each."""
        return self._weights().coefficients()[0]

    @property
    @reads
    def intercept_(self) -> np.ndarray:
        """A copy of the intercept of each row of `coef_`."""
        return self._weights().coefficients()[1]

    def _weights(self) -> LinearState:
        return cast(LinearState, self._fitted().state)


def _labels(y: Any, n_rows: int) -> np.ndarray:
    if y is None:
        raise InputError("Learning requires y to be passed, but the target y is None.")
    y = label_array(y)
    if y.ndim != 1:
        y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise InputError(f"X and y have inconsistent numbers of samples: {n_rows} rows and {len(y)} labels.")
    return y


def _first_weights(name: str, given: Any, shape: tuple[int, ...]) -> np.ndarray | None:
    if given is None:
        return None
    values = np.array(given, np.float64, ndmin=len(shape))
    if values.shape != shape or not np.isfinite(values).all():
        raise InputError(
            f"{name} must hold finite numbers in the shape {shape}. Its shape is {values.shape}."
        )
    return values
