"""Saving and loading. The core reads and writes the file; this module adds what only Python needs."""

from __future__ import annotations

import json
from os import PathLike
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

import leansvm

from .. import _bridge, _core
from .._bridge.record import Record
from .._estimators.base import KernelMachine
from .._estimators.encoder import Encoder
from .._estimators.intervals import IntervalRegressor
from .._estimators.search import NuLPRCV
from .pipelines import deployable


def save(model: Any, path: str | PathLike[str]) -> None:
    """Write a fitted model to one file that Python, Rust and the command line can read.

    The model may be a leansvm estimator, a pipeline of scalers, imputers and one-hot encoders that
    ends in one, or an `IntervalRegressor` around either. An old file is replaced in one step.
    """
    write(model, path, {})


def write(model: Any, path: str | PathLike[str], notes: dict[str, Any]) -> None:
    """`save`, with notes that are kept in the header."""
    machine, record = deployable(model)
    shared = record.estimator[1]
    own = {name: value for name, value in machine.get_params(deep=False).items() if name not in shared}
    notes = record.header["notes"] | notes | {"params": _simple(own)}
    if hasattr(machine, "classes_"):
        notes["classes_dtype"] = machine.classes_.dtype.str
        if not np.array_equal(_classes(record.header["output"]["label"], notes), machine.classes_):
            raise ValueError(f"the labels {machine.classes_} cannot be saved: use text or numbers")
    if isinstance(machine, NuLPRCV):
        notes["search"] = {name: _search_column(values) for name, values in machine.cv_results_.items()}
    intervals = model[-1] if isinstance(model, Pipeline) else model
    if isinstance(intervals, IntervalRegressor):
        params = _simple(intervals.get_params(deep=False))
        notes["intervals"] = {"params": params, "rows": intervals.n_calibration_}
    record.replace(notes=notes).model.save(path)


def _simple(params: dict[str, Any]) -> dict[str, Any]:
    """The parameters that are data. Objects, such as a splitter, return to their defaults."""
    kinds = (type(None), str, int, float, np.number, np.bool_)
    simple = {
        name: value for name, value in params.items() if isinstance(value, kinds) or name in ("Cs", "gammas")
    }
    return {name: _bridge.plain(value) for name, value in simple.items()}


def _search_column(values: Any) -> list[Any]:
    return [
        json.loads(_bridge.dumps(value)) if isinstance(value, dict) else _bridge.plain(value)
        for value in values
    ]


def _classes(labels: list[Any], notes: dict[str, Any]) -> Any:
    return np.array(labels, dtype=notes.get("classes_dtype"))


def load(path: str | PathLike[str]) -> Any:
    """Read a model that Python, Rust or the command line saved. No code in the file is run.

    It returns the estimator. Preprocessing comes back as a pipeline that starts with an `Encoder`,
    and intervals as an `IntervalRegressor` around the rest.
    """
    record = Record.of(_core.load(path))
    header, notes = record.header, record.header["notes"] or {}
    try:
        model: Any = _machine(record.replace(encoder=None, calibration=None), notes)
        if header["encoder"]:
            model = Pipeline(
                [("encoder", Encoder(header["encoder"], notes.get("named", True))), ("model", model)]
            )
        return _with_intervals(model, header["calibration"], notes) if header["calibration"] else model
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"cannot read the model: its notes are damaged ({error})") from error


def _machine(record: Record, notes: dict[str, Any]) -> KernelMachine:
    name, params = record.estimator
    kind = NuLPRCV if "search" in notes else getattr(leansvm, name)
    params = (
        params
        | notes.get("params", {})
        | {"max_iter": -1 if params["max_iter"] is None else params["max_iter"]}
    )
    if params.get("C") == "inf":
        params["C"] = np.inf
    if isinstance(params.get("class_weight"), list):
        params["class_weight"] = dict(params["class_weight"])
    machine = kind(**{name: params[name] for name in kind._get_param_names() if name in params})
    machine.n_features_in_ = record.header["features"]
    if record.header["feature_names"]:
        machine.feature_names_in_ = np.array(record.header["feature_names"], dtype=object)
    if isinstance(record.header["output"], dict):
        machine.classes_ = _classes(record.header["output"]["label"], notes)
    if search := notes.get("search"):
        scores = (np.array(search[name], dtype=float) for name in ("mean_test_score", "std_test_score"))
        machine._choose(search["params"], *scores)
    machine._adopt(record)
    return machine


def _with_intervals(model: Any, calibration: dict[str, float], notes: dict[str, Any]) -> IntervalRegressor:
    saved = notes.get("intervals", {"params": {}, "rows": 0})
    intervals = IntervalRegressor(
        **saved["params"] | {"estimator": clone(model), "coverage": calibration["coverage"]}
    )
    intervals.estimator_, intervals._columns, intervals.n_calibration_ = model, None, saved["rows"]
    intervals.scale_, intervals.floor_ = calibration["scale"], calibration["floor"]
    return intervals
