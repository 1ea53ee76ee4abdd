"""`Learner`: parameters, what they have learnt, and the clocks. It knows classes only by their codes."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Generic, Self, TypeVar, cast

import numpy as np

from mistakebound.data.block import sorted_csr
from mistakebound.data.labels import plain
from mistakebound.engine.loop import Examples
from mistakebound.engine.shuffle import shuffled
from mistakebound.errors import InputError
from mistakebound.interrupts import interrupts_deferred
from mistakebound.learners.kernel import KernelState
from mistakebound.learners.linear import LinearState
from mistakebound.learners.listed import ListedState, suits_lists
from mistakebound.learners.parameters import KINDS, Parameters, as_dict, checked, kind_of
from mistakebound.learners.rows import (
    Matrix,
    as_rows,
    check_values,
    one_row,
    untiled,
    without_repeats,
)
from mistakebound.learners.state import Arrays, Counts, State, check_size
from mistakebound.learners.tabled import TabledState, WinnowState
from mistakebound.learners.voted import VotedState

T = TypeVar("T")

# Any other kind of learner has a `TabledState` or a `ListedState`.
_STATES: dict[str, type[State]] = {
    "Winnow": WinnowState,
    "VotedPerceptron": VotedState,
    "KernelPerceptron": KernelState,
}
_ALL_ONES = np.zeros(0)


@dataclass(eq=False)
class Learner:
    """Its parameters say what its `targets` are: the codes of classes, or numbers, which count as one class.

    The kernels check no bounds: rows must come from `prepare`, and codes be below `n_classes`.
    """

    params: Parameters  # Its class weights are by code.
    state: State
    n_classes: int
    n_features: int
    seed: int
    # What class_weight="balanced" evens out: the size of each class in the whole training set.
    class_counts: list[float] | None = None
    total: Counts = field(default_factory=Counts)
    this_epoch: Counts = field(default_factory=Counts)
    history: dict[str, list] = field(
        default_factory=lambda: {"mistakes": [], "updates": [], "val_accuracy": []}
    )
    may_list: bool = False  # Whether the weights go into lists once there are very many.
    # The codes that epochs may draw a rival from, or None for all. Two classes are always each other's.
    rivals: list[int] | None = None

    @classmethod
    def new(
        cls,
        params: Parameters,
        n_classes: int,
        n_features: int,
        dtype: Any = np.float64,
        *,
        sparse: bool = False,
    ) -> Self:
        """One that has seen no example, for rows of this `dtype` that may be known to be `sparse`."""
        seed = seed_of(params)
        may_list = sparse and kind_of(params) not in _STATES and not getattr(params, "init_scale", 0)
        precision = np.dtype(np.float32 if dtype == np.float32 else np.float64)
        state = cls._state_type(params, n_classes, n_features, may_list).new(
            params, n_classes, n_features, precision, seed
        )
        return cls(params, state, n_classes, n_features, seed, may_list=may_list)

    def continued_as(self, params: Parameters) -> Self:
        """A new learner that starts at the weights with which this linear one predicts. Neither is Winnow."""
        entries = cast(LinearState, self.linear).mean_entries(params)
        state = (ListedState if isinstance(self.state, ListedState) else TabledState).from_entries(entries)
        sizes = self.n_classes, self.n_features
        return type(self)(params, state, *sizes, self.seed, self.class_counts, may_list=self.may_list)

    @property
    def epochs(self) -> int:
        return len(self.history["mistakes"])

    @property
    def linear(self) -> LinearState | None:
        """The state, if it is a weight for each feature."""
        return self.state if isinstance(self.state, LinearState) else None

    def prepare(self, X: Matrix, *, check: bool = True) -> Matrix:
        """`X` as `learn` takes it. Without `check`, a bad value may show only in mid-pass."""
        X = self._as_rows(X)
        if X.shape[1] > self.n_features:
            raise InputError(f"The rows have {X.shape[1]:,} features, but the model has {self.n_features:,}.")
        if not self.params._step_is_linear:
            X, check = without_repeats(X), True
        if check:
            check_values(X)
        return X

    def _as_rows(self, X: Matrix) -> Matrix:
        return as_rows(X if self.linear else untiled(X))

    def scores(self, X: Matrix) -> np.ndarray:
        """One score a row: a number, or positive for the second of two classes. More have one each."""
        if not X.shape[0]:
            return np.empty((0, self.n_classes) if self.n_classes > 2 else 0)
        scores = self.state.scores(self._as_rows(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def score_row(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """One sparse row's scores: one for two classes. Its int32 `columns` must be distinct and in range."""
        return self.state.score_row(values, columns, self.n_features)

    def winners(self, scores: np.ndarray) -> np.ndarray:
        """The code that each row's scores predict. On a tie, the first."""
        return scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0) * (self.n_classes - 1)

    def examples(self, targets: np.ndarray, weights: np.ndarray | None, order: np.ndarray | None) -> Examples:
        """The rows in `order`, or all, with their weights. One of weight 0 or target NaN is as if absent."""
        order = np.arange(len(targets)) if order is None else order
        if self.params.class_weight is not None:
            of_class = self.class_weights()[targets]
            weights = of_class if weights is None else of_class * weights
        targets = targets.astype(self.params._target_type, copy=False)
        if targets.dtype.kind == "f" and (is_unknown := np.isnan(targets)).any():
            order = order[~is_unknown[order]]
        if weights is None:
            return Examples(targets, _ALL_ONES, order)
        return Examples(targets, weights, order[weights[order] > 0])

    def class_weights(self) -> np.ndarray:
        if isinstance(given := self.params.class_weight, Mapping):
            return np.array([given.get(code, 1.0) for code in range(self.n_classes)], np.float64)
        if self.class_counts is None:
            raise InputError(
                "class_weight='balanced' needs the size of each class, which partial_fit cannot know. "
                "Give a dict of weights, or call fit first."
            )
        counts = np.array(self.class_counts)
        mean = counts.sum() / np.count_nonzero(counts)
        return mean / np.where(counts > 0, counts, mean)

    def count_classes(self, codes: np.ndarray, weights: np.ndarray | None) -> None:
        self.class_counts = np.bincount(codes, weights, self.n_classes).astype(float).tolist()

    def learn(
        self,
        X: Matrix,
        targets: np.ndarray,
        weights: np.ndarray | None = None,
        order: np.ndarray | None = None,
    ) -> Counts:
        """One pass within the current epoch. After an error, the weights are of no use."""
        examples, may_rival = self.examples(targets, weights, order), None
        if self.rivals is not None and self.n_classes > 2:
            may_rival = np.isin(np.arange(self.n_classes), self.rivals)
        with self.state.rivals_among(may_rival):
            counts = self.state.learn(self.params, X, examples, self.total, self.epochs)
        self.total, self.this_epoch = self.total.plus(counts), self.this_epoch.plus(counts)
        return counts

    def learn_or_undo(self, X: Matrix, targets: np.ndarray, weights: np.ndarray | None = None) -> None:
        """One pass in the order given, which belongs to no epoch. An error changes nothing."""
        # Ctrl-C must not part the weights from their count of examples. A few rows cannot do much harm.
        if len(targets) > 32 and self.state.learns_in_place:
            with interrupts_deferred():
                return self._learn_or_undo(X, self.examples(targets, weights, None))
        return self._learn_or_undo(X, self.examples(targets, weights, None))

    def learn_row(
        self, values: np.ndarray, columns: np.ndarray, target: Any, weight: float = 1.0
    ) -> np.ndarray:
        """`score_row` and then `learn_or_undo`, in a few microseconds."""
        h = weight if self.params.class_weight is None else weight * self.class_weights()[target]
        if not h or math.isnan(target):
            return self.score_row(values, columns)
        if done := self.state.learn_row(self.params, values, columns, target, h, self.total, self.epochs):
            self.total = self.total.plus(done[0])
            return done[1]
        scores, row = self.score_row(values, columns), self.prepare(one_row(values, columns, self.n_features))
        self.learn_or_undo(row, np.array([target]), np.array([weight], float))
        return scores

    def learn_rows(self, X: Matrix, targets: np.ndarray) -> np.ndarray:
        """`learn_row` for each row of CSR `X`, in one call where that gives the same scores."""
        state, examples = self.state, self.examples(targets, None, None)
        if (
            type(state) is not TabledState
            or getattr(self.params, "average", False)
            or len(examples.order) < len(targets)
        ):
            rows = zip(pairwise(X.indptr.tolist()), targets.tolist(), strict=True)
            return np.array([self.learn_row(X.data[a:b], X.indices[a:b], target) for (a, b), target in rows])
        X = sorted_csr(
            X.data.astype(state.tables["weights"].dtype, copy=False), X.indices, X.indptr, X.shape[1]
        )
        counts, scores = state.learn_rows(self.params, X, examples, self.total, self.epochs)
        self.total = self.total.plus(counts)
        return scores

    def _learn_or_undo(self, X: Matrix, examples: Examples) -> None:
        undo = self.state.undo_point(self.params, X)
        try:
            self.total = self.total.plus(self.state.learn(self.params, X, examples, self.total, self.epochs))
        except InputError:
            undo()
            raise

    def epoch_order(self, rows: np.ndarray) -> np.ndarray:
        return shuffled(rows, self.seed, self.epochs) if self.params.shuffle else rows

    def end_epoch(self) -> None:
        self.history["mistakes"].append(self.this_epoch.mistakes)
        self.history["updates"].append(self.this_epoch.updates)
        self.this_epoch = Counts()

    def begin_fit(
        self, targets: np.ndarray, weights: np.ndarray | None, rows: np.ndarray | None
    ) -> np.ndarray:
        """Those of `rows`, or of all, that have any weight. Balanced class weights will even these out."""
        rows = np.arange(len(targets)) if rows is None else rows
        if weights is not None:
            rows = rows[weights[rows] > 0]
        if self.params.class_weight == "balanced":
            self.count_classes(targets[rows], None if weights is None else weights[rows])
        return self.examples(targets, weights, rows).order

    def fit_epochs(
        self,
        X: Matrix,
        targets: np.ndarray,
        weights: np.ndarray | None = None,
        rows: np.ndarray | None = None,
    ) -> Iterator[int]:
        """Run `max_iter` epochs on the given `rows` of any matrix, or all, yielding the number of each."""
        X, rows = self.prepare(X, check=False), self.begin_fit(targets, weights, rows)
        for epoch in range(self.params.max_iter):
            self.learn(X, targets, weights, self.epoch_order(rows))
            self.end_epoch()
            yield epoch + 1

    def record_validation(self, accuracy: float) -> None:
        """Enter the accuracy after the epoch that has just ended."""
        accuracies = self.history["val_accuracy"]
        accuracies += [None] * (self.epochs - 1 - len(accuracies)) + [accuracy]

    def widen(self, n_features: int) -> None:
        """Add features that were 0 in every row so far."""
        if n_features > self.n_features:
            if self._outgrows_tables(self.n_classes, n_features) and self.linear:
                self.state = ListedState.from_entries(self.linear.entries())
            self.state.widen(n_features)
            self.n_features = n_features

    def add_classes(self, places: np.ndarray, n_classes: int) -> None:
        """Make room for new classes. Code `k` becomes `places[k]`."""
        # A lone class was learnt against an unnamed second one, whose place the first newcomer takes.
        learnt = places if len(places) > 1 else np.append(places, places == 0)
        if self._outgrows_tables(n_classes, self.n_features) and self.linear:
            self.state = ListedState.with_classes(self.linear, learnt, n_classes)
        else:
            self.state.add_classes(learnt, n_classes)
        if self.class_counts is not None:
            self.class_counts = np.bincount(places, self.class_counts, n_classes).tolist()
        if isinstance(weights := self.params.class_weight, Mapping):
            self.params = checked(self.params, class_weight={int(places[k]): weights[k] for k in weights})
        if self.rivals is not None:
            newcomers = np.setdiff1d(np.arange(n_classes), places)
            self.rivals = np.union1d(places[self.rivals], newcomers).tolist()
        self.n_classes = n_classes

    @staticmethod
    def _state_type(params: Parameters, n_classes: int, n_features: int, may_list: bool) -> type[State]:
        is_listed = may_list and suits_lists(n_classes, n_features)
        check_size(1 if is_listed else n_classes, n_features)
        return ListedState if is_listed else _STATES.get(kind_of(params), TabledState)

    def _outgrows_tables(self, n_classes: int, n_features: int) -> bool:
        """Refuses a size past the limit."""
        return self._state_type(self.params, n_classes, n_features, self.may_list) is not type(self.state)

    def to_file(self, params: Parameters | None = None) -> tuple[dict[str, Any], Arrays]:
        """JSON and arrays, as for an estimator of the classes 0, 1, ... or with its own `params`."""
        values = as_dict(params or self.params)
        if isinstance(values["random_state"], np.random.RandomState):
            values["random_state"] = self.seed
        return {
            "estimator": kind_of(self.params),
            "params": {name: _to_json(value) for name, value in values.items()},
            "n_features": int(self.n_features),
            "feature_names": None,
            "classes": list(range(self.n_classes)),
            "classes_dtype": "<i8",
            "classes_declared": False,
            "class_counts": self.class_counts,
            "seed": self.seed,
            "total": self.total._asdict(),
            "this_epoch": self.this_epoch._asdict(),
            "history": {name: list(values) for name, values in self.history.items()},
            "may_list": self.may_list,
            "rivals": self.rivals,
        }, self.state.to_arrays()

    @classmethod
    def from_file(cls, saved: dict[str, Any], arrays: Arrays) -> Self:
        n_classes, n_features = len(saved["classes"]), saved["n_features"]
        params = by_code(saved_parameters(saved), saved["classes"])
        if (may_list := saved.get("may_list")) is None:  # Format 1, whose tables may be nearly empty.
            may_list = (
                saved["estimator"] not in _STATES
                and 8 * int(np.count_nonzero(arrays["weights"])) < arrays["weights"].size
            )
        state = cls._state_type(params, n_classes, n_features, may_list).from_arrays(arrays)
        state.check_shape(n_classes, n_features)
        if not arrays.keys() >= set(params._own_tables):
            raise ValueError("a table is missing")
        counts = Counts(**saved["total"]), Counts(**saved["this_epoch"])
        history = {name: list(values) for name, values in saved["history"].items()}
        return cls(
            params,
            state,
            n_classes,
            n_features,
            saved["seed"],
            saved["class_counts"],
            *counts,
            history,
            may_list,
            saved.get("rivals"),
        )


