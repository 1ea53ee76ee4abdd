"""What a linear learner has learnt, and the calls into the engine that change and apply it.

The weights lie either in whole tables (`tabled.py`) or in a list for each feature (`listed.py`).
"""

import math
from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from mistakebound.engine import loop
from mistakebound.engine.copies import OnCopies, Recorded, mean_weight, score_one, weights_at
from mistakebound.engine.jit import compiled_for
from mistakebound.engine.lists import Lists
from mistakebound.engine.loop import Examples
from mistakebound.engine.rows import DenseRows, SparseRows, read_only
from mistakebound.engine.rules import Clock, Weights
from mistakebound.engine.scorers import SomeRivals
from mistakebound.engine.tables import Order, copy_table, table_like
from mistakebound.errors import InputError
from mistakebound.learners.entries import FIRST, Entries
from mistakebound.learners.parameters import Parameters
from mistakebound.learners.rows import Matrix, engine_rows, in_precision, one_row, overflow_error
from mistakebound.learners.state import Arrays, Counts, State, n_scores

# Ctrl-C waits for a kernel, so one call does about this many multiplications.
_WORK_PER_CALL = 2**29
_MEANS_AT_ONCE = 2**16
_NONE = np.zeros((0, 0))
NO_RIVALS = np.zeros(0, np.int32)


