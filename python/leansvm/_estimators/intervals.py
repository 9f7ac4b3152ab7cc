"""Prediction intervals by split conformal prediction, shaped by the model's own quantiles or tube."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, assert_all_finite, check_random_state, get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from .. import _core
from .._bridge import Array, dense, public, take
from .._distributed import in_memory, is_lazy
from .._distributed.score import LazyScore
from .base import all_or_nothing, require_targets, vector
from .layers import last_step, layers
from .lean import LeanRegressor

#: The default share of the rows that calibrates, up to a count that pins the coverage to ±0.7%.
_CALIBRATION_SHARE = 0.2
_ENOUGH_ROWS = 2000


@public
class IntervalRegressor(LazyScore, MetaEstimatorMixin, RegressorMixin, BaseEstimator):
    """A regressor with prediction intervals that have a stated coverage.

    It fits `estimator` on some rows and calibrates on the rest. If a new row is exchangeable with
    the calibration rows, its interval holds its target with probability at least `coverage`. That
    is an average over rows and over calibration sets, not a promise for each x.

    Around a `LeanRegressor`, the interval runs from the model's lowest quantile to its highest, each
    moved out by `floor_`. Around another estimator it is f(x) ± `scale_`·(ε(x) + `floor_`), where ε is
    the half-width of the estimator's tube, or 0 if it has none.

    Parameters
    ----------
    estimator : regressor, Pipeline or None
        None is `LeanRegressor()`. A lean model that has no `quantiles` is given the two that enclose
        `coverage`. A `FrozenEstimator` is not refitted, and every row calibrates: they must be rows
        that it has not seen.
    coverage : float in (0, 1)
        The least probability that a new row's interval holds its target.
    calibration_size : float, int or None
        The share or number of rows that calibrate. None is a fifth, up to 2,000, and no fewer than
        the coverage needs.
    random_state : int, RandomState or None
        Seeds the split.

    Attributes
    ----------
    estimator_, n_calibration_
        The fitted estimator, and the number of rows that calibrated it.
    scale_, floor_
        The calibration, as in the formulas above.
    """

    estimator_: Any
    scale_: float
    floor_: float
    n_calibration_: int
    _columns: Array | None
    #: What shapes the interval: "tube", "quantiles", or None for a constant width.
    _shape: str | None
    #: The coverage of the fit, which `set_params` does not change.
    _coverage: float

    def __init__(
        self,
        estimator: Any = None,
        coverage: float = 0.9,
        *,
        calibration_size: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.coverage = coverage
        self.calibration_size = calibration_size
        self.random_state = random_state

    def _unfitted(self) -> Any:
        return LeanRegressor() if self.estimator is None else clone(self.estimator)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._unfitted()).input_tags
        return tags

    def fit(self, X: Any, y: ArrayLike | None) -> Self:
        """Fit the estimator on some of the rows, and calibrate on the others."""
        require_targets(self, y)
        if not (isinstance(self.coverage, Real) and 0 < float(self.coverage) < 1):
            raise ValueError(f"coverage must be in (0, 1), got {self.coverage!r}")
        estimator, coverage = self._unfitted(), Fraction(str(self.coverage))
        frozen, inner = isinstance(estimator, FrozenEstimator), [*layers(estimator)][-1]
        if isinstance(inner, LeanRegressor) and inner.quantiles is None and not frozen:
            inner.quantiles = [float((1 - coverage) / 2), float((1 + coverage) / 2)]
        size = partial(self._calibration_rows, coverage=coverage, frozen=frozen)
        with all_or_nothing(self):
            self.estimator_, self._columns = estimator.estimator if frozen else estimator, None
            if is_lazy(X) and isinstance(self.estimator_, LeanRegressor):
                from .._distributed.intervals import split_and_fit

                held, train = split_and_fit(
                    estimator, frozen, X, y, size, check_random_state(self.random_state)
                )
            else:
                held, train = self._split_and_fit(frozen, X, y, size)
            self.n_calibration_, self._shape = len(held[1]), _shape_of([*layers(self.estimator_)][-1])
            residuals = train and train[1] - _predictions(self.estimator_, train[0])
            band, shape = self._band(held[0]), self._shape or "tube"
            self._adopt(_core.Calibration.fit(float(coverage), shape, band, held[1], residuals))
        return self

    def _split_and_fit(
        self, frozen: bool, X: Any, y: Any, size: Callable[[int], int]
    ) -> tuple[tuple[Any, Array], tuple[Any, Array] | None]:
        """The `size(rows)` rows that calibrate and, after a fit to all the others, those."""
        X, y = in_memory(X, y)
        X, targets = indexable(X, vector(y, "y"))
        assert_all_finite(targets, input_name="y")
        held, order = size(len(targets)), check_random_state(self.random_state).permutation(len(targets))
        calibration, train = np.sort(order[:held]), np.sort(order[held:])
        if frozen:
            return (take(X, calibration), targets[calibration]), None
        # A precomputed kernel keeps only the columns of the training rows.
        self._columns = train if get_tags(self.estimator_).input_tags.pairwise else None
        self.n_calibration_ = held
        X_train = self._narrow(take(X, train))
        self.estimator_.fit(X_train, targets[train])
        return (take(X, calibration), targets[calibration]), (X_train, targets[train])

    def _adopt(self, calibration: _core.Calibration) -> None:
        self._coverage, self.scale_, self.floor_ = calibration.coverage, calibration.scale, calibration.floor
        inner = [*layers(self.estimator_)][-1]
        self._shape = calibration.shape if hasattr(inner, f"predict_{calibration.shape}") else None

    @property
    def _calibration(self) -> _core.Calibration:
        return _core.Calibration(self._coverage, self._shape or "tube", self.scale_, self.floor_)

    def _exported_calibration(self) -> _core.Calibration:
        """The calibration, for a file or an export that applies it to the innermost estimator."""
        if self._columns is not None:
            raise ValueError("intervals around a precomputed kernel cannot be saved or exported")
        if self._shape is None and hasattr([*layers(self.estimator_)][-1], "predict_tube"):
            raise ValueError("IntervalRegressor was calibrated without its frozen pipeline's tube: refit it")
        return self._calibration

    def _band(self, X: Any) -> tuple[Array, Array | None, Array]:
        """The lower edge, the prediction (None if it is midway) and the upper edge."""
        estimator, X = last_step(self.estimator_, self._narrow(X))
        if self._shape == "tube":
            lower, upper = dense(estimator.predict_tube(X)).T
            return lower, None, upper
        centre = _predictions(estimator, X)
        edges = dense(estimator.predict_quantiles(X)).T if self._shape == "quantiles" else [centre]
        return edges[0], centre, edges[-1]

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "scale_" in state and "_shape" not in state:
            # Release 0.1.0 did not look inside a frozen pipeline for a tube.
            found = [*layers(self.estimator_)]
            outermost = next((layer for layer in found if isinstance(layer, FrozenEstimator)), found[-1])
            hidden = isinstance(getattr(outermost, "estimator", None), Pipeline)
            self._shape = "tube" if hasattr(found[-1], "predict_tube") and not hidden else None
            self._coverage = float(self.coverage)

    def _calibration_rows(self, rows: int, coverage: Fraction, frozen: bool) -> int:
        needed, size = math.ceil(coverage / (1 - coverage)), self.calibration_size
        if size is not None and not (isinstance(size, Real) and 0 < float(size) < math.inf):
            raise ValueError(f"calibration_size must be None or above 0, got {size!r}")
        if frozen:
            held, total = rows, needed
        elif size is None:
            held, total = max(needed, min(math.ceil(_CALIBRATION_SHARE * rows), _ENOUGH_ROWS)), needed + 1
        elif size < 1:
            held, total = int(size * rows), math.ceil(needed / size)
        else:
            held, total = int(size), max(int(size), needed) + 1
        if held < needed or rows < total:
            raise ValueError(
                f"coverage={self.coverage} needs at least {needed} calibration rows, and {total} rows in "
                f"all, but got n_samples={rows} with calibration_size={size}"
            )
        return held

    def _narrow(self, X: Any) -> Any:
        if self._columns is None:
            return X
        if np.shape(X)[1:] != (self.n_features_in_,):
            raise ValueError(f"X must have {self.n_features_in_} columns, one for each row of the fit")
        return np.asarray(X)[:, self._columns]

    @property
    def n_features_in_(self) -> int:
        if self._columns is not None:
            return len(self._columns) + self.n_calibration_
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        return self.estimator_.feature_names_in_

    def predict(self, X: Any, return_interval: bool = False) -> Any:
        """The estimator's prediction, which lies within the interval.

        With `return_interval=True` the result is (predictions, intervals). A `Pipeline` passes that
        argument on to its last step, although it has no `predict_interval` of its own.
        """
        check_is_fitted(self)
        values = self.estimator_.predict(self._narrow(X))
        return (values, self.predict_interval(X)) if return_interval else values

    def predict_interval(self, X: Any) -> Array:
        """The lower and upper end of each row's interval, of shape (n, 2)."""
        check_is_fitted(self)
        if is_lazy(X) and isinstance(self.estimator_, LeanRegressor):
            from .._distributed.lazy import mapped

            return mapped(self, "predict_interval", X)
        return self._calibration.interval(self._band(*in_memory(X)))


def _shape_of(estimator: Any) -> str | None:
    if isinstance(estimator, LeanRegressor) and len(estimator._model.quantiles) > 1:
        return "quantiles"
    return "tube" if hasattr(estimator, "predict_tube") else None


def _predictions(estimator: Any, X: Any) -> Array:
    return dense(estimator.predict(X)).ravel()
