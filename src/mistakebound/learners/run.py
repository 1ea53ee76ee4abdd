"""One learner's training so far: its classes, clocks and history around what it has learnt."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from mistakebound.engine.loop import Examples
from mistakebound.engine.shuffle import shuffled
from mistakebound.errors import InputError
from mistakebound.learners.labels import UNKNOWN, class_indices, distinct, merged, spelled
from mistakebound.learners.state import Counts, State, check_size

logger = logging.getLogger(__name__)

_ALL_ONES = np.zeros(0)


@dataclass
class Run:
    state: State
    classes: np.ndarray
    seed: int
    # Declared classes admit no others.
    declared: bool = False
    # What class_weight="balanced" evens out: the size of each class in the whole training set.
    class_counts: list[float] | None = None
    total: Counts = field(default_factory=Counts)
    this_epoch: Counts = field(default_factory=Counts)
    history: dict[str, list] = field(
        default_factory=lambda: {"mistakes": [], "updates": [], "val_accuracy": []}
    )

    @classmethod
    def new(cls, learner: Any, classes: np.ndarray, n_features: int, dtype: Any) -> Self:
        check_size(len(classes), n_features)
        seed = learner.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**32, dtype=np.uint32)
        precision = np.dtype(np.float32 if dtype == np.float32 else np.float64)
        state = learner._state_type.new(learner, len(classes), n_features, precision, int(seed))
        return cls(state, classes, int(seed))

    @property
    def epochs(self) -> int:
        return len(self.history["mistakes"])

    def admit(
        self, y: np.ndarray, sample_weight: np.ndarray | None, n_features: int, *, declare: bool = False
    ) -> np.ndarray:
        """The class index of each label, after making room for new ones. A row of weight 0 brings none."""
        labels = class_indices(y, self.classes)
        if (labels.min() if len(labels) > 1 else labels[0]) == UNKNOWN:
            is_new = (labels == UNKNOWN) & (True if sample_weight is None else sample_weight > 0)
            if len(new := distinct(y[is_new])):
                if self.declared or declare:
                    known = spelled(self.classes)
                    raise InputError(f"Label {spelled(new)} is not among the declared classes {known}.")
                self.add_classes(new, n_features)
                logger.warning("New label %s: there are now %d classes.", spelled(new), len(self.classes))
            labels = class_indices(y, self.classes).clip(0)
        self.declared |= declare
        return labels

    def add_classes(self, new: np.ndarray, n_features: int) -> None:
        classes = merged(self.classes, new)
        check_size(len(classes), n_features)
        # A lone class was learnt against an unnamed second one, whose place the first newcomer takes.
        learnt = self.classes if len(self.classes) > 1 else np.append(self.classes, new[:1])
        self.state.add_classes(class_indices(learnt, classes), len(classes))
        if self.class_counts is not None:
            counts = np.zeros(len(classes))
            counts[class_indices(self.classes, classes)] = self.class_counts
            self.class_counts = counts.tolist()
        self.classes = classes

    def examples(
        self, class_weight: Any, labels: np.ndarray, sample_weight: np.ndarray | None, order: np.ndarray
    ) -> Examples:
        """The rows in `order` with their weights, but for those of weight 0, which are as if absent."""
        weights = sample_weight
        if class_weight is not None:
            of_class = self._class_weights(class_weight)[labels]
            weights = of_class if weights is None else of_class * weights
        if weights is None:
            return Examples(labels, _ALL_ONES, order)
        return Examples(labels, weights, order[weights[order] > 0])

    def _class_weights(self, class_weight: Any) -> np.ndarray:
        if isinstance(class_weight, Mapping):
            return np.array([class_weight.get(label, 1.0) for label in self.classes.tolist()], np.float64)
        counts = np.array(self.class_counts)
        mean = counts.sum() / np.count_nonzero(counts)
        return mean / np.where(counts > 0, counts, mean)

    def epoch_order(self, rows: np.ndarray, shuffle: bool) -> np.ndarray:
        return shuffled(rows, self.seed, self.epochs) if shuffle else rows

    def learn(self, learner: Any, X: Any, examples: Examples) -> Counts:
        counts = self.state.learn(learner, X, examples, self.total, self.epochs)
        self.total = self.total.plus(counts)
        return counts

    def end_epoch(self, counts: Counts) -> None:
        self.history["mistakes"].append(counts.mistakes)
        self.history["updates"].append(counts.updates)
        self.this_epoch = Counts()

    def record_validation(self, accuracy: float) -> None:
        accuracies = self.history["val_accuracy"]
        accuracies += [None] * (self.epochs - 1 - len(accuracies)) + [accuracy]
