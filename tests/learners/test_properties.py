"""One suite of properties over every learner."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from learner_table import STORAGES, assert_close, assert_identical, every_learner, make, noisy_rows, started
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

from mistakebound import (
    AROW,
    KernelPerceptron,
    PassiveAggressive,
    Perceptron,
    VotedPerceptron,
    Winnow,
    load,
    save,
)
from mistakebound.learners.learner import Learner

ORDER_MATTERS = "an online learner takes one large step for a weighted row, but several for a repeated one"


@parametrize_with_checks(
    [Perceptron(), PassiveAggressive(), AROW(), Winnow(), VotedPerceptron(), KernelPerceptron()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": ORDER_MATTERS,
        "check_sample_weight_equivalence_on_sparse_data": ORDER_MATTERS,
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@every_learner
def test_dense_equals_sparse_even_when_they_alternate(name, n_classes):
    X, y = noisy_rows(n_classes)
    dense, mixed = make(name, shuffle=True).fit(X, y), make(name, shuffle=True, max_iter=1, warm_start=True)
    for rows in (sparse.csr_matrix(X), X, sparse.coo_array(X)):
        mixed.fit(rows, y)
    assert mixed.history_ == dense.history_
    assert_close(mixed.decision_function(X), dense.decision_function(sparse.csr_array(X)))


@every_learner
@pytest.mark.parametrize("storage", STORAGES)
def test_batch_equals_row_by_row(name, n_classes, storage):
    X, y = noisy_rows(n_classes, n_rows=50)
    X, single = STORAGES[storage](X), make(name)
    for i in range(len(y)):
        single.partial_fit(X[i : i + 1], y[i : i + 1], classes=range(n_classes))
    batch = make(name, max_iter=1).fit(X, y)
    assert (single.n_updates_, single.n_iter_, single.history_["mistakes"]) == (batch.n_updates_, 0, [])
    assert_close(single.decision_function(X), batch.decision_function(X))


def through_arrays(learner):
    description, arrays = learner.to_file()
    return Learner.from_file(json.loads(json.dumps(description, allow_nan=False)), arrays)


def through_a_file(model):
    with TemporaryDirectory() as folder:
        save(model, f"{folder}/model")
        return load(f"{folder}/model")


@every_learner
@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("copy", [lambda model: pickle.loads(pickle.dumps(model)), through_a_file])
def test_resumed_equals_uninterrupted(name, n_classes, storage, copy):
    X, y = noisy_rows(n_classes)
    X, settings = STORAGES[storage](X), {"shuffle": True, "class_weight": {0: 2.0}}
    resumed = make(name, max_iter=1, warm_start=True, **settings)
    for _ in range(3):
        resumed = copy(resumed.fit(X, y))
    assert_identical(resumed, make(name, **settings).fit(X, y), X)


@every_learner
def test_blocks_add_up_to_epochs(name, n_classes):
    X, y = noisy_rows(n_classes)
    learner = started(make(name, shuffle=True), n_classes, X.shape[1])
    for _ in range(3):
        for order in np.array_split(learner.epoch_order(np.arange(len(y))), 3):
            learner.learn(X, y, order=order)
            learner = through_arrays(learner)
        learner.end_epoch()
    whole = make(name, shuffle=True).fit(X, y)
    assert learner.history == whole.history_
    assert_close(learner.scores(X), whole.decision_function(X))


@every_learner
def test_features_may_appear_late(name, n_classes):
    X, y = noisy_rows(n_classes)
    X[:60, 9:] = 0
    learner = started(make(name), n_classes, 9)
    learner.learn(learner.prepare(X[:60, :9]), y[:60])
    learner.widen(X.shape[1])
    learner.learn(X[60:], y[60:])
    assert_close(learner.scores(X), make(name).partial_fit(X, y).decision_function(X))


@every_learner
def test_threads_change_nothing(name, n_classes):
    X, y = noisy_rows(n_classes)
    with ThreadPoolExecutor(3) as pool:
        for model in pool.map(lambda _: make(name, shuffle=True).fit(X, y), range(3)):
            assert_identical(model, make(name, shuffle=True).fit(X, y), X)


@every_learner
def test_a_row_of_weight_zero_is_absent(name, n_classes):
    X, y = noisy_rows(n_classes)
    weights = np.insert(np.ones(len(y)), 40, 0)
    padded = make(name, shuffle=True).fit(np.insert(X, 40, 9, axis=0), np.insert(y, 40, 99), weights)
    assert_identical(padded, make(name, shuffle=True).fit(X, y), X)


@every_learner
def test_class_weight_equals_sample_weight(name, n_classes):
    X, y = noisy_rows(n_classes)
    assert_identical(make(name, class_weight={1: 10}).fit(X, y), make(name).fit(X, y, 1 + 9 * (y == 1)), X)
    evened = make(name).fit(X, y, (len(y) / n_classes / np.bincount(y))[y])
    assert_close(
        make(name, class_weight="balanced").fit(X, y).decision_function(X), evened.decision_function(X)
    )


@every_learner
@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_bad_value_is_located_and_loses_nothing(name, n_classes, storage, value):
    X, y = noisy_rows(n_classes)
    bad, model = X.copy(), make(name, warm_start=True).fit(X, y)
    bad[77, 42] = value
    for call in (model.fit, model.partial_fit, model.score, make(name).fit):
        with pytest.raises(ValueError, match=r"(NaN|infinity) at row 77, column 42"):
            call(STORAGES[storage](bad), y)
    assert_identical(model, make(name).fit(X, y), X)


@every_learner
def test_a_repeated_column_means_a_sum(name, n_classes):
    X, y = noisy_rows(n_classes)
    clean = sparse.csr_array(X)
    halves = sparse.csr_array((np.repeat(clean.data / 2, 2), np.repeat(clean.indices, 2), clean.indptr * 2))
    assert_close(
        make(name).fit(halves, y).decision_function(halves), make(name).fit(X, y).decision_function(X)
    )
    assert halves.nnz == 2 * clean.nnz


@pytest.mark.parametrize("name", ["decay-example", "pa2", "arow", "winnow", "voted", "rbf"])
@pytest.mark.parametrize("first", [0, 1])
def test_a_first_batch_may_hold_one_class(name, first):
    X, y = noisy_rows(2)
    alone = y == first
    model = make(name).partial_fit(X[alone], y[alone])
    assert set(model.predict(X)) == {first}
    declared = make(name).partial_fit(X[alone], y[alone], classes=[0, 1])
    assert_close(
        model.partial_fit(X, y).decision_function(X), declared.partial_fit(X, y).decision_function(X)
    )


@pytest.mark.parametrize("name", ["perceptron", "pa2", "arow", "voted", "rbf"])
def test_a_new_class_keeps_what_was_learnt(name, caplog):
    X, y = noisy_rows(2)
    model = make(name).fit(X, np.array(["a", "c"])[y])
    before = model.decision_function(X)
    model.set_params(class_weight={"bee": 0}).partial_fit(X[:1], ["bee"])
    assert model.classes_.tolist() == ["a", "bee", "c"]
    assert "New label 'bee'" in caplog.text
    after = model.decision_function(X)
    assert_close(after[:, 2] - after[:, 0], before)
    assert not after[:, 1].any()


@pytest.mark.parametrize("name", ["pa2", "arow", "voted", "rbf"])
def test_a_restarted_average_forgets_earlier_weights(name):
    X, y = noisy_rows(7)
    model = make(name).fit(X, y)
    model._learner.state.restart_average()
    last = make("perceptron") if name == "voted" else make(name, average=False)
    np.testing.assert_array_equal(model.predict(X), last.fit(X, y).predict(X))
    np.testing.assert_array_equal(
        model.partial_fit(X[:1], y[:1]).predict(X), last.partial_fit(X[:1], y[:1]).predict(X)
    )
