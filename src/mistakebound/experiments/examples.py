"""An experiment's rows: read, split where no file was given, and encoded as the training rows dictate."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from mistakebound.data.block import Block, concatenate
from mistakebound.data.inputs import paths_in
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.source import Source, open_like, open_source
from mistakebound.data.table import Table
from mistakebound.errors import InputError, listed, quoted
from mistakebound.experiments.targets import Target, target_type
from mistakebound.features.encoding import Encoding
from mistakebound.features.options import FeatureOptions
from mistakebound.features.scaling import learn_scaling
from mistakebound.keywords import notices
from mistakebound.tasks.task import Task
from mistakebound.training.advice import announce_columns
from mistakebound.training.folds import Encoder, Fold, LabelledRows
from mistakebound.training.splits import Split, Splitter
from mistakebound.training.timeline import named_timeline

logger = notices(__name__)

SPLIT_OFF = "split off the training rows"
HELD_OUT_SHARE = 0.2
STRETCHES = 10  # of test rows that were held out by time; those within one may err alike
WIDE_RANGES = 100  # the ratio of two features' ranges that earns a warning


@dataclass(frozen=True, eq=False)
class Data:
    target: Target
    encoder: Encoder
    encoding: Encoding  # of all the training rows
    raw: dict[str, LabelledRows]  # the "train", "dev" and "test" rows
    splits: dict[str, LabelledRows]  # the same, encoded
    sources: dict[str, str]
    notes: tuple[str, ...]
    input_targets: np.ndarray  # of the whole training input
    training_rows: np.ndarray  # those of it that were not split off
    splitter: Splitter  # of the training rows
    test_clusters: np.ndarray | None  # as `significance` takes them

    @property
    def task(self) -> Task:
        return self.target.task

    @property
    def schema(self) -> Schema:
        return self.target.schema

    @property
    def train(self) -> LabelledRows:
        return self.splits["train"]

    def fold(self, held_out: str, learnt: np.ndarray | None = None) -> Fold:
        """The training rows, or the `learnt` ones among them, with the dev or test rows."""
        if learnt is not None and any(block.draws_on_labels for block in self.encoding.blocks):
            return Fold.encoded(self.encoder, self.raw["train"].take(learnt), self.raw[held_out])
        return Fold(self.task, self.train, self.splits[held_out], learnt)


@dataclass(frozen=True, eq=False)
class Folds:
    task: Task
    rows: LabelledRows  # not encoded
    splits: Sequence[Split]
    encoder: Encoder | None = None  # None for rows that are their own features
    source: str = SPLIT_OFF

    def __len__(self) -> int:
        return len(self.splits)

    def fold(self, number: int) -> Fold:
        split = self.splits[number]
        if self.encoder is None:
            return Fold.unencoded(self.task, self.rows, split)
        return Fold.encoded(self.encoder, self.rows.take(split.learnt), self.rows.take(split.held_out))


def load_data(
    train: Any,
    held_out: Mapping[str, Any],
    labels: Mapping[str, Any],
    options: ReadOptions,
    *,
    features: FeatureOptions,
    scale: str | None = None,
    time: str | None = None,
    independent_rows: bool = False,
    seed: int = 0,
) -> Data:
    """Read `train` and the `held_out` inputs, by name. Those that are None are split off `train`."""
    source = open_source(train, options)
    kind = target_type(source)
    whole = _read(source)
    kind.check_input(whole, source)
    target = kind.of(whole, source.schema)
    timeline = None if time is None else named_timeline(time, train, options, source, whole, Source.read_all)
    if len(usable := target.usable_rows(whole, source.name)) < len(whole):
        whole, timeline = whole.take(usable), timeline.take(usable) if timeline else None
        target = kind.of(whole, source.schema)
    strata = target.task.strata(target.truth("train"))
    splitter = Splitter.of(whole.rows, strata, timeline, independent=independent_rows)
    missing = [name for name, given in held_out.items() if given is None]
    chosen = _split_off(splitter, missing, source.name, seed)
    blocks = {"train": whole.take(chosen["train"]) if missing else whole}
    if missing:
        if splitter.timeline and np.ptp(splitter.strata[chosen["train"]]) == 0:
            raise InputError(
                f"The oldest rows of {source.name} by {quoted(splitter.time_column)} have one target, so "
                "there is nothing to learn from them. Give --dev and --test."
            )
        target = kind.of(blocks["train"], source.schema)

    sources, notes = {"train": _name(source)}, []
    for name, given in held_out.items():
        if given is None:
            blocks[name], sources[name], where = whole.take(chosen[name]), SPLIT_OFF, f"The {name} set"
        else:
            other = open_like(given, replace(options, labels=labels[name]), source.schema)
            blocks[name], sources[name], where = _read(other), _name(other), other.name
        if len(usable := target.usable_rows(blocks[name], where)) < len(blocks[name]):
            blocks[name] = blocks[name].take(usable)
            if given is None:
                chosen[name] = chosen[name][usable]
        target = target.with_split(name, blocks[name], where)
        notes += target.notes(name, where)
    for note in notes:
        logger.warning(note)
    if missing:
        notes.append(_how_split(splitter, missing))
        logger.info("%s: %s", sources["train"], notes[-1])
    if "test" in missing and (n_files := len(paths_in(train))) > 1:
        logger.info("%d files were read as one training set. Test rows go after --test.", n_files)
    if whole.weights is not None:
        notes.append("Rows are weighted in training, and count alike in every score.")

    raw = {
        name: LabelledRows(block.rows, target.truth(name), block.weights) for name, block in blocks.items()
    }
    encoder = Encoder(
        task=target.task,
        options=features,
        scale=scale or _usual_scale(raw["train"].rows),
        hash_bits=source.schema.hash_bits,
        seed=seed,
    )
    encoding = encoder.learn(raw["train"])
    if encoding.kinds:
        logger.info("Read %s rows of %s:", f"{len(whole):,}", source.name)
        announce_columns(source.schema.roles(encoding.describe()), target.task.describe())
    return Data(
        target=target,
        encoder=encoder,
        encoding=encoding,
        raw=raw,
        splits={name: rows.encoded(encoding) for name, rows in raw.items()},
        sources=sources,
        notes=tuple(notes),
        input_targets=target.scoring_task.encode(whole.labels),
        training_rows=chosen["train"],
        splitter=splitter.take(chosen["train"]),
        test_clusters=_clusters(splitter.take(chosen["test"])) if "test" in missing else None,
    )


def _read(source: Source) -> Block:
    block = source.read_all()
    # An unused LIBSVM column 0 would draw a first weight, and the file would differ from its matrix.
    return replace(block, rows=block.rows[:, 1:] if source.schema.first_index else block.rows, ids=None)


def _name(source: Source) -> str:
    if source.paths:
        return Path(source.name).name
    return "rows in memory" if source.repeatable else source.name


def _split_off(splitter: Splitter, names: list[str], source: str, seed: int) -> dict[str, np.ndarray]:
    """The rows taken for each name, and those left to "train" on."""
    total, rng = len(splitter.strata), np.random.default_rng(seed)
    count, chosen = int(total * HELD_OUT_SHARE), {"train": np.arange(total)}
    if names and count == 0:
        flags = " and ".join(f"--{name}" for name in names)
        raise InputError(f"{source} has {total} rows, too few to split. Give {flags}.")
    for name in reversed(names):  # The test rows go first, so both protocols test on the same ones.
        left = chosen["train"]
        staying, going = splitter.take(left).hold_out(count, rng)
        chosen["train"], chosen[name] = left[staying], left[going]
    return chosen


def _how_split(splitter: Splitter, names: list[str]) -> str:
    if splitter.time_column is not None:
        before = " and the fifth before it for ".join(reversed(names))
        return f"The newest fifth of the rows by {quoted(splitter.time_column)} was split off for {before}."
    note = f"A stratified fifth of the rows was split off for {' and a fifth for '.join(names)}."
    if copies := len(splitter.groups) - splitter.n_groups:
        note += f" Copies of a row ({copies:,} in all) stayed with it."
    return note


def _clusters(test: Splitter) -> np.ndarray | None:
    if test.timeline:
        times = test.timeline.times
        stretches = np.sort(times).searchsorted(times) * STRETCHES // len(times)
        if stretches.any():
            return np.unique(stretches, return_inverse=True)[1]
    return test.groups if test.n_groups < len(test.groups) else None


def _usual_scale(rows: Any) -> str:
    """Tables are scaled unless told otherwise, and other rows only when asked."""
    if isinstance(rows, Table):
        return "standard"
    if rows.dtype != np.uint8:  # Bytes share one range.
        _warn_of_wide_ranges(rows)
    return "none"


def _warn_of_wide_ranges(rows: Any) -> None:
    scaling = learn_scaling(rows, "maxabs", sampled=False)
    if scaling and scaling.spread.any():
        # The lower quartile, because a few rare features with small values do no harm.
        low, high = np.quantile(scaling.spread[scaling.spread > 0], [0.25, 1], method="lower")
        if high >= WIDE_RANGES * low:
            logger.warning(
                "The features' ranges differ widely: one reaches %.3g, and a quarter stay within %.3g. "
                "These learners may do much better with --scale standard.",
                high,
                low,
            )


def make_folds(folds: Any, data: Data, options: ReadOptions, seed: int) -> Folds:
    """The files of a folder, or a number of folds of the training rows."""
    encoding = data.encoding
    changes_rows = encoding.kinds or encoding.scale != "none" or len(encoding.blocks) > 1
    encoder = data.encoder if changes_rows else None
    if isinstance(folds, str | os.PathLike):
        return Folds(data.task, *_read_folds(Path(folds), data, options), encoder, Path(folds).resolve().name)
    if not isinstance(folds, Integral) or not 2 <= int(folds) <= len(data.train):
        raise InputError(
            f"--folds takes a folder, or a number from 2 to that of the training rows "
            f"({len(data.train):,}), not {folds!r}."
        )
    splits = data.splitter.folds(int(folds), np.random.default_rng(seed))
    source = "each newer than the rows that are learnt" if data.splitter.timeline else SPLIT_OFF
    return Folds(data.task, data.raw["train"], splits, encoder, source)


def _read_folds(folder: Path, data: Data, options: ReadOptions) -> tuple[LabelledRows, list[Split]]:
    if not folder.is_dir():
        raise InputError(f"--folds takes a number or a folder of files, and {folder} is neither.")
    paths = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    if data.schema.format == "idx":
        paths = [path for path in paths if "labels" not in path.name]
    if len(paths) < 2:
        raise InputError(f"{folder} needs a file for each of at least 2 folds, but has {len(paths)}.")
    blocks = [_read(open_like(path, replace(options, labels=None), data.schema)) for path in paths]
    rows = LabelledRows.of(concatenate(blocks), data.target.scoring_task)
    numbers = np.repeat(np.arange(len(blocks)), list(map(len, blocks)))
    if len(data.training_rows) < len(data.input_targets):  # What was split off must leave the folds too.
        if not np.array_equal(rows.targets, data.input_targets):
            raise InputError(
                f"The folds in {folder} are not the training rows in order, so they may hold rows that were "
                "split off for testing. Give --dev and --test, or a number of folds."
            )
        rows, numbers = rows.take(data.training_rows), numbers[data.training_rows]
    else:
        for path, block in zip(paths, blocks, strict=True):
            _check_known(block, data.task, path)
    if np.ptp(numbers) == 0:
        raise InputError(f"Only one fold of {folder} has training rows. Give --dev and --test as well.")
    return rows, [Split.of(numbers == number) for number in np.unique(numbers)]


def _check_known(fold: Block, task: Task, path: Path) -> None:
    if unseen := task.extended(fold.labels).news(task):
        raise InputError(f"{path} has the labels {listed(unseen)}, but training had {task.describe()[1]}.")
