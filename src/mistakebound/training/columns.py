"""What a sample shows of a trained model's columns: how much each matters, and which give the target away."""

from dataclasses import replace
from typing import Any

import numpy as np

from mistakebound.data.table import Table, names_in
from mistakebound.engine.shuffle import shuffled
from mistakebound.models.predictor import Predictor

MOST_ROWS, FEWEST_ROWS = 500, 20  # on which a column is shuffled
MOST_WORK = 2e7  # entries of features, over all the columns
TELLTALE_ROWS, TELLTALE_COLUMNS = 20_000, 10
ENOUGH_CHANGES = 20  # of the target from row to row, that chance would give
TELLTALE_SHARE = 0.03  # of those, once the rows are sorted by a telltale


def importance(model: Predictor, rows: Any) -> dict[str, float] | None:
    """Each column's share in how far the scores move when one column's cells are shuffled among the rows.

    It is None where that would take long, as for sparse or very wide rows.
    """
    if not isinstance(rows, Table | np.ndarray) or rows.shape[1] < 2 or not model.learner.linear:
        return None
    names = list(rows.kinds) if isinstance(rows, Table) else [f"feature {j}" for j in range(rows.shape[1])]
    work = model.encoding.transform(rows[:FEWEST_ROWS]).size / FEWEST_ROWS * (1 + model.task.n_outputs // 16)
    count = min(len(rows), MOST_ROWS, int(MOST_WORK / (len(names) * (1 + work))))
    if count < min(FEWEST_ROWS, len(rows)):
        return None
    some = rows[shuffled(np.arange(len(rows)), 0, 0)[:count]]  # In this order, neighbours are strangers.
    scores = _scores(model, some)
    moves = np.array([np.abs(_scores(model, _shifted(some, j)) - scores).mean() for j in range(len(names))])
    if not moves.any():
        return None
    shares = (moves / moves.sum()).round(4)
    return {names[j]: float(shares[j]) for j in np.argsort(-shares, kind="stable")}


def _scores(model: Predictor, rows: Any) -> np.ndarray:
    return model.learner.scores(model.encoding.transform(rows)).astype(float)


def _shifted(rows: Any, column: int) -> Any:
    """With each row's cell of one column taken from the row before."""
    if isinstance(rows, np.ndarray):
        return _with_shifted(rows, column)
    name = list(rows.kinds)[column]
    for kind, array in (("number", "numbers"), ("category", "categories"), ("text", "spans")):
        if name in (names := names_in(rows.kinds, kind)):
            return replace(rows, **{array: _with_shifted(getattr(rows, array), names.index(name))})
    return rows


def _with_shifted(cells: np.ndarray, place: int) -> np.ndarray:
    cells = cells.copy()
    cells[:, place] = np.roll(cells[:, place], 1, axis=0)
    return cells


def telltales(rows: Any, strata: np.ndarray, ranked: list[str]) -> list[str]:
    """Of the columns that are `ranked` first, those in whose order the target hardly ever changes."""
    if not isinstance(rows, Table):
        return []
    order = shuffled(np.arange(len(rows)), 0, 0)[:TELLTALE_ROWS]
    cells = np.hstack([rows.numbers[order].view(np.uint64), rows.categories[order]])
    names = names_in(rows.kinds, "number") + names_in(rows.kinds, "category")
    if not names:
        return []
    # Copies of a row would lie side by side in any column's order.
    keys = cells @ (2 * np.arange(1, len(names) + 1, dtype=np.uint64) ** 5 + 1)
    distinct = np.sort(np.unique(keys + strata[order].astype(np.uint64), return_index=True)[1])
    found = []
    for name in (name for name in ranked[:TELLTALE_COLUMNS] if name in names):
        column = cells[:, names.index(name)]
        is_few_valued = len(np.unique(column)) <= len(distinct) // ENOUGH_CHANGES + 2 * (strata.max() + 1)
        own = np.arange(len(order)) if is_few_valued else distinct
        values = column[own].view(float) if rows.kinds[name] != "category" else column[own]
        in_order = strata[order][own][np.argsort(values, kind="stable")]
        by_chance = len(own) - np.sum(np.bincount(in_order) ** 2) / len(own)
        changes = np.count_nonzero(np.diff(in_order)) - (len(np.unique(in_order)) - 1)
        if by_chance >= ENOUGH_CHANGES and changes <= TELLTALE_SHARE * by_chance:
            found.append(name)
    return found
