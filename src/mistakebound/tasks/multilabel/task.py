"""`Multilabel`: a row's target is the set of its labels, which may be empty."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from mistakebound.data.block import Block
from mistakebound.data.label_sets import LabelSets
from mistakebound.data.labels import Classes
from mistakebound.data.options import Schema
from mistakebound.errors import InputError, listed
from mistakebound.keywords import notices
from mistakebound.learners.label_sets import LabelSetLearner
from mistakebound.learners.learner import Learner
from mistakebound.learners.parameters import Parameters
from mistakebound.learners.recipes import LABEL_SET_RECIPES, parameters_of
from mistakebound.options import check_threshold
from mistakebound.tasks.multilabel import sets
from mistakebound.tasks.multilabel.calibration import BINS, ScoreCounts
from mistakebound.tasks.multilabel.columns import LabelSetColumns
from mistakebound.tasks.multilabel.tally import LabelSetTally, shown_evaluation
from mistakebound.tasks.options import PredictOptions, Settings
from mistakebound.tasks.output import AnswerColumns
from mistakebound.tasks.task import Metric, Tally, Task
from mistakebound.words import counted

log = notices(__name__)
# A model without probabilities gives the labels from this score on. Scores start at −1, and rise slowly.
USUAL_CUT = -0.25
FEW_LABELS = 50  # that held-out rows have, to fit probabilities on
MANY_LABELS, VERY_MANY_LABELS, FEW_ROWS = 200, 2_000, 5_000


@dataclass(frozen=True, kw_only=True)
class Multilabel(Task):
    """Each label has a score. Those of the first rows are sorted, and later ones come after them."""

    classes: Classes = field(default_factory=Classes)
    calibration: ScoreCounts | None = None

    name = "multilabel"
    plain_settings: ClassVar[Mapping[str, Any]] = {"learner": "arow"}
    metrics = ("f1", "precision-at-1")
    baseline_title = "always giving the commonest labels"
    recipes: ClassVar = LABEL_SET_RECIPES
    learner_type = LabelSetLearner
    has_estimator = False
    ladders: ClassVar[Mapping[str, tuple[str, Sequence[float]]]] = {
        "arow": ("r", (0.1, 0.5, 3, 15, 100, 500, 3000))
    }
    shown_evaluation = staticmethod(shown_evaluation)

    # Reading the target

    @classmethod
    def of(cls, labels: Any) -> Self:
        return cls().extended(labels)

    @property
    def is_empty(self) -> bool:
        return not self.classes

    def encode(self, labels: Any) -> LabelSets:
        return sets.encoded(LabelSets.of(labels), self.classes)

    def strata(self, targets: LabelSets) -> np.ndarray:
        """A row's rarest label says the most about it, and is the one that a split could most easily lose."""
        return sets.rarest_labels(targets)

    def describe(self) -> tuple[str, str]:
        return "labels", listed(self.classes.names, 12)

    @property
    def size(self) -> str:
        return counted(len(self.classes), "label")

    # Checking rows

    def check_training_rows(self, sample: Block, settings: Settings, source: str, *, is_whole: bool) -> None:
        if self.is_empty:
            which = source if is_whole else f"the sample of {source}"
            raise InputError(f"No row of {which} has a label, so there is nothing to learn.")
        if sample.weights is not None and is_whole and not sample.weights.any():
            raise InputError(f"Every row of {source} has weight 0, so there is nothing to learn from.")
        self.check_settings(settings)

    def check_settings(self, settings: Settings) -> None:
        if settings.class_weight is not None:
            raise self.refusal("--class-weight")

    def check_cluster(self) -> None:
        raise self.refusal("--cluster")

    def check_further_rows(self, sample: Block, source: str, *, is_whole: bool) -> None:
        """They may all be of new labels."""
        unseen = self.classes.unseen(sets.every_label(LabelSets.of(sample.labels)))
        self.classes.refuse_respellings(unseen, source)

    def check_test_rows(self, labels: Any, source: str) -> None:
        self.classes.check(sets.every_label(LabelSets.of(labels)), source)

    # The learner

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    def parameters(self, settings: Settings) -> Parameters:
        params = {**settings.params, "fit_intercept": settings.fit_intercept}
        return parameters_of(settings.learner, params, shared=settings.schedule, recipes=self.recipes)

    # Growing

    def extended(self, labels: Any) -> Self:
        classes = self.classes.extended(sets.every_label(LabelSets.of(labels)), keep_codes=True)
        return self if classes is self.classes else replace(self, classes=classes)

    def merged(self, other: Self) -> Self:
        return self if len(other.classes) <= len(self.classes) else replace(self, classes=other.classes)

    def news(self, old: Self) -> list[Any]:
        return list(self.classes.names[len(old.classes) :])

    def make_room(self, learner: Learner, old: Self) -> None:
        learner.add_classes(np.arange(len(old.classes)), len(self.classes))

    # Deciding

    @property
    def cut(self) -> float:
        """The score from which a label is given. With no threshold, it follows the calibration."""
        if self.calibration is None or not (self.threshold is not None or self.calibration.right.any()):
            return USUAL_CUT
        if self.threshold is None:
            return self.calibration.best_f1()[0]
        return float(self.calibration.scores_at(self.threshold))

    def answers(self, scores: np.ndarray) -> np.ndarray:
        return np.fromiter(sets.above(scores, self.cut, self.labels), object, len(scores))

    def best_codes(self, scores: np.ndarray, count: int) -> np.ndarray:
        return sets.highest(scores, count)

    @property
    def labels(self) -> np.ndarray:
        return self.classes.decode(slice(None)).copy()

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return self.counts().probabilities(scores)

    def counts(self) -> ScoreCounts:
        if self.calibration is None:
            raise self.no_probabilities()
        return self.calibration

    @property
    def takes_threshold(self) -> bool:
        return True

    def with_threshold(self, threshold: float | None) -> Self:
        """None stands for the one with the best micro-F1 on the rows that the probabilities rest on."""
        if threshold is None:
            counts = self.calibration
            return replace(self, threshold=None if not counts or counts.is_live else counts.best_threshold())
        self.counts()
        check_threshold(threshold)
        return replace(self, threshold=threshold)

    def answer_columns(
        self, asked: PredictOptions, spell: Callable[[Any], str], schema: Schema
    ) -> AnswerColumns:
        return LabelSetColumns(self, asked, spell, schema.label_separator)

    def check_exportable(self) -> None:
        raise self.refusal("export to ONNX")

    # Calibrating

    def calibrated(self, scores: np.ndarray, targets: LabelSets) -> Self:
        if len(targets.codes) < FEW_LABELS:
            log.warning("The probabilities are rough: they rest on %s.", counted(len(targets), "row"))
        return replace(self, calibration=ScoreCounts.of(scores, targets)).with_threshold(None)

    def calibrated_by_trial(self, scores: np.ndarray, targets: LabelSets, settings: Settings) -> Self:
        return self.calibrated(scores, targets).with_threshold(settings.threshold)

    def with_calibration(self, saved: Mapping[str, Any] | None) -> Self:
        return replace(self, calibration=ScoreCounts.from_json(saved) if saved else None)

    # Scoring

    def _metric(self, name: str, targets: LabelSets, schema: Schema) -> Metric:
        if name == "f1":
            return Metric(name, "micro-F1", _best_f1, _best_f1)
        return Metric(name, "precision at 1", _precision_at_1, _precision_at_1)

    def baseline_scores(self, learnt: LabelSets, count: int) -> np.ndarray:
        """The commonest labels get a bin each, so that the best cut gives the best number of them."""
        counts = np.bincount(learnt.codes, minlength=self.n_outputs)[: self.n_outputs]
        ranks = np.argsort(-counts, kind="stable").argsort()
        return np.broadcast_to(BINS[::-1][ranks.clip(max=len(BINS) - 1)], (count, self.n_outputs))

    def credits(self, targets: LabelSets, scores: np.ndarray) -> np.ndarray:
        return sets.hits_among(scores.argmax(axis=1)[:, None], targets)

    def credit_in_words(self, mean: float) -> str:
        return f"precision at 1 of {mean:.4f}"

    def shows_skill(self, targets: LabelSets, scores: np.ndarray) -> bool:
        baseline = _best_f1(targets, self.baseline_scores(targets, len(targets)))
        return len(targets.codes) < FEW_LABELS or _best_f1(targets, scores) > baseline

    def remarks(self, targets: LabelSets, scores: np.ndarray, metric: str) -> list[str]:
        if metric != "f1":
            return []
        return [f"The likeliest label is right in {_precision_at_1(targets, scores):.1%} of those rows."]

    def searched_params(self) -> dict[str, Any]:
        """The more labels, the more it takes to start a weight, so that time and memory follow the rows."""
        if self.n_outputs <= MANY_LABELS:
            return {}
        return {"min_push": 2.0 if self.n_outputs > VERY_MANY_LABELS else 1.5}

    def for_text(self, n_rows: int) -> tuple[float, int]:
        return 3, 5 if n_rows < FEW_ROWS else 3

    def tally(self, schema: Schema, source: str) -> Tally:
        return LabelSetTally(self.classes, self.cut, self.calibration, self.threshold, source)

    # Inspecting and saving

    def weights_by_output(self, weights: sparse.csr_array) -> tuple[list[str], sparse.csr_array]:
        return [str(name) for name in self.classes.names], weights[: self.n_outputs]

    def facts(self) -> dict[str, Any]:
        return {"classes": [str(name) for name in self.classes.names]}

    def to_json(self) -> dict[str, Any]:
        return self.classes.to_json()

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        return cls(classes=Classes.from_json(saved))


def _best_f1(targets: LabelSets, scores: np.ndarray) -> float:
    return ScoreCounts.of(scores, targets).best_f1()[1]


def _precision_at_1(targets: LabelSets, scores: np.ndarray) -> float:
    return float(sets.hits_among(scores.argmax(axis=1)[:, None], targets).mean())
