"""`inspect`: what a model was trained with, how that went, and what it learnt."""

from dataclasses import asdict
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from mistakebound.errors import InputError
from mistakebound.models.file import opened_any
from mistakebound.models.predictor import Predictor
from mistakebound.models.record import Choice
from mistakebound.training.settings import as_json, own_parameters, settings_of

LOOKED_AT = 30  # features for each that is named


def inspect(model: Any, *, top: int = 10) -> dict[str, Any]:
    """Describe a model, an estimator or a model file, as `mistakebound inspect --json` does.

    `importance` is each column's share in the scores, and `search` what the search tried and found.
    `strongest` names up to `top` features for each class, with the weight by which each favours it. The
    weights apply to scaled features. Voted and kernel learners have no such weights, and give None.

    >>> from mistakebound import train
    >>> model = train({"fur": ["no", "yes", "no", "yes"]}, ["whale", "cat", "whale", "cat"])
    >>> inspect(model)["strongest"]["cat"][0]["feature"]
    'fur=yes'
    """
    if top < 0:
        raise InputError(f"--top must be 0 or more, not {top}.")
    with opened_any(model, warn=False) as model:
        if not isinstance(model, Predictor):
            from mistakebound.tagging.commands import inspection

            return inspection(model, top)
        return _described(model, top)


def _described(model: Predictor, top: int) -> dict[str, Any]:
    # JSON has no infinity.
    params = {name: "inf" if value == np.inf else value for name, value in own_parameters(model).items()}
    settings = asdict(settings_of(model)) | {"scale": model.encoding.scale}
    record = model.record
    return {
        "task": model.task.name,
        "importance": record and record.importance,
        "search": _search(record.choice) if record and record.choice and record.choice.rows else None,
        "settings": settings | {"params": params},
        "finished": model.is_finished,
        **model.task.facts(),
        "positive": [str(name) for name in model.schema.positive],
        "features": model.n_features,
        "columns": model.columns(),
        "history": as_json(model.learner.history),
        "strongest": _strongest(model, linear.sparse_coefficients(), top)
        if (linear := model.learner.linear)
        else None,
    }


def _search(choice: Choice) -> dict[str, Any]:
    return {
        name: getattr(choice, name)
        for name in ("metric", "rows", "held_out", "time", "score", "baseline", "trials")
    }


def _strongest(model: Predictor, weights: sparse.csr_array, top: int) -> dict[str, list[dict[str, Any]]]:
    names, weights = model.task.weights_by_output(weights)
    strongest = {}
    for name, start, stop in zip(names, weights.indptr, weights.indptr[1:], strict=False):
        best = start + np.argsort(-weights.data[start:stop], kind="stable")[: top * LOOKED_AT]
        found = zip(weights.indices[best].tolist(), weights.data[best].tolist(), strict=True)
        features = ((model.encoding.feature_name(j), weight) for j, weight in found if weight > 0)
        named = ({"feature": feature, "weight": weight} for feature, weight in features if _tells(feature))
        strongest[name] = list(islice(named, top))
    return strongest


def _tells(feature: str) -> bool:
    """Tiles that share a feature have no name but their columns', which `importance` ranks."""
    return not feature.endswith("(hashed tiles)")
