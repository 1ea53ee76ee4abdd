"""`AutoClassifier` and `AutoRegressor`: `train`'s search as scikit-learn estimators."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from mistakebound.data.arrays import as_matrix
from mistakebound.data.labels import Labels
from mistakebound.errors import InputError
from mistakebound.estimators.base import as_table, check_any_weight, is_table, target_column
from mistakebound.estimators.classifier import check_two_classes, warn_of_quantities
from mistakebound.learners.rows import check_sample_weight
from mistakebound.model import Model
from mistakebound.models.predictor import Predictor
from mistakebound.sharing import Turns
from mistakebound.tasks.record import Choice
from mistakebound.trainer import train


class _AutoEstimator(BaseEstimator):
    metric: str
    random_state: Any
    kinds: Mapping[Any, str] | None

    def _train(self, X: Any, y: np.ndarray, weights: np.ndarray | None, task: str, target: Any) -> None:
        """`target` is the name that `y` came with, if any."""
        check_any_weight(weights)
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        rows, kinds = self._rows(X, reset=True), self.kinds or {}
        if kinds:
            rows, kinds = as_table(rows, kinds)
        reading: dict[str, Any] = {"task": task} | ({"kinds": kinds} if kinds else {})
        model = train(rows, y, sample_weight=weights, metric=self.metric, seed=seed, **reading)
        parts = model._parts()
        self._check_trained(model, y)
        if isinstance(target, str) and target and parts.schema.header and target not in parts.schema.columns:
            parts.schema = replace(parts.schema, target=target)  # `evaluate` then finds it in a whole table.
        choice = cast(Choice, parts.record and parts.record.choice)
        self.model_, self.best_score_ = model, choice.score
        self.best_params_ = choice.settings | choice.added_to(reading)

    def _check_trained(self, model: Model, y: np.ndarray) -> None:
        pass

    def _parts(self) -> Predictor:
        """What `save` and the commands work with."""
        return self._fitted()._parts()

    def _fitted(self) -> Model:
        check_is_fitted(self, "model_")
        return self.model_

    @property
    def _turns(self) -> Turns:
        return self._fitted()._turns

    def _rows(self, X: Any, *, reset: bool = False) -> Any:
        """`X` as `train` takes it. A table's columns are found by name, in any order."""
        if is_table(X):
            return validate_data(self, X, skip_check_array=True) if reset and hasattr(X, "shape") else X
        if (isinstance(X, list | tuple) or getattr(X, "ndim", 0) == 1) and any(isinstance(x, str) for x in X):
            return np.array(X, object)
        X = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite="allow-nan"
        )
        if reset:
            # Only a table has categories and gaps.
            if isinstance(X, np.ndarray) and (X.dtype.kind in "OU" or np.isnan(X).any()):
                return as_table(X, {})[0]
            self._means = 0.0 if sparse.issparse(X) else X.mean(axis=0)
        elif names := self._parts().schema.columns:
            return dict(zip(names, (X.toarray() if sparse.issparse(X) else X).T, strict=True))
        return _without_gaps(X, self._means)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags


def _without_gaps(X: Any, means: Any) -> Any:
    """A NaN counts as its column's mean, as in a table, or as 0 if the training rows were sparse."""
    if sparse.issparse(X):
        if (gaps := np.isnan(X.data)).any():
            X = X.copy()
            X.data[gaps] = np.broadcast_to(means, X.shape[1])[X.indices[gaps]]
        return X
    X = as_matrix(X)
    return np.where(gaps, means, X) if (gaps := np.isnan(X)).any() else X


class AutoClassifier(ClassifierMixin, _AutoEstimator):
    """Chooses features, a learner, its parameters and its epochs on held-out rows, then learns from all.

    It takes raw rows: a DataFrame of numbers, categories, texts and dates, with gaps or not; a list of texts;
    an array; or a sparse matrix. A fit costs about as much as ten of a single learner.

    Parameters
    ----------
    metric : what to maximise: "accuracy", "balanced-accuracy", "f1" (of the rarer of two classes) or "auc".
    random_state : seeds the held-out rows, the tiles and the order of learning.
    kinds : a dict from a column to "number", "category", "text" or "date", where its values would mislead.
        An array's columns go by their positions.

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

    def __init__(
        self, metric: str = "accuracy", random_state: Any = 0, kinds: Mapping[Any, str] | None = None
    ) -> None:
        self.metric = metric
        self.random_state = random_state
        self.kinds = kinds

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose, and learn."""
        labels = target_column(y)
        check_classification_targets(labels)
        weights = check_sample_weight(sample_weight, len(labels))
        present = Labels.of(labels if weights is None else labels[weights > 0])
        check_two_classes(list(present.counts()))
        warn_of_quantities(present)
        self._train(X, labels, weights, "classify", getattr(y, "name", None))
        self.classes_ = np.unique(labels)
        return self

    def _check_trained(self, model: Model, y: np.ndarray) -> None:
        if len(np.unique(y)) != len(model.classes_):
            raise InputError("y spells one label in two ways, such as '1' and '1.0'. Spell them alike.")

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row."""
        labels = self._fitted().predict(self._rows(X))
        return self.classes_[np.argsort(self._codes())[self._parts().task.encode(labels)]]

    def predict_proba(self, X: Any) -> np.ndarray:
        """For each row, the probability of each of `classes_`."""
        return self._fitted().predict_proba(self._rows(X))[:, self._codes()]

    def decision_function(self, X: Any) -> np.ndarray:
        """One score a row for two classes, positive for `classes_[1]`. For more, a score for each class."""
        scores, codes = self._fitted().decision_function(self._rows(X)), self._codes()
        if scores.ndim == 2:
            return scores[:, codes]
        return scores if codes[1] else -scores

    def _codes(self) -> np.ndarray:
        """The model's for `classes_`. It sorts "9" before "10", which scikit-learn does not."""
        return self._parts().task.encode(self.classes_)


class AutoRegressor(RegressorMixin, _AutoEstimator):
    """`AutoClassifier` for a numeric target, of any scale. It has the same attributes, without `classes_`.

    Parameters
    ----------
    metric : what to choose by: "rmse", "mae" or "r2".
    random_state, kinds : as for `AutoClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(600, random_state=0)
    >>> AutoRegressor().fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.85
    True
    """

    def __init__(
        self, metric: str = "rmse", random_state: Any = 0, kinds: Mapping[Any, str] | None = None
    ) -> None:
        self.metric = metric
        self.random_state = random_state
        self.kinds = kinds

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose, and learn."""
        targets = target_column(y)
        weights = check_sample_weight(sample_weight, len(targets))
        self._train(X, targets, weights, "regress", getattr(y, "name", None))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The number for each row."""
        return self._fitted().predict(self._rows(X))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """For each row, the ends of a range that holds its target for this share of rows."""
        return self._fitted().predict_interval(self._rows(X), coverage)
