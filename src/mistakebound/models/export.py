"""A linear model as ONNX: raw rows in, labels and scores out, computed in float64."""

from functools import partial, reduce

import numpy as np

from mistakebound.errors import InputError
from mistakebound.features.onnx_graph import Graph
from mistakebound.keywords import notices
from mistakebound.learners.parameters import kind_of
from mistakebound.models.atomic import StrPath, write_atomically
from mistakebound.models.predictor import Predictor

log = notices(__name__)
MAX_BYTES = 2_000_000_000  # a protocol buffer holds 2 GiB


def export_onnx(model: Predictor, path: StrPath, *, float64: bool = False) -> None:
    model.task.check_exportable()
    if (linear := model.learner.linear) is None:
        raise InputError(f"{kind_of(model.learner.params)} is not linear. Only linear models are exported.")
    if model.schema.hash_bits and model.schema.format == "libsvm":
        raise InputError("This model hashes its feature indices (--hash-bits), and ONNX has no hashing.")
    if 8 * (linear.n_scores + 1) * linear.n_features > MAX_BYTES:
        raise InputError("This model's weights are past the 2 GB that an ONNX file holds.")
    graph, (weights, intercepts) = Graph(), linear.coefficients()
    if (
        not float64
        and not model.encoding.kinds
        and any(block.needs_float64 for block in model.encoding.blocks)
    ):
        log.info("The input X is float64, as a feature varies too little beside its size for float32.")
        float64 = True
    dtype = np.float64 if float64 else np.float32
    terms = model.encoding.onnx_terms(graph, weights.T.astype(float), model.schema.first_index, dtype)
    total = reduce(partial(graph.apply, "Add"), terms)
    model.task.onnx_outputs(graph, graph.apply("Add", total, intercepts.astype(float)))
    write_atomically(path, [graph.serialised()])
