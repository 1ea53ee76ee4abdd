"""The command `export`."""

from pathlib import Path
from typing import Annotated

import typer

from mistakebound.errors import InputError

app = typer.Typer()


@app.command()
def export(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")],
    file: Annotated[Path, typer.Argument(metavar="FILE.onnx", help="Where to write.")],
) -> None:
    """Write a linear model as ONNX, with its scaling and categories."""
    from mistakebound.models.export import export_onnx
    from mistakebound.models.file import load

    if file.exists() and file.samefile(model):
        raise InputError(f"{file} is the model itself. Give the ONNX file another name.")
    export_onnx(load(model), file)
