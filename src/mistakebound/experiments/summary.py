"""The parts of a result that both protocols have."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from statistics import fmean

import numpy as np
from scipy import sparse

from mistakebound.experiments.examples import Data
from mistakebound.experiments.results import Baseline, Curve, DataSummary, Finding, Outcome, Split
from mistakebound.experiments.significance import TestScores, paired_test, score_interval
from mistakebound.learners.learner import Learner
from mistakebound.tasks.classify.metrics import METRICS, accuracy, confusion_matrix, predicted_classes


def summarise(data: Data) -> DataSummary:
    rows, n_classes = data.train.rows, len(data.classes)
    splits = {
        name: Split(
            source=data.sources[name],
            examples=len(examples),
            class_counts=tuple(np.bincount(examples.y, minlength=n_classes).tolist()),
        )
        for name, examples in data.splits.items()
    }
    return DataSummary(
        name=data.name,
        classes=class_names(data),
        features=data.encoding.n_features,
        storage=f"{'sparse' if sparse.issparse(rows) else 'dense'} {rows.dtype}",
        splits=splits,
        image_shape=_image_shape(data),
        notes=data.notes,
    )


def baseline(data: Data, metric: str) -> Baseline:
    names, commonest = class_names(data), int(np.bincount(data.train.y).argmax())
    answer = np.arange(len(names)) == commonest
    row = np.float64(commonest) if len(names) == 2 else answer.astype(float)
    figures: dict[str, float] = {}
    for name in data.splits.keys() - {"train"}:
        y = data.splits[name].y
        scores = np.broadcast_to(row, (len(y), *row.shape))
        figures |= {f"{name}_accuracy": accuracy(y, scores), f"{name}_score": METRICS[metric](y, scores)}
    return Baseline(label=names[commonest], **figures)


def outcome(data: Data, metric: str, runs: TestScores, weights: np.ndarray | None) -> Outcome:
    y = data.splits["test"].y
    confusion = confusion_matrix(y, predicted_classes(runs[0]), len(data.classes))
    return Outcome(
        test_accuracy=fmean(accuracy(y, scores) for scores in runs),
        test_accuracy_interval=score_interval("accuracy", y, runs),
        test_score=fmean(METRICS[metric](y, scores) for scores in runs),
        test_score_interval=score_interval(metric, y, runs),
        confusion=tuple(map(tuple, confusion.tolist())),
        weights=weights,
    )


def pictured_weights(learner: Learner, data: Data) -> np.ndarray | None:
    """A linear model's weights, if the rows are images and it has weights for every class."""
    if _image_shape(data) and learner.n_classes == len(data.classes) and learner.linear:
        return learner.linear.coefficients()[0]
    return None


def finding(
    data: Data, metric: str, ranked_by: Mapping[str, float], chosen_on: str, runs: Mapping[str, TestScores]
) -> Finding:
    """The two highest of `ranked_by`, the first named on a tie, and their paired test."""
    best, *others = sorted(ranked_by, key=lambda name: -ranked_by[name])
    if not others:
        return Finding(best=best, chosen_on=chosen_on, runner_up=None, paired_test=None)
    test = paired_test(metric, data.splits["test"].y, runs[best], runs[others[0]])
    return Finding(best=best, chosen_on=chosen_on, runner_up=others[0], paired_test=test)


def mean_curve(curves: Sequence[Curve]) -> Curve:
    return tuple(curves[0]) if len(curves) == 1 else tuple(map(fmean, zip(*curves, strict=True)))


def versions() -> dict[str, str]:
    packages = ("mistakebound", "numpy", "numba", "scipy", "scikit-learn")
    return {name: version(name) for name in packages} | {"Python": platform.python_version()}


def class_names(data: Data) -> tuple[str, ...]:
    positive = ", ".join(map(str, data.schema.positive))
    return ("the rest", positive) if positive else tuple(map(str, data.classes.names))


def _image_shape(data: Data) -> tuple[int, int] | None:
    shape = data.schema.shape
    return (shape[0], shape[1]) if len(shape) == 2 else None
