"""What a model of rows was trained with, how that went, and what it learnt."""

from dataclasses import asdict
from typing import Any

import numpy as np
from scipy import sparse

from mistakebound.models.predictor import Predictor
from mistakebound.tasks.record import Choice
from mistakebound.training.settings import as_json, own_parameters, settings_of

LOOKED_AT = 30  # features for each that is named


def inspection(model: Predictor, top: int) -> dict[str, Any]:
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
        "rows_streamed": model.live.rows,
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
        named: dict[str, float] = {}
        for j, weight in found:
            if weight <= 0 or len(named) == top:
                break
            if _tells(feature := model.encoding.feature_name(j)):
                named.setdefault(feature, weight)  # Several tilings may have the same tile.
        strongest[name] = [{"feature": feature, "weight": weight} for feature, weight in named.items()]
    return strongest


def _tells(feature: str) -> bool:
    """A rare word has no name, and tiles that share a feature have only their columns' names."""
    return not (feature.endswith("(hashed tiles)") or feature.startswith("hashed #"))
