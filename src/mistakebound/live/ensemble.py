"""Learners that take the same rows. The one that has lately had the least loss answers for the model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mistakebound.engine.jit import lean_kernel
from mistakebound.engine.joined import Bound
from mistakebound.learners.learner import Learner
from mistakebound.learners.rows import Matrix, one_row, overflow_error
from mistakebound.live.event import SETTLED, EventSteps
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
        if model.contest is None and _was_chosen(model) and live_rules(model.task).challengers:
            _add_challengers(model)
        self._model, self.contest = model, model.contest
        self.members = [
            _member(each.learner, replace(model.task, calibration=each.task.calibration))
            for each in model.challengers
        ]
        self.leader = self.contest.leader if self.contest else 0
        self.members.insert(self.leader, _member(model.learner, model.task))
        self.follow(self.leader)
        # Of one row: each member's forecast, and the leader before and after it.
        self._forecasts = np.zeros((len(self.members), 1, FORECAST_WIDTH))
        self._leaders = np.array([self.leader, self.leader])
        self._event: EventSteps | None = None
        self._plain_rows = 0

    def learn(self, values: np.ndarray, columns: np.ndarray, target: Any, weight: float) -> None:
        """A row's scores from before its step are an honest sample, for the contest and the calibrations."""
        event, self._leaders[0] = self._event, self.leader
        if event and len(values) <= event.room and event.is_current():
            if not event.learn(values, columns, target, weight):
                self._event = None
                raise overflow_error(one_row(values, columns, self._model.learner.n_features))
            if (leader := self._leaders.item(1)) != self.leader:
                self.follow(leader)
            return
        for place, (learner, rules) in enumerate(self.members):
            scores = learner.learn_row(values, columns, target, weight)
            self._forecasts[place, 0, LOSS] = rules.keep_up(scores, target)
        self._play(self._forecasts, target, self._leaders)
        self._event, self._plain_rows = None, self._plain_rows + 1
        if self._plain_rows % SETTLED == 0:
            self._event = self._bound(max(4 * len(values), 1024))

    def _bound(self, room: int) -> EventSteps | None:
        learners, rules = [member.learner for member in self.members], self.members[0].rules
        if not (rules.takes_many and rules.task.calibration is not None and EventSteps.suits(learners)):
            return None

        def after(scores: list[np.ndarray], targets: np.ndarray) -> list[Bound]:
            calls = [
                Bound(*member.rules.keeping_up(own, targets, forecasts))
                for member, own, forecasts in zip(self.members, scores, self._forecasts, strict=True)
            ]
            if contest := self.contest:
                calls.append(Bound(play, self._forecasts, *_terms(contest), self._leaders))
            return calls

        return EventSteps(learners, room, after)

    def learn_many(self, X: Matrix, targets: np.ndarray) -> np.ndarray:
        """`learn` for each row of CSR `X` in turn. Returns the forecasts of whichever member then led.

        No member depends on another, so each takes all rows at once, and the contest is played afterwards.
        """
        forecasts = np.zeros((len(self.members), len(targets), FORECAST_WIDTH))
        for (learner, rules), own in zip(self.members, forecasts, strict=True):
            keep_up, *arguments = rules.keeping_up(learner.learn_rows(X, targets), targets, own)
            keep_up(*arguments)
        leaders = np.full(len(targets) + 1, self.leader)
        self._event = None  # Its counts are now behind.
        self._play(forecasts, targets, leaders)
        return forecasts[leaders[:-1], np.arange(len(targets))]

    def _play(self, forecasts: np.ndarray, targets: Any, leaders: np.ndarray) -> None:
        if self.contest is None:
            return
        learner = self._model.learner
        if learner.params.class_weight is not None and self._model.task.threshold is None:
            forecasts[:, :, LOSS] *= learner.class_weights()[targets]  # A threshold has weighed them already.
        play(forecasts, *_terms(self.contest), leaders)
        if (leader := leaders.item(-1)) != self.leader:
            self.follow(leader)

    def follow(self, leader: int) -> None:
        model, (learner, rules) = self._model, self.members[leader]
        self.leader, model.learner, model.task = leader, learner, rules.task
        if self.contest:
            self.contest.leader = leader
            others = self.members[:leader] + self.members[leader + 1 :]
            model.challengers = [Challenger(learner, rules.task) for learner, rules in others]


def _member(learner: Learner, task: Any) -> Member:
    return Member(learner, live_rules(live_rules(task).movable()))


def new_contest(entrants: Sequence[Entrant], kept: float) -> Contest:
    return Contest(0, np.zeros(len(entrants)), np.array([each.handicap for each in entrants], float), kept)


def _was_chosen(model: Predictor) -> bool:
    return bool(model.record and model.record.learner_was_chosen and model.learner.linear)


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
    forecasts: np.ndarray, losses: np.ndarray, handicaps: np.ndarray, kept: float, leaders: np.ndarray
) -> None:
    """Add each row's losses to the recent ones. Given who led before the first, note who does after each."""
    leader = leaders[0]
    for i in range(forecasts.shape[1]):
        for k in range(len(losses)):
            losses[k] = kept * losses[k] + forecasts[k, i, LOSS]
        for k in range(len(losses)):
            if losses[k] + handicaps[k] < losses[leader] + handicaps[leader]:
                leader = k
        leaders[i + 1] = leader
