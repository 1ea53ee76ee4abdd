"""Checks the arguments that both protocols take, and turns them into learners' parameters."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

from mistakebound.data.labels import Classes
from mistakebound.data.options import ReadOptions
from mistakebound.errors import InputError
from mistakebound.experiments.results import Params, Settings
from mistakebound.features.options import FeatureOptions
from mistakebound.options import given
from mistakebound.tasks.classify.task import weights_by_code
from mistakebound.tasks.options import MAX_SEED

MAX_REPEATS = 1000
ClassWeight = str | Mapping[Any, float] | None


def seeds_from(seed: int, repeats: int) -> tuple[int, ...]:
    if not isinstance(seed, Integral) or not 0 <= seed <= MAX_SEED:
        raise InputError(f"--seed takes a whole number from 0 to {MAX_SEED}, not {seed!r}.")
    if repeats > MAX_REPEATS:
        raise InputError(f"--repeats {repeats} is past the limit of {MAX_REPEATS:,}.")
    return tuple((int(seed) + repeat) % (MAX_SEED + 1) for repeat in range(repeats))


def spelled(class_weight: ClassWeight, classes: Classes) -> str | dict[str, float] | None:
    """Class weights, checked, by the labels as the training rows spell them."""
    by_code = weights_by_code(class_weight, classes)
    if isinstance(by_code, dict):
        return {str(classes.names[code]): weight for code, weight in by_code.items()}
    return by_code


def shared_params(settings: Settings, classes: Classes) -> Params:
    return {
        "shuffle": settings.shuffle,
        "fit_intercept": settings.fit_intercept,
        "init_scale": settings.init_scale,
        "class_weight": weights_by_code(settings.class_weight, classes),
    }


def reading_and_features(keywords: Mapping[str, Any]) -> tuple[ReadOptions, FeatureOptions]:
    reading = {name: value for name, value in keywords.items() if not hasattr(FeatureOptions, name)}
    return ReadOptions(**reading), FeatureOptions(**given(FeatureOptions, keywords))
