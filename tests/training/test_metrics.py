"""The plain NumPy metrics give scikit-learn's values."""

import numpy as np
import pytest
from sklearn import metrics as oracle

from mistakebound.tasks.classify import metrics


@pytest.fixture(params=[2, 3, 7], ids="{} classes".format)
def rows(request):
    """Unequal classes, and whole-number scores so that many tie."""
    rng = np.random.default_rng(request.param)
    truth = rng.choice(request.param, 300, p=rng.dirichlet(np.full(request.param, 4)))
    scores = rng.integers(-3, 4, (300, request.param)) + 2.0 * np.eye(request.param)[truth]
    return truth, scores[:, 1] - scores[:, 0] if request.param == 2 else scores


def test_counting_metrics_equal_scikit_learns(rows):
    truth, scores = rows
    predicted = metrics.predicted_classes(scores)
    average = "binary" if scores.ndim == 1 else "macro"
    assert metrics.accuracy(truth, scores) == oracle.accuracy_score(truth, predicted)
    assert metrics.f1(truth, scores) == pytest.approx(oracle.f1_score(truth, predicted, average=average))
    assert metrics.balanced_accuracy(truth, scores) == pytest.approx(
        oracle.balanced_accuracy_score(truth, predicted)
    )


def test_confusion_and_recall_equal_scikit_learns(rows):
    truth, scores = rows
    predicted = metrics.predicted_classes(scores)
    confusion = metrics.confusion_matrix(truth, predicted, truth.max() + 1)
    assert confusion.tolist() == oracle.confusion_matrix(truth, predicted).tolist()
    assert metrics.recalls(confusion) == pytest.approx(oracle.recall_score(truth, predicted, average=None))


def test_auc_equals_scikit_learns(rows):
    truth, scores = rows
    if scores.ndim == 1:
        expected = oracle.roc_auc_score(truth, scores)
    else:
        leads = [scores[:, k] - np.delete(scores, k, axis=1).max(axis=1) for k in range(scores.shape[1])]
        expected = np.mean([oracle.roc_auc_score(truth == k, lead) for k, lead in enumerate(leads)])
    assert metrics.auc(truth, scores) == pytest.approx(expected)


def test_ties_go_to_the_first_class():
    assert metrics.predicted_classes(np.array([0.0, 1e-300])).tolist() == [0, 1]
    assert metrics.predicted_classes(np.array([[0.0, 2.0, 2.0]])).tolist() == [1]


def test_a_class_that_is_absent_does_not_lower_a_mean():
    truth, scores = np.array([0, 2, 2]), np.eye(3)[[0, 2, 2]]
    assert [metric(truth, scores) for metric in metrics.METRICS.values()] == [1, 1, 1, 1]


def test_auc_of_one_class_is_undefined():
    assert np.isnan(metrics.auc(np.array([1, 1]), np.array([0.5, -0.5])))


def test_narrow_class_indices_do_not_overflow():
    truth = np.array([99], dtype=np.uint8)
    assert metrics.confusion_matrix(truth, truth, 100)[99, 99] == 1
