"""What `train --auto` prints."""

import shlex
from collections.abc import Sequence
from typing import Any

from mistakebound.models.model import Model
from mistakebound.options import as_arguments, as_flags
from mistakebound.report.console import print_line
from mistakebound.report.measures import MEASURES
from mistakebound.report.text import counted
from mistakebound.training.run import Choice


def print_choice(model: Model, files: Sequence[str], options: dict[str, Any]) -> None:
    choice, is_dev = Choice(**model.training["auto"]), "dev" in options
    name, rows = MEASURES[choice.metric].name, counted(choice.rows, "dev row" if is_dev else "held-out row")
    of_class = "" if choice.f1_class is None else f" of {choice.f1_class}"
    print_line(f"{name[0].upper()}{name[1:]}{of_class} on the {rows} that chose it:")
    print_line(f"  {choice.score:.4f}  --auto", bold=True)
    print_line(f"  {choice.plain_score:.4f}  plain train")
    print_line(f"  {choice.baseline:.4f}  always the commonest label")
    if model.threshold is not None:
        print_line(f"It predicts {model.classes.names[1]} from a probability of {model.threshold:.3f} on.")
    kept = {
        name: options[name] for name in ("labels", "dev", "cluster", "shards", "model") if name in options
    }
    keywords = (
        model.training["reading"] | choice.settings | {"epochs": model.training["settings"]["epochs"]} | kept
    )
    print_line("This gives the same weights, without the search or the probabilities:")
    print_line("  " + shlex.join(["mistakebound", "train", *as_arguments(files), *as_flags(keywords)]))
