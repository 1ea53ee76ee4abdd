"""`TaggerModel`: what users hold of a tagger. `Tagger` adds what scikit-learn asks for."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import ClassVar, Self

import numpy as np

from mistakebound.engine.shuffle import shuffled
from mistakebound.errors import InputError
from mistakebound.learners.learner import seed_of
from mistakebound.sharing import Shared, reads, writes
from mistakebound.tasks.record import Record
from mistakebound.tasks.tag.chain import ChainLearner
from mistakebound.tasks.tag.features import features_of, labelled
from mistakebound.tasks.tag.layout import Layout
from mistakebound.tasks.tag.parts import TaggerParts
from mistakebound.tasks.tag.settings import TaggerSettings, as_keywords, checked


@dataclass(eq=False)
class TaggerModel(TaggerSettings, Shared):
    """What `train` makes of tagged sentences. It has the methods of `Tagger`, and needs no scikit-learn."""

    _unfitted: ClassVar[type[Exception]] = AttributeError

    def __post_init__(self) -> None:
        self._chain: ChainLearner | None = None
        self._layout: Layout | None = None
        self._record: Record | None = None

    @classmethod
    def _of(cls, parts: TaggerParts) -> Self:
        tagger = cls(**as_keywords(parts.settings))
        tagger._chain, tagger._layout, tagger._record = parts.chain, parts.layout, parts.record
        return tagger

    def _parts(self) -> TaggerParts:
        """What `save` and the commands work with."""
        settings, is_estimator = TaggerSettings(**as_keywords(self)), type(self) is not TaggerModel
        return TaggerParts(settings, self._fitted(), self._layout, self._record, is_estimator)

    def _fitted(self) -> ChainLearner:
        if self._chain is None:
            raise self._unfitted("This tagger is not fitted yet. Call fit or partial_fit first.")
        return self._chain

    @writes
    def fit(self, X: Iterable, y: Iterable) -> Self:
        """Learn for `max_iter` epochs, from the start, the tags `y` of the sentences `X`."""
        (params, cost), (features, column) = checked(self), labelled(X, y)
        if params.n_iter_no_change:
            raise InputError("n_iter_no_change needs dev sentences, which only mistakebound.train takes.")
        chain, seed = ChainLearner.new(params, features.n_columns), seed_of(params)
        chain.admit(column, features.tokens.bounds)
        lesson, rows = chain.lesson(features, column), np.arange(len(features))
        for epoch in range(params.max_iter):
            order = shuffled(rows, seed, epoch) if self.shuffle else rows
            chain.end_epoch(chain.learn(params, cost, lesson, order))
        self._chain, self._layout, self._record = chain, None, None
        return self

    @writes
    def partial_fit(self, X: Iterable, y: Iterable) -> Self:
        """Go on learning with one pass, in the order given. This is not an epoch.

        A new tag is added, and restarts the average, in which it would otherwise take long to count. A
        call that is refused changes nothing.
        """
        (params, cost), (features, column) = checked(self), labelled(X, y)
        chain = self._chain or ChainLearner.new(params, features.n_columns)
        chain.check_suits(params)
        chain.check_tokens(features)
        if not chain.has_room_for(features, column):  # Only learning shows whether the limit is passed.
            chain = copy.deepcopy(chain)
        n_tags = len(chain.tags)
        chain.admit(column, features.tokens.bounds)
        if len(chain.tags) > n_tags:
            chain.restart_average()
        chain.learn(params, cost, chain.lesson(features, column), np.arange(len(features)))
        self._chain, self._record = chain, None
        return self

    @reads
    def predict(self, X: Iterable) -> list[list]:
        """The best tags for each sentence."""
        found = self._fitted().predict(features := features_of(X))
        tags = np.array(found.values, object)[found.codes].tolist()
        return [tags[start:stop] for start, stop in pairwise(features.tokens.bounds.tolist())]

    @reads
    def predict_n_best(self, X: Iterable, n: int = 5) -> list[list[tuple[list, float]]]:
        """For each sentence, up to `n` sequences of tags with their scores, the best first."""
        if not isinstance(n, Integral) or n < 1:
            raise InputError(f"n must be a whole number, 1 or more, not {n!r}.")
        return list(self._fitted().ranked(features_of(X), n))

    @reads
    def score(self, X: Iterable, y: Iterable) -> float:
        """The share of tokens that get their tag. `mistakebound.evaluate` also scores spans."""
        return self._parts().scores([labelled(X, y)])["accuracy"]

    @property
    @reads
    def classes_(self) -> list:
        """The tags seen, sorted."""
        return list(self._fitted().tags)
