"""Predictions as lines of UTF-8, made on the threads that read the rows."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from mistakebound.data.block import Block
from mistakebound.data.options import ReadOptions
from mistakebound.errors import listed, quoted, visible
from mistakebound.evaluation.options import PredictOptions
from mistakebound.models.explain import explanation, linear_state
from mistakebound.models.model import SCORES_AT_ONCE, Model
from mistakebound.options import given

log = logging.getLogger(__name__)
EXPLAINED = 5  # parts of a score
_FORMULA = re.compile(r"[=@]|[+-](?![\d.]+([eE][+-]?\d+)?$)")


def predicted_lines(model: Model, data: Any, **options: Any) -> Iterator[bytes]:
    """Exactly one line for each row: its label, or CSV if more is asked for."""
    reading = ReadOptions(**given(ReadOptions, options))
    lines = _Lines(model, PredictOptions(**given(PredictOptions, options)), reading.id)
    source = model.open(data, reading, labelled=False)
    lines.announce()
    return chain.from_iterable(texts for _, texts in source.mapped(lines.of_block))


class _Lines:
    def __init__(self, model: Model, asked: PredictOptions, id: str | None) -> None:
        self._model, self._asked, self._id = model, asked, id
        self._needs_proba = asked.proba or asked.min_proba is not None
        if self._needs_proba:
            model.require_calibration()
        if asked.explain:
            linear_state(model.learner)
        self._top = min(asked.top or 1, len(model.classes))
        self._is_csv = bool(asked.top or asked.scores or asked.proba or asked.explain) or id is not None
        names = [*model.classes.names, ""]  # The code -1 leaves a label empty.
        spelled = map(csv_cell, names) if self._is_csv else (f"{visible(name)}\n" for name in names)
        self._names = np.array(list(spelled), object)

    def announce(self) -> None:
        asked, names = self._asked, self._model.classes.names
        if self._is_csv:
            scored = "each" if asked.top else listed(names if len(names) > 2 else names[-1:], 20)
            columns = [self._id] * (self._id is not None)
            columns += [f"the {self._top} best labels" if self._top > 1 else "the label"]
            columns += [f"the score of {scored}"] * asked.scores
            columns += [f"the probability of {'each' if asked.top else listed(names, 20)}"] * asked.proba
            columns += [
                f"what makes up the score of {listed(names[1:]) if len(names) == 2 else 'the label'}"
            ] * asked.explain
            log.info("Columns: %s.", "; ".join(map(str, columns)))
        if self._needs_proba and self._model.threshold is None:
            _say_where_the_label_turns(self._model)

    def of_block(self, block: Block) -> Iterable[bytes]:
        """The text at once or, if it may be huge, a piece at a time when it is asked for."""
        texts = (self._text(block, rows, scores) for rows, scores in self._model.scored(block.rows))
        lists_classes = (self._asked.scores or self._asked.proba) and not self._asked.top
        width = len(self._model.classes) if lists_classes else self._top
        is_slow_or_wide = self._asked.explain or (width > 2 and width * len(block) > SCORES_AT_ONCE)
        return texts if is_slow_or_wide else list(texts)

    def _text(self, block: Block, rows: slice, scores: np.ndarray) -> bytes:
        model, asked = self._model, self._asked
        chances = model.require_calibration().probabilities(scores) if self._needs_proba else scores
        codes = labels = model.codes(scores)[:, None]
        if asked.top:
            by_class = scores if scores.ndim == 2 else np.column_stack([-scores, scores])
            codes = labels = _ranked(by_class, codes, self._top)
        if asked.min_proba is not None:
            labels = np.where(np.take_along_axis(chances, codes, 1) < asked.min_proba, -1, codes)
        if not self._is_csv:
            return "".join(self._names[labels[:, 0]].tolist()).encode()

        columns: list[Iterable[str]] = [] if block.ids is None else [_csv_cells(block.ids[rows])]
        columns += self._names[labels].T.tolist()
        if asked.scores:
            columns.append(_numbers(np.take_along_axis(by_class, codes, 1) if asked.top else scores))
        if asked.proba:
            columns.append(_numbers(np.take_along_axis(chances, codes, 1) if asked.top else chances))
        if asked.explain:
            columns.append(map(self._reasons, (block.rows[at : at + 1] for at in range(len(block))[rows])))
        return ("\n".join(map(",".join, zip(*columns, strict=True))) + "\n").encode()

    def _reasons(self, row: Any) -> str:
        parts = explanation(self._model.learner, self._model.encoding, row, EXPLAINED)
        return csv_cell("; ".join(f"{name} {amount:+.4g}" for name, amount in parts))


def _ranked(scores: np.ndarray, predicted: np.ndarray, count: int) -> np.ndarray:
    """The codes of each row's best classes. The predicted one leads, even where a threshold chose it."""
    behind = -scores
    np.put_along_axis(behind, predicted, -np.inf, 1)
    best = np.sort(np.argpartition(behind, count - 1, axis=1)[:, :count], axis=1)
    return np.take_along_axis(best, np.take_along_axis(behind, best, 1).argsort(axis=1, kind="stable"), 1)


def _numbers(values: np.ndarray) -> Iterator[str]:
    """Each row's values, with all the digits that reading them back needs."""
    if values.size == len(values):
        return map(repr, values.ravel().tolist())
    return (",".join(map(repr, row)) for row in values.tolist())


def _say_where_the_label_turns(model: Model) -> None:
    """Labels come from the scores, so weights can put an unlikely label beside its probability."""
    if len(model.classes) != 2:
        if model.learner.params.class_weight:
            log.info("The labels follow the class weights, so a label need not be the most probable one.")
    elif abs((turn := model.require_calibration().probabilities(np.zeros(1))[0, 1]) - 0.5) > 0.1:
        log.info(
            "The label turns to %s at a probability of %.2g, not 0.5. "
            "To move that, run evaluate with --threshold P --save.",
            *(quoted(model.classes.names[1]), turn),
        )


def _csv_cells(values: np.ndarray) -> Iterable[str]:
    """`csv_cell` of each. One look at them all shows that most need no change."""
    texts = list(map(str, values.tolist()))
    joined = " " + " ".join(texts)
    is_plain = joined.isprintable() and not any(sign in joined for sign in (",", '"', " =", " @", " +", " -"))
    return texts if is_plain else map(csv_cell, texts)


def csv_cell(value: Any) -> str:
    """A cell of CSV that a spreadsheet will not run as a formula."""
    text = visible(value)
    text = "'" + text if _FORMULA.match(text) else text
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text
