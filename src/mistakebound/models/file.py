"""`save` and `load`. docs/model-files.md describes the format."""

from dataclasses import asdict
from typing import Any

import numpy as np

from mistakebound.data.labels import Classes
from mistakebound.data.options import Schema
from mistakebound.errors import InputError
from mistakebound.features.encoding import export_encoding, import_encoding
from mistakebound.learners.stepwise import export_state, import_state
from mistakebound.models.atomic import StrPath
from mistakebound.models.bundle import Bundle
from mistakebound.models.calibration import Calibration
from mistakebound.models.container import read_container, write_container
from mistakebound.models.model import Model, bundle_of


def save(model: Any, path: StrPath) -> None:
    """Write a fitted estimator or a `Model` to one file, with all that training it further needs.

    The same model gives the same bytes. A crash while writing leaves any earlier file whole.

    >>> from tempfile import TemporaryDirectory
    >>> from mistakebound import Perceptron
    >>> model = Perceptron().fit([[0.0, 1.0], [1.0, 0.0]], ["no", "yes"])
    >>> with TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/example.model")
    ...     load(f"{folder}/example.model").predict([[3.0, 0.0]]).tolist()
    ['yes']
    """
    bundle = bundle_of(model)
    estimator, weights = export_state(model.estimator if isinstance(model, Model) else model)
    description, arrays = {"estimator": estimator}, _prefixed("estimator.", weights)
    if isinstance(model, Model):
        encoding, scales = export_encoding(bundle.encoding)
        arrays |= _prefixed("encoding.", scales)
        description["model"] = {
            "classes": bundle.classes.names,
            "schema": bundle.schema.to_json(),
            "calibration": asdict(bundle.calibration) if bundle.calibration else None,
            "threshold": bundle.threshold,
            "training": bundle.training,
            "encoding": encoding,
        }
    write_container(path, description, arrays)


def load(path: StrPath) -> Any:
    """Read what `save` or `train` wrote: an estimator or a `Model`. See `save` for an example.

    No code in the file is run. One that is truncated, altered or of a newer format raises a `ValueError`.
    """
    description, arrays = read_container(path)
    try:
        estimator = import_state(description["estimator"], _under("estimator.", arrays))
        if "model" not in description:
            return estimator
        return Model(_bundle(estimator, description["model"], _under("encoding.", arrays)))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{path} holds no model that this release can read ({cause}).") from error


def _bundle(estimator: Any, state: dict[str, Any], arrays: dict[str, np.ndarray]) -> Bundle:
    return Bundle(
        estimator,
        import_encoding(state["encoding"], arrays),
        Classes(state["classes"]),
        Schema.from_json(state["schema"]),
        Calibration(**state["calibration"]) if state["calibration"] else None,
        state["threshold"],
        state["training"],
    )


def _prefixed(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {prefix + name: array for name, array in arrays.items()}


def _under(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
