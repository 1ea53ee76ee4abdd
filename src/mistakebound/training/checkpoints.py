"""Saves a run now and then, without ever replacing a finished model by an unfinished one."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mistakebound.interrupts import interrupts_deferred
from mistakebound.models.atomic import StrPath, check_writable
from mistakebound.models.file import Trained, save

log = logging.getLogger(__name__)


def beside(path: StrPath) -> Path:
    """Where checkpoints go while another model has the path."""
    return Path(f"{path}.checkpoint")


def latest(path: StrPath) -> Path:
    """The file that `--resume` goes on from."""
    return beside(path) if beside(path).exists() else Path(path)


class Checkpoints:
    def __init__(self, path: StrPath, seconds: float, *, resumes_unfinished: bool = False) -> None:
        check_writable(path)
        self._final = Path(path)
        if resumes_unfinished:
            self.path = latest(path)
        else:
            self.path = beside(path) if self._final.exists() or beside(path).exists() else self._final
        self._seconds = seconds
        self._last = time.monotonic()

    def save_if_due(self, snapshot: Callable[[], Trained]) -> None:
        if time.monotonic() - self._last >= self._seconds:
            self.save(snapshot())
            if self._seconds:  # One after every step is no news.
                log.info("Saved a checkpoint to %s.", self.path)

    def save(self, model: Trained) -> None:
        save(model, self.path)
        self._last = time.monotonic()

    def save_finished(self, model: Trained) -> None:
        with interrupts_deferred():
            save(model, self._final)
            beside(self._final).unlink(missing_ok=True)

    @contextmanager
    def on_interrupt(self, snapshot: Callable[[], Trained]) -> Iterator[None]:
        """Let Ctrl-C leave a checkpoint."""
        try:
            yield
        except KeyboardInterrupt:
            with interrupts_deferred():
                self.save(model := snapshot())
            how = "Add --resume to the same command" if model.training["fingerprint"] else "Give it to --from"
            log.warning("Stopped, and saved the model so far to %s. %s to go on.", self.path, how)
            raise
