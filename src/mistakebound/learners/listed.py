"""The weights of many classes on wide sparse rows, in memory that follows those in use."""

import copy
from collections.abc import Callable
from typing import Self

import numpy as np
from scipy import sparse

from mistakebound.engine.lists import FULL_FROM, ListedClasses, Lists, room_for_step
from mistakebound.engine.loop import Examples
from mistakebound.engine.rows import INTERCEPT, rows_of
from mistakebound.engine.tables import Order
from mistakebound.learners.linear import FIRST, Entries, LinearState, in_use
from mistakebound.learners.parameters import Parameters
from mistakebound.learners.rows import Matrix, overflow_error, without_repeats
from mistakebound.learners.state import Arrays, Counts, check_size

MOST_IN_TABLES = 2**22  # weights; up to here, tables are quicker and take 32 MB each


def suits_lists(n_classes: int, n_features: int) -> bool:
    return n_classes > 8 and n_classes * n_features > MOST_IN_TABLES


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
        state.lists = Lists(spans, classes, np.array([len(classes)]), n_classes)
        state._make_room(0)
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
        return LinearState.from_entries(self.entries()).whole_arrays()

    @property
    def n_scores(self) -> int:
        return self.lists.n_classes

    def coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        check_size(self.n_scores, self.n_features)
        return self.sparse_coefficients().toarray(), self.weights_at(np.zeros(0))[:, INTERCEPT].copy()

    def set_weights(self, coef: np.ndarray | None, intercept: np.ndarray | None) -> None:
        whole = LinearState.from_entries(self.entries())
        whole.set_weights(coef, intercept)
        vars(self).update(vars(self.from_entries(whole.entries())))

    def _new_scorer(self, order: Order) -> tuple:
        return ListedClasses(self.lists, np.empty((1, self.n_scores), self.tables["weights"].dtype))

    def _laid_out(self, table: np.ndarray, order: Order) -> np.ndarray:
        return table

    def _as_stored(self, X: Matrix) -> Matrix:
        return without_repeats(sparse.csr_array(X) if isinstance(X, np.ndarray) else X)

    def _learn(
        self,
        params: Parameters,
        X: Matrix,
        examples: Examples,
        before: Counts,
        epoch: int,
        rivals: np.ndarray,
    ) -> Counts:
        counts, most = Counts(), int(np.diff(X.indptr).max())
        while counts.examples < len(examples.order):  # The engine stops whenever it may run out of room.
            self._make_room(most)
            self._prepare("F", params)
            rule, rest = (
                self.on_copies(params, most),
                examples._replace(order=examples.order[counts.examples :]),
            )
            more = self._pass(rule, self._scorer, params, rows_of(X), rest, before.plus(counts), epoch)
            if not more.examples or rule.overflowed[0]:
                raise overflow_error(X)
            counts = counts.plus(more)
            del rule
        return counts

    def _make_room(self, n_values: int) -> None:
        needed, size = int(self.lists.used[0]) + room_for_step(self.lists, n_values), len(self.lists.classes)
        if needed > size:
            check_size(1, needed)
            more = needed + needed // 4 - size
            self.lists = self.lists._replace(classes=np.pad(self.lists.classes, (0, more)))
            self._replace(self.tables)
            for name, table in self.tables.items():  # One at a time, to need less memory.
                self.tables[name] = np.pad(table, [(0, 0), (0, more)], constant_values=FIRST[name])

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


def _ranks(sizes: np.ndarray) -> np.ndarray:
    """0, 1, ... up to each size in turn."""
    return np.arange(sizes.sum(), dtype=np.int32) - (sizes.cumsum() - sizes).astype(np.int32).repeat(sizes)
