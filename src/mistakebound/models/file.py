"""`save` and `load`. docs/model-files.md describes the format."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from mistakebound.data.labels import Classes
from mistakebound.data.options import Schema
from mistakebound.errors import InputError
from mistakebound.features.encoding import export_encoding, import_encoding
from mistakebound.learners.learner import Learner, saved_parameters
from mistakebound.learners.state import Arrays
from mistakebound.models.atomic import StrPath
from mistakebound.models.calibration import Calibration
from mistakebound.models.container import read_container, write_container
from mistakebound.models.model import Bare, Model
from mistakebound.models.pupils import Rival
from mistakebound.sharing import reading

if TYPE_CHECKING:
    from mistakebound.tagging.model import TaggerModel

Trained: TypeAlias = "Model | TaggerModel"


def save(model: Any, path: StrPath) -> None:
    """Write a fitted estimator, tagger or `Model` to one file, with all that training it further needs.

    The same model gives the same bytes. A crash while writing leaves any earlier file whole.

    >>> from tempfile import TemporaryDirectory
    >>> from mistakebound import Perceptron
    >>> model = Perceptron().fit([[0.0, 1.0], [1.0, 0.0]], ["no", "yes"])
    >>> with TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/example.model")
    ...     load(f"{folder}/example.model").predict([[3.0, 0.0]]).tolist()
    ['yes']
    """
    with _held(model) as parts:
        if isinstance(parts, Model | Bare):
            write_container(
                path, *(_model_to_file(parts) if isinstance(parts, Model) else _bare_to_file(parts))
            )
        else:
            description, arrays = parts._to_file()
            write_container(path, {"tagger": description}, arrays)


def load(path: StrPath) -> Any:
    """Read what `save` or `train` wrote: an estimator, a tagger or a `Model`. See `save` for an example.

    No code in the file is run. One that is truncated, altered or of a newer format raises a `ValueError`.
    """
    parts = _read(path, as_saved=True)
    return parts.as_estimator() if isinstance(parts, Bare) else parts


@contextmanager
def opened_any(model: Any, *, warn: bool = True) -> Iterator[Trained]:
    """A Model, an estimator, a tagger or a file that holds one, which no thread changes meanwhile."""
    is_path = isinstance(model, str | os.PathLike)
    with nullcontext(_read(model)) if is_path else _held(model) as parts:
        whole = parts.as_model() if isinstance(parts, Bare) else parts
        if is_path and warn and not whole.is_finished:
            logging.getLogger(__name__).warning("%s is a checkpoint: its training has not finished.", model)
        yield whole


@contextmanager
def opened(model: Any, *, warn: bool = True) -> Iterator[Model]:
    """The same, for work that is not done with taggers."""
    with opened_any(model, warn=warn) as found:
        if not isinstance(found, Model):
            raise InputError(
                "That model is a tagger, which only train, predict, evaluate and inspect support."
            )
        yield found


def is_tagger(model: Any) -> bool:
    """Of a file, only the first bytes are read."""
    if not isinstance(model, str | os.PathLike):
        return hasattr(model, "_chain")
    if not Path(model).is_file():
        return False
    with Path(model).open("rb") as file:
        return b'\\"tagger\\":{' in file.read(200)


@contextmanager
def _held(model: Any) -> Iterator["Trained | Bare"]:
    if not (isinstance(model, Model) or hasattr(model, "_bare") or hasattr(model, "_chain")):
        raise TypeError(f"Expected a Model or one of mistakebound's estimators, not {type(model).__name__}.")
    with reading(model):
        yield model._bare() if hasattr(model, "_bare") else model


def _bare_to_file(bare: Bare) -> tuple[dict[str, Any], Arrays]:
    labels = bare.classes.decode(slice(None))
    if labels.dtype.kind not in "biufUO":
        raise InputError(f"Only labels that are text or numbers can be saved, not {labels.dtype}.")
    learner, weights = bare.learner.to_file(bare.params)
    learner |= {
        "feature_names": bare.feature_names,
        "classes": labels.tolist(),
        "classes_dtype": labels.dtype.str,
        "classes_declared": bare.declared,
    }
    return {"estimator": learner}, _prefixed("estimator.", weights)


def _model_to_file(model: Model) -> tuple[dict[str, Any], Arrays]:
    (learner, weights), (encoding, scales) = model.learner.to_file(), export_encoding(model.encoding)
    parts: dict[str, Any] = {
        "classes": model.classes.names,
        "schema": model.schema.to_json(),
        "calibration": model.calibration.to_json() if model.calibration else None,
        "threshold": model.threshold,
        "training": model.training,
        "encoding": encoding,
    }
    arrays = _prefixed("estimator.", weights) | _prefixed("encoding.", scales)
    for number, rival in enumerate(model.rivals):
        saved, weights = rival.learner.to_file()
        calibration = rival.calibration and rival.calibration.to_json()
        parts.setdefault("rivals", []).append(
            {"learner": saved, "calibration": calibration, "behind": rival.behind}
        )
        arrays |= _prefixed(f"rival{number}.", weights)
    return {"estimator": learner, "model": parts}, arrays


def _read(path: StrPath, *, as_saved: bool = False) -> "Trained | Bare":
    description, arrays = read_container(path)
    try:
        if saved := description.get("tagger"):
            if as_saved and saved["is_estimator"]:
                return import_module("mistakebound.estimators.tagger").Tagger._from_file(saved, arrays)
            return import_module("mistakebound.tagging.model").TaggerModel._from_file(saved, arrays)
        saved = description["estimator"]
        learner = Learner.from_file(saved, _under("estimator.", arrays))
        if "model" not in description:
            classes = Classes(saved["classes"], np.dtype(saved["classes_dtype"]))
            return Bare(
                learner, saved_parameters(saved), classes, saved["classes_declared"], saved["feature_names"]
            )
        parts = description["model"]
        encoding = import_encoding(parts["encoding"], _under("encoding.", arrays))
        rivals = [
            Rival(
                Learner.from_file(each["learner"], _under(f"rival{k}.", arrays)),
                _calibration(each),
                each["behind"],
            )
            for k, each in enumerate(parts.get("rivals", ()))
        ]
        learners = learner, *(rival.learner for rival in rivals)
        if {(each.n_features, each.n_classes) for each in learners} != {
            (encoding.n_features, len(parts["classes"]))
        }:
            raise ValueError("the learner does not fit the encoding and classes")
        return Model.of(learner, encoding, Classes(parts["classes"]), Schema.from_json(parts["schema"])).but(
            calibration=_calibration(parts),
            rivals=rivals,
            threshold=parts["threshold"],
            training=parts["training"],
        )
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{path} holds no model that this release can read ({cause}).") from error


def _calibration(saved: dict[str, Any]) -> Calibration | None:
    return Calibration(**saved["calibration"]) if saved["calibration"] else None


def _prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
