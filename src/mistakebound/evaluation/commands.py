"""`evaluate` and `inspect`, and what else the commands do with a trained model."""

from collections.abc import Iterator
from typing import Any

from mistakebound.errors import InputError
from mistakebound.evaluation.evaluate import READING, evaluation
from mistakebound.evaluation.inspect import inspection
from mistakebound.evaluation.predictions import predicted_lines
from mistakebound.models import summary
from mistakebound.models.file import Trained, opened_any
from mistakebound.models.predictor import Predictor
from mistakebound.options import check_keywords
from mistakebound.progress import Progress, quiet
from mistakebound.tasks.output import Shown
from mistakebound.tasks.structured import Commands, Options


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
    with opened_any(model) as trained:
        return commands_of(trained).evaluation(data, y, threshold, progress, reading)


def inspect(model: Any, *, top: int = 10) -> dict[str, Any]:
    """Describe a model, an estimator or a model file, as `mistakebound inspect --json` does.

    `importance` is each column's share in the scores, and `search` what the search tried and found.
    `strongest` names up to `top` features for each class, with the weight by which each favours it. The
    weights apply to scaled features. Voted and kernel learners have no such weights, and give None.

    >>> from mistakebound import train
    >>> model = train({"fur": ["no", "yes", "no", "yes"]}, ["whale", "cat", "whale", "cat"])
    >>> inspect(model)["strongest"]["cat"][0]["feature"]
    'fur=yes'
    """
    if top < 0:
        raise InputError(f"--top must be 0 or more, not {top}.")
    with opened_any(model, warn=False) as trained:
        return commands_of(trained).inspection(top)


def commands_of(model: Trained) -> Commands:
    return model if isinstance(model, Commands) else _OnRows(model)


class _OnRows(Commands):
    def __init__(self, model: Predictor) -> None:
        self._model = model

    def predicted_text(self, data: Any, options: Options) -> Iterator[bytes]:
        return predicted_lines(self._model, data, **options)

    def evaluation(
        self, data: Any, y: Any, threshold: float | None, progress: Progress, reading: Options
    ) -> dict[str, Any]:
        return evaluation(self._model, data, y, threshold, progress, reading)

    def inspection(self, top: int) -> dict[str, Any]:
        return inspection(self._model, top)

    def make_up(self) -> str:
        return summary.make_up(self._model)

    def findings(self) -> Iterator[Shown]:
        return summary.findings(self._model)
