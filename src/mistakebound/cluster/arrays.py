"""Dask arrays as training input. Their chunks are computed on the cluster and stay there."""

from dataclasses import dataclass, replace
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client

from mistakebound.cluster.shards import Rows
from mistakebound.data.arrays import annotated, as_matrix
from mistakebound.data.block import Block, concatenate
from mistakebound.data.inputs import Inputs
from mistakebound.data.options import Request, Schema
from mistakebound.data.reader import Ranges, Reader, Spans, even_spans
from mistakebound.data.targets import given_targets
from mistakebound.errors import InputError

TELLING_ROWS = 100_000  # from which the task is told


@dataclass(frozen=True)
class ChunkReader(Reader):
    """The client reads only its sample through this."""

    arrays: list[da.Array]  # the rows, their labels and any weights, cut into chunks at the same rows
    client: Client
    task: str = "classify"

    def inputs(self, request: Request) -> Inputs:
        X, y = self.arrays[:2]
        if (task := request.options.task) is None:
            some = self.client.gather(self.client.compute(y[:: 1 + len(y) // TELLING_ROWS]))
            _, task, _ = given_targets(some, request.options)
        return Inputs("X", [replace(self, task=task)], Schema(task=task, shape=X.shape[1:]), int(X.nbytes))

    def spans(self, size: int) -> Spans:
        X = self.arrays[0]
        return even_spans(len(X), X.nbytes / max(len(X), 1), size)

    def read(self, ranges: Ranges) -> Block:
        pieces = [
            dask.delayed(_block)(self.task, *(array[start:stop] for array in self.arrays))
            for start, stop in ranges
        ]
        return concatenate(self.client.gather(self.client.compute(pieces)))

    def split(self, count: int, schema: Schema) -> list[Any]:
        """`count` delayed shards, each of whole chunks if there are enough."""
        arrays, n_rows = self.arrays, len(self.arrays[0])
        if arrays[0].numblocks[0] < count:
            sizes = np.diff(np.arange(count + 1) * n_rows // count).tolist()
            arrays = [array.rechunk({0: tuple(sizes)}) for array in arrays]
        blocks = [
            dask.delayed(_block)(schema.task, *chunks)
            for chunks in zip(*(array.to_delayed().ravel() for array in arrays), strict=True)
        ]
        return [dask.delayed(_shard)(blocks[first::count], schema.positive) for first in range(count)]


def is_chunked(data: Any) -> bool:
    return isinstance(data[0] if isinstance(data, tuple) and data else data, da.Array)


def open_chunks(data: Any, client: Client) -> ChunkReader:
    X, *beside = data if isinstance(data, tuple) else [data]
    if not beside or beside[0] is None:
        raise InputError("The rows have no labels. Give them as y.")
    if X.ndim != 2:
        raise InputError(f"X must have one row per example and two dimensions, not the shape {X.shape}.")
    beside = [da.asarray(values) for values in beside if values is not None]
    if any(np.isnan(array.shape).any() for array in (X, *beside)):
        raise InputError("A Dask array has chunks of unknown size. Call its compute_chunk_sizes() first.")
    for values, what in zip(beside, ("labels", "weights"), strict=False):
        if values.shape not in ((len(X),), (len(X), 1)):
            raise InputError(f"There are {len(X):,} rows, but the {what} have the shape {values.shape}.")
    arrays = [X.rechunk({1: -1}), *(values.ravel().rechunk((X.chunks[0],)) for values in beside)]
    return ChunkReader(arrays, client)


def _block(task: str, X: Any, y: np.ndarray, weights: np.ndarray | None = None) -> Block:
    return annotated(Block(as_matrix(X), size=len(y) * X.shape[1] * X.dtype.itemsize), y, weights, task)


def _shard(blocks: list[Block], positive: tuple[Any, ...]) -> Rows:
    return Rows(concatenate(blocks).against_rest(positive))
