"""The options that several commands share, defined once."""

from pathlib import Path
from typing import Annotated

from typer import Option

Learners = Annotated[str | None, Option("--learners", metavar="A,B", help="The learners to run, by name.")]
Epochs = Annotated[int, Option("--epochs", min=1, help="Passes over the training rows.")]
Seed = Annotated[int, Option("--seed", min=0, max=2**32 - 1, help="Seeds every random choice.")]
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
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
