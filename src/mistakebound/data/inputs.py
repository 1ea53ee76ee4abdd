"""From what the user gave to the readers of it."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from mistakebound.data.arrays import MemoryReader, as_matrix, with_targets
from mistakebound.data.block import Block
from mistakebound.data.files import BOM, File
from mistakebound.data.formats import detect_format
from mistakebound.data.idx import IdxReader
from mistakebound.data.libsvm import LibsvmReader, libsvm_task
from mistakebound.data.options import ReadOptions, Request, Schema
from mistakebound.data.reader import Reader
from mistakebound.data.tables.reader import open_tables, read_frame
from mistakebound.data.targets import given_targets
from mistakebound.errors import InputError

_TITLES = {"libsvm": "a LIBSVM file", "idx": "an IDX file", "table": "a table", "array": "an array"}
_FLAGS = {
    "table": ("header", "target", "weight", "id", "kinds", "drop", "decimal", "day_first"),
    "idx": ("labels",),
}
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
_BLANK = re.compile(rb"(" + BOM + rb")?\s*")


@dataclass(frozen=True)
class Inputs:
    name: str
    readers: Sequence[Reader]
    schema: Schema
    size: int | None
    paths: list[Path] = field(default_factory=list)
    repeatable: bool = True
    in_memory: bool = False
    prompt: bool = False  # Whether a pipe's rows come as they arrive.


def open_inputs(data: Any, request: Request) -> Inputs:
    if callable(data):  # The caller has a reader of its own, which depends on the request.
        data = data(request)
    if isinstance(data, Inputs):
        _check_fit(data.name, data.schema.format, request)
        return data
    if isinstance(data, list | tuple) and not data:
        raise InputError("No input was given.")
    if paths := paths_in(data):
        return _open_files(paths, request)
    return _open_memory(*data if isinstance(data, tuple) else [data], request=request)


def labelled(data: Any, y: Any, sample_weight: Any = None) -> Any:
    """The arguments of `train` or `evaluate`, as `open_source` takes them."""
    if y is None and sample_weight is None:
        return data
    if isinstance(y, str):
        raise InputError(f"y takes a label for each row. To name the label column, give target={y!r}.")
    if paths := paths_in(data):
        if not isinstance(data, list) or y is None or len(y) != len(paths):
            raise InputError("A file holds its own labels and weights. Name them with target and weight.")
        data = np.array(data, object)  # With a label each, these are texts.
    return data, y, sample_weight


def paths_in(data: Any) -> list[Any]:
    """The files and folders that `data` names, or none if it holds the rows itself."""
    items = data if isinstance(data, list | tuple) else [data]
    return list(items) if all(isinstance(item, str | os.PathLike) for item in items) else []


def _files_under(path: Any) -> list[Any]:
    """A folder's files, but for the hidden ones and such markers as `_SUCCESS`."""
    if str(path) == "-" or not Path(path).is_dir():
        return [path]
    if log := next((log for name in _TABLE_LOGS for log in Path(path).rglob(name)), None):
        raise InputError(
            f"{log.parent} is a {_TABLE_LOGS[log.name]} table, whose files include rows that were removed. "
            "Read it with its own library, and give the result in Python or save it as Parquet."
        )
    found = (file for file in sorted(Path(path).rglob("*")) if file.is_file())
    files = [
        file
        for file in found
        if not any(part[0] in "._" and "=" not in part for part in file.relative_to(path).parts)
    ]
    if not files:
        raise InputError(f"The folder {path} holds no files.")
    return files


def _open_files(given: list[Any], request: Request) -> Inputs:
    options, schema = request.options, request.schema
    # What is learnt from a pipe must not depend on how its bytes arrive, unless it is learnt row by row.
    prompt = (1 if schema else 2) if request.live or (schema and not request.labelled) else 0
    files = [
        File(path, options.encoding, prompt, options.sheet) for each in given for path in _files_under(each)
    ]
    more = f" and {len(given) - 1} more" if len(given) > 1 else ""
    name = files[0].name if len(files) == 1 else f"{given[0]}{more}"
    paths = [file.path for file in files if file.path]
    sizes = [file.size for file in files if file.size is not None]
    if options.sheet is not None and not schema and not any(file.is_workbook for file in files):
        raise InputError(f"--sheet is for a workbook, whose name ends in .xlsx, but {name} is none.")
    if sum(file.path is None for file in files) > 1:
        raise InputError("Standard input can be named only once.")
    size, repeatable = sum(sizes) if len(sizes) == len(files) else None, all(f.repeatable for f in files)
    formats = {
        file: options.format or detect_format(file, request)
        for file in files
        if not _BLANK.fullmatch(file.head)
    }
    if not formats:
        return Inputs(name, [], schema or Schema(), size, paths, repeatable)

    first, family = next(iter(formats)), _family(next(iter(formats.values())))
    for file, format in formats.items():
        if _family(format) != family:
            raise InputError(
                f"{first.name} is {_TITLES[family]}, but {file.name} is {_TITLES[_family(format)]}."
            )
    _check_fit(name, family, request)
    readers: list[Any]
    if family == "libsvm":
        readers, found = _libsvm_readers(list(formats), request)
    elif family == "idx":
        readers, found = _idx_readers(list(formats), options, request.labelled)
        paths += [reader.labels_path for reader in readers if reader.labels_path]
    else:
        readers, found = open_tables(formats, request)
    return Inputs(name, readers, found, size, paths, repeatable, prompt=any(file.prompt for file in files))


