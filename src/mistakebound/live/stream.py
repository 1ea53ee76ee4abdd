"""`stream`: predict each row and then learn it, keeping count of how the predictions fared."""

import logging
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile
from typing import Any

import numpy as np

from mistakebound.data.block import Block, sorted_csr
from mistakebound.data.files import File
from mistakebound.data.labels import Labels, identity
from mistakebound.data.options import ReadOptions
from mistakebound.data.reader import bad_row
from mistakebound.data.source import open_source
from mistakebound.data.table import Table
from mistakebound.errors import InputError, quoted
from mistakebound.features.running import Observing
from mistakebound.features.writer import Writer
from mistakebound.interrupts import interrupts_deferred
from mistakebound.live.ensemble import teach_many
from mistakebound.live.rows import adopt, as_class, each_row, from_nothing, learn_row, predict_row, running_of
from mistakebound.models.file import opened
from mistakebound.models.predictor import Predictor
from mistakebound.options import given
from mistakebound.tasks.options import Settings
from mistakebound.training.checkpoints import Checkpoints
from mistakebound.training.settings import carried_over, check_same_columns

log = logging.getLogger(__name__)
# Their answers are written together, and Ctrl-C waits for them. The first are few, as they bring the labels.
FIRST_ROWS, ROWS_AT_ONCE = 32, 1024
FEWEST_AT_ONCE = 16  # Fewer, as from a slow pipe, are quicker one by one.
MOST_STRETCHES = 400
BEFORE, AFTER = 16, (2, 8)  # A drop is from so many stretches to the next few.
LEAST_DROP, STANDARD_ERRORS, MOST_DROPS = 0.05, 4.5, 5

Answer = Callable[[list[Any], np.ndarray | None], None]  # takes some rows' predictions and any IDs


@dataclass
class Tally:
    """The labelled rows in stretches, which double in length so that memory stays flat."""

    labels: Counter[Hashable] = field(default_factory=Counter)
    # For each stretch its rows, the right predictions, and the labels that repeated the last.
    stretches: list[list[int]] = field(default_factory=lambda: [[0, 0, 0]])
    starts: list[dict[str, Any]] = field(default_factory=list)  # Each one's first `row`, and any `id`.
    length: int = 1
    unlabelled: int = 0
    last: Hashable = None

    def _with_room(self, uncounted: int = 0) -> list[int]:
        """The stretch that the next row falls in, after any rows that are `uncounted` in `labels`."""
        if self.stretches[-1][0] == self.length:
            if len(self.stretches) == MOST_STRETCHES:
                self.stretches = np.reshape(self.stretches, (-1, 2, 3)).sum(axis=1).tolist()
                self.starts, self.length = self.starts[::2], 2 * self.length
            self.stretches.append([0, 0, 0])
        if not self.stretches[-1][0]:
            self.starts.append({"row": self.rows + uncounted + 1})
        return self.stretches[-1]

    def add_many(self, predicted: np.ndarray, codes: np.ndarray, names: Sequence[Any]) -> None:
        """Of rows whose labels and predictions are places in `names`."""
        keys = list(map(identity, names))
        hits, repeats = (
            (predicted == codes).tolist(),
            [keys[codes[0]] == self.last, *(np.diff(codes) == 0).tolist()],
        )
        start = 0
        while start < len(codes):
            stretch = self._with_room(start)
            stop = min(start + self.length - stretch[0], len(codes))
            stretch[:] = (
                stretch[0] + stop - start,
                stretch[1] + sum(hits[start:stop]),
                stretch[2] + sum(repeats[start:stop]),
            )
            start = stop
        self.labels += Counter(dict(zip(keys, np.bincount(codes).tolist(), strict=False)))
        self.last = keys[codes[-1]]

    def add(self, predicted: Any, label: Any) -> None:
        stretch, key = self._with_room(), identity(label)
        stretch[0] += 1
        stretch[1] += predicted is not None and identity(predicted) == key
        stretch[2] += key == self.last
        self.labels[key] += 1
        self.last = key

    @property
    def rows(self) -> int:
        """With a label or without."""
        return self.labels.total() + self.unlabelled

    def identify(self, ids: np.ndarray) -> None:
        """Take the IDs of the latest rows."""
        first = self.rows - len(ids) + 1
        for start in takewhile(lambda start: start["row"] >= first, reversed(self.starts)):
            start["id"] = str(ids[start["row"] - first])

    def summary(self) -> dict[str, Any]:
        """The first row has no prediction, which counts as wrong."""
        rows, hits, repeats = np.array(self.stretches).T
        n = int(rows.sum())
        return {
            "examples": n,
            "unlabelled": self.unlabelled,
            "accuracy": int(hits.sum()) / n if n else None,
            "baseline": max(self.labels.values()) / n if n else None,
            "repeat_last": int(repeats.sum()) / n if n else None,
            "drops": _drops(rows, hits, self.starts),
        }


