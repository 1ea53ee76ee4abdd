"""A linear learner's weights, and the calls into the engine that change and apply them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from mistakebound.engine import loop
from mistakebound.engine.checks import all_within
from mistakebound.engine.copies import OnCopies, mean_weight, score_one, weights_at
from mistakebound.engine.jit import compiled_for
from mistakebound.engine.lists import Lists
from mistakebound.engine.loop import Examples
from mistakebound.engine.rows import INTERCEPT, DenseRows, SparseRows, read_only, rows_of
from mistakebound.engine.rules import Clock, Weights, rescale
from mistakebound.engine.scorers import new_scorer
from mistakebound.engine.screen import can_screen, new_screen
from mistakebound.engine.tables import Order, copy_table, from_table, new_table, to_table
from mistakebound.engine.vectors import SPARE
from mistakebound.errors import InputError
from mistakebound.learners.parameters import Parameters
from mistakebound.learners.rows import Matrix, in_precision, one_row, overflow_error
from mistakebound.learners.state import Arrays, Counts, State, check_floats, check_size, n_scores, regrouped

# The first value in each table. A lag is kept while averaging, and the last two by AROW and Winnow.
FIRST = {"weights": 0.0, "lag": 0.0, "sigma": 1.0, "theta": 0.0}
# Ctrl-C waits for a kernel, so one call does about this many multiplications.
_WORK_PER_CALL = 2**29
_ALWAYS_WHOLE = 4096  # A file holds a table this small as it is.
_NONE = np.zeros((0, 0))
NO_RIVALS = np.zeros(0, np.int32)


class Entries(NamedTuple):
    """The weights that are in use, by feature and then by class. The last feature is the intercept."""

    n_scores: int
    n_features: int
    features: np.ndarray
    classes: np.ndarray
    values: Arrays  # from each table
    averaged: int

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        values, averaged = (
            {name: arrays[name] for name in FIRST if name in arrays},
            int(arrays["averaged"][0]),
        )
        check_floats(*values.values())
        if {table.shape for table in values.values()} != {arrays.get("places", arrays["weights"]).shape}:
            raise ValueError("the tables differ in shape")
        if "places" not in arrays:
            return cls.of_tables(values, arrays["weights"].shape[1] - 1, averaged)
        (height, width), places = arrays["shape"].tolist(), arrays["places"].astype(np.int64)
        if (np.diff(places, prepend=-1, append=height * width) <= 0).any():
            raise ValueError("the places of the weights are out of order")
        check_size(1, width - 1)
        return cls(height, width - 1, places // height, places % height, values, averaged)

    @classmethod
    def of_tables(cls, tables: Arrays, n_features: int, averaged: int) -> Self:
        columns, classes = np.nonzero(in_use(tables).T)
        values = {name: table[classes, columns] for name, table in tables.items()}
        return cls(
            len(tables["weights"]), n_features, columns.clip(max=n_features), classes, values, averaged
        )

    def to_arrays(self) -> Arrays:
        shape = np.array([self.n_scores, self.n_features + 1])
        whole: Any = np.uint32 if shape.prod() < 2**32 else np.uint64
        places = self.features.astype(whole) * whole(self.n_scores) + self.classes.astype(whole)
        return self.values | {
            "shape": shape,
            "places": places,
            "averaged": np.array([self.averaged], np.int64),
        }


def in_use(tables: Arrays) -> np.ndarray:
    return np.logical_or.reduce([table != FIRST[name] for name, table in tables.items()])


class LinearState(State):
    """Tables of a number for each class and feature, and the examples `averaged`."""

    lists: Lists | None = None

    def __init__(self, tables: Arrays, n_features: int, averaged: int = 0) -> None:
        self.n_features, self.averaged = n_features, averaged
        self._replace(tables)

    def _replace(self, tables: Arrays) -> None:
        self.tables = tables
        self._order: Order | None = None  # Unknown until the tables have been laid out for some rows.
        self._predictors: dict[Order, np.ndarray] = {}
        self._one: _OneRow | None = None
        self._compiled: dict[np.dtype, Any] = {}  # For a stream of single dense rows.
        self._scorer: tuple = ()
        self._weights = Weights(_NONE, _NONE)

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
    def from_entries(cls, entries: Entries) -> Self:
        check_size(entries.n_scores, entries.n_features)
        tables, columns = {}, np.where(entries.features < entries.n_features, entries.features, INTERCEPT)
        for name, values in entries.values.items():
            tables[name] = new_table(entries.n_scores, entries.n_features, values.dtype, FIRST[name])
            tables[name][entries.classes, columns] = values
        return cls(tables, entries.n_features, entries.averaged)

    def entries(self) -> Entries:
        return Entries.of_tables(self.tables, self.n_features, self.averaged)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        if "places" in arrays:
            return cls.from_entries(Entries.from_arrays(arrays))
        tables = {name: to_table(arrays[name], fill=FIRST[name]) for name in FIRST if name in arrays}
        check_floats(*tables.values())
        if len({arrays[name].shape for name in tables}) > 1:
            raise ValueError("the tables differ in shape")
        return cls(tables, arrays["weights"].shape[1] - 1, int(arrays["averaged"][0]))

    def to_arrays(self) -> Arrays:
        size = self.n_scores * self.n_features
        is_whole = size <= _ALWAYS_WHOLE or 2 * np.count_nonzero(in_use(self.tables)) > size
        return self.whole_arrays() if is_whole else self.entries().to_arrays()

    def whole_arrays(self) -> Arrays:
        # Adding 0 turns −0 into 0, so that equal models are equal files.
        arrays = {name: from_table(table, self.n_features) + 0 for name, table in self.tables.items()}
        return arrays | {"averaged": np.array([self.averaged], np.int64)}

    @property
    def n_scores(self) -> int:
        return len(self.tables["weights"])

    def check_shape(self, n_classes: int, n_features: int) -> None:
        if (self.n_scores, self.n_features) != (n_scores(n_classes), n_features):
            raise ValueError("the weights do not fit the classes and features")

    def set_weights(self, coef: np.ndarray | None, intercept: np.ndarray | None) -> None:
        if coef is not None:
            self.tables["weights"][:, : self.n_features] = coef
        if intercept is not None:
            self.tables["weights"][:, INTERCEPT] = intercept
        self.restart_average()

    def coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        """Copies of the weights that predict, and of their intercepts."""
        weights = self.predictor()
        return weights[:, : self.n_features].copy(), weights[:, INTERCEPT].copy()

    def sparse_coefficients(self) -> sparse.csr_array:
        """The same weights, in memory that follows those in use."""
        used = self.entries()
        weights, shape = self._mean(used.values), (self.n_scores, self.n_features + 1)
        return sparse.csr_array((weights, (used.classes, used.features)), shape)[:, :-1]

    def weights_at(self, columns: np.ndarray) -> np.ndarray:
        """A table of the weights that predict, for these features alone and the intercept."""
        weights, lag = self.tables["weights"], self.tables.get("lag", _NONE)
        return weights_at(self.lists, weights, lag, self.averaged, columns.astype(np.int32))

    def _mean(self, tables: Arrays) -> np.ndarray:
        is_mean = "lag" in tables and self.averaged
        return mean_weights(tables["weights"], tables["lag"], self.averaged) if is_mean else tables["weights"]

    def predictor(self, order: Order | None = None) -> np.ndarray:
        """The table that predicts: the mean of the weights if they are averaged, else the weights."""
        weights, order = self.tables["weights"], order or self._order or "C"
        if not ("lag" in self.tables and self.averaged) and (order == self._order or len(weights) == 1):
            return weights
        if order not in self._predictors:
            mean = self._mean(self.tables)
            self._predictors[order] = mean if len(mean) == 1 else copy_table(mean, order)
        return self._predictors[order]

    def _new_scorer(self, order: Order) -> tuple:
        return new_scorer(self.tables["weights"], order == "F")

    def _as_stored(self, X: Matrix) -> Matrix:
        """Tables meet rows of any storage."""
        return X

    def _make_room(self, n_values: int) -> None:
        """Tables have a place for every step."""

    def scores(self, X: Matrix) -> np.ndarray:
        X = self._as_stored(X)
        if (
            self._is_small(X)
            and self.averaged
            and "lag" in self.tables
            and not self._predictors
            and not self.lists
        ):
            # Average only the weights that X meets, so that predicting between steps stays cheap.
            weights, order = self.weights_at(X.indices[: X.nnz]), _order_for(X)
            met = type(X)((X.data[: X.nnz], np.arange(X.nnz, dtype=X.indices.dtype), X.indptr), X.shape)
        else:
            weights, met = self.predictor(order := _order_for(X)), X
        rows = rows_of(in_precision(met, weights.dtype))
        result, every_row = np.empty((X.shape[0], self.n_scores), weights.dtype), np.arange(X.shape[0])
        for part in _parts(len(every_row), _rows_per_call(X, self.n_scores)):
            loop.score(self._new_scorer(order), weights, rows, every_row[part], result)
        if not np.isfinite(result).all():
            raise overflow_error(X)
        return result

    def score_row(self, values: np.ndarray, columns: np.ndarray, n_features: int) -> np.ndarray:
        weights, lag = self.tables["weights"], self.tables.get("lag", _NONE)
        if values.dtype is not weights.dtype:
            values = values.astype(weights.dtype)
        scores, are_finite = score_one(self.lists, weights, lag, self.averaged, values, columns)
        if not are_finite:
            raise overflow_error(one_row(values, columns, n_features))
        return scores

    def _is_small(self, X: Matrix) -> bool:
        return not isinstance(X, np.ndarray) and X.nnz * 16 < self.n_features

    def learn(
        self,
        params: Parameters,
        X: Matrix,
        examples: Examples,
        before: Counts,
        epoch: int,
        rivals: np.ndarray = NO_RIVALS,
    ) -> Counts:
        self._prepare(_order_for(X := self._as_stored(X)), params)
        weights = self.tables["weights"]
        X, n_rows = in_precision(X, weights.dtype), len(examples.order)
        if n_rows > 1 and n_rows > (size := _rows_per_call(X, self.n_scores)):
            counts = Counts()
            for part in _parts(n_rows, size):
                some = examples._replace(order=examples.order[part])
                counts = counts.plus(self.learn(params, X, some, before.plus(counts), epoch, rivals[part]))
            return counts
        return self._learn(params, X, examples, before, epoch, rivals)

    def _learn(
        self,
        params: Parameters,
        X: Matrix,
        examples: Examples,
        before: Counts,
        epoch: int,
        rivals: np.ndarray,
    ) -> Counts:
        weights, n_rows = self.tables["weights"], len(examples.order)
        rule = params._rule(*self._rule_arrays(params))
        is_screened = self._order == "C" and can_screen(X, weights, n_rows)
        scorer = new_screen(weights, rule) if is_screened else self._scorer
        counts = self._pass(rule, scorer, params, rows_of(X), examples, before, epoch, rivals)
        if counts.examples < n_rows or (counts.updates and not self._is_finite(X)):
            raise overflow_error(X)
        return counts

    def _pass(
        self,
        rule: tuple,
        scorer: tuple,
        params: Parameters,
        rows: tuple,
        examples: Examples,
        before: Counts,
        epoch: int,
        rivals: np.ndarray = NO_RIVALS,
    ) -> Counts:
        clock, learn = Clock(before.updates, before.examples, epoch, self.averaged), loop.learn
        arguments = rule, scorer, self._weights, bool(params.fit_intercept), rows, examples, clock, rivals
        if len(examples.labels) == 1 and type(rows) is DenseRows:
            if (dtype := rows.values.dtype) not in self._compiled:
                self._compiled[dtype] = compiled_for(loop.learn, *arguments)
            learn = self._compiled[dtype]
        counts = Counts._make(learn(*arguments))
        self.averaged += counts.examples
        return counts

    def learn_row(
        self,
        params: Parameters,
        values: np.ndarray,
        columns: np.ndarray,
        code: int,
        h: float,
        before: Counts,
        epoch: int,
    ) -> tuple[tuple[int, int, int], np.ndarray] | None:
        if self.lists:
            self._make_room(len(values))
        one, n = self._one, len(values)
        if one is None or one.params is not params or n > one.room:
            self._prepare("F", params)
            one = self._one = _OneRow(self, params, self._scorer, self._weights, max(2 * n, 64))
        mean_scores = self.score_row(values, columns, self.n_features) if "lag" in self.tables else None
        self._predictors = {}
        one.values[:n], one.columns[:n], one.starts[1], one.code[0], one.h[0] = values, columns, n, code, h
        counts = one.learn((before[2], before[0], epoch, self.averaged), NO_RIVALS)
        if not counts[0] or (counts[2] and one.overflowed[0]):
            self._one = None
            raise overflow_error(one_row(values, columns, self.n_features))
        self.averaged += 1
        return counts, one.scores.copy() if mean_scores is None else mean_scores

    def on_copies(self, params: Parameters, most_values: int) -> OnCopies:
        weights, shape = self.tables["weights"], (2, most_values + 1)
        copies, lag = np.zeros((2, *shape), weights.dtype), np.zeros(shape) if "lag" in self.tables else _NONE
        own = self.tables[params._own_tables[0]] if params._own_tables else np.zeros((0, 0), weights.dtype)
        rule = params._rule(*copies[1:][: len(params._own_tables)])
        return OnCopies(rule, self.lists, own, copies, lag, np.zeros(shape, np.intp), np.zeros(1, bool))

    def _rule_arrays(self, params: Parameters) -> list[np.ndarray]:
        return [self.tables[name] for name in params._own_tables]

    def _columns_met(self, X: Matrix) -> np.ndarray | None:
        """The weights that `X` can change, or None if it is no quicker to visit those than all."""
        return np.append(X.indices[: X.nnz].astype(np.intp), INTERCEPT) if self._is_small(X) else None

    def _is_finite(self, X: Matrix) -> bool:
        columns = self._columns_met(X)
        for table in self.tables.values():
            if not all_within(
                (table if columns is None else table[:, columns]).ravel("K"), _LARGEST[table.itemsize]
            ):
                return False
        return True

    def undo_point(self, params: Parameters, X: Matrix) -> Callable[[], None]:
        self._prepare(_order_for(X), params)
        columns, averaged, tables = self._columns_met(X), self.averaged, self.tables.values()
        saved = [table.copy("K") if columns is None else table[:, columns] for table in tables]
        return lambda: self._put_back(slice(None) if columns is None else columns, saved, averaged)

    def _put_back(self, columns: np.ndarray | slice, saved: list[np.ndarray], averaged: int) -> None:
        for table, values in zip(self.tables.values(), saved, strict=True):
            table[:, columns] = values
        self.averaged = averaged

    def _prepare(self, order: Order, params: Parameters) -> None:
        self._predictors = {}
        if getattr(params, "average", False) != ("lag" in self.tables):
            if self.tables.pop("lag", None) is None:
                self.tables["lag"] = np.zeros(self.tables["weights"].shape)
            self.averaged, self._order = 0, None
        if order != self._order:
            self._replace({name: self._laid_out(table, order) for name, table in self.tables.items()})
            self._order, self._scorer = order, self._new_scorer(order)
            self._weights = Weights(self.tables["weights"], self.tables.get("lag", _NONE))

    def _laid_out(self, table: np.ndarray, order: Order) -> np.ndarray:
        return copy_table(table, order)

    def add_classes(self, places: np.ndarray, n_classes: int) -> None:
        check_size(n_classes, self.n_features)
        tables = {name: regrouped(table, places, n_classes) for name, table in self.tables.items()}
        if "sigma" in tables:  # A variance is neither halved nor negated, and a new class's is 1.
            tables["sigma"] = np.ones_like(tables["sigma"])
            tables["sigma"][places if n_classes > 2 else 0] = self.tables["sigma"]
        self._replace(tables)

    def widen(self, n_features: int) -> None:
        check_size(self.n_scores, n_features)
        room = self.tables["weights"].shape[1] - SPARE
        if n_features > room:  # Take more than is asked, as a stream will ask again.
            room, tables = max(n_features, room * 9 // 8), self.tables.items()
            self._replace(
                {
                    name: to_table(from_table(table, self.n_features), room, FIRST[name])
                    for name, table in tables
                }
            )
        self.n_features = n_features

    def restart_average(self) -> None:
        self.averaged = 0
        self._replace({name: table for name, table in self.tables.items() if name != "lag"})


class _OneRow:
    """A pass over one row, with its arguments kept from row to row: making them takes longer than it does."""

    def __init__(
        self, state: LinearState, params: Parameters, scorer: Any, weights: Weights, room: int
    ) -> None:
        self.params, self.room, rule = params, room, state.on_copies(params, room)
        self.values, self.columns = np.empty(room, weights.current.dtype), np.empty(room, np.int32)
        self.starts, self.code, self.h = np.zeros(2, np.uint32), np.zeros(1, np.int32), np.ones(1)
        self.overflowed, self.scores = rule.overflowed, scorer.scores[0]
        rows = SparseRows(*map(read_only, (self.values, self.columns.view(np.uint32), self.starts)))
        examples = Examples(self.code, self.h, np.zeros(1, np.intp))
        fixed = rule, scorer, weights, bool(params.fit_intercept), rows, examples
        self.learn = partial(compiled_for(loop.learn, *fixed, Clock(0, 0, 0, 0), NO_RIVALS), *fixed)


class WinnowState(LinearState):
    """With the exponents from which the weights follow."""

    learn_row = State.learn_row  # A step may rescale every weight, so it cannot be taken on copies.

    def __init__(self, tables: Arrays, n_features: int, averaged: int = 0) -> None:
        super().__init__(tables, n_features, averaged)
        self._derive_weights()

    @classmethod
    def new(cls, params: Parameters, n_classes: int, n_features: int, dtype: np.dtype, seed: int) -> Self:
        _check_binary(n_classes)
        # Exponentials need the range of float64.
        return super().new(params, n_classes, n_features, np.dtype(np.float64), seed)

    def add_classes(self, places: np.ndarray, n_classes: int) -> None:
        _check_binary(n_classes)
        super().add_classes(places, n_classes)

    def set_weights(self, coef: np.ndarray | None, intercept: np.ndarray | None) -> None:
        super().set_weights(coef, intercept)
        self.tables["theta"] = np.arcsinh(self.tables["weights"] / 2)
        self._derive_weights()

    def _rule_arrays(self, params: Parameters) -> list[np.ndarray]:
        return [self.tables["theta"], self.shift]

    def _put_back(self, columns: np.ndarray | slice, saved: list[np.ndarray], averaged: int) -> None:
        super()._put_back(columns, saved, averaged)
        self._derive_weights()

    def _derive_weights(self) -> None:
        self.shift = np.full(1, np.nan)
        rescale(self.tables["weights"][0], self.tables["theta"][0], self.shift)


def _check_binary(n_classes: int) -> None:
    if n_classes > 2:
        raise InputError(f"Only binary classification is supported. Winnow cannot learn {n_classes} classes.")


def _check_steps_fit_float32(params: Parameters) -> None:
    steps = {name: getattr(params, name, 1) for name in ("eta0", "C")} | {"r": 1 / getattr(params, "r", 1)}
    for name in (name for name, step in steps.items() if step < 1e-30):
        raise InputError(
            f"With {name}={getattr(params, name):g}, float32 rounds the steps to 0. Give float64 rows."
        )


_LARGEST = {np.dtype(kind).itemsize: float(np.finfo(kind).max) for kind in (np.float32, np.float64)}


def mean_weights(weights: np.ndarray, lag: Any, n_examples: int) -> np.ndarray:
    return mean_weight(weights, lag, n_examples).astype(weights.dtype, copy=False)


def _order_for(X: Matrix) -> Order:
    return "C" if isinstance(X, np.ndarray) else "F"


def _rows_per_call(X: Matrix, n_scores: int) -> int:
    return 1 + _WORK_PER_CALL // (n_scores * (X.size // X.shape[0] + 32))


def _parts(n_rows: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, n_rows, size))
