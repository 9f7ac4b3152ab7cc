"""What every estimator of the core shares: scikit-learn's contract around one `_core.Model`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import _bridge, _core
from .._bridge import Array
from .._bridge.messages import printer, warn
from .._distributed import in_memory

if TYPE_CHECKING:
    from .._core import _Query, _Report, _Resources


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


def _defaults(kind: type[Any]) -> dict[str, Any]:
    """An estimator's parameters, with their defaults. Inspecting them takes as long as a small fit."""
    _, *parameters = inspect.signature(kind.__init__).parameters.values()
    return {each.name: each.default for each in parameters if each.kind != each.VAR_KEYWORD}


defaults: Callable[[type], dict[str, Any]] = cache(_defaults)


class CoreEstimator(BaseEstimator):
    """An estimator that the core fits. A subclass stores its parameters with `_store(locals())`.

    `_model` is all that predicts. The fitted attributes are read-only copies, which `_adopt` makes of
    it after a fit, a load or an unpickling. A public subclass's docstring inherits these entries.

    Parameters
    ----------
    time_limit : float or None
        Seconds. A fit that reaches it keeps its best model so far, and warns.
    memory_limit : float or None
        The megabytes that one stage of the fit may hold. None is 4,096.
    n_jobs : int or None
        Threads. None is every core, capped by OMP_NUM_THREADS. Results do not depend on it.
    verbose : int
        1 prints progress a few times a second, and 2 every line.

    Attributes
    ----------
    n_terms_
        The number of kernel terms.
    status_, n_iter_, history_
        How the solve ended, its iterations and its progress.
    n_features_in_, feature_names_in_
        The number of X's columns, and their names if they had any.
    """

    #: The core's name for the estimator.
    _name: ClassVar[str]
    #: Whether `_model` may hold the estimator's own encoder.
    _takes_tables: ClassVar[bool] = False
    #: The attributes that someone might assign in the hope of changing the predictions.
    _read_only: ClassVar[frozenset[str]] = frozenset()

    n_jobs: int | None
    memory_limit: float | None
    time_limit: float | None
    verbose: int
    n_features_in_: int
    feature_names_in_: Array
    n_terms_: int
    status_: str
    _model: _core.Model

    def _store(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: arguments[name] for name in arguments.keys() - {"self", "__class__"}})

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._read_only and name in vars(self):
            raise AttributeError(f"{name} is read-only: it is a copy, which predictions do not depend on")
        super().__setattr__(name, value)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def fit(self, X: Any, y: ArrayLike | None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. A whole-number weight acts as that many copies of its row."""
        return self._fit(*in_memory(X, y, sample_weight))

    def _fit(self, X: Any, y: Any, sample_weight: Any, **more_data: Any) -> Self:
        with all_or_nothing(self):
            start = self._start()
            given, X = X, self._rows(X, reset=True)
            data = {
                "y": np.empty(0),
                "classes": "[]",
                "basis": None,
                "tube": None,
                "start": start,
            } | more_data
            data |= self._data(given, X, y) | {"weights": row_weights(sample_weight, _bridge.length(X))}
            progress = printer(type(self).__name__, self.verbose)
            resources = _bridge.resources(self.n_jobs, self.memory_limit, self.time_limit, progress)
            report = self._install(self._solve(X, data, resources))
            warn(self._warnings(report), type(self).__name__, stacklevel=3)
        return self

    def _rows(self, X: Any, reset: bool) -> Any:
        """X as an array or a CSR matrix, checked against the fit unless this is the fit."""
        # scikit-learn's checks take longer than a one-row prediction, so plain arrays skip them.
        if _bridge.is_ready(X) and "feature_names_in_" not in vars(self):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == self.n_features_in_:
                return X
        return validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=_bridge.FLOATS, ensure_all_finite=False
        )

    def _start(self) -> _core.Model | None:
        """The model to start from."""
        return None

    def _data(self, given: Any, X: Any, y: Any) -> dict[str, Any]:
        """The core's inputs beside X and the weights. `given` is X as the caller gave it."""
        require_targets(self, y)
        return {"y": vector(y, "y")}

    def _core_params(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in defaults(type(self))}

    def _solve(self, X: Any, data: dict[str, Any], resources: _Resources) -> _core.Model:
        """The one call into the core, with what `_rows` and `_data` returned."""
        return _core.fit(self._name, _bridge.dumps(self._core_params()), _bridge.matrix(X), data, resources)

    def _warnings(self, report: _Report) -> list[dict[str, Any]]:
        return report.warnings

    def _install(self, model: _core.Model) -> _Report:
        """Makes `model` the one that predicts, in place of any other."""
        state, report = self.__dict__, model.report
        for name in (*state.get("_adopted", ()), *self._read_only):
            state.pop(name, None)
        self._model, before = model, dict(state)
        self._adopt(model, report)
        self._adopted = [name for name in state if name[-1] == "_" and state[name] is not before.get(name)]
        for value in map(state.get, self._adopted):
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
            elif issparse(value):
                value.data.flags.writeable = False  # type: ignore[union-attr]
        return report

    def _adopt(self, model: _core.Model, report: _Report) -> None:
        """Sets the fitted attributes."""
        self.n_terms_, self.status_, self.history_ = model.n_terms, report.status, report.history

    def __getstate__(self) -> dict[str, Any]:
        """The parameters, and the model as the bytes of its file."""
        state = dict(super().__getstate__())
        for name in state.pop("_adopted", ()):
            state.pop(name, None)
        return state | ({"_model": state["_model"].to_bytes()} if "_model" in state else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A parameter that is newer than the pickle has its default.
        state = defaults(type(self)) | state
        model = (
            _core.Model.from_bytes(state.pop("_model")) if "_model" in state else state.pop("_record", None)
        )
        super().__setstate__(state)
        if model is not None:
            self._install(model)

    def _callables(self) -> list[str]:
        """The parameters whose fitted values are Python objects, which prediction needs."""
        return []

    def _query_input(self, X: Any) -> Any:
        """What `_rows` returned, as the core takes it."""
        return X if isinstance(X, _core.Table) else _bridge.matrix(X)

    def _functions(self, given: Any, X: Any, what: str) -> tuple[Array | None, Array | None]:
        """The caller's basis and width functions at X."""
        return None, None

    def _query(self, what: _Query, X: Any) -> Array:
        if "_model" not in vars(self):
            check_is_fitted(self)
        (given,) = in_memory(X)
        X = self._rows(given, reset=False)
        resources = _bridge.resources(self.n_jobs, self.memory_limit)
        return self._model.query(what, self._query_input(X), *self._functions(given, X, what), resources)


class TubeMixin:
    """For a regressor that has a tube."""

    _query: Callable[[_Query, Any], Array]

    def predict_tube(self, X: Any) -> Array:
        """The tube's lower and upper edge, of shape (n, 2), or (n, columns, 2) if y had several.

        The tube describes the training loss and holds fewer new rows than training rows. It is
        not a prediction interval: `IntervalRegressor` gives those.
        """
        edges = self._query("tube", X)
        return edges if edges.shape[1] == 2 else edges.reshape(len(edges), -1, 2)
