"""A linear model as ONNX: raw rows in, labels and scores out, computed in float64."""

import logging
from functools import partial, reduce

import numpy as np

from mistakebound.errors import InputError
from mistakebound.features.block import COLUMNS, FeatureBlock
from mistakebound.features.matrix import WholeMatrix
from mistakebound.features.onnx_graph import Graph
from mistakebound.learners.parameters import kind_of
from mistakebound.learners.state import n_scores
from mistakebound.models.atomic import StrPath, write_atomically
from mistakebound.models.calibration import Calibration
from mistakebound.models.model import Model

log = logging.getLogger(__name__)
MAX_BYTES = 2_000_000_000  # a protocol buffer holds 2 GiB


def export_onnx(model: Model, path: StrPath, *, float64: bool = False) -> None:
    if (linear := model.learner.linear) is None:
        raise InputError(f"{kind_of(model.learner.params)} is not linear. Only linear models are exported.")
    if model.schema.hash_bits and model.schema.format == "libsvm":
        raise InputError("This model hashes its feature indices (--hash-bits), and ONNX has no hashing.")
    if 8 * (n_scores(len(model.classes)) + 1) * linear.n_features > MAX_BYTES:
        raise InputError("This model's weights are past the 2 GB that an ONNX file holds.")
    graph, (weights, intercepts) = Graph(), linear.coefficients()
    if not float64:
        _warn_of_rounding(model.encoding.blocks[0])
    dtype = np.float64 if float64 else np.float32
    terms = model.encoding.onnx_terms(graph, weights.T.astype(float), model.schema.first_index, dtype)
    total = reduce(partial(graph.apply, "Add"), terms)
    _add_outputs(graph, model, graph.apply("Add", total, intercepts.astype(float)))
    write_atomically(path, [graph.serialised()])


def _warn_of_rounding(block: FeatureBlock) -> None:
    if isinstance(block, WholeMatrix) and block.scaling and len(found := block.scaling.blurred_by_float32()):
        log.warning(
            "Feature %d varies too little beside its size for the float32 input X, so labels may differ."
            " Add --float64.",
            found[0],
        )


def _add_outputs(graph: Graph, model: Model, scores: str) -> None:
    n_classes = len(model.classes)
    calibration = model.calibration
    probabilities = _probabilities(graph, calibration, scores, n_classes) if calibration else None
    if n_classes > 2:
        codes, shape = graph.apply("ArgMax", scores, axis=1, keepdims=0), [n_classes]
    else:
        scores, shape = graph.apply("Squeeze", scores, COLUMNS), []
        if model.threshold is None:
            positive = graph.apply("Greater", scores, 0.0)
        else:
            positive = graph.apply(
                "GreaterOrEqual", graph.apply("Gather", probabilities, 1, axis=1), model.threshold
            )
        codes = graph.cast(positive, np.int64)
    names = _label_tensor(model)
    graph.output("label", graph.apply("Gather", names, codes), names.dtype)
    graph.output("scores", scores, float, *shape)
    if probabilities:
        graph.output("probabilities", probabilities, float, n_classes)


def _label_tensor(model: Model) -> np.ndarray:
    """The labels by code. A lone class is the answer on both sides."""
    names = model.classes.decode([0, 0] if len(model.classes) == 1 else slice(None))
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