def _family(format: str) -> str:
    return format if format in ("libsvm", "idx") else "table"


def _check_fit(name: str, family: str, request: Request) -> None:
    """Refuse an option, or a model, that is meant for another kind of input."""
    options, schema = request.options, request.schema
    if schema and schema.format in ("table", "libsvm") and family not in (schema.format, "array"):
        raise InputError(f"{name} is {_TITLES[family]}, but the training input was {_TITLES[schema.format]}.")
    if options.hash_bits and family not in ("table", "libsvm"):
        raise InputError(f"--hash-bits is for a LIBSVM file or a table, but {name} is {_TITLES[family]}.")
    for owner, names in _FLAGS.items():
        given = [option for option in names if getattr(options, option) not in (None, (), [], {})]
        if given and owner != family:
            flag = "--" + given[0].replace("_", "-").replace("kinds", "kind")
            raise InputError(f"{flag} is for {_TITLES[owner]}, but {name} is {_TITLES[family]}.")


def _libsvm_readers(files: list[File], request: Request) -> tuple[list[LibsvmReader], Schema]:
    options, schema = request.options, request.schema
    bits = schema.hash_bits if schema else options.hash_bits
    from_one = bool(schema and schema.first_index)
    task = libsvm_task(files, options) if request.labelled or options.task else "classify"
    readers = [
        LibsvmReader(
            file, request.labelled, options.skip_bad, bits, request.live, task, warn_of_zero=from_one
        )
        for file in files
    ]
    if schema and schema.format != "libsvm":
        first = options.first_index
        first = _first_index(readers, math.prod(schema.shape)) if first is None else first
        readers = [replace(reader, shift=first) for reader in readers]
    return readers, Schema(format="libsvm", task=task, hash_bits=bits)


def _first_index(readers: list[LibsvmReader], width: int) -> int:
    """A model of arrays has no record of this. Index 0 settles it, or else the index of its last column."""
    if any(reader.starts_at_zero() for reader in readers):
        return 0
    for reader in readers:
        blocks = (job() for job in reader.stream()) if reader.file.repeatable else [reader.first_rows()]
        for block in blocks:
            if block.uses_index_zero() or block.rows.shape[1] > width:
                return int(not block.uses_index_zero())
    raise InputError(
        f"The model was trained on a matrix, and {readers[0].file.name} uses neither index 0 nor {width}, "
        "so it is not clear where its indices start.\n"
        "Give --first-index 1, as is usual in LIBSVM, or --first-index 0, as scikit-learn writes. "
        "In Python, give the matrix from load_libsvm(path, n_features, zero_based)."
    )


def _idx_readers(files: list[File], options: ReadOptions, labelled: bool) -> tuple[list[IdxReader], Schema]:
    if options.labels and len(files) > 1:
        raise InputError("--labels serves one IDX file. Give several MNIST-style names instead.")
    readers = [IdxReader(files[0], options, labelled)]
    readers += [IdxReader(file, replace(options, task=readers[0].task), labelled) for file in files[1:]]
    for file, reader in zip(files, readers, strict=True):
        if reader.shape != readers[0].shape:
            raise InputError(
                f"{file.name} has images of shape {reader.shape}, but {files[0].name} of {readers[0].shape}."
            )
    return readers, Schema(format="idx", task=readers[0].task, shape=readers[0].shape)


def _is_table(X: Any) -> bool:
    """A DataFrame, a dict of columns, a list of dicts, or one column of text."""
    if sparse.issparse(X):  # A DOK matrix is a dict too.
        return False
    if isinstance(X, list):
        return bool(X) and isinstance(X[0], dict)
    if getattr(X, "ndim", 0) == 1:
        return X.dtype.kind in "OU"
    # The type is asked first, as a LazyFrame warns when it is asked for its columns.
    has_columns = hasattr(type(X), "columns") or hasattr(X, "columns")
    return has_columns or isinstance(X, dict) or hasattr(X, "__arrow_c_stream__")


def _open_memory(X: Any, y: Any = None, weights: Any = None, *more: Any, request: Request) -> Inputs:
    schema, labelled = request.schema, request.labelled
    if more:
        raise InputError("A tuple must be (X, y) or (X, y, weights). Give rows as a list or an array.")
    targets, task, separator = None, "", None
    if labelled and y is not None:
        targets, task, separator = given_targets(y, request.options, request.live)
    if schema.format == "table" if schema else _is_table(X):
        name = "the table"
        _check_fit(name, "table", request)
        block, found = read_frame(X, targets, weights, request)
    else:
        name = "X"
        _check_fit(name, "array", request)
        block = Block(as_matrix(X))
        found = Schema(shape=block.rows.shape[1:])
        if schema and schema.first_index:  # `load_libsvm` leaves out the empty column 0.
            rows = sparse.csr_matrix(block.rows)
            block = Block(sparse.hstack([sparse.csr_matrix((len(block), 1)), rows], format="csr"))
        if labelled and y is None:
            raise InputError("The rows have no labels. Give them as (X, y).")
        block = with_targets(block, targets, weights)
    if task:
        found = replace(found, task=task, label_separator=separator)
    reader = MemoryReader(block)
    return Inputs(name, [reader], found, reader.size, in_memory=True)
