"""The voted perceptron: every weight vector that the perceptron held has a say."""

from typing import Any

from mistakebound.engine.rules import PerceptronRule
from mistakebound.learners.base import OnlineClassifier
from mistakebound.learners.voted_state import VotedState


class VotedPerceptron(OnlineClassifier):
    """The voted perceptron (Freund and Schapire, 1999). It trains as `Perceptron()` does.

    Each weight vector that it held then votes for a class, once for every example after which it was the
    current one. `decision_function` gives each class's share of the votes or, for two classes, the lead of
    `classes_[1]`. The model and the time to predict grow with the number of updates, while
    `Perceptron(average=True)` is about as accurate at a fixed cost.

    The parameters are those of `Perceptron`.

    Examples
    --------
    >>> model = VotedPerceptron().fit([[-2], [-1], [1], [2]], ["low", "low", "high", "high"])
    >>> model.predict([[-3], [3]]).tolist()
    ['low', 'high']
    """

    _state_type = VotedState

    def __init__(
        self,
        *,
        max_iter: int = 10,
        fit_intercept: bool = True,
        shuffle: bool = True,
        class_weight: Any = None,
        n_iter_no_change: int | None = None,
        warm_start: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.max_iter = max_iter
        self.fit_intercept = fit_intercept
        self.shuffle = shuffle
        self.class_weight = class_weight
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.random_state = random_state

    def _rule(self, state: Any) -> PerceptronRule:
        return PerceptronRule(eta0=1.0, margin=0.0)
