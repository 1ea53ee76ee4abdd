"""Recognises a run's input again, so that `--resume` can refuse a changed one."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from mistakebound.data.block import Block
from mistakebound.data.label_sets import LabelSets
from mistakebound.data.labels import Labels
from mistakebound.data.table import Table
from mistakebound.training.feed import Feed

# Hashing all of a huge file would take about as long as training on it.
WHOLE_FILE_BYTES = 64 << 20
WINDOWS = 1024
WINDOW_BYTES = 8 << 10


def fingerprint(feed: Feed) -> str | None:
    """The same text for the same input, wherever it lies. None for a pipe."""
    if not feed.source.can_reopen:
        return None
    if not feed.source.paths:
        return _memory_fingerprint(feed.sample)
    return hashlib.sha256("".join(map(_file_fingerprint, feed.source.paths)).encode()).hexdigest()


def _file_fingerprint(path: Path) -> str:
    """A digest of the contents, or for a large file of its size, its date and windows spread over it."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        if status.st_size <= WHOLE_FILE_BYTES:
            return hashlib.file_digest(file, "sha256").hexdigest()
        digest = hashlib.sha256(f"{status.st_size} {int(status.st_mtime)}".encode())
        for window in range(WINDOWS):
            file.seek(window * (status.st_size - WINDOW_BYTES) // (WINDOWS - 1))
            digest.update(file.read(WINDOW_BYTES))
        return digest.hexdigest()


def _arrays(value: Any) -> Iterator[np.ndarray]:
    if isinstance(value, Table):
        yield from value.columns.values()
    elif sparse.issparse(value):
        yield from (value.indptr, value.indices, value.data)
    elif isinstance(value, Labels):
        yield from (value.names, value.codes)
    elif isinstance(value, LabelSets):
        yield from (value.names, value.starts, value.codes)
    elif value is not None:
        yield value


def _memory_fingerprint(block: Block) -> str:
    digest = hashlib.sha256()
    for value in (block.rows, block.labels, block.weights):
        for array in _arrays(value):
            is_text = array.dtype.kind not in "biuf"
            digest.update(f"{array.shape} {array.tolist() if is_text else array.dtype}".encode())
            digest.update(b"" if is_text else np.ascontiguousarray(array).data)
    return digest.hexdigest()
