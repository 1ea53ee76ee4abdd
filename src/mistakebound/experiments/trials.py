"""The last stage of `compare`: a tuned learner trains on all rows, and its best dev epoch is tested."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from statistics import fmean, median_low

import numpy as np

from mistakebound.experiments import summary
from mistakebound.experiments.entrants import Entrant
from mistakebound.experiments.examples import Data
from mistakebound.experiments.fitting import epochs_of, scores_of
from mistakebound.experiments.grid_search import GridScores
from mistakebound.experiments.results import CompareRun, CompareSettings, GridPoint, LearnerComparison
from mistakebound.learners.learner import EarlyStopping, Learner
from mistakebound.tasks.classify.metrics import METRICS, accuracy
from mistakebound.training.pool import Tick


@dataclass(frozen=True, eq=False)
class Trial:
    run: CompareRun
    test_scores: np.ndarray
    weights: np.ndarray | None


def train_and_test(
    entrant: Entrant, search: GridScores, repeat: int, data: Data, settings: CompareSettings, tick: Tick
) -> Trial:
    choice, seed, metric = search.best(repeat), settings.seeds[repeat], METRICS[settings.metric]
    dev, test = data.splits["dev"], data.splits["test"]
    params, stopping = (
        entrant.make(entrant.candidates[choice], settings.epochs, seed),
        EarlyStopping[Learner](np.inf),
    )
    dev_curve: list[float] = []
    score_curve: list[float] = []
    for model in epochs_of(params, data.train, tick):
        scores = scores_of(model, dev)
        dev_curve.append(accuracy(dev.y, scores))
        score_curve.append(metric(dev.y, scores))
        stopping.record(score_curve[-1], partial(deepcopy, model))

    best_model = stopping.best or model
    best_epoch = best_model.epochs
    test_scores = scores_of(best_model, test)
    run = CompareRun(
        seed=seed,
        best_params=entrant.candidates[choice],
        cv_accuracy=fmean(search.accuracies[repeat, :, choice]),
        cv_score=fmean(search.scores[repeat, :, choice]),
        best_epoch=best_epoch,
        updates=sum(model.history["updates"]),
        updates_to_best_epoch=sum(model.history["updates"][:best_epoch]),
        dev_accuracy=dev_curve[best_epoch - 1],
        dev_score=score_curve[best_epoch - 1],
        test_accuracy=accuracy(test.y, test_scores),
        test_score=metric(test.y, test_scores),
        dev_curve=tuple(dev_curve),
        dev_score_curve=tuple(score_curve),
    )
    return Trial(run, test_scores, summary.pictured_weights(best_model, data))


def comparison(
    entrant: Entrant, search: GridScores, trials: Sequence[Trial], data: Data, settings: CompareSettings
) -> LearnerComparison:
    """One learner's figures over all seeds."""
    runs = tuple(trial.run for trial in trials)
    choices = [run.best_params for run in runs]
    best_params = max(choices, key=choices.count)
    outcome = summary.outcome(
        data, settings.metric, [trial.test_scores for trial in trials], trials[0].weights
    )
    return LearnerComparison(
        **vars(outcome),
        **entrant.describe(best_params, settings),
        grid=_grid(entrant, search),
        best_params=best_params,
        cv_accuracy=fmean(run.cv_accuracy for run in runs),
        cv_score=fmean(run.cv_score for run in runs),
        best_epoch=median_low(run.best_epoch for run in runs),
        updates=round(fmean(run.updates for run in runs)),
        updates_to_best_epoch=round(fmean(run.updates_to_best_epoch for run in runs)),
        dev_accuracy=fmean(run.dev_accuracy for run in runs),
        dev_score=fmean(run.dev_score for run in runs),
        dev_curve=summary.mean_curve([run.dev_curve for run in runs]),
        dev_score_curve=summary.mean_curve([run.dev_score_curve for run in runs]),
        runs=runs,
    )


def _grid(entrant: Entrant, search: GridScores) -> tuple[GridPoint, ...]:
    return tuple(
        GridPoint(
            params=params,
            cv_accuracy=fmean(search.accuracies[..., k].flat),
            cv_score=fmean(search.scores[..., k].flat),
            cv_score_std=float(search.scores[..., k].std()),
            fold_scores=tuple(search.scores[..., k].ravel().tolist()),
        )
        for k, params in enumerate(entrant.candidates)
    )
