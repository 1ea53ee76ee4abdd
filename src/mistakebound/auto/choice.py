"""Begins a run with the options that the search found best, and keeps a record of why."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from mistakebound.auto.search import Search
from mistakebound.auto.trials import Candidate, Named, Outcome, Trials
from mistakebound.data.options import ReadOptions
from mistakebound.data.source import open_source
from mistakebound.errors import InputError, quoted
from mistakebound.evaluation.metrics import METRICS
from mistakebound.models.calibration import fit_shared_sigmoid
from mistakebound.options import check_threshold
from mistakebound.progress import Progress
from mistakebound.training.checkpoints import Checkpoints
from mistakebound.training.options import RunOptions, Settings
from mistakebound.training.pool import Pool
from mistakebound.training.run import Choice, Run
from mistakebound.training.start import begin

log = logging.getLogger(__name__)
FEW_ROWS = 20  # outside the commonest class, to fit probabilities on


def begin_auto(data: Any, chosen: Named, reading: Named, options: RunOptions, progress: Progress) -> Run:
    """As `start.begin`. The run learns from all rows, since its probabilities come from the trials."""
    chosen, metric = dict(chosen), options.metric or "accuracy"
    calibrate = chosen.pop("calibrate", True)
    if metric not in METRICS:
        raise InputError(f"Unknown metric {quoted(metric)}. Choose from {', '.join(METRICS)}.")
    if options.resume:  # The checkpoint holds the choice.
        return begin(data, chosen, reading, options)
    threshold = chosen.pop("threshold", None)
    if options.model is not None:
        Checkpoints(options.model, 0)  # Refuses now a path that could not be saved to.
    seed, how = Settings(**chosen).seed, ReadOptions(**reading)
    source = open_source(data, how, auto=True)
    if not source.repeatable:
        log.info(
            "%s can be read only once, so the choice is for one epoch and keeps its columns.", source.name
        )
        chosen.setdefault("epochs", 1)
    trials = Trials(source, how, options.dev, metric, seed, Pool(progress=progress))
    if threshold is not None:
        check_threshold(threshold, len(trials.classes), calibrated=calibrate)

    where = "held-out" if options.dev is None else "dev"
    log.info("Choosing by %s on %s %s rows of %s:", metric, f"{len(trials.truth):,}", where, source.name)
    search = Search(trials, Candidate(chosen), on_cluster=options.cluster is not None)
    best, plain = search.run()
    # More rows than the sample's give as many steps in fewer epochs.
    settings = best.candidate.settings | {
        "epochs": chosen.get("epochs", math.ceil(best.epochs * trials.share**0.5))
    }
    found = {
        "kinds": dict.fromkeys(search.dates, "date") | best.candidate.kinds,
        "drop": list(best.candidate.drop),
    }
    choice = Choice(
        metric=metric,
        f1_class=None if trials.f1_code is None else str(trials.classes.names[trials.f1_code]),
        rows=len(trials.truth),
        score=best.score,
        plain_score=plain.score,
        baseline=trials.baseline(),
        settings=settings,
        reading={name: value for name, value in found.items() if value},
        **_probabilities(best, trials, threshold) if calibrate else {},
    )
    if best.candidate.kinds or best.candidate.drop:
        with _without_repeated_warnings():
            source = open_source(data, ReadOptions(**choice.added_to(reading)))
    del search, trials  # Their rows make room for the run's.
    run = begin(source, settings, choice.added_to(reading), options)
    run.choice = choice
    return run


def _probabilities(best: Outcome, trials: Trials, threshold: float | None) -> Named:
    """The predicted label is the likeliest, unless a threshold or class weights ask for another.

    Class weights move the score at which a label of two turns. The probabilities stay true, and the model
    gets the threshold that matches.
    """
    if (others := len(trials.truth) - np.bincount(trials.truth).max()) < FEW_ROWS:
        log.warning(
            "The probabilities are rough: they rest on %d rows, with only %d outside the commonest class.",
            *(len(trials.truth), others),
        )
    is_shifted = len(trials.classes) == 2 and (threshold or best.candidate.settings.get("class_weight"))
    a, b = fit_shared_sigmoid(best.scores, trials.truth, even_at_zero=not is_shifted)
    if is_shifted and threshold is None:
        threshold = 1 / (1 + math.exp(min(max(b, -30), 30)))
    return {"sigmoid": [a, b], "threshold": threshold}


@contextmanager
def _without_repeated_warnings() -> Iterator[None]:
    readers = logging.getLogger("mistakebound.data")
    level = readers.level
    readers.setLevel(logging.ERROR)
    try:
        yield
    finally:
        readers.setLevel(level)
