"""Tunes each learner by cross-validation, picks its epoch on dev rows, and tests it once."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from statistics import fmean, median_low
from typing import Any

import numpy as np
from scipy import sparse

from mistakebound.experiments import summary
from mistakebound.experiments.arguments import command, reading_and_features, seeds_from
from mistakebound.experiments.candidates import LearnerGrid, grids, named_recipes
from mistakebound.experiments.examples import Data, Folds, load_data, make_folds
from mistakebound.experiments.grid_search import cross_validate
from mistakebound.experiments.results import (
    CompareResult,
    CompareRun,
    CompareSettings,
    GridPoint,
    LearnerComparison,
)
from mistakebound.experiments.targets import ClassWeight
from mistakebound.keywords import notices
from mistakebound.learners.learner import EarlyStopping, Learner
from mistakebound.models.atomic import check_writable
from mistakebound.models.container import check_replaceable
from mistakebound.models.file import write
from mistakebound.models.predictor import Predictor
from mistakebound.models.rescue import rescued_on_failure
from mistakebound.options import check_counts
from mistakebound.progress import Progress, quiet
from mistakebound.tasks.record import Record
from mistakebound.tasks.task import Metric
from mistakebound.training.pool import Pool, Tick
from mistakebound.training.settings import settings_of

logger = notices(__name__)


def compare(
    train: Any,
    y: Any = None,
    *,
    dev: Any = None,
    test: Any = None,
    folds: int | str | PathLike[str] = 5,
    learners: str | Iterable[str] | None = None,
    grid: Mapping[str, Any] | None = None,
    metric: str | None = None,
    cv_epochs: int = 10,
    epochs: int = 20,
    shuffle: bool = True,
    fit_intercept: bool = True,
    init_scale: float | None = None,
    class_weight: ClassWeight = None,
    scale: str | None = None,
    time: str | None = None,
    independent_rows: bool = False,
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
    and the model of its best dev epoch is tested. The best learner's is saved to the path `model`.
    The default `learners` and `metric` depend on whether the target is a class or a number.

    `train`, `dev` and `test` are each a path, a list of paths, a DataFrame or `(X, y)`; the training labels
    may also come as `y`. A missing `dev` or `test` is split off `train`, by the column `time` if it is named.
    `folds` is their number, or a folder with a file for each. `grid` maps "PARAMETER" or "LEARNER.PARAMETER"
    to the values to try. Further keywords say how to read the input and make features, as for `train`:
    `target`, `tiles` and so on.

    >>> from sklearn.datasets import load_wine
    >>> result = compare(*load_wine(return_X_y=True), scale="standard", grid={"margin.margin": [0.5, 2]})
    >>> len(result.learners["margin"].grid)
    6
    >>> result.learners[result.finding.best].test_accuracy > 2 * result.baseline.test_accuracy
    True
    """
    arguments = dict(locals())
    check_counts(cv_epochs=cv_epochs, epochs=epochs, repeats=repeats)
    seeds, pool = seeds_from(seed, repeats), Pool(threads, progress)
    options, features = reading_and_features(reading, class_weight, metric)
    if model is not None:
        check_replaceable(model)
        check_writable(Path(model))

    progress("Reading", 0, None)
    data = load_data(
        train if y is None else (train, y),
        {"dev": dev, "test": test},
        {"dev": dev_labels, "test": test_labels},
        options,
        features=features,
        scale=scale,
        time=time,
        independent_rows=independent_rows,
        seed=seed,
    )
    target = data.target
    recipes = named_recipes(target.compared if learners is None else learners, data.task.recipes)
    measure, folded = target.metric(metric), make_folds(folds, data, options, seed)
    target.check_metric(measure, _scored_rows(data, folded))
    target.advise(measure, class_weight)
    by_label, by_code = target.class_weights(class_weight)
    shared: dict[str, Any] = {
        "shuffle": shuffle,
        "fit_intercept": fit_intercept,
        "init_scale": target.init_scale if init_scale is None else init_scale,
    }
    settings = CompareSettings(
        **shared,
        epochs=epochs,
        seeds=seeds,
        class_weight=by_label,
        scale=data.encoding.scale,
        features=features.asked_for(),
        metric=measure.name,
        f1_class=target.f1_class(measure),
        cv_epochs=cv_epochs,
        folds=len(folded),
        folds_source=folded.source,
    )

    tried = grids(recipes, grid or {}, shared | {"class_weight": by_code})
    found = cross_validate(
        tried, folded, [target.accuracy, measure.score], epochs=cv_epochs, seeds=seeds, pool=pool
    )
    tuned = {
        each.name: _TunedLearner(each, accuracies, scores, data, measure, settings)
        for each, (accuracies, scores) in zip(tried, found, strict=True)
    }
    jobs = [partial(each.train_and_test, repeat) for each in tuned.values() for repeat in range(repeats)]
    done = iter(pool.run("Training", jobs, len(jobs) * epochs * len(data.train)))
    tests = {name: [next(done) for _ in seeds] for name in tuned}

    compared = {name: each.comparison(tests[name]) for name, each in tuned.items()}
    dev_scores = {name: learner.dev_score for name, learner in compared.items()}
    test_scores = {name: [each.scores for each in tests[name]] for name in tests}
    finding = summary.finding(data, measure, dev_scores, "dev", test_scores)
    if model is not None:
        progress("Saving the best model", 0, None)
        best = tuned[finding.best].model(tests[finding.best][0].run)
        with rescued_on_failure(best, model):
            write(best, model)
        logger.info("Saved the model of the best learner, %s, to %s.", finding.best, model)
    return CompareResult(
        data=summary.summarise(data),
        baseline=summary.baseline(data, measure),
        finding=finding,
        command=command(compare, arguments | {"learners": None if learners is None else list(recipes)}),
        versions=summary.versions(),
        settings=settings,
        learners=compared,
    )


