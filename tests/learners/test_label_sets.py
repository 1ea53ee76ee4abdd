import pickle

import numpy as np
import pytest
from scipy import sparse

from mistakebound.data.label_sets import LabelSets
from mistakebound.learners.label_sets import LabelSetLearner
from mistakebound.learners.parameters import LabelSetParameters


def rows_and_sets(n_labels, n=150, width=60):
    random = np.random.default_rng(n_labels)
    X = random.normal(size=(n, width)).astype(np.float32) * (random.random((n, width)) < 0.15)
    X[3] = 0
    Y = X @ random.normal(size=(width, n_labels)) > (1 if n_labels < 10 else 4)
    return X, Y


def as_sets(Y):
    held = sparse.csr_array(Y)
    return LabelSets(np.arange(Y.shape[1]), held.indptr, held.indices, np.zeros(len(Y), bool))


def plain_loop(X, Y, h, epochs, r=3, max_wrong=4, min_push=1, min_variance=0, fit_intercept=True):
    """The weights, with the intercepts last, and each epoch's mistakes."""
    w, sigma = np.zeros((Y.shape[1], X.shape[1] + 1)), np.ones((Y.shape[1], X.shape[1] + 1))
    w[:, -1], mistakes = -1, [0] * epochs
    for epoch in range(epochs):
        for x, has, weight in zip(X.astype(float), Y, h, strict=True):
            if not weight:
                continue
            scores = w @ np.append(x, 1)
            mistakes[epoch] += (np.where(has, scores, -scores) <= 0).any()
            wrong = [k for k in np.argsort(-scores, kind="stable") if not has[k] and scores[k] > -0.9]
            typical = np.sqrt(np.mean(x[x != 0] ** 2)) if x.any() else 0
            for k in [*np.flatnonzero(has & (scores < 1)), *wrong[: max(max_wrong, 2 * has.sum())]]:
                y = 1 if has[k] else -1
                loss = 1 - y * scores[k]
                takes_part = (w[k, :-1] != 0) | (loss * abs(x) >= min_push * typical)
                part = np.append(x * takes_part, fit_intercept)
                beta = 1 / (sigma[k] @ part**2 + r / weight)
                w[k] += loss * beta * y * sigma[k] * part
                sigma[k] = np.maximum(min_variance, sigma[k] - beta * (sigma[k] * part) ** 2)
    return w, mistakes


def fitted(X, Y, h=None, epochs=3, **params):
    params = LabelSetParameters(max_iter=epochs, shuffle=False, **params)
    learner = LabelSetLearner.new(params, Y.shape[1], X.shape[1])
    list(learner.fit_epochs(X, as_sets(Y), h))
    return learner


@pytest.mark.parametrize("n_labels", [1, 2, 5, 40])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"r": 0.5, "min_push": 0, "max_wrong": 1},
        {"min_variance": 0.5, "fit_intercept": False, "max_wrong": 99},
    ],
)
def test_the_rule_equals_a_plain_loop(n_labels, params):
    X, Y = rows_and_sets(n_labels)
    h = np.resize([1, 2, 0, 0.5], len(X))
    w, mistakes = plain_loop(X, Y, h, 3, **params)
    for rows in (X, sparse.csr_array(X.astype(float))):
        learner = fitted(rows, Y, h, **params)
        assert learner.scores(rows) == pytest.approx(X @ w[:, :-1].T + w[:, -1], abs=1e-4)
        assert learner.history["mistakes"] == mistakes
        assert learner.linear.sparse_coefficients().count_nonzero() == np.count_nonzero(w[:, :-1])


def test_labels_that_arrive_row_by_row_learn_as_those_known_from_the_start():
    X, Y = rows_and_sets(40)
    Y = Y[:, Y.any(axis=0)]
    Y = Y[:, np.argsort(Y.argmax(axis=0), kind="stable")]
    learner = LabelSetLearner.new(LabelSetParameters(), 0, X.shape[1])
    for i, (x, has) in enumerate(zip(X, Y, strict=True)):
        codes, columns = np.flatnonzero(has), np.flatnonzero(x).astype(np.int32)
        if (count := codes.max(initial=-1) + 1) > learner.n_classes:
            learner.add_classes(np.arange(learner.n_classes), int(count))
        before = learner.scores(x[None])[0]
        assert learner.learn_row(x[columns], columns, codes).tolist() == before.tolist()
        if i == 20:
            learner = LabelSetLearner.from_file(*learner.to_file())
        if i == 40:
            learner = pickle.loads(pickle.dumps(learner))
    assert learner.scores(X) == pytest.approx(fitted(X, Y, epochs=1).scores(X), abs=1e-5)


def test_a_label_that_no_row_has_gets_no_weights():
    X, Y = rows_and_sets(5)
    learner = fitted(X, np.hstack([Y, np.zeros((len(Y), 5000), bool)]))
    assert len(learner.to_file()[1]["weights"]) <= 5 * X.shape[1] + 5005
    assert (learner.scores(X)[:, 5:] == -1).all()


def test_a_file_without_every_intercept_is_refused():
    saved, arrays = fitted(*rows_and_sets(40)).to_file()
    arrays |= {name: arrays[name][:-38] for name in ("weights", "sigma", "places")}
    with pytest.raises(ValueError, match="do not fit"):
        LabelSetLearner.from_file(saved, arrays)
