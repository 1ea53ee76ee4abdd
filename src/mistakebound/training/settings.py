"""The settings of a model, and what a later run may change of them."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

from mistakebound.data.labels import identity, plain
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.errors import InputError
from mistakebound.learners.parameters import as_dict, kind_of
from mistakebound.models.predictor import Predictor
from mistakebound.options import flag_of
from mistakebound.tasks.options import SET_BY, Settings, check_same_settings, conflict


def as_json(value: Any) -> Any:
    """`value` as it will be after saving and loading, so that the two compare equal."""
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [as_json(item) for item in value]
    value = plain(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)


def settings_of(model: Predictor) -> Settings:
    """The settings that describe a model, which may have its probabilities from the search or live rows."""
    settings = trained_with(model)
    if model.task.calibration is None:
        return settings
    return replace(settings, calibrate=True, threshold=model.task.threshold)


def trained_with(model: Predictor) -> Settings:
    """The settings of its run. A bare estimator's are read from its parameters."""
    if model.record and not (model.contest and model.contest.leader):
        return model.record.settings
    params = as_json(as_dict(model.learner.params))
    recipes = [each for each in model.task.recipes.values() if each.kind == kind_of(model.learner.params)]
    closest = max(recipes, key=lambda recipe: _agreement(recipe.params, params))
    if model.record:  # A challenger has taken the trained learner's place.
        return replace(model.record.settings, learner=closest.name, params=own_parameters(model))
    seed, weights = params["random_state"], model.learner.params.class_weight
    if isinstance(weights, Mapping):
        weights = {str(model.task.labels[code]): weight for code, weight in weights.items()}
    return Settings(
        learner=closest.name,
        params=own_parameters(model),
        epochs=params["max_iter"],
        seed=seed if isinstance(seed, int) else 0,
        shuffle=params["shuffle"],
        fit_intercept=params["fit_intercept"],
        class_weight=as_json(weights),
    )


def own_parameters(model: Predictor) -> dict[str, Any]:
    """The learner's parameters that `--param` sets."""
    return as_json(
        {name: value for name, value in as_dict(model.learner.params).items() if name not in SET_BY}
    )


def _agreement(recipe: Mapping[str, Any], params: Mapping[str, Any]) -> int:
    return sum(1 if params[name] == value else -1 for name, value in recipe.items())


def carried_over(
    model: Predictor, given: dict[str, Any], free: tuple[str, ...], owner: str, old: Settings | None = None
) -> Settings:
    """A model's settings, with those that are `free` to change as `given`. The others must agree."""
    old = old or settings_of(model)
    kept = asdict(old) | {"scale": model.encoding.scale, "params": as_dict(model.learner.params)}
    check_same_settings(given, kept, free, owner)
    changes = {name: value for name, value in given.items() if name in free}
    if changes.get("calibrate") is False:
        changes.setdefault("threshold", None)
    return replace(old, **changes)


def check_same_columns(given: ReadOptions, first: Mapping[str, Any], schema: Schema, owner: str) -> None:
    """Refuse to read a model's new rows otherwise than its `first` options did."""

    def agree(ours: Any, theirs: Any) -> bool:
        return str(ours).strip().casefold() == str(theirs).strip().casefold()

    for name in ("target", "weight", "hash_bits"):
        value, kept = getattr(given, name), getattr(schema, name)
        if name == "target" and kept is None:  # It had its labels apart from its rows.
            continue
        if value is not None and not agree(value, kept) and value != first.get(name):
            raise conflict(flag_of(ReadOptions, name), value, kept, owner)
    if given.positive and set(map(identity, given.positive)) != set(map(identity, schema.positive)):
        raise conflict("--positive", list(given.positive), list(schema.positive), owner)
    for column, kind in schema.inputs.items():
        for option, unused in [("--id", given.id), *(("--drop", name) for name in given.drop)]:
            if unused is not None and agree(column, unused):
                raise InputError(f"{option} {column} conflicts with {owner}, in which it is a feature.")
        for name, asked in given.kinds.items():
            if agree(column, name) and asked != kind:
                raise conflict(f"--kind {column}", asked, kind, owner)


def check_same_reading(given: Mapping[str, Any], kept: Mapping[str, Any], owner: str) -> None:
    for name, value in given.items():
        if name not in ("skip_bad", "labels") and value != kept.get(name):
            raise conflict(flag_of(ReadOptions, name), value, kept.get(name), owner)
