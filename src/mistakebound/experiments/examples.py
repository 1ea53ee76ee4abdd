"""An experiment's rows: read, split where no file was given, and encoded as the training rows dictate."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mistakebound.data.block import Block
from mistakebound.data.inputs import paths_in
from mistakebound.data.labels import Classes
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.source import Source, open_like, open_source
from mistakebound.data.table import Table
from mistakebound.errors import InputError, listed
from mistakebound.experiments.splits import hold_out
from mistakebound.features.encoding import Encoding, learn_encoding
from mistakebound.features.options import FeatureOptions
from mistakebound.features.scaling import learn_scaling
from mistakebound.training.advice import announce_columns

logger = logging.getLogger(__name__)

SPLIT_OFF = "split off the training rows"
HELD_OUT_SHARE = 0.2
WIDE_RANGES = 100  # the ratio of two features' ranges that earns a warning


@dataclass(frozen=True, eq=False)
class Data:
    name: str
    schema: Schema
    classes: Classes  # the training input's, then any that only dev or test rows have
    whole: Block  # the training input as it was read
    training_rows: np.ndarray | slice  # those of `whole` that were not split off
    encoding: Encoding
    learn_encoding: Callable[[Block], Encoding]  # as that one was learnt, from other examples
    splits: dict[str, Block]  # encoded
    raw_test: Block | None  # kept if there are features that draw on the training labels
    sources: dict[str, str]
    notes: tuple[str, ...]

    @property
    def train(self) -> Block:
        return self.splits["train"]

    @property
    def refit_encoding(self) -> Callable[[Block], Encoding] | None:
        """`learn_encoding`, unless its encodings change nothing."""
        encoding = self.encoding
        return (
            self.learn_encoding
            if encoding.kinds or encoding.scale != "none" or len(encoding.blocks) > 1
            else None
        )

    def with_only(self, rows: np.ndarray) -> tuple[Block, np.ndarray, Block]:
        """Examples, the numbers among them of these training rows, and the test examples.

        No feature owes anything to the label of another training row.
        """
        if self.raw_test is None:
            return self.train, rows, self.splits["test"]
        train = self.whole.take(np.arange(len(self.whole))[self.training_rows][rows])
        encoding = self.learn_encoding(train)
        return encoded(train, encoding), np.arange(len(rows)), encoded(self.raw_test, encoding)


def load_data(
    train: Any,
    held_out: dict[str, Any],
    labels: dict[str, Any],
    options: ReadOptions,
    scale: str | None,
    seed: int,
    features: FeatureOptions | None = None,
) -> Data:
    """Read `train` and the `held_out` inputs, by name. Those that are None are split off `train`."""
    source = open_source(train, options)
    block = source.read_all()
    classes = Classes.of(block.labels)
    _check_classes(classes, source, block)
    whole, sources, notes = as_examples(block, classes, source.schema), {"train": _name(source)}, []

    splits = {}
    for name, given in held_out.items():
        if given is not None:
            other = open_like(given, replace(options, labels=labels[name]), source.schema)
            block = other.read_all()
            notes += _unseen_labels(classes, block, other.name)
            classes = classes.extended(block.labels, keep_codes=True)
            splits[name], sources[name] = as_examples(block, classes, source.schema), _name(other)

    missing = [name for name in held_out if name not in splits]
    training_rows, taken = _split_off(whole, missing, source.name, seed)
    splits = {name: each.coded(classes) for name, each in (splits | taken).items()}
    splits["train"] = whole.take(training_rows) if missing else whole
    if missing:
        notes.append(f"A stratified fifth of the rows was split off for {' and a fifth for '.join(missing)}.")
        logger.info("%s: %s", sources["train"], notes[-1])
    if "test" in missing and (n_files := len(paths_in(train))) > 1:
        logger.info("%d files were read as one training set. Test rows go after --test.", n_files)
    if whole.weights is not None:
        notes.append("Rows are weighted in training, and count alike in every score.")

    scale = scale or _usual_scale(splits["train"].rows)

    def learn(examples: Block) -> Encoding:
        bits = source.schema.hash_bits
        return learn_encoding(
            examples.rows,
            scale=scale,
            options=features,
            hash_bits=bits,
            codes=examples.y,
            weights=examples.weights,
            seed=seed,
        )

    encoding = learn(splits["train"])
    if encoding.kinds:
        logger.info("Read %s rows of %s:", f"{len(whole):,}", source.name)
        announce_columns(source.schema.roles(encoding.describe()), ("classes", listed(classes.names, 12)))
    order = ("train", *held_out)
    return Data(
        name=sources["train"],
        schema=source.schema,
        classes=classes,
        whole=whole,
        training_rows=training_rows,
        encoding=encoding,
        learn_encoding=learn,
        splits={name: encoded(splits[name], encoding) for name in order},
        raw_test=splits.get("test") if any(block.draws_on_labels for block in encoding.blocks) else None,
        sources={name: sources.get(name, SPLIT_OFF) for name in order},
        notes=tuple(notes),
    )


def as_examples(block: Block, classes: Classes, schema: Schema) -> Block:
    # An unused LIBSVM column 0 would draw a first weight, and the file would differ from its matrix.
    rows = block.rows[:, 1:] if schema.first_index else block.rows
    return replace(block.coded(classes), rows=rows, ids=None)


def encoded(examples: Block, encoding: Encoding) -> Block:
    return replace(examples, rows=encoding.transform(examples.rows))


def _name(source: Source) -> str:
    if source.paths:
        return Path(source.name).name
    return "rows in memory" if source.repeatable else source.name


def _check_classes(classes: Classes, source: Source, block: Block) -> None:
    hint = " Name the label column with --target." if source.schema.format == "table" else ""
    if len(classes) < 2:
        cause = "--positive names every label" if source.schema.positive else "every row has one label"
        labels = listed(block.original_labels or classes.names)
        raise InputError(f"{source.name}: {cause} ({labels}), so there is nothing to learn.{hint}")
    if len(classes) == len(block):
        raise InputError(f"{source.name}: no two rows have the same label, so nothing can be tested.{hint}")


def _unseen_labels(classes: Classes, block: Block, name: str) -> list[str]:
    classes.check(block.labels, name)
    if not (unseen := classes.unseen(block.labels)):
        return []
    note = (
        f"{Path(name).name} has labels that training never saw: {listed(unseen)}. "
        f"Their rows ({sum(unseen.values()):,}) count as errors."
    )
    logger.warning(note)
    return [note]


def _split_off(
    whole: Block, names: list[str], source: str, seed: int
) -> tuple[np.ndarray | slice, dict[str, Block]]:
    """The rows left for training, and those taken for each name."""
    if not names:
        return slice(None), {}
    count = int(len(whole) * HELD_OUT_SHARE)
    if count == 0:
        flags = " and ".join(f"--{name}" for name in names)
        raise InputError(f"{source} has {len(whole)} rows, too few to split. Give {flags}.")
    left, taken, rng = np.arange(len(whole)), {}, np.random.default_rng(seed)
    for name in reversed(names):  # The test rows go first, so both protocols test on the same ones.
        staying, going = hold_out(whole.y[left], count, rng)
        left, taken[name] = left[staying], whole.take(left[going])
    return left, taken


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
