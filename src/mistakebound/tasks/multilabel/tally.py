"""What `evaluate` and `stream` count of the answers to rows with several labels, and how they show it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from mistakebound.data.block import Block
from mistakebound.data.label_sets import LabelSets
from mistakebound.data.labels import Classes
from mistakebound.data.limits import MAX_CLASSES
from mistakebound.errors import listed
from mistakebound.keywords import notices
from mistakebound.tasks.multilabel.calibration import ScoreCounts
from mistakebound.tasks.multilabel.sets import encoded, every_label, highest, hits_among, own_scores
from mistakebound.tasks.output import Line, Shown, TextTable
from mistakebound.words import counted

RECALLED = 5
THRESHOLDS = np.arange(1, 100) / 100
MOST_SHOWN = 50  # labels in a printed table
TITLES = {
    "precision_at_1": "Precision at 1",
    "recall_at_5": "Recall at 5",
    "micro_f1": "Micro-F1",
    "macro_f1": "Macro-F1",
}


class LabelCounts:
    """For each label by name: the `rows` that have it, how often it was `given`, and how often both."""

    def __init__(self) -> None:
        self.rows, self.given, self.hits = Counter[str](), Counter[str](), Counter[str]()
        self.examples = self.hits_at_1 = self.hits_at_5 = 0

    def result(self, names: Iterable[str]) -> dict[str, Any]:
        """`names` are the model's labels. As in scikit-learn, a share of nothing is 0."""
        rows, given, hits, names = self.rows, self.given, self.hits, list(names)
        every = list(dict.fromkeys([*names, *rows]))
        return {
            "precision_at_1": self.hits_at_1 / self.examples,
            "recall_at_5": self.hits_at_5 / max(rows.total(), 1),
            "micro_f1": 2 * hits.total() / max(rows.total() + given.total(), 1),
            "macro_f1": sum(2 * hits[k] / max(rows[k] + given[k], 1) for k in every) / max(len(every), 1),
            "baseline": max(rows.values(), default=0) / self.examples,
            "classes": {
                name: {
                    "examples": rows[name],
                    "precision": hits[name] / max(given[name], 1),
                    "recall": hits[name] / max(rows[name], 1),
                }
                for name in names
            },
        }


class LabelSetTally:
    def __init__(
        self, classes: Classes, cut: float, counts: ScoreCounts | None, threshold: float | None, source: str
    ) -> None:
        self._classes, self._cut, self._threshold, self._source = classes, np.float64(cut), threshold, source
        self._names, self._labels = [str(name) for name in classes.names], LabelCounts()
        self._unseen: Counter[Any] = Counter()
        self._cuts = None if counts is None else counts.scores_at(THRESHOLDS)
        self._given_at, self._hits_at = np.zeros((2, len(THRESHOLDS)), int)

    def add(self, block: Block, scored: Iterable[tuple[slice, np.ndarray]]) -> None:
        sets = LabelSets.of(block.labels)
        unseen = self._classes.unseen(every_label(sets))
        self._classes.refuse_respellings(unseen, self._source)
        self._unseen.update(unseen)
        if len(self._unseen) > MAX_CLASSES:
            Classes.of(list(self._unseen))  # Refuses a target of IDs.
        self._labels.rows.update({str(name): count for name, count in unseen.items()})
        targets = encoded(sets, self._classes)
        for rows, scores in scored:
            self._add_rows(scores, targets[rows])

    def _add_rows(self, scores: np.ndarray, targets: LabelSets) -> None:
        labels, best, own = self._labels, highest(scores, RECALLED), own_scores(scores, targets)
        codes = targets.codes[targets.codes < len(self._names)]
        labels.examples += len(targets)
        labels.hits_at_1 += int(hits_among(best[:, :1], targets).sum())
        labels.hits_at_5 += int(hits_among(best, targets).sum())
        given = np.nonzero(scores >= self._cut)[1]
        for counter, found in (
            (labels.rows, codes),
            (labels.given, given),
            (labels.hits, codes[own >= self._cut]),
        ):
            for code, count in zip(*np.unique(found, return_counts=True), strict=True):
                counter[self._names[code]] += int(count)
        if self._cuts is not None:
            self._given_at += _counts_from(self._cuts, scores)
            self._hits_at += _counts_from(self._cuts, own)

    def result(self) -> dict[str, Any]:
        if self._unseen:
            if self._unseen.total() == self._labels.rows.total():
                self._classes.check(list(self._unseen), self._source)
            notices(__name__).warning(
                "The model never saw %s, so %s of the labels in %s count as missed.",
                *(listed(self._unseen), f"{self._unseen.total():,}", self._source),
            )
        return {
            "examples": self._labels.examples,
            "threshold": self._threshold,
            "best_thresholds": self._best_thresholds(),
            **self._labels.result(self._names),
            "unseen_labels": {str(name): count for name, count in self._unseen.items()},
        }

    def _best_thresholds(self) -> dict[str, Any] | None:
        if self._cuts is None:
            return None
        f1 = 2 * self._hits_at / np.maximum(self._given_at + self._labels.rows.total(), 1)
        best = np.flatnonzero(f1 == f1.max())
        return {"f1": {"threshold": float(THRESHOLDS[best[len(best) // 2]]), "score": float(f1.max())}}


def _counts_from(cuts: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """How many scores reach each of the rising `cuts`."""
    reaching = np.sort(scores[scores >= cuts[0]]).astype(float)
    return len(reaching) - reaching.searchsorted(cuts)


def shown_evaluation(result: Mapping[str, Any]) -> Iterator[Shown]:
    first, *others = (f"{title:16}{result[key]:.4f}" for key, title in TITLES.items())
    yield Line(f"{first} on {counted(result['examples'], 'row')}", bold=True)
    yield Line(f"{'Baseline':16}{result['baseline']:.4f} by always giving the commonest label")
    yield from map(Line, others)
    if result["threshold"] is not None:
        yield Line(f"{'Threshold':16}{result['threshold']:.4f}")
    yield Line()
    classes = sorted(result["classes"].items(), key=lambda item: -item[1]["examples"])
    rows = [
        (
            name,
            f"{each['examples']:,}",
            f"{each['precision']:.4f}",
            f"{each['recall']:.4f}" if each["examples"] else "-",
        )
        for name, each in classes
    ]
    rows += [(f"{name} (never seen)", f"{n:,}", "", "") for name, n in result["unseen_labels"].items()]
    yield TextTable(("Label", "Rows", "Precision", "Recall"), rows[:MOST_SHOWN])
    if len(rows) > MOST_SHOWN:
        yield Line(
            f"These are the commonest {MOST_SHOWN} of {len(rows):,} labels. Add --json to get them all."
        )
    if best := result["best_thresholds"]:
        threshold, score = best["f1"]["threshold"], best["f1"]["score"]
        yield Line(f"For these rows the best threshold is {threshold}, with a micro-F1 of {score:.4f}.")
        yield Line("Try one with --threshold P, and keep it by adding --save.")
