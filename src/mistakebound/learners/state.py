"""What a learner has learnt: the interface that linear, voted and kernel learners each fill in."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ClassVar, NamedTuple, Self

import numpy as np

from mistakebound.engine.loop import Examples
from mistakebound.errors import InputError
from mistakebound.learners.parameters import Parameters
from mistakebound.learners.rows import Matrix, one_row

Arrays = dict[str, np.ndarray]
MAX_WEIGHTS = 2**28  # 2 GiB in float64


class Counts(NamedTuple):
    examples: int = 0
    mistakes: int = 0
    updates: int = 0

    def plus(self, more: tuple[int, ...]) -> "Counts":
        return tuple.__new__(Counts, (self[0] + more[0], self[1] + more[1], self[2] + more[2]))


class State(ABC):
    """A number has one score. So have one class or two, positive for the second. More have one each."""

    # If not, `learn` changes nothing until it has finished.
    learns_in_place: ClassVar[bool] = True
    may_rival: np.ndarray | None = None

    @classmethod
    @abstractmethod
    def new(cls, params: Parameters, n_classes: int, n_features: int, dtype: np.dtype, seed: int) -> Self:
        """The state before any example of type `dtype`."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The inverse of `to_arrays`."""

    @abstractmethod
    def to_arrays(self) -> Arrays:
        """Everything, as it is kept in a model file."""

    @abstractmethod
    def check_shape(self, n_classes: int, n_features: int) -> None:
        """Raise ValueError if loaded arrays do not fit these sizes. The kernels check no bounds."""

    @abstractmethod
    def learn(self, params: Parameters, X: Matrix, examples: Examples, before: Counts, epoch: int) -> Counts:
        """One pass over checked rows, after the examples counted in `before`."""

    @contextmanager
    def rivals_among(self, may_rival: np.ndarray | None) -> Iterator[None]:
        """Within this, `learn` draws each row's rival only from the classes that are marked."""
        self.may_rival = may_rival
        try:
            yield
        finally:
            self.may_rival = None

    def learn_row(
        self,
        params: Parameters,
        values: np.ndarray,
        columns: np.ndarray,
        target: float,
        h: float,
        before: Counts,
        epoch: int,
    ) -> tuple[tuple[int, int, int], np.ndarray] | None:
        """Learn one sparse row or fail cleanly. Gives counts and earlier scores, or None to use `learn`."""
        return None

    def score_row(self, values: np.ndarray, columns: np.ndarray, n_features: int) -> np.ndarray:
        return self.scores(one_row(values, columns, n_features))[0]

    def undo_point(self, params: Parameters, X: Matrix) -> Callable[[], None]:
        """What to call if learning `X` fails midway, to be as now again."""
        return lambda: None

    @abstractmethod
    def scores(self, X: Matrix) -> np.ndarray:
        """A row of scores for each checked row."""

    @abstractmethod
    def add_classes(self, places: np.ndarray, n_classes: int) -> None:
        """Make room for new classes. Class `k` becomes class `places[k]`."""

    @abstractmethod
    def widen(self, n_features: int) -> None:
        """Add features that were 0 in every row so far."""

    @abstractmethod
    def restart_average(self) -> None:
        """Let predictions forget all but the current weights."""

    def restart_from_mean(self) -> None:
        """Go on from the weights that predict, with a new average."""
        self.restart_average()


def n_scores(n_classes: int) -> int:
    return n_classes if n_classes > 2 else 1


def check_size(n_classes: int, n_features: int) -> None:
    if n_scores(n_classes) * n_features > MAX_WEIGHTS:
        raise InputError(
            f"{n_features:,} features and {n_classes:,} classes need more than the limit of "
            f"{MAX_WEIGHTS:,} weights. Hash the features into fewer columns, as with --hash-bits 22."
        )


def check_floats(*arrays: np.ndarray) -> None:
    """For what a file held."""
    if not all(array.dtype in (np.float32, np.float64) and np.isfinite(array).all() for array in arrays):
        raise ValueError("the weights are not finite floats")


def regrouped(rows: np.ndarray, places: np.ndarray, n_classes: int) -> np.ndarray:
    """The rows of weights after classes were added. A two-class `w` splits into `−w/2` and `w/2`."""
    if n_classes == 2:
        return rows if places[0] < places[1] else -rows
    result = np.zeros((n_classes, rows.shape[1]), rows.dtype)
    result[places] = rows if len(rows) > 1 else np.vstack([-rows / 2, rows / 2])
    return result
