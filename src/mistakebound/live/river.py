"""A `Model` as a River estimator, for River's pipelines, metrics and `progressive_val_score`."""

from typing import Any

from river import base


class _Adapter:
    def __init__(self, model: Any) -> None:
        self.model = model

    def learn_one(self, x: dict, y: Any, w: float = 1.0) -> None:
        self.model.learn_one(x, y, w)


class Classifier(_Adapter, base.Classifier):
    @property
    def _multiclass(self) -> bool:
        return True

    def predict_one(self, x: dict, **kwargs: Any) -> Any:
        return self.model.predict_one(x)

    def predict_proba_one(self, x: dict, **kwargs: Any) -> dict[Any, float]:
        """It is empty while the model has no probabilities, which River's metrics pass over."""
        task = self.model._parts().task
        return {} if task.calibration is None and task.n_outputs > 1 else self.model.predict_proba_one(x)


class Regressor(_Adapter, base.Regressor):
    def predict_one(self, x: dict) -> float:
        return self.model.predict_one(x) or 0.0


class MultiLabelClassifier(_Adapter, base.MultiLabelClassifier):
    """River has a row's labels as a dict that says of each whether it applies."""

    def learn_one(self, x: dict, y: Any, w: float = 1.0) -> None:
        self.model.learn_one(x, [label for label, applies in y.items() if applies], w)

    def predict_one(self, x: dict, **kwargs: Any) -> dict[Any, bool]:
        chosen = self.model.predict_one(x)
        return {} if chosen is None else {label: label in chosen for label in self.model.classes_.tolist()}

    def predict_proba_one(self, x: dict, **kwargs: Any) -> dict[Any, dict[bool, float]]:
        return {label: {False: 1 - p, True: p} for label, p in self.model.predict_proba_one(x).items()}
