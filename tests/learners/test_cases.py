"""Inputs that go wrong in other libraries, each with its right result."""

import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import plain
import pytest
from learner_table import assert_close, assert_identical, make, make_learner, noisy_rows
from scipy import sparse
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mistakebound import KernelPerceptron, PassiveAggressive, Perceptron, Winnow
from mistakebound.engine import loop
from mistakebound.engine.shuffle import shuffled
from mistakebound.errors import InputError
from mistakebound.learners.recipes import RECIPES


def with_long_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def read_only(X):
    return np.frombuffer(X.tobytes()).reshape(X.shape)


@pytest.mark.parametrize(
    "form",
    [
        with_long_indices,
        read_only,
        np.asfortranarray,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        np.ndarray.tolist,
    ],
)
def test_any_layout_trains_like_a_clean_copy(form):
    X, y = noisy_rows(7)
    assert_close(Perceptron().fit(form(X), y).coef_, Perceptron().fit(X, y).coef_)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.int64, np.float16, ">f8"])
def test_other_types_are_converted(dtype):
    X, y = noisy_rows(2)
    X = (X * 3).astype(dtype)
    assert_identical(Perceptron().fit(X, y), Perceptron().fit(X.astype(float), y), X)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_input_is_not_copied(dtype):
    X, y = np.random.default_rng(0).integers(0, 256, (4000, 1000)).astype(dtype), np.arange(4000) % 7
    Perceptron().fit(X[:20], y[:20]).predict(X[:20])  # Compiling takes memory too.
    tracemalloc.start()
    Perceptron(max_iter=1).fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.size / 4


def test_identity_in_two_batches():
    X, y = np.eye(3), np.arange(3)
    split = Perceptron(average=True).partial_fit(X[:2], y[:2], classes=y).partial_fit(X[2:], y[2:])
    whole = Perceptron(average=True).partial_fit(X, y)
    np.testing.assert_array_equal(split.coef_, whole.coef_)
    np.testing.assert_array_equal(split.intercept_, whole.intercept_)
    assert_close(whole.intercept_, np.array([0, -1, 1]) / 3)


def test_three_class_step():
    model = PassiveAggressive(fit_intercept=False).partial_fit([[2]], [1], classes=[0, 1, 2])
    assert model.coef_.ravel().tolist() == [-0.25, 0.25, 0]  # τ = 0.125
    assert model.decision_function([[2]]).tolist() == [[-0.5, 0.5, 0]]


def test_the_gap_after_an_uncapped_step_is_the_margin():
    model = PassiveAggressive(margin=3, C=np.inf).partial_fit([[1, 2]], [0], classes=[0, 1])
    assert model.decision_function([[1, 2]]) == pytest.approx(-3)


def test_a_row_of_zeros_moves_nothing():
    model = PassiveAggressive(C=np.inf, variant="pa2", fit_intercept=False).fit([[0.0], [0.0]], [0, 1])
    assert model.coef_.tolist() == [[0]]


def test_an_undeclared_label_is_named_and_changes_nothing():
    model = Perceptron().partial_fit([[1]], [1], classes=[0, 1])
    with pytest.raises(InputError, match="Label 2 is not among the declared classes 0, 1"):
        model.partial_fit([[5], [6]], [0, 2])
    assert (model.coef_.tolist(), model.n_updates_) == ([[1]], 1)


@pytest.mark.parametrize(
    ("model", "X"),
    [
        (Perceptron(), [[1e200], [1e200]]),
        (PassiveAggressive(), [[1e160], [1e160]]),
        (Perceptron(eta0=1e308), [[0.0], [10.0]]),
        (Perceptron(eta0=1e308, max_iter=1, shuffle=False, fit_intercept=False), [[0.0], [10.0]]),
        (Perceptron(), np.float32([[1e30], [1e30]])),
        (KernelPerceptron("poly", gamma=1.0, degree=400), [[9.0], [10.0]]),
    ],
)
def test_overflow_says_what_to_scale_and_leaves_no_model(model, X):
    for call in (model.fit, model.partial_fit):
        with pytest.raises(InputError, match="Scale the features"):
            call(X, [0, 1])
        assert not hasattr(model, "classes_")


