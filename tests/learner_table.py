"""The learners that the common suites run over, and data without ties. A new learner adds a row here."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import mistakebound
from mistakebound import AROW, KernelPerceptron, PassiveAggressive, Perceptron, VotedPerceptron, Winnow
from mistakebound.learners.learner import Learner
from mistakebound.learners.parameters import (
    AROWRegressorParameters,
    PassiveAggressiveRegressorParameters,
    as_dict,
    checked,
)
from mistakebound.learners.recipes import RECIPES, parameters_of

LEARNERS = {
    "perceptron": Perceptron(),
    "decay-update": Perceptron(eta0=0.7, decay="update", margin=0.3),
    "decay-example": Perceptron(decay="example", average=True),
    "decay-epoch": Perceptron(decay="epoch", fit_intercept=False),
    "pa1": PassiveAggressive(C=0.05),
    "pa2": PassiveAggressive(C=0.3, variant="pa2", margin=2.0, average=True),
    "pa-on-mistakes": PassiveAggressive(C=np.inf, update_on="mistake", fit_intercept=False),
    "arow": AROW(r=2.0, average=True),
    "winnow": Winnow(eta0=0.1),
    "voted": VotedPerceptron(),
    "rbf": KernelPerceptron(gamma=0.05, margin=0.2),
    "poly-budget": KernelPerceptron("poly", gamma=0.1, degree=2, budget=25),
}

REGRESSORS = {
    "pa1": PassiveAggressiveRegressorParameters(C=0.2, epsilon=1.5),
    "pa2": PassiveAggressiveRegressorParameters(C=0.03, variant="pa2", average=True, fit_intercept=False),
    "arow": AROWRegressorParameters(r=2.0, average=True),
    "arow-floor": AROWRegressorParameters(r=0.5, epsilon=1.0, min_variance=0.6),
}

every_regressor = pytest.mark.parametrize("name", REGRESSORS)
every_learner = pytest.mark.parametrize(
    ("name", "n_classes"),
    [(name, n) for name in LEARNERS for n in (2, 7) if n == 2 or name != "winnow"],
)


def make(name, **params):
    return clone(LEARNERS[name]).set_params(**{"max_iter": 3, "shuffle": False} | params)


def make_learner(name, params=None, shared=None):
    """The estimator that a recipe names."""
    return getattr(mistakebound, RECIPES[name].kind)(**as_dict(parameters_of(name, params, shared=shared)))


def started(estimator, n_classes, n_features):
    """A plain `Learner` with the estimator's parameters."""
    return Learner.new(checked(estimator), n_classes, n_features)


def noisy_rows(n_classes, n_rows=123, n_features=43, seed=0):
    """Sizes that fill no tile or vector evenly, and values whose sums do not tie."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_features)) * (random.random((n_rows, n_features)) < 0.7)
    y = (X @ random.normal(size=(n_features, n_classes)) + random.normal(0, 3, (n_rows, n_classes))).argmax(1)
    y[:n_classes] = np.arange(n_classes)
    return X, y


def noisy_numbers(n_rows=123, n_features=43, seed=0):
    X, _ = noisy_rows(2, n_rows, n_features, seed)
    random = np.random.default_rng(seed + 1)
    return X, 3 + X @ random.normal(size=n_features) + random.normal(size=n_rows)


STORAGES = {"dense": np.asarray, "csr": sparse.csr_array}


def assert_close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * np.abs(expected).max())


def assert_identical(model, other, X):
    np.testing.assert_array_equal(model.decision_function(X), other.decision_function(X))
    assert (model.history_, model.n_updates_) == (other.history_, other.n_updates_)
