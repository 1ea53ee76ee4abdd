"""The command line: arguments in, one call, results out.

Commands import what they need when they run, so that `--help` is quick.
"""

import atexit
import ctypes
import errno
import gc
import os
import sys
from typing import Annotated

import typer

from mistakebound.cli import compile, experiments, models, stream, theory, train
from mistakebound.cli.console import show_error, show_notices
from mistakebound.cli.help import Command
from mistakebound.errors import InputError
from mistakebound.keywords import naming_flags

# Plain help, because Rich would double the time that it takes.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for commands in (train, models, stream, experiments, theory, compile):
    for command in commands.app.registered_commands:
        command.cls = Command
    app.add_typer(commands.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"mistakebound {version('mistakebound')}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Mistake-driven online learning: the Perceptron family, Passive-Aggressive and their bounds."""


def _share_one_heap() -> None:
    """Else each reading thread, and pyarrow, keeps the most memory that it has ever used."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if sys.platform == "linux" and (set_option := getattr(ctypes.CDLL(None), "mallopt", None)):
        set_option(-8, 1)  # M_ARENA_MAX


def main(arguments: list[str] | None = None) -> None:
    """Run one command and exit. A user's error ends in a short message, not a traceback."""
    if arguments is None:
        # Collecting garbage while the libraries load, and again at exit, would take a third of a short run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        _share_one_heap()
    show_notices()
    with naming_flags():
        _run(arguments)


def _run(arguments: list[str] | None) -> None:
    try:
        app(arguments, prog_name="mistakebound", obj=sys.argv[1:] if arguments is None else arguments)
    except InputError as error:
        show_error(str(error))
        sys.exit(1)
    except OSError as error:
        is_output = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # Our own files are named.
        place = error.filename or ("Standard output" if is_output else None)
        show_error(f"{place}: {error.strerror}" if place else str(error))
        sys.exit(1)
    except MemoryError as error:
        show_error(
            f"There is not enough memory. {error}\n"
            "If the features are very many, as with large LIBSVM indices, give --hash-bits 22."
        )
        sys.exit(1)