class LinearState(State):
    """The `tables` that `entries.FIRST` names, and the number of examples `averaged`."""

    lists: Lists | None = None

    def __init__(self, tables: Arrays, n_features: int, averaged: int = 0) -> None:
        self.n_features, self.averaged = n_features, averaged
        self._replace(tables)

    def _replace(self, tables: Arrays) -> None:
        """Take these tables, and forget all that was made from the old ones."""
        self.tables = tables
        self._weights = Weights(tables["weights"], tables.get("lag", _NONE))
        self._order: Order | None = None  # Unknown until the tables have been laid out for some rows.
        self._scorer: tuple = ()
        self._predictors: dict[Order, np.ndarray] = {}
        self._means_taken = 0  # for single rows, since the last step
        self._one: OneRow | None = None
        self._compiled: dict[tuple, Any] = {}  # For a stream of single dense rows.

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, parts: dict[str, Any]) -> None:
        vars(self).update(parts)
        self._replace(self.tables)

    @classmethod
    def new(cls, params: Parameters, n_classes: int, n_features: int, dtype: np.dtype, seed: int) -> Self:
        if dtype == np.float32:
            _check_steps_fit_float32(params)
        nothing, names = np.zeros(0, int), ("weights", *params._own_tables)
        values = {name: np.zeros(0, dtype) for name in names}
        state = cls.from_entries(Entries(n_scores(n_classes), n_features, nothing, nothing, values, 0))
        if scale := getattr(params, "init_scale", 0):
            drawn = np.random.default_rng(seed).uniform(-scale, scale, (n_scores(n_classes), n_features + 1))
            state.set_weights(drawn[:, :-1], drawn[:, -1] if params.fit_intercept else None)
        return state

    @classmethod
    @abstractmethod
    def from_entries(cls, entries: Entries) -> Self: ...

    @abstractmethod
    def entries(self) -> Entries: ...

    @abstractmethod
    def whole_arrays(self) -> Arrays:
        """As `to_arrays`, with a value for every class and feature."""

    @abstractmethod
    def coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        """Copies of the weights that predict, and of their intercepts."""

    @abstractmethod
    def set_weights(self, coef: np.ndarray | None, intercept: np.ndarray | None) -> None: ...

    @abstractmethod
    def _new_scorer(self, order: Order) -> tuple: ...

    @abstractmethod
    def _learn(
        self, params: Parameters, X: Matrix, examples: Examples, clock: Clock, rivals: np.ndarray
    ) -> Counts:
        """One pass, which is short enough for Ctrl-C to wait for."""

    @property
    def n_scores(self) -> int:
        return self.lists.n_classes if self.lists else len(self.tables["weights"])

    def check_shape(self, n_classes: int, n_features: int) -> None:
        if (self.n_scores, self.n_features) != (n_scores(n_classes), n_features):
            raise ValueError("the weights do not fit the classes and features")

    def sparse_coefficients(self) -> sparse.csr_array:
        """The weights that predict, in memory that follows those in use."""
        used = self.entries()
        weights, shape = self._mean(used.values), (self.n_scores, self.n_features + 1)
        return sparse.csr_array((weights, (used.classes, used.features)), shape)[:, :-1]

    def weights_at(self, columns: np.ndarray) -> np.ndarray:
        """A table of the weights that predict, for these features alone and the intercept."""
        return weights_at(self.lists, *self._weights, self.averaged, columns.astype(np.int32))

    def _mean(self, tables: Arrays, order: Order | None = None) -> np.ndarray:
        weights = tables["weights"]
        if "lag" in tables and self.averaged:
            return mean_weights(weights, tables["lag"], self.averaged, order)
        return copy_table(weights, order) if order else weights

    def predictor(self, order: Order | None = None) -> np.ndarray:
        """The table that predicts: the mean of the weights if they are averaged, else the weights."""
        weights, order = self.tables["weights"], order or self._order or "C"
        if not ("lag" in self.tables and self.averaged) and (order == self._order or len(weights) == 1):
            return weights
        if order not in self._predictors:
            self._predictors[order] = self._mean(self.tables, order if len(weights) > 1 else None)
        return self._predictors[order]

    def restart_average(self) -> None:
        self.averaged = 0
        self._replace({name: table for name, table in self.tables.items() if name != "lag"})

    def restart_from_mean(self) -> None:
        self.tables["weights"][:] = self._mean(self.tables)
        self.restart_average()

    def start_average(self, examples: int) -> None:
        """As if the current weights had stood for so many examples."""
        self.averaged = examples
        self._replace(self.tables | {"lag": np.zeros(self.tables["weights"].shape)})

    def mean_entries(self, params: Parameters) -> Entries:
        """The weights that predict, with the first values of any tables that these parameters keep."""
        used = self.entries()
        weights = self._mean(used.values)
        own = {name: np.full_like(weights, FIRST[name]) for name in params._own_tables}
        return used._replace(values={"weights": weights} | own, averaged=0)

    def scores(self, X: Matrix) -> np.ndarray:
        order = order_for(X)
        weights, met = self._predictor_for(X)
        rows = engine_rows(in_precision(met, weights.dtype))
        result, every_row = np.empty((X.shape[0], self.n_scores), weights.dtype), np.arange(X.shape[0])
        for part in self._parts(X, len(every_row)):
            loop.score(self._new_scorer(order), weights, rows, every_row[part], result)
        if not np.isfinite(result).all():
            raise overflow_error(X)
        return result

    def _predictor_for(self, X: Matrix) -> tuple[np.ndarray, Matrix]:
        """A table that predicts, and `X` with its columns numbered as they are there."""
        return self.predictor(order_for(X)), X

    def score_row(self, values: np.ndarray, columns: np.ndarray, n_features: int) -> np.ndarray:
        (weights, lag), n = self._weights, self.averaged
        if lag.size:
            self._means_taken += len(values)
            if self._means_taken > weights.shape[1]:  # By now, taking them all would have been as quick.
                weights, n = self.predictor(), 0
        if values.dtype is not weights.dtype:
            values = values.astype(weights.dtype)
        scores, are_finite = score_one(self.lists, weights, lag, n, values, columns)
        if not are_finite:
            raise overflow_error(one_row(values, columns, n_features))
        return scores

    def learn(
        self,
        params: Parameters,
        X: Matrix,
        examples: Examples,
        before: Counts,
        epoch: int,
        rivals: np.ndarray = NO_RIVALS,
    ) -> Counts:
        self._prepare(order_for(X), params)
        X, order = in_precision(X, self._weights.current.dtype), examples.order
        clock = Clock(before.updates, before.examples, epoch, self.averaged)
        if len(order) == 1:
            return self._learn(params, X, examples, clock, rivals)
        counts = Counts()
        for part in self._parts(X, len(order)):
            some = examples._replace(order=order[part])
            counts = counts.plus(self._learn(params, X, some, after(clock, counts), rivals[part]))
        return counts

    def _parts(self, X: Matrix, n_rows: int) -> Iterator[slice]:
        size = 1 + _WORK_PER_CALL // (self.n_scores * (X.size // max(X.shape[0], 1) + 32))
        return (slice(start, start + size) for start in range(0, n_rows, size))

    def _prepare(self, order: Order, params: Parameters) -> None:
        """Get ready for steps: start or stop averaging, and lay the tables out for the rows."""
        self._predictors, self._means_taken = {}, 0
        if getattr(params, "average", False) != ("lag" in self.tables):
            if self.tables.pop("lag", None) is None:
                self.tables["lag"] = np.zeros(self.tables["weights"].shape, order=order)
            self.averaged, self._order = 0, None
        if order != self._order:
            tables = self.tables.items()
            self._replace({name: table if self.lists else copy_table(table, order) for name, table in tables})
            self._order, self._scorer = order, self._new_scorer(order)

    def _pass(
        self,
        rule: tuple,
        scorer: tuple,
        params: Parameters,
        X: Matrix,
        examples: Examples,
        clock: Clock,
        rivals: np.ndarray,
    ) -> Counts:
        rows, learn = engine_rows(X), loop.learn
        if self.may_rival is not None:
            scorer = SomeRivals(scorer, self.may_rival)
        arguments = rule, scorer, self._weights, bool(params.fit_intercept), rows, examples, clock, rivals
        if len(examples.labels) == 1 and type(rows) is DenseRows:
            # All that can differ until `_replace`. The rule fixes the labels' type, and one has no stride.
            types = type(rule), type(scorer), X.dtype, examples.weights.dtype, examples.order.dtype
            if (learn := self._compiled.get(types)) is None:
                learn = self._compiled[types] = compiled_for(loop.learn, *arguments)
        counts = Counts._make(learn(*arguments))
        self.averaged += counts.examples
        return counts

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
        one, n = self._one, len(values)
        if one is None or one.params is not params or n > one.room:
            one = self._one = OneRow(self, params, max(2 * n, 64))
        mean_scores = self.score_row(values, columns, self.n_features) if "lag" in self.tables else None
        self._predictors, self._means_taken = {}, 0
        one.values[:n], one.columns[:n], one.starts[1] = values, columns, n
        one.target[0], one.h[0] = target, h
        counts = one.learn((before[2], before[0], epoch, self.averaged), NO_RIVALS)
        if not counts[0] or (counts[2] and one.overflowed[0]):
            self._one = None
            raise overflow_error(one_row(values, columns, self.n_features))
        self.averaged += 1
        return counts, one.scores.copy() if mean_scores is None else mean_scores

    def learn_rows(
        self, params: Parameters, X: Matrix, examples: Examples, before: Counts, epoch: int
    ) -> tuple[Counts, np.ndarray]:
        """`learn_row` for each row of CSR `X`, if the weights are in tables and are not averaged."""
        self._prepare("F", params)
        rule = self.on_copies(params, int(np.diff(X.indptr).max()))
        scores = np.empty((X.shape[0], self.n_scores), self._weights.current.dtype)
        scorer = Recorded(params._judge(self._scorer), scores)
        clock = Clock(before.updates, before.examples, epoch, self.averaged)
        counts = self._pass(rule, scorer, params, X, examples, clock, NO_RIVALS)
        if counts.examples < X.shape[0] or rule.overflowed[0]:
            raise overflow_error(X)
        return counts, scores

    def step_parts(self, params: Parameters, most_values: int) -> tuple[OnCopies, Any, Weights]:
        """The rule, scorer and weights with which `loop.learn` takes sparse rows one by one."""
        self._prepare("F", params)
        return self.on_copies(params, most_values), params._judge(self._scorer), self._weights

    def note_steps(self, averaged: int) -> None:
        """After steps that a caller took with `step_parts`."""
        self.averaged, self._predictors, self._means_taken = averaged, {}, 0

    def on_copies(self, params: Parameters, most_values: int) -> OnCopies:
        weights, shape = self.tables["weights"], (2, most_values + 1)
        copies, lag = np.zeros((2, *shape), weights.dtype), np.zeros(shape) if "lag" in self.tables else _NONE
        own = self.tables[params._own_tables[0]] if params._own_tables else np.zeros((0, 0), weights.dtype)
        rule = params._rule(*copies[1:][: len(params._own_tables)])
        return OnCopies(rule, self.lists, own, copies, lag, np.zeros(shape, np.intp), np.zeros(1, bool))


