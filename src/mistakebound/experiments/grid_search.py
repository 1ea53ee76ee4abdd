"""Cross-validates every learner's whole grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from mistakebound.experiments.entrants import Entrant
from mistakebound.experiments.fitting import fit, scores_of
from mistakebound.experiments.folds import Folds
from mistakebound.experiments.pool import Pool, Tick
from mistakebound.training.metrics import METRICS, accuracy

WEIGHTS_AT_ONCE = 2**24  # 128 MiB for each thread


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
    """Each entrant's scores. The candidates of one fold and seed are fitted together, as memory allows."""
    candidates = [(entrant, params) for entrant in entrants for params in entrant.candidates]

    def fit_and_score(seed: int, fold: int, tick: Tick) -> list[tuple[float, float]]:
        examples, others, own = folds.split(fold)
        held_out, its_seed, figures = examples[own], fold_seed(seed, fold), []
        at_once = max(1, WEIGHTS_AT_ONCE // (examples.rows.shape[1] * examples.n_classes))
        for start in range(0, len(candidates), at_once):
            models = [each.make(params, epochs, its_seed) for each, params in candidates[start:][:at_once]]
            fit(models, examples, tick, others)
            for scores in scores_of(models, held_out):
                figures.append((accuracy(held_out.y, scores), METRICS[metric](held_out.y, scores)))
        return figures

    jobs = [partial(fit_and_score, *job) for job in product(seeds, range(len(folds)))]
    rows_learnt = len(seeds) * (len(folds) - 1) * len(folds.examples) * epochs * len(candidates)
    results = np.reshape(pool.run("Cross-validating", jobs, rows_learnt), (len(seeds), len(folds), -1, 2))
    ends = np.cumsum([len(entrant.candidates) for entrant in entrants])
    return [GridScores(share[..., 0], share[..., 1]) for share in np.split(results, ends[:-1], axis=2)]
