"""What the one `Run` asks of a model in training, whether it learns from rows or from sentences."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Generic, TypeVar

from mistakebound.progress import Progress
from mistakebound.tasks.options import Settings
from mistakebound.tasks.record import Position, Record

M = TypeVar("M")


class Course(ABC, Generic[M]):
    """A model, the examples that it is to learn, and how far it has come. The model learns in place."""

    model: M
    record: Record  # but for the position, which changes at every step
    position: Position

    @property
    def settings(self) -> Settings:
        return self.record.settings

    @property
    def stage(self) -> str:
        return f"Epoch {self.position.epoch + 1}/{self.settings.epochs}"

    @property
    @abstractmethod
    def patience(self) -> float | None:
        """The learner's `n_iter_no_change`."""

    @abstractmethod
    def open_dev(self, dev: Any) -> str | None:
        """Take examples to score after each epoch, and give their fingerprint."""

    @abstractmethod
    def learn_epoch(self, progress: Progress) -> Iterator[None]:
        """Learn the rest of the epoch, pausing wherever the run may be saved."""

    @abstractmethod
    def review_epoch(self) -> Any:
        """Say how the epoch went, and give any scores of the dev examples. Ctrl-C may cut this short."""

    @abstractmethod
    def end_epoch(self, dev_scores: Any) -> None:
        """Add the epoch to the model's history."""

    @property
    @abstractmethod
    def dev_score(self) -> float | None:
        """That of the latest epoch, if the course has dev examples. Higher is better."""

    @abstractmethod
    def detached(self) -> M:
        """The model as it is now, which further learning leaves alone."""

    def concluded(self, model: M) -> M:
        """The model that the run is to keep, with whatever is fitted or found once the epochs are over."""
        return model


C = TypeVar("C", bound=Course)


class Start(ABC, Generic[C]):
    """The three ways to begin a course on some input. `name` is what messages call the older model."""

    model_type: ClassVar[type]  # that it can go on from
    noun: ClassVar[str]  # for such a model

    @abstractmethod
    def fresh(self) -> C: ...

    @abstractmethod
    def further(self, old: Any, name: str) -> C:
        """From the `old` model's mean weights or, with --keep-average, from its last weights and average."""

    @abstractmethod
    def resumed(self, saved: Any, name: str) -> C:
        """Where a run stopped. The `saved` model's record has a position and a fingerprint."""
