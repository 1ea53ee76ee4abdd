"""Small synthetic data, and models of it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mistakebound import Model, Perceptron
from mistakebound.data.labels import Classes
from mistakebound.data.source import open_source
from mistakebound.features.encoding import learn_encoding
from mistakebound.models.predictor import Predictor
from mistakebound.tasks.classify.task import Classification


def points(n_rows=80, n_classes=2, seed=0):
    random = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    return random.normal(np.eye(4)[y]), y


def loans(n_rows=300, outcomes=("no", "yes"), seed=0, notes=False):
    """A table with unscaled numbers, categories and gaps in both. The label comes last."""
    X, y = points(n_rows, len(outcomes), seed)
    frame = pd.DataFrame(
        {
            "age": (40 + 9 * X[:, 0]).round(),
            "job": np.array(["cook", "vet", "pilot", None])[np.digitize(X[:, 1], [0, 1, 2])],
            "income": np.where(X[:, 3] > 1, np.nan, (50_000 + 9000 * X[:, 2]).round(2)),
        }
    )
    if notes:
        frame["note"] = [f"paid {'late' if x > 0.5 else 'early'} in week {n}" for n, x in enumerate(X[:, 0])]
    return frame.assign(outcome=np.array(outcomes)[y])


def model_of(data, estimator=None, *, options=None, scale=None):
    source = open_source(data, options)
    block = source.read_all()
    encoding, classes = learn_encoding(block.rows, scale=scale), Classes.of(block.labels)
    estimator = Perceptron(average=True) if estimator is None else estimator
    estimator.fit(encoding.transform(block.rows), classes.encode(block.labels))
    return Model._of(Predictor(estimator._learner, encoding, Classification(classes=classes), source.schema))


def calibrated(model, held_out, threshold=None):
    parts = model._parts()
    block = parts.open(held_out).read_all()
    task = parts.task.calibrated(parts.scores(block.rows), parts.task.encode(block.labels))
    return Model._of(replace(parts, task=task.with_threshold(threshold)))
