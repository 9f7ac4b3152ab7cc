"""ν-LPR with C and gamma chosen by cross-validation."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import product, repeat
from numbers import Real
from threading import Event
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv

from .. import _bridge, _core
from .._bridge import Array, KernelFunction, public
from .._distributed import in_memory
from .base import TubeMixin, all_or_nothing, require_targets, row_weights, vector
from .lp import Functions, LinearProgramme, NuLPR

if TYPE_CHECKING:
    from .._core import _Report

_DEFAULT_CS = (0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
#: Multiples of gamma="scale".
_DEFAULT_GAMMAS = (0.1, 0.3, 1.0, 3.0)
_SEARCH_PARAMETERS = ("Cs", "gammas", "cv", "scoring")


class _PathLPR(NuLPR):
    """A grid is meant to hold bad values, so its fits warn only of a missed tolerance."""

    def _warnings(self, report: _Report) -> list[dict[str, Any]]:
        return [warning for warning in report.warnings if warning["convergence"]]


@public
class NuLPRCV(TubeMixin, LinearProgramme):
    """`NuLPR` with C and gamma chosen by cross-validation, along warm-started paths of rising C.

    On a given grid it picks what `GridSearchCV` picks.

    Parameters
    ----------
    Cs : sequence of float or None
        None is 0.3, 1, 3, 10, 30 and 100. Each of those paths ends once its score falls, or its
        terms pass both 200 and a quarter of the rows, or 2,000.
    gammas : sequence of float or None
        None is 0.1, 0.3, 1 and 3 times "scale".
    cv, scoring
        As in `GridSearchCV`: five unshuffled folds and R² by default.

    The other parameters are those of `NuLPR`. The limits apply to each fit.

    Attributes
    ----------
    C_, gamma_, best_params_, best_score_
        The choice, and its mean score.
    cv_results_
        "params", "mean_test_score" and "std_test_score", with NaN where a path had ended.

    The other attributes are those of the `NuLPR` that was refitted on all rows.
    """

    _name = "NuLPR"

    Cs: Iterable[float] | None
    gammas: Iterable[float | str] | None
    cv: Any
    scoring: Any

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
            require_targets(self, y)
            rows = self._rows(X, reset=True)
            targets, weights = vector(y, "y"), row_weights(sample_weight, _bridge.length(rows))
            rows = X if hasattr(X, "columns") and self.kernel != "precomputed" else rows
            # A fit with no steps checks the data and the parameters, and finds gamma="scale".
            scale = self._regressor(C=1e-9, tol=2.0, max_iter=0, verbose=0).fit(rows, targets, weights).gamma_
            uses_gamma = not callable(self.kernel) and self.kernel not in ("linear", "precomputed")
            default_gammas = [scale * factor for factor in _DEFAULT_GAMMAS] if uses_gamma else ["scale"]
            Cs, gammas = _grid("Cs", self.Cs, _DEFAULT_CS), _grid("gammas", self.gammas, default_gammas)
            scores = self._scores(rows, targets, weights, groups, Cs, gammas).reshape(
                len(Cs) * len(gammas), -1
            )
            params = [{"C": C, "gamma": gamma} for C, gamma in product(Cs, gammas)]
            self._choose(params, scores.mean(axis=1), scores.std(axis=1))
            return super().fit(X, y, sample_weight)

    def _choose(self, params: list[dict[str, Any]], means: Array, deviations: Array) -> None:
        self.cv_results_: dict[str, Any] = {
            "params": params,
            "mean_test_score": means,
            "std_test_score": deviations,
        }
        if np.isnan(means).all():
            raise ValueError("every cross-validation score is NaN: the folds have too few samples")
        self.best_params_, self.best_score_ = params[np.nanargmax(means)], float(np.nanmax(means))

    def _start(self) -> None:
        return None

    def _core_params(self) -> dict[str, Any]:
        params = super()._core_params()
        return {name: params[name] for name in params if name not in _SEARCH_PARAMETERS} | self.best_params_

    def _regressor(self, **changes: Any) -> NuLPR:
        params = self.get_params(deep=False)
        return _PathLPR(**{name: params[name] for name in params if name not in _SEARCH_PARAMETERS} | changes)

    def _scores(
        self, X: Any, y: Array, weights: Array | None, groups: Any, Cs: list[Any], gammas: list[Any]
    ) -> Array:
        """The score of each C, gamma and fold. Paths run side by side, which suits cores best."""
        folds = list(check_cv(self.cv).split(X, y, groups))
        scorer, cancelled = check_scoring(self._regressor(), self.scoring), Event()
        threads = _core.thread_count(self.n_jobs)
        workers = 1 if callable(self.kernel) else min(threads, len(folds) * len(gammas))

        def part(rows: Array, train: Array) -> tuple[Any, Array, dict[str, Array]]:
            features = X[np.ix_(rows, train)] if self.kernel == "precomputed" else _bridge.take(X, rows)
            return features, y[rows], {} if weights is None else {"sample_weight": weights[rows]}

        scores = np.full((len(Cs), len(gammas), len(folds)), np.nan)
        settings = {"warm_start": True, "n_jobs": threads // workers, "verbose": 0}
        # Large gammas go first, because their paths are the longest.
        order = sorted(
            range(len(gammas)), key=lambda column: -gammas[column] if isinstance(gammas[column], Real) else 0
        )
        models = {
            (column, fold): self._regressor(gamma=gammas[column], **settings)
            for column in order
            for fold in range(len(folds))
        }

        def advance(path: tuple[int, int], rows: Array) -> bool:
            """Scores one path at some Cs. Returns whether its model is still sparse."""
            (column, fold), model = path, models[path]
            train, test = folds[fold]
            (X_train, y_train, fit), (X_test, y_test, score) = part(train, train), part(test, train)
            with _bridge.cancelled_by(cancelled):
                for row in rows:
                    model.set_params(C=Cs[row]).fit(X_train, y_train, **fit)
                    scores[row, column, fold] = value = scorer(model, X_test, y_test, **score)
                    if self.verbose:
                        setting = f"C {Cs[row]:<6g} gamma {model.gamma_:<9.3g} fold {fold}"
                        print(f"[NuLPRCV] {setting}  score {value:.5f}")
            return len(model.support_) < np.clip(len(train) / 4, 200, 2000)

        # The default paths advance one C at a time, so that they can end early.
        rising = np.argsort(Cs, kind="stable")
        with ThreadPoolExecutor(workers) as pool:
            try:
                for rows in rising[:, None] if self.Cs is None else [rising]:
                    sparse = dict(zip(models, pool.map(advance, models, repeat(rows)), strict=True))
                    means = scores.mean(axis=2)
                    ended = {
                        column for column, _ in models if (means[:, column] > means[rows[-1], column]).any()
                    }
                    ended |= {column for (column, _), still in sparse.items() if not still}
                    models = {path: model for path, model in models.items() if path[0] not in ended}
            finally:
                cancelled.set()
                pool.shutdown(cancel_futures=True)
        return scores


def _grid(name: str, given: Any, default: Iterable[Any]) -> list[Any]:
    if given is not None and (isinstance(given, str) or not isinstance(given, Collection) or not len(given)):
        raise ValueError(f"{name} must be None or a sequence of values, got {given!r}")
    if name == "Cs" and given is not None and not all(isinstance(C, Real) for C in given):
        raise ValueError(f"Cs must hold numbers, got {given!r}")
    return list(default if given is None else given)
