"""When a model's events go through one compiled call."""

from typing import Any

from mistakebound.learners.learner import Learner
from mistakebound.live.ensemble import Ensemble
from mistakebound.live.event import EventFeatures, EventScores, EventSteps, event_features
from mistakebound.models.predictor import Predictor

# Binding an event's calls takes as long as tens of rows do, so it waits for so many that change no array.
SETTLED, SETTLED_AGAIN = 250, 25  # The first time, they may have to be compiled too.
MOST_KNOWN = 20_000  # values that those calls can read


class Events:
    """Binds the calls of `event.py` once a model has settled, and drops those that it has outgrown."""

    def __init__(self, model: Predictor) -> None:
        self._model = model
        self._features: EventFeatures | None = None
        self._earlier: EventFeatures | None = None
        self.scorers: dict[Learner, EventScores] = {}
        self.steps: EventSteps | None = None
        self._predicted = self._learnt = 0  # rows in the plain way
        self._settled_as = model.encoding, model.running and model.running.changes

    def predicted(self, row: dict[Any, Any], *, is_learning: bool) -> None:
        """After a row that took the plain way."""
        self._predicted += 1
        learner = self._model.learner
        is_due = _is_due(self._predicted) and learner not in self.scorers
        if (
            is_due
            and (features := self._bound())
            and (scorer := EventScores.of(features, learner, is_learning=is_learning))
        ):
            self.scorers[learner] = scorer
        if learner in self.scorers:
            self._study(row)

    def learnt(self, row: dict[Any, Any], label: Any, target: Any, ensemble: Ensemble) -> None:
        self._learnt += 1
        if _is_due(self._learnt) and not self.steps and (features := self._bound()):
            self.steps = EventSteps.of(features, ensemble)
        if self.steps:
            if len(self.steps.targets) < MOST_KNOWN:
                self.steps.targets[label] = target
            self._study(row)

    def _bound(self) -> EventFeatures | None:
        self._features = self._features or event_features(self._model, self._earlier)
        self._earlier = self._features
        return self._features

    def _study(self, row: dict[Any, Any]) -> None:
        if features := self._features:
            features.study(row)
            if features.known.size > MOST_KNOWN:  # Most values are new, so that calls would only stop.
                self._drop_all()
                self._earlier = None
                self._predicted = self._learnt = -10 * MOST_KNOWN

    def _drop_all(self) -> None:
        self._features, self.steps = None, None
        self.scorers.clear()

    def review(self, ensemble: Ensemble | None) -> None:
        """After any learning that these calls did not do."""
        model, block = self._model, self._model.running
        if (state := (model.encoding, block and block.changes)) != self._settled_as:
            self._drop_all()
            self._settled_as = state
            start = max(SETTLED - SETTLED_AGAIN, 0) if self._earlier else 0
            self._predicted, self._learnt = (start if n >= 0 else n for n in (self._predicted, self._learnt))
        for learner in [learner for learner, scorer in self.scorers.items() if not scorer.is_current()]:
            del self.scorers[learner]
        if self.steps and self.steps.ensemble is ensemble and self.steps.is_current():
            self.steps.catch_up()
        else:
            self.steps = None


def _is_due(plain_rows: int) -> bool:
    return plain_rows > 0 and plain_rows % SETTLED == 0
