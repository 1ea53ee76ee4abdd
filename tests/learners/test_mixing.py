"""Parameter mixing, against a plain NumPy loop."""

from functools import reduce

import numpy as np
import plain
import pytest
from learner_table import started
from sklearn.base import clone

from mistakebound import PassiveAggressive, Perceptron
from mistakebound.learners import mixing

LEARNERS = [
    Perceptron(),
    Perceptron(average=True, init_scale=0.1),
    Perceptron(decay="update", margin=0.5, average=True),
    Perceptron(decay="example", fit_intercept=False),
    Perceptron(decay="epoch", average=True),
    PassiveAggressive(C=0.1),
    PassiveAggressive(variant="pa2", average=True),
]


def rows(n_classes):
    rng = np.random.default_rng(1)
    y = rng.integers(n_classes, size=120)
    return rng.normal(size=(120, 4)) + np.eye(n_classes, 4)[y], y, rng.choice([0, 0.5, 1, 2], 120)


def in_order(estimator):
    return clone(estimator).set_params(max_iter=3, shuffle=False)


def mix(learner, shards):
    for _ in range(learner.params.max_iter):
        copies = [mixing.common_start(learner) for _ in shards]
        for own, shard in zip(copies, shards, strict=True):
            own.learn(*shard)
        mixing.take_in(learner, reduce(mixing.mixed, map(mixing.share_of, copies)))
        learner.end_epoch()
    return learner


def weights_of(learner):
    return np.column_stack(learner.linear.coefficients())


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("learner", LEARNERS, ids=str)
def test_mixing_is_the_plain_loop(learner, n_classes):
    X, y, h = rows(n_classes)
    h[:5] = 0  # The first shard has nothing to learn.
    shards = list(zip(*(np.split(values, [5, 20, 70]) for values in (X, y, h)), strict=True))
    estimator, learner = in_order(learner), started(in_order(learner), n_classes, 4)
    weights, history = plain.mix(estimator, shards, weights_of(learner))
    np.testing.assert_allclose(weights_of(mix(learner, shards)), weights, atol=1e-9)
    assert learner.history == history
    assert learner.total.updates == sum(history["updates"])


@pytest.mark.parametrize("learner", LEARNERS, ids=str)
def test_one_shard_is_one_machine(learner):
    X, y, h = rows(3)
    one_shard = mix(started(in_order(learner), 3, 4), [(X, y, h)])
    one_machine = in_order(learner).fit(X, y, h)._learner
    np.testing.assert_allclose(
        weights_of(one_shard), weights_of(one_machine), atol=1e-9 * learner.average, rtol=0
    )
    assert one_shard.history == one_machine.history
