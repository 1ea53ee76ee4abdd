"""The beginning of a run, wherever its epochs are trained."""

import os
from collections.abc import Mapping
from typing import Any

from mistakebound.errors import InputError
from mistakebound.models.atomic import StrPath
from mistakebound.models.container import check_replaceable
from mistakebound.training.arguments import is_finished, open_model
from mistakebound.training.checkpoints import Checkpoints, latest
from mistakebound.training.prepare import fresh_run, resumed_run, run_from
from mistakebound.training.run import Run
from mistakebound.training.settings import as_json
from mistakebound.training.validation import attach_dev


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
        check_replaceable(model)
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


def _named(options: Mapping[str, Any]) -> dict[str, Any]:
    return as_json({name: value for name, value in options.items() if value is not None})
