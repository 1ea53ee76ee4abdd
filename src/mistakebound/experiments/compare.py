"""Tunes each learner by cross-validation, picks its epoch on dev rows, and tests it once."""

import logging
from collections.abc import Iterable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from mistakebound.errors import InputError, listed, quoted
from mistakebound.experiments import summary
from mistakebound.experiments.command import command
from mistakebound.experiments.entrants import Entrant, grids, learner_names
from mistakebound.experiments.examples import Data, load_data
from mistakebound.experiments.folds import Folds, make_folds
from mistakebound.experiments.grid_search import cross_validate
from mistakebound.experiments.results import CompareResult, CompareSettings
from mistakebound.experiments.settings import (
    ClassWeight,
    reading_and_features,
    seeds_from,
    shared_params,
    spelled,
)
from mistakebound.experiments.trials import comparison, train_and_test
from mistakebound.experiments.winner import winner
from mistakebound.models.atomic import check_writable
from mistakebound.models.container import check_replaceable
from mistakebound.models.file import write
from mistakebound.options import check_counts
from mistakebound.progress import Progress, quiet
from mistakebound.tasks.classify.metrics import METRICS
from mistakebound.tasks.classify.task import RARE
from mistakebound.training.pool import Pool

logger = logging.getLogger(__name__)


def compare(
    train: Any,
    y: Any = None,
    *,
    dev: Any = None,
    test: Any = None,
    folds: int | str | PathLike[str] = 5,
    learners: str | Iterable[str] = ("perceptron", "dynamic", "margin", "averaged", "aggressive"),
    grid: Mapping[str, Any] | None = None,
    metric: str = "accuracy",
    cv_epochs: int = 10,
    epochs: int = 20,
    shuffle: bool = True,
    fit_intercept: bool = True,
    init_scale: float = 0.01,
    class_weight: ClassWeight = None,
    scale: str | None = None,
    dev_labels: str | PathLike[str] | None = None,
    test_labels: str | PathLike[str] | None = None,
    model: str | PathLike[str] | None = None,
    repeats: int = 1,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = quiet,
    **reading: Any,
) -> CompareResult:
    """Compare learners as the command `compare` does, and return what its `results.json` holds.

    Each learner's grid is cross-validated for `cv_epochs`. With the best parameters it trains for `epochs`,
    and the model of its best dev epoch is tested. The winner's is saved to the path `model`.

    `train`, `dev` and `test` are each a path, a list of paths, a DataFrame or `(X, y)`; the training labels
    may also come as `y`. A missing `dev` or `test` is split off `train`. `folds` is their number, or a
    folder with a file for each. `grid` maps "PARAMETER" or "LEARNER.PARAMETER" to the values to try.
    Further keywords say how to read the input and make features, as for `train`: `target`, `tiles` and so on.

    >>> from sklearn.datasets import load_wine
    >>> result = compare(*load_wine(return_X_y=True), scale="standard", grid={"margin.margin": [0.5, 2]})
    >>> len(result.learners["margin"].grid)
    6
    >>> result.learners[result.finding.best].test_accuracy > 2 * result.baseline.test_accuracy
    True
    """
    arguments = dict(locals())
    check_counts(cv_epochs=cv_epochs, epochs=epochs, repeats=repeats)
    if metric not in METRICS:
        raise InputError(f"Unknown metric {quoted(metric)}. Choose from {', '.join(METRICS)}.")
    names, seeds, pool = learner_names(learners), seeds_from(seed, repeats), Pool(threads, progress)
    candidates, (options, features) = grids(names, grid or {}), reading_and_features(reading)

    if model is not None:
        check_replaceable(model)
        check_writable(Path(model))

    progress("Reading", 0, None)
    labels = {"dev": dev_labels, "test": test_labels}
    data = load_data(
        train if y is None else (train, y), {"dev": dev, "test": test}, labels, options, scale, seed, features
    )
    folded = make_folds(folds, data, options, seed)
    _check_metric(metric, data, folded)
    if class_weight is None:
        _point_out_rare_class(metric, data)
    settings = CompareSettings(
        epochs=epochs,
        seeds=seeds,
        shuffle=shuffle,
        fit_intercept=fit_intercept,
        init_scale=init_scale,
        class_weight=spelled(class_weight, data.classes),
        scale=data.encoding.scale,
        features=features.asked_for(),
        metric=metric,
        cv_epochs=cv_epochs,
        folds=len(folded),
        folds_source=folded.source,
    )
    entrants = [Entrant(name, candidates[name], shared_params(settings, data.classes)) for name in names]
    searches = cross_validate(entrants, folded, epochs=cv_epochs, seeds=seeds, metric=metric, pool=pool)

    jobs = [
        partial(train_and_test, entrant, search, repeat, data, settings)
        for entrant, search in zip(entrants, searches, strict=True)
        for repeat in range(repeats)
    ]
    done = iter(pool.run("Training", jobs, len(jobs) * epochs * len(data.train)))
    trials = {name: [next(done) for _ in seeds] for name in names}
    compared = {
        entrant.name: comparison(entrant, search, trials[entrant.name], data, settings)
        for entrant, search in zip(entrants, searches, strict=True)
    }
    dev_scores = {name: learner.dev_score for name, learner in compared.items()}
    test_scores = {name: [trial.test_scores for trial in trials[name]] for name in names}
    finding = summary.finding(data, metric, dev_scores, "dev", test_scores)
    if model is not None:
        progress("Saving the winner", 0, None)
        write(winner(entrants[names.index(finding.best)], trials[finding.best][0].run, data, settings), model)
        logger.info("Saved the winner, %s, to %s.", finding.best, model)
    return CompareResult(
        data=summary.summarise(data),
        baseline=summary.baseline(data, metric),
        finding=finding,
        command=command(compare, arguments | {"learners": names}),
        versions=summary.versions(),
        settings=settings,
        learners=compared,
    )


def _point_out_rare_class(metric: str, data: Data) -> None:
    counts = np.bincount(data.train.y)
    if counts.min() < RARE * counts.mean():
        logger.info(
            "Only %.2g%% of the training rows are %s. To find more of them, add --class-weight balanced%s.",
            100 * counts.min() / counts.sum(),
            quoted(summary.class_names(data)[counts.argmin()]),
            " and --metric balanced-accuracy, f1 or auc" if metric == "accuracy" else "",
        )


def _check_metric(metric: str, data: Data, folds: Folds) -> None:
    if metric == "f1" and data.train.n_classes == 2 < len(data.classes):
        raise InputError(
            "F1 is that of one of two classes, but the dev or test rows add "
            f"{listed(data.classes.names[2:])}. Name the class with --positive, or choose another --metric."
        )
    if metric == "f1" and len(data.classes) == 2 and not data.schema.positive:
        logger.info(
            "F1 is that of the class %s. Name another with --positive.", quoted(data.classes.names[1])
        )
    if metric == "auc":
        scored = {f"the {name} rows": data.splits[name].y for name in ("dev", "test")}
        scored |= {
            f"the rows of fold {k + 1}": folds.examples.y[folds.numbers == k] for k in range(len(folds))
        }
        for rows, y in scored.items():
            if y.min() == y.max():
                label = quoted(data.classes.names[y[0]])
                raise InputError(
                    f"AUC needs two classes, but {rows} all have the label {label}. "
                    "Give more rows of the others, or choose another --metric."
                )
