"""Weights kept as a list of classes for each feature, for models of many classes in which most stay 0.

The lists lie in tables of one row. Each is in order, has room for a power of two of classes, and moves when
it is full, which leaves its room to another. One that would hold half of all classes holds them all instead,
so that the commonest features are scored in vectors.
"""

from typing import Any, NamedTuple

import numpy as np

from mistakebound.engine.jit import helper
from mistakebound.engine.rows import Pass, Row, ahead, over, row_at
from mistakebound.engine.scorers import Moves, Verdict, against_rival, score_row
from mistakebound.engine.vectors import prefetch

_signed: Any = np.intp
FULL_FROM = 2  # A list with room for more than one class in so many holds them all.


class Lists(NamedTuple):
    spans: np.ndarray  # Where each feature's list starts, and its size. The intercept's is the last.
    classes: np.ndarray  # The class at each place in the tables.
    # For each size, 1 + the start of a room that was left, or 0. Its first class leads likewise to the next.
    vacant: np.ndarray
    used: np.ndarray  # The first place that no list has had.
    wanted: np.ndarray  # How many places there had to be for the last step.
    n_classes: int


class ListedClasses(NamedTuple):
    """Its gap is NaN, which ends a pass, if the lists may lack the room for a step."""

    lists: Lists
    scores: np.ndarray

    def score_row(self, work: Pass, position: int) -> int:
        for j in row_at(work.rows, ahead(work, position + 2), False).columns:
            prefetch(self.lists.spans, 2 * np.intp(j))
        for j in row_at(work.rows, ahead(work, position + 1), False).columns:
            prefetch(work.weights, np.intp(self.lists.spans[j, 0]))
            prefetch(self.lists.classes, np.intp(self.lists.spans[j, 0]))
        self.scores[0] = 0
        row = row_at(work.rows, work.order[position], True)
        over(row, _add_products, (self.lists, work.weights[0], self.scores[0]))
        return 0

    def judge(self, work: Pass, position: int, label: int, threshold: float) -> Verdict:
        gap, rival, moves = against_rival(self.scores[score_row(self, work, position)], label)
        if gap <= threshold:
            row = row_at(work.rows, work.order[position], True)
            self.lists.wanted[0] = self.lists.used[0] + most_room(self.lists, row, 2)
            gap = gap if self.lists.wanted[0] <= len(self.lists.classes) else np.nan
        return gap, rival, moves

    def note_step(self, work: Pass, position: int, moves: Moves) -> None:
        pass


@helper
def most_room(lists: Lists, row: Row, n_moves: int) -> int:
    """The most places that the row's lists can take up when each gains `n_moves` classes."""
    return int(over(row, _room_to_move, (lists, n_moves))) if n_moves else 0


@helper
def _room_to_move(j: int, x: float, lists: Lists, n_moves: int) -> int:
    """Two more classes move a list at most once. More may take it through smaller rooms first."""
    size, n_classes = lists.spans[j, 1], lists.n_classes
    last = min(2 * FULL_FROM * (size + max(n_moves - 1, 1)), n_classes)
    earlier = 2 * (size + n_moves) if n_moves > 2 else 0
    return last + earlier if size < n_classes else 0


@helper
def _add_products(j: int, x: float, lists: Lists, weights: np.ndarray, scores: np.ndarray) -> float:
    start, size = lists.spans[j, 0], lists.spans[j, 1]
    if size == len(scores):
        own = weights[start : start + size]
        for k in range(len(own)):
            scores[k] += own[k] * x
    else:
        for place in range(np.uintp(start), np.uintp(start + size)):
            scores[lists.classes[place]] += weights[place] * x
    return 0.0


@helper
def find(lists: Lists, j: int, k: int) -> int:
    """The place of class `k` in feature `j`'s list, or -1."""
    start, size = _signed(lists.spans[j, 0]), _signed(lists.spans[j, 1])
    if size == lists.n_classes:
        return start + k
    if size == 0:
        return -1
    while size > 1:
        half = size >> 1
        start += half if lists.classes[np.uintp(start + half)] <= k else 0
        size -= half
    return start if lists.classes[np.uintp(start)] == k else -1


@helper
def include(lists: Lists, j: int, k: int, tables: Any) -> int:
    """Give class `k` a place in feature `j`'s list, which may move it. Free places hold first values."""
    known = find(lists, j, k)
    if known >= 0:
        return known
    start, size, n_classes = _signed(lists.spans[j, 0]), _signed(lists.spans[j, 1]), lists.n_classes
    if size != 1 and size & (size - 1) == 0:
        room = max(2, 2 * size)
        holds_all = FULL_FROM * room > n_classes
        old, start = start, _take_room(lists, n_classes if holds_all else room)
        for n in range(size):
            _swap(lists, tables, old + n, start + (np.intp(lists.classes[old + n]) if holds_all else n))
        lists.spans[j, 0] = start
        if size:
            lists.classes[old], lists.vacant[size] = lists.vacant[size], old + 1
        if holds_all:
            for n in range(n_classes):
                lists.classes[start + n] = n
            lists.spans[j, 1] = n_classes
            return start + k
    place, lists.spans[j, 1] = start + size, size + 1
    while place > start and lists.classes[place - 1] > k:
        _swap(lists, tables, place - 1, place)
        place -= 1
    lists.classes[place] = k
    return place


@helper
def _take_room(lists: Lists, size: int) -> int:
    start = lists.vacant[size] - 1
    if start >= 0:
        lists.vacant[size] = lists.classes[start]
        return start
    lists.used[0] += size
    return lists.used[0] - size


@helper
def _swap(lists: Lists, tables: Any, a: int, b: int) -> None:
    weights, lag, own = tables
    lists.classes[a], lists.classes[b] = lists.classes[b], lists.classes[a]
    weights[0, a], weights[0, b] = weights[0, b], weights[0, a]
    if lag.size:
        lag[0, a], lag[0, b] = lag[0, b], lag[0, a]
    if own.size:
        own[0, a], own[0, b] = own[0, b], own[0, a]
