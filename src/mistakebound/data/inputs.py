"""From what the user gave to the readers of it."""

import logging
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from scipy import sparse

from mistakebound.data.arrays import MemoryReader, annotated, as_matrix
from mistakebound.data.block import Block
from mistakebound.data.files import BOM, File
from mistakebound.data.formats import detect_format
from mistakebound.data.idx import IdxReader
from mistakebound.data.libsvm import LibsvmReader
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.reader import Reader
from mistakebound.errors import InputError

_TITLES = {"libsvm": "a LIBSVM file", "idx": "an IDX file", "table": "a table", "array": "an array"}
_FLAGS = {
    "table": ("header", "target", "weight", "id", "kinds", "drop", "decimal"),
    "libsvm": ("hash_bits",),
    "idx": ("labels",),
}


@dataclass(frozen=True)
class Inputs:
    name: str
    readers: Sequence[Reader]
    schema: Schema
    size: int | None
    paths: list[Path] = field(default_factory=list)
    repeatable: bool = True
    in_memory: bool = False


def open_inputs(data: Any, options: ReadOptions, schema: Schema | None, labelled: bool) -> Inputs:
    if isinstance(data, Inputs):  # The caller has a reader of its own.
        _check_fit(data.name, data.schema.format, options, schema)
        return data
    if isinstance(data, list | tuple) and not data:
        raise InputError("No input was given.")
    if paths := paths_in(data):
        return _open_files([File(path, options.encoding) for path in paths], options, schema, labelled)
    return _open_memory(
        *data if isinstance(data, tuple) else [data], options=options, schema=schema, labelled=labelled
    )


def paths_in(data: Any) -> list[Any]:
    """The files that `data` names, or none if it holds the rows itself."""
    items = data if isinstance(data, list | tuple) else [data]
    return list(items) if all(isinstance(item, str | os.PathLike) for item in items) else []


def _open_files(files: list[File], options: ReadOptions, schema: Schema | None, labelled: bool) -> Inputs:
    name = files[0].name + (f" and {len(files) - 1} more" if len(files) > 1 else "")
    paths = [file.path for file in files if file.path]
    sizes = [file.size for file in files if file.size is not None]
    if sum(file.path is None for file in files) > 1:
        raise InputError("Standard input can be named only once.")
    size, repeatable = sum(sizes) if len(sizes) == len(files) else None, all(f.repeatable for f in files)
    formats = {
        file: options.format or detect_format(file, schema)
        for file in files
        if file.head.removeprefix(BOM).strip()
    }
    if not formats:
        return Inputs(name, [], schema or Schema(), size, paths, repeatable)

    first, family = next(iter(formats)), _family(next(iter(formats.values())))
    for file, format in formats.items():
        if _family(format) != family:
            raise InputError(
                f"{first.name} is {_TITLES[family]}, but {file.name} is {_TITLES[_family(format)]}."
            )
    _check_fit(name, family, options, schema)
    readers: list[Any]
    if family == "libsvm":
        readers, found = _libsvm_readers(list(formats), options, schema, labelled)
    elif family == "idx":
        readers, found = _idx_readers(list(formats), options, labelled)
        paths += [reader.labels_path for reader in readers if reader.labels_path]
    else:
        from mistakebound.data.tables.opening import open_tables  # Only tables wait for DuckDB to load.

        readers, found = open_tables(formats, options, schema, labelled)
    return Inputs(name, readers, found, size, paths, repeatable)


def _family(format: str) -> str:
    return format if format in ("libsvm", "idx") else "table"


def _check_fit(name: str, family: str, options: ReadOptions, schema: Schema | None) -> None:
    """Refuse an option, or a model, that is meant for another kind of input."""
    if schema and schema.format in ("table", "libsvm") and family not in (schema.format, "array"):
        raise InputError(f"{name} is {_TITLES[family]}, but the training input was {_TITLES[schema.format]}.")
    for owner, names in _FLAGS.items():
        given = [option for option in names if getattr(options, option) not in (None, (), [], {})]
        if given and owner != family:
            flag = "--" + given[0].replace("_", "-").replace("kinds", "kind")
            raise InputError(f"{flag} is for {_TITLES[owner]}, but {name} is {_TITLES[family]}.")


def _libsvm_readers(
    files: list[File], options: ReadOptions, schema: Schema | None, labelled: bool
) -> tuple[list[LibsvmReader], Schema]:
    bits = schema.hash_bits if schema else options.hash_bits
    readers = [LibsvmReader(file, labelled, options.skip_bad, bits) for file in files]
    if schema and schema.format != "libsvm" and _counts_from_one(readers, math.prod(schema.shape)):
        readers = [replace(reader, shift=1) for reader in readers]
    return readers, Schema(format="libsvm", hash_bits=bits)


def _counts_from_one(readers: list[LibsvmReader], width: int) -> bool:
    """A model of arrays has no record of this. Index 0 settles it, or else an index past its last column."""
    if any(reader.starts_at_zero() for reader in readers):
        return False
    for job in (job for reader in readers if reader.file.repeatable for job in reader.stream()):
        if (block := job()).uses_index_zero() or block.rows.shape[1] > width:
            return not block.uses_index_zero()
    logging.getLogger(__name__).warning(
        "The model was trained on arrays, so the indices of %s are taken to count from 1. "
        "If they count from 0, put 0:0 on its first line.",
        readers[0].file.name,
    )
    return True


def _idx_readers(files: list[File], options: ReadOptions, labelled: bool) -> tuple[list[IdxReader], Schema]:
    if options.labels and len(files) > 1:
        raise InputError("--labels serves one IDX file. Give several MNIST-style names instead.")
    readers = [IdxReader(file, options.labels, labelled) for file in files]
    for file, reader in zip(files, readers, strict=True):
        if reader.shape != readers[0].shape:
            raise InputError(
                f"{file.name} has images of shape {reader.shape}, but {files[0].name} of {readers[0].shape}."
            )
    return readers, Schema(format="idx", shape=readers[0].shape)


def _is_table(X: Any) -> bool:
    """A DataFrame, a dict of columns, a list of dicts, or one column of text."""
    if isinstance(X, list):
        return isinstance(X[0], dict)
    return (
        hasattr(X, "columns") or isinstance(X, dict) or (getattr(X, "ndim", 0) == 1 and X.dtype.kind in "OU")
    )


def _open_memory(
    X: Any,
    y: Any = None,
    weights: Any = None,
    *more: Any,
    options: ReadOptions,
    schema: Schema | None,
    labelled: bool,
) -> Inputs:
    if more:
        raise InputError("A tuple must be (X, y) or (X, y, weights). Give rows as a list or an array.")
    y = y if labelled else None
    if schema.format == "table" if schema else _is_table(X):
        from mistakebound.data.tables.opening import read_frame

        name = "the table"
        _check_fit(name, "table", options, schema)
        block, found = read_frame(X, y, weights, options, schema, labelled)
    else:
        name = "X"
        _check_fit(name, "array", options, schema)
        block = Block(as_matrix(X))
        found = Schema(shape=block.rows.shape[1:])
        if schema and schema.first_index:  # `load_libsvm` leaves out the empty column 0.
            rows = sparse.csr_matrix(block.rows)
            block = Block(sparse.hstack([sparse.csr_matrix((len(block), 1)), rows], format="csr"))
        if labelled and y is None:
            raise InputError("The rows have no labels. Give them as (X, y).")
        block = annotated(block, y, weights)
    reader = MemoryReader(block)
    return Inputs(name, [reader], found, reader.size, in_memory=True)
