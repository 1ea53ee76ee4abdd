"""Predictions as lines of UTF-8, made on the threads that read the rows."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from mistakebound.data.block import Block
from mistakebound.data.options import ReadOptions
from mistakebound.keywords import notices
from mistakebound.models.explain import explanation, linear_state
from mistakebound.models.predictor import SCORES_AT_ONCE, Predictor
from mistakebound.options import given
from mistakebound.tasks.options import PredictOptions
from mistakebound.tasks.output import csv_cell, inert

log = notices(__name__)
EXPLAINED = 5  # parts of a score


def predicted_lines(model: Predictor, data: Any, **options: Any) -> Iterator[bytes]:
    """Exactly one line for each row: its answer, or CSV if more is asked for."""
    reading = ReadOptions(**given(ReadOptions, options))
    lines = _Lines(model, PredictOptions(**given(PredictOptions, options)), reading.id)
    source = model.open(data, reading, labelled=False)
    lines.announce()
    return chain.from_iterable(texts for _, texts in source.mapped(lines.of_block))


class _Lines:
    def __init__(self, model: Predictor, asked: PredictOptions, id: str | None) -> None:
        self._model, self._explains, self._id = model, asked.explain, id
        self._is_csv = asked.adds_columns or id is not None
        self._answers = model.task.answer_columns(asked, csv_cell if self._is_csv else inert, model.schema)
        if asked.interval is not None:  # A refusal must come before any output.
            model.task.intervals(np.zeros(0), asked.interval)
        if asked.explain:
            linear_state(model.learner)

    def announce(self) -> None:
        titles = list(self._answers.titles)
        if self._id is not None:
            titles.insert(0, str(self._id))
        if self._explains:
            titles.append(f"what makes up {self._answers.explained}")
        if self._is_csv:
            log.info("Columns: %s.", "; ".join(titles))

    def of_block(self, block: Block) -> Iterable[bytes]:
        """The text at once or, if it may be huge, a piece at a time when it is asked for."""
        texts = (self._text(block, rows, scores) for rows, scores in self._model.scored(block.rows))
        width = self._answers.width
        is_slow_or_wide = self._explains or (width > 2 and width * len(block) > SCORES_AT_ONCE)
        return texts if is_slow_or_wide else list(texts)

    def _text(self, block: Block, rows: slice, scores: np.ndarray) -> bytes:
        columns = self._answers.of(scores)
        if block.ids is not None:
            columns.insert(0, _csv_cells(block.ids[rows]))
        if self._explains:
            columns.append(map(self._reasons, (block.rows[at : at + 1] for at in range(len(block))[rows])))
        lines = columns[0] if len(columns) == 1 else map(",".join, zip(*columns, strict=True))
        return ("\n".join(lines) + "\n").encode()

    def _reasons(self, row: Any) -> str:
        parts = explanation(self._model, row, EXPLAINED)
        return csv_cell("; ".join(f"{name} {amount:+.4g}" for name, amount in parts))


def _csv_cells(values: np.ndarray) -> Iterable[str]:
    """`csv_cell` of each. One look at them all shows that most need no change."""
    texts = list(map(str, values.tolist()))
    joined = " " + " ".join(texts)
    is_plain = joined.isprintable() and not any(sign in joined for sign in (",", '"', " =", " @", " +", " -"))
    return texts if is_plain else map(csv_cell, texts)
