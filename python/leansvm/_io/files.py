"""Saving and loading. The core reads and writes the file; its notes keep what only Python needs."""

from __future__ import annotations

import json
from os import PathLike
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .. import _bridge, _core
from .._estimators.base import CoreEstimator, defaults
from .._estimators.classifiers import SVC, NearestPointSVC, NuSVC
from .._estimators.encoder import Encoder
from .._estimators.intervals import IntervalRegressor
from .._estimators.lean import LeanClassifier, LeanRegressor
from .._estimators.lp import LPR, NuLPR, QuantileLPR
from .._estimators.search import NuLPRCV
from .._estimators.svr import SVR, NuSVR, OneClassSVM
from .deployment import Deployment

_KINDS: dict[str, type[CoreEstimator]] = {
    kind._name: kind
    for kind in (
        LeanRegressor,
        LeanClassifier,
        NuLPR,
        LPR,
        QuantileLPR,
        NearestPointSVC,
        SVC,
        NuSVC,
        SVR,
        NuSVR,
        OneClassSVM,
    )
}
#: The notes that describe the Python objects, and are written anew by each save.
_OWN_NOTES = ("params", "classes_dtype", "search", "intervals")


def save(model: Any, path: str | PathLike[str], certificate: bool = False) -> None:
    """Write a fitted model to one file that Python, Rust and the command line can read.

    The model may be a leansvm estimator, a pipeline of scalers, imputers and one-hot encoders that
    ends in one, or an `IntervalRegressor` around either. An old file is replaced in one step.

    The file is in proportion to the model. `certificate=True` adds what has an entry for each training
    row (`multipliers_` and `tube_support_`), and the whole `history_`.
    """
    write(model, path, {}, certificate)


def write(model: Any, path: str | PathLike[str], notes: dict[str, Any], certificate: bool = False) -> None:
    """`save`, with more notes. Those of a model that was loaded are kept."""
    deployment = Deployment.of(model)
    kept = {name: note for name, note in deployment.estimator._model.notes.items() if name not in _OWN_NOTES}
    deployment.model(kept | notes | _notes(deployment)).save(path, bool(certificate))


def _notes(deployment: Deployment) -> dict[str, Any]:
    estimator, intervals = deployment.estimator, deployment.intervals
    notes: dict[str, Any] = {"params": _changed(estimator, estimator._model.estimator[1])}
    if hasattr(estimator, "classes_"):
        notes["classes_dtype"] = estimator.classes_.dtype.str
    if isinstance(estimator, NuLPRCV):
        notes["search"] = {name: _search_column(values) for name, values in estimator.cv_results_.items()}
    if intervals:
        notes["intervals"] = {"params": _changed(intervals, {}), "rows": intervals.n_calibration_}
    return notes


def _changed(estimator: Any, stored: dict[str, Any]) -> dict[str, Any]:
    """The parameters that are data, and neither `stored` nor the default. Objects are left out."""

    def is_data(value: Any) -> bool:
        if isinstance(value, list | tuple | range | np.ndarray):
            return all(isinstance(item, str | int | float | np.number) for item in value)
        return value is None or isinstance(value, str | int | float | np.number | np.bool_)

    params = {name: value for name, value in estimator.get_params(deep=False).items() if name not in stored}
    data = {name: _bridge.plain(value) for name, value in params.items() if is_data(value)}
    usual = defaults(_KINDS.get(getattr(estimator, "_name", ""), IntervalRegressor))
    return {name: value for name, value in data.items() if name not in usual or value != usual[name]}


def _search_column(values: Any) -> list[Any]:
    return [
        json.loads(_bridge.dumps(value)) if isinstance(value, dict) else _bridge.plain(value)
        for value in values
    ]


def load(path: str | PathLike[str]) -> Any:
    """Read a model that Python, Rust or the command line saved. No code in the file is run.

    It returns the estimator. Preprocessing comes back as a pipeline that starts with an `Encoder`,
    and intervals as an `IntervalRegressor` around the rest.
    """
    whole, _ = _core.Model.load(path)
    try:
        model = _without_intervals(whole, whole.notes)
        return _with_intervals(model, whole.calibration, whole.notes) if whole.calibration else model
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        raise ValueError(f"cannot read the model: its notes are damaged ({error})") from error


def _without_intervals(whole: _core.Model, notes: dict[str, Any]) -> Any:
    name, params = whole.estimator
    kind, encoder = NuLPRCV if "search" in notes else _KINDS[name], whole.encoder
    named = notes.get("named", True) if encoder else True
    if encoder and (notes.get("pipeline") or not kind._takes_tables):
        inner = _estimator(kind, params, whole.framed(None, None, None, json.dumps(notes)), False)
        return Pipeline([("encoder", Encoder(encoder, named)), ("model", inner)])
    names = None if encoder else whole.column_names
    return _estimator(kind, params, whole.framed(encoder, names, None, json.dumps(notes)), named)


def _estimator(kind: type[CoreEstimator], params: dict[str, Any], model: _core.Model, named: bool) -> Any:
    notes = model.notes
    params = params | notes.get("params", {})
    if params.get("max_iter", -1) is None:
        params["max_iter"] = -1
    if params.get("C") == "inf":
        params["C"] = np.inf
    if isinstance(params.get("class_weight"), list):
        params["class_weight"] = dict(params["class_weight"])
    estimator: Any = kind(**{name: params[name] for name in defaults(kind) if name in params})
    estimator.n_features_in_ = model.n_columns
    if named and model.column_names:
        estimator.feature_names_in_ = np.array(model.column_names, dtype=object)
    if model.classes:
        estimator.classes_ = np.array(model.classes, dtype=notes.get("classes_dtype"))
    if search := notes.get("search"):
        scores = (np.array(search[name], dtype=float) for name in ("mean_test_score", "std_test_score"))
        estimator._choose(search["params"], *scores)
    estimator._install(model)
    return estimator


def _with_intervals(model: Any, calibration: _core.Calibration, notes: dict[str, Any]) -> IntervalRegressor:
    saved = notes.get("intervals", {"params": {}, "rows": 0})
    intervals = IntervalRegressor(
        **saved["params"] | {"estimator": clone(model), "coverage": calibration.coverage}
    )
    intervals.estimator_, intervals._columns, intervals.n_calibration_ = model, None, saved["rows"]
    intervals._adopt(calibration)
    return intervals
