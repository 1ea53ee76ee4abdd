"""The six classifiers as estimators. Their parameters are declared in `learners/parameters.py`."""

from typing import Any, cast

from mistakebound.estimators.base import OnlineEstimator
from mistakebound.estimators.classifier import LinearClassifier, OnlineClassifier
from mistakebound.estimators.regressors import AROWRegressor, PassiveAggressiveRegressor
from mistakebound.learners import parameters
from mistakebound.learners.kernel import KernelState
from mistakebound.models.predictor import Bare
from mistakebound.sharing import reads


class Perceptron(parameters.PerceptronParameters, LinearClassifier):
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


class PassiveAggressive(parameters.PassiveAggressiveParameters, LinearClassifier):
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


class AROW(parameters.AROWParameters, LinearClassifier):
    """Adaptive regularisation of weights (Crammer, Kulesza and Dredze, 2009), with a diagonal covariance.

    Each weight has a variance σ, at first 1. Where the gap is below 1, with `v = Σσx²`:
    `w += (1 − gap) / (v + r)·y·σx`, and then `σ −= (σx)² / (v + r)`. It bears wrong labels well and needs few
    epochs. Variances only shrink, so without a floor it is slow to follow a stream that drifts.

    Parameters
    ----------
    r : the larger, the smaller the steps and the slower the variances shrink.
    min_variance : the floor of the variances.

    The other parameters are those of `Perceptron`.

    Examples
    --------
    >>> AROW(fit_intercept=False).partial_fit([[2.0]], [1], classes=[0, 1]).coef_
    array([[0.4]])
    """


class Winnow(parameters.WinnowParameters, LinearClassifier):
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class VotedPerceptron(parameters.VotedPerceptronParameters, OnlineClassifier):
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


class KernelPerceptron(parameters.KernelPerceptronParameters, OnlineClassifier):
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

    @property
    @reads
    def support_vectors_(self) -> Any:
        """A copy of the distinct rows that the model keeps, oldest first."""
        return cast(KernelState, self._fitted().state).expansion.support.copy()


_BY_KIND = {
    each.__name__: each
    for each in (
        Perceptron,
        PassiveAggressive,
        AROW,
        Winnow,
        VotedPerceptron,
        KernelPerceptron,
        PassiveAggressiveRegressor,
        AROWRegressor,
    )
}


def estimator_of(bare: Bare) -> OnlineEstimator:
    return _BY_KIND[parameters.kind_of(bare.params)]._of(bare)
