"""From raw rows to what a learner takes: a list of feature blocks, whose features follow one another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from mistakebound.data.block import sorted_csr, with_width
from mistakebound.data.table import Table
from mistakebound.engine.tiled import TiledMatrix
from mistakebound.features.block import HASH_BITS, FeatureBlock, Sample
from mistakebound.features.dates import Dates
from mistakebound.features.hashing import Hashed, packed_names
from mistakebound.features.indicators import Indicators
from mistakebound.features.matrix import WholeMatrix
from mistakebound.features.numbers import Numbers
from mistakebound.features.options import FeatureOptions
from mistakebound.features.running.block import Running
from mistakebound.features.scaling import Matrix, check_scale
from mistakebound.features.tiles import Tiles, no_tiles_after
from mistakebound.features.weighted_text import CharacterNgrams, WeightedWords
from mistakebound.features.writer import Writer
from mistakebound.learners.rows import without_repeats

if TYPE_CHECKING:
    from mistakebound.features.onnx_graph import Graph

# A table's blocks, in the order of their features.
BLOCKS: tuple[type[FeatureBlock], ...] = (
    Numbers,
    Hashed,
    WeightedWords,
    CharacterNgrams,
    Dates,
    Indicators,
    Tiles,
)
_UNSAMPLED: tuple[type[FeatureBlock], ...] = (WholeMatrix, Running)
_BY_TAG = {kind.tag: kind for kind in BLOCKS + _UNSAMPLED}

State = tuple[dict[str, Any], dict[str, np.ndarray]]


class _BesideTiles(Writer):
    dtype = np.dtype(Tiles.dtype)


@dataclass(frozen=True, eq=False)
class Encoding(Writer):
    """It is learnt from training rows and never changes, so any thread may use it."""

    scale: str = "none"

    @cached_property
    def n_features(self) -> int:
        return max((block.stop for block in self.blocks), default=0)

    def transform(self, rows: Matrix | Table) -> Matrix:
        """A matrix of `n_features` columns, in which what is unknown counts for nothing.

        A table's is dense if its cells and features are only numbers. Otherwise it is CSR, with no column
        twice in a row. That is all that a learner needs, so it is marked canonical without being sorted.
        """
        if isinstance(self.blocks[0], WholeMatrix):
            return self.as_tiled(rows).tocsr() if len(self.blocks) > 1 else self.blocks[0].transform(rows)
        if isinstance(self.blocks[0], Running):
            return self.blocks[0].transform(rows)
        rows = self._in_order(rows)
        if set(self.kinds.values()) == {"number"} and all(block.fills_rows for block in self.blocks):
            return self.dense(rows, self.n_features)
        return sorted_csr(*self.arrays(rows), self.n_features)

    def compact(self, rows: Matrix | Table) -> Matrix:
        """As `transform`, but only for a learner. With tiles it is a `TiledMatrix`: quicker, and smaller."""
        return self.as_tiled(rows) if isinstance(self.blocks[-1], Tiles) else self.transform(rows)

    def as_tiled(self, rows: Matrix | Table) -> TiledMatrix:
        """In float32, even if there are no tiles. Then it needs no kernels but those that tiles do."""
        others = tuple(block for block in self.blocks if not isinstance(block, Tiles))
        tiles = self.blocks[-1]
        if isinstance(matrix := others[0], WholeMatrix):
            X = matrix.unscaled(rows)
            plain = with_width(without_repeats(sparse.csr_array(matrix.transform(X))), self.n_features)
            plain, cells = plain.astype(Tiles.dtype), tiles.cells_of(X) if isinstance(tiles, Tiles) else X
        else:
            cells = self._in_order(rows)
            plain = sorted_csr(*_BesideTiles(self.kinds, others).arrays(cells), self.n_features)
        return tiles.after(plain, cells) if isinstance(tiles, Tiles) else no_tiles_after(plain)

    def extended(self, rows: Matrix | Table) -> "Encoding":
        """With the features that these training rows are the first to use. The others stay in place."""
        rows = self._in_order(rows)
        return self._with_each(lambda k, free: self.blocks[k].extended(rows, free))

    def merged(self, other: "Encoding") -> "Encoding":
        """Two extensions of one encoding as one."""
        return self._with_each(lambda k, free: self.blocks[k].merged(other.blocks[k], free))

    def misfits(self, rows: Matrix | Table) -> list[tuple[str, str]]:
        """The columns that seem to be written otherwise than in training, and the sign of it."""
        rows = self._in_order(rows)
        return [misfit for block in self.blocks for misfit in block.misfits(rows)]

    def feature_name(self, index: int) -> str:
        return next(name for block in self.blocks if (name := block.name(index)) is not None)

    def describe(self) -> dict[str, str]:
        """How each column is read, in words."""
        phrases = {name: [kind] for name, kind in self.kinds.items()}
        for block in self.blocks:
            for name, phrase in block.describe().items():
                phrases.setdefault(name, []).append(phrase)
        return {name: ", ".join(filter(None, parts)) for name, parts in phrases.items()}

    def onnx_terms(self, graph: "Graph", weights: np.ndarray, first: int, dtype: type) -> list[str]:
        """Declare the inputs, and give what they add to the scores. A matrix's starts at column `first`."""
        for name, kind in self.kinds.items():
            graph.input(name, float if kind in ("number", "date") else object)
        if not self.kinds:
            X = graph.cast(graph.input("X", dtype, self.blocks[0].stop - first), float)
            graph.matrix = graph.apply("Pad", X, np.array([0, first, 0, 0]))
        return [term for block in self.blocks for term in block.onnx_terms(graph, weights)]

    def _in_order(self, rows: Any) -> Any:
        """Kernels find a column by its place."""
        if rows.__class__ is not Table or not self.kinds or rows.kinds is self.kinds:
            return rows
        if isinstance(self.blocks[0], Running):  # It finds them by name.
            return rows
        same = rows.kinds == self.kinds and list(rows.kinds) == list(self.kinds)
        return rows if same else rows.with_columns(self.kinds)

    def _with_each(self, changed: Callable[[int, int], FeatureBlock]) -> "Encoding":
        result = self
        for k, block in enumerate(self.blocks):
            if (new := changed(k, result.n_features)) is not block:
                result = replace(result, blocks=(*result.blocks[:k], new, *result.blocks[k + 1 :]))
        if result is self:
            return self
        unnamed = np.concatenate([block.unnamed for block in result.blocks])
        return replace(result, blocks=tuple(block.without_names(unnamed) for block in result.blocks))


