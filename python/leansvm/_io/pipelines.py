"""A pipeline's fitted scalers, imputers and one-hot encoders, as the core's one encoder."""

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

from .. import _core
from .._bridge.tables import NONE
from .._estimators.encoder import Encoder
from .._estimators.layers import overridden

#: A float32 `MinMaxScaler` rounds to 6e-8 of its shift. Beyond this, a saved model would visibly differ.
_MOST_SINGLE_SHIFT = 100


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
    #: Whether the offset is a `StandardScaler`'s mean, which it rounds to the precision of the rows.
    rounds: bool = False


def encoder_of(steps: list[Any], names: Any, rows: Any, keeps_gaps: bool) -> _core.Encoder:
    """The encoder that does what these fitted steps do, to columns that may have `names`.

    `rows` has some of the training rows' features, or is None. With `keeps_gaps`, a gap that no
    step fills reaches the model, and otherwise it is an error.
    """
    if isinstance(steps[0], Encoder) and not overridden(steps[0]):
        return _rescaled(steps[0].core, steps[1:]) if steps[1:] else steps[0].core
    if not hasattr(steps[0], "n_features_in_"):
        _refuse(steps[0])
    columns = [f"x{j}" for j in range(steps[0].n_features_in_)] if names is None else list(names)
    features = [_Feature(column) for column in range(len(columns))]
    for step in steps:
        features = _apply(step, features)
    for j in _in_single_precision(rows):
        if features[j].rounds:
            features[j] = replace(features[j], offset=float(np.float32(features[j].offset)))
    specs: list[dict[str, Any]] = []
    last = None
    for feature in features:
        scaling, group = {"offset": feature.offset, "scale": feature.scale}, feature.categories
        if group is None:
            fill = "gap" if keeps_gaps and feature.fill is None else _category(feature.fill)
            specs.append({"number": {"column": feature.column, "fill": fill, "scaling": scaling}})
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
    return _core.Encoder(json.dumps({"columns": columns, "steps": specs}))


def _rescaled(encoder: _core.Encoder, steps: list[Any]) -> _core.Encoder:
    """The encoder with the scalers that follow it."""
    spec = json.loads(encoder.json())
    scalings = []
    for step in (inner for tagged in spec["steps"] for inner in tagged.values()):
        scalings += [step["scaling"]] if "scaling" in step else [s for _, s in step["categories"] if s]
    features = [_Feature(j, **scaling) for j, scaling in enumerate(scalings)]
    for step in steps:
        features = _apply(step, features)
        if [(f.column, f.categories) for f in features] != [(j, None) for j in range(len(scalings))]:
            _refuse(step, ", which does more than scale an Encoder's features,")
    for scaling, feature in zip(scalings, features, strict=True):
        scaling.update(offset=feature.offset, scale=feature.scale)
    return _core.Encoder(json.dumps(spec))


def _in_single_precision(rows: Any) -> list[int]:
    """The features that were computed in float32. No scaler records that, but their values show it."""
    if not isinstance(rows, np.ndarray):
        return []
    with np.errstate(over="ignore"):
        single, half = ((rows.astype(kind) == rows).all(axis=0) for kind in (np.float32, np.float16))
    # Round values, such as ±1, show nothing.
    return np.flatnonzero(single & ~half).tolist()


def _category(value: Any) -> str | float | None:
    if value is None or isinstance(value, str):
        return value
    if not isinstance(value, Real | np.bool_) or abs(float(value)) > 2**53:
        raise ValueError(f"the category {value!r} cannot be saved: only text and numbers up to 2**53 can")
    return None if np.isnan(float(value)) else float(value)


def _refuse(step: Any, option: str = "") -> Any:
    raise ValueError(
        f"the step {type(step).__name__}{option} cannot be saved or exported. These can: StandardScaler, "
        "MinMaxScaler, MaxAbsScaler, RobustScaler, SimpleImputer, OneHotEncoder, ColumnTransformer, and "
        "Encoder as the first step"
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
        scaled = _scaled(features, step.mean_ if step.with_mean else None, step.scale_)
        return [
            replace(new, rounds=(old.offset, old.scale) == (0, 1))
            for old, new in zip(features, scaled, strict=True)
        ]
    if kind is RobustScaler:
        return _scaled(features, step.center_, step.scale_)
    if kind is MinMaxScaler:
        shift, factor = step.min_.astype(np.float64), step.scale_.astype(np.float64)
        if step.min_.dtype != np.float64 and abs(shift).max() > _MOST_SINGLE_SHIFT:
            _refuse(step, " on float32 values far from 0, which it rounds (fit it on float64),")
        return _scaled(features, -shift / factor, 1 / factor)
    return _scaled(features, None, step.scale_) if kind is MaxAbsScaler else _refuse(step)


def _scaled(features: list[_Feature], offsets: Any, scales: Any) -> list[_Feature]:
    offsets = [0.0] * len(features) if offsets is None else offsets.tolist()
    scales = [1.0] * len(features) if scales is None else scales.tolist()
    return [
        replace(
            feature, offset=feature.offset + feature.scale * offset, scale=feature.scale * scale, rounds=False
        )
        for feature, offset, scale in zip(features, offsets, scales, strict=True)
    ]


def _by_column(step: Any, features: list[_Feature]) -> list[_Feature]:
    result, unused = [], set(range(len(features)))
    for name, transformer, columns in step.transformers_:
        places = sorted(unused) if name == "remainder" else _places(step, columns)
        unused -= set(places)
        chosen = [features[j] for j in places]
        if transformer != "drop" and chosen:
            made, weight = _apply(transformer, chosen), (step.transformer_weights or {}).get(name, 1.0)
            result += _scaled(made, None, np.full(len(made), 1 / weight))
    return result


def _places(step: Any, columns: Any) -> list[int]:
    """The columns that a `ColumnTransformer` chose by number, name, mask or slice."""
    by_name = {name: j for j, name in enumerate(getattr(step, "feature_names_in_", ()))}
    every = np.arange(step.n_features_in_)
    if isinstance(columns, slice):
        # A slice of names includes its end.
        stop = by_name[columns.stop] + 1 if isinstance(columns.stop, str) else columns.stop
        return every[by_name.get(columns.start, columns.start) : stop : columns.step].tolist()
    chosen = [by_name.get(column, column) for column in np.ravel(columns).tolist()]
    return every[chosen].tolist()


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
        if feature.fill is not None and None in map(_category, values):
            # An imputer of NaN lets None through, which is then a category beside the gaps.
            if not any(value is None for value in values):
                _refuse(step, " after a SimpleImputer that leaves NaN unfilled")
            values = [NONE if value is None else value for value in values]
        group = _Categories(feature.column, feature.fill, tuple(values), step.handle_unknown == "error")
        dropped = None if step.drop_idx_ is None else step.drop_idx_[j]
        result += [_Feature(feature.column, None, group, k) for k in range(len(values)) if k != dropped]
    return result
