"""The estimator that the options ask for."""

from __future__ import annotations

from argparse import Namespace
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

import leansvm

from .notices import listing
from .prepare import Prepared

_CLASSIFIERS = ("LeanClassifier", "SVC", "NuSVC")
#: The ν of an exact model's tube under intervals. An edge near their ends needs the least stretching.
_NU_FOR_INTERVALS = 0.15


def scaler(X: Any) -> Any:
    """The step before a model that needs scaled numbers. Sparse rows are not centred."""
    if issparse(X):
        return MaxAbsScaler()
    return StandardScaler() if isinstance(X, np.ndarray) else leansvm.Encoder()


def choose(data: Prepared, options: Namespace, coverage: float) -> Any:
    """The unfitted model, with a band to calibrate if `coverage` is above 0."""
    name = _name(data, options)
    estimator = getattr(leansvm, name)()
    takes = estimator.get_params()
    given = {key: getattr(options, key) for key in ("kernel", "C", "gamma", "nu", "max_terms", "time_limit")}
    given["class_weight"] = _class_weight(options.class_weight, data) if options.class_weight else None
    params = {key: value for key, value in given.items() if value is not None}
    for key in params.keys() - takes.keys():
        advice = ". For regression, add --task regression" if data.classify and key == "nu" else ""
        raise ValueError(f"--{key.replace('_', '-')} does not apply to {name}{advice}")
    usual: dict[str, Any] = {"probability": True, "n_jobs": options.jobs, "verbose": int(not options.quiet)}
    if coverage and name == "NuLPR":
        usual |= {"nu": _NU_FOR_INTERVALS, "tube": "kernel"}
    elif coverage and name == "LeanRegressor":
        usual["quantiles"] = [round((1 - coverage) / 2, 12), round((1 + coverage) / 2, 12)]
    estimator.set_params(**{key: value for key, value in usual.items() if key in takes} | params)
    return estimator if name.startswith("Lean") else make_pipeline(scaler(data.X), estimator)


def is_lean(options: Namespace) -> bool:
    implied = any(value is not None for value in (options.kernel, options.C, options.gamma))
    return bool(options.model == "lean" or not (options.model or implied))


def _name(data: Prepared, options: Namespace) -> str:
    kind = options.model or ("lean" if is_lean(options) else "exact")
    families = {"lean": ("LeanRegressor", "LeanClassifier"), "exact": ("NuLPR", "SVC")}
    name = families[kind][data.classify] if kind in families else kind
    if (name in _CLASSIFIERS) != data.classify:
        raise ValueError(f"{name} is not for {options.task or 'this target'}")
    return name


def task(options: Namespace) -> str | None:
    """The task that the options state, or imply by naming a model."""
    if options.task or options.model in (None, "lean", "exact"):
        return options.task
    return "classification" if options.model in _CLASSIFIERS else "regression"


def _class_weight(given: list[str], data: Prepared) -> str | dict[Any, float]:
    if not data.classify:
        raise ValueError("--class-weight is for classification: add --task classification")
    if given == ["balanced"]:
        return "balanced"
    classes, weights = {str(label): label for label in np.unique(data.y).tolist()}, {}
    for pair in given:
        label, _, weight = pair.rpartition("=")
        with suppress(KeyError, ValueError):
            weights[classes[label if label in classes else label.removeprefix("+")]] = float(weight)
            continue
        raise ValueError(
            f"--class-weight must be 'balanced' or LABEL=WEIGHT, got {pair!r}. "
            f"The labels are {listing(classes)}"
        )
    return weights
