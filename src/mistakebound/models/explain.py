"""Why a row has its score: what each of its columns and words adds to it."""

from collections import defaultdict
from typing import Any

from scipy import sparse

from mistakebound.errors import InputError
from mistakebound.learners.learner import Learner
from mistakebound.learners.linear import LinearState
from mistakebound.models.predictor import Predictor
from mistakebound.tasks.task import INTERCEPT

REST = "(the rest)"


def linear_state(learner: Learner) -> LinearState:
    if not learner.linear:
        raise InputError(
            "A voted or kernel perceptron has no weight for each feature, so its scores cannot be explained. "
            "Train another learner, such as averaged."
        )
    return learner.linear


def explanation(model: Predictor, row: Any, top: int) -> list[tuple[str, float]]:
    """The `top` largest parts of one raw row's score, then the rest. Of several scores, the highest."""
    learner, encoding, row = model.learner, model.encoding, model.cells(row)
    state, X = linear_state(learner), encoding.transform(row)
    scores, entries = learner.scores(X).ravel(), sparse.csr_array(X)
    weights = state.weights_at(entries.indices)[scores.argmax()].astype(float)
    amounts = (weights[: entries.nnz] * entries.data).tolist()

    parts = defaultdict(float, {INTERCEPT: float(weights[-1])})
    for block in encoding.blocks:
        for names, amount in zip(block.sources(row, entries.indices), amounts, strict=True):
            for name in names:
                parts[name] += amount / len(names)
    shown, total = model.task.explained(parts, float(scores.max()))
    ranked = sorted((part for part in shown.items() if part[1]), key=lambda part: -abs(part[1]))
    if len(ranked) <= top:
        return ranked
    return [*ranked[:top], (REST, total - sum(amount for _, amount in ranked[:top]))]
