"""`evaluate`: how well a model does on labelled input of any size."""

import logging
import math
from collections import Counter
from typing import Any

import numpy as np

from mistakebound.data.block import Block
from mistakebound.data.labels import Classes
from mistakebound.data.limits import MAX_CLASSES
from mistakebound.data.options import ReadOptions
from mistakebound.errors import InputError, listed
from mistakebound.evaluation import metrics
from mistakebound.models.file import opened_any
from mistakebound.models.model import Model
from mistakebound.options import check_keywords
from mistakebound.progress import Progress, quiet
from mistakebound.training.feed import labelled, stream_size

# The model has settled the other options of reading.
READING = {"target", "labels", "format", "header", "drop", "skip_bad", "encoding", "decimal"}
AUC_SCORES = 5_000_000  # Ranking needs the scores in memory, so beyond this many it takes a sample.


def evaluate(
    model: Any, data: Any, y: Any = None, *, progress: Progress = quiet, **reading: Any
) -> dict[str, Any]:
    """Score a model, an estimator or a model file on labelled rows, given as to `train`.

    The result is what `mistakebound evaluate --json` prints. Every row counts once, and one whose label the
    model never saw counts as wrong. `baseline` is the accuracy of always giving these rows' commonest label.
    `reading` takes `target`, `labels`, `format`, `header`, `drop`, `skip_bad`, `encoding` and `decimal`.

    >>> from mistakebound import train
    >>> model = train([[1.0], [2.0], [8.0], [9.0]], ["low", "low", "high", "high"])
    >>> result = evaluate(model, [[0.0], [3.0], [10.0], [1.0]], ["low", "low", "high", "high"])
    >>> result["accuracy"], result["classes"]["high"]
    (0.75, {'examples': 2, 'precision': 1.0, 'recall': 0.5})
    """
    check_keywords("evaluate", reading, READING)
    with opened_any(model) as model:
        if not isinstance(model, Model):
            from mistakebound.tagging.commands import evaluation

            return evaluation(model, data, y, progress, reading)
        source = model.open(labelled(data, y), ReadOptions(**reading))
        tally, done, total = _Tally(model, source.name), 0, stream_size(source)
        for block in source.blocks():
            tally.add(block)
            progress("Evaluating", done := done + block.size, total)
        return tally.result()


class _Tally:
    def __init__(self, model: Model, name: str) -> None:
        self._model, self._name, self._classes = model, name, model.classes
        # The last row and column are for the labels that the model never saw.
        self._confusion = np.zeros((len(self._classes) + 1,) * 2, np.int64)
        self._unseen: Counter[Any] = Counter()
        self._loss = 0.0
        self._ranked = _ScoreSample()

    def add(self, block: Block) -> None:
        if unseen := self._classes.unseen(block.labels):
            # One known label beside them leaves only respellings to be refused now.
            self._classes.check([*unseen, self._classes.names[0]], self._name)
            self._unseen.update(unseen)
            if len(self._unseen) > MAX_CLASSES:
                Classes.of(list(self._unseen))  # Refuses a continuous target.
        truth, scores = self._classes.encode(block.labels), self._model.scores(block.rows)
        np.add.at(self._confusion, (truth, self._model.codes(scores)), 1)
        truth, scores = truth[truth >= 0], scores[truth >= 0]
        self._ranked.add(truth, scores)
        if self._model.calibration:
            chances = self._model.calibration.probabilities(scores)[np.arange(len(truth)), truth]
            self._loss -= float(np.log(np.maximum(chances, np.finfo(float).eps)).sum())

    def result(self) -> dict[str, Any]:
        confusion, names = self._confusion, self._classes.names
        counts = confusion.sum(axis=1)[:-1]
        examples = int(confusion.sum())
        self._check(examples)
        each = zip(names, counts, metrics.precisions(confusion), metrics.recalls(confusion), strict=False)
        return {
            "examples": examples,
            "accuracy": int(confusion.trace()) / examples,
            "baseline": max(int(counts.max()), *self._unseen.values(), 0) / examples,
            "auc": self._ranked.auc(),
            "log_loss": self._loss / int(counts.sum()) if self._model.calibration else None,
            "threshold": self._model.threshold,
            "classes": {
                str(name): {"examples": int(count), "precision": float(precision), "recall": float(recall)}
                for name, count, precision, recall in each
            },
            "confusion": confusion[:-1, :-1].tolist(),
            "unseen_labels": {str(name): count for name, count in self._unseen.items()},
        }

    def _check(self, examples: int) -> None:
        if not examples:
            raise InputError(f"{self._name} has no rows.")
        if self._unseen.total() == examples:
            self._classes.check(list(self._unseen), self._name)
        if self._unseen:
            logging.getLogger(__name__).warning(
                "The model never saw %s, so %s of the rows of %s count as wrong.",
                listed(self._unseen),
                f"{self._unseen.total():,}",
                self._name,
            )


class _ScoreSample:
    """Every row's scores, or a random share of them that halves whenever they grow too many."""

    def __init__(self) -> None:
        self._pieces: list[tuple[np.ndarray, np.ndarray]] = []
        self._share = 1.0
        self._rng = np.random.default_rng(0)

    def add(self, truth: np.ndarray, scores: np.ndarray) -> None:
        self._pieces.append(self._thinned(truth, scores, self._share))
        while sum(kept.size for _, kept in self._pieces) > AUC_SCORES:
            self._share /= 2
            self._pieces = [self._thinned(*self._joined(), 0.5)]

    def auc(self) -> float | None:
        area = metrics.auc(*self._joined())
        return None if math.isnan(area) else area

    def _joined(self) -> tuple[np.ndarray, np.ndarray]:
        truth, scores = map(np.concatenate, zip(*self._pieces, strict=True))
        return truth, scores

    def _thinned(self, truth: np.ndarray, scores: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
        kept = self._rng.random(len(truth)) < share
        return truth[kept], scores[kept]
