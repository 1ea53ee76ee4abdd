"""Weights in whole tables, with a number for each class and feature."""

from collections.abc import Callable
from typing import Self

import numpy as np
from scipy import sparse

from mistakebound.engine.checks import all_within
from mistakebound.engine.loop import Examples
from mistakebound.engine.rows import INTERCEPT
from mistakebound.engine.rules import Clock, rescale
from mistakebound.engine.scorers import new_scorer
from mistakebound.engine.screen import can_screen, new_screen
from mistakebound.engine.tables import Order, from_table, new_table, to_table
from mistakebound.engine.vectors import SPARE
from mistakebound.errors import InputError
from mistakebound.learners.entries import FIRST, Entries, in_use, tables_in
from mistakebound.learners.linear import LinearState, order_for
from mistakebound.learners.parameters import Parameters
from mistakebound.learners.rows import Matrix, overflow_error
from mistakebound.learners.state import Arrays, Counts, State, check_size, regrouped

_ALWAYS_WHOLE = 4096  # A file holds a table this small as it is.
_LARGEST = {np.dtype(kind).itemsize: float(np.finfo(kind).max) for kind in (np.float32, np.float64)}


class TabledState(LinearState):
    @classmethod
    def from_entries(cls, entries: Entries) -> Self:
        check_size(entries.n_scores, entries.n_features)
        tables, columns = {}, np.where(entries.features < entries.n_features, entries.features, INTERCEPT)
        for name, values in entries.values.items():
            # Large tables are for sparse rows, so this order spares transposing them.
            tables[name] = new_table(entries.n_scores, entries.n_features, values.dtype, FIRST[name], "F")
            tables[name][entries.classes, columns] = values
        return cls(tables, entries.n_features, entries.averaged)

    def entries(self) -> Entries:
        return Entries.of_tables(self.tables, self.n_features, self.averaged)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        if "places" in arrays:
            return cls.from_entries(Entries.from_arrays(arrays))
        tables = {name: to_table(values, fill=FIRST[name]) for name, values in tables_in(arrays).items()}
        return cls(tables, arrays["weights"].shape[1] - 1, int(arrays["averaged"][0]))

    def to_arrays(self) -> Arrays:
        size = self.n_scores * self.n_features
        is_whole = size <= _ALWAYS_WHOLE or 2 * np.count_nonzero(in_use(self.tables)) > size
        return self.whole_arrays() if is_whole else self.entries().to_arrays()

    def whole_arrays(self) -> Arrays:
        # Adding 0 turns −0 into 0, so that equal models are equal files.
        arrays = {name: from_table(table, self.n_features) + 0 for name, table in self.tables.items()}
        return arrays | {"averaged": np.array([self.averaged], np.int64)}

    def coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        weights = self.predictor()
        return weights[:, : self.n_features].copy(), weights[:, INTERCEPT].copy()

    def set_weights(self, coef: np.ndarray | None, intercept: np.ndarray | None) -> None:
        if coef is not None:
            self.tables["weights"][:, : self.n_features] = coef
        if intercept is not None:
            self.tables["weights"][:, INTERCEPT] = intercept
        self.restart_average()

    def _new_scorer(self, order: Order) -> tuple:
        return new_scorer(self.tables["weights"], order == "F")

    def _predictor_for(self, X: Matrix) -> tuple[np.ndarray, Matrix]:
        if not (self._is_small(X) and self.averaged and "lag" in self.tables) or self._predictors:
            return super()._predictor_for(X)
        # Average only the weights that X meets, so that predicting between steps stays cheap.
        in_turn = np.arange(X.nnz, dtype=X.indices.dtype)
        return self.weights_at(X.indices[: X.nnz]), type(X)((X.data[: X.nnz], in_turn, X.indptr), X.shape)

    def _learn(
        self, params: Parameters, X: Matrix, examples: Examples, clock: Clock, rivals: np.ndarray
    ) -> Counts:
        weights, n_rows = self.tables["weights"], len(examples.order)
        rule = params._rule(*self._rule_arrays(params))
        scorer = params._judge(self._scorer)
        is_among_all_classes = scorer is self._scorer and self.may_rival is None
        if is_among_all_classes and self._order == "C" and can_screen(X, weights, n_rows):
            scorer = new_screen(weights, rule)
        counts = self._pass(rule, scorer, params, X, examples, clock, rivals)
        if counts.examples < n_rows or (counts.updates and not self._is_finite(X)):
            raise overflow_error(X)
        return counts

    def _rule_arrays(self, params: Parameters) -> list[np.ndarray]:
        return [self.tables[name] for name in params._own_tables]

    def _is_small(self, X: Matrix) -> bool:
        return sparse.issparse(X) and X.nnz * 16 < self.n_features

    def _columns_met(self, X: Matrix) -> np.ndarray | None:
        """The weights that `X` can change, or None if it is no quicker to visit those than all."""
        return np.append(X.indices[: X.nnz].astype(np.intp), INTERCEPT) if self._is_small(X) else None

    def _is_finite(self, X: Matrix) -> bool:
        columns = self._columns_met(X)
        for table in self.tables.values():
            met = table if columns is None else table[:, columns]
            if not all_within(met.ravel("K"), _LARGEST[table.itemsize]):
                return False
        return True

    def undo_point(self, params: Parameters, X: Matrix) -> Callable[[], None]:
        self._prepare(order_for(X), params)
        columns, averaged, tables = self._columns_met(X), self.averaged, self.tables.values()
        saved = [table.copy("K") if columns is None else table[:, columns] for table in tables]
        return lambda: self._put_back(slice(None) if columns is None else columns, saved, averaged)

    def _put_back(self, columns: np.ndarray | slice, saved: list[np.ndarray], averaged: int) -> None:
        for table, values in zip(self.tables.values(), saved, strict=True):
            table[:, columns] = values
        self.averaged = averaged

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
        if n_features > room:
            room = max(n_features, room * 9 // 8)  # More than is asked, as a stream will ask again.
            known = ((name, from_table(table, self.n_features)) for name, table in self.tables.items())
            self._replace({name: to_table(values, room, FIRST[name]) for name, values in known})
        self.n_features = n_features


class WinnowState(TabledState):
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
