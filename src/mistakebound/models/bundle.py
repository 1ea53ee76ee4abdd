"""What a model consists of. The commands work on this, whichever kind of model they were given."""

import logging
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mistakebound.data.labels import Classes
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.source import Source, open_source
from mistakebound.errors import InputError
from mistakebound.features.encoding import Encoding
from mistakebound.learners.epochs import winners
from mistakebound.models.calibration import Calibration

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Bundle:
    estimator: Any  # its i-th class is `classes.names[i]`
    encoding: Encoding
    classes: Classes
    schema: Schema = field(default_factory=Schema)
    calibration: Calibration | None = None
    threshold: float | None = None
    training: dict[str, Any] = field(default_factory=dict)  # the trainer's own JSON, kept as it is
    _warned_of: set[str] = field(default_factory=set, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.threshold is not None:
            check_threshold(self.threshold, len(self.classes), calibrated=self.calibration is not None)

    def open(self, data: Any, options: ReadOptions | None = None, *, labelled: bool = True) -> Source:
        """`data`, read as the training input was."""
        return open_source(data, options or ReadOptions(), schema=self.schema, labelled=labelled)

    def scores(self, rows: Any) -> np.ndarray:
        """The estimator's scores for a block's rows."""
        if rows.shape[0] == 0:
            return np.empty((0, len(self.classes)) if len(self.classes) > 2 else 0)
        if self.encoding.kinds:
            for column, sign in self.encoding.misfits(rows):
                if column not in self._warned_of:
                    self._warned_of.add(column)
                    log.warning("Column %r has %s. Unseen categories count for nothing.", column, sign)
        return self.estimator.decision_function(self.encoding.transform(rows))

    def codes(self, scores: np.ndarray) -> np.ndarray:
        """The position of each row's predicted class."""
        if self.threshold is not None:
            return (self.probabilities(scores)[:, 1] >= self.threshold).astype(np.intp)
        return winners(scores if scores.ndim == 2 else scores[:, None], len(self.classes))

    def labels(self, scores: np.ndarray) -> np.ndarray:
        return self.classes.decode(self.codes(scores))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return self.require_calibration().probabilities(scores)

    def require_calibration(self) -> Calibration:
        if self.calibration is None:
            raise InputError("This model gives scores, not probabilities. Train it with --calibrate.")
        return self.calibration


def check_threshold(threshold: float, n_classes: int = 2, *, calibrated: bool = True) -> None:
    if not 0 < threshold < 1:
        raise InputError(f"--threshold is a probability, above 0 and below 1, not {threshold}.")
    if not calibrated:
        raise InputError("--threshold applies to probabilities. Add --calibrate.")
    if n_classes != 2:
        raise InputError(f"--threshold needs two classes, not {n_classes:,}. Choose a side with --positive.")
