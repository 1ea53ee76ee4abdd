"""What the classifiers share: labels in place of codes, and classes that may come late."""

import copy
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self, cast

import numpy as np
from sklearn.base import ClassifierMixin

from mistakebound.data.labels import Classes, Labels
from mistakebound.data.limits import FEW_VALUES
from mistakebound.data.quantities import are_quantities
from mistakebound.errors import InputError, spelled
from mistakebound.estimators.base import OnlineEstimator, check_any_weight, target_column
from mistakebound.keywords import notices
from mistakebound.learners import parameters
from mistakebound.learners.learner import Learner, by_code
from mistakebound.learners.rows import Matrix, check_sample_weight
from mistakebound.models.predictor import SCORES_AT_ONCE, Bare, in_pieces
from mistakebound.sharing import reads, writes


class OnlineClassifier(ClassifierMixin, OnlineEstimator):
    _classes: Classes
    _declared = False  # Declared classes admit no others.

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Learn for `max_iter` epochs, from the start unless `warm_start` is set.

        With `X_val` and `y_val`, record the accuracy on them after each epoch. If `n_iter_no_change` is set
        too, stop when that many epochs bring no better one, and keep the best. An error changes nothing.
        """
        return self._fit(X, y, sample_weight, X_val, y_val)

    @writes
    def _fit(
        self, X: Any, y: Any, weights: Any, X_val: Any, y_val: Any, coef: Any = None, intercept: Any = None
    ) -> Self:
        with self._fitting(X_val, y_val):
            X, y, weights = self._examples(X, y, weights)
            check_any_weight(weights)
            labels = Labels.of(y)
            self._learner, self._classes, self._declared = self._admit(X, labels, weights, None)
            check_two_classes(self._classes.names)
            self._classes.check_weights(self.class_weight)
            self._start_at(coef, intercept)
            epochs = self._learner.fit_epochs(X, self._classes.encode(labels).clip(0), weights)
            self._run(epochs, None if X_val is None else self._accuracy(X_val, y_val))
        return self

    def _accuracy(self, X: Any, y: Any) -> Callable[[], float]:
        learner, X = self._learner, self._rows(X)
        truth = self._classes.encode(target_column(y, X.shape[0]))
        if (truth < 0).all():
            raise InputError(f"No label in y_val is among the classes {spelled(self._classes.names)}.")
        return lambda: float(np.mean(learner.winners(learner.scores(X)) == truth))

    @writes
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Go on learning with one pass over the rows, in the order given. This is not an epoch.

        Once `classes` are declared, any other label is an error. Until then, a new label adds a class. An
        error changes nothing.
        """
        keeps_classes = "_learner" in self.__dict__ and (classes is None or self._is_declared(classes))
        if keeps_classes and sample_weight is None and type(y) is np.ndarray and y.shape == (1,):
            code = self._classes.index(y.item())
            if code >= 0 and self._learn_alone(X, code):
                return self
        X, y, weights = self._examples(X, y, sample_weight)
        if keeps_classes:
            codes = self._classes.encode(y)
            if (codes.min() if len(codes) > 1 else codes[0]) >= 0:
                if not self._has_its_parameters:
                    self._learner.params = by_code(self, self._classes.names)
                    self._has_its_parameters = True
                self._learner.learn_or_undo(self._learner.prepare(X), codes, weights)
                return self
        elif classes is None and weights is not None and not weights.any():
            return self
        learner, known, declared = self._admit(X, Labels.of(y), weights, classes)
        learner.learn_or_undo(learner.prepare(X), known.encode(y).clip(0), weights)
        self._learner, self._classes, self._declared = learner, known, declared
        return self

    def _is_declared(self, classes: Any) -> bool:
        return self._declared and tuple(np.asarray(classes).tolist()) == self._classes.names

    def _examples(self, X: Any, y: Any, weights: Any) -> tuple[Matrix, np.ndarray, np.ndarray | None]:
        X = self._rows(X, reset="_learner" not in self.__dict__)
        return X, target_column(y, X.shape[0]), check_sample_weight(weights, X.shape[0])

    def _admit(
        self, X: Matrix, labels: Labels, weights: np.ndarray | None, declared: Any
    ) -> tuple[Learner, Classes, bool]:
        """A new learner, or a copy of the present one, with room for each label that has any weight."""
        old = self._classes if "_learner" in vars(self) else None
        present, known = labels if weights is None else labels[weights > 0], old
        if declared is not None:
            known = Classes.by_value(np.asarray(declared))
            if old is None:
                known.check_weights(self.class_weight)
            elif known.names != old.names:
                raise InputError(
                    f"classes={spelled(known.names)} differs from the earlier {spelled(old.names)}."
                )
        classes = Classes.by_value(present) if known is None else known.extended(present)
        is_closed = declared is not None or (old is not None and self._declared)
        if known and (new := known.unseen(present)):
            if is_closed:
                raise InputError(
                    f"Label {spelled(new)} is not among the declared classes {spelled(known.names)}."
                )
            notices(__name__).warning("New label %s: there are now %d classes.", spelled(new), len(classes))
        params = by_code(self, classes.names)
        if declared is None:
            warn_of_quantities(present)
        if old is None:
            return Learner.new(params, len(classes), X.shape[1], X.dtype), classes, is_closed
        learner = copy.deepcopy(self._learner)
        if len(classes) > len(old):
            learner.add_classes(classes.places(old), len(classes))
        learner.params = params
        return learner, classes, is_closed

    @reads
    def decision_function(self, X: Any) -> np.ndarray:
        """One score a row for two classes, positive for `classes_[1]`. For more, a score for each class."""
        return self._fitted().scores(self._rows(X))

    @reads
    def predict(self, X: Any) -> np.ndarray:
        """The class of each row. On a tie, the first in `classes_`."""
        learner, X = self._fitted(), self._rows(X)
        if X.shape[0] * learner.n_classes <= SCORES_AT_ONCE:
            return self._classes.decode(learner.winners(learner.scores(X)))
        codes = [learner.winners(learner.scores(part)) for _, part in in_pieces(X, learner.n_classes)]
        return self._classes.decode(np.concatenate(codes))

    @property
    @reads
    def classes_(self) -> np.ndarray:
        """The labels seen or declared, sorted."""
        codes = np.arange(self._fitted().n_classes)
        return self._classes.decode(codes)

    def _parts(self) -> Bare:
        """The parts that `save` and the commands work with."""
        learner, params = self._fitted(), parameters.checked(self)
        return Bare(learner, params, self._classes, self._declared, self._feature_names())

    @classmethod
    def _of(cls, bare: Bare) -> Self:
        estimator = super()._of(bare)
        estimator._classes, estimator._declared = cast(Classes, bare.classes), bare.declared
        return estimator


