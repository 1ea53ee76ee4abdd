"""A run of training: the model so far, the rows that feed it, and how far it has come."""

import copy
import logging
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from mistakebound.data.block import Block
from mistakebound.data.labels import Classes
from mistakebound.errors import listed
from mistakebound.features.encoding import Encoding
from mistakebound.interrupts import interrupts_deferred
from mistakebound.learners.learner import EarlyStopping
from mistakebound.learners.rows import Matrix
from mistakebound.learners.state import n_scores
from mistakebound.models.calibration import Calibration
from mistakebound.models.live import grow
from mistakebound.models.model import Model
from mistakebound.options import as_list, check_threshold
from mistakebound.progress import Progress
from mistakebound.training import advice
from mistakebound.training.calibrating import calibration_on, held_out_rows, row_order
from mistakebound.training.checkpoints import Checkpoints
from mistakebound.training.feed import Feed
from mistakebound.training.options import Settings

log = logging.getLogger(__name__)
# Ctrl-C waits for a step, so one takes about a second at most.
STEP_PRODUCTS = 2**32
STEP_ROWS = 4096  # for a learner whose cost grows with what it has learnt


@dataclass
class Position:
    """The epochs that this run has finished, then its way into the next."""

    epoch: int = 0
    block: int = 0
    row: int = 0  # of that block, in its shuffled order
    size: int = 0  # bytes of input in the finished blocks
    examples: int = 0
    mistakes: int = 0
    bad_rows: int = 0  # that were left out of the finished blocks

    @property
    def mistake_rate(self) -> float:
        return self.mistakes / max(self.examples, 1)

    def __str__(self) -> str:
        return f"{self.examples:,} rows, mistake rate {self.mistake_rate:.2%}"


@dataclass(frozen=True, kw_only=True)
class Choice:
    """What `--auto` chose, and how it did on `rows` that it had not learnt from."""

    settings: dict[str, Any]  # with the user's own
    reading: dict[str, Any]  # besides the user's own
    metric: str
    f1_class: str | None = None  # of two
    rows: int
    score: float
    plain_score: float
    baseline: float
    sigmoid: list[float] | None = None  # a and b, which all classes share
    threshold: float | None = None

    def added_to(self, reading: dict[str, Any]) -> dict[str, Any]:
        """The user's options of reading, with the chosen ones."""
        both = {
            "kinds": reading.get("kinds", {}) | self.reading.get("kinds", {}),
            "drop": [*as_list(reading.get("drop", [])), *self.reading.get("drop", [])],
        }
        return reading | {name: both[name] for name in self.reading}

    def calibrated(self, model: Model) -> Model:
        if self.sigmoid is None:
            return model
        count = n_scores(len(model.classes))
        calibration = Calibration(*([value] * count for value in self.sigmoid))
        return model.but(calibration=calibration, threshold=self.threshold if count == 1 else None)


