"""A table's feature columns in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Table:
    """Named feature columns: numbers as float64 with NaN for a gap, the others as `str` objects with ""."""

    columns: dict[str, np.ndarray]
    kinds: dict[str, str]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, rows: Any) -> "Table":
        return Table({name: column[rows] for name, column in self.columns.items()}, self.kinds)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.columns)

    @property
    def encoded_bytes(self) -> int:
        """About how much memory the rows take once encoded."""
        text = sum(sum(map(len, self.columns[name])) for name, kind in self.kinds.items() if kind == "text")
        return 32 * len(self) * len(self.columns) + 8 * text

    @classmethod
    def joined(cls, pieces: Sequence["Table"]) -> "Table":
        kinds = pieces[0].kinds
        return cls({name: np.concatenate([piece.columns[name] for piece in pieces]) for name in kinds}, kinds)
