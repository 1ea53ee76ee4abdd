"""Scores the options of a plain run on rows that it has not learnt from."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mistakebound.auto.columns import recast
from mistakebound.data.block import Block, concatenate
from mistakebound.data.options import ReadOptions
from mistakebound.data.source import Source
from mistakebound.errors import InputError
from mistakebound.features.encoding import Encoding
from mistakebound.tasks.options import Settings
from mistakebound.tasks.task import Task
from mistakebound.training.copies import groups_in_all, groups_of_copies
from mistakebound.training.feed import encoded_bytes
from mistakebound.training.folds import Encoder, Fold, LabelledRows
from mistakebound.training.options import RunOptions
from mistakebound.training.pool import Pool, Tick
from mistakebound.training.rows import open_dev
from mistakebound.training.splits import Split, Splitter, stratified_order
from mistakebound.training.timeline import named_timeline, sample_to_the_end, sorted_timeline

Named = dict[str, Any]
FOLDS = 5  # Only as many are scored as it takes to hold out ENOUGH_ROWS.
MOST_FOLDS_BY_TIME = 3
FEWEST_ROWS, ENOUGH_ROWS, MOST_ROWS = 10, 2_000, 60_000
MOST_BYTES = 64 << 20  # of the sample's plain features
MOST_EPOCHS = 10
LEAST_GAIN = 0.0005  # in merit, that is worth another epoch or a change


@dataclass(frozen=True)
class Candidate:
    """Options of `train`. Without `epochs` among the settings, a trial finds the best number."""

    settings: Named
    kinds: dict[str, str] = field(default_factory=dict)  # besides the user's own

    def but(self, **settings: Any) -> "Candidate":
        return replace(self, settings=self.settings | settings)

    @property
    def features(self) -> str:
        """Equal for candidates that encode rows alike."""
        return repr((self.kinds, Settings(**self.settings).asked_for()))


class Outcome(NamedTuple):
    candidate: Candidate
    epochs: int
    score: float
    merit: float  # what outcomes are ranked by
    scores: np.ndarray  # of the held-out rows


class Trials:
    """A sample of the input in folds. Its outcomes depend on the seed, and not on the threads."""

    def __init__(
        self,
        data: Any,
        source: Source,
        task: Task,
        options: ReadOptions,
        how: RunOptions,
        seed: int,
        pool: Pool,
    ) -> None:
        self.source, self.options, self._seed, self._pool = source, options, seed, pool
        is_timed = how.dev is None and (how.time is not None or sorted_timeline(source.sample().rows))
        read = replace(sample_to_the_end(source) if is_timed else source.sample(), ids=None)
        self.task = task = task.extended(read.labels)
        step = _step(read)
        chosen = _every(step, read, task, seed)
        self.sample = read if len(chosen) == len(read) else read.take(chosen)
        self._all = LabelledRows.of(self.sample, task)
        self.targets = self._all.targets
        self.metric = task.metric(how.metric, self.targets, source.schema)
        is_all = source.sample_is_whole or not source.size
        self.share = (1 if is_all else min(1, read.size / (source.size or 1))) / step  # of the input's rows

        self.time_column: str | None = None  # by which the newest rows are held out
        if how.dev is None:
            timeline = None
            if how.time is not None:
                timeline = named_timeline(how.time, data, options, source, read, sample_to_the_end).take(
                    chosen
                )
            splitter = Splitter.of(self.sample.rows, task.strata(self.targets), timeline)
            self._splits, self.time_column = self._enough_folds(splitter), splitter.time_column
            self.held_out_title = "newest" if self.time_column else "held-out"
        else:
            self._all = self._with_dev_rows(how.dev)
            self._splits, self.held_out_title = [Split.of(np.arange(len(self._all)) >= len(chosen))], "dev"
        self.truth = self._all.targets[np.concatenate([split.held_out for split in self._splits])]
        if np.isnan(self.baseline()):
            cause = f"{self.metric.title} needs held-out rows of two classes."
            raise InputError(f"{cause} Give more, or choose another --metric.")
        self._folds: dict[str, list[Fold]] = {}
        self._has_tiles = False  # If any candidate has, all take rows of that form, which spares compiling.
        self._recast: tuple[Any, Any] = None, None  # the latest, with what it was made by

    def _enough_folds(self, splitter: Splitter) -> list[Split]:
        """Each holds out a fifth. By time, the oldest fifths are only learnt."""
        work = encoded_bytes(self.sample) * (1 + self.task.n_outputs // 8)
        count = max(1, min(math.ceil(ENOUGH_ROWS * FOLDS / splitter.n_groups), MOST_BYTES // 4 // work))
        rng = np.random.default_rng(self._seed)
        if splitter.timeline:
            return splitter.folds(FOLDS - 1, rng)[: min(count, MOST_FOLDS_BY_TIME)]
        return splitter.folds(FOLDS, rng)[:count]

    def repeats(self) -> float:
        """How many times as many copies of a row the whole input has as the sample."""
        source = self.source
        if self.share == 1 and (source.sample_is_whole or not source.repeatable):
            return 1
        groups = groups_of_copies(self.sample.rows, self.task.strata(self.targets))
        if (distinct := groups_in_all(groups)) is None:
            return 1
        is_measured = source.sample_is_whole or source.seekable or not source.repeatable
        rows = len(groups) / self.share if is_measured else sum(map(len, source.blocks()))
        return (rows / distinct) / (len(groups) / (groups.max() + 1))

    def baseline(self) -> float:
        return self.metric.score(self.truth, self.task.baseline_scores(self.targets, len(self.truth)))

    def run(self, stage: str, candidates: Sequence[Candidate], best: Outcome | None = None) -> list[Outcome]:
        """All get two epochs. Those that could still overtake the leader, or the `best` so far, get more."""
        self._has_tiles |= any(candidate.settings.get("tiles") for candidate in candidates)
        wanted = {candidate.features: candidate for candidate in candidates}
        kept = {*wanted, best.candidate.features} if best else wanted.keys()
        self._folds = {key: folds for key, folds in self._folds.items() if key in kept}
        new = {key: candidate for key, candidate in wanted.items() if key not in self._folds}
        jobs = [job for candidate in new.values() for job in self._encodings(candidate)]
        folds = iter(self._pool.run(f"{stage}: encoding", jobs, len(jobs)))
        self._folds |= {key: [next(folds) for _ in self._splits] for key in new}

        curves: list[list[Outcome]] = [[] for _ in candidates]
        going, count = {k: self._trial(each) for k, each in enumerate(candidates)}, 2
        while going:
            steps = [partial(_next_outcomes, trial, count) for trial in going.values()]
            for k, more in zip(going, self._pool.run(stage, steps, len(steps)), strict=True):
                curves[k] += more
            lead = max(each.merit for curve in (*curves, [best] if best else []) for each in curve)
            going, count = {k: trial for k, trial in going.items() if _is_promising(curves[k], lead)}, 1
        return [max(curve, key=lambda outcome: outcome.merit) for curve in curves]

    def _with_dev_rows(self, dev: Any) -> LabelledRows:
        """The sample, and then the dev rows whose target the model could give."""
        block = open_dev(dev, self.options, self.source.schema, self.task).sample()
        known = np.flatnonzero(self.task.is_known(self.task.encode(block.labels)))[:: _step(block)]
        weights = None if self.sample.weights is None else np.ones(len(known))
        both = concatenate([self.sample, Block(block.rows[known], block.labels[known], weights)])
        return LabelledRows.of(both, self.task)

    def _encodings(self, candidate: Candidate) -> list[Callable[[Tick], Fold]]:
        settings, rows = Settings(**candidate.settings), self._all
        if candidate.kinds:
            if self._recast[0] != candidate.kinds:
                self._recast = candidate.kinds, recast(rows.rows, candidate.kinds)
            rows = replace(rows, rows=self._recast[1])
        hash_bits = self.source.schema.hash_bits
        encoder = Encoder(
            task=self.task,
            options=settings,
            scale=settings.scale,
            hash_bits=hash_bits,
            seed=self._seed,
            encode=Encoding.as_tiled if self._has_tiles else Encoding.compact,
        )

        def encode(split: Split, tick: Tick) -> Fold:
            fold = Fold.encoded(encoder, rows.take(split.learnt), rows.take(split.held_out))
            tick(1)
            return fold

        return [partial(encode, split) for split in self._splits]

    def _trial(self, candidate: Candidate) -> Iterator[Outcome | None]:
        """A step for each epoch. If their number is fixed, only the last is scored."""
        is_open = "epochs" not in candidate.settings
        settings = Settings(**(candidate.but(epochs=MOST_EPOCHS) if is_open else candidate).settings)
        params, folds = self.task.parameters(settings), self._folds[candidate.features]
        for epoch, learners in enumerate(zip(*(fold.epochs(params) for fold in folds), strict=True), 1):
            if is_open or epoch == settings.epochs:
                scores = [fold.scores(learner) for fold, learner in zip(folds, learners, strict=True)]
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
        if outcome:
            outcomes.append(outcome)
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


def _every(step: int, block: Block, task: Task, seed: int) -> np.ndarray:
    """One in `step` of the rows that can be learnt from, in the shares of their strata."""
    targets = task.encode(block.labels)
    is_usable = task.is_known(targets)
    rows = np.flatnonzero(is_usable if block.weights is None else is_usable & (block.weights > 0))
    if step == 1:
        return rows
    order = stratified_order(task.strata(targets[rows]), np.random.default_rng(seed))
    return np.sort(rows[order[: math.ceil(len(rows) / step)]])


def _step(block: Block) -> int:
    return max(-(-len(block) // MOST_ROWS), -(-encoded_bytes(block) // MOST_BYTES))
