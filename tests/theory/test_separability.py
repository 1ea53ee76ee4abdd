from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import optimize, sparse
from sklearn.datasets import load_breast_cancer, load_svmlight_file

from mistakebound.errors import InputError
from mistakebound.theory import margins, separate
from mistakebound.theory.certificates import exact_weights, means_agree, separates
from mistakebound.theory.separability import UndecidedError


def verify(X, positive, answer):
    X, positive = X if sparse.issparse(X) else np.asarray(X, float), np.asarray(positive, bool)
    if answer.separable:
        assert np.array_equal(np.sign(X @ answer.weights + answer.bias), np.where(positive, 1, -1))
        return
    means = []
    for side, label in ((answer.witness.positive, True), (answer.witness.negative, False)):
        rows, weights = list(side), np.array(list(side.values()))
        assert (positive[rows] == label).all()
        assert weights.min() > 0
        assert weights.sum() == pytest.approx(1, abs=1e-13)
        means.append(weights @ X[rows])
    np.testing.assert_allclose(*means, atol=1e-13 * abs(X).max(), rtol=0)


@given(st.integers(0, 2**32 - 1), st.integers(1, 5), st.integers(2, 14))
def test_agrees_with_a_linear_program_whatever_the_units(seed, features, rows):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(-2, 3, (rows, features)), rng.random(rows) < 0.5
    Z = np.column_stack([X, np.ones(rows)]) * np.where(y, 1, -1)[:, None]
    expected = optimize.linprog(np.zeros(features + 1), -Z, -np.ones(rows), bounds=(None, None)).success
    moved = (X + rng.choice([0, 10**9], features)) * 2.0 ** rng.integers(-60, 60, features)
    for form in (X, sparse.csr_matrix(X), moved):
        answer = separate(form, y)
        assert answer.separable == expected
        assert answer.separable or answer.witness.exact
        verify(form, y, answer)


@pytest.mark.parametrize(
    ("X", "y", "separable"),
    [
        ([[-1], [0], [1e-13], [1]], [0, 0, 1, 1], True),
        ([[0], [1e15], [1e15 + 1], [2e15]], [0, 0, 1, 1], True),
        ([[0, 0], [1, 1 + 1e-12], [2, 2]], [1, 0, 1], True),
        ([[0], [1e-14], [1]], [1, 0, 1], False),
        ([[0], [0]], [0, 1], False),
    ],
)
def test_classes_that_all_but_touch(X, y, separable):
    answer = separate(X, y)
    assert answer.separable == separable
    verify(X, y, answer)


def test_says_so_when_floating_point_cannot_decide():
    """The search never magnifies a gap this small, so no rounding can help it."""
    with pytest.raises(InputError, match="cannot decide"):
        separate([[0], [5e-324], [1e-323], [1]], [0, 0, 1, 1])


def test_neighbouring_floats_get_an_exact_separator_or_no_answer():
    """Which of the two depends on how BLAS rounds."""
    points, sides = [0, 1, np.nextafter(1, 2), 2], None
    with suppress(UndecidedError):
        answer = separate([[x] for x in points], [0, 0, 1, 1])
        sides = [np.sign(Fraction(x) * Fraction(answer.weights[0]) + Fraction(answer.bias)) for x in points]
    assert sides in ([-1, -1, 1, 1], None)


def test_a_witness_that_holds_only_to_rounding_is_marked():
    assert Fraction(0.1) + Fraction(0.3) != 2 * Fraction(0.2)
    assert not separate([[0.1, 0.3], [0.2, 0.2], [0.3, 0.1]], [1, -1, 1]).witness.exact
    assert separate([[1, 3], [2, 2], [3, 1]], [1, -1, 1]).witness.exact


@pytest.mark.parametrize("seed", range(10))
def test_the_rounding_in_a_column_of_totals_separates_nothing(seed):
    rng = np.random.default_rng(seed)
    for _ in range(10):
        cents, y = rng.integers(0, 1000, (10, 4)), rng.random(10) < 0.5
        with_totals = np.column_stack([cents, cents.sum(axis=1), cents[:, :2].sum(axis=1)]) / 100
        assert separate(with_totals, y).separable == separate(cents, y).separable


def test_the_checks_refuse_wrong_answers():
    # Summed in floating point this score is 0.5; in truth it is −0.5.
    row = sparse.csr_array([[1e17, -1.0, -1e17]])
    assert row @ np.ones(3) + 0.5 > 0
    assert not separates(row, np.ones(1), np.ones(3), 0.5)
    points, signs = np.array([[0.0], [1.0], [3.0]]), np.array([1, -1, 1])
    assert exact_weights(points, signs) == [Fraction(2, 3), 1, Fraction(1, 3)]
    assert exact_weights(points, np.array([1, 1, -1])) is None
    assert means_agree(points, signs, np.array([2 / 3, 1, 1 / 3]))
    assert not means_agree(points + 1e15, signs, np.array([0.5, 1, 0.5]))


@pytest.mark.parametrize(("label", "positive"), [(1, True), (-1, False), (0, False), ("spam", True)])
def test_one_class_is_separable(label, positive):
    verify([[1], [2]], [positive] * 2, separate([[1], [2]], [label] * 2))


def test_one_bad_row_among_many_is_found():
    X = np.random.default_rng(0).normal(size=(20_000, 8))
    y = X.sum(axis=1) > 0.3
    assert separate(X, y).separable
    y[12_345] ^= True
    answer = separate(X, y)
    assert 12_345 in answer.witness.positive | answer.witness.negative
    verify(X, y, answer)


def test_wide_sparse_data():
    X = sparse.random_array((600, 2**18), density=3e-5, format="csr", random_state=np.random.default_rng(0))
    X = X[np.diff(X.indptr) > 0]
    y = np.arange(X.shape[0]) % 2 == 0
    assert separate(X, y).separable
    X, y = sparse.vstack([X, X[[0]] / 2, X[[0]] * 2], format="csr"), np.append(y, [False, False])
    answer = separate(X, y)
    assert not answer.separable
    verify(X, y, answer)


def test_a_problem_past_the_limit_is_refused(monkeypatch, caplog):
    caplog.set_level("INFO", "mistakebound")
    monkeypatch.setattr(margins, "MAX_SUPPORT", 5)
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="more than 5 rows"):
        separate(rng.normal(size=(100, 10)), rng.random(100) < 0.5)
    assert "may take a minute and end undecided" in caplog.text


def test_unscaled_breast_cancer_data_is_separable():
    X, y = load_breast_cancer(return_X_y=True)
    answer = separate(X, y)
    assert answer.separable
    verify(X, y, answer)


@pytest.mark.parametrize("name", ["a1a", "heart_scale"])
def test_real_files_are_not_separable_even_without_repeated_rows(samples_folder, name):
    X, y = load_svmlight_file(samples_folder / name)
    X, first = np.unique(X.toarray(), axis=0, return_index=True)
    answer = separate(X, y[first])
    assert answer.witness.exact
    verify(X, y[first] > 0, answer)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1], [2], [3]], [0, 1, 2], "3 classes"),
        ([[1], [np.nan]], [0, 1], r"X\[1, 0\] is nan"),
        ([[1], [2]], [0, np.nan], "none missing"),
        ([[1], [2]], [0], "2 rows but y has 1"),
        ([1, 2], [0, 1], "shape"),
        ([["a"], ["b"]], [0, 1], "numbers"),
        (np.empty((0, 2)), [], "must be a row"),
    ],
)
def test_bad_input(X, y, message):
    with pytest.raises(InputError, match=message):
        separate(X, y)
