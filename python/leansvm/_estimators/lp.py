"""Sparse kernel regression by linear programming."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import RegressorMixin, clone

from .. import _bridge, _core
from .._bridge import Array, KernelFunction, public
from .base import TubeMixin
from .machine import KernelMachine

if TYPE_CHECKING:
    from .._core import _Report

Functions = Callable[[Any], Any]


def _named(given: Any, X: Any) -> Any:
    """A transformer gets the caller's data frame, since it may choose columns by name."""
    return given if hasattr(given, "columns") else X


def _evaluate(name: str, function: Any, given: Any, X: Any) -> Array | None:
    if function is None:
        return None
    values = _bridge.dense(
        function.transform(_named(given, X)) if hasattr(function, "transform") else function(X)
    )
    if values.ndim not in (1, 2):
        raise ValueError(f"{name} must return a row for each row of X, got shape {values.shape}")
    return values[:, None] if values.ndim == 1 else values


class _PerRow:
    """Stands behind an attribute with an entry for each training row, to say why it may be missing."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        raise AttributeError(f"{self.name} needs a fit, or a file that was saved with certificate=True")


class LinearProgramme(RegressorMixin, KernelMachine):
    """What the three linear-programming regressors share.

    Parameters
    ----------
    C : float or "auto"
        The cost of a unit of error. "auto" chooses it from the data, for a model whose terms are
        under a quarter of the distinct rows (or under 25) and under 2,000. It may prune to that
        budget, and hold b at the median of y where outlying rows would leave b far from the targets.
    gamma : float, "adaptive", "scale" or "auto"
        "adaptive" divides each column by its spread, and then is "scale". Under `C="auto"` it is up to
        four times smaller on wide data. The others are as in `sklearn.svm`.
    scale_columns : bool or None
        Whether the kernel sees X / `column_scales_`. None is True for "adaptive", and False otherwise.
    clip : bool
        Whether predictions are held near the range of y, if the kernel is bounded and there is no basis.
    basis : None, "linear", callable or transformer
        Unpenalised functions of X beside the intercept. "linear" fits its trend first, and the kernel
        terms to what that leaves. Other functions are fitted together with the terms.
    max_terms : int or None
        The most kernel terms that the model may have.
    tol : float
        The relative duality gap to reach. A fit that misses it raises `ConvergenceWarning`.
    solver : "auto" or "interior-point"
        "interior-point" runs a primal-dual method on the whole programme, for small problems.
    warm_start : bool
        Start from the last fit, if it had as many rows. This changes only the time taken.

    Attributes
    ----------
    epsilon_, tube_coef_
        The half-width (its training mean if it varies), and its coefficients, the constant first.
    tube_support_
        The rows on or outside the tube, which Smola and his colleagues call support vectors.
    basis_coef_, C_
        The basis coefficients, and the C that was used.
    objective_, multipliers_, duality_gap_
        The objective, a feasible dual point β, and the relative gap between the two.
    """

    C: float | str
    basis: Any
    warm_start: bool
    _given: dict[str, Any]
    multipliers_: Any = _PerRow()
    tube_support_: Any = _PerRow()

    def _start(self) -> _core.Model | None:
        return self._model if self.warm_start and self.__sklearn_is_fitted__() else None

    def _data(self, given: Any, X: Any, y: Any) -> dict[str, Any]:
        data, self._given = super()._data(given, X, y), {}
        for name in ("basis", "tube"):
            function = getattr(self, name, None)
            if hasattr(function, "transform"):
                self._given[name] = clone(function).fit(_named(given, X), data["y"])
            elif callable(function):
                self._given[name] = function
        return data | dict(zip(("basis", "tube"), self._functions(given, X, "tube"), strict=True))

    def _core_params(self) -> dict[str, Any]:
        return super()._core_params() | dict.fromkeys(self._given, "given")

    def _functions(self, given: Any, X: Any, what: str) -> tuple[Array | None, Array | None]:
        tube = self._given.get("tube") if what == "tube" else None
        return _evaluate("basis", self._given.get("basis"), given, X), _evaluate("tube", tube, given, X)

    def _adopt(self, model: _core.Model, report: _Report) -> None:
        super()._adopt(model, report)
        self._given = getattr(self, "_given", {})
        self.C_: float = report.c
        self.duality_gap_: float = report.gap
        self.epsilon_: float = model.epsilons[0] or 0.0
        self.tube_coef_, self.basis_coef_ = model.tube_coef, model.basis_coef
        if len(report.multipliers):
            self.multipliers_, self.tube_support_ = report.multipliers, np.asarray(report.tube_support, int)

    def _callables(self) -> list[str]:
        return [*super()._callables(), *self._given]

    def predict(self, X: Any) -> Array:
        """The fitted function at each row of X."""
        return self._query("values", X)


@public
class NuLPR(TubeMixin, LinearProgramme):
    """ν-LPR: sparse kernel regression that tunes its own error tube.

    With f(x) = Σⱼ αⱼ k(xⱼ, x) + b, it minimises Σ|αⱼ| + C Σ wᵢ (max(0, |yᵢ − f(xᵢ)| − ε) + νε)
    over α, b and ε ≥ 0, and proves the optimum. At the defaults neither X nor y needs scaling. The
    model is from Smola, Schölkopf and Rätsch, "Linear Programs for Automatic Accuracy Control in
    Regression".

    Parameters
    ----------
    nu : float in (0, 1]
        At most this fraction of the rows lies outside the tube, and at least this on or outside.
    tube : "constant", "kernel" or callable
        The tube's shape. A callable returns non-negative functions of X, one in each column.
    """

    _name = "NuLPR"

    def __init__(
        self,
        nu: float = 0.5,
        C: float | str = "auto",
        *,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str = "adaptive",
        degree: int = 3,
        coef0: float = 0.0,
        power: float = 1.0,
        scale_columns: bool | None = None,
        clip: bool = True,
        basis: Any = None,
        tube: str | Functions = "constant",
        max_terms: int | None = None,
        tol: float = 1e-6,
        solver: str = "auto",
        warm_start: bool = False,
        max_iter: int = -1,
        time_limit: float | None = None,
        memory_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


@public
class LPR(TubeMixin, LinearProgramme):
    """ε-LPR: sparse kernel regression with a tube of fixed half-width `epsilon`.

    It minimises Σ|αⱼ| + C Σ wᵢ max(0, |yᵢ − f(xᵢ)| − ε).

    Parameters
    ----------
    epsilon : float
        The tube's half-width, in the units of y. Errors within it cost nothing.
    """

    _name = "LPR"

    def __init__(
        self,
        epsilon: float = 0.1,
        C: float | str = "auto",
        *,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str = "adaptive",
        degree: int = 3,
        coef0: float = 0.0,
        power: float = 1.0,
        scale_columns: bool | None = None,
        clip: bool = True,
        basis: Any = None,
        max_terms: int | None = None,
        tol: float = 1e-6,
        solver: str = "auto",
        warm_start: bool = False,
        max_iter: int = -1,
        time_limit: float | None = None,
        memory_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


@public
class QuantileLPR(LinearProgramme):
    """Sparse kernel regression of the conditional `quantile` q.

    It minimises Σ|αⱼ| + C Σ wᵢ max(q·rᵢ, (q − 1)·rᵢ), where rᵢ = yᵢ − f(xᵢ).

    Parameters
    ----------
    quantile : float in (0, 1)
        The share of the targets that the fit should lie above.
    """

    _name = "QuantileLPR"

    def __init__(
        self,
        quantile: float = 0.5,
        C: float | str = "auto",
        *,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str = "adaptive",
        degree: int = 3,
        coef0: float = 0.0,
        power: float = 1.0,
        scale_columns: bool | None = None,
        clip: bool = True,
        basis: Any = None,
        max_terms: int | None = None,
        tol: float = 1e-6,
        solver: str = "auto",
        warm_start: bool = False,
        max_iter: int = -1,
        time_limit: float | None = None,
        memory_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())
