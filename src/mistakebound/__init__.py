"""Mistake-driven online learning: the Perceptron family, Passive-Aggressive and their bounds.

The names in `__all__` here and in `mistakebound.theory` are the public interface. Every other module is
private and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

# Imported on first use, so that `mistakebound --help` loads neither Numba nor scikit-learn.
_HOMES = {
    "AROW": "estimators.learners",
    "AutoClassifier": "auto_estimators",
    "AutoRegressor": "auto_estimators",
    "KernelPerceptron": "estimators.learners",
    "PassiveAggressive": "estimators.learners",
    "PassiveAggressiveRegressor": "estimators.regressors",
    "Perceptron": "estimators.learners",
    "VotedPerceptron": "estimators.learners",
    "Winnow": "estimators.learners",
    "Tagger": "estimators.tagger",
    "load_idx": "data.idx",
    "load_libsvm": "data.libsvm",
    "compare": "report.notebook",
    "curves": "report.notebook",
    "Model": "model",
    "load": "model",
    "save": "model",
    "write_reports": "report.write",
    "train": "trainer",
    "evaluate": "evaluation.commands",
    "inspect": "evaluation.commands",
}

if TYPE_CHECKING:
    from mistakebound import theory as theory
    from mistakebound.auto_estimators import AutoClassifier as AutoClassifier, AutoRegressor as AutoRegressor
    from mistakebound.data.idx import load_idx as load_idx
    from mistakebound.data.libsvm import load_libsvm as load_libsvm
    from mistakebound.estimators.learners import (
        AROW as AROW,
        KernelPerceptron as KernelPerceptron,
        PassiveAggressive as PassiveAggressive,
        Perceptron as Perceptron,
        VotedPerceptron as VotedPerceptron,
        Winnow as Winnow,
    )
    from mistakebound.estimators.regressors import PassiveAggressiveRegressor as PassiveAggressiveRegressor
    from mistakebound.estimators.tagger import Tagger as Tagger
    from mistakebound.evaluation.commands import evaluate as evaluate, inspect as inspect
    from mistakebound.model import Model as Model, load as load, save as save
    from mistakebound.report.notebook import compare as compare, curves as curves
    from mistakebound.report.write import write_reports as write_reports
    from mistakebound.trainer import train as train
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name == "theory":
            return import_module(f"{__name__}.theory")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
