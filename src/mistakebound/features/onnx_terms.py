"""What an encoding's features add to the scores of an ONNX graph."""

import numpy as np

from mistakebound.features.block import COLUMNS
from mistakebound.features.encoding import Encoding
from mistakebound.features.onnx_graph import Graph

__all__ = ["COLUMNS", "score_terms"]


def score_terms(graph: Graph, encoding: Encoding, weights: np.ndarray, first: int) -> list[str]:
    """Declare the inputs. A matrix's are its columns from `first` on."""
    for name, kind in encoding.kinds.items():
        graph.input(name, float if kind in ("number", "date") else object)
    if not encoding.kinds:
        X = graph.cast(graph.input("X", np.float32, encoding.blocks[0].stop - first), float)
        graph.matrix = graph.apply("Pad", X, np.array([0, first, 0, 0]))
    return [term for block in encoding.blocks for term in block.onnx_terms(graph, weights)]
