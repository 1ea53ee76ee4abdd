"""A perceptron with a journal of its updates, from which every weight vector that it held can be replayed."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from mistakebound.engine.dual import count_votes
from mistakebound.engine.loop import Examples
from mistakebound.errors import InputError
from mistakebound.learners import support
from mistakebound.learners.parameters import Parameters
from mistakebound.learners.rows import Matrix, check_values
from mistakebound.learners.state import Counts, State
from mistakebound.learners.tabled import TabledState

_PRODUCTS_AT_ONCE = 2**23
_ROWS_AT_ONCE = 512


class Journal(NamedTuple):
    rows: Any
    updates: np.ndarray  # (kept row, class, rival, examples before it)
    steps: np.ndarray  # halved with two classes, whose `w` stands for the rows `−w/2` and `w/2`


class VotedState(State):
    def __init__(self, linear: TabledState, journal: Journal, voting: range, has_intercept: bool) -> None:
        self.linear, self.has_intercept = linear, has_intercept
        self.voting = voting  # The examples after each of which the current weights gained a vote.
        self._pages = [journal]  # Joined only when they are read, as a stream adds many.
        self._slots: dict[bytes, int] = {}
        self._n_kept = journal.rows.shape[0]

    @classmethod
    def new(cls, params: Parameters, n_classes: int, n_features: int, dtype: np.dtype, seed: int) -> Self:
        journal = Journal(np.zeros((0, n_features)), np.zeros((0, 4), np.int64), np.zeros(0))
        linear = TabledState.new(params, n_classes, n_features, dtype, seed)
        return cls(linear, journal, range(0), bool(params.fit_intercept))

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        journal = Journal(support.rows_from_arrays(arrays), arrays["updates"], arrays["steps"])
        voting, has_intercept = range(*arrays["voting"].tolist()), bool(arrays["has_intercept"][0])
        return cls(TabledState.from_arrays(arrays), journal, voting, has_intercept)

    def to_arrays(self) -> dict[str, np.ndarray]:
        journal = self.journal()
        return {
            **self.linear.to_arrays(),
            **support.rows_to_arrays(journal.rows),
            "updates": journal.updates,
            "steps": journal.steps,
            "voting": np.array([self.voting.start, self.voting.stop], np.int64),
            "has_intercept": np.array([self.has_intercept]),
        }

    def check_shape(self, n_classes: int, n_features: int) -> None:
        self.linear.check_shape(n_classes, n_features)
        rows, updates, steps = self.journal()
        limits = rows.shape[0], max(n_classes, 2), max(n_classes, 2), self.voting.stop
        if updates.shape != (len(steps), 4) or ((updates < 0) | (updates >= limits)).any():
            raise ValueError("the updates do not fit the classes and the kept rows")

    def journal(self) -> Journal:
        if len(pages := self._pages) > 1:
            rows, updates, steps = zip(*pages, strict=True)
            self._pages = [Journal(support.stacked(list(rows)), np.vstack(updates), np.hstack(steps))]
        return self._pages[0]

    def learn(self, params: Parameters, X: Matrix, examples: Examples, before: Counts, epoch: int) -> Counts:
        if params.fit_intercept != self.has_intercept:
            raise InputError("The voted perceptron cannot change fit_intercept in mid-training.")
        rivals = np.full(len(examples.order), -1, np.int32)
        with self.linear.rivals_among(self.may_rival):
            counts = self.linear.learn(params, X, examples, before, epoch, rivals)
        if counts.updates:
            positions = np.flatnonzero(rivals >= 0)
            chosen = examples.order[positions]
            rows, slots = self._keep(support.widened(X[chosen], self.linear.n_features))
            updates = np.column_stack(
                [slots, examples.labels[chosen], rivals[positions], self.voting.stop + positions]
            )
            steps = examples.weights[chosen] if examples.weights.size else np.ones(len(chosen))
            self._pages.append(Journal(rows, updates, steps / 2 if self._n_scores == 1 else steps))
            self._n_kept += rows.shape[0]
        self.voting = range(self.voting.start, self.voting.stop + counts.examples)
        return counts

    def undo_point(self, params: Parameters, X: Matrix) -> Callable[[], None]:
        return self.linear.undo_point(params, X)

    def _keep(self, rows: Any) -> tuple[Any, np.ndarray]:
        """Those of `rows` that are new, and the slot of each row among all that are kept."""
        if len(self._slots) != self._n_kept:  # After loading, or an interruption.
            self._slots = {key: slot for slot, key in enumerate(support.row_keys(self.journal().rows))}
        known = len(self._slots)
        slots = np.array([self._slots.setdefault(key, len(self._slots)) for key in support.row_keys(rows)])
        distinct, first_use = np.unique(slots, return_index=True)
        return rows[first_use[distinct >= known]], slots

    def scores(self, X: Matrix) -> np.ndarray:
        check_values(X)
        rows, updates, steps = self.journal()
        votes = np.diff(np.maximum(updates[:, 3], self.voting.start), append=self.voting.stop).astype(float)
        if not self.voting:
            votes[-1:] = 1
        rows = rows.astype(np.float64, copy=False)
        size = min(_ROWS_AT_ONCE, 8 + _PRODUCTS_AT_ONCE // (1 + rows.shape[0]))
        tallies = []
        for start in range(0, X.shape[0], size):
            products = support.products(rows, X[start : start + size], np.float64)
            products += self.has_intercept
            tallies.append(count_votes(products, updates, steps, votes, max(self._n_scores, 2)))
        tally = np.hstack(tallies).T
        return (np.diff(tally) if self._n_scores == 1 else tally) / max(votes.sum(), 1)

    @property
    def _n_scores(self) -> int:
        return self.linear.n_scores

    def add_classes(self, places: np.ndarray, n_classes: int) -> None:
        self.linear.add_classes(places, n_classes)
        updates = self.journal().updates.copy()
        updates[:, 1:3] = places[updates[:, 1:3]]
        self._pages = [self.journal()._replace(updates=updates)]

    def widen(self, n_features: int) -> None:
        self.linear.widen(n_features)
        self._pages = [page._replace(rows=support.widened(page.rows, n_features)) for page in self._pages]

    def restart_average(self) -> None:
        self.voting = range(self.voting.stop, self.voting.stop)
