"""The public face of a trained model."""

import copy
from typing import Any

import numpy as np

from mistakebound.data.labels import Classes
from mistakebound.data.options import Schema
from mistakebound.features.encoding import unchanged
from mistakebound.learners.base import OnlineClassifier
from mistakebound.models.bundle import Bundle


class Model:
    """An estimator with the encoding of its input. `train` and `load` make these.

    Its methods take raw rows: a path, a list of paths, an array, a sparse matrix or a DataFrame. A table's
    columns may come in any order, and the label need not be among them.

    >>> from mistakebound import train
    >>> model = train({"legs": [4, 2, 2], "coat": ["fur", "down", ""]}, ["cat", "hen", "hen"])
    >>> model.predict([{"coat": "scales", "legs": 2}]).tolist()
    ['hen']
    """

    def __init__(self, bundle: Bundle, /) -> None:
        if not isinstance(bundle, Bundle):
            raise TypeError("A Model comes from mistakebound.train or mistakebound.load.")
        self._bundle = bundle

    @property
    def estimator(self) -> Any:
        """The fitted estimator. It takes encoded rows, and its classes are positions in `classes_`."""
        return self._bundle.estimator

    @property
    def classes_(self) -> np.ndarray:
        """The labels, spelled as in the training input."""
        return self._bundle.classes.decode(slice(None))

    @property
    def threshold(self) -> float | None:
        """The probability from which `predict` answers `classes_[1]`, if one was set in training."""
        return self._bundle.threshold

    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each row, that of `classes_[1]`; with more than two classes, one for each class."""
        kinds = list(self._bundle.schema.kinds.values())
        if kinds in (["text"], ["category"]) and isinstance(X, list) and all(isinstance(x, str) for x in X):
            X = np.array(X, object)  # For a model of one text column, these are rows and not file names.
        scores = [self._bundle.scores(block.rows) for block in self._bundle.open(X, labelled=False).blocks()]
        return np.concatenate(scores) if scores else self._bundle.scores(np.empty((0, 0)))

    def predict(self, X: Any) -> np.ndarray:
        """A label for each row."""
        return self._bundle.labels(self.decision_function(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """For each row, the probability of each of `classes_`. Only a calibrated model has them."""
        return self._bundle.require_calibration().probabilities(self.decision_function(X))

    def __repr__(self) -> str:
        features, classes = self._bundle.encoding.n_features, len(self._bundle.classes)
        return f"<Model of {features:,} features and {classes:,} classes: {self.estimator!r}>"


def bundle_of(model: Any) -> Bundle:
    """The parts of a Model or of a bare estimator, which is a model whose encoding changes nothing."""
    if isinstance(model, Model):
        return model._bundle
    if not isinstance(model, OnlineClassifier):
        raise TypeError(f"Expected a Model or one of mistakebound's estimators, not {type(model).__name__}.")
    classes = Classes(tuple(model.classes_))
    if not hasattr(model, "feature_names_in_"):
        return Bundle(model, unchanged(model.n_features_in_), classes, Schema(shape=(model.n_features_in_,)))
    # Fitted on a DataFrame. The encoding finds the columns by name, and hands on a plain matrix.
    unnamed: Any = copy.copy(model)
    kinds = dict.fromkeys(vars(unnamed).pop("feature_names_in_"), "number")
    schema = Schema(format="table", columns=tuple(kinds), kinds=kinds)
    return Bundle(unnamed, unchanged(len(kinds), list(kinds)), classes, schema)