@pytest.mark.parametrize(("field", "value"), [("indices", 3), ("indices", -1), ("indptr", 7)])
def test_a_malformed_sparse_matrix_is_refused(field, value):
    X = sparse.csr_array(np.eye(3))
    getattr(X, field)[1] = value
    with pytest.raises(InputError, match="indices outside"):
        Perceptron().fit(X, [0, 1, 0])


def test_too_many_weights_are_refused():
    with pytest.raises(InputError, match="limit"):
        Perceptron().fit(sparse.csr_array((3, 2**30)), [0, 1, 2])


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (Perceptron(eta0=0), [0, 1, 0], "'eta0' parameter of Perceptron must be a finite number above 0"),
        (Perceptron(decay="linear"), [0, 1, 0], "one of None, 'update'"),
        (Perceptron(class_weight={"1": 2}), [0, 1, 0], "class_weight names '1', but the classes are 0, 1"),
        (Perceptron(), [1, 1, 1], "one class"),
        (Perceptron(), [0.5, 1, 0], "continuous"),
        (Perceptron(), ["a", None, "b"], "None"),
        (Perceptron(), ["a", np.nan, "b"], "nan"),
        (Perceptron(class_weight={0: 0, 1: 0}), [0, 1, 0], "nothing to learn"),
        (Perceptron(), [0, 1], "3 rows and 2 labels"),
        (Winnow(), [0, 1, 2], "Only binary"),
    ],
)
def test_a_mistaken_call_is_explained(model, y, message):
    with pytest.raises(InputError, match=message):
        model.fit(np.eye(3), y)


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "category"])
def test_pandas_labels_keep_their_type(dtype):
    y = pd.Series([True, False] if dtype == "boolean" else [2**60, 2**60 + 1], dtype=dtype)
    assert Perceptron().fit(np.eye(2), y).predict(np.eye(2)).tolist() == y.tolist()


def test_a_refused_batch_declares_nothing():
    model = Perceptron().partial_fit(np.eye(2), [0, 1])
    with pytest.raises(InputError, match="Label 2"):
        model.partial_fit(np.eye(2), [0, 2], classes=[0, 1])
    assert model.partial_fit(np.eye(2), [0, 2]).classes_.tolist() == [0, 1, 2]


def test_a_later_overflow_changes_nothing():
    model = Perceptron(eta0=1e300).partial_fit(np.zeros((2, 2)), [0, 1])
    with pytest.raises(InputError, match="overflowed"):
        model.partial_fit([[1e10, -1e10]], [2])
    assert (model.coef_.tolist(), model.classes_.tolist()) == ([[0, 0]], [0, 1])
    with pytest.raises(InputError, match="overflowed"):
        model.partial_fit([[1e10, -1e10]], [0])
    assert model.partial_fit([[1, 0]], [0]).coef_.tolist() == [[-1e300, 0]]


def interrupt_after_learning(monkeypatch):
    def learn_and_interrupt(*arguments, learn=loop.learn):
        counts = learn(*arguments)
        signal.raise_signal(signal.SIGINT)
        return counts

    monkeypatch.setattr(loop, "learn", learn_and_interrupt)


