"""Balanced Winnow: multiplicative steps, for a few relevant features among many."""

from typing import Any, ClassVar, Self

import numpy as np

from mistakebound.engine.rules import WinnowRule, rescale
from mistakebound.errors import InputError
from mistakebound.learners.linear import LinearClassifier
from mistakebound.learners.linear_state import LinearState


class WinnowState(LinearState):
    rule_tables: ClassVar = {"theta": 0.0}

    def __init__(self, tables: dict[str, np.ndarray], n_features: int, averaged: int = 0) -> None:
        super().__init__(tables, n_features, averaged)
        self._derive_weights()

    @classmethod
    def new(cls, learner: Any, n_classes: int, n_features: int, dtype: np.dtype, seed: int) -> Self:
        _check_binary(n_classes)
        # Exponentials need the range of float64.
        return super().new(learner, n_classes, n_features, np.dtype(np.float64), seed)

    def add_classes(self, places: np.ndarray, n_classes: int) -> None:
        _check_binary(n_classes)
        super().add_classes(places, n_classes)

    def set_weights(self, coef: np.ndarray | None, intercept: np.ndarray | None) -> None:
        super().set_weights(coef, intercept)
        self.tables["theta"] = np.arcsinh(self.tables["weights"] / 2)
        self._derive_weights()

    def _derive_weights(self) -> None:
        self.shift = np.full(1, np.nan)
        rescale(self.tables["weights"][0], self.tables["theta"][0], self.shift)


def _check_binary(n_classes: int) -> None:
    if n_classes > 2:
        raise InputError(f"Only binary classification is supported. Winnow cannot learn {n_classes} classes.")


class Winnow(LinearClassifier):
    """Balanced Winnow (Littlestone, 1988), for two classes, with the weights `w = u − v`.

    Both start at 1. On a mistake, `u` is multiplied by `exp(eta0·y·x)` and `v` is divided by it. Mistakes
    grow only with the logarithm of the number of irrelevant features. It suits features between −1 and 1: on
    large ones, a few weights drown the rest. Where weights would overflow, `coef_` and `intercept_` are all
    divided by one positive number.

    Parameters
    ----------
    eta0 : the rate.

    The other parameters are those of `Perceptron`.

    Examples
    --------
    >>> Winnow(fit_intercept=False).partial_fit([[1, 0, -1]], [1], classes=[0, 1]).coef_.round(2)
    array([[ 1.04,  0.  , -1.04]])
    """

    _state_type = WinnowState

    def __init__(
        self,
        eta0: float = 0.5,
        *,
        max_iter: int = 10,
        fit_intercept: bool = True,
        shuffle: bool = True,
        class_weight: Any = None,
        n_iter_no_change: int | None = None,
        warm_start: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.eta0 = eta0
        self.max_iter = max_iter
        self.fit_intercept = fit_intercept
        self.shuffle = shuffle
        self.class_weight = class_weight
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.random_state = random_state

    def _rule(self, state: WinnowState) -> WinnowRule:
        return WinnowRule(float(self.eta0), state.tables["theta"], state.shift)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
