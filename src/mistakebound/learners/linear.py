"""The learners whose model is a weight for each feature. Each names its rule; the engine does the rest."""

from typing import Any, ClassVar, Self, cast

import numpy as np

from mistakebound.engine.rows import INTERCEPT
from mistakebound.errors import InputError
from mistakebound.learners.base import OnlineClassifier
from mistakebound.learners.linear_state import LinearState
from mistakebound.learners.state import State, n_scores


class LinearClassifier(OnlineClassifier):
    _state_type: ClassVar[type[State]] = LinearState
    fit_intercept: bool

    def _rule(self, state: Any) -> tuple:
        """This learner's rule, from `engine.rules`."""
        raise NotImplementedError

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
            n_rows = n_scores(len(self.classes_))
            coef = _checked("coef_init", coef, (n_rows, self.n_features_in_))
            self._weights().set_weights(coef, _checked("intercept_init", intercept, (n_rows,)))

    @property
    def coef_(self) -> np.ndarray:
        """A copy of the weights that predict: one row for two classes, else one for each."""
        return self._weights().predictor()[:, : self.n_features_in_].copy()

    @property
    def intercept_(self) -> np.ndarray:
        """A copy of the intercept of each row of `coef_`."""
        return self._weights().predictor()[:, INTERCEPT].copy()

    def _weights(self) -> LinearState:
        return cast(LinearState, self._fitted().state)


def _checked(name: str, given: Any, shape: tuple[int, ...]) -> np.ndarray | None:
    if given is None:
        return None
    values = np.array(given, np.float64, ndmin=len(shape))
    if values.shape != shape or not np.isfinite(values).all():
        raise InputError(
            f"{name} must hold finite numbers in the shape {shape}. Its shape is {values.shape}."
        )
    return values
