"""Rows in memory with their labels: raw, as every reader yields them, or encoded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from mistakebound.data.label_sets import LabelSets
from mistakebound.data.labels import Classes, Labels
from mistakebound.data.table import Table
from mistakebound.errors import InputError

_PER_ROW = ("rows", "labels", "weights", "ids")


@dataclass(frozen=True, eq=False)
class Block:
    rows: Any  # A dense array, a CSR matrix or a Table.
    labels: Any = None  # By task: `Labels`, an array of float64 or `LabelSets`.
    weights: np.ndarray | None = None
    ids: np.ndarray | None = None
    skipped: int = 0  # Bad rows that were left out.
    size: int = 0  # Bytes of input that these rows took.
    original_labels: tuple[Any, ...] = ()  # The labels that `against_rest` replaced.
    # Of live input: for the first few rows left out, the number of good rows before each, and its error.
    faults: Sequence[tuple[int, Callable[[], InputError]]] = ()
    error: InputError | None = None  # Of live input that cannot be read on after these rows.

    def __len__(self) -> int:
        return self.rows.shape[0]

    def take(self, indices: Any) -> "Block":
        fields = {name: getattr(self, name) for name in _PER_ROW}
        return replace(self, **{name: value[indices] for name, value in fields.items() if value is not None})

    def coded(self, classes: Classes) -> "Block":
        """These rows with labels whose codes are those of `classes`, which must have them all."""
        return replace(self, labels=Labels(classes.name_array, classes.encode(self.labels)))

    @property
    def y(self) -> np.ndarray:
        """Each row's code, once the rows are `coded`."""
        return Labels.of(self.labels).codes

    @property
    def n_classes(self) -> int:
        return len(Labels.of(self.labels).names)

    def uses_index_zero(self) -> bool:
        return sparse.issparse(self.rows) and bool(self.rows.indices.min(initial=1) == 0)

    def against_rest(self, positive: Sequence[Any]) -> "Block":
        """These rows labelled 1 if their label is `positive`, and else -1. Unchanged if none is named."""
        if not positive or self.labels is None:
            return self
        original = tuple(self.labels.counts())
        return replace(self, labels=self.labels.against_rest(positive), original_labels=original)


def concatenate(blocks: Sequence[Block]) -> Block:
    """The rows of all `blocks`, as wide as the widest."""
    if len(blocks) == 1:
        return blocks[0]
    return Block(
        **{name: _join([getattr(block, name) for block in blocks]) for name in _PER_ROW},
        skipped=sum(block.skipped for block in blocks),
        size=sum(block.size for block in blocks),
        original_labels=tuple(dict.fromkeys(label for block in blocks for label in block.original_labels)),
    )


def _join(pieces: list[Any]) -> Any:
    first = pieces[0]
    if first is None:
        return None
    if isinstance(first, Labels | LabelSets | Table):
        return first.joined(pieces)
    if sparse.issparse(first):
        width = max(piece.shape[1] for piece in pieces)
        return sparse.vstack([with_width(piece, width) for piece in pieces], format="csr")
    return np.concatenate(pieces)


def with_width(rows: Any, width: int) -> Any:
    """CSR `rows` padded with empty columns, without a copy, or cut to their first `width`."""
    if rows.shape[1] >= width:
        return rows if rows.shape[1] == width else rows[:, :width]
    return sorted_csr(rows.data, rows.indices, rows.indptr, width, rows.has_canonical_format)


def sorted_csr(
    values: np.ndarray, indices: np.ndarray, starts: np.ndarray, width: int, canonical: bool = True
) -> sparse.csr_matrix:
    """A CSR matrix marked as having no column twice in a row, which spares SciPy a pass to find out."""
    rows = sparse.csr_matrix((values, indices, starts), shape=(len(starts) - 1, width))
    rows.has_canonical_format = canonical
    return rows
