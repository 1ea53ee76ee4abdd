"""A model that starts from nothing, and takes its task and columns from its first rows."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mistakebound.data.options import ReadOptions, Schema
from mistakebound.errors import InputError, quoted
from mistakebound.features.encoding import Encoding, unchanged
from mistakebound.features.running.block import Key, Running
from mistakebound.live.ensemble import KEPT_FROM_NOTHING, new_contest
from mistakebound.models.predictor import Challenger, LiveRecord, Predictor
from mistakebound.tasks.live import Entrant
from mistakebound.tasks.registry import TASKS, live_rules

DEFAULT_LEARNER = "pa"


def from_nothing(
    learner: str = DEFAULT_LEARNER,
    params: Mapping[str, Any] | None = None,
    kinds: Mapping[str, str] | None = None,
    auto: bool = False,
    task: str | None = None,
) -> Predictor:
    """A model with no column but `kinds`. With no `task`, it has the usual one until its first label."""
    if auto and (learner != DEFAULT_LEARNER or params):
        raise InputError("auto chooses the learner and its parameters. Leave them out, or leave it out.")
    if params and params.get("class_weight") is not None:
        raise InputError("A model from nothing has no classes to weigh yet. Give each row a weight instead.")
    if task is not None and task not in TASKS:
        raise InputError(f"A live model's task is {' or '.join(map(repr, TASKS))}, not {quoted(task)}.")
    block, kinds = Running(is_tiled=bool(auto)), dict(ReadOptions(kinds=kinds or {}).kinds)
    block.change(_settled(kinds))
    schema = Schema(format="table", kinds=kinds, columns=tuple(kinds))
    recipe: dict[str, Any] = {"learner": learner, "params": dict(params or {}), "auto": bool(auto)}
    model = _assembled(
        Encoding(block.kinds, (block,), "standard"), replace(schema, task=task or schema.task), **recipe
    )
    if task is None:
        model.live = LiveRecord(recipe=recipe)
    return model


def _assembled(encoding: Encoding, schema: Schema, learner: str, params: Any, auto: bool) -> Predictor:
    task = TASKS[schema.task]()
    rules = live_rules(task)
    entrants = rules.auto_learners if auto else [Entrant(learner, params)]
    first, *others = (
        task.learner_type.new(
            rules.parameters(each.learner, each.params, {}), task.n_outputs, encoding.n_features, sparse=True
        )
        for each in entrants
    )
    challengers = [Challenger(other, task) for other in others]
    contest = new_contest(entrants, KEPT_FROM_NOTHING) if others else None
    return Predictor(first, encoding, task, schema, challengers=challengers, contest=contest)


def _settled(kinds: Mapping[str, str]) -> dict[str, Key]:
    return {name: Key(kind, kind in ("number", "date")) for name, kind in kinds.items()}


def is_undecided(model: Predictor) -> bool:
    """Whether its first label will tell its task."""
    return model.live.recipe is not None and model.task.is_empty


def named_task(model: Predictor) -> str | None:
    return None if is_undecided(model) else model.schema.task


def with_task(model: Predictor, task: str) -> Predictor:
    """An undecided model as it would be with this task. The two share their features."""
    if task == model.schema.task:
        return model
    decided = _assembled(model.encoding, replace(model.schema, task=task), **model.live.recipe or {})
    return replace(decided, live=model.live)


def with_input(model: Predictor, schema: Schema) -> Predictor:
    """A model that has learnt nothing, to read rows as this input is read. Its kinds may be unknown."""
    model = with_task(model, schema.task)
    old = model.running
    if schema.format == "table" and old:
        kinds = {name: kind for name, kind in schema.kinds.items() if kind} | old.kinds
        block = Running(is_tiled=old.is_tiled)
        block.change(_settled(kinds))
        block.ignored = [name for name in schema.columns if name not in schema.inputs and name not in kinds]
        encoding, schema = Encoding(block.kinds, (block,), "standard"), replace(schema, kinds=kinds)
    else:
        encoding = unchanged(math.prod(schema.shape), is_sparse=schema.format == "libsvm")
        schema = replace(schema, first_index=int(schema.format == "libsvm" and not schema.hash_bits))
    challengers = [replace(each) for each in model.challengers]
    adopted = replace(model, schema=schema, challengers=challengers)
    adopted.grow(adopted.task, encoding)
    return adopted


def schema_for_more_rows(model: Predictor) -> Schema:
    """The model applies `positive` itself, which leaves a missing label missing."""
    schema = replace(model.schema, positive=())
    if not (block := model.running):
        return schema
    waiting = [name for name in schema.columns if name not in schema.inputs and name not in block.ignored]
    return replace(schema, kinds=schema.kinds | dict.fromkeys(waiting, "category"))
