"""A run of training: the model so far, the rows that feed it, and how far it has come."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from mistakebound.models.bundle import Bundle
from mistakebound.training.feed import Feed
from mistakebound.training.settings import Settings


@dataclass
class Position:
    """The epochs that this run has finished, then its way into the next."""

    epoch: int = 0
    block: int = 0
    row: int = 0  # of that block, in its shuffled order
    size: int = 0  # bytes of input in the finished blocks
    examples: int = 0
    mistakes: int = 0


@dataclass
class Run:
    bundle: Bundle  # its estimator learns in place; its encoding and classes are replaced as they grow
    feed: Feed
    settings: Settings
    reading: dict[str, Any]  # the arguments of ReadOptions
    fingerprint: str | None  # of the input; a pipe has none
    position: Position = field(default_factory=Position)
    inherited: bool = False  # whether the run began with another model
    old: Bundle | None = None  # that model as it was, until it has been scored on the new rows
    dev: Feed | None = None
    dev_fingerprint: str | None = None
    best: "Run | None" = None  # with early stopping, the run as it was after its best epoch
    last_mistake_rate: float = 0.0
    stalled: bool = False
    shards: int | None = None  # of a run on a cluster

    @property
    def epochs_left(self) -> int:
        return 0 if self.stalled else self.settings.epochs - self.position.epoch

    def snapshot(self, *, finished: bool = False) -> Bundle:
        """The model, with all that `--resume` needs. It shares the run's estimator."""
        if self.best:  # Resuming from there repeats the later epochs exactly.
            return self.best.snapshot(finished=finished)
        record = {
            "settings": asdict(self.settings),
            "reading": {name: value for name, value in self.reading.items() if name != "labels"},
            "fingerprint": self.fingerprint,
            "dev_fingerprint": self.dev_fingerprint,
            "position": asdict(self.position),
            "inherited": self.inherited,
            "finished": finished,
        }
        return replace(self.bundle, training=record | ({"shards": self.shards} if self.shards else {}))
