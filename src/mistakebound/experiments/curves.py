"""How learners improve with more epochs and with more rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product
from os import PathLike
from typing import Any

import numpy as np

from mistakebound.experiments import summary
from mistakebound.experiments.arguments import command, reading_and_features, seeds_from
from mistakebound.experiments.candidates import LearnerGrid, named_recipes, untuned
from mistakebound.experiments.examples import Data, load_data
from mistakebound.experiments.grid_search import fitted
from mistakebound.experiments.results import (
    BySize,
    Curve,
    CurvesResult,
    CurvesRun,
    CurvesSettings,
    LearnerCurves,
)
from mistakebound.experiments.targets import ClassWeight
from mistakebound.options import check_counts
from mistakebound.progress import Progress, quiet
from mistakebound.tasks.task import Metric
from mistakebound.training.folds import Fold
from mistakebound.training.pool import Pool, Tick
from mistakebound.training.splits import stratified_order


def curves(
    train: Any,
    y: Any = None,
    *,
    test: Any = None,
    learners: str | Iterable[str] | None = None,
    params: Mapping[str, Any] | None = None,
    mistake_epochs: int = 50,
    epochs: int = 20,
    sizes: int = 12,
    shuffle: bool = True,
    fit_intercept: bool = True,
    init_scale: float = 0.0,
    class_weight: ClassWeight = None,
    scale: str | None = None,
    time: str | None = None,
    independent_rows: bool = False,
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
    Where the target is a number, the RMSE stands for the accuracy, and no mistakes are counted.

    `train` and `test` are each a path, a list of paths, a DataFrame or `(X, y)`; the training labels may
    also come as `y`. A missing `test` is split off `train`, by the column `time` if it is named. `params`
    maps "PARAMETER" or "LEARNER.PARAMETER" to a value. Further keywords say how to read the input and make
    features, as for `train`: `target`, `tiles` and so on.

    >>> from sklearn.datasets import load_wine
    >>> result = curves(*load_wine(return_X_y=True), scale="standard", sizes=3)
    >>> result.learners["perceptron"].by_size.sizes
    (47, 95, 143)
    >>> result.learners["perceptron"].mistakes[-1]  # These rows are separable.
    0
    """
    arguments = dict(locals())
    check_counts(mistake_epochs=mistake_epochs, epochs=epochs, sizes=sizes, repeats=repeats)
    seeds, pool = seeds_from(seed, repeats), Pool(threads, progress)
    options, features = reading_and_features(reading, class_weight)

    progress("Reading", 0, None)
    data = load_data(
        train if y is None else (train, y),
        {"test": test},
        {"test": test_labels},
        options,
        features=features,
        scale=scale,
        time=time,
        independent_rows=independent_rows,
        seed=seed,
    )
    target, metric = data.target, data.target.metric(None)
    recipes = named_recipes(target.traced if learners is None else learners, data.task.recipes)
    by_label, by_code = target.class_weights(class_weight)
    shared: dict[str, Any] = {"shuffle": shuffle, "fit_intercept": fit_intercept, "init_scale": init_scale}
    settings = CurvesSettings(
        **shared,
        epochs=epochs,
        seeds=seeds,
        class_weight=by_label,
        scale=data.encoding.scale,
        features=features.asked_for(),
        metric=metric.name,
        mistake_epochs=mistake_epochs if target.counts_mistakes else 0,
    )

    steps = min(sizes, len(data.train))
    fits = _Fits(data, metric, settings, tuple(len(data.train) * k // steps for k in range(1, steps + 1)))
    learnt, test_scores = fits.run(untuned(recipes, params or {}, shared | {"class_weight": by_code}), pool)
    finals = {name: learner.final.test_score for name, learner in learnt.items()}
    return CurvesResult(
        data=summary.summarise(data),
        baseline=summary.baseline(data, metric),
        finding=summary.finding(data, metric, finals, "test", test_scores),
        command=command(curves, arguments | {"learners": None if learners is None else list(recipes)}),
        versions=summary.versions(),
        settings=settings,
        learners=learnt,
    )


@dataclass(frozen=True, eq=False)
class _FullFit:
    """On all the training rows. The scores of the test rows, and the weights, are those after `epochs`."""

    mistakes: Curve
    train_curve: Curve
    test_curve: Curve
    test_scores: np.ndarray
    weights: np.ndarray | None


@dataclass(frozen=True, eq=False)
class _Fits:
    """One long fit of each learner and seed, and a short one for each smaller training set."""

    data: Data
    metric: Metric
    settings: CurvesSettings
    sizes: tuple[int, ...]  # The last is all the rows.

    def run(
        self, learners: Sequence[LearnerGrid], pool: Pool
    ) -> tuple[dict[str, LearnerCurves], dict[str, list[np.ndarray]]]:
        """Each learner's curves, and its final scores of the test rows for each seed."""
        settings, (*smaller, whole) = self.settings, self.sizes
        orders = {seed: self._order(seed) for seed in settings.seeds}

        @lru_cache(maxsize=2)  # Jobs come sample by sample, and a sample's encoding may be large.
        def sample(seed: int, size: int) -> Fold:
            return self.data.fold("test", np.sort(orders[seed][:size]))

        def fit_sample(grid: LearnerGrid, seed: int, size: int, tick: Tick) -> float:
            fold = sample(seed, size)
            learner = fitted(fold, grid.parameters(grid.candidates[0], settings.epochs, seed), tick)
            return self.metric.score(fold.held_out.targets, self.data.target.completed(fold.scores(learner)))

        # The longest jobs go first, so that the cores finish together.
        jobs: dict[tuple[LearnerGrid, int, int], Callable[[Tick], Any]] = {}
        for seed, grid in product(settings.seeds, learners):
            jobs[grid, seed, whole] = partial(self._fit_all, grid, seed)
        for size, seed, grid in product(reversed(smaller), settings.seeds, learners):
            jobs[grid, seed, size] = partial(fit_sample, grid, seed, size)
        rows_per_run = whole * max(settings.epochs, settings.mistake_epochs) + sum(smaller) * settings.epochs
        results = pool.run(
            "Training", list(jobs.values()), rows_per_run * len(learners) * len(settings.seeds)
        )
        done = dict(zip(jobs, results, strict=True))

        learnt, test_scores = {}, {}
        for grid in learners:
            full = [done[grid, seed, whole] for seed in settings.seeds]
            by_size = [
                (*(done[grid, seed, size] for size in smaller), fit.test_curve[-1])
                for seed, fit in zip(settings.seeds, full, strict=True)
            ]
            learnt[grid.name] = self._learner_curves(grid, full, by_size)
            test_scores[grid.name] = [fit.test_scores for fit in full]
        return learnt, test_scores

    def _order(self, seed: int) -> np.ndarray:
        """Each smaller training set is the first so many of these rows."""
        if self.settings.shuffle:
            return stratified_order(self.data.splitter.strata, np.random.default_rng(seed))
        return np.arange(len(self.data.train))

    def _fit_all(self, grid: LearnerGrid, seed: int, tick: Tick) -> _FullFit:
        settings, target, fold = self.settings, self.data.target, self.data.fold("test")
        params = grid.parameters(grid.candidates[0], max(settings.epochs, settings.mistake_epochs), seed)
        train_curve, test_curve = [], []
        for epoch, learner in enumerate(fold.epochs(params), 1):
            tick(len(fold))
            if epoch <= settings.epochs:
                test_scores = target.completed(fold.scores(learner))
                train_curve.append(self.metric.score(fold.train.targets, learner.scores(fold.train.rows)))
                test_curve.append(self.metric.score(fold.held_out.targets, test_scores))
            if epoch == settings.epochs:
                weights = summary.pictured_weights(learner, self.data)
        mistakes = learner.history["mistakes"][: settings.mistake_epochs]
        return _FullFit(tuple(mistakes), tuple(train_curve), tuple(test_curve), test_scores, weights)

    def _learner_curves(self, grid: LearnerGrid, full: list[_FullFit], by_size: list[Curve]) -> LearnerCurves:
        seeds = [
            (fit.mistakes, fit.train_curve, fit.test_curve, sized)
            for fit, sized in zip(full, by_size, strict=True)
        ]
        return LearnerCurves(
            **grid.describe(grid.candidates[0], self.settings),
            **self._fields(*map(summary.mean_curve, zip(*seeds, strict=True))),
            final=summary.outcome(self.data, self.metric, [fit.test_scores for fit in full], full[0].weights),
            runs=tuple(
                CurvesRun(seed=seed, **self._fields(*own))
                for seed, own in zip(self.settings.seeds, seeds, strict=True)
            ),
        )

    def _fields(self, mistakes: Curve, train: Curve, test: Curve, by_size: Curve) -> dict[str, Any]:
        """Those that one seed's curves and their means both have."""

        def accuracies(scores: Curve) -> Curve:
            return scores if self.metric.name == "accuracy" else ()

        return {
            "mistakes": mistakes,
            "train_accuracy": accuracies(train),
            "test_accuracy": accuracies(test),
            "train_score": train,
            "test_score": test,
            "by_size": BySize(sizes=self.sizes, test_accuracy=accuracies(by_size), test_score=by_size),
        }
