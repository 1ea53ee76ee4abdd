"""An encoding as JSON and arrays, for the model file."""

from typing import Any

import numpy as np

from mistakebound.models.container import State
from mistakebound.models.encoding import Encoding
from mistakebound.models.hashing import Hashing
from mistakebound.models.matrix_encoding import MatrixEncoding
from mistakebound.models.scaling import Scaling
from mistakebound.models.table_encoding import TableEncoding


def export_encoding(encoding: Encoding) -> State:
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
