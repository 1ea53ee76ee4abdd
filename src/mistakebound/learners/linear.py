"""A linear learner's weights, and the calls into the engine that change and apply them."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import numpy as np

from mistakebound.engine import loop
from mistakebound.engine.checks import all_within
from mistakebound.engine.loop import Examples
from mistakebound.engine.rows import INTERCEPT, rows_of
from mistakebound.engine.rules import Clock, Weights, rescale
from mistakebound.engine.scorers import new_scorer
from mistakebound.engine.screen import can_screen, new_screen
from mistakebound.engine.tables import Order, copy_table, from_table, new_table, to_table
from mistakebound.engine.vectors import SPARE
from mistakebound.errors import InputError
from mistakebound.learners.parameters import Parameters
from mistakebound.learners.rows import Matrix, in_precision, overflow_error
from mistakebound.learners.state import Counts, State, check_floats, n_scores, regrouped

# Ctrl-C waits for a kernel, so one call does about this many multiplications.
_WORK_PER_CALL = 2**29
_NO_LAG = np.zeros((0, 0))
NO_RIVALS = np.zeros(0, np.int32)


class LinearState(State):
    """The tables `weights`, `lag` (if averaging) and any that the rule keeps, and the examples `averaged`."""

    # The first value in each of the rule's own tables.
    rule_tables: ClassVar[dict[str, float]] = {}

    def __init__(self, tables: dict[str, np.ndarray], n_features: int, averaged: int = 0) -> None:
        self.tables, self.n_features, self.averaged = tables, n_features, averaged
        self._order: Order | None = None  # Unknown until the tables have been laid out for some rows.
        self._predictors: dict[Order, np.ndarray] = {}
        self._scorer: tuple = ()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_order": None, "_predictors": {}, "_scorer": ()}

    @classmethod
    def new(cls, params: Parameters, n_classes: int, n_features: int, dtype: np.dtype, seed: int) -> Self:
        if dtype == np.float32:
            _check_steps_fit_float32(params)
        shape = n_scores(n_classes), n_features
        fills = {"weights": 0.0} | cls.rule_tables
        state = cls({name: new_table(*shape, dtype, fill) for name, fill in fills.items()}, n_features)
        if scale := getattr(params, "init_scale", 0):
            drawn = np.random.default_rng(seed).uniform(-scale, scale, (shape[0], n_features + 1))
            state.set_weights(drawn[:, :-1], drawn[:, -1] if params.fit_intercept else None)
        return state

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        names = ["weights", *cls.rule_tables, *({"lag"} & arrays.keys())]
        tables = {name: to_table(arrays[name], fill=cls.rule_tables.get(name, 0.0)) for name in names}
        check_floats(*tables.values())
        if len({arrays[name].shape for name in names}) > 1:
            raise ValueError("the tables differ in shape")
        return cls(tables, arrays["weights"].shape[1] - 1, int(arrays["averaged"][0]))

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {name: from_table(table, self.n_features) for name, table in self.tables.items()}
        return arrays | {"averaged": np.array([self.averaged], np.int64)}

    def check_shape(self, n_classes: int, n_features: int) -> None:
        if (len(self.tables["weights"]), self.n_features) != (n_scores(n_classes), n_features):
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

    def predictor(self, order: Order | None = None) -> np.ndarray:
        """The table that predicts: the mean of the weights if they are averaged, else the weights."""
        weights, lag, n = self.tables["weights"], self.tables.get("lag"), self.averaged
        is_mean = lag is not None and n > 0
        order = order or self._order or "C"
        if not is_mean and (order == self._order or len(weights) == 1):
            return weights
        if order not in self._predictors:
            self._predictors[order] = copy_table(mean_weights(weights, lag, n) if is_mean else weights, order)
        return self._predictors[order]

    def scores(self, X: Matrix) -> np.ndarray:
        if self._is_small(X) and self.averaged and "lag" in self.tables and not self._predictors:
            return self._scores_by_own_columns(X)
        weights = self.predictor(_order_for(X))
        X = in_precision(X, weights.dtype)
        scorer, rows = new_scorer(weights, _order_for(X) == "F"), rows_of(X)
        result = np.empty((X.shape[0], len(weights)), weights.dtype)
        order = np.arange(X.shape[0])
        for part in _parts(len(order), _rows_per_call(X, len(weights))):
            loop.score(scorer, weights, rows, order[part], result)
        if not np.isfinite(result).all():
            raise overflow_error(X)
        return result

    def _is_small(self, X: Matrix) -> bool:
        return not isinstance(X, np.ndarray) and X.nnz * 16 < self.n_features

    def _scores_by_own_columns(self, X: Matrix) -> np.ndarray:
        """Average only the weights that `X` meets, so that predicting between steps stays cheap."""
        columns, n = np.append(X.indices[: X.nnz].astype(np.intp), INTERCEPT), X.nnz
        mean = mean_weights(self.tables["weights"][:, columns], self.tables["lag"][:, columns], self.averaged)
        renumbered = type(X)((X.data[:n], np.arange(n), X.indptr), (X.shape[0], n + 1))
        try:
            return LinearState({"weights": to_table(mean, n + 1)}, n + 1).scores(renumbered)
        except InputError:
            raise overflow_error(X) from None  # With the columns as the caller knows them.

    def learn(
        self,
        params: Parameters,
        X: Matrix,
        examples: Examples,
        before: Counts,
        epoch: int,
        rivals: np.ndarray = NO_RIVALS,
    ) -> Counts:
        self._prepare(order := _order_for(X), getattr(params, "average", False))
        weights = self.tables["weights"]
        X, n_rows = in_precision(X, weights.dtype), len(examples.order)
        if n_rows > 1 and n_rows > (size := _rows_per_call(X, len(weights))):
            counts = Counts()
            for part in _parts(n_rows, size):
                some = examples._replace(order=examples.order[part])
                counts = counts.plus(self.learn(params, X, some, before.plus(counts), epoch, rivals[part]))
            return counts
        is_screened = order == "C" and can_screen(X, weights, n_rows)
        counts = Counts._make(
            loop.learn(
                rule := params._rule(*self._rule_arrays()),
                new_screen(weights, rule) if is_screened else self._scorer,
                Weights(weights, self.tables.get("lag", _NO_LAG)),
                bool(params.fit_intercept),
                rows_of(X),
                examples,
                Clock(before.updates, before.examples, epoch, self.averaged),
                rivals,
            )
        )
        self.averaged += counts.examples
        if counts.examples < n_rows or (counts.updates and not self._is_finite(X)):
            raise overflow_error(X)
        return counts

    def _rule_arrays(self) -> list[np.ndarray]:
        return [self.tables[name] for name in self.rule_tables]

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
        self._prepare(_order_for(X), getattr(params, "average", False))
        columns, averaged, tables = self._columns_met(X), self.averaged, self.tables.values()
        saved = [table.copy("K") if columns is None else table[:, columns] for table in tables]
        return lambda: self._put_back(slice(None) if columns is None else columns, saved, averaged)

    def _put_back(self, columns: np.ndarray | slice, saved: list[np.ndarray], averaged: int) -> None:
        for table, values in zip(self.tables.values(), saved, strict=True):
            table[:, columns] = values
        self.averaged = averaged

    def _prepare(self, order: Order, average: bool) -> None:
        self._predictors = {}
        if average != ("lag" in self.tables):
            if self.tables.pop("lag", None) is None:
                self.tables["lag"] = np.zeros(self.tables["weights"].shape)
            self.averaged, self._order = 0, None
        if order != self._order:
            self.tables = {name: copy_table(table, order) for name, table in self.tables.items()}
            self._order, self._scorer = order, new_scorer(self.tables["weights"], order == "F")

    def add_classes(self, places: np.ndarray, n_classes: int) -> None:
        self._replace({name: self._regroup(name, places, n_classes) for name in self.tables})

    def _regroup(self, name: str, places: np.ndarray, n_classes: int) -> np.ndarray:
        return regrouped(self.tables[name], places, n_classes)

    def widen(self, n_features: int) -> None:
        room = self.tables["weights"].shape[1] - SPARE
        if n_features > room:  # Take more than is asked, as a stream will ask again.
            room, fills = max(n_features, room * 9 // 8), self.rule_tables
            tables = {
                name: to_table(from_table(table, self.n_features), room, fills.get(name, 0.0))
                for name, table in self.tables.items()
            }
            self._replace(tables)
        self.n_features = n_features

    def restart_average(self) -> None:
        self.averaged = 0
        self._replace({name: table for name, table in self.tables.items() if name != "lag"})

    def _replace(self, tables: dict[str, np.ndarray]) -> None:
        self.tables, self._order, self._predictors = tables, None, {}


class AROWState(LinearState):
    """With the variance of each weight."""

    rule_tables: ClassVar = {"sigma": 1.0}

    def _regroup(self, name: str, places: np.ndarray, n_classes: int) -> np.ndarray:
        table = super()._regroup(name, places, n_classes)
        if name == "sigma":  # A variance is neither halved nor negated, and a new class's is 1.
            table = np.ones_like(table)
            table[places if n_classes > 2 else 0] = self.tables[name]
        return table


class WinnowState(LinearState):
    """With the exponents from which the weights follow."""

    rule_tables: ClassVar = {"theta": 0.0}

    def __init__(self, tables: dict[str, np.ndarray], n_features: int, averaged: int = 0) -> None:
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

    def _rule_arrays(self) -> list[np.ndarray]:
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
    # Dividing last keeps whole numbers exact.
    return ((np.float64(n_examples) * weights - lag) / n_examples).astype(weights.dtype, copy=False)


def _order_for(X: Matrix) -> Order:
    return "C" if isinstance(X, np.ndarray) else "F"


def _rows_per_call(X: Matrix, n_scores: int) -> int:
    return 1 + _WORK_PER_CALL // (n_scores * (X.size // X.shape[0] + 32))


def _parts(n_rows: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, n_rows, size))
