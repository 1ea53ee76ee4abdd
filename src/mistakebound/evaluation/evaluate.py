"""`evaluate`: how well a model does on labelled input of any size."""

from dataclasses import replace
from typing import Any

from mistakebound.data.inputs import labelled
from mistakebound.data.options import ReadOptions
from mistakebound.errors import InputError
from mistakebound.models.file import opened_any
from mistakebound.models.predictor import Predictor
from mistakebound.options import check_keywords
from mistakebound.progress import Progress, quiet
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


def evaluate(
    model: Any,
    data: Any,
    y: Any = None,
    *,
    threshold: float | None = None,
    progress: Progress = quiet,
    **reading: Any,
) -> dict[str, Any]:
    """Score a model, an estimator or a model file on labelled rows, given as to `train`.

    The result is what `mistakebound evaluate --json` prints. Every row counts once, and one whose label the
    model never saw counts as wrong. `baseline` is the accuracy of always giving these rows' commonest label.
    A `threshold` is tried in place of the model's own, which stays as it is. `reading` takes `target`,
    `label_separator`, `labels`, `id`, `format`, `sheet`, `header`, `drop`, `skip_bad`, `encoding`, `decimal`,
    `day_first` and `first_index`.

    >>> from mistakebound import train
    >>> model = train([[1.0], [2.0], [8.0], [9.0]], ["low", "low", "high", "high"])
    >>> result = evaluate(model, [[0.0], [3.0], [10.0], [1.0]], ["low", "low", "high", "high"])
    >>> result["accuracy"], result["classes"]["high"]
    (0.75, {'examples': 2, 'precision': 1.0, 'recall': 0.5})
    """
    check_keywords("evaluate", reading, READING)
    with opened_any(model) as model:
        if not isinstance(model, Predictor):
            from mistakebound.tagging.commands import evaluation

            return evaluation(model, data, y, progress, reading | {"threshold": threshold})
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
