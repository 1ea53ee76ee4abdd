"""The commands `study`, `compare` and `curves`."""

import typer

app = typer.Typer()
