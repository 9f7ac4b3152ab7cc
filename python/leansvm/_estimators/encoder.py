"""The core's scaling and one-hot step, as a scikit-learn transformer."""

from __future__ import annotations

import json
from numbers import Number
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, TransformerMixin

from .. import _bridge, _core
from .._bridge import Array
from .._bridge.record import points


class Encoder(TransformerMixin, BaseEstimator):
    """The preprocessing of a saved pipeline. `load` returns it as the pipeline's first step.

    It fills gaps, encodes categories and scales, with the constants that were saved: `fit` changes
    nothing. A data frame's columns are matched by name if the pipeline was fitted on one.

    Parameters
    ----------
    spec : dict
        The "encoder" of the model file.
    named : bool
        Whether the columns had names.
    """

    def __init__(self, spec: dict[str, Any], named: bool = True) -> None:
        self.spec = spec
        self.named = named

    def __sklearn_is_fitted__(self) -> bool:
        return True

    @property
    def n_features_in_(self) -> int:
        return len(self.spec["columns"])

    @property
    def feature_names_in_(self) -> Array:
        if not self.named:
            raise AttributeError("the pipeline was fitted without column names")
        return np.array(self.spec["columns"], dtype=object)

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> Any:
        """The model's features for the rows of X."""
        names = self.spec["columns"]
        rows: Any
        if self.named and hasattr(X, "columns"):
            rows = [(name, _cells(X[name])) for name in X.columns if name in names]
        elif issparse(X) or (X := _table(X)).dtype.kind in "fiub":
            rows = _bridge.matrix(_bridge.numeric(X, "X"))
        elif X.shape[1:] == (len(names),):
            rows = list(zip(names, map(_cells, X.T), strict=True))
        else:
            raise ValueError(f"X must have {len(names)} columns, got shape {X.shape}")
        width, arrays = _core.encode(json.dumps(self.spec), rows, _bridge.resources())
        return points(arrays, "features", int(width))


def _table(X: Any) -> Array:
    # NumPy would turn the numbers of a mixed list into text.
    return np.asarray(X, dtype=object if isinstance(X, list) else None)


def _cells(column: Any) -> Any:
    """A column as floats with NaN for gaps, or as text with None for gaps."""
    values = np.asarray(column)
    if values.dtype.kind in "fiub":
        return values.astype(np.float64)
    if any(isinstance(value, str) for value in values):
        return [value if isinstance(value, str) else None for value in values.tolist()]
    return np.array([np.nan if _is_gap(value) else _number(value) for value in values])


def _is_gap(value: Any) -> bool:
    # pandas's NA cannot be compared, and pandas may not be installed.
    return value is None or type(value).__name__ == "NAType"


def _number(value: Any) -> float:
    if not isinstance(value, Number | np.bool_):
        raise ValueError(f"X has the value {value!r}, which is neither a number nor text")
    return float(value)  # type: ignore[arg-type]
