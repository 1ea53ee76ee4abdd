"""Makes flags of declared options, and defines the few that only commands have."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mistakebound.errors import InputError
from mistakebound.options import Flag
from mistakebound.tasks.options import MAX_SEED

Command = Callable[..., None]

ANY_FILE = ("format", "header", "drop", "skip_bad", "encoding", "sheet", "decimal", "day_first")
Learners = Annotated[str | None, Option("--learners", metavar="A,B", help="The learners to run, by name.")]
Epochs = Annotated[int, Option("--epochs", metavar="N", min=1, help="Passes over the training rows.")]
Seed = Annotated[int, Option("--seed", metavar="N", min=0, max=MAX_SEED, help="Seeds every random choice.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def flags(declared: Any, *names: str) -> Callable[[Command], Command]:
    """Give a command these of a class's options, or all. Its `**options` get those that are used."""

    def decorate(command: Command) -> Command:
        own = [
            each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD
        ]
        wanted = set(names or (each.name for each in fields(declared))) - {each.name for each in own}
        added: dict[str, Flag] = {
            each.name: each.metadata["flag"] for each in fields(declared) if each.name in wanted
        }

        @wraps(command)
        def run(**arguments: Any) -> None:
            values = {name: arguments.pop(name) for name in added}
            used = {
                name: added[name].parse(value) for name, value in values.items() if value not in (None, [])
            }
            command(**arguments, **used)

        parameters = own + [_parameter(name, flag) for name, flag in added.items()]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def make_report_folder(folder: Path) -> None:
    """Before any work, so that none is lost to a wrong --out."""
    from mistakebound.models.atomic import check_writable

    if folder.is_file():
        raise InputError(f"--out needs a folder, but {folder} is a file.")
    folder.mkdir(parents=True, exist_ok=True)
    check_writable(folder / "results.json")


def _parameter(name: str, flag: Flag) -> inspect.Parameter:
    least, most = flag.limits
    option = Option(
        flag.names, metavar=flag.metavar, help=flag.help, show_default=flag.shown_default, min=least, max=most
    )
    annotation = Annotated[flag.typed | None, option]  # type: ignore[name-defined]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
