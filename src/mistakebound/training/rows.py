"""`RowCourse`: a model of rows in training, with the feed that it learns from."""

import copy
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mistakebound.data.block import Block
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.source import Source, open_like
from mistakebound.errors import InputError, listed
from mistakebound.features.encoding import Encoding
from mistakebound.interrupts import interrupts_deferred
from mistakebound.keywords import notices
from mistakebound.learners.rows import Matrix
from mistakebound.models.predictor import Predictor
from mistakebound.progress import Progress
from mistakebound.tasks.course import Course
from mistakebound.tasks.record import Position, Record
from mistakebound.tasks.task import Targets, Task
from mistakebound.training import advice, columns
from mistakebound.training.calibrating import held_out_rows, row_order, scores_and_targets
from mistakebound.training.feed import Feed
from mistakebound.training.fingerprint import fingerprint
from mistakebound.words import counted

log = notices(__name__)
# Ctrl-C waits for a step, so one takes about a second at most.
STEP_PRODUCTS = 2**32
STEP_ROWS = 4096  # for a learner whose cost grows with what it has learnt


@dataclass(frozen=True)
class Credit:
    """How well a model answered some rows."""

    rows: int = 0
    total: float = 0.0

    @classmethod
    def of(cls, model: Predictor, block: Block) -> "Credit":
        return cls(len(block), model.credit(block.rows, block.labels))

    def __add__(self, other: "Credit") -> "Credit":
        return Credit(self.rows + other.rows, self.total + other.total)

    @property
    def mean(self) -> float:
        return self.total / self.rows


