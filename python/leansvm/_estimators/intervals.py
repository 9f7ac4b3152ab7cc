"""Prediction intervals by split conformal prediction, shaped by the fitted tube."""

from __future__ import annotations

import math
from fractions import Fraction
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, assert_all_finite, check_random_state, get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from .._bridge import Array
from .base import all_or_nothing, require_targets, vector
from .lp import NuLPR

#: The floor under the tube, as a fraction of the mean training error.
_FLOOR = 0.3
#: The default tube's ν. An edge near the interval's own end needs the least stretching.
_NU = 0.15
#: The default share of the rows that calibrates, up to a count that pins the coverage to ±0.7%.
_CALIBRATION_SHARE = 0.2
_ENOUGH_ROWS = 2000


def default_estimator() -> NuLPR:
    return NuLPR(nu=_NU, tube="kernel")


class IntervalRegressor(MetaEstimatorMixin, RegressorMixin, BaseEstimator):
    """A regressor with prediction intervals that have a stated coverage.

    It fits `estimator` on some rows and calibrates on the rest. If a new row is exchangeable with
    the calibration rows, its interval holds its target with probability at least `coverage`. That
    is an average over rows and over calibration sets, not a promise for each x.

    The interval is f(x) ± `scale_`·(ε(x) + `floor_`), where ε is the half-width of the estimator's
    tube, or 0 if it has none.

    Parameters
    ----------
    estimator : regressor, Pipeline or None
        None is `NuLPR(nu=0.15, tube="kernel")`. A `FrozenEstimator` is not refitted, and every row
        calibrates: they must be rows that it has not seen.
    coverage : float in (0, 1)
    calibration_size : float, int or None
        The share or number of rows that calibrate. None is a fifth, up to 2,000, and no fewer than
        the coverage needs.
    random_state : int, RandomState or None
        Seeds the split.

    Attributes
    ----------
    estimator_, scale_, floor_, n_calibration_
    """

    estimator_: Any
    scale_: float
    floor_: float
    n_calibration_: int
    _columns: Array | None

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
        return default_estimator() if self.estimator is None else clone(self.estimator)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._unfitted()).input_tags
        return tags

    def fit(self, X: Any, y: ArrayLike | None) -> Self:
        """Fit the estimator on some of the rows, and calibrate on the others."""
        require_targets(self, y)
        if not (isinstance(self.coverage, Real) and 0 < float(self.coverage) < 1):
            raise ValueError(f"coverage must be in (0, 1), got {self.coverage!r}")
        X, targets = indexable(X, vector(y, "y"))
        assert_all_finite(targets, input_name="y")
        estimator, coverage = self._unfitted(), Fraction(str(self.coverage))
        frozen = isinstance(estimator, FrozenEstimator)
        held = self._calibration_rows(len(targets), coverage, frozen)
        order = check_random_state(self.random_state).permutation(len(targets))
        calibration, train = np.sort(order[:held]), np.sort(order[held:])
        with all_or_nothing(self):
            # A precomputed kernel keeps only the columns of the training rows.
            self._columns = train if get_tags(estimator).input_tags.pairwise and not frozen else None
            self.n_calibration_ = held
            X_held, y_held = _safe_indexing(X, calibration), targets[calibration]
            if frozen:
                self.estimator_ = estimator.estimator
                # The floor must not depend on the calibration targets.
                typical = _centre_and_half_width(self.estimator_, X_held)[1].mean()
            else:
                X_train = self._narrow(_safe_indexing(X, train))
                self.estimator_ = estimator.fit(X_train, targets[train])
                errors = abs(targets[train] - self.estimator_.predict(X_train))
                # Clipped, so that a few wild targets do not flatten every interval.
                typical = np.minimum(errors, np.quantile(errors, 0.9)).mean() or errors.mean()
            centre, half_width = _centre_and_half_width(self.estimator_, self._narrow(X_held))
            self.floor_ = float(_FLOOR * typical) or 1.0
            scores = np.sort(abs(y_held - centre) / (half_width + self.floor_))
            # The last factor keeps a tied target inside, whatever the rounding.
            self.scale_ = float(scores[math.ceil((held + 1) * coverage) - 1] * (1 + 1e-12))
        return self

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

    def predict(self, X: Any) -> Array:
        """The estimator's prediction, which is the middle of the interval."""
        check_is_fitted(self)
        return self.estimator_.predict(self._narrow(X))

    def predict_interval(self, X: Any) -> Array:
        """The lower and upper end of each row's interval, of shape (n, 2)."""
        check_is_fitted(self)
        centre, half_width = _centre_and_half_width(self.estimator_, self._narrow(X))
        radius = self.scale_ * (half_width + self.floor_)
        return np.column_stack([centre - radius, centre + radius])


def last_step(estimator: Any, X: Any) -> tuple[Any, Any]:
    """The estimator inside any pipelines and searches, and X as it reaches that estimator."""
    while isinstance(estimator, Pipeline) or hasattr(estimator, "best_estimator_"):
        if isinstance(estimator, Pipeline):
            estimator, X = estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X
        else:
            estimator = estimator.best_estimator_
    return estimator, X


def _centre_and_half_width(estimator: Any, X: Any) -> tuple[Array, Array]:
    estimator, X = last_step(estimator, X)
    if not hasattr(estimator, "predict_tube"):
        centre = np.ravel(estimator.predict(X))
        return centre, np.zeros_like(centre)
    lower, upper = estimator.predict_tube(X).T
    return (lower + upper) / 2, (upper - lower) / 2
