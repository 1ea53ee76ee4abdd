"""The options that several commands share, defined once."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mistakebound.options import pairs, parameter_value

Learners = Annotated[str | None, Option("--learners", metavar="A,B", help="The learners to run, by name.")]
_EPOCHS = Option("--epochs", min=1, help="Passes over the training rows.")
_SEED = Option("--seed", min=0, max=2**32 - 1, help="Seeds every random choice.")
Epochs = Annotated[int, _EPOCHS]
Seed = Annotated[int, _SEED]
# A model that is trained further brings its own defaults.
EpochsOrDefault = Annotated[int | None, _EPOCHS]
SeedOrDefault = Annotated[int | None, _SEED]
NoShuffle = Annotated[bool, Option("--no-shuffle", help="Take the rows in file order in every epoch.")]
NoIntercept = Annotated[bool, Option("--no-intercept", help="Learn no intercept.")]
ClassWeight = Annotated[
    str | None,
    Option("--class-weight", metavar="balanced|LABEL=W,...", help="Make some classes count for more."),
]
Target = Annotated[
    str | None, Option("--target", metavar="COLUMN", help="A table's label column. By default, the last.")
]
Scale = Annotated[
    str | None, Option("--scale", metavar="none|standard|maxabs", help="How to scale the features.")
]
Positive = Annotated[
    str | None, Option("--positive", metavar="A,B", help="Learn these labels against all the others.")
]
Labels = Annotated[
    Path | None,
    Option("--labels", metavar="FILE", help="The labels of IDX images. Found by name for MNIST-style pairs."),
]
Params = Annotated[
    list[str] | None,
    Option("--param", metavar="NAME=VALUE", help="A learner's parameter, such as C=0.1 or average=true."),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def parameters(items: list[str] | None) -> dict[str, Any]:
    """The values of --param, as Python takes them."""
    return {name: parameter_value(text) for name, text in pairs("--param", items or [], "NAME=VALUE").items()}


def class_weights(text: str | None) -> str | dict[str, Any] | None:
    """The value of --class-weight, as Python takes it."""
    if text is None or text == "balanced":
        return text
    weights = pairs("--class-weight", text.split(","), "balanced or LABEL=WEIGHT,...")
    return {label: parameter_value(weight) for label, weight in weights.items()}
