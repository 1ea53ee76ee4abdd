"""Arrays that are already in memory."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from mistakebound.data.block import Block, concatenate
from mistakebound.data.options import ReadOptions
from mistakebound.data.reader import Ranges, Reader, Spans, even_spans
from mistakebound.data.targets import Targets, given_targets
from mistakebound.errors import InputError


def as_matrix(X: Any) -> Any:
    """`X` as CSR or as a dense array of numbers, copied only if it is neither."""
    if not sparse.issparse(X):
        try:
            X = np.asarray(X)
            if X.dtype.kind not in "biuf":
                X = X.astype(np.float64, casting="safe" if X.dtype.kind == "c" else "unsafe")
        except (TypeError, ValueError) as error:
            raise InputError(f"X is not an array of numbers ({error}). Give text in a DataFrame.") from None
    if X.shape[-1:] == (0,) and not sparse.issparse(X):
        raise InputError(f"X has no {'rows' if X.ndim == 1 else 'columns'}.")
    if X.ndim != 2:
        raise InputError(f"X must have one row per example and two dimensions, not the shape {X.shape}.")
    return X.tocsr() if sparse.issparse(X) else X


def annotated(block: Block, y: Any = None, weights: Any = None, task: str = "classify") -> Block:
    """`block` with the targets and weights that were given beside its rows."""
    return with_targets(block, None if y is None else given_targets(y, ReadOptions(task=task))[0], weights)


def with_targets(block: Block, targets: Targets | None, weights: Any = None) -> Block:
    if targets is not None:
        if len(targets) != len(block):
            raise InputError(f"There are {len(block):,} rows, but {len(targets):,} labels.")
        block = replace(block, labels=targets)
    if weights is not None:
        weights = _one_per_row(weights, len(block), "weights").astype(np.float64)
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError("Every weight must be a finite number, 0 or more.")
        block = replace(block, weights=weights)
    return block


def _one_per_row(values: Any, rows: int, what: str) -> np.ndarray:
    values = np.asarray(values)
    if values.shape not in ((rows,), (rows, 1)):
        raise InputError(f"There are {rows:,} rows, but the {what} have the shape {values.shape}.")
    return values.ravel()


@dataclass(frozen=True)
class MemoryReader(Reader):
    block: Block

    @property
    def size(self) -> int:
        rows = self.block.rows
        if sparse.issparse(rows):
            return rows.data.nbytes + rows.indices.nbytes
        return getattr(rows, "nbytes", 8 * rows.shape[0] * rows.shape[1])

    def spans(self, size: int) -> Spans:
        return even_spans(len(self.block), self.size / max(len(self.block), 1), size)

    def read(self, ranges: Ranges) -> Block:
        return concatenate([self._slice(start, stop) for start, stop in ranges])

    def _slice(self, start: int, stop: int) -> Block:
        share = (stop - start) / len(self.block)
        block = self.block if share == 1 else self.block.take(slice(start, stop))
        return replace(block, size=round(self.size * share), skipped=0 if start else block.skipped)
