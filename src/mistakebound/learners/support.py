"""The rows that a voted or kernel learner keeps, each distinct row once, dense or sparse as they came."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

# Sparse rows this narrow are multiplied faster as dense ones.
_NARROW = 512


def row_key(rows: Any, i: int) -> bytes:
    """The same for equal rows, whatever their storage, type, order of entries and trailing zeros."""
    if isinstance(rows, np.ndarray):
        columns = np.flatnonzero(rows[i])
        values = rows[i, columns]
    else:
        entries = slice(rows.indptr[i], rows.indptr[i + 1])
        columns, values = rows.indices[entries], rows.data[entries]
        kept = np.flatnonzero(values)
        kept = kept[columns[kept].argsort(kind="stable")]
        columns, values = columns[kept], values[kept]
    return hashlib.sha256(columns.astype(np.int64).tobytes() + values.astype(np.float64).tobytes()).digest()


def row_keys(rows: Any) -> Iterator[bytes]:
    return (row_key(rows, i) for i in range(rows.shape[0]))


def stacked(blocks: list[Any]) -> Any:
    blocks = [block for block in blocks if block.shape[0]] or blocks[:1]
    if all(isinstance(block, np.ndarray) for block in blocks):
        return np.concatenate(blocks)
    return sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")


def widened(rows: Any, n_features: int) -> Any:
    if rows.shape[1] == n_features:
        return rows
    if isinstance(rows, np.ndarray):
        return np.pad(rows, ((0, 0), (0, n_features - rows.shape[1])))
    return sparse.csr_array((rows.data, rows.indices, rows.indptr), (rows.shape[0], n_features))


def products(left: Any, right: Any, dtype: Any) -> np.ndarray:
    """Each row of `left` times each row of `right`."""
    left, right = (_for_product(rows).astype(dtype, copy=False) for rows in (left, right))
    result = left @ right.T
    return np.ascontiguousarray(result.toarray() if sparse.issparse(result) else result)


def _for_product(rows: Any) -> Any:
    return rows.toarray() if sparse.issparse(rows) and rows.shape[1] <= _NARROW else rows


def rows_to_arrays(rows: Any) -> dict[str, np.ndarray]:
    if isinstance(rows, np.ndarray):
        return {"support": rows}
    return {
        "support_values": rows.data,
        "support_columns": rows.indices.astype(np.int64),
        "support_starts": rows.indptr.astype(np.int64),
        "support_shape": np.array(rows.shape, np.int64),
    }


def rows_from_arrays(arrays: dict[str, np.ndarray]) -> Any:
    if "support" in arrays:
        return arrays["support"]
    parts = arrays["support_values"], arrays["support_columns"], arrays["support_starts"]
    rows = sparse.csr_array(parts, tuple(arrays["support_shape"]))
    rows.check_format()
    return rows
