"""Viterbi's search, and the loop that learns from it. A sentence here is what a row is to the engine.

own    own[t, k] is the score that token t's features give tag k
links  links[j, k] is the score of tag k after tag j; the tag after the last is the sentence's border
into   into[k, j] is links[j, k], for reading in vectors
best   best[t, k] is the highest score of any tags up to token t that end in k
path   a tag for each token, then the border
"""

import heapq
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mistakebound.engine.jit import helper, lean_kernel
from mistakebound.engine.rows import SparseRow
from mistakebound.engine.rules import Clock, Weights, step, threshold
from mistakebound.engine.sparse_products import sparse_dots
from mistakebound.engine.tables import new_table
from mistakebound.engine.vectors import SPARE, prefetch
from mistakebound.tasks.tag.index import slot_of
from mistakebound.tasks.tag.maxima import advance, highest_sum


class Tokens(NamedTuple):
    """A sparse row for each token. It has no `values` if all are 1."""

    values: np.ndarray
    features: np.ndarray
    starts: np.ndarray  # of each token in `features`
    bounds: np.ndarray  # of each sentence in `starts`

    def chosen(self, is_kept: np.ndarray, bounds: np.ndarray) -> "Tokens":
        lengths = np.diff(self.starts)
        entries = np.repeat(is_kept, lengths)
        values = self.values[entries] if self.values.size else self.values
        return Tokens(values, self.features[entries], np.append(0, np.cumsum(lengths[is_kept])), bounds)


class Chain(NamedTuple):
    """`table[k, places[f]]` is feature f's weight for tag k. Features not yet in use share place 0."""

    table: np.ndarray
    places: np.ndarray
    after: np.ndarray  # the place of the feature "the tag before is j"


class Lattice(NamedTuple):
    """Room to search any one sentence."""

    own: np.ndarray
    links: np.ndarray
    into: np.ndarray
    best: np.ndarray
    path: np.ndarray
    places: np.ndarray
    ones: np.ndarray


class Difference(NamedTuple):
    """Room for F(x, y) − F(x, ŷ), and for a hash table that merges its entries."""

    values: np.ndarray
    columns: np.ndarray
    slots: np.ndarray


