import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import optimize, sparse

import mistakebound
from mistakebound.errors import InputError
from mistakebound.theory import mistake_bound
from mistakebound.theory.disjunctions import perceptron_bound, winnow_bound, winnow_rate

seeds = st.integers(0, 2**32 - 1)


def signed(X, y, intercept=True):
    return (np.column_stack([X, np.ones(len(X))]) if intercept else X) * y[:, None]


def plain_mistakes(Z, epochs):
    w, mistakes = np.zeros(Z.shape[1]), 0
    for z in np.tile(Z, (epochs, 1)):
        if w @ z <= 0:
            w, mistakes = w + z, mistakes + 1
    return mistakes


def cruel_order(Z, steps):
    """Rows in the order of an adversary that always shows the mistake that teaches least."""
    w, order = np.zeros(Z.shape[1]), []
    while len(order) < steps and (wrong := np.flatnonzero(Z @ w <= 0)).size:
        order.append(wrong[(Z[wrong] @ w).argmax()])
        w += Z[order[-1]]
    return order


def separable_data(seed, intercept):
    rng = np.random.default_rng(seed)
    X = rng.integers(-5, 6, (30, rng.integers(1, 6))).astype(float)
    X[:, 0] = 2 * X[:, 0] + 1
    scores = X @ np.append(1, 2 * rng.integers(-2, 3, X.shape[1] - 1)) + 2 * intercept
    return X, np.sign(scores)


@given(seeds, st.booleans())
def test_novikoffs_bound_holds_in_random_and_adversarial_orders(seed, intercept):
    X, y = separable_data(seed, intercept)
    found, Z = mistake_bound(X, y, fit_intercept=intercept), signed(X, y, intercept)
    assert found.separable
    assert found.radius == pytest.approx(np.linalg.norm(Z, axis=1).max())
    assert math.hypot(*found.weights, found.bias) == pytest.approx(1)
    assert found.margin == pytest.approx((y * (X @ found.weights + found.bias)).min())
    assert found.bound == pytest.approx((found.radius / found.margin) ** 2)
    assert found.mistakes == plain_mistakes(Z, found.epochs) <= found.bound
    assert found.converged
    assert len(cruel_order(Z, found.bound + 1)) <= found.bound


@given(seeds, st.booleans(), st.integers(1, 4), st.booleans())
def test_the_hinge_bound_holds_in_random_and_adversarial_orders(seed, intercept, epochs, cruel):
    X, y = separable_data(seed, intercept)
    X, y = np.vstack([X, X[:2]]), np.append(y, -y[:2])
    if cruel:
        order = [*cruel_order(signed(X, y, intercept), 60), 0, -2]
        X, y = X[order], y[order]
    found = mistake_bound(sparse.csr_array(X), y, epochs=epochs, fit_intercept=intercept)
    loss = epochs * np.maximum(0, 1 - y * (X @ found.weights + found.bias)).sum()
    reach = found.radius * math.hypot(*found.weights, found.bias)
    assert (found.separable, found.margin, found.epochs) == (False, None, epochs)
    assert found.bound == pytest.approx(loss + reach * math.sqrt(found.bound))
    assert found.mistakes == plain_mistakes(signed(X, y, intercept), epochs) <= found.bound


def test_the_margin_is_the_widest_there_is():
    X = np.random.default_rng(0).normal(size=(3000, 3))
    X = X[abs(X.sum(axis=1) - 1) > 0.1]
    y = np.sign(X.sum(axis=1) - 1)
    constraint = optimize.LinearConstraint(signed(X, y), lb=1)
    best = optimize.minimize(lambda w: w @ w, [10, 10, 10, -10], method="SLSQP", constraints=constraint)
    assert mistake_bound(X, y).margin == pytest.approx(best.fun**-0.5, rel=1e-5)


