"""The weights of many classes on wide sparse rows, in memory that follows those in use."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse

from mistakebound.engine.lists import FULL_FROM, ListedClasses, Lists
from mistakebound.engine.loop import Examples
from mistakebound.engine.rows import INTERCEPT
from mistakebound.engine.rules import Clock
from mistakebound.engine.tables import Order
from mistakebound.errors import InputError
from mistakebound.learners.entries import FIRST, Entries, in_use
from mistakebound.learners.linear import NO_RIVALS, LinearState, after
from mistakebound.learners.parameters import Parameters
from mistakebound.learners.rows import Matrix, overflow_error, without_repeats
from mistakebound.learners.state import MAX_WEIGHTS, Arrays, Counts, check_size
from mistakebound.learners.tabled import TabledState

MOST_IN_TABLES = 2**22  # weights; up to here, tables are quicker and take 32 MB each


def suits_lists(n_classes: int, n_features: int) -> bool:
    """With few classes, tables are twice as quick, so they may take more memory before they give way."""
    allowance = 4 if n_classes <= 16 else 2 if n_classes <= 32 else 1
    return n_classes > 8 and n_classes * n_features > allowance * MOST_IN_TABLES


class ListedState(LinearState):
    """Its tables have one row, in which `lists` finds each class and feature."""

    lists: Lists

    @classmethod
    def from_entries(cls, entries: Entries) -> Self:
        n_classes = entries.n_scores
        features, firsts, sizes = np.unique(entries.features, return_index=True, return_counts=True)
        rooms = 2 ** np.ceil(np.log2(sizes.clip(2))).astype(int)
        is_full = FULL_FROM * rooms > n_classes
        rooms[is_full] = n_classes
        starts = rooms.cumsum() - rooms
        spans = np.zeros((entries.n_features + 1, 2), np.int32)
        spans[features] = np.column_stack([starts, np.where(is_full, n_classes, sizes)])
        ranks = np.arange(len(entries.classes)) - firsts.repeat(sizes)
        places = starts.repeat(sizes) + np.where(is_full.repeat(sizes), entries.classes, ranks)
        classes = _ranks(rooms).astype(np.uint32)
        classes[places] = entries.classes
        tables = {
            name: np.full((1, len(classes)), FIRST[name], each.dtype) for name, each in entries.values.items()
        }
        for name, values in entries.values.items():
            tables[name][0, places] = values
        state = cls(tables, entries.n_features, entries.averaged)
        vacant, used, wanted = np.zeros(n_classes + 1, int), np.array([len(classes)]), np.array([0])
        state.lists = Lists(spans, classes, vacant, used, wanted, n_classes)
        return state

    def entries(self) -> Entries:
        features = np.flatnonzero(self.lists.spans[:, 1]).astype(np.int32)
        starts, sizes = self.lists.spans[features].T
        places = starts.repeat(sizes) + _ranks(sizes)
        used = in_use(self.tables)[0, places]
        features, places = features.clip(max=self.n_features).repeat(sizes)[used], places[used]
        values = {name: table[0, places] for name, table in self.tables.items()}
        return Entries(
            self.n_scores, self.n_features, features, self.lists.classes[places], values, self.averaged
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls.from_entries(Entries.from_arrays(arrays))

    def to_arrays(self) -> Arrays:
        return self.entries().to_arrays()

    def whole_arrays(self) -> Arrays:
        return TabledState.from_entries(self.entries()).whole_arrays()

    def coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        check_size(self.n_scores, self.n_features)
        return self.sparse_coefficients().toarray(), self.weights_at(np.zeros(0))[:, INTERCEPT].copy()

    def set_weights(self, coef: np.ndarray | None, intercept: np.ndarray | None) -> None:
        whole = TabledState.from_entries(self.entries())
        whole.set_weights(coef, intercept)
        vars(self).update(vars(self.from_entries(whole.entries())))

    def _new_scorer(self, order: Order) -> tuple:
        return ListedClasses(self.lists, np.empty((1, self.n_scores), self.tables["weights"].dtype))

    def scores(self, X: Matrix) -> np.ndarray:
        return super().scores(_sparse(X))

    def learn(
        self,
        params: Parameters,
        X: Matrix,
        examples: Examples,
        before: Counts,
        epoch: int,
        rivals: np.ndarray = NO_RIVALS,
    ) -> Counts:
        return super().learn(params, _sparse(X), examples, before, epoch, rivals)

    def _learn(
        self, params: Parameters, X: Matrix, examples: Examples, clock: Clock, rivals: np.ndarray
    ) -> Counts:
        counts, longest = Counts(), int(np.diff(X.indptr).max())
        while counts.examples < len(examples.order):  # The engine stops whenever it lacks room.
            self._prepare("F", params)
            rule = self.on_copies(params, longest)
            rest = examples._replace(order=examples.order[counts.examples :])
            scorer = params._judge(self._scorer)
            more = self._pass(rule, scorer, params, X, rest, after(clock, counts), NO_RIVALS)
            overflowed = rule.overflowed[0]
            del rule, scorer  # They hold tables that may now be replaced.
            if overflowed or (more.examples < len(rest.order) and not self._make_room()):
                raise overflow_error(X)
            counts = counts.plus(more)
        return counts

    def learn_row(self, *row: Any) -> tuple[tuple[int, int, int], np.ndarray] | None:
        try:
            return super().learn_row(*row)
        except InputError:
            if not self._make_room():
                raise
        return super().learn_row(*row)

    def _make_room(self) -> bool:
        """Whether the last pass stopped for lack of room, which there then is."""
        if (wanted := int(self.lists.wanted[0])) <= len(self.lists.classes):
            return False
        if wanted > MAX_WEIGHTS:
            raise InputError(f"The weights in use pass the limit of {MAX_WEIGHTS:,}. Hash into fewer bits.")
        size = wanted * 3 // 2
        for name, table in self.tables.items():  # One at a time, to need less memory.
            self.tables[name] = _lengthened(table, size, FIRST[name])
            self._replace(self.tables)
        self.lists = self.lists._replace(classes=_lengthened(self.lists.classes, size, 0))
        return True

    def undo_point(self, params: Parameters, X: Matrix) -> Callable[[], None]:
        before = copy.deepcopy(self)
        return lambda: vars(self).update(vars(before))

    def add_classes(self, places: np.ndarray, n_classes: int) -> None:
        vars(self).update(vars(self.with_classes(self, places, n_classes)))

    @classmethod
    def with_classes(cls, old: LinearState, places: np.ndarray, n_classes: int) -> Self:
        if old.n_scores == 1:
            old = copy.copy(old)
            old.add_classes(np.arange(2), 3)  # Its one row becomes two.
        used = old.entries()
        order = np.lexsort((classes := places[used.classes], used.features))
        values = {name: each[order] for name, each in used.values.items()}
        return cls.from_entries(
            Entries(n_classes, used.n_features, used.features[order], classes[order], values, used.averaged)
        )

    def widen(self, n_features: int) -> None:
        check_size(1, n_features)
        if (more := n_features + 1 - len(spans := self.lists.spans)) > 0:
            empty = np.zeros((max(more, len(spans) // 8), 2), spans.dtype)
            self.lists = self.lists._replace(spans=np.vstack([spans[:-1], empty, spans[-1:]]))
            self._replace(self.tables)
        self.n_features = n_features


def _sparse(X: Matrix) -> Matrix:
    return without_repeats(sparse.csr_array(X) if isinstance(X, np.ndarray) else X)


def _lengthened(array: np.ndarray, size: int, fill: float) -> np.ndarray:
    """Unlike `np.pad`, it leaves zeros unwritten, so that they take no memory yet."""
    longer, known = np.zeros((*array.shape[:-1], size), array.dtype), array.shape[-1]
    longer[..., :known] = array
    if fill:
        longer[..., known:] = fill
    return longer


def _ranks(sizes: np.ndarray) -> np.ndarray:
    """0, 1, ... up to each size in turn."""
    return np.arange(sizes.sum(), dtype=np.int32) - (sizes.cumsum() - sizes).astype(np.int32).repeat(sizes)
