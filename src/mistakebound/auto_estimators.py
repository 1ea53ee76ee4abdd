"""`AutoClassifier`: `train`'s search as a scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from mistakebound.data.labels import label_array
from mistakebound.errors import InputError
from mistakebound.model import Model
from mistakebound.models.predictor import Predictor
from mistakebound.models.record import Choice
from mistakebound.sharing import Turns
from mistakebound.trainer import train


class AutoClassifier(ClassifierMixin, BaseEstimator):
    """Chooses features, a learner, its parameters and its epochs on held-out rows, then learns from all.

    It takes raw rows: a DataFrame of numbers, categories, texts and dates, with gaps or not; a list of texts;
    an array; or a sparse matrix. A fit costs about as much as ten of a single learner.

    Parameters
    ----------
    metric : what to maximise: "accuracy", "balanced-accuracy", "f1" (of the rarer of two classes) or "auc".
    random_state : seeds the held-out rows, the tiles and the order of learning.

    Attributes
    ----------
    model_ : the `Model`, to save, export or train further.
    best_params_ : the keywords with which `train` repeats the choice.
    best_score_ : the choice's metric on the held-out rows.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> X, y = make_circles(600, noise=0.05, factor=0.5, random_state=0)
    >>> AutoClassifier().fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.95
    True
    """

    def __init__(self, metric: str = "accuracy", random_state: Any = 0) -> None:
        self.metric = metric
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose, and learn."""
        if y is None:
            raise InputError("Learning requires y to be passed, but the target y is None.")
        target = getattr(y, "name", None)
        y, seed = column_or_1d(label_array(y), warn=True), self.random_state
        check_classification_targets(y)
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        rows = self._rows(X, reset=True)
        model = train(rows, y, sample_weight=sample_weight, task="classify", metric=self.metric, seed=seed)
        classes, parts = np.unique(y), model._parts()
        if len(classes) != len(model.classes_):
            raise InputError("y spells one label in two ways, such as '1' and '1.0'. Spell them alike.")
        if isinstance(target, str) and target and parts.schema.header and target not in parts.schema.columns:
            parts.schema = replace(parts.schema, target=target)  # `evaluate` then finds it in a whole table.
        choice = cast(Choice, parts.record and parts.record.choice)
        self.model_, self.classes_, self.best_score_ = model, classes, choice.score
        self.best_params_ = choice.settings | choice.reading
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row."""
        labels = self._fitted().predict(self._rows(X, reset=False))
        return self.classes_[np.argsort(self._codes())[self._parts().task.encode(labels)]]

    def predict_proba(self, X: Any) -> np.ndarray:
        """For each row, the probability of each of `classes_`."""
        return self._fitted().predict_proba(self._rows(X, reset=False))[:, self._codes()]

    def decision_function(self, X: Any) -> np.ndarray:
        """One score a row for two classes, positive for `classes_[1]`. For more, a score for each class."""
        scores, codes = self._scores(X), self._codes()
        return scores[:, codes] if scores.ndim == 2 else scores if codes[1] else -scores

    def _parts(self) -> Predictor:
        """What `save` and the commands work with."""
        return self._fitted()._parts()

    def _fitted(self) -> Model:
        check_is_fitted(self, "model_")
        return self.model_

    @property
    def _turns(self) -> Turns:
        return self._fitted()._turns

    def _scores(self, X: Any) -> np.ndarray:
        return self._fitted().decision_function(self._rows(X, reset=False))

    def _codes(self) -> np.ndarray:
        """The model's for `classes_`. It sorts "9" before "10", which scikit-learn does not."""
        return self._parts().task.encode(self.classes_)

    def _rows(self, X: Any, *, reset: bool) -> Any:
        """`X` as `train` takes it. A table's columns are found by name, in any order."""
        if (
            hasattr(X, "columns")
            or isinstance(X, dict)
            or (isinstance(X, list) and X and isinstance(X[0], dict))
        ):
            return validate_data(self, X, skip_check_array=True) if reset and hasattr(X, "shape") else X
        if (isinstance(X, list | tuple) or getattr(X, "ndim", 0) == 1) and any(isinstance(x, str) for x in X):
            return np.array(X, object)
        X = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite="allow-nan"
        )
        if not reset:
            names = self._parts().schema.columns
        elif isinstance(X, np.ndarray) and (X.dtype.kind in "OU" or np.isnan(X).any()):
            names = tuple(f"x{j}" for j in range(X.shape[1]))  # Only a table has categories and gaps.
        else:
            names = ()
        return dict(zip(names, X.T, strict=True)) if names else X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags
