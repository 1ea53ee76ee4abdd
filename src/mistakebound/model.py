"""`Model`, `save` and `load`: what users hold of a trained model."""

import math
import os
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mistakebound.data.inputs import labelled
from mistakebound.data.row import RowReader
from mistakebound.errors import InputError, quoted
from mistakebound.learners.parameters import kind_of
from mistakebound.live.learning import LiveModel
from mistakebound.live.rows import as_row, reads_texts
from mistakebound.live.start import from_nothing
from mistakebound.models import file
from mistakebound.models.atomic import StrPath
from mistakebound.models.container import read_container
from mistakebound.models.explain import explanation
from mistakebound.models.predictor import Bare, Predictor, as_dicts
from mistakebound.models.summary import findings, make_up
from mistakebound.sharing import Shared, reads, reads_row, writes, writes_in_steps
from mistakebound.tasks.output import Line, TextTable, as_html
from mistakebound.tasks.registry import live_rules

if TYPE_CHECKING:
    from mistakebound.estimators.base import OnlineEstimator

_NUMBERS = (float, int, np.number, np.bool_)


class Model(Shared):
    """A learner with the encoding of its input. `train` and `load` make these, or it starts from nothing.

    Its methods take raw rows: a path, a list of paths, an array, a sparse matrix or a DataFrame. A table's
    columns may come in any order, and the label need not be among them. Threads may share a model.

    >>> from mistakebound import train
    >>> model = train({"legs": [4, 2, 2], "coat": ["fur", "down", ""]}, ["cat", "hen", "hen"])
    >>> model.predict([{"coat": "scales", "legs": 2}]).tolist()
    ['hen']

    `Model()` learns from its first row on. It takes a `learner`'s name and its `params`, and the `kinds` of
    any keys whose first value would mislead. Its first label tells the `task`, unless that is named. With
    `auto` it adds tiles, and follows whichever of three learners has lately erred least, so that it needs no
    tuning for drift.

    >>> model = Model()
    >>> model.learn_one({"legs": 4, "coat": "fur"}, "cat")
    >>> model.learn_one({"legs": 2, "coat": "down", "call": "cluck"}, "hen")
    >>> model.predict_one({"coat": "down"})
    'hen'
    """

    def __init__(
        self,
        learner: str = "pa",
        params: Mapping[str, Any] | None = None,
        kinds: Mapping[str, str] | None = None,
        auto: bool = False,
        task: str | None = None,
    ) -> None:
        self._predictor = from_nothing(learner, params, kinds, auto, task)

    @classmethod
    def _of(cls, predictor: Predictor) -> Self:
        model = cls.__new__(cls)
        model._predictor = predictor
        return model

    def _parts(self) -> Predictor:
        """What `save` and the commands work with."""
        self._predictor.settle()
        return self._predictor

    @property
    @reads
    def estimator(self) -> "OnlineEstimator":
        """A copy of the learner as an estimator. Its rows are encoded, its classes places in `classes_`.

        A numeric target is in standard deviations from its mean. There is no estimator for several labels.
        """
        from mistakebound.estimators.learners import estimator_of

        if not self._predictor.task.has_estimator:
            raise AttributeError(f"A model of the task {self._predictor.task.name!r} has no estimator.")
        return estimator_of(Bare.of(deepcopy(self._predictor.learner)))

    @property
    def classes_(self) -> np.ndarray:
        """The labels, spelled as in the training input."""
        return self._predictor.task.labels

    @property
    def threshold(self) -> float | None:
        """The probability from which `predict` answers `classes_[1]`, if one has been set."""
        return self._predictor.task.threshold

    @threshold.setter
    def threshold(self, value: float | None) -> None:
        self._set_threshold(None if value is None else float(value))

    @writes
    def _set_threshold(self, value: float | None) -> None:
        model = self._predictor
        model.task = model.task.with_threshold(value)
        if model.record and model.record.settings.calibrate:
            model.record = replace(model.record, settings=replace(model.record.settings, threshold=value))

    @reads
    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each row, that of `classes_[1]`; with more than two classes, one for each class."""
        return np.concatenate([self._predictor.task.shown_scores(scores) for scores in self._scores(X)])

    @reads
    def predict(self, X: Any) -> np.ndarray:
        """A label or a number for each row."""
        return np.concatenate([self._predictor.task.answers(scores) for scores in self._scores(X)])

    @reads
    def predict_proba(self, X: Any) -> np.ndarray:
        """For each row, the probability of each of `classes_`. A named learner needs `calibrate` for them."""
        return np.concatenate([self._predictor.task.probabilities(scores) for scores in self._scores(X)])

    @reads
    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """For each row, the ends of a range that holds its numeric target for this share of rows.

        They come from the errors on held-out rows, and then on the latest live ones. A named learner needs
        `calibrate` for them.
        """
        task = self._predictor.task
        return task.intervals(np.concatenate(list(self._scores(X))), coverage)

    @reads
    def predict_top(self, X: Any, k: int = 5, *, proba: bool = False) -> Any:
        """The `k` best labels of each row, the best first: rows × k. With `proba`, also their probabilities.

        >>> from mistakebound import train
        >>> model = train({"coat": ["fur", "down", "scales"]}, ["cat", "hen", "eel"], learner="pa")
        >>> model.predict_top({"coat": ["down"]}, 2).shape, model.predict_top({"coat": ["down"]})[0, 0]
        ((1, 2), 'hen')
        """
        if not isinstance(k, Integral) or k < 1:
            raise InputError(f"k must be a whole number of 1 or more, not {k!r}.")
        task, codes, chances = self._predictor.task, [], []
        for scores in self._scores(X):
            codes.append(task.best_codes(scores, k))
            if proba:
                chances.append(np.take_along_axis(task.probabilities(scores), codes[-1], 1))
        labels = task.labels[np.concatenate(codes)]
        return (labels, np.concatenate(chances)) if proba else labels

    @reads
    def explain(self, row: Any, top: int = 10) -> list[tuple[str, float]]:
        """The `top` columns and words that weigh most in one row's score, then "(the rest)" of it.

        The contributions add up to the score: that of `classes_[1]` or, of more classes, the predicted one's.
        For a number they add up to the prediction. `row` is as for `predict_one`.

        >>> from mistakebound import train
        >>> model = train({"coat": ["fur", "down"]}, ["cat", "hen"], learner="pa", fit_intercept=False)
        >>> model.explain({"coat": "down"})
        [('coat=down', 1.0)]
        """
        if top < 1:
            raise InputError(f"top must be 1 or more, not {top}.")
        model = self._predictor
        model.require_training()
        if type(row := as_row(model, row)) is dict:  # Other threads may be using the model's own reader.
            row = as_dicts([row]) if model.running else RowReader(model.schema).read(row)
        return explanation(model, row, top)

    @reads
    def score(self, rows: Any, y: Any = None) -> float:
        """The accuracy, or for numbers R². Without `y`, the targets are among the rows."""
        model = self._predictor
        score = model.task.score(
            (block.labels[some], scores)
            for block in model.open(labelled(rows, y)).blocks()
            for some, scores in model.scored(block.rows)
        )
        if score is None:
            raise InputError("There are no rows to score.")
        return score

    @reads_row
    def predict_one(self, row: Any) -> Any:
        """The answer for a dict of raw values, or None until it has learnt a row. A missing key is a gap."""
        model = self._predictor
        return (model.workspace or LiveModel.of(model)).predict_one(row)

    @reads_row
    def predict_proba_one(self, row: Any) -> dict[Any, float]:
        """Each label's probability. A model has them if it was calibrated, or once it has learnt live."""
        return LiveModel.of(self._predictor).predict_proba_one(row)

    @writes_in_steps
    def learn_one(self, row: Any, label: Any, weight: float = 1.0) -> None:
        """Learn a dict of raw values, with any new category or label. A bad row changes nothing."""
        if not (isinstance(weight, _NUMBERS) and 0 <= weight < math.inf):
            raise InputError(f"A weight must be a finite number of 0 or more, not {weight!r}.")
        model = self._predictor
        (model.workspace or LiveModel.of(model)).learn_one(row, label, weight)

    @writes_in_steps
    def partial_fit(self, rows: Any, y: Any = None) -> Self:
        """`learn_one` for each row in turn. Without `y`, the labels are among the rows.

        If a row in memory cannot be read, none is learnt. A file is checked a block at a time.
        """
        LiveModel.of(self._predictor).partial_fit(rows, y)
        return self

    def as_river(self) -> Any:
        """A River estimator that predicts with this model and teaches it. It needs River to be installed."""
        from mistakebound.live import river

        return getattr(river, live_rules(self._predictor.task).river_estimator)(self)

    def __repr__(self) -> str:
        model = self._predictor
        size = f"{model.encoding.n_features:,} features and {model.task.size}"
        return f"<Model of {size}: {kind_of(model.learner.params)}>"

    @reads
    def _repr_html_(self) -> str:
        model = self._predictor
        columns = TextTable(("Column", "Read as"), list(model.columns().items()), align="ll")
        return as_html([Line(f"Model: {make_up(model)}."), *findings(model), columns])

    def _scores(self, X: Any) -> Iterator[np.ndarray]:
        """Of some rows at a time. There is always one array, so that no rows give an empty result."""
        model = self._predictor
        if reads_texts(model.schema):
            X = _as_texts(X)
        is_empty = True
        for block in model.open(X, labelled=False).blocks():
            for _, scores in model.scored(block.rows):
                is_empty = False
                yield scores
        if is_empty:
            yield model.scores(np.empty((0, 0)))


