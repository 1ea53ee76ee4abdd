"""The screen for bytes and the lanes of a grid search give the plain algorithm's result."""

import numpy as np
import plain
import pytest
from learner_table import LEARNERS, assert_close, make, noisy_rows
from scipy import sparse
from sklearn.base import clone

from mistakebound import PassiveAggressive, Perceptron
from mistakebound.errors import InputError
from mistakebound.learners.lockstep import Lockstep, able_to_join


def assert_bytes_learn_like_floats(model, X, y, **start):
    from_bytes, from_floats = (clone(model).fit(X.astype(dtype), y, **start) for dtype in (np.uint8, float))
    assert from_bytes.history_ == from_floats.history_
    np.testing.assert_array_equal(from_bytes.coef_, from_floats.coef_)


@pytest.mark.parametrize("n_classes", [2, 3, 10, 11, 23])
@pytest.mark.parametrize("top", [1, 255])
def test_screened_bytes_at_any_width(n_classes, top):
    random = np.random.default_rng(n_classes)
    for n_features in [1, 15, 16, 31, 32, 33, 63, 64, 65, 200]:
        X, y = random.integers(0, top + 1, (90, n_features)), np.arange(90) % n_classes
        assert_bytes_learn_like_floats(Perceptron(margin=top), X, y)


@pytest.mark.parametrize("n_classes", [2, 7])
def test_gaps_far_smaller_than_the_screens_unit(n_classes):
    """Large weights that nearly cancel leave the coarse scores with no useful digit."""
    random = np.random.default_rng(0)
    X, y = np.repeat(random.integers(0, 256, (300, 20)), 2, axis=1), np.arange(300) % n_classes
    large = np.repeat(random.integers(-(10**9), 10**9, (1 if n_classes == 2 else n_classes, 20)), 2, axis=1)
    large[:, 1::2] *= -1
    large[:, 1::2] += random.integers(-(10**5), 10**5, large[:, 1::2].shape)
    assert_bytes_learn_like_floats(Perceptron(eta0=64), X, y, coef_init=large)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("n_features", [3000, 60_000, 70_000])
def test_the_largest_sums_do_not_wrap_around(n_classes, n_features):
    X, y = np.full((12, n_features), 255), np.arange(12) % n_classes
    assert_bytes_learn_like_floats(Perceptron(), X, y)


def test_overflow_passes_the_screen():
    with pytest.raises(InputError, match="overflowed"):
        Perceptron(eta0=1e307).fit(np.full((20, 3), 200, np.uint8), [0, 1, 2, 1] * 5)


@pytest.mark.parametrize("copies", [1, 2, 5])
@pytest.mark.parametrize(
    "shared", [{"fit_intercept": False, "shuffle": False}, {"class_weight": "balanced", "init_scale": 0.1}]
)
def test_lanes_equal_separate_fits(copies, shared):
    X, y = noisy_rows(2)
    rows, weights = np.arange(20, len(y)), np.random.default_rng(0).choice([0, 0.5, 2], len(y))
    shared = {"fit_intercept": True, "shuffle": True} | shared
    learners = [make(name, **shared) for name in LEARNERS if hasattr(LEARNERS[name], "init_scale")] * copies
    learners = [learners[m] for m in able_to_join(learners, sparse.csr_array(X), 2)]
    assert len(learners) == 7 * copies
    lockstep = Lockstep(learners, sparse.csr_array(X), y, weights, rows, seed=5)
    for _ in range(3):
        lockstep.run_epoch()
    for learner, scores in zip(learners, lockstep.scores(sparse.csr_array(X)), strict=True):
        alone = clone(learner).set_params(random_state=5).fit(X[rows], y[rows], weights[rows])
        assert_close(scores, alone.decision_function(X))
        if not shared["shuffle"]:
            assert_close(scores, plain.train(learner, X[rows], y[rows], weights[rows]).decision_function(X))


def test_only_learners_with_the_same_examples_join():
    learners = [Perceptron(), Perceptron(shuffle=False), PassiveAggressive(), Perceptron(class_weight={0: 2})]
    X = sparse.csr_array(np.eye(3))
    assert (able_to_join(learners, X, 2), able_to_join(learners, X, 3)) == ([0, 2], [])
