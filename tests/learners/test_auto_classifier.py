import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance
from sklearn.model_selection import cross_val_score

from mistakebound import AutoClassifier, evaluate, load, save, train


def people(n=400):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(20, 80, n), "job": rng.choice(["vet", "cook", None], n)})
    y = np.where((abs(X.age - 50) < 15) == (X.job == "vet"), "9", "10")
    return X.assign(noise=np.where(rng.random(n) < 0.2, np.nan, rng.random(n))), y


def test_scikit_learn_scores_and_inspects_it_on_a_raw_frame():
    X, y = people()
    assert cross_val_score(AutoClassifier(), X, y, cv=2, scoring="roc_auc").min() > 0.9
    fitted = AutoClassifier().fit(X[:300], y[:300])
    age, job, noise = permutation_importance(fitted, X[300:], y[300:], random_state=0).importances_mean
    assert min(age, job) > 0.2 > 0.05 > noise
    assert fitted.feature_names_in_.tolist() == ["age", "job", "noise"]


@pytest.mark.parametrize("third", ["9", "100"])
def test_its_outputs_follow_the_order_of_classes(third):
    X, y = people()
    y = np.where(X.age > 70, third, y)
    fitted = pickle.loads(pickle.dumps(AutoClassifier().fit(X, y)))
    scores, predicted = fitted.decision_function(X), fitted.predict(X)
    assert fitted.classes_.tolist() == sorted(set(y))
    assert (predicted == y).mean() > 0.9
    assert (fitted.classes_[fitted.predict_proba(X).argmax(axis=1)] == predicted).all()
    assert (
        fitted.classes_[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0) * 1] == predicted
    ).all()


def test_it_is_train_with_auto_and_its_best_params_repeat_the_choice(tmp_path):
    X, y = people()
    fitted = AutoClassifier(metric="auc", random_state=4).fit(X, y)
    save(fitted, tmp_path / "m")
    expected = fitted.model_.decision_function(X)
    for model in (
        train(X, y, auto=True, metric="auc", seed=4),
        train(X, y, **fitted.best_params_),
        load(tmp_path / "m"),
    ):
        assert (model.decision_function(X) == expected).all()
    assert evaluate(fitted, (X, y))["accuracy"] == fitted.score(X, y)


@pytest.mark.parametrize(
    "rows",
    [
        lambda X: X.to_numpy(),
        lambda X: X.assign(job=X.job == "vet").to_numpy(float),
        lambda X: X.assign(job=X.job == "vet", noise=0).to_numpy(float).tolist(),
        lambda X: X.to_dict("records"),
        lambda X: [f"a {job}{int(age // 5)} in town" for age, job in zip(X.age, X.job, strict=True)],
    ],
)
def test_it_takes_arrays_dicts_and_texts(rows):
    X, y = people()
    assert AutoClassifier().fit(rows(X[:300]), y[:300]).score(rows(X[300:]), y[300:]) > 0.85


def test_a_nan_that_training_never_had_counts_as_the_mean():
    X = np.random.default_rng(0).normal(5, 1, (60, 3))
    fitted, gappy, filled = AutoClassifier().fit(X, X[:, 0] > 5), X.copy(), X.copy()
    gappy[::2, 1], filled[::2, 1] = np.nan, X.mean(axis=0)[1]
    for rows in (gappy, sparse.csr_array(gappy)):
        np.testing.assert_allclose(
            fitted.decision_function(rows), fitted.decision_function(filled), atol=1e-5
        )


def test_it_takes_a_dok_matrix_in_which_a_nan_is_0():
    X = np.random.default_rng(0).normal(size=(60, 3))
    X[::5, 1] = np.nan
    fitted = AutoClassifier().fit(sparse.dok_matrix(X), X[:, 0] > 0)
    zeros = sparse.csr_array(np.nan_to_num(X))
    np.testing.assert_allclose(fitted.decision_function(sparse.dok_array(X)), fitted.decision_function(zeros))
    assert fitted.score(zeros, X[:, 0] > 0) > 0.9


def test_it_says_when_it_is_not_fitted():
    with pytest.raises(NotFittedError):
        AutoClassifier().predict(people()[0])


def test_the_name_of_y_finds_the_label_in_a_whole_table(tmp_path):
    frame = pd.DataFrame({"status": ["a"] * 20 + ["b"] * 20, "x": range(40)})
    fitted = AutoClassifier().fit(frame[["x"]], frame.status)
    save(fitted, tmp_path / "m")
    assert evaluate(tmp_path / "m", frame)["accuracy"] == fitted.score(frame[["x"]], frame.status)
