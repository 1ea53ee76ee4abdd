"""A linear model as ONNX: raw rows in, labels and scores out, computed in float64."""

import logging
from functools import partial, reduce

import numpy as np

from mistakebound.errors import InputError
from mistakebound.features.block import FeatureBlock
from mistakebound.features.matrix import WholeMatrix
from mistakebound.features.onnx_graph import Graph
from mistakebound.learners.parameters import kind_of
from mistakebound.models.atomic import StrPath, write_atomically
from mistakebound.models.predictor import Predictor

log = logging.getLogger(__name__)
MAX_BYTES = 2_000_000_000  # a protocol buffer holds 2 GiB


def export_onnx(model: Predictor, path: StrPath, *, float64: bool = False) -> None:
    if (linear := model.learner.linear) is None:
        raise InputError(f"{kind_of(model.learner.params)} is not linear. Only linear models are exported.")
    if model.schema.hash_bits and model.schema.format == "libsvm":
        raise InputError("This model hashes its feature indices (--hash-bits), and ONNX has no hashing.")
    if 8 * (linear.n_scores + 1) * linear.n_features > MAX_BYTES:
        raise InputError("This model's weights are past the 2 GB that an ONNX file holds.")
    graph, (weights, intercepts) = Graph(), linear.coefficients()
    if not float64:
        _warn_of_rounding(model.encoding.blocks[0])
    dtype = np.float64 if float64 else np.float32
    terms = model.encoding.onnx_terms(graph, weights.T.astype(float), model.schema.first_index, dtype)
    total = reduce(partial(graph.apply, "Add"), terms)
    model.task.onnx_outputs(graph, graph.apply("Add", total, intercepts.astype(float)))
    write_atomically(path, [graph.serialised()])


def _warn_of_rounding(block: FeatureBlock) -> None:
    if isinstance(block, WholeMatrix) and block.scaling and len(found := block.scaling.blurred_by_float32()):
        log.warning(
            "Feature %d varies too little beside its size for the float32 input X, so labels may differ."
            " Add --float64.",
            found[0],
        )
