"""The folds of a cross-validation: the files of a folder, or a split of the training rows."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from mistakebound.data.block import Block, concatenate
from mistakebound.data.labels import Classes
from mistakebound.data.options import ReadOptions
from mistakebound.data.source import open_like
from mistakebound.errors import InputError, listed
from mistakebound.experiments.examples import SPLIT_OFF, Data, as_examples, encoded
from mistakebound.experiments.splits import fold_numbers
from mistakebound.features.encoding import Encoding


@dataclass(frozen=True, eq=False)
class Folds:
    examples: Block  # not encoded
    numbers: np.ndarray  # each row's fold, from 0
    learn_encoding: Callable[[Block], Encoding] | None = None
    source: str = SPLIT_OFF

    def __len__(self) -> int:
        return int(self.numbers.max()) + 1

    def split(self, fold: int) -> tuple[Block, np.ndarray, np.ndarray]:
        """All examples, encoded by what the other folds show; those folds' rows; and this fold's."""
        others, own = np.flatnonzero(self.numbers != fold), np.flatnonzero(self.numbers == fold)
        if self.learn_encoding is None:
            return self.examples, others, own
        return encoded(self.examples, self.learn_encoding(self.examples.take(others))), others, own


def make_folds(folds: Any, data: Data, options: ReadOptions, seed: int) -> Folds:
    if isinstance(folds, str | os.PathLike):
        return _read_folds(Path(folds), data, options)
    if not isinstance(folds, Integral) or not 2 <= int(folds) <= len(data.train):
        raise InputError(
            f"--folds takes a folder, or a number from 2 to that of the training rows "
            f"({len(data.train):,}), not {folds!r}."
        )
    numbers = fold_numbers(data.train.y, int(folds), np.random.default_rng(seed))
    return Folds(data.whole.take(data.training_rows), numbers, data.refit_encoding)


def _read_folds(folder: Path, data: Data, options: ReadOptions) -> Folds:
    if not folder.is_dir():
        raise InputError(f"--folds takes a number or a folder of files, and {folder} is neither.")
    paths = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    if data.schema.format == "idx":
        paths = [path for path in paths if "labels" not in path.name]
    if len(paths) < 2:
        raise InputError(f"{folder} needs a file for each of at least 2 folds, but has {len(paths)}.")
    options = replace(options, labels=None)
    blocks = [open_like(path, options, data.schema).read_all() for path in paths]
    classes = Classes(data.classes.names[: data.train.n_classes])
    for path, block in zip(paths, blocks, strict=True):
        if unseen := classes.unseen(block.labels):
            raise InputError(
                f"{path} has the labels {listed(unseen)}, but training had {listed(classes.names)}."
            )
    examples = as_examples(concatenate(blocks), classes, data.schema)
    numbers = np.repeat(np.arange(len(blocks)), list(map(len, blocks)))
    rows = _rows_to_tune_on(examples, data, folder)
    numbers = np.unique(numbers[rows], return_inverse=True)[1]
    return Folds(examples.take(rows), numbers, data.refit_encoding, folder.resolve().name)


def _rows_to_tune_on(folds: Block, data: Data, folder: Path) -> np.ndarray | slice:
    """Dev and test rows that were split off the training input must leave the folds too."""
    if isinstance(data.training_rows, slice) or np.array_equal(folds.y, data.whole.y):
        return data.training_rows
    raise InputError(
        f"The folds in {folder} are not the training rows in order, so they may hold rows that were split "
        "off for testing. Give --dev and --test, or a number of folds."
    )
