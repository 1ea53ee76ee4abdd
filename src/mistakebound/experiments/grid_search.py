"""Cross-validates every learner's whole grid."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import product

import numpy as np

from mistakebound.experiments.candidates import LearnerGrid
from mistakebound.experiments.examples import Folds
from mistakebound.learners.learner import Learner
from mistakebound.learners.lockstep import Lockstep, able_to_join
from mistakebound.learners.parameters import Parameters
from mistakebound.training.folds import Fold
from mistakebound.training.pool import Pool, Tick

Score = Callable[[np.ndarray, np.ndarray], float | None]  # of true targets and a learner's scores


def fold_seed(seed: int, fold: int) -> int:
    """With one seed for all, folds would end on the same rows, and their noise would not average out."""
    return int(np.random.SeedSequence([seed, fold]).generate_state(1)[0])


def cross_validate(
    grids: Sequence[LearnerGrid],
    folds: Folds,
    measures: Sequence[Score],
    *,
    epochs: int,
    seeds: Sequence[int] = (0,),
    pool: Pool,
) -> list[np.ndarray]:
    """Each grid's results by [measure, seed, fold, candidate], with NaN for None.

    Candidates are fitted in lockstep where they can be, and else one by one.
    """
    candidates = [partial(grid.parameters, params, epochs) for grid in grids for params in grid.candidates]
    fold_of = lru_cache(maxsize=2)(folds.fold)  # Jobs come fold by fold, and a fold's encoding may be large.
    joined = able_to_join([each(0) for each in candidates], fold_of(0).train.rows, folds.task.n_outputs)
    groups = [[place] for place in range(len(candidates)) if place not in joined]
    if joined:
        groups.insert(0, joined)
    results = np.empty((len(measures), len(seeds), len(folds), len(candidates)))

    def fit_and_score(number: int, repeat: int, group: list[int], tick: Tick) -> None:
        fold, seed = fold_of(number), fold_seed(seeds[repeat], number)
        params = [candidates[place](seed) for place in group]
        if group is joined:
            all_scores = _scores_in_lockstep(fold, params, seed, tick)
        else:
            all_scores = [fold.scores(fitted(fold, params[0], tick))]
        for place, scores in zip(group, all_scores, strict=True):
            results[:, repeat, number, place] = [
                measure(fold.held_out.targets, scores) for measure in measures
            ]

    jobs = [partial(fit_and_score, *job) for job in product(range(len(folds)), range(len(seeds)), groups)]
    rows_learnt = sum(len(split.learnt) for split in folds.splits) * len(seeds) * epochs * len(candidates)
    pool.run("Cross-validating", jobs, rows_learnt)
    return np.split(results, np.cumsum([len(grid.candidates) for grid in grids])[:-1], axis=-1)


def fitted(fold: Fold, params: Parameters, tick: Tick) -> Learner:
    for learner in fold.epochs(params):  # noqa: B007
        tick(len(fold))
    return learner


def _scores_in_lockstep(fold: Fold, params: list[Parameters], seed: int, tick: Tick) -> list[np.ndarray]:
    train = fold.train
    rows = np.arange(len(train)) if fold.learnt is None else fold.learnt
    lockstep = Lockstep(params, train.rows, train.targets, train.weights, rows, seed)
    for _ in range(params[0].max_iter):
        lockstep.run_epoch()
        tick(len(params) * len(fold))
    return list(lockstep.scores(fold.held_out.rows))
