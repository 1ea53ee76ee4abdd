"""`train` on CoNLL files: a tagger learns from blocks of sentences, with checkpoints and dev scores."""

import copy
import hashlib
import logging
import os
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, fields
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from mistakebound.data.options import ReadOptions
from mistakebound.engine.shuffle import shuffled
from mistakebound.errors import InputError, listed
from mistakebound.interrupts import interrupts_deferred
from mistakebound.learners.learner import EarlyStopping, seed_of
from mistakebound.models.atomic import in_temporary_folder
from mistakebound.options import flag_of, given
from mistakebound.progress import Progress
from mistakebound.tagging import commands
from mistakebound.tagging.chain import ChainLearner, Lesson, tables_for
from mistakebound.tagging.conll import Page, pages
from mistakebound.tagging.features import Features, built_in_features
from mistakebound.tagging.model import TaggerModel
from mistakebound.tagging.sentences import Column, Sentences
from mistakebound.training.checkpoints import started
from mistakebound.training.options import RunOptions, Settings
from mistakebound.training.settings import conflict
from mistakebound.training.start import own_copy

log = logging.getLogger(__name__)
BLOCK_TOKENS = 300_000  # at most, unless one page of text holds more
_SUPPORTED = (
    *("learner", "params", "epochs", "seed", "shuffle", "target", "drop", "format", "encoding"),
    *("model", "dev", "from_", "keep_average", "resume", "checkpoint_every"),
)


def train_tagger(data: Any, options: dict[str, Any], progress: Progress) -> Any:
    commands.refuse_others(options, _SUPPORTED, Settings, RunOptions, ReadOptions)
    how, chosen = RunOptions(**given(RunOptions, options)), given(Settings, options)
    tagger, checkpoints = started(
        how, partial(_new_or_further, how, chosen), partial(_carried_over, chosen=chosen, free=("epochs",))
    )
    if tagger._settings()[0].n_iter_no_change and how.dev is None and not tagger._chain:
        raise InputError("n_iter_no_change stops when the dev score does. Name the dev file with --dev.")
    known, dev = set(tagger._chain.tags if tagger._chain else ()), None
    with TemporaryFile() as spool:
        corpus = Corpus(_training_pages(tagger, data, options), spool, None if how.resume else tagger)
        if len(corpus.tags | known) < 2:
            raise InputError(f"Every token has the tag {listed(corpus.tags)}. Training needs two.")
        log.info("Read %s.", corpus)
        if known and (new := sorted(corpus.tags - known)):
            if len(new) == len(corpus.tags) > 1:
                raise InputError(f"The old tagger knows none of the tags {listed(new, 3)}. Check --target.")
            log.warning("New tags: %s.", listed(new))
        if how.dev is not None:
            dev = Corpus(commands.tagged_pages(tagger, how.dev, options), spool, None)
            commands.check_tags(tagger, sorted(dev.tags))
        run = TaggerRun(tagger, corpus, dev, Position())
        if how.resume:
            run.resume(str(how.model))
        if checkpoints is None:
            list(run.epochs(progress))
            return run.snapshot(finished=True)
        with checkpoints.on_interrupt(run.snapshot):
            for _ in run.epochs(progress):
                checkpoints.save_if_due(run.snapshot)
        checkpoints.save_finished(finished := run.snapshot(finished=True))
        return finished


def _new_or_further(how: RunOptions, chosen: dict[str, Any]) -> TaggerModel:
    if how.from_ is None:
        new, params = Settings(**chosen), dict(chosen.get("params", {}))
        cost = params.pop("cost", None)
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
    kept = commands.settings_of(tagger)
    for option, value in chosen.items():
        if option not in (*free, "params") and value != kept[option]:
            raise conflict(flag_of(Settings, option), value, kept[option], name)
    for option, value in chosen.get("params", {}).items():
        if value != kept["params"].get(option):
            raise conflict(f"--param {option}", value, kept["params"].get(option), name)
    new = Settings(**(kept | chosen))
    tagger.max_iter, tagger.random_state, tagger.shuffle = new.epochs, new.seed, new.shuffle
    return tagger


def _training_pages(tagger: TaggerModel, data: Any, options: dict[str, Any]) -> Iterator[Page]:
    """A new tagger takes its layout from the first file."""
    target, drop = options.get("target"), ReadOptions(drop=options.get("drop", ())).drop
    for head in commands.heads_of(data, options):
        if tagger._chain is None:
            tagger._layout = layout = head.to_learn(target, drop)
            tagger._chain = ChainLearner(tables_for(tagger._settings()[0]), len(layout.inputs))
            roles = (f"{name}: {role}" for name, role in layout.roles().items() if role != "not used")
            log.info("Reading the columns %s.", ", ".join(roles))
        learnt = head.to_learn(target, drop) if drop else tagger._layout
        yield from pages(head.file, head.to_score(learnt, commands.n_columns(tagger), target))


