"""AROW: a step for each weight that shrinks as the evidence for it grows."""

from typing import Any, ClassVar

import numpy as np

from mistakebound.engine.rules import AROWRule
from mistakebound.learners.linear import LinearClassifier
from mistakebound.learners.linear_state import LinearState


class AROWState(LinearState):
    rule_tables: ClassVar = {"sigma": 1.0}

    def _regroup(self, name: str, places: np.ndarray, n_classes: int) -> np.ndarray:
        table = super()._regroup(name, places, n_classes)
        if name == "sigma":  # A variance is neither halved nor negated, and a new class's is 1.
            table = np.ones_like(table)
            table[places if n_classes > 2 else 0] = self.tables[name]
        return table


class AROW(LinearClassifier):
    """Adaptive regularisation of weights (Crammer, Kulesza and Dredze, 2009), with a diagonal covariance.

    Each weight has a variance σ, at first 1. Where the gap is at most 1, with `v = Σσx²`:
    `w += (1 − gap) / (v + r)·y·σx`, and then `σ −= (σx)² / (v + r)`. It bears wrong labels well and needs few
    epochs. Variances only shrink, so it is slow to follow a stream that drifts.

    Parameters
    ----------
    r : the larger, the smaller the steps and the slower the variances shrink.

    The other parameters are those of `Perceptron`.

    Examples
    --------
    >>> AROW(fit_intercept=False).partial_fit([[2.0]], [1], classes=[0, 1]).coef_
    array([[0.4]])
    """

    _state_type = AROWState

    def __init__(
        self,
        r: float = 1.0,
        *,
        max_iter: int = 10,
        average: bool = False,
        fit_intercept: bool = True,
        shuffle: bool = True,
        init_scale: float = 0.0,
        class_weight: Any = None,
        n_iter_no_change: int | None = None,
        warm_start: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.r = r
        self.max_iter = max_iter
        self.average = average
        self.fit_intercept = fit_intercept
        self.shuffle = shuffle
        self.init_scale = init_scale
        self.class_weight = class_weight
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.random_state = random_state

    def _rule(self, state: AROWState) -> AROWRule:
        return AROWRule(float(self.r), state.tables["sigma"])
