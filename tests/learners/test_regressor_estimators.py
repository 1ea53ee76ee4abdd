"""The regressors as scikit-learn's users meet them."""

import pickle

import numpy as np
import pandas as pd
import plain
import pytest
from learner_table import STORAGES, assert_close, noisy_numbers
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import SGDRegressor
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from mistakebound import (
    AutoClassifier,
    AutoRegressor,
    PassiveAggressiveRegressor,
    Perceptron,
    evaluate,
    load,
    save,
    train,
)

X, Y = noisy_numbers()
ORDER_MATTERS = "an online learner takes one large step for a weighted row, but several for a repeated one"


@parametrize_with_checks(
    [PassiveAggressiveRegressor()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": ORDER_MATTERS,
        "check_sample_weight_equivalence_on_sparse_data": ORDER_MATTERS,
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [AutoRegressor(), AutoClassifier()], ids=str)
def test_scikit_learns_checks_of_odd_input_to_a_search(estimator, monkeypatch):
    """All its checks would take a minute of searches."""
    monkeypatch.setattr("mistakebound.auto.search.TILES", 8)
    wanted = ("all_zero", "one_label", "1sample", "sparse_matrix", "n_features_in", "y_no_nan")
    for each, check in estimator_checks.estimator_checks_generator(estimator):
        if any(part in check.func.__name__ for part in wanted):
            check(each)


@pytest.mark.skipif("pa1" not in SGDRegressor.__doc__, reason="SGDRegressor has PA from scikit-learn 1.8 on")
@pytest.mark.parametrize("variant", ["pa1", "pa2"])
def test_scikit_learn_agrees(variant):
    shared = {"epsilon": 0.3, "max_iter": 4, "shuffle": False, "fit_intercept": False}
    theirs = SGDRegressor("epsilon_insensitive", penalty=None, tol=None, learning_rate=variant, eta0=0.05)
    ours = PassiveAggressiveRegressor(0.05, variant=variant, **shared).fit(X, Y)
    assert_close(ours.coef_, theirs.set_params(**shared).fit(X, Y).coef_)
    assert (ours.coef_.shape, ours.intercept_.shape) == (theirs.coef_.shape, theirs.intercept_.shape)


@pytest.mark.parametrize("storage", STORAGES.values(), ids=STORAGES)
def test_row_by_row_is_the_plain_loop_whatever_bad_rows_come_between(storage):
    model = PassiveAggressiveRegressor(average=True, max_iter=1)
    for i in range(len(Y)):
        model.partial_fit(storage(X[[i]]), Y[[i]])
        for row, target, cause in [(np.nan, 1.0, "NaN"), (1e200, 1.0, "overflow"), (1.0, np.inf, "infinite")]:
            with pytest.raises(ValueError, match=cause):
                model.partial_fit(storage(np.full_like(X[:1], row)), np.array([target]))
    assert_close(model.predict(X), plain.train(model, X, Y).decision_function(X))
    before = model.n_updates_
    assert model.set_params(epsilon=1e9).partial_fit(storage(X[:1]), Y[:1]).n_updates_ == before


def test_single_rows_between_other_calls_lose_no_step():
    model = PassiveAggressiveRegressor(average=True, max_iter=1)
    for start in range(0, len(Y), 8):
        for i in range(start, min(start + 5, len(Y))):
            model.partial_fit((sparse.csr_array if i % 3 else np.asarray)(X[[i]]), Y[[i]]).predict(X[:1])
        model = pickle.loads(pickle.dumps(model)) if start % 16 else model
        if start + 5 < len(Y):
            model.partial_fit(X[start + 5 : start + 8], Y[start + 5 : start + 8])
    assert_close(model.predict(X), plain.train(model, X, Y).decision_function(X))


def test_it_is_saved_and_evaluated_and_stops_early(tmp_path):
    model = PassiveAggressiveRegressor(max_iter=99, n_iter_no_change=2)
    model.fit(X[:90], Y[:90], X_val=X[90:], y_val=Y[90:])
    assert model.score(X[90:], Y[90:]) == max(model.history_["val_accuracy"])
    assert model.n_iter_ < 99
    save(model, tmp_path / "m")
    assert evaluate(tmp_path / "m", (X, Y))["r2"] == pytest.approx(model.score(X, Y))
    again = load(tmp_path / "m").partial_fit(X, Y)
    np.testing.assert_array_equal(again.predict(X), model.partial_fit(X, Y).predict(X))


def test_a_models_estimator_is_a_regressor():
    assert train(X, Y, learner="arow").estimator.coef_.shape == X.shape[1:]


def by_district(n=300):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"zip": rng.integers(8, size=n) * 7 + 100, "age": rng.normal(size=n)})
    return frame, frame.zip % 2 * 4 + frame.age / 4


@pytest.mark.parametrize("as_array", [False, True])
def test_kinds_make_a_column_of_codes_a_category(as_array, tmp_path):
    frame, y = by_district()
    rows, kinds = (frame.to_numpy(), {0: "category"}) if as_array else (frame, {"zip": "category"})
    model = clone(PassiveAggressiveRegressor(kinds=kinds)).partial_fit(rows[:3], y[:3]).partial_fit(rows, y)
    assert model.score(rows, y) > 0.99 > 0.5 > PassiveAggressiveRegressor().fit(rows, y).score(rows, y)
    for auto, target in ((AutoRegressor(kinds=kinds), y), (AutoClassifier(kinds=kinds), y > 2)):
        assert clone(auto).fit(rows, target).score(rows, target) > 0.98
    if not as_array:
        assert auto.fit(rows, target).best_params_["kinds"] == kinds
        save(model, tmp_path / "m")
        assert_close(load(tmp_path / "m").predict(rows), model.predict(rows))


def test_auto_regressor_is_train_and_takes_whole_numbers():
    frame, y = by_district()
    fitted = AutoRegressor(metric="mae").fit(frame, y := y.round())
    repeated = train(frame, y, **fitted.best_params_)
    np.testing.assert_array_equal(fitted.predict(frame), repeated.predict(frame))
    assert fitted.predict_interval(frame).shape == (len(frame), 2)


@pytest.mark.parametrize("classifier", [Perceptron(max_iter=1), AutoClassifier()], ids=["plain", "auto"])
def test_a_classifier_warns_of_counts(classifier, recwarn):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 2))
    classifier.fit(rows, np.arange(300) % 30)
    assert not recwarn
    with pytest.warns(UserWarning, match="look like counts or prices"):
        classifier.fit(rows, rng.poisson(40, 300))
