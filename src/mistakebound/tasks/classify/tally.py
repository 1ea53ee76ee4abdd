"""What `evaluate` counts of a classifier's answers, and how it shows that."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from mistakebound.data.block import Block
from mistakebound.data.labels import Classes
from mistakebound.data.limits import MAX_CLASSES
from mistakebound.errors import listed
from mistakebound.keywords import notices
from mistakebound.tasks.classify import metrics
from mistakebound.tasks.classify.calibration import Calibration
from mistakebound.tasks.classify.thresholds import best_thresholds
from mistakebound.tasks.output import Line, Shown, TextTable, text_of, worst_errors_table
from mistakebound.words import counted, shortened

AUC_SCORES = 5_000_000  # Ranking needs the scores in memory, so beyond this many it takes a sample.
LISTED = 10  # confused pairs, and errors
MOST_CLASSES = 30  # in a printed confusion matrix


class ClassTally:
    def __init__(
        self,
        classes: Classes,
        codes: Callable[[np.ndarray], np.ndarray],
        calibration: Calibration | None,
        threshold: float | None,
        has_positive: bool,
        name: str,
    ) -> None:
        self._classes, self._codes, self._name = classes, codes, name
        self._calibration, self._threshold, self._has_positive = calibration, threshold, has_positive
        self._examples, self._loss = 0, 0.0
        self._pairs: Counter[tuple[int, int]] = Counter()  # true and predicted codes; -1 was never seen
        self._unseen: Counter[Any] = Counter()
        self._worst: list[dict[str, Any]] = []
        self._ranked = _ScoreSample()

    def add(self, block: Block, scored: Iterable[tuple[slice, np.ndarray]]) -> None:
        if unseen := self._classes.unseen(block.labels):
            # One known label beside them leaves only respellings to be refused now.
            self._classes.check([*unseen, self._classes.names[0]], self._name)
            self._unseen.update(unseen)
            if len(self._unseen) > MAX_CLASSES:
                Classes.of(list(self._unseen))  # Refuses a continuous target.
        codes = self._classes.encode(block.labels).astype(np.int64)
        for rows, scores in scored:
            truth, predicted = codes[rows], self._codes(scores)
            cells, counts = np.unique(truth * len(self._classes) + predicted, return_counts=True)
            pairs = (divmod(cell, len(self._classes)) for cell in cells.tolist())
            self._pairs.update(dict(zip(pairs, counts.tolist(), strict=True)))
            self._note_worst(block, rows.start, truth, predicted, scores)
            truth, scores = truth[truth >= 0], scores[truth >= 0]
            self._ranked.add(truth, scores)
            if self._calibration:
                chances = self._calibration.probabilities(scores)[np.arange(len(truth)), truth]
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
                    "text": text_of(block, start + row),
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
            "log_loss": self._loss / rows.total() if self._calibration else None,
            "threshold": self._threshold,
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
        if not self._calibration or len(self._classes) != 2 or len(np.unique(truth)) < 2:
            return None
        code = metrics.sought_class(truth, has_positive=self._has_positive)
        best = best_thresholds(truth == 1, self._calibration.probabilities(scores)[:, 1], code)
        best["f1"]["class"] = str(self._classes.names[code])
        return best

    def _check(self) -> None:
        if self._unseen.total() == self._examples:
            self._classes.check(list(self._unseen), self._name)
        if self._unseen:
            notices(__name__).warning(
                "The model never saw %s, so %s of the rows of %s count as wrong.",
                listed(self._unseen),
                f"{self._unseen.total():,}",
                self._name,
            )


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


def shown_evaluation(result: dict[str, Any]) -> Iterator[Shown]:
    yield Line(f"Accuracy  {result['accuracy']:.4f} on {counted(result['examples'], 'row')}", bold=True)
    yield Line(f"Baseline  {result['baseline']:.4f} by always giving the commonest label")
    for key, title in (("auc", "AUC"), ("log_loss", "Log loss"), ("threshold", "Threshold")):
        if result[key] is not None:
            yield Line(f"{title:10}{result[key]:.4f}")
    yield Line()
    classes = result["classes"]
    rows = [
        (
            name,
            f"{each['examples']:,}",
            f"{each['precision']:.4f}",
            f"{each['recall']:.4f}" if each["examples"] else "-",
        )
        for name, each in classes.items()
    ]
    rows += [(f"{name} (never seen)", f"{n:,}", "", "") for name, n in result["unseen_labels"].items()]
    yield TextTable(("Class", "Rows", "Precision", "Recall"), rows)
    yield from _shown_confusion(result)
    if result["worst_errors"]:
        yield worst_errors_table(
            result["worst_errors"], {"label": "True", "predicted": "Predicted", "lead": "Its lead"}
        )
    if best := result["best_thresholds"]:
        rows_by_metric = [
            (f"f1 of {each['class']}" if name == "f1" else name, each["threshold"], f"{each['score']:.4f}")
            for name, each in best.items()
        ]
        title = f"Best thresholds on the probability of {list(classes)[1]}, for these rows"
        yield TextTable(("Metric", "Threshold", "Score"), rows_by_metric, title)
        yield Line("Try one with --threshold P, and keep it by adding --save.")


def _shown_confusion(result: dict[str, Any]) -> Iterator[Shown]:
    classes = result["classes"]
    if len(classes) > 2 and result["most_confused"]:
        pairs = [
            (pair["label"], pair["predicted"], f"{pair['examples']:,}") for pair in result["most_confused"]
        ]
        yield TextTable(("True", "Predicted", "Rows"), pairs, "Most confused", "llr")
    if len(classes) > MOST_CLASSES:
        yield Line("The confusion matrix is too large to print. Add --json to get it.")
        yield Line()
        return
    yield TextTable(
        ("True \\ predicted", *(shortened(name, 14) for name in classes)),
        [(name, *(f"{n:,}" for n in row)) for name, row in zip(classes, result["confusion"], strict=True)],
        "Confusion matrix",
    )
