"""Writes a file so that a crash at any moment leaves the old content or the new."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir

from mistakebound.errors import InputError

StrPath = str | os.PathLike[str]


def check_writable(path: StrPath) -> None:
    """Raise now what writing to `path` would raise after the work. Nothing is changed."""
    with draft_for(path) as draft:
        draft.touch(exist_ok=False)


def write_atomically(path: StrPath, pieces: Iterable[bytes | memoryview]) -> None:
    with draft_for(path) as draft:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        put_in_place(draft, path)


@contextmanager
def draft_for(path: StrPath) -> Iterator[Path]:
    """A free name beside the file that `path` leads to. An error in writing there names `path`."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".mistakebound-{secrets.token_hex(6)}.tmp") if target.name else target
    try:
        if obstacle := _obstacle(target):
            raise InputError(f"Cannot write {path}: {obstacle}.")
        try:
            yield draft
        except InputError as error:
            raise InputError(str(error).replace(str(draft), str(path))) from error
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def put_in_place(draft: Path, path: StrPath) -> None:
    _sync_folder(draft.replace(os.path.realpath(path)).parent)


@contextmanager
def in_temporary_folder() -> Iterator[None]:
    """Name that folder if it is full, as the user never chose it."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise InputError(f"The temporary folder {gettempdir()} is full. Set TMPDIR to another.") from error


def _obstacle(target: Path) -> str | None:
    if not target.parent.is_dir():
        return f"there is no folder {target.parent}"
    if not target.exists():
        return None
    if not target.is_file():
        return "it is a folder" if target.is_dir() else "it is not a regular file"
    return None if os.access(target, os.W_OK) else "it is read-only"


def _sync_folder(folder: Path) -> None:
    """Make the new name survive a power cut. The file is written even where a folder cannot be synced."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
