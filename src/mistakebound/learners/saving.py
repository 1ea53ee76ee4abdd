"""A learner as JSON and arrays, for the model file. Every later version must read what this one writes."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mistakebound.errors import InputError
from mistakebound.learners.registry import RECIPES
from mistakebound.learners.run import Run
from mistakebound.learners.state import Counts

_ESTIMATORS = {recipe.estimator.__name__: recipe.estimator for recipe in RECIPES.values()}


def export_state(learner: Any) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    if type(learner) not in _ESTIMATORS.values():
        raise InputError(f"Only mistakebound's own learners can be saved, not a {type(learner).__name__}.")
    run, names = learner._fitted(), getattr(learner, "feature_names_in_", None)
    if run.classes.dtype.kind not in "biufUO":
        raise InputError(f"Only labels that are text or numbers can be saved, not {run.classes.dtype}.")
    description = {
        "estimator": type(learner).__name__,
        "params": {name: _to_json(value) for name, value in learner.get_params().items()},
        "n_features": int(learner.n_features_in_),
        "feature_names": None if names is None else names.tolist(),
        "classes": run.classes.tolist(),
        "classes_dtype": run.classes.dtype.str,
        "classes_declared": run.declared,
        "class_counts": run.class_counts,
        "seed": run.seed,
        "total": run.total._asdict(),
        "this_epoch": run.this_epoch._asdict(),
        "history": {name: list(values) for name, values in run.history.items()},
    }
    if isinstance(learner.random_state, np.random.RandomState):
        description["params"]["random_state"] = run.seed
    return description, run.state.to_arrays()


def import_state(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> Any:
    estimator = _ESTIMATORS[description["estimator"]]
    learner = estimator(**{name: _from_json(value) for name, value in description["params"].items()})
    learner._check_parameters()
    learner.n_features_in_ = description["n_features"]
    if description["feature_names"] is not None:
        learner.feature_names_in_ = np.array(description["feature_names"], dtype=object)
    classes = np.array(description["classes"], description["classes_dtype"])
    state = estimator._state_type.from_arrays(arrays)
    state.check_shape(len(classes), learner.n_features_in_)
    learner._run = Run(
        state,
        classes,
        description["seed"],
        description["classes_declared"],
        description["class_counts"],
        Counts(**description["total"]),
        Counts(**description["this_epoch"]),
        {name: list(values) for name, values in description["history"].items()},
    )
    return learner


def _to_json(value: Any) -> Any:
    """JSON has no infinity, and its keys are only text."""
    if isinstance(value, Mapping):
        return [[_plain(label), _plain(weight)] for label, weight in value.items()]
    return "inf" if value == math.inf else _plain(value)


def _from_json(value: Any) -> Any:
    if isinstance(value, list):
        return dict(value)
    return math.inf if value == "inf" else value


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
