"""How far a test score can be trusted: confidence intervals, and the paired test of two learners.

Test rows may come in `clusters` that are not independent: copies of one row, or a stretch of time. Each row
then has its cluster's number, from 0.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy import special

from mistakebound.experiments.results import Interval, PairedTest
from mistakebound.tasks.classify.calibration import gaps
from mistakebound.tasks.classify.metrics import auc, predicted_classes
from mistakebound.tasks.task import Metric

ALPHA = 0.05
Z = special.ndtri(1 - ALPHA / 2)
JACKKNIFE_GROUPS = 50
BOOTSTRAP_GROUPS, RESAMPLES = 500, 2000

# A learner's scores of the test rows: an array for each seed.
TestScores = Sequence[np.ndarray]


def wilson_interval(accuracy: float, examples: int) -> Interval:
    centre = accuracy + Z**2 / (2 * examples)
    reach = Z * np.sqrt(accuracy * (1 - accuracy) / examples + Z**2 / (4 * examples**2))
    return _within_unit(centre / (1 + Z**2 / examples), reach / (1 + Z**2 / examples))


def score_interval(
    metric: Metric, truth: np.ndarray, runs: TestScores, clusters: np.ndarray | None = None, f1_code: int = 1
) -> Interval:
    """Where the runs' mean score would lie on other test rows from the same source.

    It is built from an interval for each class. The jackknife alone would see only the errors that these
    rows happen to show, and a rare class may show none.
    """
    score = float(_scores(metric, truth, runs).mean())
    if metric.name == "accuracy":
        low, high = wilson_interval(score, len(truth))
    else:
        by_class: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
            "balanced-accuracy": _recalls,
            "f1": partial(_f1s, code=f1_code),
            "auc": _areas,
        }
        down, up = np.mean([_reach_of_mean(*by_class[metric.name](truth, each)) for each in runs], axis=0)
        low, high = score - down, score + up
    errors_count_twice = runs[0].ndim > 1 and metric.name in ("f1", "auc")  # each against two classes
    if errors_count_twice or clusters is not None:
        variance, freedom = _jackknife(
            lambda rows: _scores(metric, truth, runs, rows).mean(), truth, clusters
        )
        reach = special.stdtrit(freedom, 1 - ALPHA / 2) * np.sqrt(variance)
        low, high = min(low, score - reach), max(high, score + reach)
    return float(max(0.0, low)), float(min(1.0, high))


def error_interval(
    metric: str, truth: np.ndarray, predicted: np.ndarray, clusters: np.ndarray | None = None
) -> Interval:
    """Where the RMSE, MAE or R² of these predictions would lie on other test rows from the same source."""
    errors, rows = predicted - truth, np.ones(len(truth))
    unit = float(np.abs(errors).max()) or 1.0  # so that no square overflows
    errors, groups = errors / unit, _groups(len(truth), clusters, BOOTSTRAP_GROUPS)
    if metric == "r2":
        low, high = _ratio_interval(errors**2, ((truth - truth.mean()) / unit) ** 2, groups)
        return 1 - high, 1 - low
    power = 2 if metric == "rmse" else 1
    low, high = _ratio_interval(np.abs(errors) ** power, rows, groups)
    return unit * low ** (1 / power), unit * high ** (1 / power)


def _ratio_interval(losses: np.ndarray, sizes: np.ndarray, groups: np.ndarray) -> Interval:
    """The studentised bootstrap's, for the ratio of two sums.

    A few large errors make up most of a sum of squares. A symmetric interval would too often end too low.
    """

    def ratio_and_error(loss: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ratio = loss.sum(axis=1) / size.sum(axis=1)
        return ratio, np.linalg.norm(loss - ratio[:, None] * size, axis=1) / size.sum(axis=1)

    losses, sizes = np.bincount(groups, losses), np.bincount(groups, sizes)
    if len(losses) < 2 or not sizes.any():
        return 0.0, np.inf
    drawn = np.random.default_rng(0).integers(len(losses), size=(RESAMPLES, len(losses)))
    with np.errstate(divide="ignore", invalid="ignore"):
        (ratio,), (error,) = ratio_and_error(losses[None], sizes[None])
        ratios, errors = ratio_and_error(losses[drawn], sizes[drawn])
        t = (ratios - ratio) / errors
    if not np.isfinite(t).any():  # All the losses are equal.
        return float(ratio), float(ratio)
    below, above = np.quantile(t[np.isfinite(t)], [ALPHA / 2, 1 - ALPHA / 2])
    return float(np.clip(ratio - above * error, 0, ratio)), float(max(ratio, ratio - below * error))


def _reach_of_mean(low: np.ndarray, value: np.ndarray, high: np.ndarray) -> np.ndarray:
    """How far a mean's interval reaches down and up, given those of its terms (Zou and Donner's MOVER)."""
    return np.linalg.norm([value - low, high - value], axis=1) / len(value)


def _shares(hits: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Agresti and Coull's lower limits, the shares and the upper limits. Wilson's are too short near 1."""
    centre = (hits + Z**2 / 2) / (rows + Z**2)
    reach = Z * np.sqrt(centre * (1 - centre) / (rows + Z**2))
    return np.clip([centre - reach, hits / rows, centre + reach], 0, 1)


