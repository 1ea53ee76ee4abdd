"""The options that tasks act on: the settings of training, and what `predict` writes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from mistakebound.errors import InputError
from mistakebound.features.options import FeatureOptions
from mistakebound.options import Flag, check_threshold, flag_of, option, pairs, parameter_value

LEARNERS = (
    "perceptron, dynamic, margin, averaged, aggressive, pa, pa-on-mistakes, voted, arow, kernel, winnow"
)
MAX_SEED = 2**32 - 1
# The learners' parameters that are options of the run instead.
SET_BY = {
    "max_iter": "--epochs",
    "random_state": "--seed",
    "shuffle": "--no-shuffle",
    "fit_intercept": "--no-intercept",
    "class_weight": "--class-weight",
    "warm_start": "--from",
}


def _parameters(items: list[str]) -> dict[str, Any]:
    return {name: parameter_value(text) for name, text in pairs("--param", items, "NAME=VALUE").items()}


def _class_weights(text: str) -> str | dict[str, Any]:
    if text == "balanced":
        return text
    weights = pairs("--class-weight", text.split(","), "balanced or LABEL=WEIGHT,...")
    return {label: parameter_value(weight) for label, weight in weights.items()}


def _off(_: bool) -> bool:
    return False


@dataclass(frozen=True, kw_only=True)
class Settings(FeatureOptions):
    """What shapes the model. It keeps them, so that later runs go on in the same way."""

    learner: str = option(
        "averaged", Flag("--learner", "NAME", f"Train just this learner, with no search: {LEARNERS}.")
    )
    params: Mapping[str, Any] = option(
        {},
        Flag(
            "--param",
            "NAME=VALUE",
            "A learner's parameter, such as C=0.1 or average=true.",
            list[str],
            _parameters,
        ),
    )
    epochs: int = option(10, Flag("--epochs", "N", "Passes over the training rows.", int, limits=(1, None)))
    seed: int = option(0, Flag("--seed", "N", "Seeds every random choice.", int, limits=(0, MAX_SEED)))
    shuffle: bool = option(
        True, Flag("--no-shuffle", None, "Take the rows in file order in every epoch.", bool, _off)
    )
    fit_intercept: bool = option(True, Flag("--no-intercept", None, "Learn no intercept.", bool, _off))
    class_weight: str | Mapping[Any, float] | None = option(
        None,
        Flag(
            "--class-weight",
            "balanced|LABEL=W,...",
            "Make some classes count for more.",
            parse=_class_weights,
        ),
    )
    scale: str | None = option(None, Flag("--scale", "none|standard|maxabs", "How to scale the features."))
    calibrate: bool = option(
        False, Flag("--calibrate/--no-calibrate", None, "Hold out rows, and fit probabilities on them.", bool)
    )
    threshold: float | None = option(
        None, Flag("--threshold", "P", "Predict the second of two classes from this probability on.", float)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.epochs, Integral) or self.epochs < 1:
            raise InputError(f"--epochs must be a whole number of 1 or more, not {self.epochs!r}.")
        if not isinstance(self.seed, Integral) or not 0 <= self.seed <= MAX_SEED:
            raise InputError(f"--seed must be a whole number from 0 to {MAX_SEED}, not {self.seed!r}.")
        if misplaced := [name for name in self.params if name in SET_BY]:
            raise InputError(f"{misplaced[0]} is set with {SET_BY[misplaced[0]]}, not as a parameter.")
        if self.threshold is not None:
            check_threshold(self.threshold, calibrated=self.calibrate)

    @property
    def schedule(self) -> dict[str, Any]:
        """The learner's parameters that a later run may change."""
        return {"max_iter": self.epochs, "random_state": self.seed, "shuffle": self.shuffle}


@dataclass(frozen=True, kw_only=True)
class PredictOptions:
    top: int | None = option(
        None, Flag("--top", "K", "Give the K best labels, the best first.", int, limits=(1, None))
    )
    min_proba: float | None = option(
        None, Flag("--min-proba", "P", "Leave a label empty if its probability is below P.", float)
    )
    scores: bool = option(False, Flag("--scores", None, "Add the scores after the label.", bool))
    proba: bool = option(False, Flag("--proba", None, "Add the probabilities.", bool))
    interval: float | None = option(
        None,
        Flag("--interval", "P", "Add the ends of a range that holds this share of numeric targets.", float),
    )
    explain: bool = option(
        False, Flag("--explain", None, "Add the columns and words that weighed most.", bool)
    )

    def __post_init__(self) -> None:
        if self.min_proba is not None and not 0 <= self.min_proba <= 1:
            raise InputError(f"--min-proba is a probability from 0 to 1, not {self.min_proba}.")

    @property
    def adds_columns(self) -> bool:
        return bool(self.top or self.scores or self.proba or self.interval or self.explain)


def check_same_settings(given: dict[str, Any], kept: dict[str, Any], free: Iterable[str], owner: str) -> None:
    for name, value in given.items():
        if name not in (*free, "params") and value != kept[name]:
            raise conflict(flag_of(Settings, name), value, kept[name], owner)
    for name, value in given.get("params", {}).items():
        if name not in kept["params"] or value != kept["params"][name]:
            raise conflict(f"--param {name}", value, kept["params"].get(name), owner)


def conflict(option: str, value: Any, kept: Any, owner: str) -> InputError:
    if isinstance(value, bool) and not option.startswith("--param"):
        problem = f"{option} conflicts with the settings of {owner}."
    else:
        problem = f"{option} is {value!r} here, which conflicts with {kept!r} in {owner}."
    return InputError(f"{problem} Leave it out, or train a new model.")
