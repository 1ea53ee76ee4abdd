"""How a stream's answers fared over time, in flat memory, and where they got worse."""

from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import numpy as np

MOST_STRETCHES = 400
BEFORE, AFTER = 16, (2, 8)  # A drop is from so many stretches to the next few.
LEAST_DROP, STANDARD_ERRORS, MOST_DROPS = 0.05, 4.5, 5


@dataclass
class Timeline:
    """The labelled rows in stretches, which double in length as the stream goes on."""

    # For each stretch its rows, and the sums of their measures: the model's, and those of the last label.
    stretches: list[list[Any]] = field(default_factory=lambda: [[0, 0, 0]])
    starts: list[dict[str, Any]] = field(default_factory=list)  # Each one's first `row`, and any `id`.
    length: int = 1
    labelled: int = 0
    unlabelled: int = 0

    @property
    def rows(self) -> int:
        return self.labelled + self.unlabelled

    def add(self, own: Any, of_last: Any) -> None:
        """Take the measures of some rows, in two lists."""
        start = 0
        while start < len(own):
            stretch = self._with_room()
            stop = min(start + self.length - stretch[0], len(own))
            stretch[0] += stop - start
            stretch[1] += sum(own[start:stop])
            stretch[2] += sum(of_last[start:stop])
            self.labelled += stop - start
            start = stop

    def _with_room(self) -> list[Any]:
        """The stretch that the next row falls in."""
        if self.stretches[-1][0] == self.length:
            if len(self.stretches) == MOST_STRETCHES:
                pairs = zip(self.stretches[::2], self.stretches[1::2], strict=True)
                self.stretches = [[a + b for a, b in zip(*pair, strict=True)] for pair in pairs]
                self.starts, self.length = self.starts[::2], 2 * self.length
            self.stretches.append([0, 0, 0])
        if not self.stretches[-1][0]:
            self.starts.append({"row": self.rows + 1})
        return self.stretches[-1]

    def identify(self, ids: np.ndarray) -> None:
        """Take the IDs of the latest rows."""
        first = self.rows - len(ids) + 1
        for start in takewhile(lambda start: start["row"] >= first, reversed(self.starts)):
            start["id"] = str(ids[start["row"] - first])

    def repeat_last(self) -> float | None:
        return sum(stretch[2] for stretch in self.stretches) / self.labelled if self.labelled else None

    def drops(self) -> list[dict[str, Any]]:
        """The places where the share of right answers fell the most clearly, and by more than chance."""
        rows, hits, _ = np.array(self.stretches).T
        found = []
        for at in range(max(AFTER), len(rows) - 1):
            for width in AFTER:
                spans = slice(max(at - BEFORE, 0), at), slice(at, at + width)
                (n, m), (right, still) = ([int(sums[span].sum()) for span in spans] for sums in (rows, hits))
                drop, pooled = right / n - still / m, (right + still) / (n + m)
                error = (pooled * (1 - pooled) * (1 / n + 1 / m)) ** 0.5
                # The continuity correction keeps a few rows from passing for a drop.
                if drop >= LEAST_DROP and (clarity := (drop - (1 / n + 1 / m)) / error) >= STANDARD_ERRORS:
                    place = self.starts[at] | {"rows": m, "before": right / n, "after": still / m}
                    found.append((clarity, at, place))
        chosen: dict[int, dict[str, Any]] = {}
        for _, at, place in sorted(found, key=lambda each: -each[0]):
            if len(chosen) < MOST_DROPS and all(abs(at - other) > BEFORE for other in chosen):
                chosen[at] = place
        return [chosen[at] for at in sorted(chosen)]
