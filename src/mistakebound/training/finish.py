"""Takes a run to its end, wherever its epochs are trained: checkpoints, calibration and the saved model."""

import logging
from collections.abc import Callable, Iterable

import numpy as np

from mistakebound.data.block import Block
from mistakebound.errors import listed, quoted
from mistakebound.interrupts import interrupts_deferred
from mistakebound.models.model import Model
from mistakebound.training.calibrating import calibrated, held_out_rows
from mistakebound.training.checkpoints import Checkpoints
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
    elif bundle.schema.target and "target" not in run.reading and not run.inherited:
        _doubt_the_target(run)
    if checkpoints:
        with interrupts_deferred():
            checkpoints.save_finished(bundle)
    return Model(bundle)


def _doubt_the_target(run: Run) -> None:
    """The label is the last column unless the user says otherwise. One that cannot be learnt may not be."""
    bundle, sample = run.bundle, run.feed.sample
    shares = np.bincount(bundle.classes.encode(sample.labels)) / len(sample)
    weighted = run.settings.class_weight or bundle.schema.weight  # Such runs make more mistakes on purpose.
    if not weighted and run.last_mistake_rate > 0.85 * (1 - shares @ shares):
        log.warning(
            "The last epoch did little better than guessing. Is %s the label? Name another with --target.",
            quoted(bundle.schema.target),
        )
