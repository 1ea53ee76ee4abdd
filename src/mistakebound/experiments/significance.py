"""How far a test score can be trusted: confidence intervals, and the paired test of two learners."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from mistakebound.evaluation.metrics import METRICS, predicted_classes
from mistakebound.experiments.results import Interval, PairedTest

ALPHA = 0.05
JACKKNIFE_GROUPS = 50

# A learner's scores of the test rows: an array for each seed.
TestScores = Sequence[np.ndarray]


def wilson_interval(accuracy: float, examples: int) -> Interval:
    z = special.ndtri(1 - ALPHA / 2)
    centre = accuracy + z**2 / (2 * examples)
    reach = z * np.sqrt(accuracy * (1 - accuracy) / examples + z**2 / (4 * examples**2))
    return _within_unit(centre / (1 + z**2 / examples), reach / (1 + z**2 / examples))


def score_interval(metric: str, truth: np.ndarray, runs: TestScores) -> Interval:
    """Where the runs' mean score would lie on other test rows from the same source."""
    score = float(_scores(metric, truth, runs).mean())
    if metric == "accuracy":
        return wilson_interval(score, len(truth))
    variance, freedom = _jackknife(lambda rows: _scores(metric, truth, runs, rows).mean(), truth)
    if variance < 1e-24:  # A perfect score is not certain, but as uncertain as the rarest class's share.
        return wilson_interval(score, int(np.unique(truth, return_counts=True)[1].min()))
    return _within_unit(score, special.stdtrit(freedom, 1 - ALPHA / 2) * np.sqrt(variance))


def paired_test(metric: str, truth: np.ndarray, best: TestScores, runner_up: TestScores) -> PairedTest:
    """Test two learners on the same rows. With several seeds, their spread counts as noise too."""

    def differences(rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return _scores(metric, truth, best, rows) - _scores(metric, truth, runner_up, rows)

    by_seed = differences()
    if metric == "accuracy" and len(by_seed) == 1:
        method, p_value = "exact McNemar test", _mcnemar(truth, best[0], runner_up[0])
    else:
        by_rows = _jackknife(lambda rows: differences(rows).mean(), truth)
        method, p_value = "paired jackknife test", _t_test(by_seed, *by_rows)
    return PairedTest(
        method=method, difference=float(by_seed.mean()), p_value=p_value, significant=p_value < ALPHA
    )


def _scores(
    metric: str, truth: np.ndarray, runs: TestScores, rows: np.ndarray | slice = slice(None)
) -> np.ndarray:
    return np.array([METRICS[metric](truth[rows], scores[rows]) for scores in runs])


def _mcnemar(truth: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """Where just one of two equally good learners is right, it is a coin toss which."""
    first_right, second_right = predicted_classes(first) == truth, predicted_classes(second) == truth
    wins, losses = int(np.sum(first_right & ~second_right)), int(np.sum(second_right & ~first_right))
    return min(1.0, 2 * float(special.bdtr(min(wins, losses), wins + losses, 0.5)))


def _jackknife(statistic: Callable[[np.ndarray], float], truth: np.ndarray) -> tuple[float, int]:
    """The variance of a statistic of the rows and its degrees of freedom, by leaving out groups in turn."""
    count = min(JACKKNIFE_GROUPS, len(truth))
    groups = np.random.default_rng(0).permutation(len(truth)) % count
    values = np.array([statistic(groups != group) for group in range(count)] if count > 1 else [np.nan])
    if np.isnan(values).any():  # It rests on a single row, so nothing is known.
        return np.inf, 1
    return float((count - 1) * values.var()), count - 1


def _t_test(by_seed: np.ndarray, variance: float, freedom: float) -> float:
    """The chance of a mean difference this far from 0, given the rows' variance and the seeds'."""
    seeds = len(by_seed)
    seed_variance = by_seed.var(ddof=1) / seeds if seeds > 1 else 0.0
    if seed_variance > 0 and np.isfinite(variance):  # Welch and Satterthwaite's degrees of freedom
        freedom = (variance + seed_variance) ** 2 / (variance**2 / freedom + seed_variance**2 / (seeds - 1))
    error = np.sqrt(variance + seed_variance)
    if error == 0:
        return float(by_seed.mean() == 0)
    return 2 * float(special.stdtr(freedom, -abs(by_seed.mean()) / error))


def _within_unit(centre: float, reach: float) -> Interval:
    return float(max(0.0, centre - reach)), float(min(1.0, centre + reach))