def _drops(rows: np.ndarray, hits: np.ndarray, starts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The places where accuracy fell the most clearly, and by more than chance would make it."""
    found = []
    for at in range(max(AFTER), len(rows) - 1):
        for width in AFTER:
            spans = slice(max(at - BEFORE, 0), at), slice(at, at + width)
            (n, m), (right, still) = ([int(counts[span].sum()) for span in spans] for counts in (rows, hits))
            drop, pooled = right / n - still / m, (right + still) / (n + m)
            error = (pooled * (1 - pooled) * (1 / n + 1 / m)) ** 0.5
            # The continuity correction keeps a few rows from passing for a drop.
            if drop >= LEAST_DROP and (clarity := (drop - (1 / n + 1 / m)) / error) >= STANDARD_ERRORS:
                place = starts[at] | {"rows": m, "before": right / n, "after": still / m}
                found.append((clarity, at, place))
    chosen: dict[int, dict[str, Any]] = {}
    for _, at, place in sorted(found, key=lambda each: -each[0]):
        if len(chosen) < MOST_DROPS and all(abs(at - other) > BEFORE for other in chosen):
            chosen[at] = place
    return [chosen[at] for at in sorted(chosen)]


def model_for(old: Any, learner: str | None, params: Any, auto: bool, reading: ReadOptions) -> Predictor:
    """An empty model, or the `old` one if the options agree with it."""
    if old is None:
        return from_nothing(learner or "pa", params, None, auto)
    with opened(old, warn=False) as model:
        chosen = given(Settings, {"learner": learner, "params": params})
        carried_over(model, chosen, (), str(old))
        check_same_columns(reading, model.record.reading if model.record else {}, model.schema, str(old))
        if auto and not model.challengers:
            log.info("%s goes on with its own learner and features, so --auto changes nothing.", old)
        if (
            model.record and not model.record.finished
        ):  # Its run cannot be resumed once it has learnt other rows.
            model.learner.end_epoch()
            model.record = replace(model.record, finished=True, fingerprint=None)
        return model


class Stream:
    """A model and the rows that it is to meet. A file's columns are settled by a sample, as for `train`."""

    def __init__(self, model: Predictor, files: Sequence[str], options: ReadOptions) -> None:
        self.model, self.tally, self._options, self._skipped = model, Tally(), options, 0
        running = running_of(model)
        is_new = running is not None and model.task.is_empty and not model.schema.columns
        is_pipe = not all(File(path).repeatable for path in files)
        # The model applies `positive` itself, which leaves a missing label missing.
        self.source = open_source(
            files,
            replace(options, positive=()),
            schema=None if is_new else replace(model.schema, positive=()),
            live=True,
            as_dicts=running is not None and (is_pipe or bool(running.guessed)),
        )
        if is_new:
            adopt(model, replace(self.source.schema, positive=tuple(options.positive)))

    def run(self, answer: Answer, checkpoints: Checkpoints | None) -> None:
        """To the end of the input, or to Ctrl-C. An error leaves a checkpoint of all that came before."""
        try:
            for block in self.source.blocks():
                self._skipped += block.skipped
                for start, stop in pairwise([0, *range(FIRST_ROWS, len(block), ROWS_AT_ONCE), len(block)]):
                    is_first = not self.tally.rows
                    self._take(block.take(slice(start, stop)), answer)
                    if is_first and self.tally.rows and self.model.task.is_empty:
                        log.warning("No row so far has %s", self._a_label)
                    if checkpoints and not self.model.task.is_empty:
                        checkpoints.save_if_due(lambda: self.model)
        except KeyboardInterrupt:
            if checkpoints and not self.model.task.is_empty:
                checkpoints.save_finished(self.model)
            raise
        except (InputError, OSError):
            if checkpoints and self.tally.labels:
                checkpoints.save(self.model)
                log.warning("Saved the model so far to %s. Give it to --from to go on.", checkpoints.path)
            raise
        self.source.report_skipped(self._skipped)
        if not self.tally.rows:
            raise InputError(f"{self.source.name} has no rows.")
        if self.model.task.is_empty:
            raise InputError(f"Nothing was learnt, as no row of any weight has {self._a_label}")
        if checkpoints:
            checkpoints.save_finished(self.model)

    @property
    def _a_label(self) -> str:
        target = self.source.schema.target
        return f"a label in {quoted(target)}. Check --target." if target else "a label."

    def _take(self, block: Block, answer: Answer) -> None:
        model, answers = self.model, {}
        try:
            with interrupts_deferred():
                if (codes := self._usual_codes(block)) is not None:
                    answers = dict(enumerate(self._take_at_once(block.rows, codes)))
                    return
                for k, (row, label, weight) in enumerate(each_row(block)):
                    try:
                        predicted = predict_row(model, row)
                        if label != "":
                            learn_row(model, row, label, weight)
                    except InputError as error:
                        self._skip(block, k, str(error))
                        continue
                    answers[k] = predicted
                    if label == "":
                        self.tally.unlabelled += 1
                    else:
                        self.tally.add(predicted, as_class(model, label))
        finally:
            if (ids := None if block.ids is None else block.ids[list(answers)]) is not None:
                self.tally.identify(ids)
            answer(list(answers.values()), ids)

    def _usual_codes(self, block: Block) -> np.ndarray | None:
        """Their labels' codes, if the rows change nothing in the model but its numbers."""
        model = self.model
        learners = [model.learner, *(rival.learner for rival in model.challengers)]
        is_plain = (
            running_of(model)
            and isinstance(block.rows, Table)
            and block.weights is None
            and model.task.threshold is None
        )
        if not (
            is_plain
            and len(block) >= FEWEST_AT_ONCE
            and len(model.task.classes) > 1
            and all(learner.takes_rows for learner in learners)
        ):
            return None
        labels = Labels.of(block.labels)
        known = [
            -1 if name == "" else model.task.classes.index(as_class(model, name))
            for name in labels.names.tolist()
        ]
        codes = np.array(known, np.int32)[labels.codes]
        return codes if codes.min() >= 0 else None

    def _take_at_once(self, rows: Table, codes: np.ndarray) -> list[Any]:
        """What row after row would give, with a few calls of compiled code in place of ten for each row."""
        model, names = self.model, self.model.task.classes.names
        blocks: Any = model.encoding.blocks
        blocks = Observing(blocks[0]), *blocks[1:]
        features = Writer(model.encoding.kinds, blocks).arrays(rows)
        X = sorted_csr(*features, model.encoding.n_features)
        predicted = teach_many(model, model.challengers, X, codes)
        self.tally.add_many(np.array(predicted), codes, names)
        return [names[code] for code in predicted]

    def _skip(self, block: Block, k: int, cause: str) -> None:
        self._skipped += 1
        if self._skipped > self._options.skip_bad:
            number = self.tally.rows + self._skipped
            raise bad_row(f"{self.source.name}, row {number:,}", cause, self._options.skip_bad)
