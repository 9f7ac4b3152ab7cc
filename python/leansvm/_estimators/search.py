"""ν-LPR with C and gamma chosen by cross-validation."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral, Real
from threading import Event
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold, KFold, check_cv

from .. import _bridge, _core
from .._bridge import Array, KernelFunction, public
from .._bridge.messages import warn
from .._distributed import in_memory
from .._threads import thread_count
from .base import TubeMixin, all_or_nothing, require_targets, row_weights, vector
from .grid import Axis, Grid
from .lp import Functions, LinearProgramme, NuLPR

if TYPE_CHECKING:
    from .._core import _Report, _Resources

_SEARCH_PARAMETERS = ("Cs", "gammas", "cv", "scoring")
_FOLDS = 5
#: The share of `time_limit` that the search may take. The last fit has the rest.
_SEARCH_SHARE = 0.7


class _PathLPR(NuLPR):
    """A grid is meant to hold bad values, so its fits warn only that `max_iter` cut them short."""

    def _warnings(self, report: _Report) -> list[dict[str, Any]]:
        cut_short = report.status == "iteration_limit"
        return [warning for warning in report.warnings if warning["convergence"] and cut_short]


@public
class NuLPRCV(TubeMixin, LinearProgramme):
    """`NuLPR` with C and gamma chosen by cross-validation, along warm-started paths of rising C.

    On a given grid and given folds it picks what `GridSearchCV` picks.

    Parameters
    ----------
    nu : float in (0, 1]
        At most this fraction of the rows lies outside the tube, and at least this on or outside.
    tube : "constant", "kernel" or callable
        The tube's shape. A callable returns non-negative functions of X, one in each column.
    Cs : sequence of float or None
        None is 0.3, 1, 3, 10, 30 and 100, over the mean weight. Each of those paths ends once its
        score falls, or its terms pass both 200 and a quarter of the rows, or 2,000. While the best
        C is at an end, the grid grows there, as far as 0.03 and 10,000.
    gammas : sequence of float or None
        None is 0.1, 0.3, 1 and 3 times "adaptive", on scaled columns. It grows in the same way, as
        far as 0.001 and 1,000 times.
    cv : int, splitter, iterable or None
        None is five shuffled folds, the same on every run. Anything else is as in `GridSearchCV`, so
        a number of folds is not shuffled. With `groups`, None and a number keep each group in one fold.
    scoring : str, callable or None
        As in `GridSearchCV`. None is R², which the default folds take against the variance of all of y.
    time_limit : float or None
        Seconds for the search and the last fit together. A search that is cut short warns, and takes
        its best so far or else the defaults of `NuLPR`. The other limits apply to each fit.

    Attributes
    ----------
    best_params_, best_score_
        The choice, and its mean score. `NuLPR(**best_params_)` is the chosen model. The attributes
        of a fit are those of that model, refitted on all rows.
    cv_results_
        "params", "mean_test_score" and "std_test_score", with NaN for what was not tried.
    """

    _name = "NuLPR"

    Cs: Iterable[float] | None
    gammas: Iterable[float | str] | None
    cv: Any
    scoring: Any
    #: When the fit under way must end, on the clock of `time.monotonic`.
    _deadline: float | None
    # Like scikit-learn's splitters, it asks for `groups` without being told to.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        Cs: Iterable[float] | None = None,
        gammas: Iterable[float | str] | None = None,
        cv: Any = None,
        *,
        scoring: Any = None,
        nu: float = 0.5,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        power: float = 1.0,
        clip: bool = True,
        basis: Any = None,
        tube: str | Functions = "constant",
        max_terms: int | None = None,
        tol: float = 1e-6,
        max_iter: int = -1,
        time_limit: float | None = None,
        memory_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def fit(
        self,
        X: Any,
        y: ArrayLike | None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Search the grid, then fit all rows. The weights apply to the fits and to the scores."""
        X, y, sample_weight, groups = in_memory(X, y, sample_weight, groups)
        with all_or_nothing(self):
            started = time.monotonic()
            require_targets(self, y)
            rows = self._rows(X, reset=True)
            targets, weights = vector(y, "y"), row_weights(sample_weight, _bridge.length(rows))
            rows = X if hasattr(X, "columns") and self.kernel != "precomputed" else rows
            Cs, gammas = self._axes(rows, targets, weights)
            deadline = None if self.time_limit is None else started + _SEARCH_SHARE * self.time_limit
            params, scores, cut_short = self._search(rows, targets, weights, groups, Cs, gammas, deadline)
            if np.isnan(scores.mean(axis=1)).all() and not cut_short:
                raise ValueError("every cross-validation score is NaN: the folds have too few samples")
            self._choose(params, scores.mean(axis=1), scores.std(axis=1))
            self._deadline = None if self.time_limit is None else started + self.time_limit
            super().fit(X, y, sample_weight)
            del self._deadline
            if cut_short:
                message = (
                    f"the search reached time_limit after {np.isfinite(scores).all(axis=1).sum()} settings"
                )
                warn([{"convergence": True, "message": message}], type(self).__name__, stacklevel=2)
        return self

    def _choose(self, params: list[dict[str, Any]], means: Array, deviations: Array) -> None:
        self.cv_results_: dict[str, Any] = {
            "params": params,
            "mean_test_score": means,
            "std_test_score": deviations,
        }
        self.best_params_: dict[str, Any] = {"C": "auto", "gamma": "adaptive"}
        self.best_score_ = np.nan
        if not np.isnan(means).all():
            self.best_params_, self.best_score_ = params[np.nanargmax(means)], float(np.nanmax(means))

    def _solve(self, X: Any, data: dict[str, Any], resources: _Resources) -> _core.Model:
        # The core takes only a limit above 0.
        left = None if self._deadline is None else max(self._deadline - time.monotonic(), 1e-9)
        return super()._solve(X, data, (*resources[:2], left, *resources[3:]))

    def _start(self) -> None:
        return None

    def _core_params(self) -> dict[str, Any]:
        params = super()._core_params()
        return {name: params[name] for name in params if name not in _SEARCH_PARAMETERS} | self.best_params_

    def _regressor(self, **changes: Any) -> NuLPR:
        params = self.get_params(deep=False)
        return _PathLPR(**{name: params[name] for name in params if name not in _SEARCH_PARAMETERS} | changes)

    def _axes(self, X: Any, y: Array, weights: Array | None) -> tuple[Axis, Axis]:
        _check_grid("Cs", self.Cs)
        _check_grid("gammas", self.gammas)
        if self.Cs is not None and not all(isinstance(C, Real) for C in self.Cs):
            raise ValueError(f"Cs must hold numbers, got {self.Cs!r}")
        # A fit with no steps checks the data and the parameters, and finds gamma="adaptive".
        plain = {"basis": None, "tube": "constant", "verbose": 0}
        unit = self._regressor(C=1e-9, tol=2.0, max_iter=0, **plain).fit(X, y, weights).gamma_
        weight = 1.0 if weights is None else float(weights[weights > 0].mean())
        Cs = Axis.default_Cs(1 / weight) if self.Cs is None else Axis.of(self.Cs)
        if self.gammas is not None:
            return Cs, Axis.of(self.gammas)
        uses_gamma = not callable(self.kernel) and self.kernel not in ("linear", "precomputed")
        return Cs, Axis.default_gammas(unit) if uses_gamma else Axis.of(["scale"])

    def _folds(self, X: Any, y: Array, groups: Any) -> list[tuple[Array, Array]]:
        cv = self.cv
        if groups is not None and (cv is None or isinstance(cv, Integral)):
            cv = GroupKFold(min(_FOLDS, len(set(np.ravel(groups)))) if cv is None else cv)
        elif cv is None:
            cv = KFold(_FOLDS, shuffle=True, random_state=0)
        return list(check_cv(cv).split(X, y, groups))

    def _scorer(self, y: Array, weights: Array | None) -> Callable[..., float]:
        if self.scoring is not None or self.cv is not None:
            return check_scoring(self._regressor(), self.scoring)
        # A small fold's own variance can be next to nothing, and would let that fold decide.
        variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights) or 1.0
        mean_weight = 1.0 if weights is None else weights.mean()

        def score(model: NuLPR, X: Any, y: Array, sample_weight: Array | float = 1.0) -> float:
            return float(1 - np.mean(sample_weight * (y - model.predict(X)) ** 2) / (mean_weight * variance))

        return score

    def _search(
        self,
        X: Any,
        y: Array,
        weights: Array | None,
        groups: Any,
        Cs: Axis,
        gammas: Axis,
        deadline: float | None,
    ) -> tuple[list[dict[str, Any]], Array, bool]:
        """The grid's parameters, their scores in each fold, and whether the deadline cut it short."""
        folds, threads, cancelled = self._folds(X, y, groups), thread_count(self.n_jobs), Event()
        workers = 1 if callable(self.kernel) else min(threads, len(folds) * len(gammas.tried))
        scaling = {} if gammas.given else {"scale_columns": True}

        def part(rows: Array, train: Array) -> tuple[Any, Array, dict[str, Array]]:
            features = X[np.ix_(rows, train)] if self.kernel == "precomputed" else _bridge.take(X, rows)
            return features, y[rows], {} if weights is None else {"sample_weight": weights[rows]}

        with ThreadPoolExecutor(workers) as pool:
            grid = Grid(
                Cs,
                gammas,
                regressor=lambda: self._regressor(
                    warm_start=True, n_jobs=threads // workers, verbose=0, **scaling
                ),
                parts=lambda fold: tuple(part(rows, folds[fold][0]) for rows in folds[fold]),
                scorer=self._scorer(y, weights),
                folds=len(folds),
                pool=pool,
                cancelled=cancelled,
                deadline=deadline,
                verbose=self.verbose,
            )
            try:
                params, scores = grid.search()
            finally:
                cancelled.set()
                pool.shutdown(cancel_futures=True)
        return [each | scaling for each in params], scores, grid.out_of_time


def _check_grid(name: str, given: Any) -> None:
    if given is not None and (isinstance(given, str) or not isinstance(given, Collection) or not len(given)):
        raise ValueError(f"{name} must be None or a sequence of values, got {given!r}")
