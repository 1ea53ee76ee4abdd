"""Each regression rule equals its plain loop, by every way into a `Learner`."""

import json
from functools import reduce

import numpy as np
import plain
import pytest
from learner_table import REGRESSORS, STORAGES, assert_close, every_regressor, noisy_numbers
from scipy import sparse

from mistakebound.errors import InputError
from mistakebound.learners import mixing
from mistakebound.learners.learner import Learner
from mistakebound.learners.parameters import checked, kind_of
from mistakebound.learners.recipes import REGRESSION_RECIPES, parameters_of

X, Y = noisy_numbers()
WEIGHTS = np.random.default_rng(1).choice([0, 0.5, 1, 2.5], len(Y))


def new(name, dtype=np.float64, **changes):
    params = checked(REGRESSORS[name], **{"max_iter": 3, "shuffle": False} | changes)
    return Learner.new(params, 1, X.shape[1], dtype)


def weights_of(learner):
    return np.column_stack(learner.linear.coefficients())


@every_regressor
@pytest.mark.parametrize("storage", STORAGES.values(), ids=STORAGES)
@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["even", "weighted"])
def test_every_rule(name, storage, average, weights):
    learner = new(name, average=average)
    list(learner.fit_epochs(storage(X), Y, weights))
    oracle = plain.train(learner.params, X, Y, weights)
    assert learner.history == oracle.history
    assert_close(weights_of(learner), oracle.weights)
    assert_close(learner.scores(storage(X)), oracle.decision_function(X))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.uint8, 1e-9), (np.float32, 2e-4)])
def test_bytes_and_single_precision(dtype, tolerance):
    rows, learner = np.abs(X * 9).astype(dtype), new("pa1", dtype)
    list(learner.fit_epochs(rows, Y))
    assert_close(weights_of(learner), plain.train(learner.params, rows, Y).weights, tolerance)


@every_regressor
def test_single_rows_are_scored_and_then_learnt(name):
    learner = new(name)
    oracle = plain.train(checked(learner.params, max_iter=1), X[:1], Y[:1])
    learner.learn_or_undo(X[:1], Y[:1])
    for x, target, h in zip(X[1:], Y[1:], WEIGHTS[1:], strict=True):
        columns = np.flatnonzero(x).astype(np.int32)
        assert_close(learner.learn_row(x[columns], columns, target, h), oracle.decision_function(x[None]))
        oracle.learn(x[None], [target], [h])
    assert_close(weights_of(learner), oracle.weights)


def test_rows_in_one_call_get_the_scores_of_single_rows():
    together, alone, rows = new("pa1"), new("pa1"), sparse.csr_array(X)
    singly = [alone.learn_row(rows[[i]].data, rows[[i]].indices, Y[i]) for i in range(len(Y))]
    np.testing.assert_array_equal(together.learn_rows(rows, Y), singly)


@every_regressor
def test_resumed_equals_uninterrupted(name):
    whole, resumed = new(name, shuffle=True), new(name, shuffle=True, max_iter=1)
    for _ in whole.fit_epochs(X, Y):
        list(resumed.fit_epochs(X, Y))
        description, arrays = resumed.to_file()
        resumed = Learner.from_file(json.loads(json.dumps(description, allow_nan=False)), arrays)
    np.testing.assert_array_equal(resumed.scores(X), whole.scores(X))


@pytest.mark.parametrize("name", ["pa1", "pa2"])
def test_mixing_is_the_plain_loop(name):
    learner = new(name)
    shards = list(zip(*(np.split(values, [20, 70]) for values in (X, Y, WEIGHTS)), strict=True))
    expected, history = plain.mix(learner.params, shards, weights_of(learner))
    for _ in range(3):
        copies = [mixing.common_start(learner) for _ in shards]
        for own, shard in zip(copies, shards, strict=True):
            own.learn(*shard)
        mixing.take_in(learner, reduce(mixing.mixed, map(mixing.share_of, copies)))
        learner.end_epoch()
    assert_close(weights_of(learner), expected)
    assert learner.history == history


def test_recipes_name_the_regressors():
    kinds = [kind_of(parameters_of(name, recipes=REGRESSION_RECIPES)) for name in ("pa", "arow")]
    assert kinds == ["PassiveAggressiveRegressor", "AROWRegressor"]
    with pytest.raises(InputError, match=r"no learner 'voted' for this task\. Choose from pa, arow"):
        parameters_of("voted", recipes=REGRESSION_RECIPES)
