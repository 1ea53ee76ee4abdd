"""A tagger in training: how it begins, and how it learns an epoch from blocks of sentences."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from mistakebound.data.options import ReadOptions
from mistakebound.engine.shuffle import shuffled
from mistakebound.errors import InputError, listed
from mistakebound.interrupts import interrupts_deferred
from mistakebound.keywords import notices
from mistakebound.learners.learner import seed_of
from mistakebound.options import given
from mistakebound.progress import Progress
from mistakebound.tasks.course import Course, Start
from mistakebound.tasks.options import Settings, check_same_settings
from mistakebound.tasks.record import Position, Record
from mistakebound.tasks.structured import Options
from mistakebound.tasks.tag.chain import ChainLearner, Lesson
from mistakebound.tasks.tag.corpus import Corpus
from mistakebound.tasks.tag.files import files_of
from mistakebound.tasks.tag.layout import Layout, Page, TaggedFile
from mistakebound.tasks.tag.parts import TaggerParts
from mistakebound.tasks.tag.settings import TaggerSettings, as_options, checked, from_options

log = notices(__name__)


class TaggerCourse(Course[TaggerParts]):
    """In its position, the examples are sentences, and the mistakes those that called for an update."""

    def __init__(self, model: TaggerParts, corpus: Corpus, reading: Options) -> None:
        self.model, self.position = model, Position()
        self.record = Record(settings=Settings(**as_options(model.settings)), fingerprint=corpus.fingerprint)
        self._corpus, self._reading = corpus, reading
        self._params, self._cost = checked(model.settings)
        self._dev: Corpus | None = None
        self._lesson: Lesson | None = None  # of a corpus that is one block

    @property
    def patience(self) -> float | None:
        return self._params.n_iter_no_change

    def open_dev(self, dev: Any) -> str:
        self._dev = Corpus(self.model.tagged_pages(dev, self._reading))
        self.model.check_test_tags(self._dev.tags)
        return self._dev.fingerprint

    def learn_epoch(self, progress: Progress) -> Iterator[None]:
        now = self.position
        for number in self._order(len(self._corpus), 0)[now.block :].tolist():
            for _ in self._learn(number):
                progress(self.stage, now.examples, self._corpus.sentences, f"{now.mistakes:,} updates")
                yield
            now.block, now.row = now.block + 1, 0

    def _order(self, count: int, number: int) -> np.ndarray:
        rows, seed = np.arange(count), seed_of(self._params) + (number << 32)
        return shuffled(rows, seed, self.model.chain.epochs) if self.settings.shuffle else rows

    def _learn(self, number: int) -> Iterator[None]:
        learner, now = self.model.chain, self.position
        lesson = self._lesson or learner.lesson(*self._corpus[number])
        self._lesson = lesson if len(self._corpus) == 1 else None
        order = self._order(lesson.n_sentences, number)
        while now.row < len(order):
            with interrupts_deferred():
                done, updates = learner.learn_some(self._params, self._cost, lesson, order[now.row :])
                now.row, now.examples = now.row + done, now.examples + done
                now.mistakes += updates
            yield

    def review_epoch(self) -> dict[str, Any]:
        now, dev = self.position, self.model.scores(self._dev) if self._dev else {}
        scores = {"accuracy": dev.get("accuracy"), "F1": dev.get("f1")}
        shown = "".join(f", dev {name} {score:.4f}" for name, score in scores.items() if score is not None)
        log.info("%s: updated on %s sentences%s", self.stage, f"{now.mistakes:,} of {now.examples:,}", shown)
        return dev

    def end_epoch(self, dev_scores: dict[str, Any]) -> None:
        self.model.chain.end_epoch(self.position.mistakes, dev_scores)

    @property
    def dev_score(self) -> float | None:
        accuracy, f1 = (self.model.chain.history[name][-1] for name in ("val_accuracy", "val_f1"))
        return accuracy if f1 is None else f1

    def detached(self) -> TaggerParts:
        return copy.deepcopy(self.model)


class TaggerStart(Start[TaggerCourse]):
    model_type, noun = TaggerParts, "tagger"

    def __init__(self, data: Any, options: Options) -> None:
        self._data, self._options, self._chosen = data, options, given(Settings, options)
        self._drop = ReadOptions(drop=options.get("drop", ())).drop

    def fresh(self) -> TaggerCourse:
        return self._course(from_options(Settings(**self._chosen)), None)

    def further(self, old: TaggerParts, name: str) -> TaggerCourse:
        settings = self._carried_over(old, name, free=("epochs", "seed", "shuffle"))
        if not self._options.get("keep_average"):
            old.chain.restart_average()
        course = self._course(settings, old)
        course.record = replace(course.record, inherited=True)
        return course

    def resumed(self, saved: TaggerParts, name: str) -> TaggerCourse:
        assert saved.record
        assert saved.record.position
        course = self._course(self._carried_over(saved, name, free=("epochs",)), saved, is_resumed=True)
        if course.record.fingerprint != saved.record.fingerprint:
            raise InputError(f"This is not the input that {name} was training on. Go on with --from.")
        course.record, course.position = (
            replace(saved.record, settings=course.settings),
            saved.record.position,
        )
        return course

    def _carried_over(self, old: TaggerParts, name: str, free: tuple[str, ...]) -> TaggerSettings:
        """The old settings, with those that are `free` to change as chosen. The others must agree."""
        check_same_settings(self._chosen, kept := as_options(old.settings), free, name)
        new = Settings(**(kept | self._chosen))
        return replace(old.settings, max_iter=new.epochs, random_state=new.seed, shuffle=new.shuffle)

    def _course(
        self, settings: TaggerSettings, old: TaggerParts | None, is_resumed: bool = False
    ) -> TaggerCourse:
        model, pages = self._model_and_pages(settings, old)
        known = set(model.chain.tags)
        corpus = Corpus(pages if is_resumed else _admitted(pages, model.chain))
        if len(corpus.tags | known) < 2:
            raise InputError(f"Every token has the tag {listed(corpus.tags)}. Training needs two.")
        log.info("Read %s.", corpus)
        if known and (new := sorted(corpus.tags - known)):
            if len(new) == len(corpus.tags) > 1 or corpus.tags == {"_"}:  # CoNLL's blank is no tag.
                raise InputError(f"The old tagger knows none of the tags {listed(new, 3)}. Check --target.")
            log.warning("New tags: %s.", listed(new))
        return TaggerCourse(model, corpus, self._options)

    def _model_and_pages(
        self, settings: TaggerSettings, old: TaggerParts | None
    ) -> tuple[TaggerParts, Iterator[Page]]:
        """The model remembers the first file's layout, so that `predict` fills in the column last learnt."""
        params, target = checked(settings)[0], self._options.get("target")
        files = files_of(self._data, self._options)
        first = next(files)
        if old is None:
            layout = first.to_learn(target, self._drop)
            model = TaggerParts(settings, ChainLearner.new(params, len(layout.inputs)), layout)
        else:
            old.chain.check_suits(params)
            model = TaggerParts(settings, old.chain, old.layout)

        def layout_of(file: TaggedFile) -> Layout:
            learnt = file.to_learn(target, self._drop) if self._drop else model.layout
            return file.to_score(learnt, model.n_columns, target)

        model.layout = layout_of(first)
        roles = (f"{name}: {role}" for name, role in model.layout.roles().items() if role != "not used")
        log.info("Reading the columns %s.", ", ".join(roles))
        files = chain(iter([first]), files)  # A spent iterator lets go of the first file's lines.
        return model, (page for file in files for page in file.pages(layout_of(file)))


def _admitted(pages: Iterator[Page], learner: ChainLearner) -> Iterator[Page]:
    """Each page's tags are admitted as it is read, so that too many are refused at once."""
    for page in pages:
        if page.bounds[-1]:
            learner.admit(page.tags(), page.bounds)
        yield page
