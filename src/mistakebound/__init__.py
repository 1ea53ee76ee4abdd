"""Mistake-driven online learning: the Perceptron family, Passive-Aggressive and their bounds.

The names in `__all__` here and in `mistakebound.theory` are the public interface. Every other module is
private and may change.
"""

from importlib import import_module
from typing import Any

# Imported on first use, so that `mistakebound --help` loads neither Numba nor scikit-learn.
_HOMES = {
    "AROW": "learners.arow",
    "KernelPerceptron": "learners.kernel",
    "PassiveAggressive": "learners.passive_aggressive",
    "Perceptron": "learners.perceptron",
    "VotedPerceptron": "learners.voted",
    "Winnow": "learners.winnow",
    "load_idx": "data.idx",
    "load_libsvm": "data.libsvm",
    "compare": "experiments.compare",
    "curves": "experiments.curves",
    "Model": "models.model",
    "load": "models.file",
    "save": "models.file",
    "write_reports": "report.write",
    "train": "trainer",
    "evaluate": "training.evaluate",
    "inspect": "training.inspect",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "theory":
        return import_module(f"{__name__}.theory")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
