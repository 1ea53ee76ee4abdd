"""What an experiment needs to know of classes and of numbers, beyond what their `Task` tells."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar, Self

import numpy as np

from mistakebound.data.block import Block
from mistakebound.data.options import Schema
from mistakebound.data.source import Source
from mistakebound.errors import InputError, listed, quoted
from mistakebound.experiments.results import Distribution, Errors, Outcome
from mistakebound.experiments.significance import TestScores, error_interval, score_interval
from mistakebound.keywords import notices
from mistakebound.tasks.classify.metrics import accuracy, confusion_matrix, predicted_classes, sought_class
from mistakebound.tasks.classify.task import RARE, Classification, weights_by_code
from mistakebound.tasks.registry import TASKS
from mistakebound.tasks.task import Metric, Task

logger = notices(__name__)
ClassWeight = str | Mapping[Any, float] | None
PLOTTED_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Target(ABC):
    task: Task  # as the training rows make it
    scoring_task: Task  # which also knows any labels that only the dev and test rows have
    schema: Schema
    labels: Mapping[str, Any]  # of the training, dev and test rows, as they were read

    compared: ClassVar[tuple[str, ...]]  # the default learners of `compare`
    traced: ClassVar[tuple[str, ...]]  # and of `curves`
    init_scale: ClassVar[float] = 0.0  # the default of `compare`
    counts_mistakes: ClassVar[bool] = False

    @classmethod
    def of(cls, train: Block, schema: Schema) -> Self:
        task = TASKS[schema.task].of_rows(train)
        return cls(task, task, schema, {"train": train.labels})

    @staticmethod
    @abstractmethod
    def check_input(block: Block, source: Source) -> None:
        """Refuses a training input that allows no experiment."""

    def usable_rows(self, block: Block, source: str) -> np.ndarray:
        """All but those whose target is no fair test."""
        return np.arange(len(block))

    def with_split(self, name: str, block: Block, source: str) -> Self:
        """Once it has met the dev or test rows."""
        return replace(self, labels={**self.labels, name: block.labels})

    def notes(self, name: str, source: str) -> list[str]:
        """What the reader should know of the dev or test rows."""
        return []

    def truth(self, name: str) -> np.ndarray:
        encode = self.scoring_task.encode if name == "train" else self.scoring_task.encode_for_scoring
        return encode(self.labels[name])

    def metric(self, name: str | None) -> Metric:
        return self.scoring_task.metric(name, self.truth("train"), self.schema)

    def check_metric(self, metric: Metric, scored: Mapping[str, np.ndarray]) -> None:  # noqa: B027
        """Refuses a metric that some of the `scored` rows, which are named, cannot have."""

    def advise(self, metric: Metric, class_weight: ClassWeight) -> None:  # noqa: B027
        """Say if other options would suit the target better."""

    def class_weights(self, given: ClassWeight) -> tuple[Any, Any]:
        """As a result names them, and as a learner takes them."""
        if given is not None:
            raise self.task.refusal("--class-weight")
        return None, None

    def completed(self, scores: np.ndarray) -> np.ndarray:
        """A learner's scores as the `scoring_task` takes them."""
        return scores

    def accuracy(self, truth: np.ndarray, scores: np.ndarray) -> float | None:
        return None

    @property
    def class_names(self) -> tuple[str, ...]:
        return ()

    def f1_class(self, metric: Metric) -> str | None:
        return None

    @abstractmethod
    def answer(self, scores: np.ndarray) -> str | float:
        """That of the first row, as a result names it."""

    @abstractmethod
    def facts(self, name: str) -> dict[str, Any]:
        """Its own fields of the `Split` of that name."""

    @abstractmethod
    def outcome(self, metric: Metric, runs: TestScores, clusters: np.ndarray | None) -> Outcome: ...


