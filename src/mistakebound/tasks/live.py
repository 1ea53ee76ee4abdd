"""What a task adds to learn one row at a time. Each task's subclasses are in its own `live.py`.

label    a row's target, as it was given or read
target   the same as the learner takes it
scores   what the learner gives for one row: an array with one number, or one for each output
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from mistakebound.data.options import Schema
from mistakebound.learners.parameters import Parameters
from mistakebound.tasks.task import Task

T = TypeVar("T", bound=Task)
# Of many rows, each has a forecast: its loss, and then whatever `answers` and the tally need.
LOSS, FORECAST_WIDTH = 0, 3


class Entrant(NamedTuple):
    """A learner for an ensemble."""

    learner: str
    params: Mapping[str, Any]
    handicap: float = 0.0  # How much less loss than the others it must lately have had, to answer.


class LiveRules(ABC, Generic[T]):
    """They serve one task, and are made anew when another takes its place."""

    river_estimator: ClassVar[str]  # the class in `live/river.py` that stands for it
    auto_learners: ClassVar[Sequence[Entrant]]  # of a model that starts from nothing with `auto`
    challengers: ClassVar[Sequence[Entrant]]  # which start at the weights that a search ended with
    takes_many: ClassVar[bool] = False  # whether it has the methods for many rows

    def __init__(self, task: T) -> None:
        self.task = task

    @staticmethod
    @abstractmethod
    def parameters(learner: str, params: Mapping[str, Any] | None, shared: Mapping[str, Any]) -> Parameters:
        """Those of the named learner, with the `shared` ones that it has."""

    @staticmethod
    @abstractmethod
    def read(label: Any, schema: Schema) -> Any:
        """What a user's label stands for. A missing or unfit one is refused."""

    @abstractmethod
    def extended(self, label: Any) -> T:
        """The task once it has met this label. That is usually itself, which must be quick to tell."""

    def check_told(self) -> None:
        """Refuse to go on if the task, which was told from the first label, now looks wrong."""

    @abstractmethod
    def target(self, label: Any) -> Any: ...

    @abstractmethod
    def answer(self, scores: np.ndarray) -> Any:
        """What `predict_one` gives."""

    def spelled(self, answer: Any, schema: Schema) -> str:
        """As `stream` prints it."""
        return str(answer)

    def probabilities(self, scores: np.ndarray) -> dict[Any, float]:
        raise self.task.refusal("probabilities")

    def forecast(self, scores: np.ndarray, label: Any) -> Any:
        """What the tally needs of a row's scores, beside the answer."""
        return None

    def movable(self) -> T:
        """The task with a calibration that `keep_up` can change in place. It is itself if it has one."""
        return self.task

    @abstractmethod
    def keep_up(self, scores: np.ndarray, target: Any) -> float:
        """Let the calibration follow a row's scores from before its step. Returns their loss: 1 a mistake."""

    def remembered(self, label: Any, before: Mapping[str, float]) -> dict[str, float]:
        """Numbers that a model with `auto` adds to the rows after this one, by their names as features."""
        return {}

    @staticmethod
    @abstractmethod
    def tally(schema: Schema) -> "LiveTally": ...

    # Many rows at once, with the result of one after the other

    def known_targets(self, labels: Any, schema: Schema) -> np.ndarray | None:
        """None unless every row has a label that leaves the task as it is."""
        raise NotImplementedError

    def keeping_up(self, scores: np.ndarray, targets: np.ndarray, forecasts: np.ndarray) -> tuple:
        """A kernel and its arguments, which do `keep_up` for each row and write its forecast."""
        raise NotImplementedError

    def answers(self, forecasts: np.ndarray) -> list[Any]:
        raise NotImplementedError


class LiveTally(ABC):
    """How the answers to a stream fared. Its memory follows the model, however many the rows are."""

    measure: ClassVar[str]  # the key of the result that the report follows over time: a mean over rows
    measure_title: ClassVar[str]
    is_share: ClassVar[bool] = True  # If so, a row measures 1 if it was right, else 0. If not, its error.
    guesses: ClassVar[Mapping[str, str]]  # The keys of that measure for guesses without a model, in words.

    @abstractmethod
    def add(self, answer: Any, forecast: Any, label: Any, last: Any) -> tuple[float, float]:
        """Count a row. Its answer and forecast are None if the model was empty.

        Returns its measure for the model, and for answering with the `last` label learnt, which may be None.
        """

    def add_many(self, rules: Any, forecasts: np.ndarray, targets: np.ndarray, last: Any) -> tuple[Any, Any]:
        raise NotImplementedError

    @abstractmethod
    def result(self) -> dict[str, Any]:
        """Its keys of `stream --json`, but for `repeat_last`. With no rows, the values are None."""

    @staticmethod
    @abstractmethod
    def figures(result: Mapping[str, Any]) -> list[tuple[str, str]]:
        """The title and value of each line of the summary."""
