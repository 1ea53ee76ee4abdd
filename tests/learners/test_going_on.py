"""Going on from a trained learner: from its mean weights, and against some classes only."""

import numpy as np
import plain
import pytest
from learner_table import STORAGES, assert_close, make, noisy_rows

from mistakebound.learners import listed
from mistakebound.learners.learner import Learner
from mistakebound.learners.parameters import checked

N_CLASSES = 11
X, Y = noisy_rows(N_CLASSES)


def trained(name, monkeypatch, in_lists=False):
    if in_lists:
        monkeypatch.setattr(listed, "MOST_IN_TABLES", 1)
    learner = Learner.new(checked(make(name, max_iter=1)), N_CLASSES, X.shape[1], sparse=in_lists)
    assert isinstance(learner.state, listed.ListedState) == in_lists
    list(learner.fit_epochs(X, Y))
    return learner


@pytest.mark.parametrize("rivals", [[1, 4, 9], [4]], ids=str)
@pytest.mark.parametrize(
    ("name", "storage"),
    [("pa2", "dense"), ("pa2", "csr"), ("pa2", "lists"), ("voted", "dense"), ("rbf", "dense")],
)
def test_only_some_classes_are_rivals(name, storage, rivals, monkeypatch):
    learner, oracle = (
        trained(name, monkeypatch, storage == "lists"),
        plain.train(make(name, max_iter=1), X, Y),
    )
    learner.rivals = oracle.rivals = rivals
    learner, present = Learner.from_file(*learner.to_file()), np.isin(Y, [4, 9])
    counts = learner.learn(STORAGES.get(storage, np.asarray)(-X[present]), Y[present])
    assert counts[1:] == oracle.learn(-X[present], Y[present])
    assert_close(learner.scores(X), oracle.decision_function(X))


@pytest.mark.parametrize(("name", "in_lists"), [("pa2", False), ("pa2", True), ("rbf", False)])
def test_a_restart_from_the_mean_keeps_the_scores_and_steps_from_there(name, in_lists, monkeypatch):
    learner, oracle = trained(name, monkeypatch, in_lists), plain.train(make(name, max_iter=1), X, Y)
    learner.state.restart_from_mean()
    assert_close(learner.scores(X), oracle.decision_function(X))
    oracle.w, oracle.snapshots = oracle.weights, []
    learner.learn(-X, Y)
    oracle.learn(-X, Y)
    assert_close(learner.scores(X), oracle.decision_function(X))


@pytest.mark.parametrize("in_lists", [False, True])
def test_another_learner_starts_at_the_mean_with_fresh_variances(in_lists, monkeypatch):
    first, floored = trained("arow", monkeypatch, in_lists), make("arow", min_variance=0.9, max_iter=1)
    start, before = np.column_stack(first.linear.coefficients()), first.scores(X)
    second = first.continued_as(checked(floored))
    second.learn(-X, Y)
    assert_close(second.scores(X), plain.train(floored, -X, Y, start=start).decision_function(X))
    np.testing.assert_array_equal(first.scores(X), before)
