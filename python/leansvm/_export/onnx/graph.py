"""A small builder for ONNX graphs."""

from __future__ import annotations

from itertools import count
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper

#: The first operator set that compares strings, and the file version that goes with it.
_OPSET, _IR_VERSION = 19, 9
DOUBLE, INT64, STRING, BOOL = TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING, TensorProto.BOOL


class Graph:
    """Values are known by name. An operand that is not a name becomes a constant."""

    def __init__(self, parent: Graph | None = None) -> None:
        self._numbers: Any = parent._numbers if parent else count()
        self._proto = GraphProto(name=f"leansvm:{next(self._numbers)}")

    def input(self, name: str | None, kind: int, shape: list[Any]) -> str:
        name = name or self._name()
        self._proto.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name: str | None, value: str, kind: int, shape: list[Any]) -> None:
        name = name or self._name()
        while any(given.name == name for given in self._proto.input):
            name += "_"
        self._proto.node.append(helper.make_node("Identity", [value], [name]))
        self._proto.output.append(helper.make_tensor_value_info(name, kind, shape))

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        inputs = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        name = self._name()
        self._proto.node.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        tensor = numpy_helper.from_array(
            array.astype(object) if array.dtype.kind == "U" else array, self._name()
        )
        self._proto.initializer.append(tensor)
        return tensor.name

    def _name(self) -> str:
        return f"leansvm:{next(self._numbers)}"

    def body(self) -> GraphProto:
        return self._proto

    def model(self) -> ModelProto:
        opsets = [helper.make_opsetid("", _OPSET)]
        return helper.make_model(
            self._proto, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="leansvm"
        )
