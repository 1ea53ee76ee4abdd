"""The perceptron, with an optional margin and a decaying rate."""

from typing import Any

from mistakebound.engine.rules import PerceptronRule
from mistakebound.learners.linear import LinearClassifier


class Perceptron(LinearClassifier):
    """The perceptron (Rosenblatt, 1958): where the gap `y·(w·x + b)` is at most `margin`, `w += eta0·y·x`.

    With more than two classes, the true class's weights gain the step and the best wrong class's lose it. On
    data that no line separates the weights never settle, and `average=True` then predicts far better.

    Parameters
    ----------
    eta0 : the rate.
    decay : "update", "example" or "epoch" divides the rate by one more than the number of those so far.
    margin : the gap that an example must exceed to be left alone.
    max_iter : the number of epochs that `fit` runs.
    average : predict with the mean of the weights after every example.
    fit_intercept : learn an intercept, as the weight of a feature that is always 1.
    shuffle : take the rows in a new order in each epoch.
    init_scale : draw the first weights uniformly between `-init_scale` and `init_scale`.
    class_weight : a dict from label to weight, or "balanced" to give each class the same total.
    n_iter_no_change : given validation data, stop after this many epochs without a better accuracy.
    warm_start : let `fit` go on from where the model is.
    random_state : seeds the shuffling and the first weights.

    Examples
    --------
    >>> model = Perceptron(shuffle=False).fit([[0, 0], [0, 1], [1, 0], [1, 1]], ["no", "no", "no", "yes"])
    >>> model.history_["mistakes"]
    [2, 3, 3, 2, 2, 3, 2, 1, 0, 0]
    >>> model.predict([[1, 1], [1, 0]]).tolist()
    ['yes', 'no']
    """

    _step_is_linear = True

    def __init__(
        self,
        eta0: float = 1.0,
        decay: str | None = None,
        margin: float = 0.0,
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
        self.eta0 = eta0
        self.decay = decay
        self.margin = margin
        self.max_iter = max_iter
        self.average = average
        self.fit_intercept = fit_intercept
        self.shuffle = shuffle
        self.init_scale = init_scale
        self.class_weight = class_weight
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.random_state = random_state

    def _rule(self, state: Any) -> PerceptronRule:
        eta0, margin, decay = float(self.eta0), float(self.margin), self.decay
        return PerceptronRule(eta0, margin, decay == "update", decay == "example", decay == "epoch")
