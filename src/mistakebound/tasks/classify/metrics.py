"""How good predictions are. Labels here are class indices: 0, 1, ... in the order of `classes_`.

Scores are those of `decision_function`: one a row for two classes, else one a row and class. A grid
search calls these hundreds of times, which is why they skip the validation that scikit-learn's repeat.
"""

from collections.abc import Callable

import numpy as np


def predicted_classes(scores: np.ndarray) -> np.ndarray:
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, n_classes: int) -> np.ndarray:
    """Counts by [true class, predicted class]. Those of a stream's blocks add up."""
    cells = truth.astype(np.intp, copy=False) * n_classes + predicted
    return np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)


def recalls(confusion: np.ndarray) -> np.ndarray:
    """Each class's recall, 0 for one that never occurs."""
    return confusion.diagonal() / np.maximum(confusion.sum(axis=1), 1)


def accuracy(truth: np.ndarray, scores: np.ndarray) -> float:
    return int(np.count_nonzero(predicted_classes(scores) == truth)) / len(truth)


def balanced_accuracy(truth: np.ndarray, scores: np.ndarray) -> float:
    """The mean recall of the classes that occur."""
    confusion = _confusion(truth, scores)
    return float(recalls(confusion)[confusion.any(axis=1)].mean())


def f1(truth: np.ndarray, scores: np.ndarray, code: int = 1) -> float:
    """The F1 of the class `code` of two, or the mean F1 of those that occur or are predicted."""
    confusion = _confusion(truth, scores)
    mentions = confusion.sum(axis=0) + confusion.sum(axis=1)
    each = 2 * confusion.diagonal() / np.maximum(mentions, 1)
    return float(each[code] if scores.ndim == 1 else each[mentions > 0].mean())


def sought_class(truth: np.ndarray, *, has_positive: bool) -> int:
    """Of two classes, the one whose F1 tells most: that of `--positive`, or else the rarer."""
    return int(has_positive or 2 * np.count_nonzero(truth) <= len(truth))


def auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """The area under the ROC curve, or NaN if only one class occurs.

    With more than two classes it is the mean area of each against the rest. Rows are then ranked by the
    class's lead over its best rival, because only differences between a row's scores mean anything.
    """
    present = np.unique(truth)
    if len(present) < 2:
        return float("nan")
    if scores.ndim == 1:
        return _area(truth == 1, scores)
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T
    leads = (scores[:, k] - np.where(scores[:, k] == first, second, first) for k in present)
    return float(np.mean([_area(truth == k, lead) for k, lead in zip(present, leads, strict=True)]))


Metric = Callable[[np.ndarray, np.ndarray], float]
METRICS: dict[str, Metric] = {
    "accuracy": accuracy,
    "balanced-accuracy": balanced_accuracy,
    "f1": f1,
    "auc": auc,
}


def _confusion(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return confusion_matrix(truth, predicted_classes(scores), 2 if scores.ndim == 1 else scores.shape[1])


def _area(is_positive: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive row outscores a negative one, a tie counting half."""
    positives, negatives = np.sort(scores[is_positive]), np.sort(scores[~is_positive])
    below, not_above = (negatives.searchsorted(positives, side).sum() for side in ("left", "right"))
    return float((below + not_above) / (2 * len(positives) * len(negatives)))
