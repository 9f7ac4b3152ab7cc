"""Export to ONNX, which needs the `onnx` extra."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from onnx import ModelProto


def to_onnx(model: Any) -> ModelProto:
    """The model as an ONNX graph in float64. It takes what `save` takes.

    The input is the matrix "X" or, if some column is text, one input of shape (n, 1) for each
    column, under its name. A regressor's outputs are "prediction" and, if it has intervals,
    "interval". The others' are "label" and "decision".
    """
    from .outputs import export

    return export(model)
