"""Takes a run to its end, wherever its epochs are trained: checkpoints, calibration and the saved model."""

import logging
from collections.abc import Callable, Iterable

from mistakebound.data.block import Block
from mistakebound.errors import listed
from mistakebound.models.model import Model
from mistakebound.training.calibrating import calibrated, held_out_rows
from mistakebound.training.checkpoints import Checkpoints
from mistakebound.training.interrupts import interrupts_deferred
from mistakebound.training.run import Run

log = logging.getLogger(__name__)


def _held_out(run: Run) -> Iterable[Block]:
    return held_out_rows(run.feed.first(), run.bundle.classes, run.settings.seed)


def finish(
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
