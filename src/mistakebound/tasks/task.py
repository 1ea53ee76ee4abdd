"""`Task`: all that depends on the kind of target. A new kind is a subclass, listed in `registry.TASKS`.

labels   the targets of a block's rows, as they were read
targets  the same as the learner takes them
scores   what the learner gives for some rows
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np
from scipy import sparse

from mistakebound.data.block import Block
from mistakebound.data.labels import Labels
from mistakebound.data.options import Schema
from mistakebound.errors import InputError, quoted
from mistakebound.learners.learner import Learner
from mistakebound.learners.parameters import Parameters
from mistakebound.learners.recipes import Recipe
from mistakebound.learners.rows import Matrix
from mistakebound.tasks.options import PredictOptions, Settings
from mistakebound.tasks.output import AnswerColumns, Shown

if TYPE_CHECKING:
    from mistakebound.features.onnx_graph import Graph

INTERCEPT = "(intercept)"  # its name in an explanation
Targets = Any  # one for each row: they have a length, and rows can be taken from them as from an array


@dataclass(frozen=True)
class Metric:
    name: str  # as --metric takes it
    title: str  # as in a sentence
    score: Callable[[Targets, np.ndarray], float]
    merit: Callable[[Targets, np.ndarray], float]  # What candidates are ranked by. Higher is better.
    lower_is_better: bool = False  # of the score

    @property
    def sign(self) -> int:
        """A score times this is the higher the better."""
        return -1 if self.lower_is_better else 1


def rows_that_count(block: Block) -> Block:
    """Without those of weight 0, whose targets may be only placeholders, unless there are no others."""
    if block.weights is None or block.weights.all() or not block.weights.any():
        return block
    return block.take(np.flatnonzero(block.weights))


class Tally(Protocol):
    """What `evaluate` keeps of the rows. Its memory follows the model, however many they are."""

    def add(self, block: Block, scored: Iterable[tuple[slice, np.ndarray]]) -> None:
        """Count a block, given the scores of each run of its rows."""

    def result(self) -> dict[str, Any]:
        """What `evaluate --json` prints."""


class AnyTask(ABC):
    """A kind of target: a `Task` if its examples are rows, and else a `StructuredTask`."""

    name: ClassVar[str]  # as --task takes it

    @staticmethod
    @abstractmethod
    def shown_evaluation(result: dict[str, Any]) -> Iterator[Shown]:
        """What `evaluate` found, for a person."""


@dataclass(frozen=True, kw_only=True)
class Task(AnyTask):
    """What a model knows of its target. It never changes: a task that knows more takes its place."""

    calibration: Any = None  # what turns scores into probabilities or intervals; it has `to_json`
    threshold: float | None = None

    plain_settings: ClassVar[Mapping[str, Any]] = {}  # for a run with no search and no learner named
    recipes: ClassVar[Mapping[str, Recipe]]  # its learners, by name
    metrics: ClassVar[Sequence[str]]  # The first is the default.
    baseline_title: ClassVar[str]  # the guess that needs no model
    counts_mistakes: ClassVar[bool] = True  # whether their rate tells how training goes
    has_estimator: ClassVar[bool] = True  # whether `estimators` has a class for its learners
    rows_to_calibrate: ClassVar[str] = "10 rows"  # what `can_calibrate` asks for
    # The learners that the search tries, each with the parameter that matters and its values, boldest first.
    ladders: ClassVar[Mapping[str, tuple[str, Sequence[float]]]]
    first_rungs: ClassVar[slice] = slice(2, 4)  # the values that it starts with
    tile_depths: ClassVar[Sequence[int]] = (3, 24)  # those of --tile-columns that it tries, in order
    learner_type: ClassVar[type[Learner]] = Learner

    # Reading the target

    @classmethod
    @abstractmethod
    def of(cls, labels: Any) -> Self:
        """The task of a sample of the training rows. With no arguments, the class knows no target yet."""

    @classmethod
    def of_rows(cls, sample: Block) -> Self:
        """The same, for a task that takes their weights into account."""
        return cls.of(sample.labels)

    @property
    @abstractmethod
    def is_empty(self) -> bool:
        """Whether it has met no target."""

    @abstractmethod
    def encode(self, labels: Any) -> Targets: ...

    def encode_for_scoring(self, labels: Any) -> Targets:
        """For rows that the model is tried on."""
        return self.encode(labels)

    @abstractmethod
    def strata(self, targets: Targets) -> np.ndarray:
        """A small code for each row. Splits keep the codes' shares, and features may draw on them."""

    @classmethod
    def groups(cls, labels: Any) -> Labels:
        """Strata for rows that no task has met yet, to tell how well they are mixed."""
        task = cls.of(labels)
        return Labels.of(task.strata(task.encode(labels)))

    def numbers(self, targets: Targets) -> np.ndarray | None:
        """The targets for features to be fitted to, if they tell more than the strata."""
        return None

    def is_known(self, targets: Targets) -> np.ndarray:
        """Which rows have a target that the model could give."""
        return np.ones(len(targets), bool)

    @abstractmethod
    def describe(self) -> tuple[str, str]:
        """A line for the list of how the columns were read, such as ("classes", "'no', 'yes'")."""

    @property
    @abstractmethod
    def size(self) -> str:
        """In a word or two, such as "3 classes"."""

    # Checking rows. Each refuses with an InputError, or logs what only looks amiss.

    @abstractmethod
    def check_training_rows(self, sample: Block, settings: Settings, source: str, *, is_whole: bool) -> None:
        """Before a new model learns from these rows, which may be a sample of the input."""

    def check_settings(self, settings: Settings) -> None:
        """Before a run with these settings learns this task, or goes on once the task has grown."""
        if settings.threshold is not None and not self.takes_threshold:
            raise self.refusal("--threshold")

    def check_cluster(self) -> None:
        """Before a run on a cluster."""

    def check_trained(self) -> None:
        """Once a run has met all its rows."""

    def check_further_rows(self, sample: Block, source: str, *, is_whole: bool) -> None:
        """Before a trained model learns from these rows."""
        self.check_test_rows(sample.labels, source)

    def check_test_rows(self, labels: Any, source: str) -> None:
        """Before the model is scored on rows with these labels."""

    # The learner

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """The learner's `n_classes`."""

    @abstractmethod
    def parameters(self, settings: Settings) -> Parameters:
        """Those of the learner that `settings` name, which decide how it judges a row."""

    def new_learner(self, params: Parameters, X: Matrix) -> Learner:
        """One for rows like these encoded ones."""
        return self.learner_type.new(
            params, self.n_outputs, X.shape[1], X.dtype, sparse=not isinstance(X, np.ndarray)
        )

    def begin_training(self, learner: Learner, targets: Targets, weights: np.ndarray | None) -> None:
        """Tell a new learner what it must know of the training rows as a whole."""

    def begin_further_training(self, learner: Learner, labels: Any) -> None:
        """Keep a trained learner from forgetting what these new rows are silent on."""

    # Growing

    def extended(self, labels: Any) -> Self:
        """With what these training rows are the first to hold, or itself."""
        return self

    def merged(self, other: Self) -> Self:
        """With what `other`, an extension of the same task, has met."""
        return self

    def news(self, old: Self) -> list[Any]:
        """The labels that it has met since it was `old`."""
        return []

    def make_room(self, learner: Learner, old: Self) -> None:
        """Fit a learner of the `old` task to this extension of it."""

    # Deciding

    @abstractmethod
    def answers(self, scores: np.ndarray) -> Any:
        """What `Model.predict` gives."""

    @property
    def labels(self) -> np.ndarray:
        """What `Model.classes_` gives."""
        raise AttributeError(f"A model with --task {self.name} has no classes.")

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        raise self.refusal("probabilities")

    def no_probabilities(self) -> InputError:
        return InputError(
            "This model gives scores, not probabilities. "
            "Train it again with --calibrate, and with --from MODEL if the rows are new."
        )

    def best_codes(self, scores: np.ndarray, count: int) -> np.ndarray:
        """For each row, the places in `labels` of the `count` best, the best first."""
        raise self.refusal("predict_top")

    def intervals(self, scores: np.ndarray, coverage: float) -> np.ndarray:
        raise self.refusal("intervals")

    def shown_scores(self, scores: np.ndarray) -> np.ndarray:
        """What `Model.decision_function` gives."""
        return scores

    def explained(self, parts: dict[str, float], score: float) -> tuple[dict[str, float], float]:
        """The named parts of a score and their sum, as `Model.explain` gives them."""
        return parts, score

    @property
    def takes_threshold(self) -> bool:
        return False

    def with_threshold(self, threshold: float | None) -> Self:
        if threshold is not None:
            raise self.refusal("--threshold")
        return self

    @abstractmethod
    def answer_columns(
        self, asked: PredictOptions, spell: Callable[[Any], str], schema: Schema
    ) -> AnswerColumns:
        """What `predict` writes. `spell` makes a cell of a label."""

    def check_exportable(self) -> None:
        """Refuse ONNX before any feature can, if no change to the features would help."""

    def onnx_outputs(self, graph: "Graph", scores: str) -> None:
        raise self.refusal("export to ONNX")

    def refusal(self, what: str) -> InputError:
        return InputError(f"A model with --task {self.name} does not support {what}.")

    # Calibrating, on the scores of rows that the learner has not learnt from

    @abstractmethod
    def calibrated(self, scores: np.ndarray, targets: Targets) -> Self:
        """For --calibrate, by the very learner that will predict."""

    def calibrated_by_trial(self, scores: np.ndarray, targets: Targets, settings: Settings) -> Self:
        """For the search, by a learner with the same `settings` as the one that will predict."""
        return self.calibrated(scores, targets)

    def can_calibrate(self, labels: Any) -> bool:
        """Whether a fifth of these rows is enough."""
        return len(labels) >= 10

    def can_recalibrate(self, labels: Any, *, replacing_many: bool) -> bool:
        """Whether it is enough to take the place of the rows, perhaps many, that were used before."""
        return len(labels) >= 250 if replacing_many else self.can_calibrate(labels)

    def calibration_from(self, other: Self, saved: dict[str, Any]) -> dict[str, Any]:
        """A calibration that was `saved` by the task of a sample, for this task of all the rows."""
        return saved

    @abstractmethod
    def with_calibration(self, saved: Mapping[str, Any] | None) -> Self:
        """The inverse of `calibration.to_json`."""

    # Scoring

    def metric(self, name: str | None, targets: Targets, schema: Schema) -> Metric:
        """The one named, or the default, for a model that learns these `targets`."""
        if name is not None and name not in self.metrics:
            raise InputError(f"Unknown metric {quoted(name)}. Choose from {', '.join(self.metrics)}.")
        return self._metric(name or self.metrics[0], targets, schema)

    @abstractmethod
    def _metric(self, name: str, targets: Targets, schema: Schema) -> Metric: ...

    @abstractmethod
    def baseline_scores(self, learnt: Targets, count: int) -> np.ndarray:
        """The scores that the baseline gives `count` rows, once it has seen the `learnt` targets."""

    @abstractmethod
    def credits(self, targets: Targets, scores: np.ndarray) -> np.ndarray:
        """How well each row was answered. Higher is better, and their mean is the score of dev rows."""

    @abstractmethod
    def credit_in_words(self, mean: float) -> str:
        """Such as "accuracy 0.9300"."""

    def score(self, scored: Iterable[tuple[Any, np.ndarray]]) -> float | None:
        """What `Model.score` gives for runs of labels and their scores, or None if there are no rows."""
        credit, count = 0.0, 0
        for labels, scores in scored:
            credit += float(self.credits(self.encode_for_scoring(labels), scores).sum())
            count += len(labels)
        return credit / count if count else None

    @abstractmethod
    def shows_skill(self, targets: Targets, scores: np.ndarray) -> bool:
        """Whether the scores tell more of the targets than chance would."""

    def remarks(self, targets: Targets, scores: np.ndarray, metric: str) -> list[str]:
        """Sentences on what the held-out score hides."""
        return []

    def searched_params(self) -> dict[str, Any]:
        """What the search gives each learner of the `ladders`."""
        return {"average": True}

    def for_text(self, n_rows: int) -> tuple[float, int]:
        """The ladder's value and the epochs for weighted text. Tuning gains less than a trial's noise."""
        return 1, 6

    def tips(self, sample: Block, settings: Settings) -> list[str]:
        """Sentences for a run with no search, on options that these training rows may call for."""
        return []

    def variations(self, metric: str, targets: Targets) -> Iterator[tuple[str, dict[str, Any]]]:
        """Further settings that the search should try for this metric, each with a name."""
        return iter(())

    @abstractmethod
    def tally(self, schema: Schema, source: str) -> Tally: ...

    # Inspecting and saving

    @abstractmethod
    def weights_by_output(self, weights: sparse.csr_array) -> tuple[list[str], sparse.csr_array]:
        """The names under which `inspect` lists features, and the weights that favour each."""

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """Its own keys of `inspect --json`."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """Its own keys of a model file, without the calibration and the threshold."""

    @classmethod
    @abstractmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self: ...
