"""The kernel perceptron: a boundary of any shape, as a weighted sum of examples."""

from typing import Any, cast

from mistakebound.learners.base import OnlineClassifier
from mistakebound.learners.kernel_state import KernelState


class KernelPerceptron(OnlineClassifier):
    """The perceptron with the score `Σ α·k(z, x) + b` over its support vectors `z` (Aizerman et al., 1964).

    Where the gap is at most `margin`, the row becomes a support vector, or its `α` grows if it is one. The
    time for each row grows with their number, which on noisy data never stops rising without a `budget`.
    Scale the features first. float32 input is about twice as fast as any other.

    Parameters
    ----------
    kernel : "rbf" for `exp(−gamma·‖x − z‖²)`, or "poly" for `(gamma·x·z + 1)^degree`.
    gamma : a number, or "scale" for `1 / (n_features · X.var())` of the first rows given.
    degree : the degree of "poly".
    budget : the most support vectors to keep. The oldest makes way, and leaves the average too.
    margin : the gap that an example must exceed to be left alone.

    The other parameters are those of `Perceptron`, but `average` is on by default.

    Examples
    --------
    >>> xor = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> KernelPerceptron().fit(xor, [0, 1, 1, 0]).predict(xor).tolist()
    [0, 1, 1, 0]
    """

    _state_type = KernelState

    def __init__(
        self,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        budget: int | None = None,
        margin: float = 0.0,
        *,
        max_iter: int = 10,
        average: bool = True,
        fit_intercept: bool = True,
        shuffle: bool = True,
        class_weight: Any = None,
        n_iter_no_change: int | None = None,
        warm_start: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.budget = budget
        self.margin = margin
        self.max_iter = max_iter
        self.average = average
        self.fit_intercept = fit_intercept
        self.shuffle = shuffle
        self.class_weight = class_weight
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.random_state = random_state

    @property
    def support_vectors_(self) -> Any:
        """A copy of the distinct rows that the model keeps, oldest first."""
        return cast(KernelState, self._fitted().state).expansion.support.copy()
