"""The estimators whose terms are support vectors: training rows, under one kernel."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy.sparse import csr_array, csr_matrix, diags, issparse
from sklearn import get_config
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from .. import _bridge, _core
from .._bridge import Array, KernelFunction
from .base import CoreEstimator

if TYPE_CHECKING:
    from .._core import _Report, _Resources


class KernelMachine(CoreEstimator):
    """An estimator with a `kernel` parameter, and the fitted attributes of `sklearn.svm`.

    Parameters
    ----------
    kernel : "rbf", "power_exponential", "linear", "poly", "sigmoid", "precomputed" or callable
        With "precomputed", X is the kernel matrix against the training rows. A callable takes two
        blocks of rows and returns their kernel matrix.
    gamma : float, "scale", "auto" or "adaptive"
        The kernel's factor on a distance or an inner product. "scale" is 1 / (features · X.var()), and
        "auto" 1 / features. "adaptive" divides each column by its spread, and then is "scale".
    degree : int
        The polynomial kernel is (gamma·⟨x, z⟩ + coef0)^degree.
    coef0 : float
        The constant of the polynomial kernel, and of the sigmoid, tanh(gamma·⟨x, z⟩ + coef0).
    power : float in (0, 2]
        The power-exponential kernel is exp(−gamma·‖x − z‖^power).
    max_iter : int
        The most iterations of a solve. −1 leaves the solver's own generous limit.

    Attributes
    ----------
    support_, support_vectors_, n_support_
        The support vectors' rows in X, their features, and their number (for each class, if any).
    dual_coef_, intercept_
        Their coefficients and the constant, laid out as in `sklearn.svm`. They are read-only.
    coef_
        The weight of each feature, for the linear kernel.
    gamma_, column_scales_
        The gamma that was used, and what the kernel divides X by.
    """

    #: Whether `dual_coef_` is sparse when X was, as in `sklearn.svm`.
    _sparse_dual: ClassVar[bool] = False
    _read_only = frozenset({"support_", "support_vectors_", "dual_coef_", "intercept_", "basis_coef_"})

    kernel: str | KernelFunction
    support_: Array
    support_vectors_: Any
    dual_coef_: Any
    intercept_: Array
    gamma_: float
    #: A callable kernel and its support rows, which are not part of the core's model.
    _function: KernelFunction | None = None
    _function_rows: Any = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def _rows(self, X: Any, reset: bool) -> Any:
        if callable(self.kernel) if reset else self._function:
            validate_data(self, X, reset=reset, skip_check_array=True)
            return _bridge.indexable(X)
        if self.kernel == "precomputed" and issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported: pass X.toarray()")
        return super()._rows(X, reset)

    def _solve(self, X: Any, data: dict[str, Any], resources: _Resources) -> _core.Model:
        if not callable(self.kernel):
            self._function = self._function_rows = None
            return super()._solve(X, data, resources)
        x = _bridge.lazy_matrix(self.kernel, X, X)
        model = _core.fit(self._name, _bridge.dumps(self._core_params()), x, data, resources)
        self._function, self._function_rows = self.kernel, _bridge.take(X, model.support.astype(np.intp))
        return model

    def _adopt(self, model: _core.Model, report: _Report) -> None:
        super()._adopt(model, report)
        vectors = self._function_rows if self._function else model.support_vectors
        as_sparse = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
        if issparse(vectors) and not self._function:
            vectors = as_sparse(vectors)
        self.support_ = model.support.astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if vectors is None else vectors
        sparse = self._sparse_dual and issparse(vectors) and not self._function
        self.dual_coef_ = as_sparse(model.dual_coef) if sparse else model.dual_coef
        self.intercept_ = model.intercept
        self.n_support_ = np.array(model.counts or [model.n_terms], dtype=np.int32)
        self.gamma_ = self._gamma = model.gamma
        # A view, since X can have millions of sparse columns.
        self.column_scales_ = np.broadcast_to(1.0, model.n_features) if model.scales is None else model.scales
        self.fit_status_ = int(report.status != "optimal")
        self.shape_fit_ = (report.rows, model.n_features)
        self.n_iter_: Any = int(report.iterations[0])
        self.objective_: Any = float(report.objective[0])

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_record" in state and state["_function"]:  # A pickle of release 0.1.0.
            state = state | {"_function_rows": state["support_vectors_"]}
        super().__setstate__(state)

    def _callables(self) -> list[str]:
        return ["kernel"] if self._function else []

    def _query_input(self, X: Any) -> Any:
        if not self._function:
            return _bridge.matrix(X)
        places = np.zeros(self.shape_fit_[0], dtype=np.intp)
        places[self.support_] = np.arange(self.n_terms_)
        return _bridge.lazy_matrix(self._function, X, self._function_rows, places)

    @property
    def coef_(self) -> Any:
        """The weight of each feature, for the linear kernel."""
        if not self.__sklearn_is_fitted__() or self._model.kernel != "linear":
            raise AttributeError("coef_ is only available after a fit with the linear kernel")
        weights = self._model.coefficients_by_decision @ self.support_vectors_
        if (scales := self._model.scales) is not None:
            weights = weights @ diags(scales**-2)
        if issparse(weights):
            weights = type(self.support_vectors_)(weights)
        (weights.data if issparse(weights) else weights).flags.writeable = False
        return weights