def _scored_rows(data: Data, folds: Folds) -> dict[str, np.ndarray]:
    """The targets of each set of rows that gets a score, by its name in a sentence."""
    scored = {f"the {name} rows": data.splits[name].targets for name in ("dev", "test")}
    for number, split in enumerate(folds.splits, 1):
        scored[f"the rows of fold {number}"] = folds.rows.targets[split.held_out]
    return scored


@dataclass(frozen=True, eq=False)
class _Test:
    run: CompareRun
    scores: np.ndarray  # of the test rows
    weights: np.ndarray | None


@dataclass(frozen=True, eq=False)
class _TunedLearner:
    grid: LearnerGrid
    cv_accuracies: np.ndarray  # by [seed, fold, candidate]
    cv_scores: np.ndarray
    data: Data
    metric: Metric
    settings: CompareSettings

    def best_candidate(self, repeat: int) -> int:
        """The one with the best mean score, the earliest on a tie."""
        means = self.metric.sign * self.cv_scores[repeat].mean(axis=0)
        return int(np.isclose(means, means.max(), rtol=1e-12, atol=0).argmax())

    def train_and_test(self, repeat: int, tick: Tick) -> _Test:
        """Train on all the training rows, and test the best dev epoch."""
        choice, seed = self.best_candidate(repeat), self.settings.seeds[repeat]
        target, metric, fold = self.data.target, self.metric, self.data.fold("dev")
        params = self.grid.parameters(self.grid.candidates[choice], self.settings.epochs, seed)
        stopping = EarlyStopping[Learner](np.inf)
        accuracies: list[float | None] = []
        dev_scores: list[float] = []
        for learner in fold.epochs(params):
            tick(len(fold))
            scores = target.completed(fold.scores(learner))
            accuracies.append(target.accuracy(fold.held_out.targets, scores))
            dev_scores.append(metric.score(fold.held_out.targets, scores))
            stopping.record(metric.sign * dev_scores[-1], partial(deepcopy, learner))

        best, test = stopping.best or learner, self.data.splits["test"]
        scores = target.completed(best.scores(test.rows))
        run = CompareRun(
            seed=seed,
            best_params=self.grid.candidates[choice],
            cv_accuracy=summary.mean_accuracy(self.cv_accuracies[repeat, :, choice]),
            cv_score=fmean(self.cv_scores[repeat, :, choice]),
            best_epoch=best.epochs,
            updates=sum(learner.history["updates"]),
            updates_to_best_epoch=sum(best.history["updates"]),
            dev_accuracy=accuracies[best.epochs - 1],
            dev_score=dev_scores[best.epochs - 1],
            test_accuracy=target.accuracy(test.targets, scores),
            test_score=metric.score(test.targets, scores),
            dev_curve=summary.accuracy_curve(accuracies),
            dev_score_curve=tuple(dev_scores),
        )
        return _Test(run, scores, summary.pictured_weights(best, self.data))

    def comparison(self, tests: Sequence[_Test]) -> LearnerComparison:
        """Its figures over all seeds."""
        runs = tuple(test.run for test in tests)
        choices = [run.best_params for run in runs]
        best_params = max(choices, key=choices.count)
        outcome = summary.outcome(self.data, self.metric, [test.scores for test in tests], tests[0].weights)
        return LearnerComparison(
            **vars(outcome),
            **self.grid.describe(best_params, self.settings),
            grid=tuple(map(self._grid_point, range(len(self.grid.candidates)))),
            best_params=best_params,
            cv_accuracy=summary.mean_accuracy(run.cv_accuracy for run in runs),
            cv_score=fmean(run.cv_score for run in runs),
            best_epoch=median_low(run.best_epoch for run in runs),
            updates=round(fmean(run.updates for run in runs)),
            updates_to_best_epoch=round(fmean(run.updates_to_best_epoch for run in runs)),
            dev_accuracy=summary.mean_accuracy(run.dev_accuracy for run in runs),
            dev_score=fmean(run.dev_score for run in runs),
            dev_curve=summary.mean_curve([run.dev_curve for run in runs]),
            dev_score_curve=summary.mean_curve([run.dev_score_curve for run in runs]),
            runs=runs,
        )

    def _grid_point(self, candidate: int) -> GridPoint:
        scores = self.cv_scores[..., candidate]
        return GridPoint(
            params=self.grid.candidates[candidate],
            cv_accuracy=summary.mean_accuracy(self.cv_accuracies[..., candidate].flat),
            cv_score=fmean(scores.flat),
            cv_score_std=float(scores.std()),
            fold_scores=tuple(scores.ravel().tolist()),
        )

    def model(self, run: CompareRun) -> Predictor:
        """The one that was tested. To fit it again spares keeping every learner's until the best is known."""
        data, fold, encoding = self.data, self.data.fold("test"), self.data.encoding
        params = self.grid.parameters(run.best_params, run.best_epoch, run.seed)
        learner, train = fold.new_learner(params), data.train
        if data.schema.first_index:  # A model keeps LIBSVM's empty column 0, which experiments leave out.
            raw = data.raw["train"]
            raw = replace(raw, rows=sparse.hstack([sparse.csr_matrix((len(raw), 1)), raw.rows], format="csr"))
            encoding, narrow = data.encoder.learn(raw), learner.linear
            train = raw.encoded(encoding)
            learner = replace(fold, train=train).new_learner(params)
            if narrow and learner.linear and self.settings.init_scale:
                weights, intercepts = narrow.coefficients()
                learner.linear.set_weights(np.pad(weights, [(0, 0), (1, 0)]), intercepts)
        list(learner.fit_epochs(train.rows, train.targets, train.weights))
        model = Predictor(learner, encoding, data.task, data.schema)
        own = {"learner": self.grid.name, "scale": self.settings.scale, **self.settings.features}
        return replace(model, record=Record(settings=replace(settings_of(model), **own)))
