import itertools
from fractions import Fraction

import numpy as np
import pytest

from mistakebound.theory import separate, separate_formula
from mistakebound.theory.formula import TruthTable, truth_table
from mistakebound.theory.threshold import separate_table

SIXTEEN = [f"x{i}" for i in range(16)]


def verify(table, answer):
    if answer.separable:
        assert all(type(value) is int for value in [*answer.weights.values(), answer.bias])
        scores = table.points(np.arange(len(table.values))) @ list(answer.weights.values()) + answer.bias
        assert np.array_equal(scores > 0, table.values)
        return
    means = []
    for side, truth in ((answer.witness.positive, True), (answer.witness.negative, False)):
        assert sum(side.values()) == 1
        for point, weight in side.items():
            assert isinstance(weight, Fraction)
            assert weight > 0
            assert table.values[sum(bit << i for i, bit in enumerate(point))] == truth
        means.append(list(sum(np.array(point) * weight for point, weight in side.items())))
    assert means[0] == means[1]


def test_104_of_the_256_functions_of_three_variables_are_separable():
    corners, separable = list(itertools.product((0, 1), repeat=3)), 0
    for values in itertools.product((False, True), repeat=8):
        terms = [
            "&".join(name if bit else f"~{name}" for name, bit in zip("abc", corner, strict=True))
            for corner in itertools.compress(corners, values)
        ]
        formula = " | ".join(["a & b & c & 0", *terms])
        answer = separate_formula(formula)
        verify(truth_table(formula), answer)
        assert separate(corners, values).separable == answer.separable
        assert not answer.separable or max(map(abs, answer.weights.values())) <= 2
        separable += answer.separable
    assert separable == 104


def test_150_of_the_168_monotone_functions_of_four_variables_are_separable():
    """No variable has opposite effects in these, so every witness comes from the solver."""
    functions = [(False,), (True,)]
    for _ in range(4):
        functions = [f + g for f in functions for g in functions if all(np.less_equal(f, g))]
    tables = [TruthTable(tuple("abcd"), np.array(values)) for values in functions]
    answers = [separate_table(table) for table in tables]
    for table, answer in zip(tables, answers, strict=True):
        verify(table, answer)
    assert (len(answers), sum(answer.separable for answer in answers)) == (168, 150)


@pytest.mark.parametrize(
    ("formula", "separable"),
    [
        (" & ".join(SIXTEEN), True),
        (" ^ ".join(SIXTEEN), False),
        (" | ".join(f"{a} & ~{b}" for a, b in zip(SIXTEEN[::2], SIXTEEN[1::2], strict=True)), False),
        ("".join(f"{name} {'&|'[i % 2]} (" for i, name in enumerate(SIXTEEN)) + "0" + ")" * 16, True),
        ("a | ~a", True),
        ("a & ~a", True),
        ("1", True),
    ],
    ids=["and", "parity", "pairs", "fibonacci weights", "always", "never", "no variables"],
)
def test_wide_and_constant_formulas(formula, separable):
    answer = separate_formula(formula)
    assert answer.separable == separable
    verify(truth_table(formula), answer)


@pytest.mark.parametrize("seed", range(12))
def test_random_threshold_functions_and_their_unions(seed):
    rng, names = np.random.default_rng(seed), tuple(SIXTEEN[: 5 + seed])
    points = (np.arange(2 ** len(names))[:, None] >> np.arange(len(names))) & 1
    first, second = (points @ w > w.sum() / 2 for w in rng.random((2, len(names))))
    assert separate_table(TruthTable(names, first)).separable
    for table in (TruthTable(names, first), TruthTable(names, first | second)):
        verify(table, separate_table(table))
