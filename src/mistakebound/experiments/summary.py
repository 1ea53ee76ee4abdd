"""The parts of a result that both protocols have."""

import platform
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from statistics import fmean
from typing import Any

import numpy as np
from scipy import sparse

from mistakebound.experiments.examples import SPLIT_OFF, Data
from mistakebound.experiments.results import Baseline, Curve, DataSummary, Finding, Outcome, Split
from mistakebound.experiments.significance import TestScores, paired_test
from mistakebound.learners.learner import Learner
from mistakebound.tasks.task import Metric


def summarise(data: Data) -> DataSummary:
    rows = data.train.rows
    return DataSummary(
        name=data.sources["train"],
        task=data.task.name,
        classes=data.target.class_names,
        features=data.encoding.n_features,
        storage=f"{'sparse' if sparse.issparse(rows) else 'dense'} {rows.dtype}",
        splits={
            name: Split(source=data.sources[name], examples=len(examples), **data.target.facts(name))
            for name, examples in data.splits.items()
        },
        image_shape=_image_shape(data),
        time=data.splitter.time_column if data.sources["test"] == SPLIT_OFF else None,
        notes=data.notes,
    )


def baseline(data: Data, metric: Metric) -> Baseline:
    figures: dict[str, Any] = {}
    for name in data.splits.keys() - {"train"}:
        truth = data.splits[name].targets
        scores = data.target.scoring_task.baseline_scores(data.train.targets, len(truth))
        figures[f"{name}_accuracy"] = data.target.accuracy(truth, scores)
        figures[f"{name}_score"] = metric.score(truth, scores)
    return Baseline(label=data.target.answer(scores), **figures)


def outcome(data: Data, metric: Metric, runs: TestScores, weights: np.ndarray | None) -> Outcome:
    return replace(data.target.outcome(metric, runs, data.test_clusters), weights=weights)


def pictured_weights(learner: Learner, data: Data) -> np.ndarray | None:
    """A linear model's weights, if the rows are images and it has weights for every class."""
    if _image_shape(data) and learner.n_classes == len(data.target.class_names) and learner.linear:
        return learner.linear.coefficients()[0]
    return None


def finding(
    data: Data, metric: Metric, ranked_by: Mapping[str, float], chosen_on: str, runs: Mapping[str, TestScores]
) -> Finding:
    """The two best of `ranked_by`, the first named on a tie, and their paired test."""
    best, *others = sorted(ranked_by, key=lambda name: -metric.sign * ranked_by[name])
    if not others:
        return Finding(best=best, chosen_on=chosen_on, runner_up=None, paired_test=None)
    test = paired_test(metric, data.splits["test"].targets, runs[best], runs[others[0]], data.test_clusters)
    return Finding(best=best, chosen_on=chosen_on, runner_up=others[0], paired_test=test)


def mean_accuracy(accuracies: Iterable[float | None]) -> float | None:
    """None where the target has no accuracy."""
    known = [each for each in accuracies if each is not None and not np.isnan(each)]
    return fmean(known) if known else None


def accuracy_curve(accuracies: Iterable[float | None]) -> Curve:
    return tuple(each for each in accuracies if each is not None)


def mean_curve(curves: Sequence[Curve]) -> Curve:
    return tuple(curves[0]) if len(curves) == 1 else tuple(map(fmean, zip(*curves, strict=True)))


def versions() -> dict[str, str]:
    packages = ("mistakebound", "numpy", "numba", "scipy", "scikit-learn")
    return {name: version(name) for name in packages} | {"Python": platform.python_version()}


def _image_shape(data: Data) -> tuple[int, int] | None:
    shape = data.schema.shape
    return (shape[0], shape[1]) if len(shape) == 2 else None
