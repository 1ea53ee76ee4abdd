"""`inspect`: what a model was trained with, how that went, and what it learnt."""

from dataclasses import asdict
from typing import Any

import numpy as np

from mistakebound.errors import InputError
from mistakebound.models.bundle import Bundle
from mistakebound.training.arguments import is_finished, open_model
from mistakebound.training.describe import columns_of, count_features
from mistakebound.training.settings import as_json, own_parameters, settings_of


def inspect(model: Any, *, top: int = 10) -> dict[str, Any]:
    """Describe a model, an estimator or a model file, as `mistakebound inspect --json` does.

    `strongest` names up to `top` features for each class, with the weight by which each favours it. The
    weights apply to scaled features. Voted and kernel learners have no such weights, and give None.

    >>> from mistakebound import train
    >>> model = train({"fur": ["no", "yes", "no", "yes"]}, ["whale", "cat", "whale", "cat"])
    >>> inspect(model)["strongest"]["cat"][0]["feature"]
    'fur=yes'
    """
    if top < 0:
        raise InputError(f"--top must be 0 or more, not {top}.")
    bundle = open_model(model, warn=False)
    estimator = bundle.estimator
    # JSON has no infinity.
    params = {name: "inf" if value == np.inf else value for name, value in own_parameters(estimator).items()}
    settings = asdict(settings_of(bundle)) | {"scale": bundle.encoding.scale}
    return {
        "settings": settings | {"params": params},
        "finished": is_finished(bundle),
        "classes": [str(name) for name in bundle.classes.names],
        "positive": [str(name) for name in bundle.schema.positive],
        "features": count_features(bundle),
        "columns": columns_of(bundle),
        "history": as_json(estimator.history_),
        "strongest": _strongest(bundle, top) if hasattr(estimator, "coef_") else None,
    }


def _strongest(bundle: Bundle, top: int) -> dict[str, list[dict[str, Any]]]:
    weights = bundle.estimator.coef_
    if len(bundle.classes) == 2:
        weights = [-weights[0], weights[0]]
    return {
        str(name): [
            {"feature": bundle.encoding.feature_name(index), "weight": float(row[index])}
            for index in _largest(row, top)
        ]
        for name, row in zip(bundle.classes.names, weights, strict=False)
    }


def _largest(weights: np.ndarray, count: int) -> list[int]:
    positive = np.flatnonzero(weights > 0)
    return positive[np.argsort(-weights[positive], kind="stable")[:count]].tolist()
