import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier

from mistakebound.data.labels import Classes
from mistakebound.errors import InputError
from mistakebound.tasks.classify.calibration import fit_calibration


class ByGap(RidgeClassifier):
    def decision_function(self, X):
        scores = super().decision_function(X)
        rivals = [np.delete(scores, k, axis=1).max(axis=1) for k in range(scores.shape[1])]
        return scores - np.transpose(rivals)


@pytest.mark.parametrize(("n_classes", "oracle"), [(2, RidgeClassifier), (4, ByGap)])
def test_probabilities_equal_scikit_learns(n_classes, oracle):
    X, y = make_classification(600, n_informative=6, n_classes=n_classes, random_state=0)
    train, held_out, test = np.split(np.arange(600), 3)
    theirs = CalibratedClassifierCV(FrozenEstimator(oracle().fit(X[train], y[train])))
    theirs.fit(X[held_out], y[held_out])

    scores = RidgeClassifier().fit(X[train], y[train]).decision_function(X)
    ours = fit_calibration(scores[held_out], y[held_out], Classes.of(y))
    assert_allclose(ours.probabilities(scores[test]), theirs.predict_proba(X[test]), atol=1e-6)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_size_of_the_scores_changes_no_probability(unit):
    random = np.random.default_rng(0)
    codes = random.integers(2, size=200)
    scores = random.normal(codes)
    usual, scaled = (
        fit_calibration(given, codes, Classes((0, 1))).probabilities(given)
        for given in (scores, scores * unit)
    )
    assert_allclose(scaled, usual, atol=1e-6)


def test_scores_that_say_nothing_give_the_class_shares():
    calibration = fit_calibration(np.zeros(1000), (np.arange(1000) < 100) * 1, Classes((0, 1)))
    assert_allclose(calibration.probabilities(np.zeros(1)), [[0.9, 0.1]], atol=1e-3)


def test_a_class_with_no_held_out_row_is_named(caplog):
    codes = np.arange(40) % 2
    scores = np.eye(3)[codes]
    probabilities = fit_calibration(scores, codes, Classes(("a", "b", "c"))).probabilities(scores)
    assert "label 'c'" in caplog.text
    assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities[:, 2].max() < 0.03


def test_held_out_rows_of_one_class_are_refused():
    with pytest.raises(InputError, match="at least two classes"):
        fit_calibration(np.arange(5.0), np.ones(5, int), Classes((0, 1)))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_never_fall_as_a_score_rises(n_classes):
    random, codes = np.random.default_rng(0), np.arange(8) % n_classes
    rising = np.column_stack([np.zeros((50, n_classes - 1)), np.linspace(-3, 3, 50)])
    columns = -1 if n_classes == 2 else slice(None)
    for _ in range(50):
        noise = random.normal(size=(8, n_classes))[:, columns]
        calibration = fit_calibration(noise, codes, Classes(tuple(range(n_classes))))
        assert (np.diff(calibration.probabilities(rising[:, columns])[:, -1]) > 0).all()


def test_a_few_misleading_rows_do_not_reverse_the_model(caplog):
    scores = np.array([2.0, 1.5, -1, 0.5, -2, -1.5, 1, -0.5])
    calibration = fit_calibration(scores, np.repeat([0, 1], 4), Classes((0, 1)))
    assert calibration.probabilities(np.array([-0.1, 0.1])).argmax(axis=1).tolist() == [0, 1]
    assert "8 held-out rows do not show" in caplog.text


def test_many_classes_need_no_copy_of_the_scores():
    codes = np.arange(4000) % 100
    scores = np.random.default_rng(0).normal(3 * np.eye(100)[codes])
    tracemalloc.start()
    fit_calibration(scores, codes, Classes(tuple(range(100))))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < scores.nbytes / 4
