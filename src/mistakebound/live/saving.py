"""Where a stream's model comes from and is saved, so that neither a restart nor a second stream loses it."""

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mistakebound.errors import InputError
from mistakebound.keywords import notices
from mistakebound.models.atomic import check_writable
from mistakebound.models.predictor import Predictor
from mistakebound.training.checkpoints import Checkpoints, saved_beside
from mistakebound.words import counted

log = notices(__name__)
_SHORTEST_WAIT = 0.05  # seconds


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Keep other streams from saving to `path`. The claim ends with the process, however that ends."""
    check_writable(path)
    target = path.resolve()
    marker = target.with_name(f".{target.name}.lock")
    while True:
        with marker.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"Another stream is saving to {path}. Stop it first, or give this one another --model."
                ) from None
            if not os.fstat(file.fileno()).st_nlink:  # The stream that held it has just removed it.
                continue
            try:
                yield
            finally:
                marker.unlink(missing_ok=True)
            return


def origin(path: Path | None, old: Path | None, *, resume: bool, overwrite: bool) -> Path | None:
    """The file that a stream goes on from, if any. It may save to `path` only if it was asked to."""
    if resume and overwrite:
        raise InputError("--resume goes on from the model, and --overwrite replaces it. Give one of them.")
    if path is None:
        if resume or overwrite:
            raise InputError(f"{'--resume' if resume else '--overwrite'} goes with --model.")
        return old
    own = [saved for saved in saved_beside(path) if saved.path == path or not saved.is_unfinished]
    if not own:
        return old
    newest = max(reversed(own), key=lambda saved: saved.stamp[0]).path
    if resume or (old and old.resolve() == path.resolve()):
        return newest
    if overwrite or (old and any(old.resolve() == saved.path.resolve() for saved in own)):
        return old
    raise InputError(
        f"{newest} already holds a model. Add --resume to go on from it with rows that it has not learnt, "
        "or --overwrite to replace it."
    )


class Saver:
    """Saves checkpoints on time, also while no row comes. Hold its `lock` to change the model."""

    _model: Predictor

    def __init__(self, path: Path, seconds: float, origin: Path | None) -> None:
        self.lock, self._seconds = threading.RLock(), seconds
        self._path, self._checkpoints = path, Checkpoints(path, seconds, origin)
        if origin and origin.resolve() != path.resolve():
            for saved in saved_beside(path):
                if saved.path.resolve() == origin.resolve():
                    self._checkpoints.take_over(saved)
        self._first_row = self._saved_rows = 0
        self._saved_at = time.monotonic()

    @contextmanager
    def saving_on_time(self, model: Predictor) -> Iterator[None]:
        self._model = model
        self._first_row = self._saved_rows = model.live.rows
        done = threading.Event()

        def keep_saving() -> None:
            while not done.wait(max(self._saved_at + self._seconds - time.monotonic(), _SHORTEST_WAIT)):
                try:
                    self.save_if_due()
                except InputError as error:  # It may yet succeed, as when a disk has been cleared.
                    log.warning("%s", error)
                    self._saved_at = time.monotonic()

        timer = threading.Thread(target=keep_saving, daemon=True)
        timer.start()
        try:
            yield
        finally:
            done.set()

    def save_if_due(self) -> None:
        with self.lock:
            if time.monotonic() - self._saved_at >= self._seconds and self.save_checkpoint():
                log.info("Saved a checkpoint to %s.", self._contents(self._checkpoints.path))

    def save_checkpoint(self) -> bool:
        """Whether there was anything new to save."""
        with self.lock:
            if self._model.task.is_empty or self._model.live.rows == self._saved_rows:
                return False
            self._checkpoints.save(self._model)
            self._saved_rows, self._saved_at = self._model.live.rows, time.monotonic()
            return True

    def save_after_error(self) -> None:
        self.save_checkpoint()
        if self._saved_rows > self._first_row:
            log.warning(
                "Saved the model to %s. To go on, add --resume and give it the rows after.",
                self._contents(self._checkpoints.path),
            )

    def save_finished(self) -> None:
        with self.lock:
            if not self._model.task.is_empty:
                self._checkpoints.save_finished(self._model)
                self._saved_rows = self._model.live.rows
                log.info("Saved %s.", self._contents(self._path))

    def _contents(self, path: Path) -> str:
        rows, new = self._saved_rows, self._saved_rows - self._first_row
        of_this_run = f", {new:,} of them from this run" if new != rows else ""
        return f"{path}, which holds {counted(rows, 'row')}{of_this_run}"
