"""A thin builder of ONNX graphs. The only module that needs the `onnx` extra."""

from itertools import count
from typing import Any

import numpy as np

from mistakebound.errors import InputError

try:
    from onnx import helper, numpy_helper
except ImportError:
    raise InputError("Exporting needs the onnx package: pip install 'mistakebound[onnx]'") from None

# Old enough for any runtime since 2022.
IR_VERSION, OPSETS = 8, {"": 17, "ai.onnx.ml": 2}


class Graph:
    """Values are known by their names. Declare the inputs first: theirs are the user's, and stay as given."""

    def __init__(self) -> None:
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._taken: set[str] = set()
        self._numbers = count()
        self.matrix = ""  # the rows as float64, for a model that takes a matrix

    def input(self, name: str, dtype: Any, *row_shape: int) -> str:
        self._inputs.append(_declared(name, dtype, row_shape))
        self._taken.add(name)
        return name

    def output(self, name: str, value: str, dtype: Any, *row_shape: int) -> None:
        name = self._free(name)
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(_declared(name, dtype, row_shape))

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """The result of `operator`. An operand is a value's name, or else a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in operands]
        result = self._free(f"{operator}_{next(self._numbers)}")
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def cast(self, value: str, dtype: Any) -> str:
        return self.apply("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def look_up(self, strings: str, numbers: dict[str, int]) -> str:
        """Each string's number, or 0 if it has none."""
        table = {"keys_strings": list(numbers), "values_int64s": list(numbers.values())}
        return self.apply("LabelEncoder", strings, domain="ai.onnx.ml", default_int64=0, **table)

    def serialised(self) -> bytes:
        graph = helper.make_graph(self._nodes, "model", self._inputs, self._outputs, self._constants)
        opsets = [helper.make_opsetid(*pair) for pair in OPSETS.items()]
        model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets)
        model.producer_name = "mistakebound"
        return model.SerializeToString()

    def _constant(self, value: Any) -> str:
        name = self._free(f"constant_{next(self._numbers)}")
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _free(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def _declared(name: str, dtype: Any, row_shape: tuple[int, ...]) -> Any:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, ["rows", *row_shape])
