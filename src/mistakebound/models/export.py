"""A linear model as ONNX: raw rows in, labels and scores out, computed in float64."""

from functools import partial, reduce
from typing import Any

import numpy as np

from mistakebound.data.tables.cells import GAPS, as_category
from mistakebound.errors import InputError, listed
from mistakebound.models.atomic import StrPath, write_atomically
from mistakebound.models.bundle import Bundle
from mistakebound.models.calibration import Calibration
from mistakebound.models.model import bundle_of
from mistakebound.models.onnx_graph import Graph
from mistakebound.models.scaling import Scaling
from mistakebound.models.table_encoding import TableEncoding

MAX_BYTES = 2_000_000_000  # a protocol buffer holds 2 GiB
COLUMNS = np.array([1])  # the axis of features or classes, as operators take it


def export_onnx(model: Any, path: StrPath) -> None:
    bundle = bundle_of(model)
    _check_exportable(bundle)
    graph, weights = Graph(), bundle.estimator.coef_.T.astype(float)
    if isinstance(bundle.encoding, TableEncoding):
        terms = _table_terms(graph, bundle.encoding, weights)
    else:
        terms = [_matrix_term(graph, bundle, weights)]
    scores = reduce(partial(graph.apply, "Add"), [*terms, bundle.estimator.intercept_.astype(float)])
    _add_outputs(graph, bundle, scores)
    write_atomically(path, [graph.serialised()])


def _check_exportable(bundle: Bundle) -> None:
    if not hasattr(bundle.estimator, "coef_"):
        raise InputError(f"{type(bundle.estimator).__name__} is not linear. Only linear models are exported.")
    if isinstance(bundle.encoding, TableEncoding) and bundle.encoding.hashing:
        raise InputError(
            f"This model hashes {listed(bundle.encoding.hashing.kinds)}, and ONNX has no hashing."
            " To export, train with --drop for each hashed column."
        )
    if bundle.schema.hash_bits:
        raise InputError("This model hashes its feature indices (--hash-bits), and ONNX has no hashing.")
    if 8 * (bundle.estimator.coef_.size + bundle.encoding.n_features) > MAX_BYTES:
        raise InputError("This model's weights are past the 2 GB that an ONNX file holds.")


def _matrix_term(graph: Graph, bundle: Bundle, weights: np.ndarray) -> str:
    first = bundle.schema.first_index  # a one-based file leaves column 0 empty
    X = graph.cast(graph.input("X", np.float32, len(weights) - first), float)
    return _scaled_product(graph, X, bundle.encoding.scaling, weights, slice(first, None))


def _scaled_product(graph: Graph, X: str, scaling: Scaling | None, weights: np.ndarray, used: slice) -> str:
    if scaling is None:
        return graph.apply("MatMul", X, weights[used])
    centre, spread = scaling.for_every_feature()
    return graph.apply("MatMul", graph.apply("Sub", X, centre[used]), weights[used] / spread[used, None])


def _table_terms(graph: Graph, encoding: TableEncoding, weights: np.ndarray) -> list[str]:
    """What the numbers add to the scores, and what each column's indicators add."""
    for name, kind in encoding.kinds.items():
        graph.input(name, float if kind == "number" else object)
    terms = []
    if encoding.numbers:
        X = graph.apply("Concat", *(graph.apply("Unsqueeze", n, COLUMNS) for n in encoding.numbers), axis=1)
        filled = graph.apply("Where", graph.apply("IsNaN", X), encoding.fill, X)
        terms.append(_scaled_product(graph, filled, encoding.scaling, weights, slice(len(encoding.numbers))))
    for name, places in encoding.places.items():
        if places:
            rows = weights[encoding.first_indicator :][list(places.values())]
            position = _position(graph, name, encoding.kinds[name], list(places))
            terms.append(graph.apply("Gather", np.pad(rows, [(1, 0), (0, 0)]), position))
    return terms


def _position(graph: Graph, column: str, kind: str, values: list[str]) -> str:
    """Each cell's position among `values`, from 1, or 0 if it is not there."""
    if kind == "number":
        return graph.cast(graph.apply("IsNaN", column), np.int64)
    positions = {cell: position for position, value in enumerate(values, 1) for cell in _spellings(value)}
    return graph.apply(
        "LabelEncoder",
        column,
        domain="ai.onnx.ml",
        keys_strings=list(positions),
        values_int64s=list(positions.values()),
        default_int64=0,
    )


def _spellings(category: str) -> list[str]:
    """The usual cells that the table reader takes for `category`, such as `NA` for a gap."""
    bases = [category, f"{category}.0"] if category else [*GAPS, "NaN"]
    cells = {
        space + case(base) for base in bases for case in (str, str.upper, str.title) for space in ("", " ")
    }
    return sorted(cell for cell in cells if as_category(cell) == category)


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
