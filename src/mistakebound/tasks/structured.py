"""A task whose examples are no rows. It has its own model, and shares the run, the file and the commands."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from dataclasses import fields
from typing import Any, ClassVar

from mistakebound.errors import InputError
from mistakebound.learners.state import Arrays
from mistakebound.progress import Progress
from mistakebound.tasks.course import Start
from mistakebound.tasks.output import Shown
from mistakebound.tasks.record import Record
from mistakebound.tasks.task import AnyTask

Options = Mapping[str, Any]


class Commands(ABC):
    """What the commands ask of any trained model."""

    @abstractmethod
    def predicted_text(self, data: Any, options: Options) -> Iterator[bytes]:
        """What `predict` writes."""

    @abstractmethod
    def evaluation(
        self, data: Any, y: Any, threshold: float | None, progress: Progress, reading: Options
    ) -> dict[str, Any]:
        """What `evaluate --json` prints."""

    @abstractmethod
    def inspection(self, top: int) -> dict[str, Any]:
        """What `inspect --json` prints."""

    @abstractmethod
    def make_up(self) -> str:
        """Such as "arow, 2 classes, 1,024 features, 3 epochs"."""

    def findings(self) -> Iterator[Shown]:
        """The closing lines of `train`."""
        return iter(())


class StructuredModel(Commands):
    """What stands in place of a `Predictor`."""

    task: ClassVar[type["StructuredTask"]]
    record: Record | None

    @property
    def is_finished(self) -> bool:
        return self.record is None or self.record.finished

    @abstractmethod
    def to_file(self) -> tuple[dict[str, Any], Arrays]:
        """Its JSON, with the record as "training", and its arrays."""


class StructuredTask(AnyTask):
    noun: ClassVar[str]  # for its model, and the key of that model's JSON in a file
    train_options: ClassVar[Collection[str]]  # the keywords of `train` that it has a use for

    @staticmethod
    @abstractmethod
    def claims(data: Any, options: Options) -> bool:
        """Whether the input of `train` is for this task."""

    @staticmethod
    @abstractmethod
    def start(data: Any, options: Options) -> Start: ...

    @staticmethod
    @abstractmethod
    def restored(saved: dict[str, Any], arrays: Arrays) -> StructuredModel:
        """The inverse of `to_file`."""

    @classmethod
    def refuse_others(cls, given: Options, supported: Collection[str], *declared: Any) -> None:
        """Name any option that was `given` though it is not `supported`."""
        known = {field.name: field for each in declared for field in fields(each)}
        for name, value in given.items():
            if name in supported or value is None or (name in known and value is known[name].default):
                continue
            flag = known[name].metadata["flag"].names if name in known else name
            raise InputError(f"A {cls.noun} does not support {flag}.")
