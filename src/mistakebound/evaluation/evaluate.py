"""How well a model of rows does on labelled input of any size."""

from dataclasses import replace
from typing import Any

from mistakebound.data.inputs import labelled
from mistakebound.data.options import ReadOptions
from mistakebound.errors import InputError
from mistakebound.models.predictor import Predictor
from mistakebound.progress import Progress
from mistakebound.tasks.structured import Options
from mistakebound.training.feed import stream_size

# The model has settled the other options of reading.
READING = {
    "target",
    "labels",
    "id",
    "format",
    "header",
    "drop",
    "skip_bad",
    "encoding",
    "decimal",
    "day_first",
    "sheet",
    "first_index",
    "label_separator",
}


def evaluation(
    model: Predictor, data: Any, y: Any, threshold: float | None, progress: Progress, reading: Options
) -> dict[str, Any]:
    if threshold is not None:
        model = replace(model, task=model.task.with_threshold(threshold))
    source = model.open(labelled(data, y), ReadOptions(**reading))
    tally, done, total = model.task.tally(model.schema, source.name), 0, stream_size(source)
    has_rows = False
    for block in source.blocks():
        tally.add(block, model.scored(block.rows))
        has_rows |= len(block) > 0
        progress("Evaluating", done := done + block.size, total)
    if not has_rows:
        raise InputError(f"{source.name} has no rows.")
    return {"task": model.task.name} | tally.result()
