"""Writing an ONNX graph as arithmetic on named values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from torch import Tensor

OPSET = 17  # the first with LayerNormalization
_IR_VERSION = 8  # that opset's own, so that an older runtime opens the file


@dataclass(frozen=True)
class Value:
    graph: "Graph"
    name: str

    def op(self, kind: str, *others: Any, **attributes: Any) -> "Value":
        """An ONNX operator on this value and `others`. Any that is no `Value` is a constant."""
        return self.graph.op(kind, self, *others, **attributes)

    def __add__(self, other: Any) -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.op("Sub", other)

    def __mul__(self, other: Any) -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.op("Div", other)

    def __matmul__(self, other: Any) -> "Value":
        return self.op("MatMul", other)

    def cast(self, dtype: type) -> "Value":
        return self.op("Cast", to=_element_type(dtype))

    def column(self) -> "Value":
        """`[rows]` to `[rows, 1]`."""
        return self.op("Unsqueeze", [1])

    def look_up(self, table: Any) -> "Value":
        """The rows of `table` at these indices."""
        return self.graph.op("Gather", table, self)


def _element_type(dtype: type) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Graph:
    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="fastspeech")

    def input(self, name: str, dtype: type, shape: Sequence[int | str], about: str) -> Value:
        self._graph.input.append(
            helper.make_tensor_value_info(name, _element_type(dtype), shape, about)
        )
        return Value(self, name)

    def output(
        self, x: Value, name: str, dtype: type, shape: Sequence[int | str], about: str
    ) -> Value:
        self._graph.output.append(
            helper.make_tensor_value_info(name, _element_type(dtype), shape, about)
        )
        self._graph.node.append(helper.make_node("Identity", [x.name], [name], name))
        return Value(self, name)

    def named(self, x: Value, name: str, dtype: type, shape: Sequence[int | str]) -> Value:
        """Give an inner value a name and a shape, so that the graph can be cut there."""
        self.output(x, name, dtype, shape, "")
        self._graph.value_info.append(self._graph.output.pop())
        return Value(self, name)

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> Value:
        names = [x.name if isinstance(x, Value) else self._constant(x) for x in inputs]
        name = f"{kind}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(kind, names, [name], name, **attributes))
        return Value(self, name)

    def _constant(self, value: Any) -> str:
        """Python's floats become float32. Arrays and tensors keep their types."""
        if isinstance(value, Tensor):
            value = value.detach().numpy()
        elif not isinstance(value, np.ndarray | np.generic):
            value = np.array(value)
            value = value.astype(np.float32 if value.dtype.kind == "f" else np.int64)
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def model(self, metadata: dict[str, str]) -> onnx.ModelProto:
        model = helper.make_model(
            self._graph,
            producer_name="fastspeech",
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=_IR_VERSION,
        )
        helper.set_model_props(model, metadata)
        return model
