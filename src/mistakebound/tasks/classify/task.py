"""`Classification`: a row's target is the code of its class."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy import sparse

from mistakebound.data.block import Block
from mistakebound.data.labels import Classes, Labels
from mistakebound.data.options import Schema
from mistakebound.errors import InputError, listed, quoted
from mistakebound.keywords import notices
from mistakebound.learners.learner import Learner
from mistakebound.learners.listed import suits_lists
from mistakebound.learners.parameters import Parameters
from mistakebound.learners.recipes import RECIPES, parameters_of
from mistakebound.learners.state import check_size, n_scores
from mistakebound.options import check_threshold
from mistakebound.tasks.classify import metrics
from mistakebound.tasks.classify.calibration import (
    Calibration,
    Sigmoids,
    fit_calibration,
    fit_sigmoid,
    fit_softmax,
    restored_calibration,
)
from mistakebound.tasks.classify.columns import LabelColumns, ranked
from mistakebound.tasks.classify.onnx import add_outputs
from mistakebound.tasks.classify.tally import ClassTally, shown_evaluation
from mistakebound.tasks.options import PredictOptions, Settings
from mistakebound.tasks.output import AnswerColumns
from mistakebound.tasks.task import Metric, Tally, Task

if TYPE_CHECKING:
    from mistakebound.features.onnx_graph import Graph

log = notices(__name__)
RARE = 0.3  # of an even share: 15% of two classes, 3% of ten
STRAY_ROWS = 2
FEW_ROWS = 20  # outside the commonest class, to fit probabilities on
ROWS_TO_CALIBRATE, ROWS_TO_REFIT = 5, 50  # of each class
AUC_SHARE = 0.2  # A few rows change the metric by luck. AUC is steadier, so it settles near ties.
_TITLES = {"accuracy": "accuracy", "balanced-accuracy": "balanced accuracy", "f1": "F1", "auc": "AUC"}


@dataclass(frozen=True, kw_only=True)
class Classification(Task):
    """With two classes there is one score, positive for the second. With more, a score for each."""

    classes: Classes = field(default_factory=Classes)
    calibration: Calibration | None = None

    name = "classify"
    recipes = RECIPES
    metrics = tuple(_TITLES)
    baseline_title = "always giving the commonest label"
    rows_to_calibrate = f"{ROWS_TO_CALIBRATE} rows each of two classes"
    ladders: ClassVar[Mapping[str, tuple[str, Sequence[float]]]] = {
        "arow": ("r", (0.01, 0.05, 0.3, 3, 15, 100, 1000)),
        "pa": ("C", (100, 10, 1, 0.1, 0.02, 0.003, 0.0003)),
    }
    shown_evaluation = staticmethod(shown_evaluation)

    # Reading the target

    @classmethod
    def of(cls, labels: Any) -> Self:
        return cls(classes=Classes.of(labels))

    @property
    def is_empty(self) -> bool:
        return not self.classes

    def encode(self, labels: Any) -> np.ndarray:
        """A label that is no class has the code -1."""
        return self.classes.encode(labels)

    def strata(self, targets: np.ndarray) -> np.ndarray:
        return targets

    @classmethod
    def groups(cls, labels: Any) -> Labels:
        return Labels.of(labels)

    def is_known(self, targets: np.ndarray) -> np.ndarray:
        return targets >= 0

    def describe(self) -> tuple[str, str]:
        return "classes", listed(self.classes.names, 12)

    @property
    def size(self) -> str:
        return "1 class" if len(self.classes) == 1 else f"{len(self.classes):,} classes"

    # Checking rows

    def check_training_rows(self, sample: Block, settings: Settings, source: str, *, is_whole: bool) -> None:
        classes, codes = self.classes, self.encode(sample.labels)
        if len(classes) == 1 and is_whole:
            raise InputError(
                f"Every row of {source} has the label {listed(classes.names)}. Training needs two."
            )
        self.check_settings(settings)
        if sparse.issparse(sample.rows) and not suits_lists(len(classes), sample.rows.shape[1]):
            check_size(len(classes), sample.rows.shape[1])  # Scaling would run out of memory first.
        if sample.weights is not None and is_whole:
            self._check_weighted_rows(np.bincount(codes, sample.weights), settings, source)
        counts = np.bincount(codes)
        if len(classes) > max(50, len(sample) // 4):
            log.warning(
                "There are %s labels in %s rows. Is the target an ID? Name another with --target.",
                f"{len(classes):,}",
                f"{len(sample):,}",
            )
        elif counts.min() <= STRAY_ROWS and counts.min() < RARE * counts.mean():
            times = "once" if counts.min() == 1 else "twice"
            rarest = quoted(classes.names[counts.argmin()])
            log.warning("The label %s occurs only %s. Is it a slip?", rarest, times)

    def _check_weighted_rows(self, totals: np.ndarray, settings: Settings, source: str) -> None:
        """As for `fit`, a row of weight 0 is as if absent."""
        codes = np.flatnonzero(totals).tolist()
        of_class = weights_by_code(settings.class_weight, self.classes)
        if not any(of_class.get(code, 1) if isinstance(of_class, dict) else 1 for code in codes):
            raise InputError(f"Every row of {source} has weight 0, so there is nothing to learn from.")
        if len(codes) == 1:
            label = listed(self.classes.decode(codes).tolist())
            raise InputError(
                f"Every row of {source} with any weight has the label {label}. Training needs two."
            )

    def check_settings(self, settings: Settings) -> None:
        if settings.threshold is not None:
            check_threshold(settings.threshold, max(len(self.classes), 2))

    def check_trained(self) -> None:
        if len(self.classes) == 1:
            label = listed(self.classes.names)
            log.warning("Every row had the label %s, so the model predicts no other.", label)

    def check_further_rows(self, sample: Block, source: str, *, is_whole: bool) -> None:
        self.classes.refuse_respellings(self.classes.unseen(sample.labels), source)
        classes = self.classes.extended(sample.labels)
        codes = classes.encode(sample.labels)
        if np.ptp(codes) > 0:
            self.classes.check(sample.labels, source)
        elif len(self.classes) > 1:
            which = source if is_whole else f"the sample of {source}"
            raise InputError(
                f"Every row of {which} has the label {quoted(classes.names[codes[0]])}, so the model "
                "would learn to give no other. Add rows of other labels, such as a file of older ones."
            )

    def check_test_rows(self, labels: Any, source: str) -> None:
        self.classes.check(labels, source)

    # The learner

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    def parameters(self, settings: Settings) -> Parameters:
        """Class weights are left out until there are classes."""
        class_weight = weights_by_code(settings.class_weight, self.classes) if self.classes else None
        own = {"class_weight": class_weight or None, "fit_intercept": settings.fit_intercept}
        return parameters_of(settings.learner, {**settings.params, **own}, shared=settings.schedule)

    def begin_training(self, learner: Learner, targets: np.ndarray, weights: np.ndarray | None) -> None:
        learner.count_classes(targets, weights)

    def begin_further_training(self, learner: Learner, labels: Any) -> None:
        """A step lowers its rival, and only a class's own rows would raise it again."""
        codes = np.unique(self.encode(labels))
        present = codes[codes >= 0].tolist()
        is_partial = 0 < len(present) < len(self.classes)
        learner.rivals = present if is_partial else None

    # Growing

    def extended(self, labels: Any) -> Self:
        if (classes := self.classes.extended(labels)) is self.classes:
            return self
        if self.threshold is not None:
            check_threshold(self.threshold, max(len(classes), 2))
        calibration = self.calibration and self.calibration.with_classes(
            classes.places(self.classes), len(classes)
        )
        return replace(self, classes=classes, calibration=calibration)

    def merged(self, other: Self) -> Self:
        return self.extended(np.fromiter(other.classes.names, object, len(other.classes)))

    def news(self, old: Self) -> list[Any]:
        return [name for name in self.classes.names if old.classes.index(name) < 0]

    def make_room(self, learner: Learner, old: Self) -> None:
        if len(self.classes) > len(old.classes):
            learner.add_classes(self.classes.places(old.classes), len(self.classes))

    # Deciding

    def codes(self, scores: np.ndarray) -> np.ndarray:
        """Of the predicted classes. On a tie, the first."""
        if self.threshold is not None:
            return (self.probabilities(scores)[:, 1] >= self.threshold).astype(np.intp)
        if scores.ndim == 2:
            return scores.argmax(axis=1)
        return np.where(scores > 0, len(self.classes) - 1, 0)  # There may be only one class so far.

    def answers(self, scores: np.ndarray) -> np.ndarray:
        return self.classes.decode(self.codes(scores))

    def best_codes(self, scores: np.ndarray, count: int) -> np.ndarray:
        by_class = scores if scores.ndim == 2 else np.column_stack([-scores, scores])[:, : len(self.classes)]
        return ranked(by_class, self.codes(scores)[:, None], min(count, len(self.classes)))

    @property
    def labels(self) -> np.ndarray:
        return self.classes.decode(slice(None)).copy()

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return self.require_calibration().probabilities(scores)

    def require_calibration(self) -> Calibration:
        if self.calibration is None:
            raise self.no_probabilities()
        return self.calibration

    @property
    def takes_threshold(self) -> bool:
        return len(self.classes) == 2

    def with_threshold(self, threshold: float | None) -> Self:
        if threshold is not None:
            self.require_calibration()
            check_threshold(threshold, len(self.classes))
        return replace(self, threshold=threshold)

    def answer_columns(
        self, asked: PredictOptions, spell: Callable[[Any], str], schema: Schema
    ) -> AnswerColumns:
        if asked.proba or asked.min_proba is not None:
            self._say_where_the_label_turns()
        return LabelColumns(self.classes, self.codes, self.probabilities, asked, spell)

    def _say_where_the_label_turns(self) -> None:
        """Labels come from the scores, so class weights can put an unlikely label beside its probability."""
        calibration = self.require_calibration()
        if len(self.classes) != 2 or self.threshold is not None:
            return
        if abs((turn := calibration.probabilities(np.zeros(1))[0, 1]) - 0.5) > 0.1:
            log.info(
                "The label turns to %s at a probability of %.2g, not 0.5. "
                "To move that, run evaluate with --threshold P --save.",
                quoted(self.classes.names[1]),
                turn,
            )

    def onnx_outputs(self, graph: "Graph", scores: str) -> None:
        add_outputs(graph, scores, self.classes, self.calibration, self.threshold)

    # Calibrating

    def calibrated(self, scores: np.ndarray, targets: np.ndarray) -> Self:
        return replace(self, calibration=fit_calibration(scores, targets, self.classes))

    def calibrated_by_trial(self, scores: np.ndarray, targets: np.ndarray, settings: Settings) -> Self:
        """The predicted label is the likeliest, unless a threshold or class weights ask for another.

        Class weights move the score at which a label of two turns. The probabilities stay true, and the model
        gets the threshold that matches.
        """
        if (others := len(targets) - np.bincount(targets).max()) < FEW_ROWS:
            log.warning(
                "The probabilities are rough: they rest on %d rows, only %d outside the commonest class.",
                len(targets),
                others,
            )
        if scores.ndim == 2:
            return replace(self, calibration=fit_softmax(scores, targets))
        threshold = settings.threshold
        a, b = fit_sigmoid(scores, targets, even_at_zero=not (threshold or settings.class_weight))
        if settings.class_weight and threshold is None:
            threshold = 1 / (1 + math.exp(min(max(b, -30), 30)))
        return replace(self, calibration=Sigmoids([a], [b]), threshold=threshold)

    def can_calibrate(self, labels: Any) -> bool:
        return sum(count >= ROWS_TO_CALIBRATE for count in Labels.of(labels).counts().values()) >= 2

    def can_recalibrate(self, labels: Any, *, replacing_many: bool) -> bool:
        """A class that the held-out rows lack would lose its probability."""
        codes = self.encode(labels)
        fewest = np.bincount(codes[codes >= 0], minlength=len(self.classes)).min()
        enough = ROWS_TO_REFIT if replacing_many else ROWS_TO_CALIBRATE
        return bool(fewest >= enough) and self.can_calibrate(labels)

    def with_calibration(self, saved: Mapping[str, Any] | None) -> Self:
        calibration = restored_calibration(saved, n_scores(len(self.classes))) if saved else None
        return replace(self, calibration=calibration)

    # Scoring

    def _metric(self, name: str, targets: np.ndarray, schema: Schema) -> Metric:
        score, title = metrics.METRICS[name], _TITLES[name]
        if name == "f1" and len(self.classes) == 2:
            code = metrics.sought_class(targets, has_positive=bool(schema.positive))
            score, title = partial(metrics.f1, code=code), f"F1 of {self.classes.names[code]}"

        def merit(truth: np.ndarray, scores: np.ndarray) -> float:
            area = np.nan_to_num(metrics.auc(truth, scores)) if scores.ndim == 1 else 0
            return score(truth, scores) + AUC_SHARE * area

        return Metric(name, title, score, merit)

    def baseline_scores(self, learnt: np.ndarray, count: int) -> np.ndarray:
        votes = np.bincount(learnt, minlength=len(self.classes))
        scores = votes if len(votes) > 2 else votes[1] - votes[0]
        return np.broadcast_to(scores, (count, *scores.shape))

    def credits(self, targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return self.codes(scores) == targets

    def credit_in_words(self, mean: float) -> str:
        return f"accuracy {mean:.4f}"

    def shows_skill(self, targets: np.ndarray, scores: np.ndarray) -> bool:
        """An AUC more than two standard errors above a half, or one that so few rows cannot judge."""
        others = len(targets) - np.bincount(targets).max()
        return others < FEW_ROWS or metrics.auc(targets, scores) > 0.5 + max(0.05, 0.8 / others**0.5)

    def remarks(self, targets: np.ndarray, scores: np.ndarray, metric: str) -> list[str]:
        counts = np.bincount(targets, minlength=len(self.classes))
        rare = np.flatnonzero((counts < RARE * counts.mean()) & (counts > STRAY_ROWS))
        if not rare.size:
            return []
        recalls = np.bincount(targets, self.credits(targets, scores), len(counts))[rare] / counts[rare]
        code, recall = rare[recalls.argmin()], recalls.min()
        remark = (
            f"The rare class {quoted(self.classes.names[code])} is {100 * counts[code] / len(targets):.2g}% "
            f"of those rows, and its recall is {recall:.2f}."
        )
        if metric == "accuracy" and recall < 0.9:
            remark += " To find more of it, at the cost of false alarms, add --metric f1."
        return [remark]

    def tips(self, sample: Block, settings: Settings) -> list[str]:
        counts = np.bincount(self.encode(sample.labels))
        is_weighted = settings.class_weight is not None or sample.weights is not None
        if is_weighted or not STRAY_ROWS < counts.min() < RARE * counts.mean():
            return []
        return [
            f"Only {100 * counts.min() / len(sample):.2g}% of the rows are "
            f"{quoted(self.classes.names[counts.argmin()])}. To find more of them, at the cost of false "
            "alarms, add --class-weight balanced."
        ]

    def variations(self, metric: str, targets: np.ndarray) -> Iterator[tuple[str, dict[str, Any]]]:
        if metric not in ("balanced-accuracy", "f1"):
            return
        yield "balanced", {"class_weight": "balanced"}
        names = [str(name) for name in self.classes.names]
        if len(names) == 2 and "," not in "".join(names):  # The flag parts them by commas.
            counts = np.bincount(targets, minlength=2).clip(1)
            weights = (float(f"{weight:.2g}") for weight in (counts.mean() / counts) ** 0.5)
            yield "half balanced", {"class_weight": dict(zip(names, weights, strict=True))}

    def tally(self, schema: Schema, source: str) -> Tally:
        return ClassTally(
            self.classes, self.codes, self.calibration, self.threshold, bool(schema.positive), source
        )

    # Inspecting and saving

    def weights_by_output(self, weights: sparse.csr_array) -> tuple[list[str], sparse.csr_array]:
        if len(self.classes) == 2:
            weights = sparse.vstack([-weights, weights], format="csr")
        return [str(name) for name in self.classes.names], weights

    def facts(self) -> dict[str, Any]:
        return {"classes": [str(name) for name in self.classes.names]}

    def to_json(self) -> dict[str, Any]:
        return self.classes.to_json()

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        return cls(classes=Classes.from_json(saved))


def weights_by_code(class_weight: Any, classes: Classes) -> str | dict[int, float] | None:
    if not isinstance(class_weight, Mapping):
        if class_weight not in (None, "balanced"):
            raise InputError(f"--class-weight takes balanced or LABEL=WEIGHT, not {quoted(class_weight)}.")
        return class_weight
    for weight in class_weight.values():
        if not isinstance(weight, Real) or not 0 <= float(weight) < math.inf:
            raise InputError(f"--class-weight needs numbers of 0 or more, not {quoted(weight)}.")
    classes.check_weights(class_weight)
    return {classes.index(label): float(weight) for label, weight in class_weight.items()}
