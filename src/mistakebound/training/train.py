"""The beginning and the end of a run, wherever its epochs are trained."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Any

from mistakebound.data.block import Block
from mistakebound.errors import InputError, listed
from mistakebound.models.atomic import StrPath
from mistakebound.models.model import Model
from mistakebound.training.calibrating import calibrated, held_out_rows
from mistakebound.training.checkpoints import Checkpoints, latest
from mistakebound.training.interrupts import interrupts_deferred
from mistakebound.training.opening import is_finished, open_model
from mistakebound.training.prepare import fresh_run, resumed_run, run_from
from mistakebound.training.run import Run
from mistakebound.training.settings import as_json
from mistakebound.training.validation import attach_dev

log = logging.getLogger(__name__)


def begin(
    data: Any,
    chosen: Mapping[str, Any],
    reading: Mapping[str, Any],
    *,
    dev: Any = None,
    model: StrPath | None = None,
    from_: Any = None,
    keep_average: bool = False,
    resume: bool = False,
    checkpoint_every: float = 60,
) -> tuple[Run, Checkpoints | None]:
    """Check all that can be checked before training, and settle the encoding and classes."""
    given, reading = _named(chosen), _named(reading)
    if keep_average and from_ is None:
        raise InputError("--keep-average goes with --from.")
    if model is not None:
        _refuse_to_overwrite(model, data, dev, reading.get("labels"))
    if resume:
        if model is None or not latest(model).exists():
            raise InputError(f"There is no run to resume at {model or '--model'}. Leave out --resume.")
        saved = open_model(latest(model), warn=False)
    unfinished = resume and not is_finished(saved)
    checkpoints = (
        None if model is None else Checkpoints(model, checkpoint_every, resumes_unfinished=unfinished)
    )
    if resume:
        run = resumed_run(saved, str(model), data, given, reading)
    elif from_ is None:
        run = fresh_run(data, given, reading)
    else:
        name = str(from_) if isinstance(from_, str | os.PathLike) else "the old model"
        run = run_from(open_model(from_, warn=False), name, data, given, reading, keep_average)
    attach_dev(run, dev, resumed=resume)
    return run, checkpoints


def _held_out(run: Run) -> Iterable[Block]:
    return held_out_rows(run.feed.first(), run.bundle.classes, run.settings.seed)


def complete(
    run: Run,
    steps: Iterable[None],
    checkpoints: Checkpoints | None,
    held_out: Callable[[Run], Iterable[Block]] = _held_out,
) -> Model:
    """Take `steps`, which advance `run`, with checkpoints between them. Then calibrate and save."""
    try:
        for _ in steps:
            if checkpoints:
                checkpoints.save_if_due(run)
        bundle = run.snapshot(finished=True)
        if run.settings.calibrate:
            bundle = calibrated(bundle, held_out(run), run.settings)
    except KeyboardInterrupt:
        if checkpoints:
            with interrupts_deferred():
                checkpoints.save(run)
            how = "Add --resume to the same command" if run.fingerprint else "Give it to --from"
            log.warning("Stopped, and saved the model so far to %s. %s to go on.", checkpoints.path, how)
        raise
    if len(bundle.classes) == 1:
        log.warning(
            "Every row had the label %s, so the model predicts no other.", listed(bundle.classes.names)
        )
    if checkpoints:
        with interrupts_deferred():
            checkpoints.save_finished(bundle)
    return Model(bundle)


def _named(options: Mapping[str, Any]) -> dict[str, Any]:
    return as_json({name: value for name, value in options.items() if value is not None})


def _refuse_to_overwrite(model: StrPath, *inputs: Any) -> None:
    for path in chain(*(data if isinstance(data, list | tuple) else [data] for data in inputs)):
        if isinstance(path, str | os.PathLike) and os.path.realpath(path) == os.path.realpath(model):
            raise InputError(f"--model {model} would overwrite the input. Choose another name.")
