"""Intervals and paired tests, against SciPy's and by simulation."""

import numpy as np
import pytest
from scipy import stats

from mistakebound.experiments.significance import error_interval, paired_test, score_interval, wilson_interval
from mistakebound.tasks.classify.metrics import METRICS
from mistakebound.tasks.task import Metric


def named(name):
    return Metric(name, name, METRICS[name], METRICS[name])


def noisy_scores(rng, truth, skill=1.0):
    return skill * (2 * truth - 1) + rng.normal(size=len(truth))


@pytest.mark.parametrize(("right", "examples"), [(0, 10), (10, 10), (7, 9), (1290, 1382)])
def test_wilson_interval_equals_scipys(right, examples):
    expected = stats.binomtest(right, examples).proportion_ci(method="wilson")
    assert wilson_interval(right / examples, examples) == pytest.approx(tuple(expected), abs=1e-12)


def test_mcnemar_is_a_binomial_test_of_the_rows_where_just_one_is_right():
    first = np.repeat([1.0, -1.0, 1.0, -1.0], [15, 5, 70, 10])
    second = np.repeat([-1.0, 1.0, 1.0, -1.0], [15, 5, 70, 10])
    test = paired_test(named("accuracy"), np.ones(100, dtype=int), [first], [second])
    assert test.p_value == pytest.approx(stats.binomtest(15, 20).pvalue)
    assert (test.method, test.significant) == ("exact McNemar test", True)
    assert test.difference == pytest.approx(0.1)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("seeds", [1, 3])
def test_twins_do_not_differ_and_a_clear_lead_does(metric, seeds):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=300)
    good, poor = ([noisy_scores(rng, truth, skill) for _ in range(seeds)] for skill in (1.5, 0.3))
    assert paired_test(named(metric), truth, good, good).p_value == 1
    assert paired_test(named(metric), truth, good, poor).significant


def test_a_lead_that_one_seed_makes_is_noise():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=5000)
    steady = [noisy_scores(rng, truth) for _ in range(3)]
    erratic = [noisy_scores(rng, truth, skill) for skill in (1.0, 0.2, 1.0)]
    test = paired_test(named("accuracy"), truth, steady, erratic)
    assert test.difference > 0.05
    assert not test.significant


@pytest.mark.parametrize("metric", ["balanced-accuracy", "f1", "auc"])
def test_an_interval_is_as_wide_as_the_scores_really_spread(metric):
    rng = np.random.default_rng(0)
    truths = (rng.random((300, 1000)) < 0.2).astype(int)
    samples = [(truth, noisy_scores(rng, truth)) for truth in truths]
    spread = np.std([METRICS[metric](*sample) for sample in samples])
    widths = [np.ptp(score_interval(named(metric), truth, [scores])) for truth, scores in samples[:5]]
    assert np.mean(widths) == pytest.approx(2 * 1.96 * spread, rel=0.2)


def test_a_perfect_score_on_few_rows_is_uncertain():
    truth = np.repeat([0, 1], [95, 5])
    low, high = score_interval(named("f1"), truth, [truth - 0.5])
    assert (low < 0.7, high) == (True, 1)


@pytest.mark.parametrize("metric", ["balanced-accuracy", "f1", "auc"])
@pytest.mark.parametrize("skill", [0.5, 1.5])
def test_intervals_cover_the_true_score_with_ten_positives_in_500_rows(metric, skill):
    rng = np.random.default_rng(0)
    population = (rng.random(400_000) < 0.02).astype(int)
    scores = noisy_scores(rng, population, skill)
    true = METRICS[metric](population, scores)
    samples = zip(np.split(population, 800), np.split(scores, 800), strict=True)
    low, high = np.transpose([score_interval(named(metric), truth, [some]) for truth, some in samples])
    assert 0.93 <= np.mean((low <= true) & (true <= high)) <= 0.99


def test_an_auc_that_rests_on_one_row_proves_nothing():
    truth, scores = np.array([0, 0, 0, 1]), np.arange(4.0)
    assert score_interval(named("auc"), truth, [scores])[0] < 0.5
    assert paired_test(named("auc"), truth, [scores], [-scores]).p_value == 1


@pytest.mark.parametrize(("metric", "true"), [("rmse", 2**0.5), ("mae", 1), ("r2", 1 - 2 / 9)])
def test_intervals_cover_the_true_size_of_long_tailed_errors(metric, true):
    rng = np.random.default_rng(0)
    truths = 3 * rng.normal(size=(300, 80))
    low, high = np.transpose([error_interval(metric, y, y + rng.laplace(size=80)) for y in truths])
    assert 0.91 <= np.mean((low <= true) & (true <= high)) <= 0.98


def test_copies_of_test_rows_add_no_certainty():
    rng = np.random.default_rng(0)
    truth, copied = rng.integers(2, size=200), np.tile(np.arange(200), 9)
    scores, other = noisy_scores(rng, truth), noisy_scores(rng, truth, 0.9)
    once = score_interval(named("accuracy"), truth, [scores])
    often = score_interval(named("accuracy"), truth[copied], [scores[copied]], copied)
    assert 0.9 < np.ptp(often) / np.ptp(once) < 1.4  # It would be a third for independent rows.
    once = error_interval("rmse", other, scores)
    assert error_interval("rmse", other[copied], scores[copied], copied) == pytest.approx(once)
    first, second = (np.repeat([sign, -sign, 1.0], [14, 8, 178]) for sign in (1.0, -1.0))
    pair = np.ones(len(copied), int), [first[copied]], [second[copied]]
    assert paired_test(named("accuracy"), *pair).significant
    assert not paired_test(named("accuracy"), *pair, copied).significant
