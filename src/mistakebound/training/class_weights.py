"""Class weights as the user gives them, by label, and as an estimator takes them, by code."""

import logging
import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from mistakebound.data.labels import Classes
from mistakebound.errors import InputError, listed, quoted

log = logging.getLogger(__name__)
STRAY_ROWS = 2
RARE = 0.3  # of an even share: 15% of two classes, 3% of ten


def weights_by_code(class_weight: Any, classes: Classes) -> str | dict[int, float] | None:
    if not isinstance(class_weight, Mapping):
        if class_weight not in (None, "balanced"):
            raise InputError(f"--class-weight takes balanced or LABEL=WEIGHT, not {quoted(class_weight)}.")
        return class_weight
    for label, weight in class_weight.items():
        if classes.index(label) < 0:
            raise InputError(
                f"--class-weight names {quoted(label)}, but the labels are {listed(classes.names)}."
            )
        if not isinstance(weight, Real) or not 0 <= float(weight) < math.inf:
            raise InputError(f"--class-weight needs numbers of 0 or more, not {quoted(weight)}.")
    return {classes.index(label): float(weight) for label, weight in class_weight.items()}


def suggest_balancing(classes: Classes, counts: np.ndarray) -> None:
    shares = counts / counts.sum()
    if shares.min() >= RARE / len(classes):
        return
    rarest = quoted(classes.names[shares.argmin()])
    if counts.min() <= STRAY_ROWS:
        log.warning(
            "The label %s occurs only %s. Is it a slip?", rarest, "once" if counts.min() == 1 else "twice"
        )
    else:
        log.info(
            "Only %.2g%% of the rows are %s. To find more of them, at the cost of more false alarms, "
            "add --class-weight balanced.",
            100 * shares.min(),
            rarest,
        )
