"""Tags that mark spans, as BIO and BIOES do: which may follow which, and how well spans were found."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from mistakebound.tagging.sentences import Column

_SPAN_TAG = re.compile(r"O|[BIESLU](-.+)?")
_ROLES = str.maketrans("LU", "ES")  # BILOU is BIOES by other letters.


def mark_spans(tags: Sequence[Any]) -> bool:
    """Bare letters without a B or an I, such as the sizes S and L, are ordinary tags."""
    return all(_SPAN_TAG.fullmatch(str(tag)) for tag in tags) and any(
        tag[0] in "BI" or tag[1:] for tag in tags
    )


class Scheme:
    """What each of some span tags does. The sentence's border comes after them, and is like an O."""

    def __init__(self, tags: Sequence[str]) -> None:
        roles = np.array([tag[0].translate(_ROLES) for tag in [*tags, "O"]])
        self.types = np.array([tag[2:] or "_" for tag in [*tags, "O"]])
        self.inside, self.has_ends = roles != "O", bool(np.isin(roles, ["E", "S"]).any())
        self.open, self.later = np.isin(roles, ["B", "I"]), np.isin(roles, ["I", "E"])
        self.continues = self.open[:, None] & self.later & (self.types[:, None] == self.types)

    def spans(self, path: np.ndarray) -> np.ndarray:
        """The length of the span that begins at each place, or 0. As in conlleval, a stray I begins one."""
        joined, inside = self.continues[path[:-1], path[1:]], self.inside[path]
        begins, ends = (np.flatnonzero(inside & ~np.insert(joined, at, False)) for at in (0, len(joined)))
        lengths = np.zeros(len(path), np.int64)
        lengths[begins] = ends - begins + 1
        return lengths


def bordered(codes: np.ndarray, bounds: np.ndarray, border: int) -> np.ndarray:
    """All the sentences' tags as one path, with the border before and after each."""
    return np.insert(codes.astype(np.int64), bounds, border)


def impossible_links(tags: Sequence[Any], seen: np.ndarray) -> np.ndarray:
    """Where tag k cannot follow tag j, given how often it was `seen` to.

    If most spans break the rules, the tags follow another scheme, such as IOB1, and nothing is ruled out.
    """
    if mark_spans(tags):
        scheme = Scheme(tags)
        impossible = ~scheme.continues & (scheme.later | (scheme.open[:, None] & scheme.has_ends))
        if 2 * seen[impossible].sum() < seen[~scheme.continues & scheme.inside].sum():
            return impossible
    return np.zeros(seen.shape, bool)


class Tally:
    """Counts of true, predicted and rightly predicted tags and spans, a batch of sentences at a time."""

    def __init__(self) -> None:
        self.sentences = 0
        self.tags: tuple[Counter, ...] = Counter(), Counter(), Counter()
        self.spans: tuple[Counter, ...] = Counter(), Counter(), Counter()

    def add(self, given: Column, predicted: Column, bounds: np.ndarray) -> None:
        both = Column.joined([Column(list(map(str, each.values)), each.codes) for each in (given, predicted)])
        tags, (truth, guess) = both.values, np.split(both.codes, 2)
        self.sentences += len(bounds) - 1
        _count(self.tags, tags, truth, guess, truth[truth == guess])
        # What is no span tag counts as O here, and rules out span scores in the end.
        scheme = Scheme([tag if _SPAN_TAG.fullmatch(tag) else "O" for tag in tags])
        truth, guess = (bordered(codes, bounds, len(tags)) for codes in (truth, guess))
        true, found = scheme.spans(truth), scheme.spans(guess)
        names, types = np.unique(scheme.types, return_inverse=True)
        truth, guess = types[truth], types[guess]
        right = (true > 0) & (true == found) & (truth == guess)
        _count(self.spans, names.tolist(), truth[true > 0], guess[found > 0], truth[right])

    def scores(self) -> dict[str, Any]:
        """Precision, recall and F1 are those of all spans together, or None for tags that mark no spans."""
        true, found, right = self.tags
        result: dict[str, Any] = {
            "sentences": self.sentences,
            "tokens": true.total(),
            "accuracy": right.total() / true.total(),
        }
        spans = _measures(*(counter.total() for counter in self.spans)) | {"types": _by_name(self.spans)}
        are_spans = mark_spans([*true, *found])
        result |= {
            name: spans[name] if are_spans else None for name in ("precision", "recall", "f1", "types")
        }
        return result | {"tags": _by_name(self.tags)}


def _count(counters: Sequence[Counter], names: Sequence[Any], *codes: np.ndarray) -> None:
    for counter, some in zip(counters, codes, strict=True):
        counter += dict(zip(names, np.bincount(some, minlength=len(names)).tolist(), strict=True))


def _by_name(counters: Sequence[Counter]) -> dict[str, dict[str, float]]:
    names = sorted(counters[0] | counters[1])
    return {name: _measures(*(counter[name] for counter in counters)) for name in names}


def _measures(true: int, found: int, right: int) -> dict[str, Any]:
    precision, recall, f1 = right / max(found, 1), right / max(true, 1), 2 * right / max(true + found, 1)
    return {"precision": precision, "recall": recall, "f1": f1, "support": true}
