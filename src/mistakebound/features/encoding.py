"""From raw rows to what an estimator takes.

An encoding is learnt from training rows and never changes, so any thread may use it. Both kinds have:

- `transform(rows)`: a matrix of exactly `n_features` columns, in which what is unknown counts for nothing;
- `extended(rows)`: the encoding that also knows the features and categories of more training rows;
- `feature_name(index)`, and `describe()` for how each column is read.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mistakebound.data.table import Table
from mistakebound.features.hashing import Hashing
from mistakebound.features.matrix_encoding import MatrixEncoding, learn_matrix_encoding
from mistakebound.features.scaling import Matrix, Scaling
from mistakebound.features.table_encoding import TableEncoding, learn_table_encoding

Encoding = MatrixEncoding | TableEncoding


def learn_encoding(rows: Matrix | Table, *, scale: str | None = None, sampled: bool = False) -> Encoding:
    """Learn from training rows, which are `sampled` if more will follow. No `scale` picks one that suits."""
    learn = learn_table_encoding if isinstance(rows, Table) else learn_matrix_encoding
    return learn(rows, scale, sampled)


def unchanged(n_features: int, names: Sequence[str] | None = None) -> Encoding:
    """A bare estimator's encoding. If it was fitted on a DataFrame, its columns are found by `names`."""
    if names is None:
        return MatrixEncoding(n_features)
    return TableEncoding(dict.fromkeys(names, "number"), fill=np.full(n_features, np.nan))


def merged(first: Any, second: Any) -> Encoding:
    """Two extensions of one encoding as one. A scale that both chose is the larger of the two."""
    if first.scaling:
        spreads = first.scaling.spread, second.scaling.spread
        width = max(map(len, spreads))
        spread = np.maximum(*(np.pad(spread, (0, width - len(spread))) for spread in spreads))
        first = replace(first, scaling=replace(first.scaling, spread=spread))
    if isinstance(first, TableEncoding):
        return first.extended(_every_value(second))
    return replace(first, n_features=max(first.n_features, second.n_features))


def _every_value(encoding: TableEncoding) -> Table:
    """Columns that hold each category and gap that `encoding` has an indicator for, and no other number."""
    columns = {
        name: np.array([np.nan if values else 0.0])
        if name in encoding.numbers
        else np.array([*values], object)
        for name, values in encoding.places.items()
    }
    rows = max(map(len, columns.values()), default=0)
    padded = {name: np.resize(columns.get(name, np.array([""], object)), rows) for name in encoding.kinds}
    return Table.of(padded, encoding.kinds)


def export_encoding(encoding: Encoding) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    state: dict[str, Any] = {"scale": encoding.scale}
    arrays = {}
    if scaling := encoding.scaling:
        state["typical"] = scaling.typical
        arrays = {"spread": scaling.spread, "centred": scaling.centred, "centres": scaling.centres}
    if isinstance(encoding, MatrixEncoding):
        return state | {
            "rows": "sparse" if encoding.sparse else "dense",
            "n_features": encoding.n_features,
        }, arrays
    state |= {
        "rows": "table",
        "kinds": encoding.kinds,
        "indicators": encoding.indicators,
        "hashing": vars(encoding.hashing) if encoding.hashing else None,
    }
    return state, arrays | {"fill": encoding.fill}


def import_encoding(state: dict[str, Any], arrays: dict[str, np.ndarray]) -> Encoding:
    scale, scaling = state["scale"], None
    if scale != "none":
        scaling = Scaling(arrays["spread"], state["typical"], arrays["centred"], arrays["centres"])
    if state["rows"] != "table":
        return MatrixEncoding(state["n_features"], scale, scaling, sparse=state["rows"] == "sparse")
    hashing = Hashing(**state["hashing"]) if state["hashing"] else None
    indicators = tuple((column, value) for column, value in state["indicators"])
    return TableEncoding(state["kinds"], arrays["fill"], scale, scaling, hashing, indicators)
