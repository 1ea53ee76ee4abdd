"""`inspect`: what a model was trained with, how that went, and what it learnt."""

from dataclasses import asdict
from typing import Any

import numpy as np
from scipy import sparse

from mistakebound.errors import InputError
from mistakebound.models.file import opened_any
from mistakebound.models.model import Model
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
    with opened_any(model, warn=False) as model:
        if not isinstance(model, Model):
            from mistakebound.tagging.commands import inspection

            return inspection(model, top)
        return _described(model, top)


def _described(model: Model, top: int) -> dict[str, Any]:
    # JSON has no infinity.
    params = {name: "inf" if value == np.inf else value for name, value in own_parameters(model).items()}
    settings = asdict(settings_of(model)) | {"scale": model.encoding.scale}
    return {
        "settings": settings | {"params": params},
        "finished": model.is_finished,
        "classes": [str(name) for name in model.classes.names],
        "positive": [str(name) for name in model.schema.positive],
        "features": model.n_features,
        "columns": model.columns(),
        "history": as_json(model.learner.history),
        "strongest": _strongest(model, linear.sparse_coefficients(), top)
        if (linear := model.learner.linear)
        else None,
    }


def _strongest(model: Model, weights: sparse.csr_array, top: int) -> dict[str, list[dict[str, Any]]]:
    if len(model.classes) == 2:
        weights = sparse.vstack([-weights, weights], format="csr")
    strongest = {}
    for name, start, stop in zip(model.classes.names, weights.indptr, weights.indptr[1:], strict=False):
        best = start + np.argsort(-weights.data[start:stop], kind="stable")[:top]
        found = zip(weights.indices[best].tolist(), weights.data[best].tolist(), strict=True)
        strongest[str(name)] = [
            {"feature": model.encoding.feature_name(j), "weight": w} for j, w in found if w > 0
        ]
    return strongest
