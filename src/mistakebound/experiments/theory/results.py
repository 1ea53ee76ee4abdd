"""What `separable`, `bound` and `study theory` compute. The fields' names are the keys of their JSON."""

from dataclasses import dataclass
from typing import Generic, TypeVar

Entry = TypeVar("Entry")


@dataclass(frozen=True)
class WeightedPoint:
    point: dict[str, int]
    weight: float
    fraction: str  # the weight exactly, such as "1/3"


@dataclass(frozen=True)
class WeightedRow:
    row: int  # among the rows of data, from 1
    weight: float


@dataclass(frozen=True)
class Sides(Generic[Entry]):
    positive: list[Entry]
    negative: list[Entry]
    exact: bool


@dataclass(frozen=True)
class FormulaAnswer:
    formula: str
    variables: list[str]
    separable: bool
    weights: dict[str, int] | None
    bias: int | None
    witness: Sides[WeightedPoint] | None


@dataclass(frozen=True)
class FileAnswer:
    """What `separable` and `bound` both say of a file. `weights` names the features that some row uses."""

    examples: int
    features: int
    positive: str  # the label on the positive side, or those of --positive
    separable: bool | None
    weights: dict[str, float] | None
    bias: float | None


@dataclass(frozen=True)
class FileSeparation(FileAnswer):
    witness: Sides[WeightedRow] | None


@dataclass(frozen=True)
class FileBound(FileAnswer):
    radius: float
    margin: float | None
    hinge_loss: float | None
    bound: float
    mistakes: int
    epochs: int
    converged: bool


@dataclass(frozen=True)
class Census:
    variables: int
    functions: int
    separable: int


@dataclass(frozen=True)
class BoundRun:
    data: str
    radius: float
    margin: float | None
    hinge_loss: float | None
    bound: float
    mistakes: int
    epochs: int


@dataclass(frozen=True)
class HalvingRun:
    experts: int
    perfect: int
    bound: float
    worst_case: int
    random_mean: float


@dataclass(frozen=True)
class MajorityRun:
    sequence: str
    experts: int
    beta: float
    rounds: int
    best_expert: int
    bound: float
    mistakes: int


@dataclass(frozen=True)
class SquareRun:
    size: int
    bound: int
    worst_case: int
    guesses: list[int]  # against the adversary
    random_mean: float
    random_most: int


@dataclass(frozen=True)
class Regions:
    """A model's prediction, "+" or "-", on a square grid whose first line is the lowest."""

    grid: list[str]
    linear: bool  # whether the grid's points, so labelled, are separable


@dataclass(frozen=True)
class Boundaries:
    points: list[list[float]]
    labels: list[int]
    extent: float  # the grid covers ±extent
    updates: int
    voted: Regions
    averaged: Regions
    disagreement: float  # a share of the grid


@dataclass(frozen=True)
class Step:
    classes: int
    margin: float
    q: float
    gap_before: float
    tau: float
    gap_after: float


@dataclass(frozen=True)
class WeightingRun:
    rows: int
    positive_recall: float
    negative_recall: float
    weighted_error: float


@dataclass(frozen=True)
class DisjunctionRun:
    features: int
    winnow_mistakes: int
    winnow_bound: float
    perceptron_mistakes: int
    perceptron_bound: int


@dataclass(frozen=True)
class Disjunctions:
    relevant: int
    examples: int
    eta0: float
    runs: list[DisjunctionRun]


@dataclass(frozen=True)
class TheoryStudy:
    formulas: list[FormulaAnswer]
    census: Census
    perceptron: list[BoundRun]
    halving: list[HalvingRun]
    weighted_majority: list[MajorityRun]
    squares: dict[str, SquareRun]
    boundaries: Boundaries
    passive_aggressive: list[Step]
    importance: dict[str, WeightingRun]
    imbalance: dict[str, WeightingRun]
    disjunctions: Disjunctions
    seed: int
    versions: dict[str, str]
