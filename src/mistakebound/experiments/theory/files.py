"""`separable` and `bound` on a file, read and encoded as for training."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mistakebound.data.labels import Classes
from mistakebound.data.options import ReadOptions
from mistakebound.data.source import open_source
from mistakebound.errors import InputError, listed
from mistakebound.experiments.theory.results import FileBound, FileSeparation, Sides, WeightedRow
from mistakebound.features.encoding import learn_encoding
from mistakebound.keywords import notices
from mistakebound.theory import mistake_bound, separate


def separate_file(data: Any, options: ReadOptions) -> FileSeparation:
    """Scaling cannot change the verdict, so there is none: the weights fit the file's own numbers."""
    task = _read(data, options, "none")
    found = separate(task.X, task.y)
    witness = None
    if found.witness:
        positive, negative = (
            [WeightedRow(row + 1, weight) for row, weight in side.items()]
            for side in (found.witness.positive, found.witness.negative)
        )
        witness = Sides(positive, negative, found.witness.exact)
    return FileSeparation(
        **task.summary(found.weights), separable=found.separable, bias=found.bias, witness=witness
    )


def bound_file(
    data: Any, options: ReadOptions, *, scale: str | None, epochs: int | None, fit_intercept: bool
) -> FileBound:
    """As in `compare`, only tables are scaled unless `scale` says otherwise."""
    task = _read(data, options, scale)
    found = mistake_bound(task.X, task.y, epochs=epochs, fit_intercept=fit_intercept)
    return FileBound(**vars(found) | task.summary(found.weights))


@dataclass(frozen=True)
class _Task:
    X: Any
    y: np.ndarray
    positive: str
    names: dict[int, str]  # of the features that some row uses

    def summary(self, weights: np.ndarray | None) -> dict[str, Any]:
        named = None if weights is None else {name: float(weights[j]) for j, name in self.names.items()}
        return {
            "examples": len(self.y),
            "features": len(self.names),
            "positive": self.positive,
            "weights": named,
        }


def _read(data: Any, options: ReadOptions, scale: str | None) -> _Task:
    source = open_source(data, options)
    block = source.read_all()
    classes = Classes.of(block.labels)
    is_table = source.schema.format == "table"
    if len(classes) > 2:
        other_column = ", or name another column with --target" if is_table else ""
        raise InputError(
            f"{source.name} has {len(classes):,} classes ({listed(classes.names)}), not two.\n"
            f"Take some against the rest with --positive LABEL{other_column}."
        )
    encoding = learn_encoding(block.rows, scale=scale or (None if is_table else "none"))
    if is_table:
        for column, reading in encoding.describe().items():
            notices(__name__).info("Column %r: %s.", column, reading)
    X = encoding.transform(block.rows)
    used = np.flatnonzero(np.asarray((X != 0).sum(axis=0)).ravel()).tolist()
    positive = classes.encode(block.labels) == len(classes) - 1
    label = ", ".join(map(str, source.schema.positive)) or str(classes.names[-1])
    return _Task(X, positive, label, {j: encoding.feature_name(j) for j in used})
