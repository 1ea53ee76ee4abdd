"""`train` on CoNLL files: a tagger learns from blocks of sentences, with checkpoints and dev scores."""

import copy
import hashlib
import logging
import os
import pickle
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import asdict, fields
from tempfile import TemporaryFile
from typing import IO, Any, Self

import numpy as np

from mistakebound.data.options import ReadOptions
from mistakebound.engine.shuffle import shuffled
from mistakebound.errors import InputError, listed
from mistakebound.interrupts import interrupts_deferred
from mistakebound.learners.learner import EarlyStopping, seed_of
from mistakebound.models.atomic import in_temporary_folder
from mistakebound.models.record import Position
from mistakebound.options import given
from mistakebound.progress import Progress
from mistakebound.tagging import commands
from mistakebound.tagging.chain import Lesson
from mistakebound.tagging.features import Features, built_in_features
from mistakebound.tagging.layout import Page
from mistakebound.tagging.model import TaggerModel
from mistakebound.tagging.sentences import Column, Sentences
from mistakebound.tasks.options import Settings
from mistakebound.training.checkpoints import started
from mistakebound.training.options import RunOptions
from mistakebound.training.settings import check_same_settings
from mistakebound.training.start import own_copy

log = logging.getLogger(__name__)
BLOCK_TOKENS = 300_000  # at most, unless one page of text holds more
_SUPPORTED = (
    *("learner", "params", "epochs", "seed", "shuffle", "target", "drop", "format", "encoding", "task"),
    *("model", "dev", "from_", "keep_average", "resume", "checkpoint_every"),
)


def train_tagger(data: Any, options: dict[str, Any], progress: Progress) -> Any:
    commands.refuse_others(options, _SUPPORTED, Settings, RunOptions, ReadOptions)
    how, chosen = RunOptions(**given(RunOptions, options)), given(Settings, options)
    with in_temporary_folder(), TemporaryFile() as spool:

        def anew() -> TaggerRun:
            return TaggerRun(*_with_corpora(_new_or_further(how, chosen), data, options, spool))

        def resumed(saved: Any, name: str) -> TaggerRun:
            tagger = _carried_over(saved, name, chosen, free=("epochs",))
            return TaggerRun(*_with_corpora(tagger, data, options, spool)).resumed(name)

        run, checkpoints = started(how, anew, resumed)
        with checkpoints.on_interrupt(run.snapshot, True) if checkpoints else nullcontext():
            for _ in run.epochs(progress):
                if checkpoints:
                    checkpoints.save_if_due(run.snapshot)
    tagger = run.snapshot(finished=True)
    if checkpoints:
        checkpoints.save_finished(tagger)
    return tagger


def _new_or_further(how: RunOptions, chosen: dict[str, Any]) -> TaggerModel:
    if how.from_ is None:
        new, params = Settings(**chosen), dict(chosen.get("params", {}))
        cost = params.pop("cost", None)
        if params.get("n_iter_no_change") and how.dev is None:
            raise InputError("n_iter_no_change stops when the dev score does. Name the dev file with --dev.")
        return TaggerModel(new.learner, new.epochs, new.seed, cost=cost, params=params, shuffle=new.shuffle)
    name = str(how.from_) if isinstance(how.from_, str | os.PathLike) else "the old model"
    tagger = _carried_over(own_copy(how.from_), name, chosen, free=("epochs", "seed", "shuffle"))
    if not how.keep_average:
        tagger._fitted().restart_average()
    return tagger


def _carried_over(old: Any, name: str, chosen: dict[str, Any], free: tuple[str, ...]) -> TaggerModel:
    """`old` with those settings that are `free` to change as `chosen`. The others must agree."""
    if not isinstance(old, TaggerModel):
        raise InputError(f"{name} is no tagger, so it cannot learn from CoNLL files.")
    tagger = TaggerModel(**{field.name: getattr(old, field.name) for field in fields(old)})
    tagger._chain, tagger._layout, tagger.training = old._fitted(), old._layout, old.training
    check_same_settings(chosen, kept := commands.settings_of(tagger), free, name)
    new = Settings(**(kept | chosen))
    tagger.max_iter, tagger.random_state, tagger.shuffle = new.epochs, new.seed, new.shuffle
    return tagger


