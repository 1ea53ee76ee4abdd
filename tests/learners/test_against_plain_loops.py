"""Every rule × storage × class count × averaging equals its plain NumPy loop."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import plain
import pytest
from learner_table import STORAGES, assert_close, every_learner, make, noisy_rows
from sklearn import linear_model

from mistakebound import KernelPerceptron, PassiveAggressive, Perceptron, Winnow
from mistakebound.learners import linear


def check(model, X, y, storage="dense", weights=None, tolerance=1e-9):
    model.fit(STORAGES[storage](X), y, weights)
    oracle = plain.train(model, X, y, weights)
    assert model.history_ == oracle.history
    scores = model.decision_function(STORAGES[storage](X[::-1]))
    assert_close(scores, oracle.decision_function(X[::-1]), tolerance or 1e-9)
    if hasattr(model, "coef_"):
        assert_close(np.column_stack([model.coef_, model.intercept_]), oracle.weights, tolerance)


@every_learner
@pytest.mark.parametrize("storage", STORAGES)
def test_every_rule(name, n_classes, storage):
    X, y = noisy_rows(n_classes)
    weights = np.random.default_rng(1).choice([0, 0.5, 1, 2.5], len(y), p=[0.1, 0.3, 0.3, 0.3])
    weights[:n_classes] = 1
    model = make(name)
    for settings in [{"average": False}, {"average": True}] if hasattr(model, "average") else [{}]:
        check(model.set_params(**settings), X, y, storage)
        check(model, X, y, storage, weights)


@pytest.mark.parametrize("name", ["decay-example", "pa2", "arow", "rbf"])
@pytest.mark.parametrize("n_classes", [2, 7])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.uint8, 1e-9), (np.float32, 2e-4)])
def test_bytes_and_single_precision(name, n_classes, dtype, tolerance):
    X, y = noisy_rows(n_classes)
    X = np.clip(np.abs(X) * 90, 0, 255) if dtype == np.uint8 else X
    model = make(name, gamma="scale") if name == "rbf" else make(name)
    check(model, X.astype(dtype), y, tolerance=tolerance)
    if name != "rbf":
        assert model.coef_.dtype == (np.float32 if dtype == np.float32 else np.float64)


@pytest.mark.parametrize("n_classes", [2, 19])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_sparse_bytes_and_single_precision(n_classes, dtype):
    X, y = noisy_rows(n_classes)
    check(make("perceptron"), np.abs(X * 9).astype(np.uint8).astype(dtype), y, "csr", tolerance=0)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("n_classes", [2, 3, 5, 6, 11])
def test_whole_numbers_give_the_same_bits_at_any_width(storage, n_classes):
    """These are full of ties, and cover every remainder of a vector and of a tile."""
    random = np.random.default_rng(n_classes)
    for n_features in [*range(1, 19), 31, 32, 33, 63, 64, 65]:
        X = random.integers(-2, 3, (20 + n_features % 4, n_features)).astype(float)
        check(make("perceptron", average=True), X, np.arange(len(X)) % n_classes, storage, tolerance=0)


def test_a_pass_cut_into_short_calls(monkeypatch):
    monkeypatch.setattr(linear, "_WORK_PER_CALL", 5000)
    for name in ["decay-update", "decay-example", "voted"]:
        check(make(name), *noisy_rows(7))


@pytest.mark.parametrize("budget", [None, 3, 200])
@pytest.mark.parametrize("storage", STORAGES)
def test_kernel_across_blocks_with_repeated_rows(budget, storage):
    X, y = noisy_rows(3, n_rows=400, n_features=6)
    X, y = np.vstack([X, X[::2]]), np.append(y, y[::2])
    model = KernelPerceptron(budget=budget, margin=0.1, max_iter=2, shuffle=False)
    check(model, X, y, storage)
    assert model.support_vectors_.shape[0] == budget or budget is None


@pytest.mark.parametrize("name", ["voted", "rbf"])
def test_wide_sparse_support(name):
    X, y = noisy_rows(3, n_rows=40, n_features=600)
    check(make(name), X / 4, y, "csr")


def test_winnow_goes_past_the_range_of_floats_and_back():
    model = Winnow(eta0=1.0, fit_intercept=False).partial_fit([[2000, 1990, 1]], [1], classes=[0, 1])
    assert model.coef_[0, 0] / model.coef_[0, 1] == pytest.approx(np.exp(10))
    model.partial_fit([[1998, 1990, 0]], [0])
    assert_close(model.coef_[0], 2 * np.sinh([2, 0, 1]))


@pytest.mark.parametrize(
    ("ours", "settings"),
    [
        (Perceptron(eta0=0.5), {"loss": "perceptron", "learning_rate": "constant", "eta0": 0.5}),
        (
            Perceptron(average=True),
            {"loss": "perceptron", "learning_rate": "constant", "eta0": 1, "average": True},
        ),
        (PassiveAggressive(C=0.02, fit_intercept=False), {"learning_rate": "pa1", "eta0": 0.02}),
        (
            PassiveAggressive(C=0.02, variant="pa2", fit_intercept=False),
            {"learning_rate": "pa2", "eta0": 0.02},
        ),
    ],
)
def test_scikit_learn_agrees_where_it_runs_the_same_algorithm(ours, settings):
    X, y = noisy_rows(2)
    shared = {"max_iter": 10, "shuffle": False, "fit_intercept": ours.fit_intercept}
    if "pa1" in linear_model.SGDClassifier.__doc__ or "loss" in settings:
        theirs = linear_model.SGDClassifier(penalty=None, tol=None, **shared, **settings)
    else:  # Before scikit-learn 1.8
        loss = {"pa1": "hinge", "pa2": "squared_hinge"}[ours.variant]
        theirs = linear_model.PassiveAggressiveClassifier(C=ours.C, loss=loss, tol=None, **shared)
    assert_close(
        ours.set_params(**shared).fit(X, y).decision_function(X), theirs.fit(X, y).decision_function(X)
    )


def test_a_generic_processor_gives_the_same_results():
    """It has narrower vectors, a smaller tile and no fused multiply-add."""
    chosen = "(whole_numbers and 11) or (screened_bytes and 255) or (lanes_equal and shared0)"
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        Path(__file__).parent,
        "-k",
        chosen,
    ]
    run = subprocess.run(
        command, env=os.environ | {"NUMBA_CPU_NAME": "generic"}, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout
