"""The one way to fit a candidate on some rows and score it on others, for the search and the experiments."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mistakebound.data.block import Block
from mistakebound.errors import InputError
from mistakebound.features.encoding import Encoding, learn_encoding
from mistakebound.features.options import FeatureOptions
from mistakebound.learners.learner import Learner
from mistakebound.learners.parameters import Parameters
from mistakebound.tasks.task import Targets, Task
from mistakebound.training.splits import Split


@dataclass(frozen=True, eq=False)
class LabelledRows:
    rows: Any  # as they were read, or encoded
    targets: Targets  # as the task encodes them
    weights: np.ndarray | None = None

    @classmethod
    def of(cls, block: Block, task: Task) -> "LabelledRows":
        return cls(block.rows, task.encode(block.labels), block.weights)

    def __len__(self) -> int:
        return self.rows.shape[0]

    def take(self, rows: np.ndarray) -> "LabelledRows":
        weights = None if self.weights is None else self.weights[rows]
        return LabelledRows(self.rows[rows], self.targets[rows], weights)

    def encoded(self, encoding: Encoding) -> "LabelledRows":
        return replace(self, rows=encoding.transform(self.rows))


@dataclass(frozen=True, kw_only=True)
class Encoder:
    """How an encoding is learnt from training rows."""

    task: Task
    options: FeatureOptions
    scale: str | None
    hash_bits: int | None
    seed: int
    # What encodes the folds. Rows that are only for a `Learner` need not be a matrix.
    encode: Callable[[Encoding, Any], Any] = Encoding.transform

    def learn(self, train: LabelledRows, *, named: bool = True) -> Encoding:
        return learn_encoding(
            train.rows,
            scale=self.scale,
            options=self.options,
            hash_bits=self.hash_bits,
            codes=self.task.strata(train.targets),
            targets=self.task.numbers(train.targets),
            weights=train.weights,
            seed=self.seed,
            named=named,
        )


@dataclass(frozen=True, eq=False)
class Fold:
    """Encoded rows to learn from and to score. No feature owes anything to a row that is not learnt."""

    task: Task
    train: LabelledRows
    held_out: LabelledRows
    learnt: np.ndarray | None = None  # of `train`, if not all

    @classmethod
    def encoded(cls, encoder: Encoder, train: LabelledRows, held_out: LabelledRows) -> "Fold":
        encoding = encoder.learn(train, named=False)
        train, held_out = (
            replace(each, rows=encoder.encode(encoding, each.rows)) for each in (train, held_out)
        )
        return cls(encoder.task, train, held_out)

    @classmethod
    def unencoded(cls, task: Task, rows: LabelledRows, split: Split) -> "Fold":
        """Of rows that are their own features. Those that are learnt are not copied."""
        return cls(task, rows, rows.take(split.held_out), split.learnt)

    def __len__(self) -> int:
        """The rows that an epoch learns."""
        return len(self.train if self.learnt is None else self.learnt)

    def new_learner(self, params: Parameters) -> Learner:
        rows = slice(None) if self.learnt is None else self.learnt
        weights = None if self.train.weights is None else self.train.weights[rows]
        if weights is not None and not weights.any():
            raise InputError("Every sample weight is zero, so there is nothing to learn from.")
        learner = self.task.new_learner(params, self.train.rows)
        self.task.begin_training(learner, self.train.targets[rows], weights)
        return learner

    def epochs(self, params: Parameters) -> Iterator[Learner]:
        """A new learner, after each of its epochs."""
        learner, train = self.new_learner(params), self.train
        return (learner for _ in learner.fit_epochs(train.rows, train.targets, train.weights, self.learnt))

    def scores(self, learner: Learner) -> np.ndarray:
        """Of the held-out rows."""
        return learner.scores(self.held_out.rows)
