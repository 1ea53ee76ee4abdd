"""Keeps a finished model whose path cannot be written after all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import mkdtemp

from mistakebound.errors import InputError
from mistakebound.models.atomic import StrPath
from mistakebound.models.file import Trained, write


@contextmanager
def rescued_on_failure(model: Trained, path: StrPath) -> Iterator[None]:
    """If saving to `path` fails within, the model is saved elsewhere, and the error names both places."""
    try:
        yield
    except (InputError, OSError) as error:
        cause = f"Cannot write {path}: {error.strerror}." if isinstance(error, OSError) else str(error)
        if kept := _saved_beside(model, Path(path)) or _saved_in_temporary_folder(model, Path(path).name):
            cause += f"\nThe model is saved as {kept}."
        raise InputError(cause) from error


def _saved_beside(model: Trained, path: Path) -> Path | None:
    names = (Path(f"{path}.rescued{number if number > 1 else ''}") for number in count(1))
    with suppress(InputError):
        write(model, free := next(name for name in names if not os.path.lexists(name)))
        return free
    return None


def _saved_in_temporary_folder(model: Trained, name: str) -> Path | None:
    with suppress(OSError):
        folder = mkdtemp(prefix="mistakebound-")
        with suppress(InputError):
            write(model, path := Path(folder, name))
            return path
        shutil.rmtree(folder)
    return None
