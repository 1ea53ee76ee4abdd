"""The forms in which `train`, `evaluate` and `inspect` take a model and its rows."""

import logging
import os
from typing import Any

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
    if paths_in(data):
        raise InputError(
            "A file holds its own labels and weights. Name their columns with target and weight.\n"
            "If these are texts and not file names, give them as a column: {'text': texts}."
        )
    return data, y, sample_weight
