"""Whatever is done to a learner, in any order or from any thread, it stays what the plain loop gives."""

import copy
import itertools
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import plain
import pytest
from learner_table import LEARNERS, STORAGES, assert_close, make

from mistakebound import AROW, PassiveAggressive, Perceptron, load, save, train

FEATURES = 9
each_learner = pytest.mark.parametrize("name", LEARNERS)


class Twins:
    """An estimator and its plain loop. Each public method is one thing that may happen to them."""

    def __init__(self, name, seed, path):
        self.random, self.path, self.labels = np.random.default_rng(seed), path, [300, 600]
        self.probe, X = self._rows(6), self._rows(4)
        self.estimator = make(name).partial_fit(X, self.labels * 2)
        self.plain = plain.train(make(name, max_iter=0), X, [0, 1])
        self.plain.learn(X, [0, 1] * 2)

    def _rows(self, count):
        return self.random.normal(size=(count, FEATURES))

    def _stored(self, X):
        return list(STORAGES.values())[self.random.integers(2)](X)

    def partial_fit(self, first=None):
        count = self.random.choice([1, 2, 7, 40])
        X, codes = self._rows(count), self.random.integers(len(self.labels), size=count)
        weights = self.random.uniform(0.5, 2, count) if self.random.random() < 0.3 else None
        codes[0] = codes[0] if first is None else first
        self.estimator.partial_fit(self._stored(X), np.array(self.labels)[codes], sample_weight=weights)
        self.plain.learn(X, codes, weights)

    def new_class(self):
        label = int(self.random.choice(np.setdiff1d(range(900), self.labels)))
        if isinstance(self.plain, plain.Winnow):
            with pytest.raises(ValueError, match="binary"):
                self.estimator.partial_fit(self._rows(1), [label])
            return
        self.labels = sorted([*self.labels, label])
        self.plain.add_class(self.labels.index(label))
        self.partial_fit(first=self.labels.index(label))

    def bad_row(self):
        X = self._rows(3)
        X[2, 1] = np.nan
        with pytest.raises(ValueError, match="NaN"):
            self.estimator.partial_fit(self._stored(X), [*self.labels[:2], self.labels[0]])

    def predict(self):
        scores = self.estimator.decision_function(self._stored(self.probe))
        assert self.estimator.classes_.tolist() == self.labels
        assert_close(scores, self.plain.decision_function(self.probe))
        winners = plain.winners(scores.reshape(len(scores), -1))
        assert self.estimator.predict(self.probe).tolist() == [self.labels[code] for code in winners]

    def save_and_load(self):
        save(self.estimator, self.path)
        self.estimator = load(self.path)

    def pickle(self):
        self.estimator = pickle.loads(pickle.dumps(self.estimator))


@each_learner
def test_any_sequence_of_calls_gives_the_plain_loops_model(name, tmp_path):
    chances = {"partial_fit": 6, "predict": 4, "new_class": 1, "bad_row": 1, "save_and_load": 2, "pickle": 2}
    calls = [call for call, chance in chances.items() for _ in range(chance)]
    for seed in range(4):
        twins = Twins(name, seed, tmp_path / "m")
        for call in (*twins.random.choice(calls, 30), "predict"):
            getattr(twins, call)()


@pytest.fixture
def _eager_threads():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def batches(name, count, rows):
    """Each of the later ones brings a class that sorts first."""
    random = np.random.default_rng(0)
    for number in range(count):
        classes = 2 if name == "winnow" else 2 + number // 3
        yield (
            list(STORAGES.values())[number % 2](random.normal(size=(rows, FEATURES))),
            -(np.arange(rows) % classes),
        )


@each_learner
@pytest.mark.usefixtures("_eager_threads")
def test_threads_that_predict_save_and_pickle_see_only_whole_states(name, tmp_path):
    (first, *later), probe = batches(name, 10, 60), np.random.default_rng(1).normal(size=(5, FEATURES))
    alone, shared = make(name).partial_fit(*first), make(name).partial_fit(*first)
    states = [alone.decision_function(probe)]
    states += [alone.partial_fit(*batch).decision_function(probe) for batch in later]
    done = threading.Event()

    def saved():
        save(shared, tmp_path / "m")
        return load(tmp_path / "m")

    def watch(look):
        while not done.is_set():
            scores = look().decision_function(probe)
            assert any(state.shape == scores.shape and np.allclose(state, scores) for state in states)

    with ThreadPoolExecutor() as pool:
        looks = (lambda: shared, lambda: shared, saved, lambda: pickle.loads(pickle.dumps(shared)))
        watchers = [pool.submit(watch, look) for look in looks]
        try:
            for batch in later:
                shared.partial_fit(*batch)
                done.wait(0.002)
        finally:
            done.set()
    assert [watcher.result() for watcher in watchers] == [None] * len(looks)
    np.testing.assert_array_equal(shared.decision_function(probe), states[-1])


