"""`stream`: predict each row and then learn it, keeping count of how the predictions fared."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mistakebound.data.block import Block
from mistakebound.data.files import File
from mistakebound.data.options import ReadOptions
from mistakebound.data.reader import bad_row
from mistakebound.data.source import open_source
from mistakebound.errors import InputError, quoted
from mistakebound.interrupts import interrupts_deferred
from mistakebound.keywords import notices
from mistakebound.live import start
from mistakebound.live.learning import Forecasts, LiveModel
from mistakebound.live.rows import each_row
from mistakebound.live.saving import Saver
from mistakebound.live.timeline import Timeline
from mistakebound.models.file import opened
from mistakebound.models.predictor import Predictor
from mistakebound.options import given
from mistakebound.tasks.options import Settings
from mistakebound.training.settings import carried_over, check_same_columns
from mistakebound.words import counted

log = notices(__name__)

Answer = Callable[[list[Any], np.ndarray | None], None]  # takes some rows' predictions and any IDs


def model_for(
    old: Path | None, learner: str | None, params: Any, auto: bool, reading: ReadOptions
) -> Predictor:
    """An empty model, or the `old` one if the options agree with it."""
    if old is None:
        return start.from_nothing(learner or start.DEFAULT_LEARNER, params, None, auto, reading.task)
    with opened(old, warn=False) as model:
        carried_over(model, given(Settings, {"learner": learner, "params": params}), (), str(old))
        check_same_columns(reading, model.record.reading if model.record else {}, model.schema, str(old))
        if model.live.rows:
            log.info("Going on from %s, which holds %s.", old, counted(model.live.rows, "row"))
        if auto and not (model.running and model.contest):
            log.info("%s goes on with its own learner and features, so --auto changes nothing.", old)
        if model.record and not model.is_finished:  # Its run cannot be resumed once it has learnt other rows.
            model.learner.end_epoch()
            model.record = replace(model.record, finished=True, fingerprint=None)
        return model


class Stream:
    """A model and the rows that it is to meet. A file's columns are settled by a sample, as for `train`."""

    def __init__(self, model: Predictor, files: Sequence[str], options: ReadOptions, delay: int = 0) -> None:
        is_new = model.running is not None and model.task.is_empty and not model.schema.columns
        is_pipe = not all(File(path).repeatable for path in files)
        task = options.implied_task or start.named_task(model)
        self.source = open_source(
            files,
            replace(options, positive=(), task=task),
            schema=None if is_new else start.schema_for_more_rows(model),
            live=True,
            as_dicts=model.reads_dicts or (model.running is not None and is_pipe),
        )
        if is_new:
            model = start.with_input(model, replace(self.source.schema, positive=tuple(options.positive)))
            if task or not is_pipe:  # Only the first rows of a pipe leave the task in doubt.
                model.live.recipe = None
        self.model, self.delay, self._live = model, delay, LiveModel.of(model)
        self.timeline, self.tally = Timeline(), self._live.rules.tally(model.schema)
        self._skip_bad, self._skipped = options.skip_bad, 0
        self._waiting: deque[tuple[Any, Any, float]] = deque()  # rows that are answered, but not yet learnt
        self._last_label: Any = None

    def spelled(self, answer: Any) -> str:
        return self._live.rules.spelled(answer, self.model.schema)

    def summary(self) -> dict[str, Any]:
        timeline = self.timeline
        return {
            "examples": timeline.labelled,
            "unlabelled": timeline.unlabelled,
            **self.tally.result(),
            "repeat_last": timeline.repeat_last(),
            **({"drops": timeline.drops()} if self.tally.is_share else {}),
        }

    def run(self, answer: Answer, saver: Saver | None = None) -> None:
        """To the end of the input, or to Ctrl-C. An error leaves a checkpoint of all that came before."""
        try:
            with saver.saving_on_time(self.model) if saver else nullcontext():
                self._take_all(answer, saver)
            self._catch_up(saver)
        except (KeyboardInterrupt, Exception) as error:
            with interrupts_deferred():
                with suppress(InputError):
                    self._catch_up(saver)
                if saver and isinstance(error, KeyboardInterrupt):  # The usual end of an endless stream.
                    saver.save_finished()
                elif saver:
                    saver.save_after_error()
            raise
        if not self.timeline.rows and self.model.task.is_empty:
            raise InputError(f"{self.source.name} has no rows.")
        if self.model.task.is_empty:
            raise InputError(f"Nothing was learnt, as no row of any weight has {self._a_label}")
        if saver:
            saver.save_finished()

    def _take_all(self, answer: Answer, saver: Saver | None) -> None:
        for block in self.source.blocks():
            self._skipped += block.skipped
            for step in self._live.steps(block):
                is_first = not self.timeline.rows
                with saver.lock if saver else nullcontext():  # So a checkpoint holds only answered rows.
                    self._take(step, answer)
                if (
                    is_first
                    and self.timeline.rows
                    and not self.timeline.labelled
                    and self.model.task.is_empty
                ):
                    log.warning("No row so far has %s", self._a_label)
                if saver:
                    saver.save_if_due()
        self.source.report_skipped(self._skipped)

    @property
    def _a_label(self) -> str:
        target = self.source.schema.target
        return f"a label in {quoted(target)}. Check --target." if target else "a label."

    def _take(self, step: Block, answer: Answer) -> None:
        answers: dict[int, Any] = {}  # by their rows' places in the step
        try:
            with interrupts_deferred():
                first = 0
                for run, learnt in [(step, None)] if self.delay else self._live.runs(step):
                    if learnt:
                        answers.update(enumerate(self._count_many(run, learnt), first))
                    else:
                        self._take_singly(run, first, answers)
                    first += len(run)
        finally:
            if (ids := None if step.ids is None else step.ids[list(answers)]) is not None:
                self.timeline.identify(ids)
            answer(list(answers.values()), ids)

    def _count_many(self, run: Block, learnt: Forecasts) -> list[Any]:
        rules = self._live.rules
        own, of_last = self.tally.add_many(rules, *learnt, self._last_label)
        self.timeline.add(own.tolist(), of_last.tolist())
        self._last_label = rules.read(np.asarray(run.labels[-1:]).item(), self.model.schema)
        self.model.live.rows += len(run)
        return rules.answers(learnt.forecasts)

    def _take_singly(self, run: Block, first: int, answers: dict[int, Any]) -> None:
        live = self._live
        for place, (row, raw, weight) in enumerate(each_row(run), first):
            last, predicted, forecast = self._last_label, None, None
            try:
                label = None if _is_missing(raw) else live.rules.read(raw, self.model.schema)
                if (scores := live.scores(row)) is not None:
                    predicted = live.rules.answer(scores)
                    forecast = None if label is None else live.rules.forecast(scores, label)
                if not self.delay:
                    self._learn(row, label, weight)
            except InputError as error:
                self._skip(self.timeline.rows + 1, str(error))
                continue
            answers[place] = predicted
            if label is None:
                self.timeline.unlabelled += 1
            else:
                own, of_last = self.tally.add(predicted, forecast, label, last)
                self.timeline.add([own], [of_last])
            if self.delay:
                self._waiting.append((row, label, weight))
                if len(self._waiting) > self.delay:
                    self._learn_next()

    def _learn(self, row: Any, label: Any, weight: float) -> None:
        if label is not None:
            self._live.learn(row, label, weight)
            self._last_label = label
        self.model.live.rows += 1

    def _learn_next(self) -> None:
        try:
            self._learn(*self._waiting.popleft())
        except InputError as error:
            number = self.timeline.rows - len(self._waiting)
            if self._skipped >= self._skip_bad:  # The model is to hold just the rows before it.
                self._waiting.clear()
            self._skip(number, str(error))
            self.model.live.rows += 1

    def _catch_up(self, saver: Saver | None) -> None:
        """Give the model the labels that it still lacks."""
        with saver.lock if saver else nullcontext():
            while self._waiting:
                with interrupts_deferred(only_handled=True):
                    self._learn_next()

    def _skip(self, row: int, cause: str) -> None:
        if self._skipped >= self._skip_bad:
            raise bad_row(f"{self.source.name}, row {row + self._skipped:,}", cause, self._skip_bad)
        self._skipped += 1


def _is_missing(label: Any) -> bool:
    """As a block has it, for any task."""
    return label is None or label == "" or label != label
