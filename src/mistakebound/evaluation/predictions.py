"""Predictions as lines of text, a block at a time."""

import csv
import io
import logging
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from mistakebound.data.options import ReadOptions
from mistakebound.errors import listed, visible
from mistakebound.models.model import Model

_FORMULA = re.compile(r"[=@]|[+-](?![\d.]+([eE][+-]?\d+)?$)")


def predicted_lines(model: Model, data: Any, *, scores: bool, proba: bool, **reading: Any) -> Iterator[str]:
    """Exactly one line for each row: its label, or CSV of any ID, the label, scores and probabilities."""
    options = ReadOptions(**reading)
    if proba:
        model.require_calibration()
    source = model.open(data, options, labelled=False)
    is_csv = scores or proba or options.id is not None
    if is_csv:
        _announce_columns(model, options.id, scores, proba)
    names = np.array([(_cell if is_csv else visible)(name) for name in model.classes.names], object)
    for block in filter(len, source.blocks()):
        values = model.scores(block.rows)
        labels = names[model.codes(values)].tolist()
        if not is_csv:
            yield "\n".join(labels) + "\n"
            continue
        columns = [labels] if block.ids is None else [list(map(_cell, block.ids)), labels]
        if scores:
            columns += values.reshape(len(block), -1).T.tolist()
        if proba:
            columns += model.require_calibration().probabilities(values).T.tolist()
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
        yield text.getvalue()


def _announce_columns(model: Model, id: str | None, scores: bool, proba: bool) -> None:
    names = model.classes.names
    columns = [id] * (id is not None) + ["the label"]
    columns += [f"the score of {listed(names if len(names) > 2 else names[-1:], 20)}"] * scores
    columns += [f"the probability of {listed(names, 20)}"] * proba
    logging.getLogger(__name__).info("Columns: %s.", "; ".join(map(str, columns)))


def _cell(value: Any) -> str:
    """Text that a spreadsheet will not run as a formula."""
    text = visible(value)
    return "'" + text if _FORMULA.match(text) else text
