"""The standard SVMs with one decision function, as `sklearn.svm` has them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin, RegressorMixin

from .._bridge import Array, KernelFunction, public
from .base import TubeMixin
from .machine import KernelMachine
from .wording import reword, terminated_early

if TYPE_CHECKING:
    from .. import _core
    from .._core import _Report, _Resources


class QuadraticProgramme(KernelMachine):
    """A model that solves the standard quadratic programme.

    Parameters
    ----------
    tol : float
        The largest violation of the optimality conditions, relative to the margin. A fit that misses
        it raises `ConvergenceWarning`.
    shrinking : bool
        Whether rows that have settled are set aside until the end. It changes only the time taken.
    cache_size : float
        Megabytes of kernel columns that each running solve may keep.

    Attributes
    ----------
    objective_, optimality_gap_
        The dual objective, and the violation that `tol` bounds.
    """

    _sparse_dual = True

    max_iter: int

    def _solve(self, X: Any, data: dict[str, Any], resources: _Resources) -> _core.Model:
        try:
            return super()._solve(X, data, resources)
        except ValueError as error:
            reword(error, self, X, data["weights"])
            raise

    def _warnings(self, report: _Report) -> list[dict[str, Any]]:
        found = super()._warnings(report)
        if report.status == "iteration_limit":
            found[0]["opening"] = terminated_early(self.max_iter)
        return found

    def _adopt(self, model: _core.Model, report: _Report) -> None:
        super()._adopt(model, report)
        self.optimality_gap_: float = report.gap


class SupportVectorRegressor(TubeMixin, RegressorMixin, QuadraticProgramme):
    """What `SVR` and `NuSVR` share.

    Parameters
    ----------
    C : float
        The cost of a unit of error outside the tube. A larger C regularises less. It must be finite.
    tol : float
        The largest violation of the optimality conditions, relative to the targets' spread, or to C
        if that is smaller. A fit that misses it raises `ConvergenceWarning`.

    Attributes
    ----------
    epsilon_
        The tube's half-width.
    """

    def _adopt(self, model: _core.Model, report: _Report) -> None:
        super()._adopt(model, report)
        self.epsilon_: float = model.epsilons[0] or 0.0

    def predict(self, X: Any) -> Array:
        """The fitted function at each row of X."""
        return self._query("values", X)


@public
class SVR(SupportVectorRegressor):
    """ε-support vector regression, with the parameters and attributes of `sklearn.svm.SVR`.

    Parameters
    ----------
    epsilon : float
        The tube's half-width, in the units of y. Errors within it cost nothing.
    """

    _name = "SVR"

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        power: float = 1.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        max_iter: int = -1,
        time_limit: float | None = None,
        memory_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


@public
class NuSVR(SupportVectorRegressor):
    """ν-support vector regression, with the parameters and attributes of `sklearn.svm.NuSVR`.

    Parameters
    ----------
    nu : float in (0, 1]
        At most this fraction of the rows lies outside the tube, and at least this fraction are
        support vectors. The tube's width follows from it.
    """

    _name = "NuSVR"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        power: float = 1.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        max_iter: int = -1,
        time_limit: float | None = None,
        memory_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


@public
class OneClassSVM(OutlierMixin, QuadraticProgramme):
    """Novelty detection, with the parameters and attributes of `sklearn.svm.OneClassSVM`.

    Parameters
    ----------
    nu : float in (0, 1]
        At most this fraction of the training rows is rejected.
    tol : float
        The largest violation of the optimality conditions. A fit that misses it raises
        `ConvergenceWarning`.

    Attributes
    ----------
    offset_
        `score_samples` less `decision_function`.
    """

    _name = "OneClassSVM"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        power: float = 1.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        max_iter: int = -1,
        time_limit: float | None = None,
        memory_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the boundary of the rows of X. y is ignored."""
        return super().fit(X, None, sample_weight)

    def _data(self, given: Any, X: Any, y: Any) -> dict[str, Any]:
        return {}

    def _adopt(self, model: _core.Model, report: _Report) -> None:
        super()._adopt(model, report)
        self.offset_ = -self.intercept_

    def decision_function(self, X: Any) -> Array:
        """Negative for outliers, and 0 or more for inliers."""
        return self._query("decisions", X)[:, 0]

    def score_samples(self, X: Any) -> Array:
        """The decision function without its offset."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Array:
        """+1 for inliers and −1 for outliers."""
        return self._query("values", X).astype(np.intp)
