"""Learning a square about the origin, with a bound on the mistakes."""

import math
from collections.abc import Iterator
from typing import Any

from mistakebound.errors import InputError
from mistakebound.theory.checks import check_count, check_label

MAX_SIZE = 2**53


class SquareLearner:
    """Learns the whole l from 1 to `size` for which the label is +1 just where |x₁| ≤ l and |x₂| ≤ l.

    `guess` changes only after a mistake. With `strategy="grow"` it starts at 1 and moves to the nearest
    l that fits all the examples: at most `size − 1` mistakes. With `"halve"` it moves to the middle of
    those that fit: at most ⌊log₂ size⌋.

    >>> learner = SquareLearner(size=80, strategy="halve")
    >>> for x, label in learner.adversary():
    ...     learner.update(x, label)
    >>> learner.mistakes, learner.bound(), learner.guess
    (6, 6, 80)
    """

    def __init__(self, size: int = 80, strategy: str = "halve") -> None:
        if strategy not in ("grow", "halve"):
            raise InputError(f"strategy must be 'grow' or 'halve', not {strategy!r}.")
        self.size = check_count("size", size, MAX_SIZE)
        self.strategy = strategy
        self.mistakes = 0
        self._low, self._high = 1, self.size  # The l that fit every example so far.
        self.guess = self._choose()

    def predict(self, x: Any) -> int:
        """+1 if the point `x` is in the guessed square or on its edge, else −1."""
        return 1 if _reach(x) <= self.guess else -1

    def update(self, x: Any, label: int) -> None:
        """Rule out the squares that disagree with `label`, and guess again if the guess was one."""
        check_label(label)
        reach = _reach(x)
        low = max(self._low, reach) if label == 1 else self._low
        high = self._high if label == 1 else min(self._high, reach - 1)
        if low > high:
            raise InputError(
                f"No square fits: label {int(label):+d} at ({x[0]}, {x[1]}) needs "
                f"l {'≥' if label == 1 else '<'} {reach}, but l is from {self._low} to {self._high}."
            )
        self._low, self._high = low, high
        if not low <= self.guess <= high:
            self.mistakes += 1
            self.guess = self._choose()

    def bound(self) -> int:
        """The most mistakes that this strategy can make."""
        return self.size - 1 if self.strategy == "grow" else self.size.bit_length() - 1

    def adversary(self) -> Iterator[tuple[tuple[int, int], int]]:
        """Examples `(x, label)` that force the bound, if each is passed to `update` before the next.

        Each is a positive point just outside the guess: the mistake that rules out the fewest squares.
        """
        for _ in range(self.bound()):
            if self.guess == self._high:
                return
            yield (self.guess + 1, 0), 1

    def _choose(self) -> int:
        return self._low if self.strategy == "grow" else (self._low + self._high) // 2


def _reach(x: Any) -> int:
    """The least whole l whose square holds the point."""
    try:
        first, second = x
        return max(math.ceil(abs(float(first))), math.ceil(abs(float(second))))
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"A point must be two finite numbers, not {x!r}.") from None
