"""Any input as one stream of blocks."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from typing import Any, TypeVar

from mistakebound.data.block import Block, concatenate
from mistakebound.data.inputs import Inputs, open_inputs
from mistakebound.data.labels import Classes, plain
from mistakebound.data.limits import BLOCK_BYTES, SAMPLE_BYTES, SAMPLE_PIECES, UNCUT
from mistakebound.data.options import ReadOptions, Request, Schema
from mistakebound.data.reader import Job, Part, Reader, run_ahead, spread, worked
from mistakebound.errors import InputError, listed
from mistakebound.keywords import notices
from mistakebound.words import counted

logger = notices(__name__)
T = TypeVar("T")


def open_source(
    data: Any,
    options: ReadOptions | None = None,
    *,
    schema: Schema | None = None,
    labelled: bool = True,
    live: bool = False,
    as_dicts: bool = False,
) -> "Source":
    """Open a path, several paths, "-", an array or a DataFrame, or `(X, y)` or `(X, y, weights)`.

    Input for a model that exists is read with the `schema` of its training input. Labels are neither needed
    nor read unless `labelled`. If `live`, a pipe's rows come as they arrive, as they do to be predicted, and
    a missing target is "", NaN or marked `missing`, and every row before a bad one comes before its error.
    With `as_dicts`, a table's rows are one column of dicts of raw cells, and no kind is guessed.
    """
    options = _with_task_of(schema, options or ReadOptions())
    inputs = open_inputs(data, Request(options, schema, labelled, live, as_dicts))
    if schema is None:
        positive = tuple(map(plain, options.positive))
        return Source(inputs, replace(inputs.schema, positive=positive), options.skip_bad, training=True)
    return Source(inputs, schema, options.skip_bad, training=False)


def _with_task_of(schema: Schema | None, options: ReadOptions) -> ReadOptions:
    if options.task == "tag":
        raise InputError("--task tag is for train, on a file of tagged sentences.")
    if schema is None:
        return options
    asked = options.task or ("multilabel" if options.label_separator else schema.task)
    if asked != schema.task:
        flag = f"--task {asked}" if options.task else "--label-separator"
        raise InputError(f"{flag} conflicts with the model, whose task is {schema.task}.")
    separator = options.label_separator or schema.label_separator
    return replace(options, task=schema.task, label_separator=separator)


def open_like(data: Any, options: ReadOptions, schema: Schema) -> "Source":
    """More rows with the training input's columns. The schema has settled the options that are left out."""
    kept = {
        name: getattr(options, name)
        for name in (
            "format",
            "header",
            "labels",
            "encoding",
            "decimal",
            "day_first",
            "label_separator",
            "sheet",
            "first_index",
        )
    }
    return open_source(data, ReadOptions(**kept, skip_bad=options.skip_bad), schema=schema)


