"""`Regression`: a row's target is a number, which is learnt in standard deviations from the mean."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy import sparse

from mistakebound.data.block import Block
from mistakebound.data.options import Schema
from mistakebound.errors import InputError
from mistakebound.features.block import COLUMNS
from mistakebound.keywords import notices
from mistakebound.learners.parameters import Parameters
from mistakebound.learners.recipes import RECIPES, REGRESSION_RECIPES, parameters_of
from mistakebound.options import flag_of
from mistakebound.tasks.options import PredictOptions, Settings
from mistakebound.tasks.output import AnswerColumns
from mistakebound.tasks.regress.columns import NumberColumns
from mistakebound.tasks.regress.intervals import Intervals, check_coverage
from mistakebound.tasks.regress.scale import TargetScale
from mistakebound.tasks.regress.tally import BASELINE, ErrorSums, ErrorTally, shown_evaluation
from mistakebound.tasks.task import INTERCEPT, Metric, Tally, Task, rows_that_count
from mistakebound.words import amount, counted, figure

if TYPE_CHECKING:
    from mistakebound.features.onnx_graph import Graph

log = notices(__name__)
UNBOUNDED = 1e300  # JSON has no infinity.
FEW_ROWS = 20  # to judge a model or its intervals by
MERIT_PER_LOG = 0.25  # So an error that is smaller by 4% is worth as much as 0.01 of accuracy.
_TITLES = {"rmse": "RMSE", "mae": "MAE", "r2": "R²"}


@dataclass(frozen=True, kw_only=True)
class Regression(Task):
    """A target that is not to be learnt is encoded as NaN, which the learner passes over."""

    scale: TargetScale = field(default_factory=TargetScale)
    calibration: Intervals | None = None

    name = "regress"
    recipes = REGRESSION_RECIPES
    plain_settings: ClassVar[Mapping[str, Any]] = {"learner": "pa"}
    metrics = tuple(_TITLES)
    baseline_title = BASELINE
    ladders: ClassVar[Mapping[str, tuple[str, Sequence[float]]]] = {
        "arow": ("r", (0.3, 3, 20, 150, 1000)),
        "pa": ("C", (10, 1, 0.1, 0.01, 0.001)),
    }
    first_rungs = slice(0, 2)
    tile_depths = (8,)
    counts_mistakes = False
    shown_evaluation = staticmethod(shown_evaluation)

    # Reading the target

    @classmethod
    def of(cls, labels: np.ndarray) -> Self:
        return cls(scale=TargetScale.of(labels))

    @classmethod
    def of_rows(cls, sample: Block) -> Self:
        return cls.of(rows_that_count(sample).labels)

    @classmethod
    def unscaled(cls) -> Self:
        """For a learner that took its targets as they were."""
        return cls(scale=TargetScale(0.0, 1.0, -UNBOUNDED, UNBOUNDED))

    @property
    def is_empty(self) -> bool:
        return self.scale.low > self.scale.high

    def encode(self, labels: np.ndarray) -> np.ndarray:
        return self.scale.standardised(labels)

    def encode_for_scoring(self, labels: np.ndarray) -> np.ndarray:
        """Test rows may all lie beyond the range that it knows."""
        return self.extended(labels).encode(labels)

    def strata(self, targets: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.scale.edges, targets)

    def numbers(self, targets: np.ndarray) -> np.ndarray:
        return np.nan_to_num(targets)

    def is_known(self, targets: np.ndarray) -> np.ndarray:
        return ~np.isnan(targets)

    def describe(self) -> tuple[str, str]:
        return "numbers", "from {} to {}".format(*map(amount, (self.scale.low, self.scale.high)))

    @property
    def size(self) -> str:
        return "a numeric target"

    # Checking rows

    def check_training_rows(self, sample: Block, settings: Settings, source: str, *, is_whole: bool) -> None:
        self.check_settings(settings)
        if is_whole and sample.weights is not None and not sample.weights.any():
            raise InputError(f"Every row of {source} has weight 0, so there is nothing to learn from.")
        self._point_out_wild(rows_that_count(sample).labels, source)

    def check_further_rows(self, sample: Block, source: str, *, is_whole: bool) -> None:
        self.extended(sample.labels)._point_out_wild(sample.labels, source)

    def _point_out_wild(self, labels: np.ndarray, source: str) -> None:
        if self.scale.spread and len(wild := labels[~self.scale.believes(labels)]):
            log.warning(
                "Leaving out %s of %s whose target, such as %g, is far beyond the others, which run %s.",
                counted(len(wild), "row"),
                source,
                wild[0],
                self.describe()[1],
            )

    def check_settings(self, settings: Settings) -> None:
        super().check_settings(settings)
        if settings.class_weight is not None:
            raise _only_for_classes("--class-weight")

    def check_trained(self) -> None:
        if not self.scale.spread:
            log.warning("Every row had the target %g, so the model predicts no other.", self.scale.centre)

    # The learner

    @property
    def n_outputs(self) -> int:
        return 1

    def parameters(self, settings: Settings) -> Parameters:
        if settings.learner in RECIPES and settings.learner not in self.recipes:
            raise _only_for_classes(f"--learner {settings.learner}", f"Choose from {', '.join(self.recipes)}")
        own = {**settings.params, "fit_intercept": settings.fit_intercept}
        return parameters_of(settings.learner, own, shared=settings.schedule, recipes=self.recipes)

    # Growing

    def extended(self, labels: np.ndarray) -> Self:
        labels = labels[~np.isnan(labels)]
        scale = self.scale.extended(labels) if len(labels) else self.scale
        return self if scale is self.scale else replace(self, scale=scale)

    def merged(self, other: Self) -> Self:
        if not self.scale.spread:
            return replace(self, scale=other.scale)
        return replace(self, scale=self.scale.spanning(np.array([other.scale.low, other.scale.high])))

    # Deciding

    def answers(self, scores: np.ndarray) -> np.ndarray:
        return self.scale.predictions(scores)

    def shown_scores(self, scores: np.ndarray) -> np.ndarray:
        return self.answers(scores)

    def explained(self, parts: dict[str, float], score: float) -> tuple[dict[str, float], float]:
        """In the target's unit, so that they add up to the prediction."""
        prediction = float(self.answers(np.array(score)))
        parts = {name: amount * self.scale.spread for name, amount in parts.items()}
        parts[INTERCEPT] += self.scale.centre
        parts["(kept within the targets' range)"] = prediction - float(self.scale.restored(np.array(score)))
        return parts, prediction

    def intervals(self, scores: np.ndarray, coverage: float) -> np.ndarray:
        check_coverage(coverage)
        if not self.scale.spread:
            return self.answers(np.zeros((len(scores), 2)))
        if not self.calibration:
            raise InputError(
                "This model has no intervals. "
                "Train it again with --calibrate, and with --from MODEL if the rows are new."
            )
        return self.answers(self.calibration.around(self._within_limits(scores), coverage))

    def _within_limits(self, scores: np.ndarray) -> np.ndarray:
        return (self.answers(scores) - self.scale.centre) / (self.scale.spread or 1)

    def answer_columns(
        self, asked: PredictOptions, spell: Callable[[Any], str], schema: Schema
    ) -> AnswerColumns:
        for name in ("top", "min_proba", "proba", "scores"):
            if getattr(asked, name):
                raise self.refusal(flag_of(PredictOptions, name))
        return NumberColumns(self.answers, self.intervals, asked.interval)

    def onnx_outputs(self, graph: "Graph", scores: str) -> None:
        scaled = graph.apply("Mul", graph.apply("Squeeze", scores, COLUMNS), self.scale.spread)
        number, (low, high) = graph.apply("Add", scaled, self.scale.centre), self.scale.limits
        graph.output("prediction", graph.apply("Min", graph.apply("Max", number, low), high), float)

    # Calibrating

    def calibrated(self, scores: np.ndarray, targets: np.ndarray) -> Self:
        if self.scale.spread and len(targets) < FEW_ROWS:
            log.warning("The intervals are rough: they rest on %s.", counted(len(targets), "row"))
        scores = self._within_limits(scores)
        return replace(self, calibration=Intervals.of(scores, targets - scores))

    def calibration_from(self, other: Self, saved: dict[str, Any]) -> dict[str, Any]:
        """A sample of skewed targets may have quite another mean and spread."""
        ours, theirs = self.scale, other.scale
        if ours == theirs or not ours.spread:
            return saved
        scores = (theirs.restored(saved["scores"]) - ours.centre) / ours.spread
        return Intervals.of(scores, np.array(saved["errors"]) * theirs.spread / ours.spread).to_json()

    def with_calibration(self, saved: Mapping[str, Any] | None) -> Self:
        return replace(self, calibration=None if saved is None else Intervals.from_json(saved))

    # Single rows, without the cost of arrays

    def target_of(self, label: float) -> float:
        """`encode` for one row."""
        scale = self.scale
        if scale.spread and scale.low <= label <= scale.high:
            return (label - scale.centre) / scale.spread
        return float(self.encode(np.array([label]))[0])

    def number_of(self, score: float) -> float:
        """`answers` for one row."""
        low, high = self.scale.limits
        return min(max(self.scale.centre + self.scale.spread * float(score), low), high)

    def with_outcome(self, score: float, target: float) -> Self:
        """Let the intervals follow a live row. Those that it has already are changed in place."""
        if math.isnan(target):
            return self
        intervals = Intervals() if self.calibration is None else self.calibration
        score = (self.number_of(score) - self.scale.centre) / self.scale.spread
        intervals.add(score, target - score)
        return self if intervals is self.calibration else replace(self, calibration=intervals)

    # Scoring

    def _metric(self, name: str, targets: np.ndarray, schema: Schema) -> Metric:
        def measured(key: str, truth: np.ndarray, scores: np.ndarray) -> float:
            sums = ErrorSums()
            sums.add(self.scale.restored(truth), self.answers(scores))
            return sums.summary()[key] or 0.0

        def merit(truth: np.ndarray, scores: np.ndarray) -> float:
            error = measured("mae" if name == "mae" else "rmse", truth, scores) / (self.scale.spread or 1)
            return -MERIT_PER_LOG * math.log(error + 1e-6)

        return Metric(name, _TITLES[name], partial(measured, name), merit, lower_is_better=name != "r2")

    def baseline_scores(self, learnt: np.ndarray, count: int) -> np.ndarray:
        return np.full(count, self.numbers(learnt).mean())

    def credits(self, targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Their mean is R², but against the variance of the training targets."""
        return 1 - np.nan_to_num(targets - self._within_limits(scores)) ** 2

    def credit_in_words(self, mean: float) -> str:
        return f"RMSE {figure(self.scale.spread * math.sqrt(max(0.0, 1 - mean)))}"

    def score(self, scored: Iterable[tuple[np.ndarray, np.ndarray]]) -> float | None:
        sums = ErrorSums()
        for labels, scores in scored:
            sums.add(labels, self.answers(scores))
        return sums.summary()["r2"]

    def shows_skill(self, targets: np.ndarray, scores: np.ndarray) -> bool:
        """A correlation more than two standard errors above 0, or one that so few rows cannot judge."""
        if len(targets) < FEW_ROWS:
            return True
        (variance, covariance), (_, of_scores) = np.cov(self.numbers(targets), scores)
        return bool(covariance > max(0.1, 2 / len(targets) ** 0.5) * math.sqrt(variance * of_scores))

    def tally(self, schema: Schema, source: str) -> Tally:
        return ErrorTally(self.answers)

    # Inspecting and saving

    def weights_by_output(self, weights: sparse.csr_array) -> tuple[list[str], sparse.csr_array]:
        in_units = weights.astype(np.float64) * self.scale.spread
        return ["higher", "lower"], sparse.vstack([in_units, -in_units], format="csr")

    def facts(self) -> dict[str, Any]:
        scale = self.scale
        return {
            "target": {"mean": scale.centre, "deviation": scale.spread, "low": scale.low, "high": scale.high},
            "dev_score": "R²",
        }

    def to_json(self) -> dict[str, Any]:
        return {"target": None if self.is_empty else asdict(self.scale)}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        if (scale := saved["target"]) is None:
            return cls()
        return cls(scale=TargetScale(**scale | {name: tuple(scale[name]) for name in ("edges", "first")}))


def _only_for_classes(flag: str, instead: str = "Leave it out") -> InputError:
    return InputError(
        f"{flag} is for classes, and the target is a number. {instead}, "
        "or add --task classify if its numbers stand for classes."
    )
