"""The forms in which `train`, `evaluate` and `inspect` take a model and its rows."""

import logging
import os
from collections.abc import Container, Iterable
from typing import Any

import numpy as np

from mistakebound.data.inputs import paths_in
from mistakebound.errors import InputError
from mistakebound.models.bundle import Bundle
from mistakebound.models.file import load
from mistakebound.models.model import bundle_of


def open_model(model: Any, *, warn: bool = True) -> Bundle:
    """The parts of a Model, an estimator, or a file that holds either."""
    if not isinstance(model, str | os.PathLike):
        return bundle_of(model)
    bundle = bundle_of(load(model))
    if warn and not is_finished(bundle):
        logging.getLogger(__name__).warning("%s is a checkpoint: its training has not finished.", model)
    return bundle


def is_finished(bundle: Bundle) -> bool:
    return bundle.training.get("finished", True)


def labelled(data: Any, y: Any, sample_weight: Any = None) -> Any:
    """What `open_source` takes."""
    if y is None and sample_weight is None:
        return data
    if isinstance(y, str):
        raise InputError(f"y takes a label for each row. To name the label column, give target={y!r}.")
    if paths := paths_in(data):
        if not isinstance(data, list) or y is None or len(y) != len(paths):
            raise InputError("A file holds its own labels and weights. Name them with target and weight.")
        data = np.array(data, object)  # With a label each, these are texts.
    return data, y, sample_weight


def check_keywords(function: str, given: Iterable[str], known: Container[str]) -> None:
    """Refuse what `**reading` has caught by mistake, in Python's own words."""
    for name in given:
        if name not in known:
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")
