import copy
import math

import pytest
from hypothesis import given, strategies as st

from mistakebound.errors import InputError
from mistakebound.theory import SquareLearner

BOUNDS = {"grow": 79, "halve": 6}
coordinates = st.integers(-85, 85) | st.floats(-85, 85)


def label_of(side, x):
    return 1 if abs(x[0]) <= side and abs(x[1]) <= side else -1


@pytest.mark.parametrize("strategy", BOUNDS)
@given(side=st.integers(1, 80), points=st.lists(st.tuples(coordinates, coordinates), min_size=20))
def test_the_guess_moves_just_on_mistakes_and_fits_all_that_was_seen(strategy, side, points):
    learner, wrong = SquareLearner(strategy=strategy), 0
    for x in points:
        guess, mistake = learner.guess, learner.predict(x) != label_of(side, x)
        learner.update(x, label_of(side, x))
        assert (learner.guess != guess) == mistake
        wrong += mistake
    assert wrong == learner.mistakes <= BOUNDS[strategy]
    assert all(learner.predict(x) == label_of(side, x) for x in points)


def test_grow_moves_to_the_nearest_square_that_fits():
    learner = SquareLearner(strategy="grow")
    assert learner.guess == 1
    learner.update((3, -7.2), 1)
    assert learner.guess == 8


@pytest.mark.parametrize("strategy", BOUNDS)
def test_the_adversary_forces_the_worst_case_with_labels_that_a_square_fits(strategy):
    assert SquareLearner(strategy=strategy).bound() == BOUNDS[strategy]
    for size in range(1, 130):
        learner = SquareLearner(size, strategy)
        for x, label in learner.adversary():
            assert label == label_of(size, x)
            learner.update(x, label)
        assert learner.mistakes == (size - 1 if strategy == "grow" else math.floor(math.log2(size)))


def test_no_sequence_of_mistakes_of_either_sign_beats_halving():
    def longest(learner):
        lengths = [learner.mistakes]
        for reach in range(82):
            after = copy.copy(learner)
            try:
                after.update((0, reach), -learner.predict((0, reach)))
            except InputError:
                continue
            if (state := tuple(vars(after).values())) not in seen:
                seen.add(state)
                lengths.append(longest(after))
        return max(lengths)

    seen = set()
    assert longest(SquareLearner()) == 6


@pytest.mark.parametrize("strategy", BOUNDS)
@pytest.mark.parametrize(
    "examples",
    [[((81, 0), 1)], [((1, 1), -1)], [((9, 0), 1), ((0, 9), -1)], [((60, 0), -1), ((0, -70), 1)]],
)
def test_labels_that_no_square_fits(strategy, examples):
    learner = SquareLearner(strategy=strategy)
    for x, label in examples[:-1]:
        learner.update(x, label)
    before = dict(vars(learner))
    with pytest.raises(InputError, match="No square fits"):
        learner.update(*examples[-1])
    assert vars(learner) == before


def test_bad_input():
    for x in ((1,), (1, 2, 3), (math.nan, 0), (0, math.inf), None):
        with pytest.raises(InputError, match="two finite numbers"):
            SquareLearner().predict(x)
    with pytest.raises(InputError, match="strategy"):
        SquareLearner(strategy="shrink")
    with pytest.raises(InputError, match="size"):
        SquareLearner(0)
