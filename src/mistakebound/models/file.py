"""A model's parts to and from a file. docs/reference/model-files.md describes the format."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from mistakebound.data.labels import Classes
from mistakebound.data.options import Schema
from mistakebound.errors import InputError
from mistakebound.features.encoding import export_encoding, import_encoding
from mistakebound.keywords import notices
from mistakebound.learners.learner import Learner, saved_parameters
from mistakebound.learners.parameters import RegressorParameters
from mistakebound.learners.state import Arrays
from mistakebound.models.atomic import StrPath
from mistakebound.models.container import peek_description, read_container, write_container
from mistakebound.models.predictor import Bare, Challenger, Contest, LiveRecord, Predictor
from mistakebound.sharing import reading
from mistakebound.tasks.record import Record
from mistakebound.tasks.registry import STRUCTURED_TASKS, TASKS
from mistakebound.tasks.structured import StructuredModel, StructuredTask
from mistakebound.tasks.task import Task

Trained: TypeAlias = Predictor | StructuredModel


def write(parts: Trained | Bare, path: StrPath) -> None:
    if isinstance(parts, Predictor):
        write_container(path, *_predictor_to_file(parts))
    elif isinstance(parts, Bare):
        write_container(path, *_bare_to_file(parts))
    else:
        description, arrays = parts.to_file()
        write_container(path, {parts.task.noun: description}, arrays)


@contextmanager
def opened_any(model: Any, *, warn: bool = True) -> Iterator[Trained]:
    """A Model, an estimator, a tagger or a file that holds one, which no thread changes meanwhile."""
    is_path = isinstance(model, str | os.PathLike)
    with nullcontext(restored(*read_container(model), model)) if is_path else held(model) as parts:
        whole = parts.as_predictor() if isinstance(parts, Bare) else parts
        if is_path and warn and not whole.is_finished:
            notices(__name__).warning("%s is a checkpoint: its training has not finished.", model)
        yield whole


@contextmanager
def opened(model: Any, *, warn: bool = True) -> Iterator[Predictor]:
    """The same, for work that needs a model of rows."""
    with opened_any(model, warn=warn) as found:
        if not isinstance(found, Predictor):
            raise InputError(
                f"That model is a {found.task.noun}, which only train, predict, evaluate and inspect support."
            )
        yield found


def structured_task_of(model: Any) -> type[StructuredTask] | None:
    """That of a model or its file, if it has one. A file's weights are not read."""
    if isinstance(model, str | os.PathLike):
        return _structured_task_in(peek_description(model)) if Path(model).is_file() else None
    with held(model) as parts:
        return parts.task if isinstance(parts, StructuredModel) else None


def _structured_task_in(description: dict[str, Any]) -> type[StructuredTask] | None:
    return next((task for task in STRUCTURED_TASKS if task.noun in description), None)


@contextmanager
def held(model: Any) -> Iterator[Trained | Bare]:
    """The parts of a Model, an estimator or a tagger, which no thread changes meanwhile."""
    if not hasattr(model, "_parts"):
        raise TypeError(f"Expected a Model or one of mistakebound's estimators, not {type(model).__name__}.")
    with reading(model):
        yield model._parts()


def _bare_to_file(bare: Bare) -> tuple[dict[str, Any], Arrays]:
    learner, weights = bare.learner.to_file(bare.params)
    learner |= {"feature_names": bare.feature_names, "classes_declared": bare.declared}
    if bare.classes is not None:
        labels = bare.classes.decode(slice(None))
        if labels.dtype.kind not in "biufUO":
            raise InputError(f"Only labels that are text or numbers can be saved, not {labels.dtype}.")
        learner |= {"classes": labels.tolist(), "classes_dtype": labels.dtype.str}
    return {"estimator": learner}, _prefixed("estimator.", weights)


def _predictor_to_file(model: Predictor) -> tuple[dict[str, Any], Arrays]:
    (learner, weights), (encoding, scales) = model.learner.to_file(), export_encoding(model.encoding)
    parts: dict[str, Any] = {
        **model.task.to_json(),
        "schema": model.schema.to_json(),
        "calibration": _calibration_of(model.task),
        "threshold": model.task.threshold,
        "training": model.record.to_json() if model.record else {},
        "encoding": encoding,
    }
    arrays = _prefixed("estimator.", weights) | _prefixed("encoding.", scales)
    for number, challenger in enumerate(model.challengers):
        saved, weights = challenger.learner.to_file()
        parts.setdefault("rivals", []).append(
            {"learner": saved, "calibration": _calibration_of(challenger.task)}
        )
        arrays |= _prefixed(f"rival{number}.", weights)
    if contest := model.contest:
        parts["contest"] = {name: np.asarray(value).tolist() for name, value in vars(contest).items()}
    if model.live.rows or model.live.recipe:
        parts["live"] = asdict(model.live)
    return {"estimator": learner, "model": parts}, arrays


def _calibration_of(task: Task) -> dict[str, Any] | None:
    return None if task.calibration is None else task.calibration.to_json()


def restored(description: dict[str, Any], arrays: Arrays, path: StrPath) -> Trained | Bare:
    try:
        if task := _structured_task_in(description):
            return task.restored(description[task.noun], arrays)
        saved = description["estimator"]
        if "model" in description:
            return _restored_predictor(saved, description["model"], arrays)
        learner = Learner.from_file(saved, _under("estimator.", arrays))
        is_regressor = isinstance(learner.params, RegressorParameters)
        classes = None if is_regressor else Classes(saved["classes"], np.dtype(saved["classes_dtype"]))
        return Bare(
            learner, saved_parameters(saved), classes, saved["classes_declared"], saved["feature_names"]
        )
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{path} holds no model that this release can read ({cause}).") from error


def _restored_predictor(saved: dict[str, Any], parts: dict[str, Any], arrays: Arrays) -> Predictor:
    schema = Schema.from_json(parts["schema"])
    encoding = import_encoding(parts["encoding"], _under("encoding.", arrays))
    task = TASKS[schema.task].from_json(parts)
    learner = task.learner_type.from_file(saved, _under("estimator.", arrays))
    challengers = [
        Challenger(
            task.learner_type.from_file(each["learner"], _under(f"rival{k}.", arrays)),
            task.with_calibration(each["calibration"]),
        )
        for k, each in enumerate(parts.get("rivals", ()))
    ]
    for each in (learner, *(challenger.learner for challenger in challengers)):
        if (each.n_features, each.n_classes) != (encoding.n_features, task.n_outputs):
            raise ValueError("the learner does not fit the encoding and classes")
    task = task.with_calibration(parts["calibration"]).with_threshold(parts["threshold"])
    record, live = Record.from_json(parts["training"]), LiveRecord(**parts.get("live", {}))
    return Predictor(learner, encoding, task, schema, record, challengers, _restored_contest(parts), live)


def _restored_contest(parts: dict[str, Any]) -> Contest | None:
    if not (rivals := parts.get("rivals")):
        return None
    if "contest" not in parts:  # Format 2
        losses = np.array([0, *(each["behind"] for each in rivals)], float)
        return Contest(0, losses, np.zeros_like(losses), 0.998)
    saved = parts["contest"]
    losses, handicaps = np.array([saved["losses"], saved["handicaps"]], float).reshape(2, len(rivals) + 1)
    return Contest(range(len(losses)).index(saved["leader"]), losses, handicaps, float(saved["kept"]))


def _prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
