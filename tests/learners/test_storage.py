"""Weights in lists, single rows and files of the weights in use, against whole tables and batches."""

import copy

import numpy as np
import pytest
from learner_table import LEARNERS, assert_close, make, noisy_rows
from scipy import sparse

from mistakebound import inspect, load, train
from mistakebound.errors import InputError
from mistakebound.learners import listed
from mistakebound.learners.learner import Learner
from mistakebound.learners.listed import ListedState
from mistakebound.learners.parameters import checked

LINEAR = ["decay-example", "pa1", "arow"]


@pytest.fixture
def lists_from_nine_classes(monkeypatch):
    monkeypatch.setattr(listed, "MOST_IN_TABLES", 0)


def words(n_classes, n_rows=400, n_features=300):
    """Some features are in most rows, and most are in few."""
    random = np.random.default_rng(0)
    is_set = random.random((n_rows, n_features)) < 2 / (1 + np.arange(n_features))
    return sparse.csr_array(is_set * random.normal(size=is_set.shape)), random.integers(
        n_classes, size=n_rows
    )


def pair(name, n_classes, n_features):
    params = checked(make(name))
    return [Learner.new(params, n_classes, n_features, sparse=in_lists) for in_lists in (True, False)]


def rows_of(X):
    return [
        (X.data[start:stop], X.indices[start:stop])
        for start, stop in zip(X.indptr, X.indptr[1:], strict=False)
    ]


@pytest.mark.usefixtures("lists_from_nine_classes")
@pytest.mark.parametrize("name", LINEAR)
def test_lists_learn_what_tables_do_as_classes_and_features_arrive(name):
    X, y = words(70)
    both = pair(name, 2, 100)
    for learner in both:
        learner.learn(X[:50, :100], y[:50] % 2)
        learner.add_classes(np.array([3, 1]), 40)
        learner.learn(X[:, :100].toarray(), y % 40)
        learner.widen(300)
        learner.add_classes(np.arange(40) + 30, 70)
        list(learner.fit_epochs(X, y))
    in_lists, in_tables = both
    assert (type(in_lists.state), in_lists.total) == (ListedState, in_tables.total)
    assert_close(in_lists.scores(X), in_tables.scores(X))
    for ours, theirs in zip(in_lists.linear.coefficients(), in_tables.linear.coefficients(), strict=True):
        assert_close(ours, theirs)
    loaded = Learner.from_file(*in_lists.to_file())
    for learner in (loaded, in_lists):
        learner.learn(X, y)
    np.testing.assert_array_equal(loaded.scores(X), in_lists.scores(X))


@pytest.mark.usefixtures("lists_from_nine_classes")
@pytest.mark.parametrize(
    ("name", "n_classes"), [*((name, 2) for name in LEARNERS), ("arow", 7), ("arow", 70), ("voted", 7)]
)
def test_single_rows_equal_a_batch(name, n_classes):
    X, y = words(n_classes, n_rows=60)
    single, batch = pair(name, n_classes, X.shape[1])
    weights = np.arange(len(y)) % 3 / 2
    for row, code, weight in zip(rows_of(X), y, weights, strict=True):
        before = single.score_row(*row)
        np.testing.assert_array_equal(single.learn_row(*row, code, weight), before)
    batch.learn_or_undo(X, y, weights)
    assert single.total == batch.total
    assert_close(np.squeeze([single.score_row(*row) for row in rows_of(X)]), batch.scores(X))


@pytest.mark.parametrize("n_classes", [2, 7])
def test_one_row_gets_the_very_scores_of_a_batch(n_classes):
    X, y = noisy_rows(n_classes)
    learner = make("pa2").fit(X := sparse.csr_array(X), y)._learner
    np.testing.assert_array_equal(
        np.squeeze([learner.score_row(*row) for row in rows_of(X)]), learner.scores(X)
    )


@pytest.mark.usefixtures("lists_from_nine_classes")
@pytest.mark.parametrize("n_classes", [2, 70])
def test_a_step_that_overflows_changes_nothing(n_classes):
    X, _ = words(n_classes)
    learner = Learner.new(checked(make("decay-example", eta0=1e300)), n_classes, X.shape[1], sparse=True)
    learner.learn_row(np.ones(1), np.int32([0]), 1)
    before = copy.deepcopy(learner)
    with pytest.raises(InputError, match="overflowed"):
        learner.learn_row(np.array([1e10]), np.int32([5]), 0)
    with pytest.raises(InputError, match="overflowed"):
        learner.learn_or_undo(
            sparse.csr_array(([1.0, 1e10], [7, 5], [0, 1, 2]), (2, 300)),
            np.array([0, 0]),
            np.array([1e-9, 1]),
        )
    np.testing.assert_equal(learner.to_file(), before.to_file())


def test_a_file_follows_the_weights_in_use(tmp_path):
    texts, labels = [f"ticket about topic{k} please" for k in range(2000)] * 2, list(range(2000)) * 2
    model = train(texts, labels, model=tmp_path / "many", epochs=3)
    assert (tmp_path / "many").stat().st_size < 2_000_000
    assert (
        load(tmp_path / "many").predict(texts[:50]).tolist()
        == model.predict(texts[:50]).tolist()
        == labels[:50]
    )
    assert "topic7" in inspect(model, top=1)["strongest"]["7"][0]["feature"]
    train(texts, [label % 2 for label in labels], model=tmp_path / "two")
    assert (tmp_path / "two").stat().st_size < 500_000
