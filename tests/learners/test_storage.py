"""Weights in lists, single rows and files of the weights in use, against whole tables and batches."""

import copy

import numpy as np
import pytest
from learner_table import LEARNERS, assert_close, make, noisy_rows
from scipy import sparse

from mistakebound import inspect, load, train
from mistakebound.data.block import sorted_csr
from mistakebound.errors import InputError
from mistakebound.learners import listed
from mistakebound.learners.learner import Learner
from mistakebound.learners.listed import ListedState, suits_lists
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
    for _ in range(2):  # The first few rows take their own means, and the others share them until a step.
        singly = np.squeeze([learner.score_row(*row) for row in rows_of(X)])
        np.testing.assert_array_equal(singly, learner.scores(X))
        learner.learn_row(*rows_of(X)[0], 1)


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


@pytest.mark.usefixtures("lists_from_nine_classes")
@pytest.mark.parametrize("seed", range(8))
def test_lists_equal_tables_on_awkward_rows_in_any_order_of_calls(seed):
    """Empty rows, columns out of order or twice in a row, and growth. Try it with NUMBA_BOUNDSCHECK=1."""
    random = np.random.default_rng(seed)
    both = pair("arow", int(random.choice([2, 9, 16, 33])), int(random.integers(1, 20)))
    for action in random.choice(["batch", "rows", "widen", "classes", "file"], 30, p=[0.4, 0.3, *[0.1] * 3]):
        n_classes, width = both[0].n_classes, both[0].n_features
        starts = np.append(0, random.integers(0, 9, random.integers(1, 40)).cumsum())
        X = sparse.csr_array(
            (random.normal(size=starts[-1]), random.integers(width, size=starts[-1]), starts),
            (len(starts) - 1, width),
        )
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        y, places = random.integers(n_classes, size=X.shape[0]), random.permutation(n_classes + 7)[:n_classes]
        for k, learner in enumerate(both):
            match action:
                case "batch":
                    learner.learn_or_undo(learner.prepare(X), y)
                case "rows":
                    for row, code in zip(rows_of(learner.prepare(X)), y, strict=True):
                        learner.learn_row(*row, code)
                case "widen":
                    learner.widen(width + 11)
                case "classes":
                    learner.add_classes(places, n_classes + 7)
                case "file":
                    both[k] = Learner.from_file(*learner.to_file())
        assert both[0].total == both[1].total
        assert_close(both[0].scores(X), both[1].scores(X))


def test_a_long_row_takes_room_for_its_own_steps_and_not_for_every_class():
    learner = Learner.new(checked(make("arow")), 10_000, 4_000, sparse=True)
    learner.learn(sparse.csr_array(np.ones((1, 4_000))), np.array([7]))
    learner.learn_row(np.ones(4_000), np.arange(4_000, dtype=np.int32), 8)
    assert learner.total.updates == 2
    assert learner.state.tables["weights"].size < 100_000


def test_few_classes_stay_in_tables_for_longer():
    assert [suits_lists(n, 2**20) for n in (8, 16, 17)] == [False, False, True]
    assert suits_lists(9, 2**25)
    assert [suits_lists(n, 2**18) for n in (32, 33)] == [False, True]


@pytest.mark.usefixtures("lists_from_nine_classes")
@pytest.mark.parametrize("n_classes", [7, 70])
@pytest.mark.parametrize("name", ["places", "shape", "weights", "sigma"])
def test_arrays_that_do_not_fit_together_are_refused(n_classes, name):
    X, y = words(n_classes)
    learner = pair("arow", n_classes, 3000)[0]
    learner.learn(X, y)
    saved, arrays = learner.to_file()
    good = arrays[name]
    damaged = [good[:-1], good[:, np.newaxis]]
    if name in ("places", "shape"):
        damaged += [good[::-1], -good.astype(int), good.astype(int) << 30, good * 0]
    else:
        damaged += [good * np.nan, good.astype(np.float16)]
    for array in damaged:
        with pytest.raises((ValueError, LookupError, TypeError)):
            Learner.from_file(saved, arrays | {name: array})


def test_single_dense_rows_may_change_their_types():
    X, y = noisy_rows(2)
    single, batch = pair("pa1", 2, X.shape[1])
    weights = np.array([0.5, 2, 0.25])
    for i, dtype in enumerate([np.float64, np.float32, np.float64]):
        single.learn(X[i : i + 1], y[i : i + 1], weights[i : i + 1].astype(dtype))
    batch.learn(X[:3], y[:3], weights)
    assert_close(single.scores(X), batch.scores(X))


@pytest.mark.parametrize("name", ["voted", "rbf"])
def test_a_row_is_kept_once_in_whatever_order_its_columns_come(name):
    X = sorted_csr(np.array([1.0, 2, 2, 1]), np.int32([0, 600, 600, 0]), np.int32([0, 2, 4]), 1000)
    learner = Learner.new(checked(make(name)), 2, 1000)
    learner.learn(learner.prepare(X), np.array([0, 1]))
    assert (learner.total.updates, learner.to_file()[1]["support_shape"][0]) == (2, 1)


def test_a_file_follows_the_weights_in_use(tmp_path):
    texts, labels = [f"ticket about topic{k} please" for k in range(2000)] * 5, list(range(2000)) * 5
    model = train(texts, labels, model=tmp_path / "many", epochs=2, auto=False)
    assert (tmp_path / "many").stat().st_size < 2_000_000
    assert (
        load(tmp_path / "many").predict(texts[:50]).tolist()
        == model.predict(texts[:50]).tolist()
        == labels[:50]
    )
    assert "topic7" in inspect(model, top=1)["strongest"]["7"][0]["feature"]
    train(texts, [label % 2 for label in labels], model=tmp_path / "two", auto=False)
    assert (tmp_path / "two").stat().st_size < 500_000