def _as_texts(X: Any) -> Any:
    """For a model of one text: a list of strings is rows, and a lone string must name a file."""
    if isinstance(X, list) and all(isinstance(each, str) for each in X):
        return np.array(X, object)
    if isinstance(X, str) and X != "-" and not os.path.exists(X):  # noqa: PTH110 (a long text is no error here)
        raise InputError(f"There is no file {quoted(X)}. To predict a text, give a list, or use predict_one.")
    return X


def save(model: Any, path: StrPath) -> None:
    """Write a fitted estimator, tagger or `Model` to one file, with all that training it further needs.

    The same model gives the same bytes. A crash while writing leaves any earlier file whole.

    >>> from tempfile import TemporaryDirectory
    >>> from mistakebound import Perceptron
    >>> model = Perceptron().fit([[0.0, 1.0], [1.0, 0.0]], ["no", "yes"])
    >>> with TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/example.model")
    ...     load(f"{folder}/example.model").predict([[3.0, 0.0]]).tolist()
    ['yes']
    """
    with file.held(model) as parts:
        file.write(parts, path)


def load(path: StrPath) -> Any:
    """Read what `save` or `train` wrote: an estimator, a tagger or a `Model`. See `save` for an example.

    No code in the file is run. One that is truncated, altered or of a newer format raises a `ValueError`.
    """
    return public_form(file.restored(*read_container(path), path))


def public_form(parts: file.Trained | Bare) -> Any:
    """What users hold of a model's parts. Only an estimator waits for scikit-learn to load."""
    if isinstance(parts, Predictor):
        return Model._of(parts)
    if isinstance(parts, Bare):
        from mistakebound.estimators.learners import estimator_of

        return estimator_of(parts)
    from mistakebound.tasks.tag.model import TaggerModel
    from mistakebound.tasks.tag.parts import TaggerParts

    assert isinstance(parts, TaggerParts)
    if parts.is_estimator:
        from mistakebound.estimators.tagger import Tagger

        return Tagger._of(parts)
    return TaggerModel._of(parts)
