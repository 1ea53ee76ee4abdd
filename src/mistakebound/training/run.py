"""`Run`: takes any course through its epochs, with checkpoints, resuming and early stopping."""

import copy
import os
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Generic

from mistakebound.errors import InputError
from mistakebound.interrupts import interrupts_deferred
from mistakebound.keywords import notices
from mistakebound.learners.learner import EarlyStopping
from mistakebound.models.atomic import in_temporary_folder
from mistakebound.models.file import opened_any
from mistakebound.progress import Progress
from mistakebound.tasks.course import C, Start
from mistakebound.tasks.record import Position
from mistakebound.training.checkpoints import Checkpoints, started
from mistakebound.training.options import RunOptions

log = notices(__name__)


class Run(Generic[C]):
    """`begin_run` makes one, and `finish` takes it to its end."""

    def __init__(self, course: C, checkpoints: Checkpoints | None) -> None:
        self.course, self.checkpoints = course, checkpoints
        self._stopping = EarlyStopping[Any](course.patience)
        if course.position.epoch:  # A run that is to stop early was saved at its best epoch.
            self._keep_if_best()

    def finish(self, steps: Iterable[None]) -> Any:
        """Take `steps`, such as `epochs`, with checkpoints between them. Then save the model, and give it."""
        checkpoints, is_resumable = self.checkpoints, self.course.record.fingerprint is not None
        with checkpoints.on_interrupt(self.snapshot, is_resumable) if checkpoints else nullcontext():
            for _ in steps:
                if checkpoints:
                    checkpoints.save_if_due(self.snapshot)
            model = self.course.concluded(self.snapshot())
        model.record = replace(model.record, finished=True)
        if checkpoints:
            checkpoints.save_finished(model)
        return model

    def snapshot(self) -> Any:
        """The model with all that `--resume` needs, which shares the course's weights.

        With early stopping it is the best epoch's. Resuming from there repeats the later ones exactly.
        """
        return replace(self._stopping.best) if self._stopping.best else self._recorded(self.course.model)

    def _recorded(self, model: Any) -> Any:
        record, position = self.course.record, replace(self.course.position)
        reading = {name: value for name, value in record.reading.items() if name != "labels"}
        return replace(model, record=replace(record, reading=reading, position=position, finished=False))

    @property
    def epochs_left(self) -> int:
        return 0 if self._stopping.stalled else self.course.settings.epochs - self.course.position.epoch

    def epochs(self, progress: Progress) -> Iterator[None]:
        """Train on this machine, pausing wherever the run may be saved."""
        while self.epochs_left:
            yield from self.course.learn_epoch(progress)
            self.end_epoch()

    def end_epoch(self) -> None:
        course = self.course
        dev_scores = course.review_epoch()
        with interrupts_deferred():
            course.end_epoch(dev_scores)
            course.position = Position(epoch=course.position.epoch + 1)
            self._keep_if_best()
        if self._stopping.best and not self.epochs_left:
            log.info("Keeping epoch %d, the best on the dev rows.", self._stopping.best.record.position.epoch)

    def _keep_if_best(self) -> None:
        if (score := self.course.dev_score) is not None:
            self._stopping.record(score, lambda: self._recorded(self.course.detached()))


def begin_run(start: Start[C], options: RunOptions) -> Run[C]:
    """Afresh, from an older model, or where a run stopped. All that can be checked is checked now."""
    course, checkpoints = started(
        options, lambda: _anew(start, options), lambda saved, name: _resumed(start, options, saved, name)
    )
    return Run(course, checkpoints)


@in_temporary_folder()
def _anew(start: Start[C], options: RunOptions) -> C:
    if options.from_ is None:
        course = start.fresh()
        if course.patience and options.dev is None:
            raise InputError("n_iter_no_change stops when the dev score does. Name the dev rows with --dev.")
    else:
        is_path = isinstance(options.from_, str | os.PathLike)
        name = str(options.from_) if is_path else "the old model"
        with opened_any(options.from_, warn=False) as found:
            old = found if is_path else copy.deepcopy(found)  # Its owner may go on changing it.
        _check_type(start, old, name)
        course = start.further(old, name)
    if options.dev is not None:
        course.record = replace(course.record, dev_fingerprint=course.open_dev(options.dev))
    return course


@in_temporary_folder()
def _resumed(start: Start[C], options: RunOptions, saved: Any, name: str) -> C:
    _check_type(start, saved, name)
    record = saved.record
    if record is None or record.position is None or record.fingerprint is None:
        by_train = record is not None and record.position is not None
        origin = "has learnt from a pipe or from live rows" if by_train else "was not made by train"
        raise InputError(f"{name} {origin}, so it cannot be resumed. Train it further with --from.")
    course = start.resumed(saved, name)
    position, epochs = course.position, course.settings.epochs
    if epochs < position.epoch + bool(position.block or position.row):
        raise InputError(f"{name} is already past --epochs {epochs}.")
    if (None if options.dev is None else course.open_dev(options.dev)) != record.dev_fingerprint:
        raise InputError("The run began with other --dev rows. Resume it with the same.")
    log.info("Resuming %s after %d of %d epochs.", name, position.epoch, epochs)
    return course


def _check_type(start: Start, model: Any, name: str) -> None:
    if not isinstance(model, start.model_type):
        raise InputError(f"{name} is no {start.noun}, so it cannot learn from this input.")