@pytest.mark.parametrize("name", ["decay-example", "voted"])
def test_ctrl_c_leaves_a_whole_model(name, monkeypatch):
    X, y = noisy_rows(7)
    model, before, after = make(name).fit(X, y), make(name).fit(X, y), make(name).fit(X, y).partial_fit(X, y)
    interrupt_after_learning(monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        model.fit(np.hstack([X, X]), y)
    assert_identical(model, before, X)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(X, y)
    assert_identical(model, after, X)


@pytest.mark.parametrize("n_classes", [2, 7])
def test_a_few_sparse_rows_meet_the_same_average(n_classes):
    X, y = noisy_rows(n_classes)
    X = sparse.hstack([sparse.csr_array((len(y), 3000)), sparse.csr_array(X)], format="csr")
    model = Perceptron(average=True).fit(X, y)
    np.testing.assert_array_equal(model.decision_function(X[:2]), model.decision_function(X)[:2])


def test_the_kernel_warns_of_rows_that_mislead_it(caplog):
    X, y = noisy_rows(2)
    KernelPerceptron().fit(np.float32(X), y)
    assert not caplog.text
    KernelPerceptron().fit(np.float32(X + 2000), y)
    assert "Centre the features" in caplog.text
    KernelPerceptron().partial_fit(X[:1], y[:1])
    assert "first batch of 1" in caplog.text


def test_a_parameter_set_later_is_checked():
    model = Perceptron().partial_fit([[1]], [1])
    model.margin = -1
    with pytest.raises(InputError, match="margin"):
        model.partial_fit([[1]], [1])


def test_given_and_drawn_first_weights():
    X, y = noisy_rows(7)
    start = np.random.default_rng(0).normal(size=(7, X.shape[1] + 1))
    model = make("decay-example").fit(X, y, coef_init=start[:, :-1], intercept_init=start[:, -1])
    assert_close(model.decision_function(X), plain.train(model, X, y, start=start).decision_function(X))
    drawn = Perceptron(init_scale=0.01, eta0=1e-30).fit(X, y)
    for values in (drawn.coef_, drawn.intercept_):
        assert 0.005 < np.abs(values).max() < 0.01


def test_early_stopping_keeps_the_best_epoch():
    X, y = noisy_rows(7, n_rows=400)
    data = {"X": X[:300], "y": y[:300], "X_val": X[300:], "y_val": y[300:]}
    curve = Perceptron(max_iter=30).fit(**data).history_["val_accuracy"]
    model = Perceptron(max_iter=30, n_iter_no_change=3).fit(**data)
    best = model.n_iter_ - 3
    assert len(curve) == 30 > model.n_iter_
    assert model.history_["val_accuracy"] == curve[: model.n_iter_]
    assert np.argmax(curve[: model.n_iter_]) + 1 == best
    np.testing.assert_array_equal(model.coef_, Perceptron(max_iter=best).fit(X[:300], y[:300]).coef_)
    assert Perceptron(n_iter_no_change=1).fit(X, y).n_iter_ == 10


def test_in_scikit_learn_tools_with_a_data_frame_and_text_labels():
    X, y = noisy_rows(3, n_rows=300, n_features=20)
    frame, labels = pd.DataFrame(X).add_prefix("x"), pd.Series(np.array(["ant", "bee", "größe"])[y])
    pipeline = make_pipeline(StandardScaler(), PassiveAggressive(average=True))
    search = GridSearchCV(pipeline, {"passiveaggressive__C": [0.01, 1]}, cv=3).fit(frame, labels)
    assert set(search.predict(frame)) == set(labels)
    assert cross_val_score(Perceptron(average=True), frame, labels).mean() > 0.5
    with pytest.raises(ValueError, match="same order"):
        Perceptron().fit(frame, labels).predict(frame.iloc[:, ::-1])


def test_every_order_is_equally_likely():
    orders = [tuple(shuffled(np.arange(3), seed, epoch)) for seed in range(60) for epoch in range(100)]
    counts = pd.Series(orders).value_counts()
    assert len(counts) == 6
    assert counts.between(900, 1100).all()


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_learns_at_every_grid_value(name):
    X, y = noisy_rows(2, n_features=10)
    for params in [{}] + [{key: value} for key, values in RECIPES[name].grid.items() for value in values]:
        assert make_learner(name, params, shared={"init_scale": 0.01}).fit(X, y).n_updates_ > 0


def test_a_second_run_compiles_nothing(tmp_path):
    program = (
        "import logging; logging.basicConfig(level='INFO'); import mistakebound;"
        "mistakebound.Perceptron().fit([[0], [1]], [0, 1])"
    )
    environment = {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": ":".join(sys.path)}
    first, second = (
        subprocess.run(
            [sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=True
        )
        for _ in range(2)
    )
    assert ("Compiling" in first.stderr, second.stderr) == (True, "")
