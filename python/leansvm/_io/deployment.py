"""From what people deploy (a pipeline, perhaps with intervals) to the core's one model."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from .. import _core
from .._estimators.base import CoreEstimator
from .._estimators.intervals import IntervalRegressor
from .._estimators.layers import layers, overridden
from .pipelines import encoder_of


@dataclass(frozen=True)
class Deployment:
    """The parts of a fitted model that decide its predictions."""

    steps: list[Any]
    estimator: CoreEstimator
    intervals: IntervalRegressor | None

    @classmethod
    def of(cls, model: Any) -> Deployment:
        steps, intervals = [], None
        while True:
            *wrappers, model = layers(model)
            for pipeline in (wrapper for wrapper in wrappers if isinstance(wrapper, Pipeline)):
                steps += [step for _, step in pipeline.steps[:-1] if step not in (None, "passthrough")]
            if method := overridden(model):
                raise _refusal(model, f"it overrides {method}")
            if intervals is not None or not isinstance(model, IntervalRegressor):
                break
            check_is_fitted(model)
            intervals, model = model, model.estimator_
        if not isinstance(model, CoreEstimator):
            raise _refusal(model, "it is not a leansvm estimator")
        check_is_fitted(model)
        for name in model._callables():
            raise ValueError(f"the model's {name} is a Python callable, which a file cannot hold. Use pickle")
        classes = getattr(model, "classes_", None)
        if classes is not None and not np.array_equal(np.array(model._model.classes, classes.dtype), classes):
            raise ValueError(f"the labels {classes} cannot be saved or exported: fit on text or numbers")
        return cls(steps, model, intervals)

    def model(self, notes: dict[str, Any]) -> _core.Model:
        """The core's model of the whole, with these notes."""
        inner = self.estimator._model
        names = getattr(self.steps[0] if self.steps else self.estimator, "feature_names_in_", None)
        if self.steps and inner.encoder:
            raise _refusal(
                self.steps[-1], f"{type(self.estimator).__name__} reads a table of its own after it"
            )
        encoder, keeps_gaps = inner.encoder, get_tags(self.estimator).input_tags.allow_nan
        if self.steps:
            encoder = encoder_of(self.steps, names, inner.support_vectors, keeps_gaps)
        return inner.framed(
            encoder,
            None if encoder or names is None else list(names),
            self.intervals._exported_calibration() if self.intervals else None,
            json.dumps(notes | {"named": names is not None, "pipeline": bool(self.steps)}),
        )


def _refusal(step: Any, reason: str) -> ValueError:
    return ValueError(f"{type(step).__name__} cannot be saved or exported: {reason}")
