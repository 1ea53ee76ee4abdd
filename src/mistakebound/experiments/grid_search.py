"""Cross-validates every learner's whole grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product

import numpy as np

from mistakebound.experiments.entrants import Entrant
from mistakebound.experiments.fitting import fit, scores_of
from mistakebound.experiments.folds import Folds
from mistakebound.learners.lockstep import Lockstep, able_to_join
from mistakebound.tasks.classify.metrics import METRICS, accuracy
from mistakebound.training.pool import Pool, Tick


@dataclass(frozen=True, eq=False)
class GridScores:
    """One learner's results, by [seed, fold, candidate]."""

    accuracies: np.ndarray
    scores: np.ndarray

    def best(self, repeat: int) -> int:
        """The candidate with the highest mean score, the earliest on a tie."""
        return int(self.scores[repeat].mean(axis=0).round(12).argmax())


def fold_seed(seed: int, fold: int) -> int:
    """With one seed for all, folds would end on the same rows, and their noise would not average out."""
    return int(np.random.SeedSequence([seed, fold]).generate_state(1)[0])


def cross_validate(
    entrants: Sequence[Entrant],
    folds: Folds,
    *,
    epochs: int,
    seeds: Sequence[int] = (0,),
    metric: str = "accuracy",
    pool: Pool,
) -> list[GridScores]:
    """Each entrant's scores. Candidates are fitted in lockstep where they can be, and else one by one."""
    candidates = [(entrant, params) for entrant in entrants for params in entrant.candidates]
    prototypes = [entrant.make(params, epochs, 0) for entrant, params in candidates]
    split = lru_cache(maxsize=2)(folds.split)  # Jobs come fold by fold, and a fold's encoding may be large.
    joined = able_to_join(prototypes, split(0)[0].rows, folds.examples.n_classes)
    groups = [joined] * bool(joined) + [[m] for m in range(len(candidates)) if m not in joined]
    results = np.empty((len(seeds), len(folds), len(candidates), 2))

    def fit_and_score(fold: int, repeat: int, group: list[int], tick: Tick) -> None:
        examples, others, own = split(fold)
        held_out, seed = examples.take(own), fold_seed(seeds[repeat], fold)
        if group is joined:
            learners = [prototypes[m] for m in group]
            lockstep = Lockstep(learners, examples.rows, examples.y, examples.weights, others, seed)
            for _ in range(epochs):
                lockstep.run_epoch()
                tick(len(group) * len(others))
            all_scores = list(lockstep.scores(held_out.rows))
        else:
            entrant, params = candidates[group[0]]
            all_scores = [
                scores_of(fit(entrant.make(params, epochs, seed), examples, tick, others), held_out)
            ]
        for m, scores in zip(group, all_scores, strict=True):
            results[repeat, fold, m] = accuracy(held_out.y, scores), METRICS[metric](held_out.y, scores)

    jobs = [partial(fit_and_score, *job) for job in product(range(len(folds)), range(len(seeds)), groups)]
    rows_learnt = len(seeds) * (len(folds) - 1) * len(folds.examples) * epochs * len(candidates)
    pool.run("Cross-validating", jobs, rows_learnt)
    ends = np.cumsum([len(entrant.candidates) for entrant in entrants])
    return [GridScores(share[..., 0], share[..., 1]) for share in np.split(results, ends[:-1], axis=2)]
