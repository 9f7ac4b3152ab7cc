"""Export to C and to ONNX. The core translates its predictor; this module finds that predictor."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _bridge
from .deployment import Deployment

if TYPE_CHECKING:
    from onnx import ModelProto


def to_c(model: Any, name: str = "model") -> str:
    """The text of one C99 header that predicts as the model does. It also compiles as C++.

    It takes what `save` takes, but for a precomputed kernel. The header has only `static const` data,
    allocates nothing and includes only `<math.h>`. It computes in `float` if that stays within 1e-4 of
    the predictions' spread, and else in `double`.

    Every name in it starts with `name`. For a row `const float *x` of `MODEL_FEATURES` values, in which
    NaN is a gap and a category is a code from one of the header's enumerations, it has `model_predict`
    and, where the model has them, `model_predict_proba`, `model_predict_interval`,
    `model_predict_quantiles` and `model_decision_function`.
    """
    deployment = Deployment.of(model)
    return deployment.model({}).to_c(name, _bridge.resources(memory_limit=deployment.estimator.memory_limit))


def to_onnx(model: Any, dtype: DTypeLike = np.float64) -> ModelProto:
    """The model as an ONNX graph. It takes what `save` takes, and needs the `onnx` extra.

    `dtype` is that of the inputs and outputs, float64 or float32. A float32 graph also computes in
    float32 if that stays within 1e-4 of the predictions' spread, and else in float64.

    The input is the matrix "X" or, if some column is text or a time, one input of shape (n, 1) for each
    column, under its name. A regressor's outputs are "prediction" and, if it has them, "quantiles" and
    "interval". The others' are "label", "decision" and, if it has them, "probabilities".
    """
    import onnx

    if np.dtype(dtype) not in _bridge.FLOATS:
        raise ValueError(f"dtype must be float32 or float64, got {np.dtype(dtype)}")
    deployment = Deployment.of(model)
    pairwise = getattr(deployment.estimator, "decision_function_shape", "ovr") == "ovo"
    resources = _bridge.resources(memory_limit=deployment.estimator.memory_limit)
    return onnx.load_from_string(
        deployment.model({}).to_onnx(np.dtype(dtype) == np.float32, pairwise, resources)
    )
