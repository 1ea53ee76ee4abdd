"""From raw rows to what a learner takes: a list of feature blocks, whose features follow one another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
from scipy import sparse

from mistakebound.data.block import sorted_csr, with_width
from mistakebound.data.table import Table
from mistakebound.engine.jit import lean_kernel
from mistakebound.features.block import HASH_BITS, FeatureBlock, Sample
from mistakebound.features.hashing import Hashed, packed_names
from mistakebound.features.indicators import Indicators
from mistakebound.features.matrix import WholeMatrix
from mistakebound.features.numbers import Numbers
from mistakebound.features.options import FeatureOptions
from mistakebound.features.scaling import Matrix, check_scale
from mistakebound.features.tiles import Tiles

# A table's blocks, in the order of their features.
BLOCKS: tuple[type[FeatureBlock], ...] = (Numbers, Hashed, Indicators, Tiles)
_BY_TAG = {WholeMatrix.tag: WholeMatrix} | {kind.tag: kind for kind in BLOCKS}
CHUNK_ENTRIES = 2**17  # rows are written so many entries at a time, which stay in the processor's cache

State = tuple[dict[str, Any], dict[str, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Encoding:
    """It is learnt from training rows and never changes, so any thread may use it."""

    kinds: dict[str, str]  # of a table's columns; a matrix has none
    blocks: tuple[FeatureBlock, ...]
    scale: str = "none"

    @cached_property
    def n_features(self) -> int:
        return max((block.stop for block in self.blocks), default=0)

    @cached_property
    def dtype(self) -> np.dtype:
        """Of the values in a table's rows."""
        return min((np.dtype(block.dtype) for block in self.blocks), default=np.dtype(float))

    def transform(self, rows: Matrix | Table) -> Matrix:
        """A matrix of `n_features` columns, in which what is unknown counts for nothing.

        A table's is dense if its cells and features are only numbers. Otherwise it is CSR, with no column
        twice in a row. That is all that a learner needs, so it is marked canonical without being sorted.
        """
        if isinstance(self.blocks[0], WholeMatrix):
            return self._tiled(rows) if len(self.blocks) > 1 else self.blocks[0].transform(rows)
        rows = self._in_order(rows)
        if set(self.kinds.values()) == {"number"} and all(block.fills_rows for block in self.blocks):
            return self._dense(rows)
        return sorted_csr(*self.arrays(rows), self.n_features)

    def arrays(self, rows: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values, columns and starts of CSR rows, for a table with this encoding's `kinds`."""
        if len(rows.numbers) != 1:
            return self._sparse(rows)
        room = self.room[0] + (self.room[1] and self.room[1] * int(_text_bytes(rows)[0]))
        values, columns, starts = np.empty(room, self.dtype), np.empty(room, _INT), np.zeros(2, _INT)
        self.write(rows, values, columns, starts[1:])
        end = starts.item(1)
        return values[:end], columns[:end], starts

    def write(self, rows: Table, values: np.ndarray, columns: np.ndarray, ends: np.ndarray) -> None:
        """As `FeatureBlock.write`. Nothing checks that each row has its `room` and the table its `kinds`."""
        for block in self.blocks:
            block.write(rows, values, columns, ends)

    @cached_property
    def room(self) -> tuple[int, int]:
        """The most entries that `write` needs: for a row, and for each byte of the row's text."""
        return sum(block.room[0] for block in self.blocks), sum(block.room[1] for block in self.blocks)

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

    def _in_order(self, rows: Any) -> Any:
        """Kernels find a column by its place."""
        if rows.__class__ is not Table or not self.kinds or rows.kinds is self.kinds:
            return rows
        same = rows.kinds == self.kinds and list(rows.kinds) == list(self.kinds)
        return rows if same else Table.of(rows.columns, self.kinds)

    def _with_each(self, changed: Callable[[int, int], FeatureBlock]) -> "Encoding":
        result = self
        for k, block in enumerate(self.blocks):
            if (new := changed(k, result.n_features)) is not block:
                result = replace(result, blocks=(*result.blocks[:k], new, *result.blocks[k + 1 :]))
        return result

    def _chunks(self, rows: Table) -> Iterator[tuple[slice, np.ndarray]]:
        """Runs of rows, each with where its rows' rooms start and where the last one stops."""
        rooms = np.zeros(len(rows) + 1, np.int64)
        np.cumsum(self.room[0] + self.room[1] * _text_bytes(rows), out=rooms[1:])
        start = 0
        while start < len(rows):
            stop = max(start + 1, int(rooms.searchsorted(rooms[start] + CHUNK_ENTRIES, "right")) - 1)
            yield slice(start, stop), (rooms[start : stop + 1] - rooms[start]).astype(_INT)
            start = stop

    def _tiled(self, rows: Matrix | Table) -> Matrix:
        matrix, tiles = cast(tuple[WholeMatrix, Tiles], self.blocks)
        X = matrix.unscaled(rows)
        own = sparse.csr_array(
            with_width(sparse.csr_array(matrix.transform(X)), self.n_features), dtype=self.dtype
        )
        return own + sorted_csr(*Encoding({}, (tiles,)).arrays(tiles.cells_of(X)), self.n_features)

    def _dense(self, rows: Table) -> np.ndarray:
        X = np.zeros((len(rows), self.n_features), self.dtype)
        for chunk, rooms in self._chunks(rows):
            values, columns, ends = np.empty(rooms[-1], X.dtype), np.empty(rooms[-1], _INT), rooms[:-1].copy()
            self.write(rows[chunk], values, columns, ends)
            _scatter(values, columns, rooms, ends, X[chunk])
        return X

    def _sparse(self, rows: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row is written with room to spare, and then moved up to the one before."""
        values, columns = np.empty(0, self.dtype), np.empty(0, _INT)
        starts = np.zeros(len(rows) + 1, np.int64)
        for chunk, rooms in self._chunks(rows):
            end = starts[chunk.start]
            if end + rooms[-1] > len(values):  # The rows so far tell how much all will take.
                size = int(1.25 * end * len(rows) / max(chunk.start, 1)) + max(rooms[-1], CHUNK_ENTRIES)
                values, columns = _enlarged(values[:end], size), _enlarged(columns[:end], size)
            ends = rooms[:-1].copy()
            self.write(rows[chunk], values[end:], columns[end:], ends)
            _close_up(values[end:], columns[end:], rooms, ends)
            starts[1:][chunk] = end + ends
        index = _INT if starts[-1] < 2**31 else np.int64
        return values[: starts[-1]], columns[: starts[-1]].astype(index, copy=False), starts.astype(index)


_INT = np.dtype(np.int32)


def learn_encoding(
    rows: Matrix | Table,
    *,
    scale: str | None = None,
    sampled: bool = False,
    options: FeatureOptions | None = None,
    hash_bits: int | None = None,
    codes: np.ndarray | None = None,
    seed: int = 0,
) -> Encoding:
    """Learn from training rows, which are `sampled` if more will follow. No `scale` picks one that suits."""
    options, bits = options or FeatureOptions(), hash_bits or HASH_BITS
    sample_of = partial(Sample, is_partial=sampled, options=options, hash_bits=bits, codes=codes, seed=seed)
    if not isinstance(rows, Table):
        matrix = WholeMatrix.of(rows, scale, sampled)
        if options.tiles and (
            tiles := Tiles.of_matrix(matrix.unscaled(rows), partial(sample_of, scale="none"))
        ):
            return Encoding({}, (replace(matrix, may_widen=False), tiles), matrix.scale)
        return Encoding({}, (matrix,), matrix.scale)
    check_scale(scale := scale or "standard")
    sample = sample_of(rows, scale)
    encoding = Encoding(rows.kinds, (), scale)
    for kind in BLOCKS:
        if block := kind.learn(sample, encoding.n_features):
            encoding = replace(encoding, blocks=(*encoding.blocks, block))
    return encoding


def unchanged(n_features: int, names: Sequence[str] | None = None) -> Encoding:
    """A bare estimator's encoding. If it was fitted on a DataFrame, its columns are found by `names`."""
    if names is None:
        return Encoding({}, (WholeMatrix({}, (), 0, "none", None, n_features, is_sparse=False),))
    kinds = dict.fromkeys(names, "number")
    return Encoding(kinds, (Numbers(kinds, list(kinds), 0, "none", None, np.full(n_features, np.nan)),))


merged = Encoding.merged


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


def _text_bytes(rows: Table) -> np.ndarray:
    return (rows.spans[:, :, 1] - rows.spans[:, :, 0]).sum(axis=1)


def _enlarged(array: np.ndarray, size: int) -> np.ndarray:
    larger = np.empty(size, array.dtype)
    larger[: len(array)] = array
    return larger


@lean_kernel
def _close_up(values: np.ndarray, columns: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
    at = np.uint64(0)
    for i in range(len(ends)):
        if at == starts[i]:
            at = np.uint64(ends[i])
            continue
        for entry in range(np.uint64(starts[i]), np.uint64(ends[i])):
            values[at], columns[at] = values[entry], columns[entry]
            at += np.uint64(1)
        ends[i] = at


@lean_kernel
def _scatter(
    values: np.ndarray, columns: np.ndarray, starts: np.ndarray, ends: np.ndarray, X: np.ndarray
) -> None:
    for i in range(len(ends)):
        for entry in range(np.uint64(starts[i]), np.uint64(ends[i])):
            X[i, np.uint64(columns[entry])] = values[entry]
