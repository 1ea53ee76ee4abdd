import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, strategies as st

from mistakebound.errors import InputError
from mistakebound.theory import Halving, WeightedMajority

seeds = st.integers(0, 2**32 - 1)
panels = st.integers(1, 300).flatmap(lambda n: st.tuples(st.just(n), st.integers(1, n)))


@given(seeds, panels)
def test_halving_keeps_its_bound_on_random_advice(seed, panel):
    (experts, perfect), rng = panel, np.random.default_rng(seed)
    learner, wrong = Halving(experts), 0
    for label in rng.choice([-1, 1], 30):
        advice = np.where(rng.random(experts) < rng.random(), label, -label)
        advice[:perfect] = label
        wrong += learner.predict(advice) != label
        learner.update(advice, label)
    assert wrong == learner.mistakes <= math.log2(experts / perfect)


@given(panels)
def test_the_adversary_forces_halvings_bound_and_spares_the_perfect_experts(panel):
    experts, perfect = panel
    learner, flawless = Halving(experts), np.ones(experts, bool)
    for advice, label in learner.adversary(n_perfect=perfect):
        learner.update(advice, label)
        flawless &= advice == label
    assert flawless.sum() >= perfect
    assert learner.mistakes == learner.bound(n_perfect=perfect) == math.floor(math.log2(experts / perfect))


def test_halving_says_when_no_expert_is_left_and_loses_nothing():
    learner = Halving(2)
    learner.update([1, -1], 1)
    with pytest.raises(InputError, match="No expert is left"):
        learner.update([1, -1], -1)
    assert (learner.survivors.tolist(), learner.mistakes) == ([0], 0)


@given(seeds, st.integers(1, 20), st.floats(0.001, 0.999), st.sampled_from(["noisy", "contrary", "cruel"]))
def test_weighted_majority_keeps_its_bound_after_every_round(seed, experts, beta, sequence):
    rng, learner = np.random.default_rng(seed), WeightedMajority(experts, beta)
    errors, wrong = np.zeros(experts), 0
    for _ in range(100):
        advice = rng.choice([-1, 1], experts)
        label = {
            "noisy": advice[0] if rng.random() < 0.9 else -advice[0],
            "contrary": -learner.predict(advice),
            "cruel": -advice[errors.argmin()],
        }[sequence]
        wrong += learner.predict(advice) != label
        errors += advice != label
        learner.update(advice, label)
        bound = (math.log(experts) + errors.min() * math.log(1 / beta)) / math.log(2 / (1 + beta))
        assert learner.bound() == pytest.approx(bound)
        assert wrong == learner.mistakes <= bound


def test_weighted_majority_votes_as_exact_weights_do():
    rng, learner, weights = np.random.default_rng(0), WeightedMajority(7), np.full(7, Fraction(1))
    for advice, label in zip(rng.choice([-1, 1], (300, 7)), rng.choice([-1, 1], 300), strict=True):
        assert learner.predict(advice) == (1 if weights @ advice.astype(object) >= 0 else -1)
        learner.update(advice, label)
        weights[advice != label] /= 2


def test_a_million_rounds_do_not_underflow_and_a_trailing_expert_recovers():
    learner, advice = WeightedMajority(2), np.array([1, -1])
    with np.errstate(all="raise"):
        for label, rounds in ((1, 499_999), (-1, 500_001)):
            for _ in range(rounds):
                learner.update(advice, label)
    assert learner.predict(advice) == -1
    assert learner.mistakes == 500_000 <= learner.bound()


@pytest.mark.parametrize("kind", [Halving, WeightedMajority])
def test_bad_input(kind):
    for advice, label, message in (([1, 0], 1, "advice"), ([1], 1, "2 experts"), ([1, 1], 0, "label")):
        with pytest.raises(InputError, match=message):
            kind(2).update(advice, label)
    for count in (0, 2.5, 10**12):
        with pytest.raises(InputError, match="n_experts"):
            kind(count)


@pytest.mark.parametrize("beta", [0, 1, math.nan])
def test_beta_lies_between_0_and_1(beta):
    with pytest.raises(InputError, match="beta"):
        WeightedMajority(2, beta)