def new_lattice(tokens: Tokens, n_tags: int) -> Lattice:
    length, entries = np.diff(tokens.bounds).max(initial=0), most_entries(tokens)
    width = (n_tags // SPARE + 1) * SPARE
    return Lattice(
        np.zeros((length, width), np.float32),
        new_table(n_tags + 1, width - SPARE, np.float64),
        new_table(n_tags + 1, width - SPARE, np.float64),
        new_table(length, width - SPARE, np.float64),
        np.zeros(length + 1, np.int32),
        np.zeros(entries, np.uint32),
        np.ones(entries, np.float32),
    )


def new_difference(tokens: Tokens) -> Difference:
    size = 2 * most_entries(tokens)
    return Difference(
        np.empty(size, np.float32), np.empty(size, np.uint64), np.empty(4 * size + 1, np.uint32)
    )


def most_entries(tokens: Tokens) -> int:
    return np.diff(tokens.starts[tokens.bounds] + 2 * tokens.bounds).max(initial=0)


@lean_kernel
def _score_tokens(chain: Chain, tokens: Tokens, sentence: int, lattice: Lattice) -> int:
    """Fill in `own`, and return the sentence's length."""
    starts = tokens.starts[tokens.bounds[sentence] : tokens.bounds[sentence + 1] + 1]
    first, n_tags = starts[0], len(chain.table)
    features = tokens.features[first : starts[-1]]
    for entry in range(len(features)):
        lattice.places[entry] = chain.places[features[entry]]
    for entry in range(len(features)):  # Waiting for rare features' weights would take most of the time.
        for k in range(0, min(n_tags, 64) + 15, 16):
            prefetch(chain.table, np.intp(lattice.places[entry]) * n_tags + k)
    values = tokens.values[first:] if tokens.values.size else lattice.ones
    for t in range(len(starts) - 1):
        start, stop = starts[t] - first, starts[t + 1] - first
        sparse_dots(values[start:stop], lattice.places[start:stop], chain.table, lattice.own[t])
    return len(starts) - 1


@lean_kernel
def _search(lattice: Lattice, length: int) -> None:
    """Fill in `best`."""
    own, links, best, border = lattice.own, lattice.links, lattice.best, len(lattice.links) - 1
    for k in range(border):
        best[0, k] = links[border, k] + own[0, k]
    for t in range(1, length):
        advance(best[t - 1, :border], links, own[t], best[t])


@helper
def _best_before(lattice: Lattice, t: int, following: int, barred: int) -> int:
    """The best tag for token t, other than `barred`, given the tag that follows."""
    tag, most = 0, -np.inf
    for j in range(len(lattice.links) - 1):
        score = -np.inf if j == barred else lattice.best[t, j] + lattice.links[j, following]
        if score > most:
            tag, most = j, score
    return tag


@lean_kernel
def _trace_back(lattice: Lattice, stop: int) -> None:
    """Fill in the path before `stop` with the best tags that lead to the one there."""
    for t in range(stop - 1, -1, -1):
        lattice.path[t] = _best_before(lattice, t, lattice.path[t + 1], -1)


@lean_kernel
def decode(chain: Chain, tokens: Tokens, sentences: np.ndarray, lattice: Lattice, tags: np.ndarray) -> None:
    """Write the best tags of `sentences`, under the links that the lattice already has."""
    for sentence in sentences:
        length = _score_tokens(chain, tokens, sentence, lattice)
        if length:
            _search(lattice, length)
            lattice.path[length] = len(chain.table)
            _trace_back(lattice, length)
            for t in range(length):
                tags[tokens.bounds[sentence] + t] = lattice.path[t]


def ranked_paths(lattice: Lattice, length: int, n: int) -> Iterator[tuple[np.ndarray, float]]:
    """The `n` best paths through the sentence that was decoded last, with their scores.

    Any other path leaves a better one at some token, going backwards, and takes the best way from there.
    """
    border = len(lattice.links) - 1
    best, links, path = lattice.best[:length, :border], lattice.links[:border], lattice.path
    loss = -(best[-1] + links[:, border]).max() if length else 0.0
    waiting = [(loss, [border])] if loss < np.inf else []
    while waiting and (n := n - 1) >= 0:
        loss, ending = heapq.heappop(waiting)
        free = length + 1 - len(ending)
        path[free : length + 1] = ending
        _trace_back(lattice, free)
        yield path[:length].copy(), float(0.0 - loss)
        scores, taken = best[:free] + links[:, path[1 : free + 1]].T, (np.arange(free), path[:free])
        regrets = scores[taken][:, None] - scores
        regrets[taken] = np.inf
        for place in np.argsort(regrets, axis=None, kind="stable")[:n]:
            t, tag = divmod(int(place), border)
            if regrets[t, tag] < np.inf:
                heapq.heappush(waiting, (loss + regrets[t, tag], [tag, *path[t + 1 : length + 1].tolist()]))


@lean_kernel
def _find_rival(chain: Chain, lattice: Lattice, truth: np.ndarray, cost: float) -> tuple[float, int, int]:
    """The gap to the best wrong path, whose wrong tags each gain `cost`. And its last wrong token and tag."""
    own, links, best, border = lattice.own, lattice.links, lattice.best, len(chain.table)
    for t, tag in enumerate(truth):
        own[t, tag] -= cost
    _search(lattice, len(truth))
    gap, last, score = np.inf, 0, 0.0
    for t, tag in enumerate(truth):
        following = truth[t + 1] if t + 1 < len(truth) else border
        score += own[t, tag] + links[tag, following]
        kept, best[t, tag] = best[t, tag], -np.inf
        most = highest_sum(best[t, :border], lattice.into[following])
        best[t, tag] = kept
        if score - most < gap:
            gap, last = score - most, t
    following = truth[last + 1] if last + 1 < len(truth) else border
    return gap, last, _best_before(lattice, last, following, truth[last])


@helper
def _copy_link(chain: Chain, lattice: Lattice, j: int, k: int) -> None:
    lattice.links[j, k] = lattice.into[k, j] = chain.table[k, chain.after[j]]


@lean_kernel
def _subtract(
    chain: Chain,
    tokens: Tokens,
    first: int,
    truth: np.ndarray,
    rival: np.ndarray,
    room: Difference,
    used: int,
) -> tuple[int, int]:
    """Write F(x, truth) − F(x, rival) as one row. Returns its size, and the places now in use."""
    n_tags, most, size = len(chain.table), 0, 0
    for t in range(len(truth)):
        if truth[t] != rival[t]:
            most += 2 * (tokens.starts[first + t + 1] - tokens.starts[first + t] + 2)
    slots = room.slots[: 1 << math.frexp(2.0 * most)[1]]  # a power of 2, at least half empty
    slots[:] = 0
    for t in range(len(truth)):
        if t and (truth[t - 1] != rival[t - 1] or truth[t] != rival[t]):
            size = _merge(room, slots, size, chain.after[truth[t - 1]] * n_tags + truth[t], 1.0)
            size = _merge(room, slots, size, chain.after[rival[t - 1]] * n_tags + rival[t], -1.0)
        if truth[t] == rival[t]:
            continue
        for entry in range(tokens.starts[first + t], tokens.starts[first + t + 1]):
            feature, value = tokens.features[entry], tokens.values[entry] if tokens.values.size else 1.0
            if not chain.places[feature]:
                chain.places[feature] = used
                used += 1
            size = _merge(room, slots, size, chain.places[feature] * n_tags + truth[t], value)
            size = _merge(room, slots, size, chain.places[feature] * n_tags + rival[t], -value)
    return size, used


@helper
def _merge(room: Difference, slots: np.ndarray, size: int, column: int, value: float) -> int:
    slot = slot_of(slots, room.columns, np.uint64(column))
    if slots[slot]:
        room.values[slots[slot] - 1] += value
        return size
    room.columns[size], room.values[size], slots[slot] = column, value, size + 1
    return size + 1


@lean_kernel
def learn(
    rule: Any,
    weights: Weights,
    cost: float,
    chain: Chain,
    used: int,
    tokens: Tokens,
    tags: np.ndarray,
    order: np.ndarray,
    start: Clock,
    lattice: Lattice,
    room: Difference,
) -> tuple[int, int]:
    """Count the sentences and updates of one pass. Features that come into use take places from `used` on.

    `weights` are the chain's table as one long row. The pass ends early where that might run out of places.
    """
    updates = 0
    for j in range(len(chain.table)):
        for k in range(len(chain.table)):
            _copy_link(chain, lattice, j, k)
    for i, sentence in enumerate(order):
        if used + len(lattice.places) + SPARE > chain.table.shape[1]:
            return i, updates
        if not _score_tokens(chain, tokens, sentence, lattice):
            continue
        first, stop = tokens.bounds[sentence], tokens.bounds[sentence + 1]
        truth, rival = tags[first:stop], lattice.path
        gap, last, wrong = _find_rival(chain, lattice, truth, cost)
        if gap <= threshold(rule, 1.0):
            for t in range(last, len(truth)):
                rival[t] = truth[t]
            rival[last] = wrong
            _trace_back(lattice, last)
            size, used = _subtract(chain, tokens, first, truth, rival, room, used)
            x = SparseRow(room.values[:size], room.columns[:size], False)
            now = Clock(start.update + updates, start.example + i, start.epoch, start.averaged + i)
            step(rule, weights, x, ((0, 1.0),), gap, 1.0, now)
            for t in range(1, len(truth)):
                _copy_link(chain, lattice, truth[t - 1], truth[t])
                _copy_link(chain, lattice, rival[t - 1], rival[t])
            updates += 1
    return len(order), updates
