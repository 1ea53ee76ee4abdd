"""A table's numbers, clipped and scaled. A missing one counts as its column's mean."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from mistakebound.data.table import Table
from mistakebound.engine.jit import lean_kernel
from mistakebound.engine.joined import Bound
from mistakebound.features.block import COLUMNS, Sample
from mistakebound.features.outliers import dense_bounds
from mistakebound.features.scaling import SCALE_WORDS, Scaled, learn_scaling

if TYPE_CHECKING:
    from mistakebound.features.onnx_graph import Graph

_LARGEST = float(np.finfo(float).max)


@dataclass(frozen=True, eq=False)
class Numbers(Scaled):
    fill: np.ndarray  # what a missing cell counts as

    tag = "numbers"
    fills_rows = True

    @classmethod
    def learn(cls, sample: Sample, first: int) -> Self | None:
        if not (columns := sample.columns("number")):
            return None
        block = cls(sample.rows.kinds, columns, first, sample.scale, None, np.empty(0))
        numbers = sample.rows.numbers.take(block.places("number"), axis=1)
        if sample.scale == "none":
            return replace(block, fill=_means(numbers))
        bounds = dense_bounds(numbers, about_zero=sample.scale == "maxabs")
        fill = _means(bounds.clipped(numbers))
        np.copyto(numbers, fill, where=np.isnan(numbers))
        scaling = learn_scaling(
            numbers, sample.scale, sampled=sample.is_partial, related=False, bounds=bounds
        )
        block = replace(block, scaling=scaling, fill=fill)
        return block.beside_tiles() if sample.options.tiles else block

    @property
    def stop(self) -> int:
        return self.first + len(self.columns)

    def write(self, rows: Table, values: np.ndarray, columns: np.ndarray, ends: np.ndarray) -> None:
        _write(rows.numbers, self._recipes, self.first, values, columns, ends)

    def bound(self, rows: Table, *into: np.ndarray) -> list[Callable[[], None]]:
        return [Bound(_write, rows.numbers, self._recipes, self.first, *into)]

    def bound_checks(self, rows: Table) -> list[Callable[[], bool]]:
        return super().bound_checks(rows) if self.scaling and self._unscaled.size else []

    def extended(self, rows: Table, free: int) -> Self:
        if not self.scaling or not self._unscaled.size or not rows.numbers.take(self._unscaled, 1).any():
            return self
        scaling = self.scaling.extended(self._filled(rows))
        return self if scaling is self.scaling else replace(self, scaling=scaling)

    def name(self, feature: int) -> str | None:
        return self.columns[feature - self.first] if self.first <= feature < self.stop else None

    def describe(self) -> dict[str, str]:
        return dict.fromkeys(self.columns, SCALE_WORDS[self.scale])

    def onnx_terms(self, graph: "Graph", weights: np.ndarray) -> list[str]:
        X = graph.apply("Concat", *(graph.apply("Unsqueeze", name, COLUMNS) for name in self.columns), axis=1)
        filled = graph.apply("Where", graph.apply("IsNaN", X), self.fill, X)
        return [self.onnx_product(graph, filled, weights)]

    @cached_property
    def _recipes(self) -> np.ndarray:
        """For each column its place, fill, centre, spread and bounds, as one argument is quicker to pass."""
        return np.stack([self.places("number"), self.fill, *self.centres_spreads_and_bounds()], axis=1)

    @cached_property
    def _unscaled(self) -> np.ndarray:
        """The places of the columns that have been 0 so far."""
        return self.places("number")[self.scaling.spread == 0 if self.scaling else []]

    def _filled(self, rows: Table) -> np.ndarray:
        numbers = rows.numbers.take(self.places("number"), axis=1)
        np.copyto(numbers, self.fill, where=np.isnan(numbers))
        return numbers


def _means(numbers: np.ndarray) -> np.ndarray:
    columns = (cells[~np.isnan(cells)] for cells in numbers.T)
    return np.array([(cells / cells.size).sum() for cells in columns])  # Dividing first cannot overflow.


@lean_kernel
def _write(
    numbers: np.ndarray,
    recipes: np.ndarray,
    first: int,
    values: np.ndarray,
    columns: np.ndarray,
    ends: np.ndarray,
) -> None:
    for i in range(len(numbers)):
        at = np.uint64(ends[i])
        for j in range(len(recipes)):
            x, centre, spread = numbers[i, np.uint64(recipes[j, 0])], recipes[j, 2], recipes[j, 3]
            x = recipes[j, 1] if np.isnan(x) else min(max(x, recipes[j, 4]), recipes[j, 5])
            x = x / spread - centre / spread if np.isinf(x - centre) else (x - centre) / spread
            values[at], columns[at] = np.copysign(_LARGEST, x) if np.isinf(x) else x, first + j
            at += np.uint64(x != 0)
        ends[i] = at
