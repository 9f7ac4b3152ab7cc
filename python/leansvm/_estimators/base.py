"""What every estimator shares: scikit-learn's input handling around one call into the core."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_matrix, issparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import _bridge, _core
from .._bridge import Array, KernelFunction
from .._bridge.record import Record, printer, warn


@contextmanager
def all_or_nothing(estimator: BaseEstimator) -> Iterator[None]:
    """Leaves the estimator as it was if the fit fails or is interrupted."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def vector(values: Any, name: str) -> Array:
    """Targets or weights as floats. The core checks their length and values."""
    if not (type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "fiub"):
        values = check_array(values, ensure_2d=False, dtype=np.float64, input_name=name)
        if name != "y" and values.ndim != 1:
            raise ValueError(f"{name} must have one dimension, got shape {values.shape}")
        values = column_or_1d(values, warn=True)
    return np.require(values, np.float64, "A")


def row_weights(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    return vector(
        np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight, "sample_weight"
    )


def require_targets(estimator: BaseEstimator, y: Any) -> None:
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None")


# scikit-learn inspects the signature on every call, which takes as long as a small fit.
_parameter_names: Callable[[type], list[str]] = cache(lambda cls: cls._get_param_names())


class KernelMachine(BaseEstimator):
    """The base of every estimator. A subclass stores its parameters with `_store(locals())`."""

    #: The core's name for the estimator.
    _name: ClassVar[str]
    #: Whether `dual_coef_` is sparse when X was, as in `sklearn.svm`.
    _sparse_dual: ClassVar[bool] = False

    kernel: str | KernelFunction
    n_jobs: int | None
    memory_limit: float | None
    time_limit: float | None
    verbose: int
    n_features_in_: int
    feature_names_in_: Array
    support_: Array
    support_vectors_: Any
    dual_coef_: Any
    intercept_: Array
    status_: str
    gamma_: float

    def _store(self, arguments: dict[str, Any]) -> None:
        for name in arguments.keys() - {"self", "__class__"}:
            setattr(self, name, arguments[name])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_record" in vars(self)

    def fit(self, X: Any, y: ArrayLike | None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. A whole-number weight acts as that many copies of its row."""
        with all_or_nothing(self):
            start = self._start()
            given, X = X, self._rows(X, reset=True)
            data = {"y": np.empty(0), "classes": "[]", "basis": None, "tube": None, "start": start}
            data |= self._data(given, X, y) | {"weights": row_weights(sample_weight, _bridge.length(X))}
            x = _bridge.lazy_matrix(self.kernel, X, X) if callable(self.kernel) else _bridge.matrix(X)
            progress = printer(type(self).__name__, self.verbose)
            resources = _bridge.resources(self.n_jobs, self.memory_limit, self.time_limit, progress)
            record = Record.of(_core.fit(self._name, _bridge.dumps(self._core_params()), x, data, resources))
            self._adopt(record)
            # A callable kernel, and the rows that it needs, are not part of the core's model.
            self._function = self.kernel if callable(self.kernel) else None
            if self._function:
                self.support_vectors_ = _bridge.take(X, self.support_)
            warn(self._warnings(), type(self).__name__, stacklevel=2)
        return self

    def _warnings(self) -> list[dict[str, Any]]:
        return self._record.header["report"]["warnings"]

    def _core_params(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _parameter_names(type(self))}

    def _start(self) -> _core.Model | None:
        """The model to start from."""
        return None

    def _data(self, given: Any, X: Any, y: Any) -> dict[str, Any]:
        """The core's inputs beside X and the weights. `given` is X as the caller gave it."""
        require_targets(self, y)
        return {"y": vector(y, "y")}

    def _adopt(self, record: Record) -> None:
        """Sets the fitted attributes, from a fit or from a file."""
        arrays, report, vectors = record.arrays, record.header["report"], record.points("support_vectors")
        self._record, self._function = record, None
        self.support_ = arrays["support"].astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if vectors is None else vectors
        sparse = self._sparse_dual and issparse(vectors)
        self.dual_coef_ = csr_matrix(arrays["dual_coef"]) if sparse else arrays["dual_coef"]
        self.intercept_ = arrays["intercept"]
        self.n_support_ = np.array(arrays["n_support"].tolist() or [len(self.support_)], dtype=np.int32)
        self.gamma_ = self._gamma = record.header["gamma"]
        self.status_ = report["status"]
        self.fit_status_ = int(self.status_ != "optimal")
        self.shape_fit_ = (report["rows"], record.header["features"])
        self.history_ = report["history"]
        self.n_iter_: Any = report["iterations"][0]
        self.objective_: Any = report["objective"][0]

    def _rows(self, X: Any, reset: bool) -> Any:
        """X as an array or a CSR matrix, checked against the fit unless this is the fit."""
        if callable(self.kernel) if reset else self._function:
            validate_data(self, X, reset=reset, skip_check_array=True)
            return _bridge.indexable(X)
        # scikit-learn's checks take longer than a one-row prediction, so plain arrays skip them.
        if _bridge.is_ready(X) and "feature_names_in_" not in vars(self):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == self.n_features_in_:
                return X
        return validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=_bridge.FLOATS, ensure_all_finite=False
        )

    def _functions(self, given: Any, X: Any, what: str) -> tuple[Array | None, Array | None]:
        """The caller's basis and width functions at X."""
        return None, None

    def _query(self, what: str, X: Any) -> Array:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        given, X = X, self._rows(X, reset=False)
        if self._function:
            places = np.zeros(self.shape_fit_[0], dtype=np.intp)
            places[self.support_] = np.arange(len(self.support_))
            x = _bridge.lazy_matrix(self._function, X, self.support_vectors_, places)
        else:
            x = _bridge.matrix(X)
        resources = _bridge.resources(self.n_jobs, self.memory_limit)
        return self._record.model.query(what, x, *self._functions(given, X, what), resources)

    def _pair_coefficients(self) -> Any:
        """One row for each decision function, with a column for each support vector."""
        return self._record.arrays["dual_coef"]

    @property
    def coef_(self) -> Any:
        """The weight of each feature, for the linear kernel."""
        if not self.__sklearn_is_fitted__() or self._record.estimator[1]["kernel"] != "linear":
            raise AttributeError("coef_ is only available after a fit with the linear kernel")
        return csr_matrix(self._pair_coefficients()) @ self.support_vectors_


class TubeMixin:
    """For a regressor that has a tube."""

    _query: Callable[[str, Any], Array]

    def predict_tube(self, X: Any) -> Array:
        """The tube's lower and upper edge, of shape (n, 2).

        The tube describes the training loss and holds fewer new rows than training rows. It is
        not a prediction interval: `IntervalRegressor` gives those.
        """
        return self._query("tube", X)


def labels_json(classes: Array) -> str:
    return json.dumps([_bridge.plain(label) for label in classes])