class ClassTarget(Target):
    task: Classification
    scoring_task: Classification

    compared = ("perceptron", "dynamic", "margin", "averaged", "aggressive")
    traced = ("perceptron", "pa-on-mistakes", "averaged")
    init_scale = 0.01
    counts_mistakes = True

    @staticmethod
    def check_input(block: Block, source: Source) -> None:
        names = Classification.of(block.labels).classes.names
        hint = " Name the label column with --target." if source.schema.format == "table" else ""
        if len(names) < 2:
            cause = "--positive names every label" if source.schema.positive else "every row has one label"
            labels = listed(block.original_labels or names)
            raise InputError(f"{source.name}: {cause} ({labels}), so there is nothing to learn.{hint}")
        if len(names) == len(block):
            raise InputError(
                f"{source.name}: no two rows have the same label, so nothing can be tested.{hint}"
            )

    def with_split(self, name: str, block: Block, source: str) -> Self:
        self.scoring_task.check_test_rows(block.labels, source)
        classes = self.scoring_task.classes.extended(block.labels, keep_codes=True)
        return replace(super().with_split(name, block, source), scoring_task=Classification(classes=classes))

    def notes(self, name: str, source: str) -> list[str]:
        if not (unseen := self.task.classes.unseen(self.labels[name])):
            return []
        return [
            f"{Path(source).name} has labels that training never saw: {listed(unseen)}. "
            f"Their rows ({sum(unseen.values()):,}) count as errors."
        ]

    def check_metric(self, metric: Metric, scored: Mapping[str, np.ndarray]) -> None:
        names = self.scoring_task.classes.names
        if metric.name == "f1" and len(self.task.classes) == 2 < len(names):
            raise InputError(
                f"F1 is that of one of two classes, but the dev or test rows add {listed(names[2:])}. "
                "Name the class with --positive, or choose another --metric."
            )
        for rows, codes in scored.items():
            if metric.name == "auc" and np.ptp(codes) == 0:
                raise InputError(
                    f"AUC needs two classes, but {rows} all have the label {quoted(names[codes[0]])}. "
                    "Give more rows of the others, or choose another --metric."
                )

    def advise(self, metric: Metric, class_weight: ClassWeight) -> None:
        if (sought := self.f1_class(metric)) is not None and not self.schema.positive:
            logger.info("F1 is that of the rarer class, %s. Name another with --positive.", quoted(sought))
        counts = np.bincount(self.truth("train"))
        if class_weight is None and counts.min() < RARE * counts.mean():
            logger.info(
                "Only %.2g%% of the training rows are %s. "
                "To find more of them, add --class-weight balanced%s.",
                100 * counts.min() / counts.sum(),
                quoted(self.class_names[counts.argmin()]),
                " and --metric balanced-accuracy, f1 or auc" if metric.name == "accuracy" else "",
            )

    def class_weights(self, given: ClassWeight) -> tuple[Any, Any]:
        classes = self.scoring_task.classes
        by_code = weights_by_code(given, classes)
        if isinstance(by_code, dict):
            return {str(classes.names[code]): weight for code, weight in by_code.items()}, by_code
        return by_code, by_code

    def completed(self, scores: np.ndarray) -> np.ndarray:
        """With the lowest score for any class that training never saw."""
        if not (unseen := len(self.scoring_task.classes) - len(self.task.classes)):
            return scores
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        return np.pad(scores, [(0, 0), (0, unseen)], constant_values=-np.inf)

    def accuracy(self, truth: np.ndarray, scores: np.ndarray) -> float:
        return accuracy(truth, scores)

    @property
    def class_names(self) -> tuple[str, ...]:
        positive = ", ".join(map(str, self.schema.positive))
        return ("the rest", positive) if positive else tuple(map(str, self.scoring_task.classes.names))

    @property
    def _sought(self) -> int:
        return sought_class(self.truth("train"), has_positive=bool(self.schema.positive))

    def f1_class(self, metric: Metric) -> str | None:
        return self.class_names[self._sought] if metric.name == "f1" and len(self.class_names) == 2 else None

    def answer(self, scores: np.ndarray) -> str:
        return self.class_names[predicted_classes(scores)[0]]

    def facts(self, name: str) -> dict[str, Any]:
        return {
            "class_counts": tuple(np.bincount(self.truth(name), minlength=len(self.class_names)).tolist())
        }

    def outcome(self, metric: Metric, runs: TestScores, clusters: np.ndarray | None) -> Outcome:
        truth = self.truth("test")
        confusion = confusion_matrix(truth, predicted_classes(runs[0]), len(self.class_names))
        return Outcome(
            test_accuracy=fmean(accuracy(truth, scores) for scores in runs),
            test_accuracy_interval=score_interval(self.metric("accuracy"), truth, runs, clusters),
            test_score=fmean(metric.score(truth, scores) for scores in runs),
            test_score_interval=score_interval(metric, truth, runs, clusters, self._sought),
            confusion=tuple(map(tuple, confusion.tolist())),
        )