def _with_corpora(
    tagger: TaggerModel, data: Any, options: dict[str, Any], spool: IO[bytes]
) -> tuple[TaggerModel, "Corpus", "Corpus | None"]:
    known = set(tagger._chain.tags if tagger._chain else ())
    corpus = Corpus(_training_pages(tagger, data, options), spool, None if options.get("resume") else tagger)
    if len(corpus.tags | known) < 2:
        raise InputError(f"Every token has the tag {listed(corpus.tags)}. Training needs two.")
    log.info("Read %s.", corpus)
    if known and (new := sorted(corpus.tags - known)):
        if len(new) == len(corpus.tags) > 1 or corpus.tags == {"_"}:  # CoNLL's blank is no tag.
            raise InputError(f"The old tagger knows none of the tags {listed(new, 3)}. Check --target.")
        log.warning("New tags: %s.", listed(new))
    if options.get("dev") is None:
        return tagger, corpus, None
    dev = Corpus(commands.tagged_pages(tagger, options["dev"], options), spool, None)
    commands.check_tags(tagger, sorted(map(str, dev.tags)))
    return tagger, corpus, dev


def _training_pages(tagger: TaggerModel, data: Any, options: dict[str, Any]) -> Iterator[Page]:
    """The tagger remembers the first file's layout, so that `predict` fills in the column last learnt."""
    target, drop = options.get("target"), ReadOptions(drop=options.get("drop", ())).drop
    for number, head in enumerate(commands.files_of(data, options)):
        learnt = head.to_learn(target, drop) if drop or not tagger._chain else tagger._layout
        tagger._chain = tagger._going_on(len(learnt.inputs) if learnt else 0)
        layout = head.to_score(learnt, commands.n_columns(tagger), target)
        if not number:
            tagger._layout = layout
            roles = (f"{name}: {role}" for name, role in layout.roles().items() if role != "not used")
            log.info("Reading the columns %s.", ", ".join(roles))
        yield from head.pages(layout)


class Corpus:
    """Files are read once, and wait as blocks in `spool`, so a pipe too allows many epochs in any order."""

    def __init__(self, source: Iterable[Page], spool: IO[bytes], pupil: TaggerModel | None) -> None:
        """Any `pupil` is told of the tags."""
        self._spool, self._offsets, self._held = spool, list[int](), dict[int, tuple[Features, Column]]()
        self.sentences, self.tokens, self.tags, digest = 0, 0, set[str](), hashlib.sha256()
        waiting: list[tuple[Sentences, Column]] = []
        for page in source:
            digest.update(f"{page.layout.target} {list(page.layout.inputs)}".encode() + page.content)
            if page.bounds[-1] + sum(len(tags.codes) for _, tags in waiting) > BLOCK_TOKENS:
                self._store(waiting)
            if page.bounds[-1]:
                waiting.append((page.sentences(), tags := page.tags()))
                self.tags.update(tag for tag in tags.values if tag is not None)
                if pupil:
                    pupil._fitted().admit(tags, page.bounds)
            self.sentences += len(page.bounds) - 1
            self.tokens += int(page.bounds[-1])
        if not self.tags:
            raise InputError("There are no tokens with a tag in the files. Check --target.")
        self._store(waiting)
        self.fingerprint = digest.hexdigest()

    def _store(self, waiting: list[tuple[Sentences, Column]]) -> None:
        if waiting:
            sentences, tags = zip(*waiting, strict=True)
            self._offsets.append(self._spool.seek(0, os.SEEK_END))
            pickle.dump((Sentences.joined(sentences), Column.joined(tags)), self._spool)
            waiting.clear()

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, number: int) -> tuple[Features, Column]:
        """Only the latest block's features are kept."""
        if number not in self._held:
            self._spool.seek(self._offsets[number])
            self._held.clear()
            sentences, tags = pickle.load(self._spool)
            self._held[number] = built_in_features(sentences), tags
        return self._held[number]

    def __iter__(self) -> Iterator[tuple[Features, Column]]:
        return map(self.__getitem__, range(len(self)))

    def __str__(self) -> str:
        return f"{self.sentences:,} sentences, {self.tokens:,} tokens and {len(self.tags):,} tags"


