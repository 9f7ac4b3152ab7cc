"""The kernel engine, for any use."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _bridge, _core
from ._bridge import Array, KernelFunction


def kernel_matrix(
    X: Any,
    Y: Any = None,
    kernel: str | KernelFunction = "rbf",
    *,
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    power: float = 1.0,
    dtype: DTypeLike | None = None,
    memory_limit: float | None = None,
    n_jobs: int | None = None,
) -> Array:
    """The matrix of k(xᵢ, yⱼ), for dense or sparse rows. Y is X if it is not given.

    The kernel's parameters are those of `NuLPR`. `gamma="scale"` is taken from Y, so
    `kernel_matrix(X_test, X_train)` matches `kernel_matrix(X_train)`. The result is float32 if X
    and Y both are, and else float64, unless `dtype` says which.
    """
    if callable(kernel):
        values = _bridge.call_kernel(kernel, _bridge.indexable(X), _bridge.indexable(X if Y is None else Y))
        if not np.isfinite(values).all():
            raise ValueError("the kernel function's output contains NaN or infinity")
        return values.astype(dtype, copy=False)
    X = _bridge.numeric(X, "X")
    Y = X if Y is None else _bridge.numeric(Y, "Y")
    precision = np.result_type(X.dtype, Y.dtype) if dtype is None else np.dtype(dtype)
    if precision not in _bridge.FLOATS:
        raise ValueError(f"dtype must be float32 or float64, got {precision}")
    params = _bridge.dumps(
        {"kernel": kernel, "gamma": gamma, "degree": degree, "coef0": coef0, "power": power}
    )
    resources = _bridge.resources(n_jobs, memory_limit)
    return _core.kernel_matrix(
        params, _bridge.matrix(X), _bridge.matrix(Y), precision == np.float32, resources
    )
