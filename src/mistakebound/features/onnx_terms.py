"""What an encoding's features add to the scores of an ONNX graph."""

import numpy as np

from mistakebound.data.tables.cells import GAPS, as_category
from mistakebound.errors import InputError, listed
from mistakebound.features.encoding import Encoding
from mistakebound.features.onnx_graph import Graph
from mistakebound.features.scaling import Scaling
from mistakebound.features.table_encoding import TableEncoding

COLUMNS = np.array([1])  # the axis of features or classes, as operators take it


def score_terms(graph: Graph, encoding: Encoding, weights: np.ndarray, first: int) -> list[str]:
    """Declare the inputs. A matrix's are its columns from `first` on."""
    if isinstance(encoding, TableEncoding) and encoding.hashing:
        raise InputError(
            f"This model hashes {listed(encoding.hashing.kinds)}, and ONNX has no hashing."
            " To export, train with --drop for each hashed column."
        )
    if isinstance(encoding, TableEncoding):
        return _table_terms(graph, encoding, weights)
    return [_matrix_term(graph, encoding, weights, first)]


def _matrix_term(graph: Graph, encoding: Encoding, weights: np.ndarray, first: int) -> str:
    X = graph.cast(graph.input("X", np.float32, len(weights) - first), float)
    return _scaled_product(graph, X, encoding.scaling, weights, slice(first, None))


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
