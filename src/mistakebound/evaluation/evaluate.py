"""`evaluate`: how well a model does on labelled input of any size."""

import heapq
import logging
import math
from collections import Counter
from typing import Any

import numpy as np

from mistakebound.data.block import Block
from mistakebound.data.inputs import labelled
from mistakebound.data.labels import Classes
from mistakebound.data.limits import MAX_CLASSES
from mistakebound.data.options import ReadOptions
from mistakebound.data.table import Table, names_in
from mistakebound.errors import InputError, listed
from mistakebound.evaluation import metrics
from mistakebound.evaluation.thresholds import best_thresholds
from mistakebound.models.file import opened_any
from mistakebound.models.model import Model
from mistakebound.options import check_keywords
from mistakebound.progress import Progress, quiet
from mistakebound.training.feed import stream_size

# The model has settled the other options of reading.
READING = {
    "target",
    "labels",
    "id",
    "format",
    "header",
    "drop",
    "skip_bad",
    "encoding",
    "decimal",
    "day_first",
}
AUC_SCORES = 5_000_000  # Ranking needs the scores in memory, so beyond this many it takes a sample.
LISTED = 10  # confused pairs, and errors
TEXT_SHOWN = 200  # characters of an error


def evaluate(
    model: Any,
    data: Any,
    y: Any = None,
    *,
    threshold: float | None = None,
    progress: Progress = quiet,
    **reading: Any,
) -> dict[str, Any]:
    """Score a model, an estimator or a model file on labelled rows, given as to `train`.

    The result is what `mistakebound evaluate --json` prints. Every row counts once, and one whose label the
    model never saw counts as wrong. `baseline` is the accuracy of always giving these rows' commonest label.
    A `threshold` is tried in place of the model's own, which stays as it is. `reading` takes `target`,
    `labels`, `id`, `format`, `header`, `drop`, `skip_bad`, `encoding`, `decimal` and `day_first`.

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

            return evaluation(model, data, y, progress, reading | {"threshold": threshold})
        if threshold is not None:
            model.require_calibration()
            model = model.but(threshold=threshold)
        source = model.open(labelled(data, y), ReadOptions(**reading))
        tally, done, total = _Tally(model, source.name), 0, stream_size(source)
        for block in source.blocks():
            tally.add(block)
            progress("Evaluating", done := done + block.size, total)
        return tally.result()


class _Tally:
    """Its memory follows the model, however many rows it is given."""

    def __init__(self, model: Model, name: str) -> None:
        self._model, self._name, self._classes = model, name, model.classes
        self._examples, self._loss = 0, 0.0
        self._pairs: Counter[tuple[int, int]] = Counter()  # true and predicted codes; -1 was never seen
        self._unseen: Counter[Any] = Counter()
        self._worst: list[dict[str, Any]] = []
        self._ranked = _ScoreSample()

    def add(self, block: Block) -> None:
        if unseen := self._classes.unseen(block.labels):
            # One known label beside them leaves only respellings to be refused now.
            self._classes.check([*unseen, self._classes.names[0]], self._name)
            self._unseen.update(unseen)
            if len(self._unseen) > MAX_CLASSES:
                Classes.of(list(self._unseen))  # Refuses a continuous target.
        codes = self._classes.encode(block.labels).astype(np.int64)
        for rows, scores in self._model.scored(block.rows):
            truth, predicted = codes[rows], self._model.codes(scores)
            cells, counts = np.unique(truth * len(self._classes) + predicted, return_counts=True)
            pairs = (divmod(cell, len(self._classes)) for cell in cells.tolist())
            self._pairs.update(dict(zip(pairs, counts.tolist(), strict=True)))
            self._note_worst(block, rows.start, truth, predicted, scores)
            truth, scores = truth[truth >= 0], scores[truth >= 0]
            self._ranked.add(truth, scores)
            if self._model.calibration:
                chances = self._model.calibration.probabilities(scores)[np.arange(len(truth)), truth]
                self._loss -= float(np.log(np.maximum(chances, np.finfo(float).eps)).sum())
        self._examples += len(block)

    def _note_worst(
        self, block: Block, start: int, truth: np.ndarray, predicted: np.ndarray, scores: np.ndarray
    ) -> None:
        wrong = np.flatnonzero((truth != predicted) & (truth >= 0))
        if scores.ndim == 1:
            leads = scores[wrong] * (predicted - truth)[wrong]
        else:
            leads = scores[wrong, predicted[wrong]] - scores[wrong, truth[wrong]]
        is_among_worst = leads > (self._worst[-1]["lead"] if len(self._worst) == LISTED else -np.inf)
        wrong, leads, names = wrong[is_among_worst], leads[is_among_worst], self._classes.names
        for place in np.argsort(-leads, kind="stable")[:LISTED]:
            row = int(wrong[place])
            self._worst.append(
                {
                    "row": self._examples + start + row + 1,
                    "id": None if block.ids is None else str(block.ids[start + row]),
                    "label": str(names[truth[row]]),
                    "predicted": str(names[predicted[row]]),
                    "lead": float(leads[place]),
                    "text": _text(block.rows[start + row : start + row + 1]),
                }
            )
        self._worst = sorted(self._worst, key=lambda error: -error["lead"])[:LISTED]

    def result(self) -> dict[str, Any]:
        self._check()
        names = [str(name) for name in self._classes.names]
        confusion = [[0] * len(names) for _ in names]  # With many classes, a second copy would be huge.
        rows: Counter[int] = Counter()
        answers: Counter[int] = Counter()
        for (true, predicted), count in self._pairs.items():
            answers[predicted] += count
            if true >= 0:
                rows[true] += count
                confusion[true][predicted] = count
        hits = [row[code] for code, row in enumerate(confusion)]
        errors = ((-count, *pair) for pair, count in self._pairs.items() if 0 <= pair[0] != pair[1])
        truth, scores = self._ranked.joined()
        return {
            "examples": self._examples,
            "accuracy": sum(hits) / self._examples,
            "baseline": max([*rows.values(), *self._unseen.values()]) / self._examples,
            "auc": None if math.isnan(area := metrics.auc(truth, scores)) else area,
            "log_loss": self._loss / rows.total() if self._model.calibration else None,
            "threshold": self._model.threshold,
            "best_thresholds": self._best_thresholds(truth, scores),
            "classes": {
                name: {
                    "examples": rows[code],
                    "precision": hits[code] / max(answers[code], 1),
                    "recall": hits[code] / max(rows[code], 1),
                }
                for code, name in enumerate(names)
            },
            "unseen_labels": {str(name): count for name, count in self._unseen.items()},
            "most_confused": [
                {"label": names[true], "predicted": names[predicted], "examples": -count}
                for count, true, predicted in heapq.nsmallest(LISTED, errors)
            ],
            "worst_errors": self._worst,
            "confusion": confusion,
        }

    def _best_thresholds(self, truth: np.ndarray, scores: np.ndarray) -> dict[str, Any] | None:
        if not self._model.calibration or len(self._classes) != 2 or len(np.unique(truth)) < 2:
            return None
        code = metrics.sought_class(truth, has_positive=bool(self._model.schema.positive))
        best = best_thresholds(truth == 1, self._model.calibration.probabilities(scores)[:, 1], code)
        best["f1"]["class"] = str(self._classes.names[code])
        return best

    def _check(self) -> None:
        if not self._examples:
            raise InputError(f"{self._name} has no rows.")
        if self._unseen.total() == self._examples:
            self._classes.check(list(self._unseen), self._name)
        if self._unseen:
            logging.getLogger(__name__).warning(
                "The model never saw %s, so %s of the rows of %s count as wrong.",
                listed(self._unseen),
                f"{self._unseen.total():,}",
                self._name,
            )


def _text(row: Any) -> str | None:
    """The start of one row's text columns, if it has any."""
    columns = names_in(row.kinds, "text") if isinstance(row, Table) else []
    return " | ".join(row.column(name)[0] for name in columns)[:TEXT_SHOWN] if columns else None


class _ScoreSample:
    """Every row's scores, or a random share of them that halves whenever they grow too many."""

    def __init__(self) -> None:
        self._pieces: list[tuple[np.ndarray, np.ndarray]] = []
        self._share, self._size = 1.0, 0
        self._rng = np.random.default_rng(0)

    def add(self, truth: np.ndarray, scores: np.ndarray) -> None:
        self._keep(truth, scores, self._share)
        while self._size > AUC_SCORES:
            truth, scores = self.joined()
            self._pieces, self._share, self._size = [], self._share / 2, 0
            self._keep(truth, scores, 0.5)

    def joined(self) -> tuple[np.ndarray, np.ndarray]:
        truth, scores = map(np.concatenate, zip(*self._pieces, strict=True))
        return truth, scores

    def _keep(self, truth: np.ndarray, scores: np.ndarray, share: float) -> None:
        kept = self._rng.random(len(truth)) < share
        self._pieces.append((truth[kept].astype(np.int32), scores[kept]))
        self._size += self._pieces[-1][1].size