@dataclass
class Run:
    """`start.begin` makes one, and `finish` takes it to its end. The model learns in place."""

    model: Model
    feed: Feed
    settings: Settings
    reading: dict[str, Any]  # the arguments of ReadOptions
    fingerprint: str | None  # of the input; a pipe has none
    position: Position = field(default_factory=Position)
    inherited: bool = False  # whether the run began with another model
    old: Model | None = None  # that model as it was, until it has been scored on the new rows
    dev: Feed | None = None
    dev_fingerprint: str | None = None
    shards: int | None = None  # of a run on a cluster
    checkpoints: Checkpoints | None = None
    choice: Choice | None = None

    def __post_init__(self) -> None:
        self._stopping = EarlyStopping[Model](self.model.learner.params.n_iter_no_change)
        self._last_epoch = Position()
        self._seen, self._may_be_sorted = advice.Seen(), not self.feed.mixes
        encoding = self.model.encoding
        self._watches_values = bool(encoding.kinds) and encoding.scale != "none" and not self.settings.tiles

    def finish(self, steps: Iterable[None], held_out: Iterable[Block]) -> Model:
        """Take `steps`, such as `epochs`, with checkpoints between them. Then calibrate and save."""
        with self.checkpoints.on_interrupt(self.snapshot) if self.checkpoints else nullcontext():
            for _ in steps:
                if self.checkpoints:
                    self.checkpoints.save_if_due(self.snapshot)
            model = self.snapshot(finished=True)
            if self.choice:
                model = self.choice.calibrated(model)
            elif self.settings.calibrate:
                model = model.but(
                    calibration=calibration_on(held_out, model), threshold=self.settings.threshold
                )
        weighted = self.settings.class_weight or model.schema.weight  # Such runs make mistakes on purpose.
        if len(model.classes) == 1:
            log.warning(
                "Every row had the label %s, so the model predicts no other.", listed(model.classes.names)
            )
        elif model.schema.target and "target" not in self.reading and not (self.inherited or weighted):
            advice.doubt_the_target(model, self.feed.sample, self._last_epoch.mistake_rate)
        if self.checkpoints:
            self.checkpoints.save_finished(model)
        return model

    def snapshot(self, *, finished: bool = False) -> Model:
        """The model with all that `--resume` needs, which shares the run's learner.

        With early stopping it is the best epoch's. Resuming from there repeats the later ones exactly.
        """
        model = self._stopping.best or self._recorded(self.model)
        return model.but(training=model.training | {"finished": finished})

    def _recorded(self, model: Model) -> Model:
        record = {
            "settings": asdict(self.settings),
            "reading": {name: value for name, value in self.reading.items() if name != "labels"},
            "fingerprint": self.fingerprint,
            "dev_fingerprint": self.dev_fingerprint,
            "position": asdict(self.position),
            "inherited": self.inherited,
            "finished": False,
        }
        if self.choice:
            record["auto"] = asdict(self.choice)
        return model.but(training=record | ({"shards": self.shards} if self.shards else {}))

    @property
    def epochs_left(self) -> int:
        return 0 if self._stopping.stalled else self.settings.epochs - self.position.epoch

    def epochs(self, progress: Progress) -> Iterator[None]:
        """Train on this machine, pausing wherever the run may be saved."""
        kept = None
        while self.epochs_left:
            seed, epoch, now = self.settings.seed, self.model.learner.epochs, self.position
            for number, block, early in self.feed.blocks(
                seed, epoch, self._encode_early, now.block, now.bad_rows
            ):
                if len(block):
                    X, codes = kept or self._encode(block, early)
                    kept = None if self.feed.whole is None else (X, codes)
                    for done in self._learn(X, codes, block.weights, number):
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
            self.end_epoch()

    def held_out(self) -> Iterator[Block]:
        """The rows that `epochs` has left for calibration."""
        yield from held_out_rows(self.feed.first(), self.model.classes, self.settings.seed)

    def _encode_early(self, block: Block) -> tuple[Encoding, Matrix] | None:
        """On a reading thread, by the encoding as it stands, unless these rows are to extend it."""
        encoding = self.model.encoding
        if not len(block) or (self.position.epoch == 0 and encoding.extended(block.rows) is not encoding):
            return None
        return encoding, self.model.learner.prepare(encoding.transform(block.rows))

    def _encode(self, block: Block, early: tuple[Encoding, Matrix] | None) -> tuple[Matrix, np.ndarray]:
        model = self.model
        X = early[1] if early and early[0] is model.encoding else None
        if self.position.epoch == 0:
            if self.old or self._may_be_sorted:
                self.see(advice.Seen.of(block, self.old))
            # The first epoch meets every feature and label, unless the sample has already.
            if self.inherited or self.feed.whole is None:
                classes = model.classes.extended(block.labels)
                encoding = model.encoding.extended(block.rows) if X is None else model.encoding
                self.make_room(classes, encoding, bool(model.schema.first_index) and block.uses_index_zero())
        if X is None:
            X = model.learner.prepare(model.encoding.transform(block.rows))
        if self._watches_values and self.position.epoch == 0 and (self.inherited or self.feed.is_sampled):
            self._watches_values = not advice.point_out_far_value(model, X)
        return X, model.classes.encode(block.labels)

    def see(self, more: advice.Seen) -> None:
        self._seen += more
        if self._may_be_sorted and self._seen.looks_sorted:
            self._may_be_sorted = False
            advice.warn_of_sorted_rows(self.feed.source.name, self.settings.shuffle)

    def make_room(self, classes: Classes, encoding: Encoding, index_zero: bool) -> None:
        """Grow the model to the `classes` and `encoding` that more rows have called for."""
        model, settings = self.model, self.settings
        if threshold := settings.threshold or model.threshold:
            check_threshold(threshold, max(len(classes), 2))
        if classes is not model.classes:
            new = [name for name in classes.names if model.classes.index(name) < 0]
            log.warning("New label%s from %s: %s.", "s" * (len(new) > 1), self.feed.source.name, listed(new))
            if settings.class_weight == "balanced":
                log.warning("Balanced weights are fixed before training, so a new label's rows count once.")
        with interrupts_deferred():
            grow(model, classes, encoding)
            if index_zero:
                model.schema = replace(model.schema, first_index=0)

    def _learn(
        self, X: Matrix, codes: np.ndarray, weights: np.ndarray | None, number: int
    ) -> Iterator[float]:
        """Learn the rest of a block, yielding the share of it that is done after each step."""
        learner, position = self.model.learner, self.position
        order = row_order(self.settings, codes, number, learner.epochs)
        step = (
            1 + STEP_PRODUCTS * X.shape[0] // (1 + X.size * learner.n_classes)
            if learner.linear
            else STEP_ROWS
        )
        for start in range(position.row, len(order), step):
            rows = order[start : start + step]
            with interrupts_deferred():
                if learner.linear:
                    counts = learner.learn(X, codes, weights, rows)
                else:  # Each call visits all the rows that it is given.
                    counts = learner.learn(X[rows], codes[rows], None if weights is None else weights[rows])
                position.row += len(rows)
                position.examples += counts.examples
                position.mistakes += counts.mistakes
            yield position.row / len(order)

    def _show(self, block: Block, done: float, progress: Progress) -> None:
        if self.feed.whole is None:
            progress(self.stage, self.position.size + done * block.size, self.feed.size, str(self.position))
        else:
            progress(self.stage, done, 1, str(self.position))

    @property
    def stage(self) -> str:
        return f"Epoch {self.position.epoch + 1}/{self.settings.epochs}"

    def end_epoch(self) -> None:
        done, epochs, accuracy = self.position.epoch + 1, self.settings.epochs, self._dev_accuracy()
        if self.old:
            self._seen.report_hits()
            self.old = None
        if done in (1, epochs) or done % max(1, epochs // 10) == 0:
            log.info(
                "%s: %s by the changing weights%s%s",
                self.stage,
                self.position,
                advice.unlike_the_saved(self.model.learner.params),
                "" if accuracy is None else f", dev accuracy {accuracy:.4f}",
            )
        with interrupts_deferred():
            self.model.learner.end_epoch()
            self._last_epoch, self.position = self.position, Position(epoch=done)
            if accuracy is not None:
                self.model.learner.record_validation(accuracy)
                self.keep_if_best()
        if self._stopping.best and not self.epochs_left:
            log.info(
                "Keeping epoch %d, the best on the dev rows.",
                self._stopping.best.training["position"]["epoch"],
            )

    def keep_if_best(self) -> None:
        """Weigh the latest dev accuracy, if the run is to stop early."""
        model, accuracy = self.model, self.model.learner.history["val_accuracy"][-1]
        self._stopping.record(
            accuracy, lambda: self._recorded(model.but(learner=copy.deepcopy(model.learner)))
        )

    def _dev_accuracy(self) -> float | None:
        if self.dev is None:
            return None
        seen = sum((advice.Seen.of(block, self.model) for _, block in self.dev.in_order()), advice.Seen())
        return seen.hits / seen.labels.total()
