"""What an experiment found: everything that a report or `results.json` shows.

An experiment has one run for each seed, all on the same rows. A learner's own figures are means over its
runs, so with one seed they are that run's. Accuracies are fractions, and epochs count from 1. A *score* is
a value of the experiment's metric, which is accuracy or RMSE unless the user chose another. Where the target
is a number, accuracies are None, and what is counted by class is empty.
"""

import math
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

import numpy as np

Params = dict[str, Any]
Curve = tuple[float, ...]
Interval = tuple[float, float]  # 95% confidence


@dataclass(frozen=True, kw_only=True)
class Distribution:
    """Of a target that is a number."""

    mean: float
    std: float
    lowest: float
    median: float
    highest: float


@dataclass(frozen=True, kw_only=True)
class Split:
    """The training, dev or test rows."""

    source: str  # a file's name, "rows in memory" or "split off the training rows"
    examples: int
    class_counts: tuple[int, ...] = ()  # in the order of `DataSummary.classes`
    distribution: Distribution | None = None


@dataclass(frozen=True, kw_only=True)
class DataSummary:
    name: str
    task: str = "classify"  # or "regress"
    classes: tuple[str, ...]  # of two, the second is the positive one
    features: int  # after encoding
    storage: str  # such as "dense uint8" or "sparse float64"
    splits: dict[str, Split]  # "train", "dev" (in `compare`) and "test"
    image_shape: tuple[int, int] | None = None
    time: str | None = None  # the column by which the newest rows were split off for testing
    credit: str = ""
    notes: tuple[str, ...] = ()  # sentences that the reader should see, such as how the rows were split


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What both protocols are told."""

    epochs: int
    seeds: tuple[int, ...]
    shuffle: bool
    fit_intercept: bool
    init_scale: float
    class_weight: str | dict[str, float] | None
    scale: str
    features: dict[str, Any] = field(default_factory=dict)  # the options that were asked for, such as tiles
    metric: str = "accuracy"  # or "balanced-accuracy", "f1", "auc"; "rmse", "mae", "r2"


@dataclass(frozen=True, kw_only=True)
class CompareSettings(Settings):
    cv_epochs: int
    folds: int
    folds_source: str  # a folder's name, or "split off the training rows"
    f1_class: str | None = None  # of two, if the metric is F1


@dataclass(frozen=True, kw_only=True)
class CurvesSettings(Settings):
    mistake_epochs: int  # 0 for numbers, of which nearly every answer is a little wrong


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """Always answering with the commonest label of the training rows, or with their mean."""

    label: str | float
    test_accuracy: float | None
    test_score: float
    dev_accuracy: float | None = None  # `curves` has no dev rows
    dev_score: float | None = None


@dataclass(frozen=True, kw_only=True)
class PairedTest:
    """Whether the best learner's test score differs from the runner-up's by more than noise."""

    method: str  # "exact McNemar test" or "paired jackknife test"
    difference: float  # the best learner's test score minus the runner-up's
    p_value: float  # two-sided
    significant: bool  # at the 5% level


@dataclass(frozen=True, kw_only=True)
class Finding:
    best: str
    chosen_on: str  # "dev" or "test"
    runner_up: str | None  # None for a lone learner, as is the test
    paired_test: PairedTest | None


@dataclass(frozen=True, kw_only=True)
class Errors:
    """Of predictions of a number, in its units. An error is a prediction minus the true value."""

    rmse: float
    mae: float
    r2: float
    bias: float  # the mean error
    median: float  # of the errors' sizes
    percentile_90: float
    worst: float
    # The true and predicted values of a sample of the rows, for plots.
    sample: np.ndarray = field(repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """How a learner's final models did on the test rows."""

    test_accuracy: float | None
    test_accuracy_interval: Interval | None
    test_score: float
    test_score_interval: Interval
    confusion: tuple[tuple[int, ...], ...] = ()  # [true][predicted], of the first seed
    errors: Errors | None = None  # of the first seed
    # The first seed's `coef_` (one row for two classes), kept only for images and linear learners.
    weights: np.ndarray | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class GridPoint:
    """One combination of parameters, over every fold of every seed."""

    params: Params
    cv_accuracy: float | None
    cv_score: float
    cv_score_std: float
    fold_scores: Curve


@dataclass(frozen=True, kw_only=True)
class CompareRun:
    """The whole protocol with one seed. The dev and test figures are those of `best_epoch`."""

    seed: int
    best_params: Params
    cv_accuracy: float | None
    cv_score: float
    best_epoch: int
    updates: int  # in all epochs
    updates_to_best_epoch: int
    dev_accuracy: float | None
    dev_score: float
    test_accuracy: float | None
    test_score: float
    dev_curve: Curve  # accuracy
    dev_score_curve: Curve


@dataclass(frozen=True, kw_only=True)
class LearnerComparison(Outcome):
    title: str
    estimator: str  # the class's name
    params: Params  # all of the estimator's, with `best_params` among them
    grid: tuple[GridPoint, ...]
    best_params: Params  # those that most runs chose
    cv_accuracy: float | None
    cv_score: float
    best_epoch: int  # the runs' median
    updates: int  # the mean, rounded
    updates_to_best_epoch: int
    dev_accuracy: float | None
    dev_score: float
    dev_curve: Curve
    dev_score_curve: Curve
    runs: tuple[CompareRun, ...]


@dataclass(frozen=True, kw_only=True)
class BySize:
    """The test score after all epochs on a part of the training rows."""

    sizes: tuple[int, ...]
    test_accuracy: Curve
    test_score: Curve


@dataclass(frozen=True, kw_only=True)
class CurvesRun:
    seed: int
    mistakes: Curve  # made while learning, in each of `mistake_epochs`
    train_accuracy: Curve  # after each of `epochs`
    test_accuracy: Curve
    train_score: Curve
    test_score: Curve
    by_size: BySize


@dataclass(frozen=True, kw_only=True)
class LearnerCurves:
    title: str
    estimator: str
    params: Params
    mistakes: Curve
    train_accuracy: Curve
    test_accuracy: Curve
    train_score: Curve
    test_score: Curve
    by_size: BySize
    final: Outcome  # after `epochs`
    runs: tuple[CurvesRun, ...]


@dataclass(frozen=True, kw_only=True)
class Result:
    data: DataSummary
    baseline: Baseline
    finding: Finding
    command: str  # reproduces this result: a shell command or, for rows in memory, a Python call
    versions: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class CompareResult(Result):
    settings: CompareSettings
    learners: dict[str, LearnerComparison]


@dataclass(frozen=True, kw_only=True)
class CurvesResult(Result):
    settings: CurvesSettings
    learners: dict[str, LearnerCurves]


@dataclass(frozen=True, kw_only=True)
class StudyResult:
    """One report's results: "phishing"; "even-odd" and "ten-class"; or "compare" and "curves"."""

    name: str
    title: str
    parts: dict[str, CompareResult | CurvesResult]


def json_form(value: Any) -> Any:
    """A result in strict JSON's types, with its fields' names as keys.

    A study of one part is that part, and any other holds each part under its name. Arrays of weights are
    left out, and infinity (Passive-Aggressive with no cap) is the text "inf".
    """
    if isinstance(value, StudyResult):
        parts = json_form(value.parts)
        return parts if len(parts) > 1 else next(iter(parts.values()))
    if is_dataclass(value):
        return {field.name: json_form(getattr(value, field.name)) for field in fields(value) if field.compare}
    if isinstance(value, dict):
        return {str(key): json_form(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_form(item) for item in value]
    if isinstance(value, np.generic):
        return json_form(value.item())
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value
