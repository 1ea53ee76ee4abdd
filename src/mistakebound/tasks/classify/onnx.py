"""A classifier's outputs in ONNX: the label, the scores and any probabilities."""

from typing import TYPE_CHECKING

import numpy as np

from mistakebound.data.labels import Classes
from mistakebound.features.block import COLUMNS
from mistakebound.tasks.classify.calibration import Calibration, Softmax

if TYPE_CHECKING:
    from mistakebound.features.onnx_graph import Graph


def add_outputs(
    graph: "Graph", scores: str, classes: Classes, calibration: Calibration | None, threshold: float | None
) -> None:
    n_classes = len(classes)
    probabilities = _probabilities(graph, calibration, scores, n_classes) if calibration else None
    if n_classes > 2:
        codes, shape = graph.apply("ArgMax", scores, axis=1, keepdims=0), [n_classes]
    else:
        scores, shape = graph.apply("Squeeze", scores, COLUMNS), []
        if threshold is None:
            positive = graph.apply("Greater", scores, 0.0)
        else:
            second = graph.apply("Gather", probabilities, 1, axis=1)
            positive = graph.apply("GreaterOrEqual", second, threshold)
        codes = graph.cast(positive, np.int64)
    names = _label_tensor(classes)
    graph.output("label", graph.apply("Gather", names, codes), names.dtype)
    graph.output("scores", scores, float, *shape)
    if probabilities:
        graph.output("probabilities", probabilities, float, n_classes)


def _label_tensor(classes: Classes) -> np.ndarray:
    """The labels by code. A lone class is the answer on both sides."""
    names = classes.decode([0, 0] if len(classes) == 1 else slice(None))
    return names if names.dtype.kind in "biuf" else names.astype(str).astype(object)


def _probabilities(graph: "Graph", calibration: Calibration, scores: str, n_classes: int) -> str:
    if isinstance(calibration, Softmax):
        return graph.apply("Softmax", graph.apply("Div", scores, calibration.temperature), axis=1)
    gaps = _gaps(graph, scores, n_classes) if n_classes > 2 else scores
    exponent = graph.apply("Add", graph.apply("Mul", gaps, calibration.a), calibration.b)
    p = graph.apply("Reciprocal", graph.apply("Add", graph.apply("Exp", exponent), 1.0))
    if n_classes == 2:
        return graph.apply("Concat", graph.apply("Sub", 1.0, p), p, axis=1)
    return graph.apply("Div", p, graph.apply("ReduceSum", p, COLUMNS))


def _gaps(graph: "Graph", scores: str, n_classes: int) -> str:
    winner = graph.apply("Equal", graph.apply("ArgMax", scores, axis=1), np.arange(n_classes))
    best = graph.apply("ReduceMax", scores, axes=[1])
    second = graph.apply("ReduceMax", graph.apply("Where", winner, -np.inf, scores), axes=[1])
    return graph.apply("Sub", scores, graph.apply("Where", winner, second, best))