@pytest.mark.usefixtures("_eager_threads")
def test_a_long_partial_fit_leaves_no_stale_mean_for_a_predicting_thread():
    X = np.random.default_rng(0).normal(size=(20_000, 50))
    y, done = X[:, :10].argmax(axis=1), threading.Event()
    alone, shared = (Perceptron(average=True).partial_fit(X[:2], y[:2], classes=range(10)) for _ in range(2))

    def watch():
        while not done.is_set():
            shared.predict(X[:1])

    with ThreadPoolExecutor() as pool:
        pool.submit(watch)
        pool.submit(shared.partial_fit, X, y).add_done_callback(lambda _: done.set())
    np.testing.assert_array_equal(shared.coef_, alone.partial_fit(X, y).coef_)


@pytest.mark.parametrize("name", ["decay-example", "arow", "voted", "rbf"])
@pytest.mark.usefixtures("_eager_threads")
def test_threads_that_learn_give_the_model_of_some_order(name):
    first, *later = batches(name, 4, 300)
    outcomes = []
    for order in itertools.permutations(later):
        alone = make(name).partial_fit(*first)
        outcomes.append([alone.partial_fit(*batch) for batch in order][-1].decision_function(first[0]))
    shared = make(name).partial_fit(*first)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda batch: shared.partial_fit(*batch), later))
    assert any(np.array_equal(shared.decision_function(first[0]), outcome) for outcome in outcomes)


@pytest.mark.parametrize("fit", [Perceptron().fit, train], ids=["estimator", "model"])
def test_readers_do_not_queue_behind_each_other(fit, monkeypatch):
    model, both_inside = fit(np.eye(2), [0, 1]), threading.Barrier(2, timeout=20)

    def meet(learner, X):
        both_inside.wait()
        return np.ones(len(X))

    monkeypatch.setattr("mistakebound.learners.learner.Learner.scores", meet)
    with ThreadPoolExecutor() as pool:
        assert [labels.tolist() for labels in pool.map(model.predict, [np.eye(2)] * 2)] == [[1, 1]] * 2


@pytest.mark.parametrize("storage", STORAGES.values(), ids=STORAGES)
@pytest.mark.parametrize("labels", [[0, 1, 0], [0, 1, 2]], ids=["known", "new"])
def test_an_overflow_is_an_error_that_leaves_the_model_as_it_was(storage, labels):
    X = storage(np.eye(3, 100))
    model = Perceptron(eta0=1e300, average=True).partial_fit(X, [0, 1, 1])
    untouched = copy.deepcopy(model)
    with pytest.raises(ValueError, match="overflow"):
        model.partial_fit(X * 1e10, labels[::-1])
    for each in (model, untouched):
        each.partial_fit(X, [1, 0, 1])
    np.testing.assert_array_equal(model.decision_function(X), untouched.decision_function(X))


def test_arow_moves_nothing_at_a_gap_of_exactly_one():
    model = AROW(fit_intercept=False, max_iter=1).fit([[1.0], [-1.0]], [1, 0], coef_init=[[1.0]])
    assert model.n_updates_ == 0
    assert model.partial_fit([[1.0]], [0]).coef_.tolist() == [[0.0]]  # The variance was still 1.


@pytest.mark.parametrize("model", [Perceptron(eta0=1e-50), PassiveAggressive(C=1e-50)], ids=["eta0", "C"])
def test_steps_that_float32_would_lose_are_refused_with_advice_that_works(model):
    with pytest.raises(ValueError, match="Give float64 rows"):
        model.fit(np.eye(2, dtype=np.float32), [0, 1])
    assert model.fit(np.eye(2), [0, 1]).predict(np.eye(2)).tolist() == [0, 1]
