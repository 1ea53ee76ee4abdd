"""Checks the arguments that both protocols take, and turns them into learners' parameters."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

from mistakebound.data.labels import Classes
from mistakebound.errors import InputError, listed
from mistakebound.experiments.results import Params, Settings

MAX_SEED = 2**32 - 1
ClassWeight = str | Mapping[Any, float] | None


def check_counts(**counts: Any) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or int(count) < 1:
            raise InputError(f"--{name.replace('_', '-')} takes a whole number from 1, not {count!r}.")


def seeds_from(seed: int, repeats: int) -> tuple[int, ...]:
    if not isinstance(seed, Integral) or not 0 <= seed <= MAX_SEED:
        raise InputError(f"--seed takes a whole number from 0 to {MAX_SEED}, not {seed!r}.")
    return tuple((int(seed) + repeat) % (MAX_SEED + 1) for repeat in range(repeats))


def spelled(class_weight: ClassWeight) -> str | dict[str, float] | None:
    if isinstance(class_weight, Mapping):
        return {str(label): float(weight) for label, weight in class_weight.items()}
    return class_weight


def shared_params(settings: Settings, classes: Classes) -> Params:
    class_weight: Any = settings.class_weight
    if isinstance(class_weight, dict):
        if unknown := [label for label in class_weight if classes.index(label) < 0]:
            raise InputError(
                f"--class-weight names {listed(unknown)}, but the labels are {listed(classes.names)}."
            )
        class_weight = {classes.index(label): weight for label, weight in class_weight.items()}
    return {
        "shuffle": settings.shuffle,
        "fit_intercept": settings.fit_intercept,
        "init_scale": settings.init_scale,
        "class_weight": class_weight,
    }
