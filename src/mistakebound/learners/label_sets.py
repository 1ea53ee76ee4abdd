"""The learner of several labels for a row. Its targets are `LabelSets`, which hold its classes' codes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np

from mistakebound.data.label_sets import LabelSets
from mistakebound.engine import loop
from mistakebound.engine.label_sets import FIRST_SCORE, LabelSetRule, SeveralLabels
from mistakebound.engine.loop import Examples
from mistakebound.engine.rows import INTERCEPT, rows_of
from mistakebound.engine.rules import Clock
from mistakebound.learners.entries import FIRST, Entries
from mistakebound.learners.learner import Learner
from mistakebound.learners.linear import NO_RIVALS
from mistakebound.learners.listed import ListedState
from mistakebound.learners.parameters import LabelSetParameters, Parameters
from mistakebound.learners.rows import Matrix, as_rows, one_row, overflow_error, untiled
from mistakebound.learners.state import Counts, State, check_size


class LabelSetState(ListedState):
    """Always lists, and float32. They have spare classes, so that a new label seldom lays them out anew."""

    @classmethod
    def new(cls, params: Parameters, n_classes: int, n_features: int, dtype: np.dtype, seed: int) -> Self:
        nothing = np.zeros(0, int)
        values = {name: np.zeros(0, np.float32) for name in ("weights", "sigma")}
        return cls._with_labels(Entries(0, n_features, nothing, nothing, values, 0), max(n_classes, 1))

    @classmethod
    def _with_labels(cls, old: Entries, n_labels: int) -> Self:
        """A new label has just an intercept, which is the last feature, so the entries stay in order."""
        new = np.arange(old.n_scores, n_labels)
        firsts = FIRST | {"weights": FIRST_SCORE}
        values = {
            name: np.append(each, np.full(len(new), firsts[name], each.dtype))
            for name, each in old.values.items()
        }
        features = np.append(old.features, np.full(len(new), old.n_features, old.features.dtype))
        classes = np.append(old.classes, new.astype(old.classes.dtype))
        return cls.from_entries(Entries(n_labels, old.n_features, features, classes, values, old.averaged))

    def check_shape(self, n_classes: int, n_features: int) -> None:
        is_wide_enough = self.n_scores >= n_classes and self.lists.spans[INTERCEPT, 1] == self.n_scores
        if not is_wide_enough or self.n_features != n_features or "lag" in self.tables:
            raise ValueError("the weights do not fit the labels and features")

    def add_classes(self, places: np.ndarray, n_classes: int) -> None:
        """The old labels must keep their codes."""
        if n_classes > self.n_scores:
            vars(self).update(vars(self._with_labels(self.entries(), n_classes + n_classes // 4)))

    def undo_point(self, params: Parameters, X: Matrix) -> Callable[[], None]:
        """A step is at most its loss over 2√r, so checked rows cannot make one overflow."""
        return lambda: None

    def learn_row(self, *row: Any) -> None:
        return None

    def score_row(self, values: np.ndarray, columns: np.ndarray, n_features: int) -> np.ndarray:
        return self.scores(one_row(values, columns, n_features))[0]

    def _learn(
        self, params: Parameters, X: Matrix, examples: Examples, clock: Clock, rivals: np.ndarray
    ) -> Counts:
        counts = Counts()
        while counts.examples < len(examples.order):  # The engine stops whenever it lacks room.
            self._prepare("F", params)
            rest = examples._replace(order=examples.order[counts.examples :])
            counts = counts.plus(self._until_full(cast(LabelSetParameters, params), X, rest, clock))
            if counts.examples < len(examples.order) and not self._make_room():
                raise overflow_error(X)
        return counts

    def _until_full(self, params: LabelSetParameters, X: Matrix, examples: Examples, clock: Clock) -> Counts:
        sets, room = cast(LabelSets, examples.labels), int(np.diff(X.indptr).max()) + 1
        part = np.empty(room, np.float32), np.empty(room, np.uint32)
        numbers = float(params.r), float(params.min_push), float(params.min_variance)
        rule = LabelSetRule(*numbers, self.tables["sigma"], self.lists, *part)
        n_labels, scorer = len(sets.names), cast(Any, self._scorer)
        moved = np.empty(2 * n_labels + 1, np.int32)
        judge = SeveralLabels(scorer, n_labels, sets.starts, sets.codes, int(params.max_wrong), moved)
        by_number = examples._replace(labels=np.arange(len(sets), dtype=np.int32))
        arguments = self._weights, bool(params.fit_intercept), rows_of(X), by_number, clock, NO_RIVALS
        return Counts(*loop.learn(rule, judge, *arguments))


class LabelSetLearner(Learner):
    """Each label has a score, however few they are. A new label's code comes after the old ones."""

    @staticmethod
    def _state_type(params: Parameters, n_classes: int, n_features: int, may_list: bool) -> type[State]:
        check_size(1, n_features)
        return LabelSetState

    def continued_as(self, params: Parameters) -> Self:
        """It starts new weights no more readily than this one, so that it stays as sparse."""
        min_push = cast(LabelSetParameters, self.params).min_push
        params = replace(cast(LabelSetParameters, params), min_push=min_push)
        state = LabelSetState.from_entries(cast(LabelSetState, self.state).mean_entries(params))
        return type(self)(params, state, self.n_classes, self.n_features, self.seed)

    def prepare(self, X: Matrix, *, check: bool = True) -> Matrix:
        return super().prepare(untiled(X), check=check)

    def scores(self, X: Matrix) -> np.ndarray:
        if not X.shape[0]:
            return np.empty((0, self.n_classes), np.float32)
        return self.state.scores(untiled(as_rows(X)))[:, : self.n_classes]

    def score_row(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return super().score_row(values, columns)[: self.n_classes]

    def examples(self, targets: Any, weights: np.ndarray | None, order: np.ndarray | None) -> Examples:
        rows = super().examples(np.zeros(len(targets), np.int32), weights, order)
        codes = np.ascontiguousarray(targets.codes, np.int32)
        if ((codes < 0) | (codes >= self.n_classes)).any():
            raise ValueError("a label is none of the learner's")
        starts = np.ascontiguousarray(targets.starts, np.int64)
        return rows._replace(
            labels=cast(Any, LabelSets(np.arange(self.n_classes), starts, codes, targets.missing))
        )

    def learn_row(
        self, values: np.ndarray, columns: np.ndarray, target: Sequence[int], weight: float = 1.0
    ) -> np.ndarray:
        """`target` has the codes of the row's labels."""
        scores, row = self.score_row(values, columns), self.prepare(one_row(values, columns, self.n_features))
        starts, codes = np.array([0, len(target)]), np.array(target, np.int32)
        sets: Any = LabelSets(np.arange(self.n_classes), starts, codes, np.zeros(1, bool))
        self.learn_or_undo(row, sets, np.array([weight], float))
        return scores

    def add_classes(self, places: np.ndarray, n_classes: int) -> None:
        self.state.add_classes(places, n_classes)
        self.n_classes = n_classes
