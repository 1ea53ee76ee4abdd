"""`TaggerParts`: a trained tagger as the run, the model file and the commands see it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, Self

from mistakebound.data.options import ReadOptions
from mistakebound.errors import InputError, listed
from mistakebound.keywords import notices
from mistakebound.learners.state import Arrays
from mistakebound.progress import Progress
from mistakebound.tasks.options import PredictOptions, Settings
from mistakebound.tasks.record import Record
from mistakebound.tasks.structured import Options, StructuredModel
from mistakebound.tasks.tag.chain import ChainLearner
from mistakebound.tasks.tag.features import Features, built_in_features, labelled
from mistakebound.tasks.tag.files import FORMATS, files_of
from mistakebound.tasks.tag.layout import Layout, Page
from mistakebound.tasks.tag.sentences import Column
from mistakebound.tasks.tag.settings import TaggerSettings, as_keywords, as_options
from mistakebound.tasks.tag.spans import Tally
from mistakebound.tasks.tag.task import Tagging
from mistakebound.words import counted

log = notices(__name__)


@dataclass(eq=False)
class TaggerParts(StructuredModel):
    """It takes no lock: its `TaggerModel` does."""

    settings: TaggerSettings
    chain: ChainLearner
    layout: Layout | None = None  # of the files that it last learnt from
    record: Record | None = None
    is_estimator: bool = False  # whether `load` gives a `Tagger`

    task = Tagging

    @property
    def n_columns(self) -> int:
        """That it reads of each token in a file."""
        if not self.chain.n_columns:
            raise InputError("This tagger learnt from dicts of features, so it works in Python only.")
        return self.chain.n_columns

    def tagged_pages(self, data: Any, reading: Options) -> Iterator[Page]:
        """Of files that hold the true tags."""
        for file in files_of(data, reading):
            yield from file.pages(file.to_score(self.layout, self.n_columns, reading.get("target")))

    def scores(self, batches: Iterable[tuple[Features, Column]]) -> dict[str, Any]:
        tally = Tally()
        for features, truth in batches:
            tally.add(truth, self.chain.predict(features), features.tokens.bounds)
        return tally.scores()

    def check_test_tags(self, tags: Iterable[Any]) -> None:
        given = set(map(str, tags))
        unseen = sorted(given - set(map(str, self.chain.tags)))
        if len(unseen) == len(given):
            raise InputError(f"The tagger knows none of the tags {listed(unseen, 3)}. Check --target.")
        if unseen:
            log.warning("The tagger never saw %s, so those tokens count as wrong.", listed(unseen))

    def predicted_text(self, data: Any, options: Options) -> Iterator[bytes]:
        """The input, with the tags filled in."""
        Tagging.refuse_others(options, ("format", "encoding"), ReadOptions, PredictOptions)
        for file in files_of(data, options, (*FORMATS, "text")):
            for page in file.pages(file.to_tag(self.layout, self.n_columns, self.chain.tags)):
                yield page.with_tags(self.chain.predict(built_in_features(page.sentences())))

    def evaluation(
        self, data: Any, y: Any, threshold: float | None, progress: Progress, reading: Options
    ) -> dict[str, Any]:
        def batches() -> Iterator[tuple[Features, Column]]:
            done = 0
            for page in self.tagged_pages(data, reading):
                yield built_in_features(page.sentences()), page.tags()
                progress("Evaluating", done := done + len(page.content), None)

        supported = ("target", "format", "encoding") if y is None else ()
        Tagging.refuse_others({**reading, "threshold": threshold}, supported, ReadOptions, Settings)
        result = self.scores(batches() if y is None else [labelled(data, y)])
        self.check_test_tags(tag for tag, each in result["tags"].items() if each["support"])
        return {"task": Tagging.name} | result

    def inspection(self, top: int) -> dict[str, Any]:
        chain, settings = self.chain, as_options(self.settings)
        params = {name: "inf" if value == math.inf else value for name, value in settings["params"].items()}
        tags = list(map(str, chain.tags))
        return {
            "task": Tagging.name,
            "settings": settings | {"params": params},
            "finished": self.is_finished,
            "classes": tags,
            "features": chain.index.size,
            "columns": self.layout.roles() if self.layout else {},
            "history": {name: list(values) for name, values in chain.history.items()},
            "strongest": {
                tag: [{"feature": name, "weight": weight} for name, weight in features]
                for tag, features in zip(tags, chain.strongest(top), strict=True)
            },
        }

    def make_up(self) -> str:
        chain = self.chain
        sizes = counted(len(chain.tags), "tag"), counted(chain.index.size, "feature")
        return ", ".join([f"{self.settings.learner} tagger", *sizes, counted(chain.epochs, "epoch")])

    def to_file(self) -> tuple[dict[str, Any], Arrays]:
        chain, arrays = self.chain.to_file()
        return {
            "settings": as_keywords(self.settings) | {"random_state": as_options(self.settings)["seed"]},
            "is_estimator": self.is_estimator,
            "layout": self.layout and asdict(self.layout),
            "training": self.record.to_json() if self.record else {},
            "chain": chain,
        }, arrays

    @classmethod
    def from_file(cls, saved: dict[str, Any], arrays: Arrays) -> Self:
        return cls(
            TaggerSettings(**saved["settings"]),
            ChainLearner.from_file(saved["chain"], arrays),
            saved["layout"] and Layout(**saved["layout"]),
            Record.from_json(saved["training"]),
            saved["is_estimator"],
        )