class LinearClassifier(OnlineClassifier):
    """A learner whose model is a weight for each feature."""

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        coef_init: Any = None,
        intercept_init: Any = None,
    ) -> Self:
        """Learn for `max_iter` epochs, from the start unless `warm_start` is set.

        With `X_val` and `y_val`, record the accuracy on them after each epoch. If `n_iter_no_change` is set
        too, stop when that many epochs bring no better one, and keep the best. `coef_init` and
        `intercept_init` give the first weights. An error changes nothing.
        """
        return self._fit(X, y, sample_weight, X_val, y_val, coef_init, intercept_init)

    @property
    @reads
    def coef_(self) -> np.ndarray:
        """A copy of the weights that predict: one row for two classes, else one for each."""
        return self._weights().coefficients()[0]

    @property
    @reads
    def intercept_(self) -> np.ndarray:
        """A copy of the intercept of each row of `coef_`."""
        return self._weights().coefficients()[1]


def check_two_classes(names: Sequence[Any]) -> None:
    if len(names) == 1:
        raise InputError(f"y holds one class, {spelled(names)}. A classifier needs two.")


def warn_of_quantities(labels: Labels) -> None:
    if labels.names.dtype.kind not in "iuf" or len(labels.names) <= FEW_VALUES:
        return
    counts = labels.counts()
    if are_quantities(list(counts), list(counts.values())):
        warnings.warn(
            f"y holds {len(counts):,} different numbers that look like counts or prices, and each becomes a "
            "class. For regression, use AutoRegressor or PassiveAggressiveRegressor.",
            stacklevel=2,
        )
