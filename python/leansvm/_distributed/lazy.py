"""Predictions that are Dask collections themselves."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import dask.array
import numpy as np

from .._bridge import Array, length


def mapped(estimator: Any, method: str, X: Any) -> Any:
    """`method` of each partition of X: a series for one value of each row of a dataframe, else an array.

    A later fit of the estimator does not change the result.
    """
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array or a table, got X with {X.ndim} dimension(s)")
    is_frame = hasattr(X, "columns")
    # One row shows the result's shape and type, and whether the columns are those of the fit.
    row = X._meta.reindex([0]) if is_frame else np.zeros((1, X.shape[1]))
    empty = getattr(estimator, method)(row)[:0]
    predict = partial(_predict, getattr(_one_thread(estimator), method), empty)
    if is_frame and empty.ndim == 1:
        series = partial(_series, predict)
        return X.map_partitions(series, meta=series(X._meta), enforce_metadata=False)
    if is_frame:
        task, shape = dask.delayed(predict, pure=False), (np.nan, *empty.shape[1:])
        blocks = [dask.array.from_delayed(task(piece), shape, meta=empty) for piece in X.to_delayed()]
        return dask.array.concatenate(blocks)
    axes = dict(zip("kl", empty.shape[1:], strict=False))
    return dask.array.blockwise(
        predict, "i" + "".join(axes), X, "ij", new_axes=axes, concatenate=True, meta=empty
    )


def _one_thread(estimator: Any) -> Any:
    """A copy for Dask's tasks, which already run side by side."""
    estimator = copy(estimator)
    if hasattr(estimator, "estimator_"):
        estimator.estimator_ = _one_thread(estimator.estimator_)
    elif hasattr(estimator, "n_jobs"):
        estimator.n_jobs = 1
    return estimator


def _predict(method: Callable[[Any], Array], empty: Array, X: Any) -> Array:
    return method(X) if length(X) else empty


def _series(predict: Callable[[Any], Array], X: Any) -> Any:
    import pandas as pd

    return pd.Series(predict(X), index=X.index, name="prediction")