class Corpus:
    """Files are read once, and wait as blocks in `spool`, so a pipe too allows many epochs in any order."""

    def __init__(self, source: Iterable[Page], spool: IO[bytes], pupil: TaggerModel | None) -> None:
        """Any `pupil` is told of the tags."""
        self._spool, self._offsets, self._held = spool, list[int](), dict[int, tuple[Features, Column]]()
        self.sentences, self.tokens, self.tags, digest = 0, 0, set[str](), hashlib.sha256()
        waiting: list[tuple[Sentences, Column]] = []
        for page in source:
            digest.update(f"{page.layout.target} {list(page.layout.inputs)}".encode() + page.chunk.text)
            if len(page.tokens) + sum(len(tags.codes) for _, tags in waiting) > BLOCK_TOKENS:
                self._store(waiting)
            if len(page.tokens):
                waiting.append((page.sentences(), tags := page.tags()))
                self.tags.update(tags.values)
                if pupil:
                    pupil._fitted().admit(tags, page.bounds)
            self.sentences += len(page.bounds) - 1
            self.tokens += len(page.tokens)
        if not self.tokens:
            raise InputError("There are no tokens in the files.")
        self._store(waiting)
        self.fingerprint = digest.hexdigest()

    def _store(self, waiting: list[tuple[Sentences, Column]]) -> None:
        if waiting:
            sentences, tags = zip(*waiting, strict=True)
            with in_temporary_folder():
                self._offsets.append(self._spool.seek(0, os.SEEK_END))
                pickle.dump((Sentences.joined(sentences), Column.joined(tags)), self._spool)
                self._spool.flush()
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


@dataclass
class Position:
    """The epochs that this run has finished, then its way into the next."""

    epoch: int = 0
    block: int = 0
    row: int = 0  # of that block's sentences, in their shuffled order
    sentences: int = 0
    updates: int = 0


@dataclass
class TaggerRun:
    tagger: TaggerModel
    corpus: Corpus
    dev: Corpus | None
    position: Position

    def __post_init__(self) -> None:
        self._chain, (self._params, self._cost) = self.tagger._fitted(), self.tagger._settings()
        self._stopping = EarlyStopping[TaggerModel](self._params.n_iter_no_change)
        self._inputs = {"fingerprint": self.corpus.fingerprint, "dev": self.dev and self.dev.fingerprint}
        self._lesson: Lesson | None = None

    def resume(self, name: str) -> None:
        record = self.tagger.training
        if not record:
            raise InputError(f"{name} was not made by train, so it cannot be resumed. Give it to --from.")
        if record["fingerprint"] != self.corpus.fingerprint:
            raise InputError(f"This is not the input that {name} was training on. Go on with --from.")
        if record["dev"] != self._inputs["dev"]:
            raise InputError("The run began with other --dev files. Resume it with the same.")
        self.position = position = Position(**record["position"])
        if self.tagger.max_iter < position.epoch + bool(position.sentences):
            raise InputError(f"{name} is already past --epochs {self.tagger.max_iter}.")
        log.info("Resuming %s after %d of %d epochs.", name, position.epoch, self.tagger.max_iter)
        if self.dev and position.epoch:  # If it is to stop early, it was saved at its best epoch.
            self._keep_if_best()

    def snapshot(self, *, finished: bool = False) -> TaggerModel:
        """The tagger with all that `--resume` needs. With early stopping it is the best epoch's."""
        tagger = self._stopping.best or self._recorded()
        tagger.training["finished"] = finished
        return tagger

    def _recorded(self) -> TaggerModel:
        self.tagger.training = self._inputs | {"position": asdict(self.position)}
        return self.tagger

    def epochs(self, progress: Progress) -> Iterator[None]:
        """Train, pausing wherever the run may be saved."""
        while (now := self.position).epoch < self.tagger.max_iter and not self._stopping.stalled:
            stage = f"Epoch {now.epoch + 1}/{self.tagger.max_iter}"
            for number in self._order(len(self.corpus), 0)[now.block :].tolist():
                for _ in self._learn(number):
                    progress(stage, now.sentences, self.corpus.sentences, f"{now.updates:,} updates")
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
        order = self._order(len(lesson.features), number)
        while now.row < len(order):
            with interrupts_deferred():
                done, updates = chain.learn_some(self._params, self._cost, lesson, order[now.row :])
                now.row, now.sentences = now.row + done, now.sentences + done
                now.updates += updates
            yield

    def _end_epoch(self, stage: str) -> None:
        now, dev = self.position, self.tagger._scores(self.dev) if self.dev else {}
        figures = [f"updated on {now.updates:,} of {now.sentences:,} sentences"]
        figures += [
            f"dev {name} {score:.4f}" for name in ("accuracy", "F1") if (score := dev.get(name.lower()))
        ]
        log.info("%s: %s", stage, ", ".join(figures))
        with interrupts_deferred():
            self._chain.end_epoch(now.updates, dev)
            self.position = Position(epoch=now.epoch + 1)
            if dev:
                self._keep_if_best()

    def _keep_if_best(self) -> None:
        accuracy, f1 = (self._chain.history[name][-1] for name in ("val_accuracy", "val_f1"))
        self._stopping.record(accuracy if f1 is None else f1, lambda: copy.copy(self._recorded()))
