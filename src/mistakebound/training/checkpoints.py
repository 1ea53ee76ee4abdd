"""Saves a run now and then. It replaces no file but its own and, once finished, the model at its path."""

import glob
import itertools
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from mistakebound.errors import InputError
from mistakebound.interrupts import interrupts_deferred
from mistakebound.keywords import notices
from mistakebound.models.atomic import StrPath, check_writable, draft_for, put_in_place
from mistakebound.models.container import check_replaceable, peek_description
from mistakebound.models.file import Trained, opened_any, write
from mistakebound.models.rescue import rescued_on_failure
from mistakebound.training.options import RunOptions

log = notices(__name__)
R = TypeVar("R")
Stamp = tuple[int, int, int]  # It survives a renaming, but no writing.


class Saved(NamedTuple):
    path: Path
    stamp: Stamp
    record: dict[str, Any]  # of the run that saved it

    @classmethod
    def at(cls, path: Path) -> "Saved | None":
        if stamp := _stamp(path):
            parts = [part for part in peek_description(path).values() if isinstance(part, dict)]
            return cls(path, stamp, next((part["training"] for part in parts if "training" in part), {}))
        return None

    @property
    def is_unfinished(self) -> bool:
        return not self.record.get("finished", True)

    @property
    def plan(self) -> list[Any]:
        """Runs with one plan take the same steps."""
        return [
            self.record.get(key) for key in ("settings", "reading", "fingerprint", "inherited", "finished")
        ]

    @property
    def progress(self) -> list[int]:
        position = self.record.get("position") or {}  # A model that no run made has none.
        return [position.get(key, 0) for key in ("epoch", "examples")]


def saved_beside(path: Path) -> list[Saved]:
    """The model at `path` and its checkpoints."""
    return [saved for saved in map(Saved.at, _taken_names(path)) if saved]


def saved_runs(path: StrPath) -> list[Saved]:
    """What `--resume` may go on from. The latest comes first, unless one with its plan has come further."""
    runs = [run for run in saved_beside(Path(path)) if run.is_unfinished or run.path == Path(path)]
    runs.sort(key=lambda run: (run.stamp[0], run.is_unfinished))
    recency = {str(run.plan): place for place, run in enumerate(runs)}
    return sorted(runs, key=lambda run: (recency[str(run.plan)], run.progress), reverse=True)


def started(
    options: RunOptions, anew: Callable[[], R], resumed: Callable[[Any, str], R]
) -> tuple[R, "Checkpoints | None"]:
    """The run that `anew()` or `resumed(model, name)` makes, and where it saves."""
    if options.model is None:
        if options.resume:
            raise InputError("--resume goes with --model, which names the run to resume.")
        return anew(), None
    usual = 60 if options.cluster is None else 0
    seconds = usual if options.checkpoint_every is None else options.checkpoint_every
    checkpoints = Checkpoints(options.model, seconds, options.from_)
    if options.resume:
        return checkpoints.resume(resumed), checkpoints
    for run in saved_runs(options.model):
        if run.is_unfinished and run.stamp != checkpoints.origin:
            log.warning(
                "%s holds an unfinished run, which is kept. To go on with it, add --resume.", run.path
            )
    return anew(), checkpoints


class Checkpoints:
    """They go to the first free name of `MODEL`, `MODEL.checkpoint`, `MODEL.checkpoint2` and so on."""

    def __init__(self, path: StrPath, seconds: float, origin: Any = None) -> None:
        """If the run goes on from a file, that `origin` may be replaced even if it is unfinished."""
        check_replaceable(path)
        check_writable(path)
        self.path = self._final = Path(path)
        self.origin = _stamp(Path(origin)) if isinstance(origin, str | os.PathLike) else None
        self._seconds, self._last = seconds, time.monotonic()
        self._own: Stamp | None = None

    def resume(self, resumed: Callable[[Any, str], R]) -> R:
        """With the first saved run that `resumed` does not refuse. Its checkpoint is then this run's own."""
        message = f"There is no run to resume at {self._final}. Leave out --resume."
        refusal = None
        for saved in saved_runs(self._final):
            try:
                with opened_any(saved.path, warn=False) as model:
                    run = resumed(model, str(saved.path))
            except InputError as error:
                if saved.is_unfinished:
                    refusal = refusal or error
                else:
                    message += f"\nThe model there cannot go on: {str(error).splitlines()[0]}"
            else:
                self._own = saved.stamp if saved.is_unfinished else None
                return run
        raise refusal or InputError(message)

    def take_over(self, checkpoint: Saved) -> None:
        """Replace it with the next, and remove it at the end."""
        self._own = checkpoint.stamp

    def save_if_due(self, snapshot: Callable[[], Trained]) -> None:
        if time.monotonic() - self._last >= self._seconds:
            self.save(snapshot())
            if self._seconds:  # One after every step is no news.
                log.info("Saved a checkpoint to %s.", self.path)

    def save(self, model: Trained) -> None:
        with draft_for(self._own_file() or self._free_name()) as draft:
            write(model, draft)
            with interrupts_deferred():  # Another run may have taken the name meanwhile.
                self.path, stamp = self._own_file() or self._free_name(), _stamp(draft)
                put_in_place(draft, self.path)
                self._own = stamp
        self._last = time.monotonic()

    def save_finished(self, model: Trained) -> None:
        with interrupts_deferred():
            with rescued_on_failure(model, self._final):
                self._replace_final(model)
            if own := self._own_file():
                own.unlink(missing_ok=True)

    def _replace_final(self, model: Trained) -> None:
        check_replaceable(self._final)  # Another file may have come while the run was at work.
        old = Saved.at(self._final)
        if old and old.is_unfinished and old.stamp not in (self._own, self.origin):
            shutil.move(self._final.resolve(), aside := self._free_name())
            log.warning("The unfinished run that was at %s is now at %s.", self._final, aside)
        write(model, self._final)

    @contextmanager
    def on_interrupt(self, snapshot: Callable[[], Trained], is_resumable: bool) -> Iterator[None]:
        """Let Ctrl-C leave a checkpoint."""
        try:
            yield
        except KeyboardInterrupt:
            with interrupts_deferred():
                self.save(snapshot())
            how = "Run it again with --resume" if is_resumable else "Give it to --from"
            log.warning("Stopped, and saved the model so far to %s. %s to go on.", self.path, how)
            raise

    def _free_name(self) -> Path:
        later = (Path(f"{self._final}.checkpoint{n if n > 1 else ''}") for n in itertools.count(1))
        return next(path for path in itertools.chain([self._final], later) if not path.exists())

    def _own_file(self) -> Path | None:
        """Another run that finishes may have moved it aside."""
        names = _taken_names(self._final) if self._own else []
        return next((path for path in names if _stamp(path) == self._own), None)


def _taken_names(path: Path) -> list[Path]:
    return [path, *sorted(path.parent.glob(f"{glob.escape(path.name)}.checkpoint*"))]


def _stamp(path: Path) -> Stamp | None:
    with suppress(OSError):
        if stat.S_ISREG((status := path.stat()).st_mode):
            return status.st_mtime_ns, status.st_size, status.st_ino
    return None
