"""What `predict` writes of a number: the prediction, and any interval around it."""

from collections.abc import Callable, Iterable

import numpy as np

from mistakebound.tasks.output import number_cells


class NumberColumns:
    explained = "the prediction"

    def __init__(
        self,
        answers: Callable[[np.ndarray], np.ndarray],
        intervals: Callable[[np.ndarray, float], np.ndarray],
        coverage: float | None,
    ) -> None:
        self._answers, self._intervals, self._coverage = answers, intervals, coverage
        self.titles, self.width = ["the prediction"], 1
        if coverage is not None:
            self.titles.append(f"the low and the high end of its {100 * coverage:g}% interval")
            self.width = 3

    def of(self, scores: np.ndarray) -> list[Iterable[str]]:
        columns: list[Iterable[str]] = [number_cells(self._answers(scores))]
        if self._coverage is not None:
            columns.append(number_cells(self._intervals(scores, self._coverage)))
        return columns
