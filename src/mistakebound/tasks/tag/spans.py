"""Tags that mark spans, as BIO and BIOES do: which may follow which, and how well spans were found."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mistakebound.errors import InputError
from mistakebound.tasks.tag.sentences import Column, tagged_runs

_PREFIXED = re.compile(r"(?is)(?P<role>[BIESLUMW])([-_:.](?P<type>.*))?")
_SUFFIXED = re.compile(r"(?is)(?P<type>.+)[-_:.](?P<role>[BIESLUMW])")
_FORMAT_2_SPELLING = re.compile(r"O|[BIESLU](-.+)?")
_ROLES = str.maketrans("LUMW", "ESIS")  # BILOU, BMES and BMEWO are BIOES by other letters.
OUTSIDE = ("O", "o", "0")


def _parts(tag: Any) -> tuple[str, str]:
    """A tag's role, as a letter of BIOES, and the type of its span. What is no span tag has no role."""
    if tag in OUTSIDE:
        return "O", ""
    if found := _PREFIXED.fullmatch(str(tag)) or _SUFFIXED.fullmatch(str(tag)):
        return found["role"].upper().translate(_ROLES), found["type"] or ""
    return "", ""


def mark_spans(tags: Iterable[Any]) -> bool:
    """A few other tags, such as X for padding, do not hide spans. The sizes S, M and L are no spans."""
    distinct = set(tags) - {None, *OUTSIDE}
    parts = list(map(_parts, distinct))
    if any(kind for _, kind in parts):
        return 2 * sum(bool(role) for role, _ in parts) > len(parts)
    return all(role for role, _ in parts) and any(str(tag)[0] in "BIbi" for tag in distinct)


class Scheme:
    """What each of some span tags does. The sentence's border comes after them, and is like an O."""

    def __init__(self, tags: Sequence[Any]) -> None:
        roles, types = np.array([_parts(tag) for tag in [*tags, "O"]]).T
        self.types = np.where(types == "", "_", types)
        self.is_other, self.has_ends = roles == "", bool(np.isin(roles, ["E", "S"]).any())
        self.inside = ~self.is_other & (roles != "O")
        self.open, self.later = np.isin(roles, ["B", "I"]), np.isin(roles, ["I", "E"])
        self.continues = self.open[:, None] & self.later & (self.types[:, None] == self.types)

    def spans(self, path: np.ndarray) -> np.ndarray:
        """The length of the span that begins at each place, or 0. As in conlleval, a stray I begins one."""
        joined, inside = self.continues[path[:-1], path[1:]], self.inside[path]
        begins, ends = (np.flatnonzero(inside & ~np.insert(joined, at, False)) for at in (0, len(joined)))
        lengths = np.zeros(len(path), np.int64)
        lengths[begins] = ends - begins + 1
        return lengths

    def total_by_type(self, counts: np.ndarray) -> np.ndarray:
        """For each tag, the sum of the `counts` of all tags of its type."""
        return (self.types[:, None] == self.types) @ counts


def bordered(codes: np.ndarray, bounds: np.ndarray, border: int) -> np.ndarray:
    """All the sentences' tags as one path, with the border before and after each."""
    return np.insert(codes.astype(np.int64), bounds, border)


def impossible_links(tags: Sequence[Any], seen: np.ndarray, format_2: bool = False) -> np.ndarray:
    """Where tag k cannot follow tag j, given how often it was `seen` to.

    If most spans break the rules, the tags follow another scheme, such as IOB1, and nothing is ruled out. So
    too for one type of span, except in a tagger of `format_2`, which also knows fewer spellings.
    """
    nothing = np.zeros(seen.shape, bool)
    if not mark_spans(tags) or (format_2 and not all(_FORMAT_2_SPELLING.fullmatch(tag) for tag in tags)):
        return nothing
    scheme = Scheme(tags)
    is_break = ~scheme.continues & ~scheme.is_other & ~scheme.is_other[:, None]
    unbegun, unended = is_break & scheme.later, is_break & scheme.open[:, None] & scheme.has_ends
    n_spans = (seen * (~scheme.continues & scheme.inside)).sum(axis=0)
    if 2 * seen[unbegun | unended].sum() >= n_spans.sum():
        return nothing
    if not format_2:
        half = scheme.total_by_type(n_spans) / 2
        unbegun &= scheme.total_by_type((seen * unbegun).sum(axis=0)) < half
        unended &= (scheme.total_by_type((seen * unended).sum(axis=1)) < half)[:, None]
    return unbegun | unended


class Tally:
    """Counts of true, predicted and rightly predicted tags and spans, a batch of sentences at a time."""

    def __init__(self) -> None:
        self.sentences = 0
        self.tags: tuple[Counter, ...] = Counter(), Counter(), Counter()
        self.spans: tuple[Counter, ...] = Counter(), Counter(), Counter()

    def add(self, given: Column, predicted: Column, bounds: np.ndarray) -> None:
        """A token that was `given` no tag does not count."""
        self.sentences += len(bounds) - 1
        is_tagged, bounds = tagged_runs(given, bounds)
        both = Column.joined([Column(list(map(str, each.values)), each.codes) for each in (given, predicted)])
        tags, (truth, guess) = both.values, both.codes.reshape(2, -1)[:, is_tagged]
        _count(self.tags, tags, truth, guess, truth[truth == guess])
        scheme = Scheme(tags)
        truth, guess = (bordered(codes, bounds, len(tags)) for codes in (truth, guess))
        true, found = scheme.spans(truth), scheme.spans(guess)
        names, types = np.unique(scheme.types, return_inverse=True)
        truth, guess = types[truth], types[guess]
        right = (true > 0) & (true == found) & (truth == guess)
        _count(self.spans, names.tolist(), truth[true > 0], guess[found > 0], truth[right])

    def scores(self) -> dict[str, Any]:
        """Precision, recall and F1 are those of all spans together, or None for tags that mark no spans."""
        true, found, right = self.tags
        if not true:
            raise InputError("There are no tokens with a tag in the files.")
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
