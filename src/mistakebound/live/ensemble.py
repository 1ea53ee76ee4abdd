"""Learners that take the same rows. The one that has lately had the least loss answers for the model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mistakebound.engine.jit import lean_kernel
from mistakebound.engine.joined import Bound
from mistakebound.learners.learner import Learner
from mistakebound.learners.rows import Matrix
from mistakebound.models.predictor import Challenger, Contest, Predictor
from mistakebound.tasks.live import FORECAST_WIDTH, LOSS, Entrant, LiveRules
from mistakebound.tasks.registry import live_rules

# Of what earlier rows count for in the contest, at each row.
KEPT_FROM_NOTHING, KEPT_AFTER_TRAINING = 0.998, 0.999


class Member(NamedTuple):
    learner: Learner
    rules: LiveRules  # of the model's task, with a calibration of its own


class Ensemble:
    """A model's own learner and any challengers, ready to learn. It keeps the model's leader up to date."""

    def __init__(self, model: Predictor) -> None:
        if model.record and model.record.learner_was_chosen:
            # To resume its run would give the search's calibration to a learner that has since changed.
            model.record = replace(model.record, fingerprint=None)
            if model.contest is None and model.learner.linear and live_rules(model.task).challengers:
                _add_challengers(model)
        self._model, self.contest = model, model.contest
        self.members = [
            _member(each.learner, replace(model.task, calibration=each.task.calibration))
            for each in model.challengers
        ]
        self.leader = self.contest.leader if self.contest else 0
        self.members.insert(self.leader, _member(model.learner, model.task))
        self.follow(self.leader)
        # Of one row: each member's forecast, and who led before it.
        self._forecasts = np.zeros((len(self.members), 1, FORECAST_WIDTH))
        self._leader, self._leaders = np.array([self.leader]), np.zeros(1, np.int64)

    def learn(self, values: np.ndarray, columns: np.ndarray, target: Any, weight: float) -> None:
        """A row's scores from before its step are an honest sample, for the contest and the calibrations."""
        for place, (learner, rules) in enumerate(self.members):
            scores = learner.learn_row(values, columns, target, weight)
            self._forecasts[place, 0, LOSS] = rules.keep_up(scores, target)
        self._play(self._forecasts, target, self._leaders)

    def bound_after(self, scores: Sequence[np.ndarray], targets: np.ndarray) -> list[Bound]:
        """The rest of `learn` once each member has left its `scores`. `follow_bound` must come after them."""
        calls = [
            Bound(*member.rules.keeping_up(own, targets, forecasts))
            for member, own, forecasts in zip(self.members, scores, self._forecasts, strict=True)
        ]
        if self.contest:
            calls.append(Bound(play, self._forecasts, *_terms(self.contest), self._leader, self._leaders))
        return calls

    def follow_bound(self) -> None:
        if self._leader.item() != self.leader:
            self.follow(self._leader.item())

    def learn_many(self, X: Matrix, targets: np.ndarray) -> np.ndarray:
        """`learn` for each row of CSR `X` in turn. Returns the forecasts of whichever member then led.

        No member depends on another, so each takes all rows at once, and the contest is played afterwards.
        """
        forecasts = np.zeros((len(self.members), len(targets), FORECAST_WIDTH))
        for (learner, rules), own in zip(self.members, forecasts, strict=True):
            keep_up, *arguments = rules.keeping_up(learner.learn_rows(X, targets), targets, own)
            keep_up(*arguments)
        leaders = np.full(len(targets), self.leader)
        self._play(forecasts, targets, leaders)
        return forecasts[leaders, np.arange(len(targets))]

    def _play(self, forecasts: np.ndarray, targets: Any, leaders: np.ndarray) -> None:
        if self.contest is None:
            return
        learner = self._model.learner
        if learner.params.class_weight is not None and self._model.task.threshold is None:
            forecasts[:, :, LOSS] *= learner.class_weights()[targets]  # A threshold has weighed them already.
        play(forecasts, *_terms(self.contest), self._leader, leaders)
        self.follow_bound()

    def follow(self, leader: int) -> None:
        model, (learner, rules) = self._model, self.members[leader]
        model.learner, model.task, self.task = learner, rules.task, rules.task
        if self.contest:
            self.contest.leader = leader
            others = self.members[:leader] + self.members[leader + 1 :]
            model.challengers = [Challenger(learner, rules.task) for learner, rules in others]
        self.leader = leader  # Last, so that an interrupted call is made again.


def _member(learner: Learner, task: Any) -> Member:
    return Member(learner, live_rules(live_rules(task).movable()))


def new_contest(entrants: Sequence[Entrant], kept: float) -> Contest:
    return Contest(0, np.zeros(len(entrants)), np.array([each.handicap for each in entrants], float), kept)


def _add_challengers(model: Predictor) -> None:
    """A trained learner hardly moves: its average buries new rows, and AROW's variances are spent."""
    rules, own, task = live_rules(model.task), model.learner.params, model.task
    shared = {"fit_intercept": own.fit_intercept, "class_weight": own.class_weight}
    calibration = None if task.calibration is None else task.calibration.to_json()
    model.challengers = [
        Challenger(
            model.learner.continued_as(rules.parameters(each.learner, each.params, shared)),
            task.with_calibration(calibration),
        )
        for each in rules.challengers
    ]
    model.contest = new_contest([Entrant("", {}), *rules.challengers], KEPT_AFTER_TRAINING)


def _terms(contest: Contest) -> tuple[np.ndarray, np.ndarray, float]:
    return contest.losses, contest.handicaps, contest.kept


@lean_kernel
def play(
    forecasts: np.ndarray,
    losses: np.ndarray,
    handicaps: np.ndarray,
    kept: float,
    leader: np.ndarray,
    leaders: np.ndarray,
) -> None:
    """Add each row's losses to the recent ones, and change the `leader`. `leaders` are from before each."""
    for i in range(len(leaders)):
        leaders[i] = leader[0]
        for k in range(len(losses)):
            losses[k] = kept * losses[k] + forecasts[k, i, LOSS]
        for k in range(len(losses)):
            if losses[k] + handicaps[k] < losses[leader[0]] + handicaps[leader[0]]:
                leader[0] = k
