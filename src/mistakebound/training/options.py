"""The options of `train`, but for those of reading."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

from mistakebound.errors import InputError
from mistakebound.features.options import FeatureOptions
from mistakebound.options import Flag, check_threshold, option, pairs, parameter_value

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
        "averaged", Flag("--learner", "NAME", f"One of {LEARNERS}.", shown_default="averaged")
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
        for name in self.params.keys() & SET_BY.keys():
            raise InputError(f"{name} is set with {SET_BY[name]}, not as a parameter.")
        if self.threshold is not None:
            check_threshold(self.threshold, calibrated=self.calibrate)

    @property
    def schedule(self) -> dict[str, Any]:
        """The learner's parameters that a later run may change."""
        return {"max_iter": self.epochs, "random_state": self.seed, "shuffle": self.shuffle}


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Where a run starts from, where it works, and where it saves."""

    model: str | PathLike[str] | None = option(
        None, Flag("--model", "MODEL", "Where to save the model.", Path)
    )
    dev: Any = option(
        None,
        Flag(
            "--dev",
            "FILE",
            "Rows to score after each epoch; --param n_iter_no_change=N stops on them.",
            list[str],
        ),
    )
    auto: bool = option(
        False, Flag("--auto", None, "Choose features, learner, parameters and epochs on held-out rows.", bool)
    )
    metric: str | None = option(
        None,
        Flag(
            "--metric",
            "NAME",
            "What --auto maximises: accuracy, balanced-accuracy, f1 or auc.",
            shown_default="accuracy",
        ),
    )
    from_: Any = option(None, Flag("--from", "OLD", "Train this model further, on new rows.", Path))
    keep_average: bool = option(
        False, Flag("--keep-average", None, "With --from, do not restart the average.", bool)
    )
    resume: bool = option(False, Flag("--resume", None, "Finish the run that was saving to MODEL.", bool))
    checkpoint_every: float | None = option(
        None,
        Flag(
            "--checkpoint-every",
            "SECONDS",
            "The time between checkpoints.",
            float,
            shown_default="60; an epoch on a cluster",
            limits=(0, None),
        ),
    )
    cluster: Any = option(None, Flag("--cluster", "ADDRESS", "A Dask scheduler, or local to start one here."))
    shards: int | None = option(
        None,
        Flag(
            "--shards", "N", "How many parts learn side by side.", int, shown_default="one a file; 4 of one"
        ),
    )

    def __post_init__(self) -> None:
        if self.keep_average and self.from_ is None:
            raise InputError("--keep-average goes with --from.")
        if self.metric is not None and not self.auto:
            raise InputError("--metric goes with --auto.")
        if self.auto and self.from_ is not None:
            raise InputError(
                "--auto makes a new model, and --from keeps the old one's choices. Give one of them."
            )
        if self.shards is not None and self.cluster is None:
            raise InputError("--shards goes with --cluster.")
