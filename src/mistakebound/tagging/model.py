"""`TaggerModel`: a tagger's settings, and what it has learnt. `Tagger` adds what scikit-learn asks for."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, asdict, dataclass, fields
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np

from mistakebound.engine.shuffle import shuffled
from mistakebound.errors import InputError
from mistakebound.learners.learner import seed_of
from mistakebound.learners.parameters import Parameters, as_dict
from mistakebound.learners.recipes import parameters_of
from mistakebound.sharing import Shared, reads, writes
from mistakebound.tagging.chain import ChainLearner
from mistakebound.tagging.features import Features, features_of
from mistakebound.tagging.layout import Layout
from mistakebound.tagging.sentences import Column, tags_of
from mistakebound.tagging.spans import Tally

# The learners, each with the cost that suits the size of its steps.
COSTS = {"averaged": 30.0, "perceptron": 30.0, "pa": 1.0, "arow": 1.0}
_NOT_OWN = {"class_weight", "fit_intercept", "init_scale", "warm_start"}  # A tagger has no use for these.
_NOT_OWN |= {"max_iter", "random_state", "shuffle"}
_LARGEST = 1e6  # With the limit on a feature's value, this keeps the weights from overflowing.
_TOKENS = {0: "dicts of features", 1: "words"}


@dataclass(eq=False)
class TaggerModel(Shared):
    """What `train` makes of CoNLL files. It has the methods of `Tagger`, and needs no scikit-learn."""

    learner: str = "averaged"
    max_iter: int = 10
    random_state: Any = 0
    _: KW_ONLY
    cost: float | None = None
    params: Mapping[str, Any] | None = None
    shuffle: bool = True

    _unfitted: ClassVar[type[Exception]] = AttributeError

    def __post_init__(self) -> None:
        self._chain: ChainLearner | None = None
        self._layout: Layout | None = None  # of the files that it learnt from
        self.training: dict[str, Any] = {}  # the run's own JSON, as in `Model`

    @writes
    def fit(self, X: Iterable, y: Iterable) -> Self:
        """Learn for `max_iter` epochs, from the start, the tags `y` of the sentences `X`."""
        (params, cost), (features, column) = self._settings(), labelled(X, y)
        if params.n_iter_no_change:
            raise InputError("n_iter_no_change needs dev sentences, which only mistakebound.train takes.")
        chain, seed = ChainLearner(_tables(params), features.n_columns), seed_of(params)
        chain.admit(column, features.tokens.bounds)
        lesson, rows = chain.lesson(features, column), np.arange(len(features))
        for epoch in range(params.max_iter):
            order = shuffled(rows, seed, epoch) if self.shuffle else rows
            chain.end_epoch(chain.learn(params, cost, lesson, order))
        self._chain, self._layout, self.training = chain, None, {}
        return self

    @writes
    def partial_fit(self, X: Iterable, y: Iterable) -> Self:
        """Go on learning with one pass, in the order given. This is not an epoch.

        A new tag is added, and restarts the average, in which it would otherwise take long to count. A
        call that is refused changes nothing.
        """
        (params, cost), (features, column) = self._settings(), labelled(X, y)
        chain = _suiting(self._going_on(features.n_columns), features)
        if not chain.has_room_for(features, column):  # Only learning shows whether the limit is passed.
            chain = copy.deepcopy(chain)
        n_tags = len(chain.tags)
        chain.admit(column, features.tokens.bounds)
        if len(chain.tags) > n_tags:
            chain.restart_average()
        chain.learn(params, cost, chain.lesson(features, column), np.arange(len(features)))
        self._chain, self.training = chain, {}
        return self

    @reads
    def predict(self, X: Iterable) -> list[list]:
        """The best tags for each sentence."""
        found = self._tagged(features := features_of(X))
        tags = np.array(found.values, object)[found.codes].tolist()
        return [tags[start:stop] for start, stop in pairwise(features.tokens.bounds.tolist())]

    @reads
    def predict_n_best(self, X: Iterable, n: int = 5) -> list[list[tuple[list, float]]]:
        """For each sentence, up to `n` sequences of tags with their scores, the best first."""
        if not isinstance(n, Integral) or n < 1:
            raise InputError(f"n must be a whole number, 1 or more, not {n!r}.")
        features = features_of(X)
        return list(_suiting(self._fitted(), features).ranked(features, n))

    @reads
    def score(self, X: Iterable, y: Iterable) -> float:
        """The share of tokens that get their tag. `mistakebound.evaluate` also scores spans."""
        return self._scores([labelled(X, y)])["accuracy"]

    @property
    @reads
    def classes_(self) -> list:
        """The tags seen, sorted."""
        return list(self._fitted().tags)

    # The rest serves this package, and takes no turn: its callers do.

    @property
    def is_finished(self) -> bool:
        return self.training.get("finished", True)

    def _settings(self) -> tuple[Parameters, float]:
        """The checked parameters and cost."""
        if self.learner not in COSTS:
            raise InputError(f"A tagger has no learner {self.learner!r}. Choose from {', '.join(COSTS)}.")
        given, own = dict(self.params or {}), own_parameters(parameters_of(self.learner))
        if unknown := sorted(given.keys() - own.keys()):
            raise InputError(
                f"A tagger with {self.learner!r} has no parameter {unknown[0]!r}. It has {', '.join(own)}."
            )
        shared = {"max_iter": self.max_iter, "random_state": self.random_state, "shuffle": self.shuffle}
        params = parameters_of(self.learner, given, shared=shared | {"average": self.learner != "perceptron"})
        cost = COSTS[self.learner] if self.cost is None else self.cost
        sizes = {"cost": cost} | {name: given[name] for name in ("eta0", "margin") if name in given}
        for name, value in sizes.items():
            if not isinstance(value, Real) or not 0 <= float(value) <= _LARGEST:
                raise InputError(
                    f"A tagger's {name} must be a number from 0 to {_LARGEST:,.0f}, not {value!r}."
                )
        return params, float(cost)

    def _fitted(self) -> ChainLearner:
        if self._chain is None:
            raise self._unfitted("This tagger is not fitted yet. Call fit or partial_fit first.")
        return self._chain

    def _going_on(self, n_columns: int) -> ChainLearner:
        """What it has learnt, if the settings still suit that. At first, a new learner for `n_columns`."""
        tables = _tables(self._settings()[0])
        if self._chain and list(self._chain.tables) != tables:
            raise InputError("The learner or its averaging has changed, so it cannot go on. Call fit.")
        return self._chain or ChainLearner(tables, n_columns)

    def _tagged(self, features: Features) -> Column:
        return _suiting(self._fitted(), features).predict(features)

    def _scores(self, batches: Iterable[tuple[Features, Column]]) -> dict[str, Any]:
        tally = Tally()
        for features, truth in batches:
            tally.add(truth, self._tagged(features), features.tokens.bounds)
        if not tally.tags[0]:
            raise InputError("There are no tokens with a tag in the files.")
        return tally.scores()

    def _to_file(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        (params, _), (chain, arrays) = self._settings(), self._fitted().to_file()
        settings = {field.name: getattr(self, field.name) for field in fields(self)}
        return {
            "settings": settings | {"random_state": seed_of(params)},
            "is_estimator": type(self) is not TaggerModel,
            "layout": self._layout and asdict(self._layout),
            "training": self.training,
            "chain": chain,
        }, arrays

    @classmethod
    def _from_file(cls, saved: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        tagger = cls(**saved["settings"])
        tagger._chain, tagger.training = ChainLearner.from_file(saved["chain"], arrays), saved["training"]
        tagger._layout = saved["layout"] and Layout(**saved["layout"])
        return tagger


def own_parameters(params: Parameters) -> dict[str, Any]:
    """Those that `params` and `--param` set."""
    return {name: value for name, value in as_dict(params).items() if name not in _NOT_OWN}


def labelled(sentences: Iterable, tags: Iterable) -> tuple[Features, Column]:
    features = features_of(sentences)
    column = tags_of(tags, features.tokens.bounds)
    if not column.values:
        raise InputError("There are no tokens.")
    return features, column


def _tables(params: Parameters) -> list[str]:
    averaged = ["lag"] if as_dict(params)["average"] else []
    return ["weights", *averaged, *params._own_tables]


def _suiting(chain: ChainLearner, features: Features) -> ChainLearner:
    if features.n_columns != chain.n_columns and features.tokens.bounds[-1]:
        learnt, given = (
            _TOKENS.get(n, f"tuples of {n} columns") for n in (chain.n_columns, features.n_columns)
        )
        raise InputError(f"This tagger learnt from {learnt}, but these tokens are {given}.")
    return chain