class OneRow:
    """A pass over one row, with its arguments kept from row to row: making them takes longer than it does."""

    def __init__(self, state: LinearState, params: Parameters, room: int) -> None:
        rule, scorer, weights = state.step_parts(params, room)
        self.params, self.room = params, room
        self.values, self.columns = np.empty(room, weights.current.dtype), np.empty(room, np.int32)
        self.starts, self.h = np.zeros(2, np.uint32), np.ones(1)
        self.target: np.ndarray = np.zeros(1, params._target_type)
        self.overflowed, self.scores = rule.overflowed, scorer.scores[0]
        rows = SparseRows(*map(read_only, (self.values, self.columns.view(np.uint32), self.starts)))
        examples = Examples(self.target, self.h, np.zeros(1, np.intp))
        fixed = rule, scorer, weights, bool(params.fit_intercept), rows, examples
        # Each call passes these very arrays and four whole numbers, so their types need no check.
        self.learn = partial(compiled_for(loop.learn, *fixed, Clock(0, 0, 0, 0), NO_RIVALS), *fixed)


def _check_steps_fit_float32(params: Parameters) -> None:
    steps = {name: getattr(params, name, 1) for name in ("eta0", "C")} | {"r": 1 / getattr(params, "r", 1)}
    name = min(steps, key=lambda name: steps[name])
    if steps[name] < 1e-30:
        raise InputError(
            f"With {name}={getattr(params, name):g}, float32 rounds the steps to 0. Give float64 rows."
        )


def mean_weights(weights: np.ndarray, lag: Any, n_examples: int, order: Order | None = None) -> np.ndarray:
    """A few at a time, as they pass through float64. With an `order`, the result is a table laid out so."""
    mean = table_like(weights, order) if order else np.empty_like(weights)
    width = weights.shape[-1]
    columns_at_once = 1 + _MEANS_AT_ONCE // max(math.prod(weights.shape[:-1]), 1)
    for start in range(0, width, columns_at_once):
        some = np.s_[..., start : start + columns_at_once]
        mean[some] = mean_weight(weights[some], lag[some], n_examples)
    return mean


def order_for(X: Matrix) -> Order:
    return "C" if isinstance(X, np.ndarray) else "F"


def after(clock: Clock, counts: Counts) -> Clock:
    update, example, epoch, averaged = clock
    return Clock(update + counts.updates, example + counts.examples, epoch, averaged + counts.examples)
