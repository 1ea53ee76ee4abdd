"""What every kind of feature provides. A new kind is a `FeatureBlock`, listed in `encoding.BLOCKS`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from mistakebound.data.table import Table, names_in
from mistakebound.engine.shuffle import shuffled
from mistakebound.errors import InputError, listed
from mistakebound.features.options import FeatureOptions

if TYPE_CHECKING:
    from mistakebound.features.onnx_graph import Graph

MAX_ONE_HOT = 1_000  # a column that starts with more categories is hashed
HASH_BITS = 18
GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ / φ, a multiplier that spreads bits well
FLOAT32_BLUR = 1e3 * 2.0**-24  # a spread below this share of a number is too fine for float32
COLUMNS = np.array([1])  # the axis of features or classes, as ONNX's operators take it


@dataclass(frozen=True, eq=False)
class Sample:
    """The training rows that blocks are learnt from, and what was asked for."""

    rows: Table
    scale: str
    is_partial: bool  # whether more rows will follow
    options: FeatureOptions
    hash_bits: int
    codes: np.ndarray | None  # each row's class or, for other targets, its stratum
    seed: int
    named: bool = True  # whether hashed features get names, which takes longer than learning them
    weights: np.ndarray | None = None  # The class of a row of weight 0 must not be used.
    hides_held_out: bool = False  # whether probabilities will be fitted on some rows, and it is unknown which
    targets: np.ndarray | None = None  # each row's number, if the model is to predict one

    def columns(self, kind: str) -> list[str]:
        return [name for name, own in self.rows.kinds.items() if own == kind]

    def labelled(self, step: int) -> tuple[Table, np.ndarray | None]:
        """One row in `step`, and their classes."""
        rows = self.drawn(step)
        return self.rows[rows], self.codes[rows] if self.codes is not None and self.has_labels else None

    def drawn(self, step: int) -> np.ndarray:
        """The numbers of one row in `step`. They are drawn at random, as classes may take turns."""
        rows = np.arange(len(self.rows))
        if self.weights is not None and self.has_labels:
            rows = np.flatnonzero(self.weights)
        return np.sort(shuffled(rows, self.seed, 0)[::step])

    @property
    def has_labels(self) -> bool:
        """Whether any row's label may be used."""
        return self.weights is None or bool(self.weights.any())

    @cached_property
    def many_valued(self) -> list[str]:
        """The category columns with too many values for an indicator each."""
        columns = zip(self.columns("category"), self.rows.categories.T, strict=True)
        return [name for name, cells in columns if np.count_nonzero(np.diff(np.sort(cells))) >= MAX_ONE_HOT]


@dataclass(frozen=True, eq=False)
class FeatureBlock:
    """Some of an encoding's features. A block never changes, so any thread may use it.

    Its fields are what is saved, so each is an array or fit for JSON. Kernels check no bounds: check in
    `__post_init__` whatever a file could get wrong.
    """

    kinds: dict[str, str] = field(repr=False)  # of all the table's columns
    columns: Sequence[str]  # those that it reads
    first: int  # the number of its first feature

    tag: ClassVar[str]  # its name in a model file
    fills_rows: ClassVar[bool] = False  # whether a table of numbers is best kept dense
    draws_on_labels: ClassVar[bool] = False  # If so, it learns from `Sample.labelled` alone.
    dtype: ClassVar[type] = np.float64  # rows take the narrowest of their blocks'

    @classmethod
    def learn(cls, sample: Sample, first: int) -> Self | None:
        """The block for these rows, or None if they or the options call for none."""
        raise NotImplementedError

    @property
    def stop(self) -> int:
        """One more than the number of its last feature."""
        raise NotImplementedError

    @property
    def room(self) -> tuple[int, int]:
        """The most entries that `write` needs: for a row, and for each byte of the row's text."""
        return len(self.columns), 0

    def write(self, rows: Table, values: np.ndarray, columns: np.ndarray, ends: np.ndarray) -> None:
        """Put row i's features, each once, at `ends[i]` in `values` and `columns`, and move `ends[i]` on."""
        raise NotImplementedError

    def bound(self, rows: Table, *into: np.ndarray) -> list[Callable[[], None]]:
        """Calls that `write` whatever these arrays then hold. They are quicker if `Bound`."""
        return [partial(self.write, rows, *into)]

    def bound_checks(self, rows: Table) -> list[Callable[[], bool]]:
        """Calls of which one returns True if these arrays then hold what `extended` would take in."""
        if type(self).extended is FeatureBlock.extended:
            return []
        return [lambda: self.extended(rows, self.stop) is not self]

    def name(self, feature: int) -> str | None:
        """A feature in words, or None if it is another block's."""
        raise NotImplementedError

    def sources(self, row: Any, features: np.ndarray) -> list[list[str]]:
        """For each of one raw row's features, the columns or words that it stems from, if it is its own."""
        return [[name] if (name := self.name(feature)) else [] for feature in features.tolist()]

    def describe(self) -> dict[str, str]:
        """What it makes of its columns, in a few words for each."""
        raise NotImplementedError

    def extended(self, rows: Table, free: int) -> Self:
        """With what these training rows are the first to hold, or itself. New features start at `free`."""
        return self

    def merged(self, other: Self, free: int) -> Self:
        """With what `other`, an extension of the same block, has met."""
        return self

    @property
    def unnamed(self) -> np.ndarray:
        """The hashes of the categories that it knows to be too rare to spell."""
        return np.empty(0, np.uint64)

    def without_names(self, hashes: np.ndarray) -> Self:
        """Without the spellings of these categories, or itself."""
        return self

    def misfits(self, rows: Table) -> Iterator[tuple[str, str]]:
        """The columns that seem to be written otherwise than in training, and the sign of it."""
        return iter(())

    @property
    def needs_float64(self) -> bool:
        """Whether rounding its input to float32 would move a number by a thousandth of its spread."""
        return False

    def onnx_terms(self, graph: "Graph", weights: np.ndarray) -> list[str]:
        """What it adds to the scores. Each column is an input of its name, and `weights` has all features."""
        raise InputError(
            f"This model has {self.tag} of {listed(self.columns)}, which ONNX cannot work out."
            " To export, train without them."
        )

    def saved(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in fields(self) if own.repr}

    @classmethod
    def restored(cls, kinds: dict[str, str], saved: dict[str, Any]) -> Self:
        return cls(kinds, **saved)

    def places(self, array: str) -> np.ndarray:
        """Where its columns are among the table's "number", "category" or "text" columns."""
        own = set(self.columns)
        return np.flatnonzero([name in own for name in names_in(self.kinds, array)])


def feature_name(column: str, kind: str, value: str) -> str:
    if not value:
        return f"{column} is missing"
    return f"{column}: {value}" if kind == "text" else f"{column}={value}"
