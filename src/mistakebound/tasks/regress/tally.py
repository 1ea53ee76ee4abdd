"""What `evaluate` sums of a regressor's errors, and how it shows that."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mistakebound.data.block import Block
from mistakebound.tasks.output import Line, Shown, text_of, worst_errors_table
from mistakebound.words import counted, figure

LISTED = 10  # errors
BASELINE = "always giving the mean"


@dataclass
class ErrorSums:
    """It keeps the roots of its sums of squares, which no scale of target can overflow."""

    count: int = 0
    mean: float = 0.0  # of the targets
    deviation_norm: float = 0.0  # of the targets from their mean
    error_norm: float = 0.0
    mae: float = 0.0

    def add(self, truth: np.ndarray, predicted: np.ndarray) -> None:
        """Targets that are NaN are left out."""
        truth, errors = truth[~np.isnan(truth)], (truth - predicted)[~np.isnan(truth)]
        if not len(truth):
            return
        share, mean = len(truth) / (self.count + len(truth)), _mean(truth)
        between = (mean - self.mean) * math.sqrt(self.count * share)
        self.deviation_norm = math.hypot(self.deviation_norm, _norm(truth - mean), between)
        self.error_norm = math.hypot(self.error_norm, _norm(errors))
        self.mean += share * (mean - self.mean)
        self.mae += share * (_mean(np.abs(errors)) - self.mae)
        self.count += len(truth)

    def summary(self) -> dict[str, Any]:
        """`baseline` is the RMSE of the targets' own mean. Where that is 0, R² is as in scikit-learn."""
        if not self.count:
            return {"examples": 0} | dict.fromkeys(("rmse", "mae", "r2", "baseline"))
        ratio = self.error_norm / self.deviation_norm if self.deviation_norm else float(self.error_norm > 0)
        return {
            "examples": self.count,
            "rmse": self.error_norm / math.sqrt(self.count),
            "mae": self.mae,
            "r2": 1 - min(ratio, 1e150) ** 2,
            "baseline": self.deviation_norm / math.sqrt(self.count),
        }


def _mean(values: np.ndarray) -> float:
    """Exact if they are all alike."""
    return float(values[0] + np.sum((values - values[0]) / len(values)))


def _norm(values: np.ndarray) -> float:
    peak = float(np.abs(values).max())
    return peak and peak * math.sqrt(np.sum(np.square(values / peak)))


class ErrorTally:
    def __init__(self, answers: Callable[[np.ndarray], np.ndarray]) -> None:
        self._answers, self._sums = answers, ErrorSums()
        self._worst: list[dict[str, Any]] = []

    def add(self, block: Block, scored: Iterable[tuple[slice, np.ndarray]]) -> None:
        predicted, before = np.concatenate([self._answers(scores) for _, scores in scored]), self._sums.count
        self._sums.add(block.labels, predicted)
        errors = predicted - block.labels
        largest = np.argpartition(-np.abs(errors), min(LISTED, len(errors)) - 1)[:LISTED]
        self._worst += [
            {
                "row": before + row + 1,
                "id": None if block.ids is None else str(block.ids[row]),
                "label": float(block.labels[row]),
                "predicted": float(predicted[row]),
                "error": float(errors[row]),
                "text": text_of(block, row),
            }
            for row in largest[errors[largest] != 0].tolist()
        ]
        self._worst = sorted(self._worst, key=lambda worst: (-abs(worst["error"]), worst["row"]))[:LISTED]

    def result(self) -> dict[str, Any]:
        return self._sums.summary() | {"worst_errors": self._worst}


def shown_evaluation(result: dict[str, Any]) -> Iterator[Shown]:
    yield Line(f"RMSE      {figure(result['rmse'])} on {counted(result['examples'], 'row')}", bold=True)
    yield Line(f"Baseline  {figure(result['baseline'])} by {BASELINE}")
    yield Line(f"MAE       {figure(result['mae'])}")
    yield Line(f"R²        {figure(result['r2'])}")
    yield Line()
    if result["worst_errors"]:
        titles = {"label": "True", "predicted": "Predicted", "error": "Error"}
        yield worst_errors_table(result["worst_errors"], titles)