def _recalls(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    rows = np.bincount(truth)
    return _shares(np.bincount(truth, predicted_classes(scores) == truth)[rows > 0], rows[rows > 0])


def _f1s(truth: np.ndarray, scores: np.ndarray, code: int) -> np.ndarray:
    """F1 is 2J / (1 + J), where J is the share of hits among the rows that have or are given the class."""
    predicted = predicted_classes(scores)
    classes = [code] if scores.ndim == 1 else np.union1d(truth, predicted)
    counts = [
        (np.sum((truth == k) & (predicted == k)), np.sum((truth == k) | (predicted == k))) for k in classes
    ]
    hits, rows = np.transpose(counts)
    shares = _shares(hits, np.maximum(rows, 1))
    return 2 * shares / (1 + shares)


def _areas(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Newcombe's limits: the areas within chance of the one seen, by Hanley and McNeil's variance."""
    classes = [1] if scores.ndim == 1 else np.unique(truth)
    leads, areas = gaps(scores), np.linspace(0, 1, 20_001)
    spread = 1 + (len(truth) / 2 - 1) * ((1 - areas) / (2 - areas) + areas / (1 + areas))
    found = []
    for k in classes:
        member = truth == k
        if member.all() or not member.any():
            return np.array([[0.0], [0.5], [1.0]])
        seen = auc(member.astype(int), leads[:, k if scores.ndim > 1 else 0])
        variance = areas * (1 - areas) * spread / (member.sum() * (~member).sum())
        within = np.append(areas[(areas - seen) ** 2 <= Z**2 * variance], seen)
        found.append((within.min(), seen, within.max()))
    return np.transpose(found)


def paired_test(
    metric: Metric,
    truth: np.ndarray,
    best: TestScores,
    runner_up: TestScores,
    clusters: np.ndarray | None = None,
) -> PairedTest:
    """Test two learners on the same rows. With several seeds, their spread counts as noise too."""

    def differences(rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return _scores(metric, truth, best, rows) - _scores(metric, truth, runner_up, rows)

    by_seed = differences()
    if metric.name == "accuracy" and len(by_seed) == 1 and clusters is None:
        method, p_value = "exact McNemar test", _mcnemar(truth, best[0], runner_up[0])
    else:
        by_rows = _jackknife(lambda rows: differences(rows).mean(), truth, clusters)
        method, p_value = "paired jackknife test", _t_test(by_seed, *by_rows)
    return PairedTest(
        method=method, difference=float(by_seed.mean()), p_value=p_value, significant=p_value < ALPHA
    )


def _scores(
    metric: Metric, truth: np.ndarray, runs: TestScores, rows: np.ndarray | slice = slice(None)
) -> np.ndarray:
    return np.array([metric.score(truth[rows], scores[rows]) for scores in runs])


def _mcnemar(truth: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """Where just one of two equally good learners is right, it is a coin toss which."""
    first_right, second_right = predicted_classes(first) == truth, predicted_classes(second) == truth
    wins, losses = int(np.sum(first_right & ~second_right)), int(np.sum(second_right & ~first_right))
    return min(1.0, 2 * float(special.bdtr(min(wins, losses), wins + losses, 0.5)))


def _groups(rows: int, clusters: np.ndarray | None, most: int) -> np.ndarray:
    """Each row's group, of at `most` so many random ones. A cluster is never divided."""
    clusters = np.arange(rows) if clusters is None else clusters
    return (np.random.default_rng(0).permutation(clusters.max() + 1) % most)[clusters]


def _jackknife(
    statistic: Callable[[np.ndarray], float], truth: np.ndarray, clusters: np.ndarray | None
) -> tuple[float, int]:
    """The variance of a statistic of the rows and its degrees of freedom, by leaving out groups in turn."""
    groups = _groups(len(truth), clusters, JACKKNIFE_GROUPS)
    count = int(groups.max()) + 1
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
