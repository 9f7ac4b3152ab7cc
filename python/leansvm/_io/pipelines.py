"""From what people deploy (a pipeline, perhaps with intervals) to the core's one model."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils.validation import check_is_fitted

from .._bridge.record import Record
from .._estimators.base import KernelMachine
from .._estimators.encoder import Encoder
from .._estimators.intervals import IntervalRegressor


@dataclass(frozen=True)
class _Categories:
    """A one-hot encoded column."""

    column: int
    fill: Any
    values: tuple[Any, ...]
    refuse_unknown: bool


@dataclass(frozen=True)
class _Feature:
    """(value − offset) / scale, where the value is a column's or one of its indicators."""

    column: int
    fill: Any = None
    categories: _Categories | None = None
    category: int = 0
    offset: float = 0.0
    scale: float = 1.0


def deployable(model: Any) -> tuple[KernelMachine, Record]:
    """The leansvm estimator inside `model`, and its record with the steps and intervals around it."""
    steps, calibration = [], None
    while not isinstance(model, KernelMachine):
        if isinstance(model, FrozenEstimator):
            model = model.estimator
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif isinstance(model, Pipeline):
            steps += [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
            model = model[-1]
        elif isinstance(model, IntervalRegressor) and calibration is None:
            check_is_fitted(model)
            if model._columns is not None:
                raise ValueError("intervals around a precomputed kernel cannot be saved or exported")
            calibration = {"coverage": float(model.coverage), "scale": model.scale_, "floor": model.floor_}
            model = model.estimator_
        else:
            raise ValueError(
                f"{type(model).__name__} cannot be saved or exported: it is not a leansvm estimator"
            )
    check_is_fitted(model)
    for name, function in {"kernel": model._function, **getattr(model, "_given", {})}.items():
        if function is not None:
            raise ValueError(f"the model's {name} is a Python callable, which a file cannot hold. Use pickle")
    names = getattr(steps[0] if steps else model, "feature_names_in_", None)
    encoder = _encoder(steps, names) if steps else None
    return model, model._record.replace(
        calibration=calibration,
        encoder=encoder,
        feature_names=None if steps or names is None else list(names),
        notes={"named": names is not None},
    )


def _encoder(steps: list[Any], names: Any) -> dict[str, Any]:
    if len(steps) == 1 and isinstance(steps[0], Encoder):
        return json.loads(steps[0].core.json())
    if not hasattr(steps[0], "n_features_in_"):
        _refuse(steps[0])
    columns = [f"x{j}" for j in range(steps[0].n_features_in_)] if names is None else list(names)
    features = [_Feature(column) for column in range(len(columns))]
    for step in steps:
        features = _apply(step, features)
    specs: list[dict[str, Any]] = []
    last = None
    for feature in features:
        scaling, group = {"offset": feature.offset, "scale": feature.scale}, feature.categories
        if group is None:
            specs.append(
                {"number": {"column": feature.column, "fill": _category(feature.fill), "scaling": scaling}}
            )
        else:
            # Indicators of one column that stand together, in order, are one step.
            if last is None or last.categories is not group or last.category >= feature.category:
                categories = [[_category(value), None] for value in group.values]
                common = {
                    "column": group.column,
                    "fill": _category(group.fill),
                    "refuse_unknown": group.refuse_unknown,
                }
                specs.append({"one_hot": common | {"categories": categories}})
            specs[-1]["one_hot"]["categories"][feature.category][1] = scaling
        last = feature
    return {"columns": columns, "steps": specs}


def _category(value: Any) -> str | float | None:
    if value is None or isinstance(value, str):
        return value
    if not isinstance(value, Real | np.bool_) or abs(float(value)) > 2**53:
        raise ValueError(f"the category {value!r} cannot be saved: only text and numbers up to 2**53 can")
    return None if np.isnan(float(value)) else float(value)


def _refuse(step: Any, option: str = "") -> Any:
    raise ValueError(
        f"the step {type(step).__name__}{option} cannot be saved or exported. These can: StandardScaler, "
        "MinMaxScaler, MaxAbsScaler, RobustScaler, SimpleImputer, OneHotEncoder and ColumnTransformer"
    )


def _apply(step: Any, features: list[_Feature]) -> list[_Feature]:
    """The features after one fitted step. A subclass could do anything, so types must match exactly."""
    kind = type(step)
    if step is None or step == "passthrough" or (kind is FunctionTransformer and step.func is None):
        return features
    if kind is FrozenEstimator:
        return _apply(step.estimator, features)
    if kind is Pipeline:
        for _, inner in step.steps:
            features = _apply(inner, features)
        return features
    if kind is ColumnTransformer:
        return _by_column(step, features)
    if kind is SimpleImputer:
        return _imputed(step, features)
    if kind is OneHotEncoder:
        return _indicators(step, features)
    if getattr(step, "clip", False):
        _refuse(step, " with clip=True")
    if kind is StandardScaler:
        return _scaled(features, step.mean_ if step.with_mean else None, step.scale_)
    if kind is RobustScaler:
        return _scaled(features, step.center_, step.scale_)
    if kind is MinMaxScaler:
        return _scaled(features, -step.min_ / step.scale_, 1 / step.scale_)
    return _scaled(features, None, step.scale_) if kind is MaxAbsScaler else _refuse(step)


def _scaled(features: list[_Feature], offsets: Any, scales: Any) -> list[_Feature]:
    offsets = [0.0] * len(features) if offsets is None else offsets.tolist()
    scales = [1.0] * len(features) if scales is None else scales.tolist()
    return [
        replace(feature, offset=feature.offset + feature.scale * offset, scale=feature.scale * scale)
        for feature, offset, scale in zip(features, offsets, scales, strict=True)
    ]


def _by_column(step: Any, features: list[_Feature]) -> list[_Feature]:
    result = []
    for name, transformer, _ in step.transformers_:
        # The fitted selection, which `columns` may give only as names, a mask or a function.
        chosen = [features[j] for j in step._transformer_to_input_indices[name]]
        if transformer != "drop" and chosen:
            made, weight = _apply(transformer, chosen), (step.transformer_weights or {}).get(name, 1.0)
            result += _scaled(made, None, np.full(len(made), 1 / weight))
    return result


def _imputed(step: Any, features: list[_Feature]) -> list[_Feature]:
    if step.add_indicator or (
        isinstance(step.missing_values, str | Real) and _category(step.missing_values) is not None
    ):
        _refuse(step, " with add_indicator or a missing value other than NaN")
    result = []
    for feature, statistic in zip(features, step.statistics_, strict=True):
        fill = _category(statistic)
        if isinstance(fill, float):
            fill = feature.offset + feature.scale * fill
        # A column that was empty in training has no statistic, and is dropped.
        if fill is not None:
            result.append(feature if feature.fill is not None else replace(feature, fill=fill))
    return result


def _indicators(step: Any, features: list[_Feature]) -> list[_Feature]:
    if any(rare is not None for rare in getattr(step, "infrequent_categories_", ())):
        _refuse(step, " with infrequent categories")
    result = []
    for j, (feature, values) in enumerate(zip(features, step.categories_, strict=True)):
        if feature.categories or (feature.offset, feature.scale) != (0, 1):
            _refuse(step, " after a scaler or another encoder")
        if list(map(_category, values)).count(None) > 1:
            _refuse(step, " with both None and NaN as categories")
        # An imputer of NaN lets None through, so where None is a category the gaps are that category.
        fill = None if None in map(_category, values) else feature.fill
        group = _Categories(feature.column, fill, tuple(values), step.handle_unknown == "error")
        dropped = None if step.drop_idx_ is None else step.drop_idx_[j]
        result += [_Feature(feature.column, None, group, k) for k in range(len(values)) if k != dropped]
    return result