@dataclass
class RowCourse(Course[Predictor]):
    model: Predictor
    feed: Feed
    record: Record
    position: Position = field(default_factory=Position)
    old: Predictor | None = None  # the model that it began with, until that has been scored on the new rows
    old_credit: Credit = field(default_factory=Credit)
    dev: Feed | None = None
    held_out: Iterable[Block] | None = None  # the rows left for calibration, if the feed does not have them
    _encoded: tuple[Matrix, Targets] | None = None  # of a feed that is one block

    @property
    def patience(self) -> float | None:
        return self.model.learner.params.n_iter_no_change

    def open_dev(self, dev: Any) -> str | None:
        source = open_dev(dev, ReadOptions(**self.record.reading), self.model.schema, self.model.task)
        self.dev = Feed(source, shuffle=False)
        return fingerprint(self.dev)

    def detached(self) -> Predictor:
        return replace(self.model, learner=copy.deepcopy(self.model.learner))

    def concluded(self, model: Predictor) -> Predictor:
        self._encoded = model.learner.rivals = None
        model.task = self._calibrated(model, self.held_out or self._held_out_of_feed())
        model.record = self._with_findings(model)
        model.task.check_trained()
        if not (self.record.inherited or self.record.choice):
            for tip in model.task.tips(self.feed.sample, self.settings):
                log.info("%s", tip)
        is_judged = self.record.inherited or self.record.choice or "target" in self.record.reading
        is_in_doubt = not is_judged and advice.may_be_the_wrong_target(self.feed)
        if is_in_doubt and not advice.shows_skill_on_its_rows(model, self.feed):
            advice.doubt_the_target(model.schema.target)
        return model

    def _calibrated(self, model: Predictor, held_out: Iterable[Block]) -> Task:
        task, choice = model.task, self.record.choice
        if choice and choice.calibration:
            task = task.with_calibration(choice.calibration)
            return task.with_threshold(choice.threshold) if task.takes_threshold else task
        if choice and not choice.rows:  # There were too few rows to hold any out.
            settings = replace(self.settings, calibrate=True, threshold=choice.threshold)
            return task.calibrated_by_trial(*scores_and_targets([self.feed.sample], model), settings)
        if self.settings.calibrate:
            scores, targets = scores_and_targets(held_out, model)
            task = task.calibrated(scores, targets).with_threshold(self.settings.threshold)
            log.info("%s were held out, and served only to calibrate it.", counted(len(scores), "row"))
        return task

    def _with_findings(self, model: Predictor) -> Record:
        sample, task = self.feed.sample, model.task
        importance = columns.importance(model, sample.rows)
        telltales = columns.telltales(
            sample.rows, task.strata(task.encode(sample.labels)), list(importance or ())
        )
        return replace(model.record or self.record, importance=importance, telltales=telltales)

    def learn_epoch(self, progress: Progress) -> Iterator[None]:
        seed, epoch, now = self.settings.seed, self.model.learner.epochs, self.position
        for number, block, early in self.feed.blocks(
            seed, epoch, self._encode_early, now.block, now.bad_rows
        ):
            if len(block):
                X, targets = self._encoded or self._encode(block, early)
                self._encoded = None if self.feed.whole is None else (X, targets)
                for done in self._learn(X, targets, block.weights, number):
                    self._show(block, done, progress)
                    yield
            now = self.position
            self.position = replace(
                now,
                block=now.block + 1,
                row=0,
                size=now.size + block.size,
                bad_rows=now.bad_rows + block.skipped,
            )

    def _held_out_of_feed(self) -> Iterator[Block]:
        yield from held_out_rows(self.feed.first(), self.model.task, self.settings.seed)

    def _encode_early(self, block: Block) -> tuple[Encoding, Matrix] | None:
        """On a reading thread, by the encoding as it stands, unless these rows are to extend it."""
        encoding = self.model.encoding
        if not len(block) or (self.position.epoch == 0 and encoding.extended(block.rows) is not encoding):
            return None
        return encoding, self.model.learner.prepare(encoding.compact(block.rows))

    def _encode(self, block: Block, early: tuple[Encoding, Matrix] | None) -> tuple[Matrix, Targets]:
        model = self.model
        X = early[1] if early and early[0] is model.encoding else None
        if self.position.epoch == 0:
            if self.old:
                self.old_credit += Credit.of(self.old, block)
            # The first epoch meets every feature and label, unless the sample has already.
            if self.record.inherited or self.feed.whole is None:
                task = model.task.extended(block.labels)
                encoding = model.encoding.extended(block.rows) if X is None else model.encoding
                self.make_room(task, encoding, bool(model.schema.first_index) and block.uses_index_zero())
        if X is None:
            X = model.learner.prepare(model.encoding.compact(block.rows))
        return X, model.task.encode(block.labels)

    def make_room(self, task: Task, encoding: Encoding, index_zero: bool) -> None:
        """Grow the model to the `task` and `encoding` that more rows have called for."""
        model = self.model
        if new := task.news(model.task):
            task.check_settings(self.settings)
            noun = "label" if len(new) == 1 else "labels"
            log.warning("New %s from %s: %s.", noun, self.feed.source.name, listed(new))
            if self.settings.class_weight == "balanced":
                log.warning("Balanced weights are fixed before training, so a new label's rows count once.")
        with interrupts_deferred():
            model.grow(task, encoding)
            if index_zero:
                model.schema = replace(model.schema, first_index=0)

    def _learn(self, X: Matrix, targets: Targets, weights: np.ndarray | None, number: int) -> Iterator[float]:
        """Learn the rest of a block, yielding the share of it that is done after each step."""
        learner, position = self.model.learner, self.position
        order = row_order(self.settings, self.model.task.strata(targets), number, learner.epochs)
        step = (
            1 + STEP_PRODUCTS * X.shape[0] // (1 + X.size * learner.n_classes)
            if learner.linear
            else STEP_ROWS
        )
        for start in range(position.row, len(order), step):
            rows = order[start : start + step]
            with interrupts_deferred():
                if learner.linear:
                    counts = learner.learn(X, targets, weights, rows)
                else:  # Each call visits all the rows that it is given.
                    counts = learner.learn(X[rows], targets[rows], None if weights is None else weights[rows])
                position.row += len(rows)
                position.examples += counts.examples
                position.mistakes += counts.mistakes
            yield position.row / len(order)

    def _show(self, block: Block, done: float, progress: Progress) -> None:
        if self.feed.whole is None:
            progress(self.stage, self.position.size + done * block.size, self.feed.size, self._so_far())
        else:
            progress(self.stage, done, 1, self._so_far())

    def _so_far(self) -> str:
        return str(self.position) if self.model.task.counts_mistakes else f"{self.position.examples:,} rows"

    def review_epoch(self) -> float | None:
        done, epochs, task = self.position.epoch + 1, self.settings.epochs, self.model.task
        dev_score = self._score_dev()
        if self.old:
            rows, score = f"{self.old_credit.rows:,}", task.credit_in_words(self.old_credit.mean)
            log.info("On the %s new rows, the old model has %s.", rows, score)
            self.old = None
        if done in (1, epochs) or done % max(1, epochs // 10) == 0:
            unlike_the_saved = advice.unlike_the_saved(self.model.learner.params)
            log.log(
                logging.DEBUG if self.record.choice else logging.INFO,  # A search has a better score to show.
                "%s: %s%s%s",
                self.stage,
                self._so_far(),
                f" while learning{unlike_the_saved}" if task.counts_mistakes else "",
                "" if dev_score is None else f", dev {task.credit_in_words(dev_score)}",
            )
        return dev_score

    def end_epoch(self, dev_scores: float | None) -> None:
        self.model.learner.end_epoch()
        if dev_scores is not None:
            self.model.learner.record_validation(dev_scores)

    @property
    def dev_score(self) -> float | None:
        return None if self.dev is None else self.model.learner.history["val_accuracy"][-1]

    def _score_dev(self) -> float | None:
        if self.dev is None:
            return None
        return sum((Credit.of(self.model, block) for _, block in self.dev.in_order()), Credit()).mean


def open_dev(dev: Any, options: ReadOptions, schema: Schema, task: Task) -> Source:
    source = open_like(dev, replace(options, labels=None), schema)
    if not source.repeatable:
        raise InputError(f"--dev is read after every epoch, so it cannot be {source.name}.")
    task.check_test_rows(source.sample().labels, source.name)
    return source
