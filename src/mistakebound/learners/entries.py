"""A linear learner's weights with those left out that no step has changed, as files and conversions want."""

from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from mistakebound.learners.state import Arrays, check_floats, check_size

# The first value in each table. A lag is kept while averaging, and the last two by AROW and Winnow.
FIRST = {"weights": 0.0, "lag": 0.0, "sigma": 1.0, "theta": 0.0}


class Entries(NamedTuple):
    """The weights that are in use, by feature and then by class. The last feature is the intercept."""

    n_scores: int
    n_features: int
    features: np.ndarray
    classes: np.ndarray
    values: Arrays  # from each table
    averaged: int

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        values, averaged = tables_in(arrays), int(arrays["averaged"][0])
        if "places" not in arrays:
            return cls.of_tables(values, arrays["weights"].shape[1] - 1, averaged)
        (height, width), places = arrays["shape"].tolist(), arrays["places"].astype(np.int64)
        if places.shape != values["weights"].shape or places.ndim != 1:
            raise ValueError("the weights differ in number from their places")
        if (np.diff(places, prepend=-1, append=height * width) <= 0).any():
            raise ValueError("the places of the weights are out of order")
        check_size(1, max(height, width - 1))
        return cls(height, width - 1, places // height, places % height, values, averaged)

    @classmethod
    def of_tables(cls, tables: Arrays, n_features: int, averaged: int) -> Self:
        columns, classes = np.nonzero(in_use(tables).T)
        values = {name: table[classes, columns] for name, table in tables.items()}
        return cls(
            len(tables["weights"]), n_features, columns.clip(max=n_features), classes, values, averaged
        )

    def to_arrays(self) -> Arrays:
        shape = np.array([self.n_scores, self.n_features + 1])
        places: Any = self.features.astype(np.uint32 if shape.prod() < 2**32 else np.uint64)
        places *= self.n_scores
        places += self.classes.astype(places.dtype, copy=False)
        averaged = np.array([self.averaged], np.int64)
        return self.values | {"shape": shape, "places": places, "averaged": averaged}


def in_use(tables: Arrays) -> np.ndarray:
    return reduce(np.logical_or, (table != FIRST[name] for name, table in tables.items()))


def tables_in(arrays: Arrays) -> Arrays:
    """The tables among a file's arrays."""
    tables = {name: arrays[name] for name in FIRST if name in arrays}
    check_floats(*tables.values())
    if len({table.shape for table in tables.values()}) > 1:
        raise ValueError("the tables differ in shape")
    return tables
