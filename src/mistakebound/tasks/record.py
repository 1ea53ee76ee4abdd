"""What a model keeps of the run that made it: enough to resume that run, and to say how it went."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from mistakebound.options import as_list
from mistakebound.tasks.options import Settings


@dataclass
class Position:
    """The epochs that a run has finished, then its way into the next."""

    epoch: int = 0
    block: int = 0
    row: int = 0  # of that block, in its shuffled order
    size: int = 0  # bytes of input in the finished blocks
    examples: int = 0
    mistakes: int = 0
    bad_rows: int = 0  # that were left out of the finished blocks

    def __str__(self) -> str:
        return f"{self.examples:,} rows, mistake rate {self.mistakes / max(self.examples, 1):.2%}"


@dataclass(frozen=True, kw_only=True)
class Choice:
    """What the search chose, and how it did on `rows` that it had not learnt from."""

    settings: dict[str, Any]  # with the user's own
    reading: dict[str, Any] = field(default_factory=dict)  # besides the user's own
    metric: str
    metric_title: str
    rows: int = 0  # none if the input was too small to search
    held_out: str = "held-out"  # which rows they were, as in "200 held-out rows"
    time: str | None = None  # the column by which they were the newest
    score: float | None = None
    baseline: float | None = None
    remarks: list[str] = field(default_factory=list)
    trials: list[dict[str, Any]] = field(default_factory=list)  # each with its `options` and `score`
    calibration: dict[str, Any] | None = None  # as in a model file
    threshold: float | None = None

    def added_to(self, reading: dict[str, Any]) -> dict[str, Any]:
        """The user's options of reading, with the chosen ones."""
        both = {
            "kinds": reading.get("kinds", {}) | self.reading.get("kinds", {}),
            "drop": [*as_list(reading.get("drop", [])), *self.reading.get("drop", [])],
        }
        return reading | {name: both[name] for name in self.reading}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        if "sigmoid" not in saved:
            return cls(**saved)
        # Format 2 had one sigmoid for all classes.
        names = ("settings", "reading", "metric", "rows", "score", "baseline", "threshold")
        title = f"F1 of {saved['f1_class']}" if saved["f1_class"] else saved["metric"]
        calibration = saved["sigmoid"] and {"a": saved["sigmoid"][:1], "b": saved["sigmoid"][1:]}
        return cls(**{name: saved[name] for name in names}, metric_title=title, calibration=calibration)


@dataclass(frozen=True, kw_only=True)
class Record:
    settings: Settings
    reading: dict[str, Any] = field(default_factory=dict)  # the arguments of ReadOptions
    position: Position | None = None  # None unless `train` made the model
    fingerprint: str | None = None  # of the input; a pipe has none
    dev_fingerprint: str | None = None
    inherited: bool = False  # whether the run began with another model
    is_spooled: bool = False  # whether it read the input through a temporary file
    finished: bool = True
    shards: int | None = None  # of a run on a cluster
    choice: Choice | None = None
    learner_was_chosen: bool = False  # and not named. It then adapts when it learns live.
    importance: dict[str, float] | None = None  # each column's share, the largest first
    telltales: list[str] = field(default_factory=list)  # the columns that alone give the target away
    has_format_1_blocks: bool = False  # That format cut Parquet elsewhere, which `position` relies on.

    def to_json(self) -> dict[str, Any]:
        saved = asdict(self)
        saved["auto"] = saved.pop("choice")
        return saved

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self | None:
        if "settings" not in saved:
            return None
        parts: dict[str, Any] = dict(saved, settings=Settings(**saved["settings"]))
        if position := saved.get("position"):
            parts["position"] = Position(**position)
            parts.setdefault("has_format_1_blocks", "bad_rows" not in position)
        if choice := parts.pop("auto", None):
            parts["choice"] = Choice.from_json(choice)
            parts.setdefault("learner_was_chosen", True)
        return cls(**parts)
