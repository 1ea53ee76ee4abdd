"""Passive-Aggressive: the smallest step that gives an example its margin."""

import math
from typing import Any

from mistakebound.engine.rules import PassiveAggressiveRule
from mistakebound.learners.linear import LinearClassifier


class PassiveAggressive(LinearClassifier):
    """Passive-Aggressive (Crammer et al., 2006): where the gap is at most `margin`, `w += τ·y·x`.

    With `q = ‖x‖²` (plus 1 for the intercept, and doubled for more than two classes), the variant "pa1" takes
    `τ = min(C, (margin − gap) / q)` and "pa2" takes `τ = (margin − gap) / (q + 1 / (2C))`. It has no rate to
    tune, but with a large `C` one wrong label can undo much.

    Parameters
    ----------
    margin : the gap asked of each example, times its weight.
    C : how far one example may move the weights. `inf` sets no limit.
    variant : "pa1" or "pa2".
    update_on : "margin", or "mistake" to step only where the gap is at most 0.

    The other parameters are those of `Perceptron`.

    Examples
    --------
    >>> model = PassiveAggressive(fit_intercept=False).partial_fit([[2.0]], [1], classes=[0, 1])
    >>> model.coef_, model.decision_function([[2.0]])
    (array([[0.5]]), array([1.]))
    """

    def __init__(
        self,
        margin: float = 1.0,
        C: float = 1.0,
        variant: str = "pa1",
        update_on: str = "margin",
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
        self.margin = margin
        self.C = C
        self.variant = variant
        self.update_on = update_on
        self.max_iter = max_iter
        self.average = average
        self.fit_intercept = fit_intercept
        self.shuffle = shuffle
        self.init_scale = init_scale
        self.class_weight = class_weight
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.random_state = random_state

    def _rule(self, state: Any) -> PassiveAggressiveRule:
        C = float(self.C)
        cap, softness = (C, 0.0) if self.variant == "pa1" else (math.inf, 1 / (2 * C))
        return PassiveAggressiveRule(float(self.margin), cap, softness, self.update_on == "mistake")