def seed_of(params: Parameters) -> int:
    seed = params.random_state
    return int(
        seed if isinstance(seed, int | np.integer) else (seed or np.random).randint(2**32, dtype=np.uint32)
    )


def by_code(params: Parameters, labels: Sequence[Any]) -> Parameters:
    """A checked copy of an estimator's parameters, whose class weights are by label."""
    params = checked(params)
    if isinstance(weights := params.class_weight, Mapping):
        params.class_weight = {code: weights[label] for code, label in enumerate(labels) if label in weights}
    return params


def saved_parameters(saved: dict[str, Any]) -> Parameters:
    return KINDS[saved["estimator"]](**{name: _from_json(value) for name, value in saved["params"].items()})


def _to_json(value: Any) -> Any:
    """JSON has no infinity, and its keys are only text."""
    if isinstance(value, Mapping):
        return [[plain(label), plain(weight)] for label, weight in value.items()]
    return "inf" if value == math.inf else plain(value)


def _from_json(value: Any) -> Any:
    if isinstance(value, list):
        return dict(value)
    return math.inf if value == "inf" else value


class EarlyStopping(Generic[T]):
    """Keeps the best epoch, the earliest on a tie, and says when `patience` more were no better."""

    def __init__(self, patience: float | None) -> None:
        self.patience = patience  # With none, nothing is kept.
        self.best: T | None = None
        self._score, self._waited = -math.inf, 0

    def record(self, score: float, snapshot: Callable[[], T]) -> None:
        self._waited += 1
        if self.patience and score > self._score:
            self.best, self._score, self._waited = snapshot(), score, 0

    @property
    def stalled(self) -> bool:
        return self.patience is not None and self._waited >= self.patience
