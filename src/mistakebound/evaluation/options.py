"""What `predict` writes besides the label."""

from dataclasses import dataclass

from mistakebound.errors import InputError
from mistakebound.options import Flag, option


@dataclass(frozen=True, kw_only=True)
class PredictOptions:
    top: int | None = option(
        None, Flag("--top", "K", "Give the K best labels, the best first.", int, limits=(1, None))
    )
    min_proba: float | None = option(
        None, Flag("--min-proba", "P", "Leave a label empty if its probability is below P.", float)
    )
    scores: bool = option(False, Flag("--scores", None, "Add the scores after the label.", bool))
    proba: bool = option(False, Flag("--proba", None, "Add the probabilities. Needs --calibrate.", bool))
    explain: bool = option(
        False, Flag("--explain", None, "Add the columns and words that weighed most.", bool)
    )

    def __post_init__(self) -> None:
        if self.min_proba is not None and not 0 <= self.min_proba <= 1:
            raise InputError(f"--min-proba is a probability from 0 to 1, not {self.min_proba}.")
