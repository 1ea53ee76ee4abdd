"""The scikit-learn estimator that every learner is."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from mistakebound.errors import InputError
from mistakebound.interrupts import interrupts_deferred
from mistakebound.learners import parameters
from mistakebound.learners.epochs import begin_fit, run_epochs, validate_epochs, winners
from mistakebound.learners.inputs import (
    Overflow,
    check_rows,
    check_sample_weight,
    check_values,
    without_repeats,
)
from mistakebound.learners.labels import check_labels, check_weighted_labels, distinct, spelled
from mistakebound.learners.run import Run
from mistakebound.learners.state import State

_AT_ONCE = nullcontext()


class OnlineClassifier(ClassifierMixin, BaseEstimator):
    _state_type: ClassVar[type[State]]
    # Then a repeated column does no harm, and any bad value shows in a score, so fit checks for neither.
    _step_is_linear: ClassVar[bool] = False
    _run: Run
    class_weight: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Learn for `max_iter` epochs, from the start unless `warm_start` is set.

        With `X_val` and `y_val`, record the accuracy on them after each epoch. If `n_iter_no_change` is set
        too, stop when that many epochs bring no better one, and keep the best. An error changes nothing.
        """
        return self._fit(X, y, sample_weight, X_val, y_val)

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, X_val: Any, y_val: Any, set_up: Callable | None = None
    ) -> Self:
        if (X_val is None) != (y_val is None):
            raise InputError("Give both X_val and y_val, or neither.")
        before = dict(vars(self))
        try:
            X, examples = begin_fit(self, X, y, sample_weight)
            if len(self.classes_) < 2:
                raise InputError(f"y holds one class, {spelled(self.classes_)}. A classifier needs two.")
            if set_up:
                set_up()
            epochs = run_epochs(self, X, examples)
            if X_val is not None:
                validate_epochs(self, epochs, X_val, y_val)
            else:
                list(epochs)
        except BaseException:  # Ctrl-C too
            self.__dict__ = before
            raise
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Go on learning with one pass over the rows, in the order given. This is not an epoch.

        Once `classes` are declared, any other label is an error. Until then, a new label adds a class.
        """
        self._check_parameters()
        run = self.__dict__.get("_run")
        X = self._adapt_rows(check_rows(self, X, reset=run is None))
        n_rows, n_features = X.shape
        y, sample_weight = check_labels(y, n_rows), check_sample_weight(sample_weight, n_rows)
        check_values(X)
        if self.class_weight == "balanced" and (run is None or run.class_counts is None):
            raise InputError(
                "class_weight='balanced' needs the size of each class, which partial_fit cannot know. "
                "Give a dict of weights, or call fit first."
            )
        if classes is not None:
            classes = self._declared(classes, run)
        elif run is None and sample_weight is not None and not sample_weight.any():
            return self
        if run is None:
            present = y if sample_weight is None else y[sample_weight > 0]
            run = Run.new(self, distinct(present) if classes is None else classes, n_features, X.dtype)
        labels = run.admit(y, sample_weight, n_features, declare=classes is not None)
        examples = run.examples(self.class_weight, labels, sample_weight, np.arange(n_rows))
        try:
            # Ctrl-C must not part the weights from their count of examples. A few rows cannot do much harm.
            with interrupts_deferred() if n_rows > 32 and run.state.learns_in_place else _AT_ONCE:
                run.learn(self, X, examples)
        except Overflow:
            if run.state.learns_in_place:
                self.__dict__.pop("_run", None)
            raise
        self.__dict__["_run"] = run
        return self

    def _declared(self, classes: Any, run: Run | None) -> np.ndarray:
        classes = distinct(np.asarray(classes))
        if run is None:
            check_weighted_labels(self.class_weight, classes)
        elif not np.array_equal(classes, run.classes):
            raise InputError(f"classes={spelled(classes)} differs from the earlier {spelled(run.classes)}.")
        return classes

    def decision_function(self, X: Any) -> np.ndarray:
        """One score a row for two classes, positive for `classes_[1]`. For more, a score for each class."""
        scores = self._fitted().state.scores(check_rows(self, X, reset=False))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row. On a tie, the first in `classes_`."""
        run = self._fitted()
        return run.classes[winners(run.state.scores(check_rows(self, X, reset=False)), len(run.classes))]

    @property
    def classes_(self) -> np.ndarray:
        """The labels seen or declared, sorted."""
        return self._fitted().classes

    @property
    def history_(self) -> dict[str, list]:
        """The `mistakes`, `updates` and, given validation data, `val_accuracy` of each epoch."""
        return self._fitted().history

    @property
    def n_iter_(self) -> int:
        """The epochs run, those of earlier warm starts included."""
        return self._fitted().epochs

    @property
    def n_updates_(self) -> int:
        """The updates made, those of `partial_fit` included."""
        return self._fitted().total.updates

    def _fitted(self) -> Run:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit or partial_fit first."
            )
        return self._run

    def _adapt_rows(self, X: Any) -> Any:
        return X if self._step_is_linear else without_repeats(X)

    def _check_parameters(self) -> None:
        # Checking takes longer than learning a row, so it is repeated only when a parameter has been set.
        if "_checked" not in self.__dict__:
            parameters.check_parameters(self)
            self._checked = True

    def __setattr__(self, name: str, value: Any) -> None:
        attributes = self.__dict__
        if name in parameters.NAMES and "_checked" in attributes:
            del attributes["_checked"]
        object.__setattr__(self, name, value)

    def __sklearn_is_fitted__(self) -> bool:
        return "_run" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
