"""A learner that takes one row at a time, with probabilities that keep up, and its rivals under `auto`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numba.extending import register_jitable

from mistakebound.engine.jit import kernel, lean_kernel
from mistakebound.learners.learner import Learner
from mistakebound.learners.rows import Matrix
from mistakebound.models.predictor import Challenger
from mistakebound.tasks.classify.calibration import Sigmoids

# For a stream that stays as it is, one that drifts, and one in which the last few rows tell the most.
AUTO: Sequence[tuple[str, Any]] = (
    ("arow", {}),
    ("pa", {"C": 0.3, "fit_intercept": False}),
    ("pa", {"C": 10.0}),
)
KEPT = 0.998  # of what earlier rows count for, at each row: in the contest, and in the probabilities


class Pupil(Protocol):
    learner: Learner
    task: Any


def teach(pupil: Pupil, values: np.ndarray, columns: np.ndarray, code: int, weight: float) -> bool:
    """Learn a row. Its scores beforehand are an honest sample for the probabilities. Were they wrong?"""
    scores = pupil.learner.learn_row(values, columns, code, weight)
    return pupil.learner.n_classes > 1 and _keep_up(*_sigmoids(pupil, len(scores)), scores, code) != code


def _sigmoids(pupil: Pupil, n_scores: int) -> tuple[Any, Any, Any]:
    calibration = pupil.task.calibration
    if not isinstance(calibration, Sigmoids) or not isinstance(calibration.a, np.ndarray):
        unknown = Sigmoids(np.zeros(n_scores), np.zeros(n_scores), np.zeros((n_scores, 5)))
        calibration = unknown if calibration is None else calibration.movable(n_scores)
        pupil.task = replace(pupil.task, calibration=calibration)
    return calibration.a, calibration.b, calibration.evidence


def contest(leader: Pupil, erred: bool, rivals: Sequence[Challenger], *row: Any) -> None:
    """Teach the `row` that the leader has just learnt to its rivals, and follow whichever is now ahead."""
    for rival in rivals:
        rival.behind = _behind(rival.behind, teach(rival, *row), erred)
    _follow_the_best(leader, rivals)


def teach_many(leader: Pupil, rivals: Sequence[Challenger], X: Matrix, codes: np.ndarray) -> list[int]:
    """`teach` and `contest` for each row in turn, giving the code that the leader predicted for each.

    No learner depends on another, so each takes all rows at once, and the contest is played out afterwards.
    """
    predicted = {}
    for pupil in (leader, *rivals):
        scores = pupil.learner.learn_rows(X, codes)
        predicted[pupil.learner] = _keep_up_with(*_sigmoids(pupil, scores.shape[1]), scores, codes)
    answers: list[int] = []
    while (start := len(answers)) < len(codes):
        seats = np.array([predicted[pupil.learner][start:] for pupil in (leader, *rivals)])
        count = _until_overtaken(
            seats, codes[start:], behind := np.array([each.behind for each in rivals], float)
        )
        answers += seats[0, :count].tolist()
        for rival, mistakes in zip(rivals, behind.tolist(), strict=True):
            rival.behind = mistakes
        if rivals:
            _follow_the_best(leader, rivals)
    return answers


@register_jitable(fastmath=False)  # It must round alike in Python and in a kernel.
def _behind(before: float, erred: bool, leader_erred: bool) -> float:
    return KEPT * before + erred - leader_erred


@lean_kernel
def _until_overtaken(predicted: np.ndarray, codes: np.ndarray, behind: np.ndarray) -> int:
    """Count mistakes until a rival is ahead of the leader, whose predictions are first. Returns the rows."""
    for i in range(len(codes)):
        is_overtaken = False
        for k in range(len(behind)):
            behind[k] = _behind(behind[k], predicted[k + 1, i] != codes[i], predicted[0, i] != codes[i])
            is_overtaken |= behind[k] < 0
        if is_overtaken:
            return i + 1
    return len(codes)


def _follow_the_best(leader: Pupil, rivals: Sequence[Challenger]) -> None:
    best = rivals[0]
    for rival in rivals:
        if rival.behind < best.behind:
            best = rival
    if (lead := -best.behind) > 0:
        leader.learner, best.learner = best.learner, leader.learner
        ours, theirs = leader.task.calibration, best.task.calibration
        leader.task, best.task = (
            replace(leader.task, calibration=theirs),
            replace(best.task, calibration=ours),
        )
        best.behind = 0.0
        for rival in rivals:
            rival.behind += lead


@lean_kernel
def _keep_up(a: np.ndarray, b: np.ndarray, evidence: np.ndarray, scores: np.ndarray, code: int) -> int:
    """An online Newton step on each sigmoid's log loss. Returns the code that the scores predict.

    A sigmoid's evidence is the Hessian's three sums, then the sums of the squared gaps and of the rows.
    """
    winner, best, second = 0, -np.inf, -np.inf
    for k in range(len(scores)):
        if scores[k] > best:
            winner, best, second = k, scores[k], best
        elif scores[k] > second:
            second = scores[k]
    is_binary = len(scores) == 1
    for k in range(len(scores)):
        gap: Any = np.float64(scores[k]) - (0.0 if is_binary else second if k == winner else best)
        gap, sums = min(max(gap, -1e100), 1e100), evidence[k]
        p = 1 / (1 + np.exp(a[k] * gap + b[k]))
        spread, error = p * (1 - p), p - (code == k + is_binary)
        for j, term in enumerate((spread * gap * gap, spread * gap, spread, gap * gap, 1.0)):
            sums[j] = KEPT * sums[j] + term
        # A typical row's worth of prior keeps the step finite, whatever the scale of the scores.
        aa, ab, bb = sums[0] + sums[3] / sums[4] + 1e-200, sums[1], sums[2] + 1
        a[k] = min(a[k] + error * (bb * gap - ab) / (aa * bb - ab * ab), 0.0)
        b[k] += error * (aa - ab * gap) / (aa * bb - ab * ab)
    return int(best > 0) if is_binary else winner


@kernel
def _keep_up_with(
    a: np.ndarray, b: np.ndarray, evidence: np.ndarray, scores: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    predicted = np.empty(len(codes), np.intp)
    for i in range(len(codes)):
        predicted[i] = _keep_up(a, b, evidence, scores[i], np.intp(codes[i]))
    return predicted