class TaggerRun:
    """In its position, the examples are sentences, and the mistakes those that called for an update."""

    def __init__(self, tagger: TaggerModel, corpus: Corpus, dev: Corpus | None) -> None:
        self.tagger, self.corpus, self.dev, self.position = tagger, corpus, dev, Position()
        self._chain, (self._params, self._cost) = tagger._fitted(), tagger._settings()
        self._stopping = EarlyStopping[TaggerModel](self._params.n_iter_no_change)
        self._record = {
            "settings": commands.settings_of(tagger),
            "fingerprint": corpus.fingerprint,
            "dev_fingerprint": dev and dev.fingerprint,
        }
        self._lesson: Lesson | None = None  # of a corpus that is one block

    def resumed(self, name: str) -> Self:
        record = self.tagger.training
        if not record:
            raise InputError(f"{name} was not made by train, so it cannot be resumed. Give it to --from.")
        if record["fingerprint"] != self.corpus.fingerprint:
            raise InputError(f"This is not the input that {name} was training on. Go on with --from.")
        if record["dev_fingerprint"] != self._record["dev_fingerprint"]:
            raise InputError("The run began with other --dev files. Resume it with the same.")
        self.position = position = Position(**record["position"])
        if self.tagger.max_iter < position.epoch + bool(position.examples):
            raise InputError(f"{name} is already past --epochs {self.tagger.max_iter}.")
        log.info("Resuming %s after %d of %d epochs.", name, position.epoch, self.tagger.max_iter)
        if self.dev and position.epoch:  # If it is to stop early, it was saved at its best epoch.
            self._keep_if_best()
        return self

    def snapshot(self, *, finished: bool = False) -> TaggerModel:
        """The tagger with all that `--resume` needs. With early stopping it is the best epoch's."""
        tagger = self._stopping.best or self._recorded()
        tagger.training["finished"] = finished
        return tagger

    def _recorded(self) -> TaggerModel:
        self.tagger.training = self._record | {"position": asdict(self.position)}
        return self.tagger

    def epochs(self, progress: Progress) -> Iterator[None]:
        """Train, pausing wherever the run may be saved."""
        while (now := self.position).epoch < self.tagger.max_iter and not self._stopping.stalled:
            stage = f"Epoch {now.epoch + 1}/{self.tagger.max_iter}"
            for number in self._order(len(self.corpus), 0)[now.block :].tolist():
                for _ in self._learn(number):
                    progress(stage, now.examples, self.corpus.sentences, f"{now.mistakes:,} updates")
                    yield
                now.block, now.row = now.block + 1, 0
            self._end_epoch(stage)
        if best := self._stopping.best:
            log.info("Keeping epoch %d, the best on the dev sentences.", best.training["position"]["epoch"])

    def _order(self, count: int, number: int) -> np.ndarray:
        rows, seed = np.arange(count), seed_of(self._params) + (number << 32)
        return shuffled(rows, seed, self._chain.epochs) if self.tagger.shuffle else rows

    def _learn(self, number: int) -> Iterator[None]:
        chain, now = self._chain, self.position
        lesson = self._lesson or chain.lesson(*self.corpus[number])
        self._lesson = lesson if len(self.corpus) == 1 else None
        order = self._order(lesson.n_sentences, number)
        while now.row < len(order):
            with interrupts_deferred():
                done, updates = chain.learn_some(self._params, self._cost, lesson, order[now.row :])
                now.row, now.examples = now.row + done, now.examples + done
                now.mistakes += updates
            yield

    def _end_epoch(self, stage: str) -> None:
        now, dev = self.position, self.tagger._scores(self.dev) if self.dev else {}
        scores = {"accuracy": dev.get("accuracy"), "F1": dev.get("f1")}
        shown = "".join(f", dev {name} {score:.4f}" for name, score in scores.items() if score is not None)
        log.info("%s: updated on %s sentences%s", stage, f"{now.mistakes:,} of {now.examples:,}", shown)
        with interrupts_deferred():
            self._chain.end_epoch(now.mistakes, dev)
            self.position = Position(epoch=now.epoch + 1)
            if dev:
                self._keep_if_best()

    def _keep_if_best(self) -> None:
        accuracy, f1 = (self._chain.history[name][-1] for name in ("val_accuracy", "val_f1"))
        self._stopping.record(accuracy if f1 is None else f1, lambda: copy.copy(self._recorded()))
