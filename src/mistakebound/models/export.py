"""A linear model as ONNX: raw rows in, labels and scores out, computed in float64."""

from functools import partial, reduce
from typing import Any

import numpy as np

from mistakebound.errors import InputError
from mistakebound.features.onnx_graph import Graph
from mistakebound.features.onnx_terms import COLUMNS, score_terms
from mistakebound.models.atomic import StrPath, write_atomically
from mistakebound.models.bundle import Bundle
from mistakebound.models.calibration import Calibration
from mistakebound.models.model import bundle_of

MAX_BYTES = 2_000_000_000  # a protocol buffer holds 2 GiB


def export_onnx(model: Any, path: StrPath) -> None:
    bundle = bundle_of(model)
    _check_exportable(bundle)
    graph, weights = Graph(), bundle.estimator.coef_.T.astype(float)
    terms = score_terms(graph, bundle.encoding, weights, bundle.schema.first_index)
    scores = reduce(partial(graph.apply, "Add"), [*terms, bundle.estimator.intercept_.astype(float)])
    _add_outputs(graph, bundle, scores)
    write_atomically(path, [graph.serialised()])


def _check_exportable(bundle: Bundle) -> None:
    if not hasattr(bundle.estimator, "coef_"):
        raise InputError(f"{type(bundle.estimator).__name__} is not linear. Only linear models are exported.")
    if bundle.schema.hash_bits:
        raise InputError("This model hashes its feature indices (--hash-bits), and ONNX has no hashing.")
    if 8 * (bundle.estimator.coef_.size + bundle.encoding.n_features) > MAX_BYTES:
        raise InputError("This model's weights are past the 2 GB that an ONNX file holds.")


def _add_outputs(graph: Graph, bundle: Bundle, scores: str) -> None:
    n_classes = len(bundle.classes)
    calibration = bundle.calibration
    probabilities = _probabilities(graph, calibration, scores, n_classes) if calibration else None
    if n_classes > 2:
        codes, shape = graph.apply("ArgMax", scores, axis=1, keepdims=0), [n_classes]
    else:
        scores, shape = graph.apply("Squeeze", scores, COLUMNS), []
        if bundle.threshold is None:
            positive = graph.apply("Greater", scores, 0.0)
        else:
            positive = graph.apply(
                "GreaterOrEqual", graph.apply("Gather", probabilities, 1, axis=1), bundle.threshold
            )
        codes = graph.cast(positive, np.int64)
    names = _label_tensor(bundle)
    graph.output("label", graph.apply("Gather", names, codes), names.dtype)
    graph.output("scores", scores, float, *shape)
    if probabilities:
        graph.output("probabilities", probabilities, float, n_classes)


def _label_tensor(bundle: Bundle) -> np.ndarray:
    """The labels by code. A lone class is the answer on both sides."""
    names = bundle.classes.decode([0, 0] if len(bundle.classes) == 1 else slice(None))
    return names if names.dtype.kind in "biuf" else names.astype(str).astype(object)


def _probabilities(graph: Graph, calibration: Calibration, scores: str, n_classes: int) -> str:
    gaps = _gaps(graph, scores, n_classes) if n_classes > 2 else scores
    exponent = graph.apply("Add", graph.apply("Mul", gaps, calibration.a), calibration.b)
    p = graph.apply("Reciprocal", graph.apply("Add", graph.apply("Exp", exponent), 1.0))
    if n_classes == 2:
        return graph.apply("Concat", graph.apply("Sub", 1.0, p), p, axis=1)
    return graph.apply("Div", p, graph.apply("ReduceSum", p, COLUMNS))


def _gaps(graph: Graph, scores: str, n_classes: int) -> str:
    winner = graph.apply("Equal", graph.apply("ArgMax", scores, axis=1), np.arange(n_classes))
    best = graph.apply("ReduceMax", scores, axes=[1])
    second = graph.apply("ReduceMax", graph.apply("Where", winner, -np.inf, scores), axes=[1])
    return graph.apply("Sub", scores, graph.apply("Where", winner, second, best))
