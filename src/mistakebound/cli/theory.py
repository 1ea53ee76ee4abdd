"""The commands `separable` and `bound`."""

import typer

app = typer.Typer()
