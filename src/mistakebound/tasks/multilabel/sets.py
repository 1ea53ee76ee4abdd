"""Where rows' labels meet their scores. A code past the last score is of a label that the model lacks."""

import numpy as np

from mistakebound.data.label_sets import LabelSets
from mistakebound.data.labels import Classes, Labels


def every_label(sets: LabelSets) -> Labels:
    """The labels of all rows, one after another."""
    return Labels(sets.names, sets.codes)


def encoded(sets: LabelSets, classes: Classes) -> LabelSets:
    """With the codes of `classes`. Two spellings of one label in a row become one."""
    of_name = np.array([classes.index(name) for name in sets.names.tolist()], np.int32)
    is_unknown = of_name < 0
    names = np.concatenate([classes.name_array.astype(object), sets.names[is_unknown].astype(object)])
    of_name[is_unknown] = np.arange(len(classes), len(names))
    codes, starts = of_name[sets.codes], sets.starts
    if len(np.unique(of_name)) < len(of_name):
        rows = rows_of(sets)
        firsts = np.sort(np.unique(rows * len(names) + codes, return_index=True)[1])
        codes, starts = codes[firsts], rows[firsts].searchsorted(np.arange(len(sets) + 1))
    return LabelSets(names, starts, codes, sets.missing)


def rows_of(sets: LabelSets) -> np.ndarray:
    """The row of each of `sets.codes`."""
    return np.arange(len(sets)).repeat(np.diff(sets.starts))


def own_scores(scores: np.ndarray, targets: LabelSets) -> np.ndarray:
    """Of the labels that the rows have."""
    is_known = targets.codes < scores.shape[1]
    return scores[rows_of(targets)[is_known], targets.codes[is_known]]


def hits_among(codes: np.ndarray, targets: LabelSets) -> np.ndarray:
    """For each row, how many of its row of `codes` are its labels."""
    rows = rows_of(targets)
    return np.bincount(rows, (codes[rows] == targets.codes[:, None]).any(axis=1), len(targets))


def rarest_labels(targets: LabelSets) -> np.ndarray:
    """The code of the label of each row that the fewest rows have, or one more code for a row with none."""
    n_codes = len(targets.names)
    by_rarity = np.bincount(targets.codes, minlength=n_codes).argsort(kind="stable")
    ranks = np.full(len(targets), n_codes)
    np.minimum.at(ranks, rows_of(targets), by_rarity.argsort()[targets.codes])
    return np.append(by_rarity, n_codes)[ranks].astype(np.int32)


def highest(scores: np.ndarray, count: int) -> np.ndarray:
    """The codes of each row's best labels, the best first. On a tie, the first."""
    if count > 20:
        return np.argsort(-scores, axis=1, kind="stable")[:, :count]
    left, rows = scores.copy(), np.arange(len(scores))
    codes = np.empty((len(scores), min(count, scores.shape[1])), np.intp)
    for place in range(codes.shape[1]):
        codes[:, place] = left.argmax(axis=1)
        left[rows, codes[:, place]] = -np.inf
    return codes


def above(scores: np.ndarray, cut: float, labels: np.ndarray) -> list[list]:
    """For each row, the `labels` that score `cut` or more, the best first."""
    rows, codes = np.nonzero(scores >= np.float64(cut))
    found = labels[codes[np.lexsort((-scores[rows, codes], rows))]].tolist()
    stops = rows.searchsorted(np.arange(len(scores)), "right").tolist()
    return [found[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]
