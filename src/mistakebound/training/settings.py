"""What the user chose for a run. A model keeps it, so that later runs go on in the same way."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from numbers import Integral
from typing import Any

from mistakebound.data.labels import identity, plain
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.errors import InputError
from mistakebound.learners.registry import RECIPES, make_learner
from mistakebound.models.bundle import Bundle, check_threshold

# Parameters of the estimators that are options of the run instead.
_OWN_FLAGS = {
    "max_iter": "--epochs",
    "random_state": "--seed",
    "shuffle": "--no-shuffle",
    "fit_intercept": "--no-intercept",
    "class_weight": "--class-weight",
    "warm_start": "--from",
}
_FLAGS = {**_OWN_FLAGS, "params": "--param", "kinds": "--kind"}


def flag(name: str) -> str:
    return _FLAGS.get(name, "--" + name.replace("_", "-"))


@dataclass(frozen=True, kw_only=True)
class Settings:
    learner: str = "averaged"
    params: dict[str, Any] = field(default_factory=dict)
    epochs: int = 10
    seed: int = 0
    shuffle: bool = True
    fit_intercept: bool = True
    class_weight: str | dict[str, float] | None = None
    scale: str | None = None
    calibrate: bool = False
    threshold: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.epochs, Integral) or self.epochs < 1:
            raise InputError(f"--epochs must be a whole number of 1 or more, not {self.epochs!r}.")
        if not isinstance(self.seed, Integral) or not 0 <= self.seed < 2**32:
            raise InputError(f"--seed must be a whole number from 0 to {2**32 - 1}, not {self.seed!r}.")
        for name in self.params.keys() & _OWN_FLAGS.keys():
            raise InputError(f"{name} is set with {flag(name)}, not as a parameter.")
        if self.threshold is not None:
            check_threshold(self.threshold, calibrated=self.calibrate)

    @property
    def schedule(self) -> dict[str, Any]:
        """The estimator's parameters that a later run may change."""
        return {"max_iter": self.epochs, "random_state": self.seed, "shuffle": self.shuffle}

    def estimator(self, class_weight: Any = None) -> Any:
        """A new estimator, with `class_weight` by class code."""
        # Given as parameters, these are refused by a learner that lacks them rather than ignored.
        asked = {"class_weight": class_weight} if class_weight else {}
        asked |= {} if self.fit_intercept else {"fit_intercept": False}
        return make_learner(self.learner, self.params | asked, shared=self.schedule)


def as_json(value: Any) -> Any:
    """`value` as it will be after saving and loading, so that the two compare equal."""
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [as_json(item) for item in value]
    value = plain(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)


def settings_of(bundle: Bundle) -> Settings:
    """The settings that trained a model. A bare estimator's are read from its parameters."""
    if "settings" in bundle.training:
        return Settings(**bundle.training["settings"])
    params = as_json(bundle.estimator.get_params())
    recipes = [recipe for recipe in RECIPES.values() if recipe.estimator is type(bundle.estimator)]
    closest = max(recipes, key=lambda recipe: _agreement(recipe.params, params))
    seed = params.get("random_state")
    return Settings(
        learner=closest.name,
        params=own_parameters(bundle.estimator),
        epochs=params["max_iter"],
        seed=seed if isinstance(seed, int) else 0,
        shuffle=params["shuffle"],
        fit_intercept=params.get("fit_intercept", False),
        class_weight=params.get("class_weight"),
    )


def own_parameters(estimator: Any) -> dict[str, Any]:
    """The estimator's parameters that `--param` sets."""
    return as_json({name: value for name, value in estimator.get_params().items() if name not in _OWN_FLAGS})


def _agreement(recipe: Mapping[str, Any], params: Mapping[str, Any]) -> int:
    return sum(1 if params[name] == value else -1 for name, value in recipe.items())


def carried_over(bundle: Bundle, given: dict[str, Any], free: tuple[str, ...], owner: str) -> Settings:
    """A model's settings, with those that are `free` to change as `given`. The others must agree."""
    old = settings_of(bundle)
    kept = asdict(old) | {"scale": bundle.encoding.scale}
    for name, value in given.items():
        if name not in (*free, "params") and value != kept[name]:
            raise _conflict(flag(name), value, kept[name], owner)
    params = bundle.estimator.get_params()
    for name, value in given.get("params", {}).items():
        if name not in params or value != params[name]:
            raise _conflict(f"--param {name}", value, params.get(name), owner)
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
        if value is not None and not agree(value, kept) and value != first.get(name):
            raise _conflict(flag(name), value, kept, owner)
    if given.positive and set(map(identity, given.positive)) != set(map(identity, schema.positive)):
        raise _conflict("--positive", list(given.positive), list(schema.positive), owner)
    for column, kind in schema.kinds.items():
        for option, unused in [("--id", given.id), *(("--drop", name) for name in given.drop)]:
            if unused is not None and agree(column, unused):
                raise InputError(f"{option} {column} conflicts with {owner}, in which it is a feature.")
        for name, asked in given.kinds.items():
            if agree(column, name) and asked != kind:
                raise _conflict(f"--kind {column}", asked, kind, owner)


def check_same_reading(given: Mapping[str, Any], kept: Mapping[str, Any], owner: str) -> None:
    for name, value in given.items():
        if name not in ("skip_bad", "labels") and value != kept.get(name):
            raise _conflict(flag(name), value, kept.get(name), owner)


def _conflict(option: str, value: Any, kept: Any, owner: str) -> InputError:
    if isinstance(value, bool) and not option.startswith("--param"):
        problem = f"{option} conflicts with the settings of {owner}."
    else:
        problem = f"{option} is {value!r} here, which conflicts with {kept!r} in {owner}."
    return InputError(f"{problem} Leave it out, or train a new model.")
