"""The fits behind `curves`: one long run of each learner, and a short one for each smaller training set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np

from mistakebound.data.block import Block
from mistakebound.experiments import summary
from mistakebound.experiments.entrants import Entrant
from mistakebound.experiments.examples import Data
from mistakebound.experiments.fitting import epochs_of, fit, scores_of
from mistakebound.experiments.results import BySize, Curve, CurvesRun, CurvesSettings, LearnerCurves
from mistakebound.experiments.splits import nested_samples
from mistakebound.tasks.classify.metrics import accuracy
from mistakebound.training.pool import Pool, Tick


@dataclass(frozen=True, eq=False)
class Trace:
    """A run on all the training rows. The scores and weights are those after `epochs`."""

    mistakes: Curve
    train_accuracy: Curve
    test_accuracy: Curve
    test_scores: np.ndarray
    weights: np.ndarray | None


def trace_learners(
    entrants: Sequence[Entrant], data: Data, settings: CurvesSettings, steps: int, pool: Pool
) -> tuple[dict[str, LearnerCurves], dict[str, list[np.ndarray]]]:
    """Each learner's curves, and its final scores of the test rows for each seed."""
    n = len(data.train)
    sizes = _sizes(n, steps)
    samples = {seed: _samples(data.train.y, sizes[:-1], settings.shuffle, seed) for seed in settings.seeds}

    @lru_cache(maxsize=2)  # Jobs come sample by sample, and a sample's encoding may be large.
    def examples(seed: int, size: int) -> tuple[Block, np.ndarray, Block]:
        return data.with_only(samples[seed][size])

    def accuracy_from(entrant: Entrant, seed: int, size: int, tick: Tick) -> float:
        train, rows, test = examples(seed, size)
        params = entrant.make(entrant.candidates[0], settings.epochs, seed)
        return accuracy(test.y, scores_of(fit(params, train, tick, rows), test))

    # The longest jobs go first, so that the cores finish together.
    jobs: dict[tuple[Entrant, int, int], Callable[[Tick], Any]] = {
        (entrant, seed, size): partial(_trace, entrant, seed, data, settings)
        if size == n
        else partial(accuracy_from, entrant, seed, size)
        for size, seed, entrant in product(reversed(sizes), settings.seeds, entrants)
    }
    rows_per_run = n * max(settings.epochs, settings.mistake_epochs) + sum(sizes[:-1]) * settings.epochs
    results = pool.run("Training", list(jobs.values()), rows_per_run * len(entrants) * len(settings.seeds))
    done = dict(zip(jobs, results, strict=True))

    curves, test_scores = {}, {}
    for entrant in entrants:
        traces = [done[entrant, seed, n] for seed in settings.seeds]
        runs = tuple(
            _run(seed, trace, sizes, [done[entrant, seed, size] for size in sizes[:-1]])
            for seed, trace in zip(settings.seeds, traces, strict=True)
        )
        test_scores[entrant.name] = [trace.test_scores for trace in traces]
        curves[entrant.name] = LearnerCurves(
            **entrant.describe(entrant.candidates[0], settings),
            mistakes=summary.mean_curve([run.mistakes for run in runs]),
            train_accuracy=summary.mean_curve([run.train_accuracy for run in runs]),
            test_accuracy=summary.mean_curve([run.test_accuracy for run in runs]),
            by_size=BySize(
                sizes=sizes, test_accuracy=summary.mean_curve([run.by_size.test_accuracy for run in runs])
            ),
            final=summary.outcome(data, settings.metric, test_scores[entrant.name], traces[0].weights),
            runs=runs,
        )
    return curves, test_scores


def _sizes(n: int, steps: int) -> tuple[int, ...]:
    steps = min(steps, n)
    return tuple(n * step // steps for step in range(1, steps + 1))


def _samples(y: np.ndarray, sizes: tuple[int, ...], shuffle: bool, seed: int) -> dict[int, np.ndarray]:
    samples = nested_samples(y, sizes, np.random.default_rng(seed)) if shuffle else map(np.arange, sizes)
    return dict(zip(sizes, samples, strict=True))


def _trace(entrant: Entrant, seed: int, data: Data, settings: CurvesSettings, tick: Tick) -> Trace:
    train, test = data.train, data.splits["test"]
    params = entrant.make(entrant.candidates[0], max(settings.epochs, settings.mistake_epochs), seed)
    train_curve, test_curve = [], []
    for epoch, model in enumerate(epochs_of(params, train, tick), 1):
        if epoch <= settings.epochs:
            train_scores, test_scores = scores_of(model, train), scores_of(model, test)
            train_curve.append(accuracy(train.y, train_scores))
            test_curve.append(accuracy(test.y, test_scores))
        if epoch == settings.epochs:
            weights = summary.pictured_weights(model, data)
    mistakes = model.history["mistakes"][: settings.mistake_epochs]
    return Trace(tuple(mistakes), tuple(train_curve), tuple(test_curve), test_scores, weights)


def _run(seed: int, trace: Trace, sizes: tuple[int, ...], smaller: list[float]) -> CurvesRun:
    return CurvesRun(
        seed=seed,
        mistakes=trace.mistakes,
        train_accuracy=trace.train_accuracy,
        test_accuracy=trace.test_accuracy,
        by_size=BySize(sizes=sizes, test_accuracy=(*smaller, trace.test_accuracy[-1])),
    )