class Source:
    def __init__(self, inputs: Inputs, schema: Schema, skip_bad: int, *, training: bool) -> None:
        self.name, self.size, self.paths = inputs.name, inputs.size, inputs.paths
        self.schema, self.repeatable, self.in_memory = schema, inputs.repeatable, inputs.in_memory
        self.can_reopen = inputs.repeatable  # whether `open_source` would find the same rows again
        self._readers, self._skip_bad, self._training = inputs.readers, skip_bad, training
        self.seekable = all(reader.spans(UNCUT) is not None for reader in self._readers)
        self.run_bytes = max((getattr(reader, "run_bytes", 0) for reader in self._readers), default=0)
        self._prompt, self._reported = inputs.prompt, 0
        self._sample: tuple[Block, bool] | None = None
        self._unread: Iterator[Job] | None = None  # What the sample of a pipe took, then the rest.

    def files(self) -> list["Source"]:
        """A source for each file that holds anything, light enough to send to another process."""
        sources = [copy.copy(self) for _ in self._readers]
        for source, reader in zip(sources, self._readers, strict=True):
            source._readers, source._sample = [reader], None
        return sources

    def parts(self, size: int = BLOCK_BYTES) -> list[Part]:
        """Pieces of about `size` bytes that hold every row once. None unless the input is seekable."""
        return [part for reader in self._readers for part in self._parts(reader, size) if self.seekable]

    def _parts(self, reader: Reader, size: int) -> list[Part]:
        return [Part(reader, *span) for span in reader.spans(size) or []]

    def read(self, parts: Sequence[Part]) -> Block:
        """The rows of `parts` as one block. Safe in any thread."""
        runs = (list(run) for _, run in groupby(parts, lambda part: id(part.reader)))
        blocks = [run[0].reader.read([(part.start, part.stop) for part in run]) for run in runs]
        return concatenate(blocks).against_rest(self.schema.positive)

    def blocks(self, groups: Iterable[Sequence[Part]] | None = None) -> Iterator[Block]:
        """One pass, read ahead on threads: in the input's order, or a block for each group of parts."""
        return (block for block, _ in self.mapped(len, groups))

    def mapped(
        self, work: Callable[[Block], T], groups: Iterable[Sequence[Part]] | None = None, skipped: int = 0
    ) -> Iterator[tuple[Block, T]]:
        """`blocks`, each with what `work` made of it on its thread. A resumed pass has `skipped` rows."""
        jobs = self._jobs() if groups is None else (partial(self.read, group) for group in groups)
        # To read ahead of a prompt pipe would be to wait for it.
        inline = self._prompt or (self.in_memory and groups is None)
        return self._counted(worked(jobs, work, ahead=not inline), work, skipped)

    def read_all(self) -> Block:
        if self._sample and self._sample[1]:
            return self._sample[0]
        return self.joined(list(self.blocks()), whole=True)

    def sample(self) -> Block:
        """All of a small input. Else pieces from all over it or, if it cannot seek, its start."""
        if self._sample is None:
            parts = self.parts(SAMPLE_BYTES // SAMPLE_PIECES)
            if sum(part.size for part in parts) > SAMPLE_BYTES:
                chosen = spread(parts, SAMPLE_PIECES)
                jobs = (partial(self.read, chosen[start : start + 8]) for start in range(0, len(chosen), 8))
                self._sample = self.joined(list(run_ahead(jobs)), whole=False), False
            else:
                self._sample = (self.read_all(), True) if self.seekable else self._sample_start()
        return self._sample[0]

    @property
    def sample_is_whole(self) -> bool:
        self.sample()
        return bool(self._sample and self._sample[1])

    def _sample_start(self) -> tuple[Block, bool]:
        jobs, blocks, size = self._jobs(), [], 0
        while size < SAMPLE_BYTES and (job := next(jobs, None)):
            blocks.append(job())
            size += SAMPLE_BYTES if self._prompt and len(blocks[-1]) else blocks[-1].size
        if not self.repeatable:
            self._unread = chain((partial(replace, block) for block in blocks), jobs)
        whole = size < SAMPLE_BYTES
        if whole:
            blocks = [block for block, _ in self._counted(((block, 0) for block in blocks), len)]
        return self.joined(blocks, whole), whole

    def _jobs(self) -> Iterator[Job]:
        unread, self._unread = self._unread, None
        return unread or chain.from_iterable(map(self._jobs_of, self._readers))

    def _jobs_of(self, reader: Reader) -> Iterator[Job]:
        def mapped(job: Job) -> Block:
            return job().against_rest(self.schema.positive)

        # Rows in memory stay one block: it needs no copy, and errors count rows from its start.
        parts = self._parts(reader, UNCUT if self.in_memory else BLOCK_BYTES)
        yield from (partial(self.read, [part]) for part in parts)
        if reader.spans(UNCUT) is None:
            yield from (partial(mapped, job) for job in reader.stream())

    def _counted(
        self, results: Iterable[tuple[Block, T]], work: Callable[[Block], T], skipped: int = 0
    ) -> Iterator[tuple[Block, T]]:
        """Hold a pass to its allowance of bad rows, and to the spelling of the positive labels."""
        labels: set[Any] = set()
        for block, result in results:
            if len(block.faults) > (allowed := self._skip_bad - skipped) >= 0:
                good, error = block.faults[allowed]
                before = replace(block.take(slice(good)), skipped=allowed, faults=())
                yield before, work(before)
                raise error()
            skipped += block.skipped
            if skipped > self._skip_bad:
                break
            labels.update(block.original_labels)
            yield block, result
            if block.error:
                raise block.error
        self.report_skipped(skipped)
        if labels and not self._training:  # A respelled one would silently be among the rest.
            seen = Classes(tuple(sorted(labels, key=str)))
            absent = tuple(label for label in self.schema.positive if seen.index(label) < 0)
            Classes(absent).refuse_respellings(seen.names, self.name)

    def report_skipped(self, skipped: int) -> None:
        if skipped > self._skip_bad:
            raise InputError(
                f"{self.name} has more bad rows than --skip-bad {self._skip_bad} allows. "
                "Leave that option out to see the first."
            )
        if skipped > self._reported:
            self._reported = skipped
            logger.warning("Skipped %s of %s.", counted(skipped, "bad row"), self.name)

    def joined(self, blocks: list[Block], whole: bool) -> Block:
        """Join `blocks`, and settle what only the rows can tell about the training input."""
        if not any(map(len, blocks)):
            raise InputError(f"{self.name} has no rows.")
        block = concatenate(blocks)
        if self._training and self.schema.format == "libsvm" and not self.schema.hash_bits:
            self.schema = replace(self.schema, first_index=int(not block.uses_index_zero()))
        if self._training and self.schema.positive and block.original_labels:
            seen = Classes(block.original_labels)
            if absent := [label for label in self.schema.positive if seen.index(label) < 0]:
                where = self.name if whole else f"the sample of {self.name}"
                message = f"--positive names {listed(absent)}, but {where} has only {listed(seen.names)}."
                if whole:
                    raise InputError(message)
                logger.warning(message)
        return block