def test_the_hinge_bound_is_far_below_the_trivial_one_on_nearly_separable_data():
    X = np.random.default_rng(0).normal(size=(2000, 2)) + np.resize([3, -3], 2000)[:, None]
    y = np.resize([1, -1], 2000)
    y[:10] *= -1
    assert mistake_bound(X, y).bound < 150


@pytest.mark.parametrize("size", [1, 2, 3, 7, 50, 1200])
def test_orthogonal_rows_meet_the_bound_exactly(size):
    found = mistake_bound(sparse.eye_array(size), np.resize([1, -1], size), fit_intercept=False)
    assert found.mistakes == size <= found.bound < size * (1 + 1e-9)


def test_separability_without_an_intercept_is_through_the_origin():
    assert mistake_bound([[1], [2]], [-1, 1]).separable
    assert not mistake_bound([[1], [2]], [-1, 1], fit_intercept=False).separable
    with pytest.raises(InputError, match="Every row is zero"):
        mistake_bound([[0], [0]], [-1, 1], fit_intercept=False)


def test_a_run_that_is_cut_short_says_so():
    found = mistake_bound([[100], [101]], [-1, 1], epochs=3)
    assert (found.separable, found.epochs, found.converged) == (True, 3, False)


def test_undecided_data_still_gets_a_true_bound(caplog):
    found = mistake_bound([[0], [5e-324], [1e-323], [1]], [0, 0, 1, 1])
    assert found.separable is None
    assert found.mistakes <= found.bound
    assert "cannot decide" in caplog.text


def disjunction_mistakes(model, rng, features, relevant, cruel):
    """The adversary draws many rows each round, and shows the one that the model gets least wrong."""
    rounds = (300, 40) if cruel else (1, 1000)
    model.partial_fit(np.zeros((1, features)), [-1], classes=[-1, 1])
    for _ in range(rounds[0]):
        X = (rng.random((rounds[1], features)) < rng.random()).astype(float)
        X[:, :relevant] = rng.random((len(X), relevant)) < 0.5 / relevant
        y = np.where(X[:, :relevant].any(axis=1), 1, -1)
        if cruel:
            gaps = y * model.decision_function(X)
            chosen = [np.where(gaps <= 0, gaps, -np.inf).argmax()]
            X, y = X[chosen], y[chosen]
        model.partial_fit(X, y)
    return model.n_updates_


@pytest.mark.parametrize("cruel", [False, True])
@pytest.mark.parametrize(("features", "relevant"), [(4, 1), (64, 1), (500, 1), (20, 2), (200, 2)])
def test_disjunctions_bounds_hold_in_random_and_adversarial_orders(features, relevant, cruel):
    rng, eta0 = np.random.default_rng(features), winnow_rate(relevant)
    winnow = disjunction_mistakes(mistakebound.Winnow(eta0=eta0), rng, features, relevant, cruel)
    perceptron = disjunction_mistakes(mistakebound.Perceptron(), rng, features, relevant, cruel)
    assert 1 < winnow <= winnow_bound(features, relevant, eta0)
    assert 1 < perceptron <= perceptron_bound(features, relevant)


@given(seeds, st.integers(3, 200), st.integers(1, 3), st.floats(0.1, 1.9))
def test_winnows_bound_holds_at_any_rate_that_it_covers(seed, features, relevant, multiple):
    eta0 = multiple * winnow_rate(relevant)
    model, rng = mistakebound.Winnow(eta0=eta0), np.random.default_rng(seed)
    bound = winnow_bound(features, relevant, eta0)
    assert disjunction_mistakes(model, rng, features, relevant, cruel=False) <= bound < math.inf


@given(st.integers(1, 10**6), st.integers(1, 100))
def test_winnows_bound_is_logarithmic_at_its_best_rate(n, k):
    assert winnow_bound(n, k, winnow_rate(k)) <= 2 * (2 * k + 1) ** 2 * math.log(2 * n + 2)
    assert winnow_bound(n, k, 3.0) == math.inf
