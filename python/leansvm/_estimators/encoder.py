"""The core's step from columns to features, as a scikit-learn transformer."""

from __future__ import annotations

import json
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from .. import _bridge, _core
from .._bridge import Array, tables
from .._distributed import in_memory


@_bridge.public
class Encoder(TransformerMixin, BaseEstimator):
    """Turns a raw table into features for the exact models.

    `Encoder()` learns the columns as the lean models do. Numbers are standardised, with the median for
    a gap. Text is one-hot encoded, and a new or rare category sets no indicator. A date makes time and
    calendar features. Identifiers, and empty and constant columns, are left out. A frame's columns are
    matched by name if the fit had names.

    `load` returns a pipeline's preprocessing as an `Encoder` with fixed constants, which `fit` keeps.

    Parameters
    ----------
    spec : optional
        The fixed constants, which `load` sets.
    named : bool
        Whether the columns of `spec` had names.

    Attributes
    ----------
    left_out_ : dict
        The columns that make no feature, each with "empty", "constant" or "identifier".
    n_features_in_ : int
    feature_names_in_ : ndarray
        Only after a fit on a frame with names.
    """

    def __init__(self, spec: Any = None, named: bool = True) -> None:
        self.spec = spec
        self.named = named

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return self.spec is not None or hasattr(self, "_learned")

    def __getstate__(self) -> dict[str, Any]:
        """The core's encoders as JSON text, so that a pickle names only this class."""
        state = super().__getstate__()
        return {
            name: value.json() if isinstance(value, _core.Encoder) else value for name, value in state.items()
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored = [name for name in ("spec", "_learned") if isinstance(state.get(name), str)]
        super().__setstate__(state | {name: _core.Encoder(state[name]) for name in stored})

    @property
    def core(self) -> _core.Encoder:
        """The steps, as the core holds them."""
        check_is_fitted(self)
        if self.spec is None:
            return self._learned
        return _core.Encoder(json.dumps(self.spec)) if isinstance(self.spec, dict) else self.spec

    @property
    def _by_name(self) -> bool:
        check_is_fitted(self)
        return self._learned_names if self.spec is None else self.named

    @property
    def n_features_in_(self) -> int:
        return len(self.core.columns)

    @property
    def feature_names_in_(self) -> Array:
        if not self._by_name:
            raise AttributeError("the encoder was fitted without column names")
        return np.array(self.core.columns, dtype=object)

    @property
    def left_out_(self) -> dict[str, str]:
        return dict(self.core.left_out())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learns the columns of X, unless the constants are fixed."""
        if self.spec is not None:
            return self
        (X,) = in_memory(X)
        if not tables.is_table(X):
            X = check_array(X, ensure_all_finite=False, input_name="X", estimator=self)
        table = tables.read(X)
        learned = _core.Encoder.learn(table, False, _bridge.resources())
        if not learned.needs():
            raise ValueError(
                f"X has {table.shape[0]} sample(s) and no column to learn from: each of its "
                f"{table.shape[1]} is empty, constant or an identifier"
            )
        self._learned, self._learned_names = learned, tables.names(X) is not None
        return self

    def transform(self, X: Any) -> Any:
        """The features of X's rows: a sparse matrix if there are over 512 indicators, or else an array."""
        core = self.core
        rows: Any
        (X,) = in_memory(X)
        if tables.is_table(X):
            rows = tables.read(X, core, self._by_name)
        else:
            X = _bridge.numeric(X, "X")
            if X.shape[1] != (width := len(core.columns)):
                raise ValueError(
                    f"X has {X.shape[1]} features, but Encoder is expecting {width} features as input"
                )
            rows = _bridge.matrix(X)
        features = core.transform(rows, _bridge.resources())
        if isinstance(features, np.ndarray):
            return features
        width, indptr, indices, data = features
        return csr_matrix((data, indices, indptr), shape=(len(indptr) - 1, width))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """A name for each feature, such as `size`, `colour_red` or `sold_weekday_6`."""
        core = self.core
        if input_features is not None:
            columns = np.asarray(input_features, dtype=object).tolist()
            if self._by_name and columns != core.columns:
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(columns) != (width := len(core.columns)):
                raise ValueError(f"input_features should have length equal to {width}, got {len(columns)}")
            core = _core.Encoder(json.dumps(json.loads(core.json()) | {"columns": columns}))
        return np.array(core.feature_names(), dtype=object)
