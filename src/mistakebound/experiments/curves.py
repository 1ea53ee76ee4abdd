"""How learners improve with more epochs and with more rows."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

from mistakebound.errors import InputError
from mistakebound.experiments import summary
from mistakebound.experiments.command import command
from mistakebound.experiments.entrants import Entrant, assigned, learner_names
from mistakebound.experiments.examples import load_data
from mistakebound.experiments.results import CurvesResult, CurvesSettings
from mistakebound.experiments.settings import (
    ClassWeight,
    reading_and_features,
    seeds_from,
    shared_params,
    spelled,
)
from mistakebound.experiments.traces import trace_learners
from mistakebound.options import as_list, check_counts
from mistakebound.progress import Progress, quiet
from mistakebound.training.pool import Pool


def curves(
    train: Any,
    y: Any = None,
    *,
    test: Any = None,
    learners: str | Iterable[str] = ("perceptron", "pa-on-mistakes", "averaged"),
    params: Mapping[str, Any] | None = None,
    mistake_epochs: int = 50,
    epochs: int = 20,
    sizes: int = 12,
    shuffle: bool = True,
    fit_intercept: bool = True,
    init_scale: float = 0.0,
    class_weight: ClassWeight = None,
    scale: str | None = None,
    test_labels: str | PathLike[str] | None = None,
    repeats: int = 1,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = quiet,
    **reading: Any,
) -> CurvesResult:
    """Draw learning curves as the command `curves` does, and return what its `results.json` holds.

    For each learner: its mistakes in each of `mistake_epochs`, its training and test accuracy after each
    of `epochs`, and its test accuracy after `epochs` on 1/`sizes`, 2/`sizes`, ... of the training rows.

    `train` and `test` are each a path, a list of paths, a DataFrame or `(X, y)`; the training labels may
    also come as `y`. A missing `test` is split off `train`. `params` maps "PARAMETER" or
    "LEARNER.PARAMETER" to a value. Further keywords say how to read the input and make features, as for
    `train`: `target`, `tiles` and so on.

    >>> from sklearn.datasets import load_wine
    >>> result = curves(*load_wine(return_X_y=True), scale="standard", sizes=3)
    >>> result.learners["perceptron"].by_size.sizes
    (47, 95, 143)
    >>> result.learners["perceptron"].mistakes[-1]  # These rows are separable.
    0
    """
    arguments = dict(locals())
    check_counts(mistake_epochs=mistake_epochs, epochs=epochs, sizes=sizes, repeats=repeats)
    names, seeds, pool = learner_names(learners), seeds_from(seed, repeats), Pool(threads, progress)
    chosen = assigned(names, params or {}, "--param")
    if any(len(as_list(value)) != 1 for value in (params or {}).values()):
        raise InputError("--param takes one value for each parameter. To try several, use compare --grid.")

    progress("Reading", 0, None)
    options, features = reading_and_features(reading)
    rows = train if y is None else (train, y)
    data = load_data(rows, {"test": test}, {"test": test_labels}, options, scale, seed, features)
    settings = CurvesSettings(
        epochs=epochs,
        seeds=seeds,
        shuffle=shuffle,
        fit_intercept=fit_intercept,
        init_scale=init_scale,
        class_weight=spelled(class_weight, data.classes),
        scale=data.encoding.scale,
        features=features.asked_for(),
        mistake_epochs=mistake_epochs,
    )
    entrants = [Entrant(name, (chosen[name],), shared_params(settings, data.classes)) for name in names]
    learnt, test_scores = trace_learners(entrants, data, settings, sizes, pool)
    accuracies = {name: learner.final.test_accuracy for name, learner in learnt.items()}
    return CurvesResult(
        data=summary.summarise(data),
        baseline=summary.baseline(data, settings.metric),
        finding=summary.finding(data, settings.metric, accuracies, "test", test_scores),
        command=command(curves, arguments | {"learners": names}),
        versions=summary.versions(),
        settings=settings,
        learners=learnt,
    )
