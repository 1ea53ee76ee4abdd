"""Scores the options of a plain run on rows that it has not learnt from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mistakebound.auto.columns import recast
from mistakebound.data.block import Block, concatenate
from mistakebound.data.options import ReadOptions
from mistakebound.data.source import Source
from mistakebound.engine.shuffle import shuffled
from mistakebound.errors import InputError
from mistakebound.features.encoding import learn_encoding
from mistakebound.learners.rows import Matrix
from mistakebound.tasks.options import Settings
from mistakebound.tasks.task import Task
from mistakebound.training.feed import encoded_bytes
from mistakebound.training.options import RunOptions
from mistakebound.training.pool import Pool, Tick
from mistakebound.training.start import open_dev

Named = dict[str, Any]
FOLDS = 5  # Only as many are scored as it takes to hold out ENOUGH_ROWS.
FEWEST_ROWS, ENOUGH_ROWS, MOST_ROWS = 10, 2_000, 60_000
MOST_BYTES = 64 << 20  # of the sample's plain features
MOST_EPOCHS = 10
LEAST_GAIN = 0.0005  # in merit, that is worth another epoch or a change


@dataclass(frozen=True)
class Candidate:
    """Options of `train`. Without `epochs` among the settings, a trial finds the best number."""

    settings: Named
    kinds: dict[str, str] = field(default_factory=dict)  # besides the user's own
    drop: tuple[str, ...] = ()

    def but(self, **settings: Any) -> "Candidate":
        return replace(self, settings=self.settings | settings)

    @property
    def features(self) -> str:
        """Equal for candidates that encode rows alike."""
        return repr((self.kinds, self.drop, Settings(**self.settings).asked_for()))


class Outcome(NamedTuple):
    candidate: Candidate
    epochs: int
    score: float
    merit: float  # what outcomes are ranked by
    scores: np.ndarray  # of the held-out rows


class Fold(NamedTuple):
    """Encoded rows, and the numbers of those to learn from."""

    X: Matrix
    learnt: np.ndarray
    held_out: Matrix


class Trials:
    """A sample of the input in folds. Its outcomes depend on the seed, and not on the threads."""

    def __init__(
        self, source: Source, task: Task, options: ReadOptions, how: RunOptions, seed: int, pool: Pool
    ) -> None:
        self.source, self.task, self.options, self._seed, self._pool = source, task, options, seed, pool
        read, dev = replace(source.sample(), ids=None), how.dev
        strata = task.strata(task.encode(read.labels))
        rows = np.arange(len(read)) if read.weights is None else np.flatnonzero(read.weights)
        # With each stratum's rows together, every step-th row is a fair sample, as is every fifth of those.
        rows, step = shuffled(rows, seed, 0), _step(read)
        rows = rows[np.argsort(strata[rows], kind="stable")][::step]
        self.sample = read.take(np.sort(rows))
        self.targets = task.encode(self.sample.labels)
        self.metric = task.metric(how.metric, self.targets, source.schema)
        self.held_out_title = "held-out" if dev is None else "dev"
        is_all = source.sample_is_whole or not source.size
        self.share = (1 if is_all else min(1, read.size / (source.size or 1))) / step  # of the input's rows
        if dev is None:
            work = encoded_bytes(self.sample) * (1 + task.n_outputs // 8)
            count = min(-(-ENOUGH_ROWS * FOLDS // len(rows)), FOLDS, MOST_BYTES // 4 // work)
            places = np.sort(rows).searchsorted(rows)
            self._all, self._held_out = self.sample, [places[fold::FOLDS] for fold in range(max(1, count))]
        else:
            self._all = concatenate([replace(self.sample, weights=None), self._dev_rows(dev)])
            self._held_out = [np.arange(len(rows), len(self._all))]
        self.truth = task.encode(self._all.labels)[np.concatenate(self._held_out)]
        if np.isnan(self.baseline()):
            cause = f"{self.metric.title} needs held-out rows of two classes."
            raise InputError(f"{cause} Give more, or choose another --metric.")
        self._folds: dict[str, list[Fold]] = {}
        self._recast: tuple[Any, Any] = None, None  # the latest, with what it was made by

    def baseline(self) -> float:
        return self.metric.score(self.truth, self.task.baseline_scores(self.targets, len(self.truth)))

    def run(self, stage: str, candidates: Sequence[Candidate], best: Outcome | None = None) -> list[Outcome]:
        """All get two epochs. Those that could still overtake the leader, or the `best` so far, get more."""
        wanted = {candidate.features: candidate for candidate in candidates}
        kept = {*wanted, best.candidate.features} if best else wanted.keys()
        self._folds = {key: folds for key, folds in self._folds.items() if key in kept}
        new = {key: candidate for key, candidate in wanted.items() if key not in self._folds}
        jobs = [job for candidate in new.values() for job in self._encodings(candidate)]
        folds = iter(self._pool.run(f"{stage}: encoding", jobs, len(jobs)))
        self._folds |= {key: [next(folds) for _ in self._held_out] for key in new}

        curves: list[list[Outcome]] = [[] for _ in candidates]
        going, count = {k: self._trial(each) for k, each in enumerate(candidates)}, 2
        while going:
            steps = [partial(_next_outcomes, trial, count) for trial in going.values()]
            for k, more in zip(going, self._pool.run(stage, steps, len(steps)), strict=True):
                curves[k] += more
            lead = max(each.merit for curve in (*curves, [best] if best else []) for each in curve)
            going, count = {k: trial for k, trial in going.items() if _is_promising(curves[k], lead)}, 1
        return [max(curve, key=lambda outcome: outcome.merit) for curve in curves]

    def _dev_rows(self, dev: Any) -> Block:
        """Those whose target the model could give."""
        block = open_dev(dev, self.options, self.source.schema, self.task).sample()
        known = np.flatnonzero(self.task.is_known(self.task.encode(block.labels)))[:: _step(block)]
        return Block(block.rows[known], block.labels[known])

    def _encodings(self, candidate: Candidate) -> list[Callable[[Tick], Fold]]:
        settings, rows = Settings(**candidate.settings), self._all.rows
        if candidate.kinds or candidate.drop:
            if self._recast[0] != (key := (candidate.kinds, candidate.drop)):
                self._recast = key, recast(rows, *key)
            rows = self._recast[1]

        def encode(held_out: np.ndarray, tick: Tick) -> Fold:
            learnt = np.setdiff1d(np.arange(len(self.sample)), held_out, assume_unique=True)
            encoding = learn_encoding(
                own := rows[learnt],
                scale=settings.scale,
                options=settings,
                hash_bits=self.source.schema.hash_bits,
                codes=self.task.strata(self.targets[learnt]),
                targets=self.task.numbers(self.targets[learnt]),
                seed=self._seed,
                named=False,
            )
            tick(1)
            return Fold(encoding.transform(own), learnt, encoding.transform(rows[held_out]))

        return [partial(encode, held_out) for held_out in self._held_out]

    def _trial(self, candidate: Candidate) -> Iterator[Outcome | None]:
        """A step for each epoch. If their number is fixed, only the last is scored."""
        is_open = "epochs" not in candidate.settings
        settings, folds = (
            Settings(**(candidate.but(epochs=MOST_EPOCHS) if is_open else candidate).settings),
            self._folds[candidate.features],
        )
        params, sample = self.task.parameters(settings), self.sample
        learners = [self.task.new_learner(params, fold.X) for fold in folds]
        fits = [
            learner.fit_epochs(
                X, self.targets[rows], None if sample.weights is None else sample.weights[rows]
            )
            for learner, (X, rows, _) in zip(learners, folds, strict=True)
        ]
        for epoch, *_ in zip(*fits, strict=True):
            if is_open or epoch == settings.epochs:
                scores = [
                    learner.scores(fold.held_out) for learner, fold in zip(learners, folds, strict=True)
                ]
                yield self._outcome(candidate, epoch, np.concatenate(scores))
            else:
                yield None

    def _outcome(self, candidate: Candidate, epoch: int, scores: np.ndarray) -> Outcome:
        score, merit = self.metric.score(self.truth, scores), self.metric.merit(self.truth, scores)
        return Outcome(candidate, epoch, score, merit, scores)


def _next_outcomes(trial: Iterator[Outcome | None], count: int, tick: Tick) -> list[Outcome]:
    outcomes = []
    for outcome in trial:
        tick(0)
        outcomes += [outcome] if outcome else []
        if len(outcomes) == count:
            break
    tick(1)
    return outcomes


def _is_promising(curve: list[Outcome], lead: float) -> bool:
    """Gains shrink from one epoch to the next, so three times the last is about all that is to come."""
    if not 1 < len(curve) < MOST_EPOCHS:
        return False
    last, earlier = curve[-1].merit, [outcome.merit for outcome in curve[:-1]]
    # One flat epoch may be chance, if the one before it gained much.
    gain = max(last - earlier[-1], (last - earlier[-2:][0]) / 2)
    return gain >= LEAST_GAIN and last + 3 * gain >= lead


def _step(block: Block) -> int:
    return max(-(-len(block) // MOST_ROWS), -(-encoded_bytes(block) // MOST_BYTES))
