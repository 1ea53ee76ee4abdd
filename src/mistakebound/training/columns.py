"""What a sample shows of a trained model's columns: how much each matters, and which give the target away."""

from dataclasses import replace
from typing import Any

import numpy as np

from mistakebound.data.table import Table, names_in
from mistakebound.engine.shuffle import shuffled
from mistakebound.models.predictor import Predictor
from mistakebound.training.copies import first_rows, groups_of_copies

MOST_ROWS, FEWEST_ROWS = 500, 20  # on which a column is shuffled
MOST_WORK = 2e7  # entries of features, over all the columns
TELLTALE_ROWS, TELLTALE_COLUMNS = 5_000, 10
ENOUGH_CHANGES = 20  # of the target from row to row, that chance would give
TELLTALE_SHARE = 0.03  # of those, once the rows are sorted by a telltale


def importance(model: Predictor, rows: Any) -> dict[str, float] | None:
    """Each column's share in how far the scores move when one column's cells are shuffled among the rows.

    It is None where that would take long, as for sparse or very wide rows.
    """
    if not isinstance(rows, Table | np.ndarray) or rows.shape[1] < 2 or not model.learner.linear:
        return None
    names = list(rows.kinds) if isinstance(rows, Table) else [f"feature {j}" for j in range(rows.shape[1])]
    work = model.encoding.compact(rows[:FEWEST_ROWS]).size / FEWEST_ROWS * (1 + model.task.n_outputs // 16)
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
    return model.learner.scores(model.encoding.compact(rows)).astype(float)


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
    # Copies of a row would lie side by side in any column's order.
    order = order[first_rows(groups_of_copies(rows[order], strata[order]))]
    rows, strata = rows[order], strata[order]
    counts = np.bincount(strata)
    by_chance = len(strata) - np.sum(counts**2) / len(strata)
    if by_chance < ENOUGH_CHANGES:
        return []
    cells = dict(zip(names_in(rows.kinds, "number"), rows.numbers.T, strict=True))
    cells |= zip(names_in(rows.kinds, "category"), rows.categories.T, strict=True)

    def changes(column: np.ndarray) -> int:
        """Beyond the one that each further stratum must bring."""
        in_order = strata[np.argsort(column, kind="stable")]
        return int(np.count_nonzero(np.diff(in_order)) - (np.count_nonzero(counts) - 1))

    suspects = [name for name in ranked[:TELLTALE_COLUMNS] if name in cells]
    return [name for name in suspects if changes(cells[name]) <= TELLTALE_SHARE * by_chance]
