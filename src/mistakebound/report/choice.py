"""The command that repeats what the search chose."""

import shlex
from collections.abc import Sequence
from typing import Any

from mistakebound.options import as_arguments, as_flags
from mistakebound.report.console import print_line
from mistakebound.tasks.record import Record


def print_choice(record: Record, files: Sequence[str], options: dict[str, Any]) -> None:
    if not (record.choice and record.choice.rows):
        return
    kept = {
        name: options[name] for name in ("labels", "dev", "cluster", "shards", "model") if name in options
    }
    keywords = record.reading | record.choice.settings | {"epochs": record.settings.epochs} | kept
    print_line("This gives the same weights, without the search or the probabilities:")
    print_line("  " + shlex.join(["mistakebound", "train", *as_arguments(files), *as_flags(keywords)]))
