"""Tiles give a linear learner steps and interactions (tile coding, or Rahimi and Recht's random binning).

A tiling cuts a few columns by a random grid, and a row has one feature for it: the tile that it falls in.
A number is first replaced by its position among the training values, which disarms outliers. Random
grids seldom meet a sharp threshold, so some tilings take their cuts from boosted trees (`tilings.py`).
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mistakebound.data.table import Table, column_seed, names_in
from mistakebound.engine.joined import Bound
from mistakebound.engine.tiled import TiledMatrix
from mistakebound.features import tile_finding
from mistakebound.features.block import (
    COLUMNS,
    FLOAT32_BLUR,
    GOLDEN,
    FeatureBlock,
    Sample,
    feature_name,
)
from mistakebound.features.dates import DAY
from mistakebound.features.indicators import (
    MAX_CATEGORIES,
    RARE,
    Category,
    hash_of,
    refuse_unnamed,
    spellings,
)
from mistakebound.features.privacy import MIN_ROWS_TO_SPELL, hides_rare_values
from mistakebound.features.scaling import Matrix
from mistakebound.features.tile_finding import ELSEWHERE, Positions
from mistakebound.features.tilings import ONE, POSITIONS, Column, Tilings, varying_columns

if TYPE_CHECKING:
    from mistakebound.features.onnx_graph import Graph

SAMPLE_ROWS, MATRIX_COLUMNS = 50_000, 1_000


@dataclass(frozen=True, eq=False)
class Tiles(FeatureBlock):
    """Its `columns` are the numbers and dates, and then the categories."""

    knots: np.ndarray  # for each number column; a number's position is how many of them it reaches
    categories: list[list[Category]]  # for each category column, by position, which is in the order of hashes
    cuts: np.ndarray  # rows of tiling, column, slope and shift. The tilings with most cuts come first.
    limit: int  # on one tiling's features. If it has more tiles, they are hashed.
    exact_categories: bool = False  # as in the schema

    tag = "tiles"
    draws_on_labels = True
    dtype = np.float32

    def __post_init__(self) -> None:
        tiling, column, slope, shift = self.cuts.T
        depths = np.bincount(tiling)
        in_order = (np.diff(tiling) >= 0).all() and (np.diff(depths) <= 0).all()
        in_range = self.cuts.min() >= 0 and column.max() < len(self.columns) and 0 < self.limit <= ONE
        fits = self.knots.shape == (len(self.columns) - len(self.categories), POSITIONS - 1)
        if not (in_order and in_range and fits and max(slope.max(), shift.max()) <= ONE):
            raise ValueError("the tiles do not fit their columns")

    @classmethod
    def learn(cls, sample: Sample, first: int) -> Self | None:
        count = sample.options.tiles
        if not count:
            return None
        step = -(-len(sample.rows) // SAMPLE_ROWS)
        rows, codes = sample.labelled(step)
        targets = None if sample.targets is None else sample.targets[sample.drawn(step)]
        if not (columns := varying_columns(rows)):
            return None
        limit, rng = min(max(2, (1 << sample.hash_bits) // count), ONE), np.random.default_rng(sample.seed)
        cuts = Tilings(columns, codes, targets, sample.options.tile_columns, limit, rng).cuts(count)
        used, cuts[:, 1] = np.unique(cuts[:, 1], return_inverse=True)
        columns = [columns[k] for k in used]
        knots = np.array([column.knots for column in columns if column.is_number])
        known = [_categories(column, sample.rows) for column in columns if not column.is_number]
        names = [column.name for column in columns]
        return cls(rows.kinds, names, first, knots.reshape(-1, POSITIONS - 1), known, cuts, limit)

    @classmethod
    def of_matrix(cls, X: Matrix, sample: Callable[[Table], Sample]) -> Self | None:
        """Tiles of the columns that are least often 0, to follow the matrix's own features."""
        in_use = np.asarray((X != 0).sum(axis=0)).ravel()
        chosen = np.sort(np.argsort(-in_use, kind="stable")[:MATRIX_COLUMNS])
        rows = _as_table(X, chosen, {f"feature {j}": "number" for j in chosen})
        tiles = cls.learn(sample(rows), X.shape[1])
        return tiles and replace(tiles, kinds={})

    @classmethod
    def restored(cls, kinds: dict[str, str], saved: dict[str, Any]) -> Self:
        return super().restored(kinds, {"exact_categories": True} | saved)

    def cells_of(self, X: Matrix) -> Table:
        """What it reads of a matrix."""
        return _as_table(X, self._matrix_columns, {})

    @property
    def stop(self) -> int:
        return self.first + int(self._sizes.sum())

    @property
    def room(self) -> tuple[int, int]:
        return len(self._sizes), 0

    def write(self, rows: Table, values: np.ndarray, columns: np.ndarray, ends: np.ndarray) -> None:
        tile_finding.write(rows.numbers, rows.categories, *self._plan, values, columns, ends)

    def bound(self, rows: Table, *into: np.ndarray) -> list[Callable[[], None]]:
        return [Bound(tile_finding.write, rows.numbers, rows.categories, *self._plan, *into)]

    def after(self, plain: Matrix, rows: Table) -> TiledMatrix:
        """The CSR rows `plain`, each followed by its tiles."""
        bounds = self.cuts[:, 0].searchsorted(np.arange(len(self._sizes) + 1))
        firsts, sizes = self._plan[-1]
        places = tile_finding.places_of(rows, self._positions, self._full_cuts, bounds, sizes)
        return TiledMatrix(plain, places, firsts, np.float32(len(sizes) ** -0.5))

    def name(self, feature: int) -> str | None:
        if not self.first <= feature < self.stop:
            return None
        tiling = self._firsts.searchsorted(feature, "right") - 1
        own, index = np.flatnonzero(self.cuts[:, 0] == tiling), feature - self._firsts[tiling]
        if self._n_tiles[tiling] > self.limit:
            return " & ".join(self.columns[k] for k in self.cuts[own, 1]) + " (hashed tiles)"
        cells = np.unravel_index(index, self._n_cells[own])
        by_column: dict[int, list[tuple[int, int]]] = {}
        for cut, cell in zip(own.tolist(), map(int, cells), strict=True):
            by_column.setdefault(int(self.cuts[cut, 1]), []).append((cut, cell))
        return " & ".join(self._condition(column, its_cells) for column, its_cells in by_column.items())

    def sources(self, row: Any, features: np.ndarray) -> list[list[str]]:
        """A tile's columns share it evenly."""
        numbers = len(self.columns) - len(self.categories)
        names = [*self.columns[:numbers]]
        names += [feature_name(name, "category", row.column(name)[0]) for name in self.columns[numbers:]]
        bounds = self.cuts[:, 0].searchsorted(np.arange(len(self._firsts) + 1)).tolist()
        cut = [names[column] for column in self.cuts[:, 1].tolist()]
        tilings = (self._firsts.searchsorted(features, "right") - 1).tolist()
        return [
            cut[bounds[tiling] : bounds[tiling + 1]] if self.first <= feature < self.stop else []
            for feature, tiling in zip(features.tolist(), tilings, strict=True)
        ]

    def without_names(self, hashes: np.ndarray) -> Self:
        is_hidden = np.isin(self._hashes, hashes) & self._is_spelled
        if not is_hidden.any():
            return self
        hidden, exact = set(self._hashes[is_hidden].tolist()), self.exact_categories
        categories = [
            [key if (key := hash_of(name, value, exact)) in hidden else value for value in known]
            for name, known in self._named_categories
        ]
        return replace(self, categories=categories)

    def describe(self) -> dict[str, str]:
        return dict.fromkeys(self.columns if self.kinds else ["features"], "tiled")

    @property
    def needs_float64(self) -> bool:
        quartiles = self.knots[:, [POSITIONS // 4, 3 * POSITIONS // 4]]
        lower, upper = quartiles[np.isfinite(quartiles).all(axis=1)].T / 2
        return bool(((lower < upper) & (upper - lower < FLOAT32_BLUR * abs(upper))).any())

    def onnx_terms(self, graph: "Graph", weights: np.ndarray) -> list[str]:
        positions = [graph.apply("Unsqueeze", column, COLUMNS) for column in self._onnx_positions(graph)]
        tiling, column, slope, shift = self.cuts.T
        cells = graph.apply("Gather", graph.apply("Concat", *positions, axis=1), column, axis=1)
        cells = graph.apply("Div", graph.apply("Add", graph.apply("Mul", cells, slope), shift), ONE)
        terms = graph.apply("Mul", graph.apply("Min", cells, self._n_cells - 1), self._strides)
        # A tiling's sum is the difference between two running sums.
        sums = graph.apply("Pad", graph.apply("CumSum", terms, 1), np.array([0, 1, 0, 0]))
        bounds = np.append(0, np.cumsum(np.bincount(tiling)))
        keys = graph.apply(
            "Sub", *(graph.apply("Gather", sums, at, axis=1) for at in (bounds[1:], bounds[:-1]))
        )
        index = graph.apply("Div", graph.apply("Mul", graph.apply("Mod", keys, 2**32), self._sizes), 2**32)
        own = weights[self.first : self.stop] * np.float32(len(self._sizes) ** -0.5)
        met = graph.apply("Gather", own, graph.apply("Add", index, self._firsts - self.first))
        return [graph.apply("ReduceSum", met, COLUMNS, keepdims=0)]

    def _onnx_positions(self, graph: "Graph") -> list[str]:
        positions = []
        for k, (name, knots) in enumerate(zip(self.columns, self.knots, strict=False)):
            x = name if self.kinds else graph.apply("Gather", graph.matrix, self._matrix_columns[k], axis=1)
            reached = graph.apply("GreaterOrEqual", graph.apply("Unsqueeze", x, COLUMNS), knots)
            count = graph.apply("ReduceSum", graph.cast(reached, np.int64), COLUMNS, keepdims=0)
            positions.append(graph.apply("Where", graph.apply("IsNaN", x), ELSEWHERE, count))
        for name, known in self._named_categories:
            # The gap comes first, so that a category `NA` takes that cell from it.
            values = sorted(enumerate(refuse_unnamed(name, known)), key=lambda pair: bool(pair[1]))
            exact = self.exact_categories
            before_end = {cell: ELSEWHERE - at for at, value in values for cell in spellings(value, exact)}
            positions.append(graph.apply("Sub", ELSEWHERE, graph.look_up(name, before_end)))
        return positions

    def _condition(self, column: int, cells: list[tuple[int, int]]) -> str:
        """What the rows in these cells of one column's cuts have in common."""
        name, (cut, cell) = self.columns[column], cells[0]
        is_last = cell == self._n_cells[cut] - 1
        if column >= len(self.knots):
            known = self.categories[column - len(self.knots)]
            if is_last:
                return f"{name} is new"
            return feature_name(name, "category", value if isinstance(value := known[cell], str) else RARE)
        if is_last:
            return feature_name(name, "number", "")
        start, stop = 0, POSITIONS
        for cut, cell in cells:
            _, _, slope, shift = self.cuts[cut]
            low, high = ((np.arange(POSITIONS) * slope + shift) // ONE).searchsorted([cell, cell + 1])
            start, stop = max(start, low), min(stop, high)
        edges = np.concatenate([[-np.inf], self.knots[column], [np.inf]])
        return _range_name(name, edges[start], edges[stop], edges, self.kinds.get(name) == "date")

    @property
    def _named_categories(self) -> list[tuple[str, list[Category]]]:
        return list(zip(self.columns[len(self.knots) :], self.categories, strict=True))

    @cached_property
    def _hashes(self) -> np.ndarray:
        """Of all its categories, column after column."""
        exact = self.exact_categories
        hashes = [hash_of(name, value, exact) for name, known in self._named_categories for value in known]
        return np.array(hashes, np.uint64)

    @cached_property
    def _is_spelled(self) -> np.ndarray:
        return np.array([isinstance(value, str) for known in self.categories for value in known], bool)

    @cached_property
    def _matrix_columns(self) -> list[int]:
        return [int(name.split()[-1]) for name in self.columns]

    @cached_property
    def _places(self) -> list[int]:
        """Of its columns, among the table's numbers or categories."""
        if not self.kinds:
            return list(range(len(self.columns)))
        numbers, categories = (
            {name: place for place, name in enumerate(names_in(self.kinds, array))}
            for array in ("number", "category")
        )
        return [(numbers if k < len(self.knots) else categories)[name] for k, name in enumerate(self.columns)]

    @cached_property
    def _n_cells(self) -> np.ndarray:
        """Of each cut. The last is for the position ELSEWHERE."""
        _, column, slope, shift = self.cuts.T
        highest = np.array([POSITIONS] * len(self.knots) + list(map(len, self.categories))) - 1
        return (highest[column] * slope + shift) // ONE + 2

    @cached_property
    def _n_tiles(self) -> np.ndarray:
        starts = np.flatnonzero(np.diff(self.cuts[:, 0], prepend=-1))
        return np.multiply.reduceat(self._n_cells.astype(float), starts)

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.minimum(self._n_tiles, self.limit).astype(np.int64)

    @cached_property
    def _firsts(self) -> np.ndarray:
        return self.first + np.cumsum(self._sizes) - self._sizes

    @cached_property
    def _strides(self) -> np.ndarray:
        """A tile's key is Σ cell · stride mod 2³², and its feature is at key / 2³² of the tiling's range.

        If the tiles fit there, the strides number them as the items of an array. Else they are arbitrary.
        """
        mixed = np.arange(1, len(self.cuts) + 1, dtype=np.uint64) * GOLDEN
        strides = ((mixed ^ mixed >> np.uint64(29)) * GOLDEN >> np.uint64(32)).astype(np.int64) | 1
        for tiling in np.flatnonzero(self._n_tiles <= self.limit):
            own, size = slice(*self.cuts[:, 0].searchsorted([tiling, tiling + 1])), self._sizes[tiling]
            strides[own] = size // np.cumprod(self._n_cells[own]) * -(-(2**32) // size)
        return strides

    @cached_property
    def _positions(self) -> Positions:
        bounds = np.cumsum([0] * (len(self.knots) + 1) + list(map(len, self.categories)))
        sources = np.stack([self._places, bounds[:-1], bounds[1:]], axis=1)
        return Positions(sources, np.array(self.knots, np.float64, order="C"), self._hashes)

    @cached_property
    def _full_cuts(self) -> np.ndarray:
        """Each one's column, slope, shift, last cell and stride."""
        return np.column_stack([self.cuts[:, 1:], self._n_cells - 1, self._strides]).astype(
            np.uint32, order="C"
        )

    @cached_property
    def _plan(self) -> tuple[np.ndarray, ...]:
        """What `write` needs, with all the first cuts side by side, then the second cuts, and so on."""
        tiling = self.cuts[:, 0]
        level = np.arange(len(tiling)) - tiling.searchsorted(tiling)
        return (
            *self._positions,
            np.array(self._full_cuts[level.argsort(kind="stable")].T, order="C"),
            np.bincount(level),
            np.array([self._firsts, self._sizes], np.uint32),
        )


def no_tiles_after(plain: Matrix) -> TiledMatrix:
    return TiledMatrix(plain, np.empty((plain.shape[0], 0), np.uint16), np.empty(0, np.uint32), np.float32(0))


def _categories(column: Column, rows: Table) -> list[Category]:
    """The commonest, in the order of their hashes. All the `rows` tell which may be spelled."""
    chosen = np.sort(column.values[np.argsort(-column.counts, kind="stable")[:MAX_CATEGORIES]])
    cells = rows.categories[:, names_in(rows.kinds, "category").index(column.name)]
    hashes, counts = np.unique(cells, return_counts=True)
    is_rare = (counts < MIN_ROWS_TO_SPELL) & (hashes != np.uint64(column_seed(column.name)))
    is_hidden = is_rare & hides_rare_values(len(hashes), int(is_rare.sum()))
    shown = np.setdiff1d(chosen, hashes[is_hidden], assume_unique=True)
    spelled = dict(zip(shown.tolist(), rows.spell(shown), strict=True))
    return [spelled.get(key, key) for key in chosen.tolist()]


def _as_table(X: Any, columns: Any, kinds: dict[str, str]) -> Table:
    numbers = np.ascontiguousarray(
        X[:, columns] if isinstance(X, np.ndarray) else X[:, columns].toarray(), float
    )
    categories, spans = np.empty((len(numbers), 0), np.uint64), np.empty((len(numbers), 0, 2), np.int64)
    return Table(kinds, numbers, categories, spans, np.empty(0, np.uint8), {})


def _range_name(name: str, low: float, high: float, edges: np.ndarray, is_date: bool) -> str:
    """For `low` ≤ x < `high`. In a column of whole numbers, it ends at the last that it holds."""
    finite = edges[np.isfinite(edges)]

    def spelled(x: Any) -> str:
        if is_date and finite.min() >= 0 and finite.max() < DAY:  # Times of day are dates on 1970-01-01.
            return time.strftime("%H:%M", time.gmtime(x))
        if is_date:
            return time.strftime("%Y-%m-%d %H:%M", time.gmtime(x)).removesuffix(" 00:00")
        return f"{x:.0f}" if x % 1 == 0 and abs(x) < 1e15 else f"{x:.6g}"

    if np.isinf(low) and np.isinf(high):
        return f"any {name}"
    if np.isinf(low) or np.isinf(high):
        return f"{name} < {spelled(high)}" if np.isinf(low) else f"{name} >= {spelled(low)}"
    if not is_date and (edges == np.round(edges)).all():
        high = max(low, high - 1)
    if low == high:
        return f"{name}={spelled(low)}"
    return f"{name} {spelled(low)}{' to ' if is_date or low < 0 else '-'}{spelled(high)}"