def learn_encoding(
    rows: Matrix | Table,
    *,
    scale: str | None = None,
    sampled: bool = False,
    options: FeatureOptions | None = None,
    hash_bits: int | None = None,
    codes: np.ndarray | None = None,
    targets: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    hides_held_out: bool = False,
    seed: int = 0,
    named: bool = True,
) -> Encoding:
    """Learn from training rows, which are `sampled` if more will follow. No `scale` picks one that suits.

    `codes` are small whole numbers: classes, or strata of the numbers in `targets`.
    """
    options, bits = options or FeatureOptions(), hash_bits or HASH_BITS
    sample_of = partial(
        Sample,
        is_partial=sampled,
        options=options,
        hash_bits=bits,
        codes=codes,
        targets=targets,
        seed=seed,
        named=named,
        weights=weights,
        hides_held_out=hides_held_out,
    )
    if not isinstance(rows, Table):
        matrix = WholeMatrix.of(rows, scale, sampled)
        if options.tiles and (
            tiles := Tiles.of_matrix(matrix.unscaled(rows), partial(sample_of, scale="none"))
        ):
            return Encoding({}, (replace(matrix.beside_tiles(), may_widen=False), tiles), matrix.scale)
        return Encoding({}, (matrix,), matrix.scale)
    check_scale(scale := scale or "standard")
    sample = sample_of(rows, scale)
    encoding = Encoding(rows.kinds, (), scale)
    for kind in BLOCKS:
        if block := kind.learn(sample, encoding.n_features):
            encoding = replace(encoding, blocks=(*encoding.blocks, block))
    return encoding


def unchanged(n_features: int, names: Sequence[str] | None = None, *, is_sparse: bool = False) -> Encoding:
    """A bare estimator's encoding. If it was fitted on a DataFrame, its columns are found by `names`."""
    if names is None:
        return Encoding({}, (WholeMatrix({}, (), 0, "none", None, n_features, is_sparse),))
    kinds = dict.fromkeys(names, "number")
    return Encoding(kinds, (Numbers(kinds, list(kinds), 0, "none", None, np.full(n_features, np.nan)),))


def export_encoding(encoding: Encoding) -> State:
    """What JSON can hold, and the arrays, whose names start with their block's number."""
    blocks = []
    arrays: dict[str, np.ndarray] = {}
    for number, block in enumerate(encoding.blocks):
        saved = block.saved()
        own = {name: saved.pop(name) for name in list(saved) if isinstance(saved[name], np.ndarray)}
        arrays |= {f"{number}.{name}": array for name, array in own.items()}
        blocks.append({"block": block.tag, **saved})
    return {"scale": encoding.scale, "kinds": encoding.kinds, "blocks": blocks}, arrays


def import_encoding(state: dict[str, Any], arrays: dict[str, np.ndarray]) -> Encoding:
    kinds = state.get("kinds", {})
    if "blocks" in state:
        saved = [dict(block) for block in state["blocks"]]
        for name, array in arrays.items():
            number, field = name.split(".")
            saved[int(number)][field] = array
    else:
        saved = _format_1(state, arrays)
    blocks = tuple(_BY_TAG[block.pop("block")].restored(kinds, block) for block in saved)
    if min(block.first for block in blocks) < 0:
        raise ValueError("a block's features are out of range")
    if isinstance(blocks[0], Running):  # In format 2, its dates followed as a block of their own.
        kinds, blocks = blocks[0].kinds, blocks[:1]
    return Encoding(kinds, blocks, state["scale"])


def _format_1(state: dict[str, Any], arrays: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    """The blocks of a file that had one fixed layout."""
    scaled = {key: state[key] for key in ("scale", "typical") if key in state} | arrays | {"first": 0}
    if state["rows"] != "table":
        shape = {"width": state["n_features"], "is_sparse": state["rows"] == "sparse"}
        return [{"block": "matrix", "columns": [], **scaled, **shape}]
    numbers = [name for name, kind in state["kinds"].items() if kind == "number"]
    blocks, first, hashed = [{"block": "numbers", "columns": numbers, **scaled}], len(numbers), []
    if hashing := state["hashing"]:
        hashed, names = list(hashing["kinds"]), {int(at): name for at, name in hashing["names"].items()}
        own = {"bits": hashing["bits"], "format_1_words": True, **packed_names(names)}
        blocks.append({"block": "hashed", "columns": hashed, "first": first, **own})
        first += 1 << hashing["bits"]
    known: dict[str, dict[str, int]] = {name: {} for name in state["kinds"] if name not in hashed}
    for feature, (name, value) in enumerate(state["indicators"], first):
        known[name][value] = feature
    blocks.append({"block": "indicators", "columns": list(known), "first": first, "known": known})
    return [block for block in blocks if block["columns"]]
