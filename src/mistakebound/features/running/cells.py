"""Rows as the cells that they hold, so that a key that is absent costs nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mistakebound.data.table import Table
from mistakebound.features.running.tilings import TILINGS

UNLISTED = -1  # A key past the limit. If its cell has a number, the `category` is the hash of the key.


@dataclass(eq=False)
class Cells:
    cells: np.ndarray  # of the type `known_cells.CELL`. A row's are in the order of their keys.
    starts: np.ndarray  # of each row in `cells`, and of the row that would come next
    texts: Table | None  # with just the keys of text that these rows hold
    spell: Callable[[Sequence[int]], list[str]]  # the categories of some hashes

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: slice) -> "Cells":
        start, stop, _ = rows.indices(len(self))
        starts, texts = self.starts[start : stop + 1], None if self.texts is None else self.texts[rows]
        return Cells(self.cells[starts[0] : starts[-1]], starts - starts[0], texts, self.spell)

    @property
    def room(self) -> int:
        """About how many features they have at most, with tiles."""
        text = 0 if self.texts is None else int(np.diff(self.texts.spans).sum())
        return 3 * len(self.cells) + 2 * text + TILINGS * len(self)

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)


def text_table(names: Sequence[str], spans: np.ndarray, text: np.ndarray) -> Table:
    numbers, categories = np.empty((len(spans), 0)), np.empty((len(spans), 0), np.uint64)
    return Table(dict.fromkeys(names, "text"), numbers, categories, spans, text, {})