class NumberTarget(Target):
    compared = traced = ("pa", "arow")

    @staticmethod
    def check_input(block: Block, source: Source) -> None:
        values = np.asarray(block.labels)
        if np.ptp(values) == 0:
            raise InputError(
                f"{source.name}: every row has the target {values[0]:g}, so there is nothing to learn."
            )

    def check_metric(self, metric: Metric, scored: Mapping[str, np.ndarray]) -> None:
        for rows, targets in scored.items():
            if metric.name == "r2" and np.ptp(targets) == 0:
                raise InputError(
                    f"R² needs targets that differ, but {rows} have one. Choose another --metric."
                )

    def usable_rows(self, block: Block, source: str) -> np.ndarray:
        """One wild target would outweigh all other errors."""
        is_known = self.task.is_known(self.task.encode_for_scoring(block.labels))
        if not is_known.all():
            self.task.check_further_rows(block, source, is_whole=True)  # It warns of them.
        return np.flatnonzero(is_known)

    def answer(self, scores: np.ndarray) -> float:
        return float(self.task.answers(scores)[0])

    def facts(self, name: str) -> dict[str, Any]:
        values = self.labels[name]
        lowest, median, highest = np.quantile(values, [0, 0.5, 1]).tolist()
        mean, std = float(values.mean()), float(values.std())
        return {
            "distribution": Distribution(mean=mean, std=std, lowest=lowest, median=median, highest=highest)
        }

    def outcome(self, metric: Metric, runs: TestScores, clusters: np.ndarray | None) -> Outcome:
        truth, values = self.truth("test"), self.labels["test"]
        intervals = [error_interval(metric.name, values, self.task.answers(each), clusters) for each in runs]
        low, high = map(fmean, zip(*intervals, strict=True))
        return Outcome(
            test_accuracy=None,
            test_accuracy_interval=None,
            test_score=fmean(metric.score(truth, scores) for scores in runs),
            test_score_interval=(low, high),
            errors=self._errors(runs[0]),
        )

    def _errors(self, scores: np.ndarray) -> Errors:
        truth, values, predicted = self.truth("test"), self.labels["test"], self.task.answers(scores)
        median, percentile_90, worst = np.quantile(np.abs(predicted - values), [0.5, 0.9, 1]).tolist()
        plotted = np.random.default_rng(0).permutation(len(values))[:PLOTTED_ROWS]
        return Errors(
            **{name: self.metric(name).score(truth, scores) for name in ("rmse", "mae", "r2")},
            bias=float(np.mean(predicted - values)),
            median=median,
            percentile_90=percentile_90,
            worst=worst,
            sample=np.array([values[plotted], predicted[plotted]]),
        )


def target_type(source: Source) -> type[Target]:
    types: dict[str, type[Target]] = {"classify": ClassTarget, "regress": NumberTarget}
    if source.schema.task not in types:
        raise InputError(
            f"compare and curves take a class or a number as the target, but {source.name} is for "
            f"--task {source.schema.task}. Use train, which also chooses on held-out rows, and evaluate."
        )
    return types[source.schema.task]
