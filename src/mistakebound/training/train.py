"""`train`: from input of any size to a model."""

import logging
import os
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

from mistakebound.errors import InputError, listed
from mistakebound.models.atomic import StrPath
from mistakebound.models.model import Model
from mistakebound.progress import Progress, quiet
from mistakebound.training.calibrating import calibrated
from mistakebound.training.checkpoints import Checkpoints, latest
from mistakebound.training.epochs import run_epochs
from mistakebound.training.interrupts import interrupts_deferred
from mistakebound.training.opening import is_finished, labelled, open_model
from mistakebound.training.prepare import fresh_run, resumed_run, run_from
from mistakebound.training.run import Run
from mistakebound.training.settings import as_json
from mistakebound.training.validation import attach_dev

log = logging.getLogger(__name__)


def train(
    data: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    dev: Any = None,
    model: StrPath | None = None,
    learner: str | None = None,
    params: Mapping[str, Any] | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    shuffle: bool | None = None,
    fit_intercept: bool | None = None,
    class_weight: str | Mapping[Any, float] | None = None,
    scale: str | None = None,
    calibrate: bool | None = None,
    threshold: float | None = None,
    from_: Any = None,
    keep_average: bool = False,
    resume: bool = False,
    checkpoint_every: float = 60,
    progress: Progress = quiet,
    **reading: Any,
) -> Model:
    """Train a `Model` on a path, a list of paths, a DataFrame, or an array with its labels `y`.

    The arguments are the flags of `mistakebound train`. One left as None takes its default (an averaged
    perceptron, 10 shuffled epochs, seed 0, scaled features), or the value in the model that is continued.

    Args:
        dev: Rows to score after each epoch: a path, a DataFrame or `(X, y)`. With the parameter
            `n_iter_no_change`, training stops when they do not improve, and keeps the best epoch.
        model: Where to save the result, and a checkpoint every `checkpoint_every` seconds and on Ctrl-C.
        learner: A learner's name, such as "pa", with any of its parameters in `params`.
        calibrate: Hold rows out and fit probabilities on them. `threshold` then applies to those.
        from_: A model, an estimator or a model file to go on from. It is left as it is. Its average starts
            afresh unless `keep_average`.
        resume: Finish the run that was saving to `model`.
        progress: Called with a stage, the work done, the total or None, and a note.
        reading: `target`, `positive`, `labels`, `format`, `header`, `kinds`, `drop`, `weight`, `id`,
            `hash_bits`, `skip_bad`, `encoding` and `decimal`.

    >>> rows = {"size": [900, 20, 750, 40], "fur": ["no", "yes", "no", "yes"]}
    >>> model = train(rows, ["whale", "cat", "whale", "cat"])
    >>> model.predict({"fur": ["yes"], "size": [30]}).tolist()
    ['cat']
    """
    chosen = {
        "learner": learner,
        "params": params,
        "epochs": epochs,
        "seed": seed,
        "shuffle": shuffle,
        "fit_intercept": fit_intercept,
        "class_weight": class_weight,
        "scale": scale,
        "calibrate": calibrate,
        "threshold": threshold,
    }
    run, checkpoints = begin(
        labelled(data, y, sample_weight),
        chosen,
        reading,
        dev=dev,
        model=model,
        from_=from_,
        keep_average=keep_average,
        resume=resume,
        checkpoint_every=checkpoint_every,
    )
    return complete(run, run_epochs(run, progress), checkpoints)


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


def complete(run: Run, steps: Iterable[None], checkpoints: Checkpoints | None) -> Model:
    """Take `steps`, which advance `run`, with checkpoints between them. Then calibrate and save."""
    try:
        for _ in steps:
            if checkpoints:
                checkpoints.save_if_due(run)
        bundle = run.snapshot(finished=True)
        if run.settings.calibrate:
            bundle = calibrated(bundle, run.feed, run.settings)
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
