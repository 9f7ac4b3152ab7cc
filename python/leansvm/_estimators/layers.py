"""Finding the estimator inside the pipelines, searches and frozen wrappers around it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

_PREDICTIONS = (
    "decision_function",
    "predict",
    "predict_interval",
    "predict_proba",
    "predict_quantiles",
    "predict_tube",
    "transform",
)


def overridden(model: Any) -> str | None:
    """A method of scikit-learn's or leansvm's, if a subclass or the object itself has replaced it."""
    kinds = type(model).__mro__
    known = [vars(kind) for kind in kinds if kind.__module__.partition(".")[0] in ("leansvm", "sklearn")]
    for name in _PREDICTIONS:
        # The first of these that has the name is the one that is called.
        holders = [vars(each) for each in (model, *kinds) if name in getattr(each, "__dict__", ())]
        originals = [methods[name] for methods in known if name in methods]
        if originals and holders[0][name] is not originals[0]:
            return name
    return None


def layers(model: Any) -> Iterator[Any]:
    """The model, and then each estimator that the one before passes its predictions on from."""
    while True:
        yield model
        if isinstance(model, FrozenEstimator):
            inner = model.estimator
        else:
            inner = model[-1] if isinstance(model, Pipeline) else getattr(model, "best_estimator_", None)
        if inner is None or overridden(model):
            return
        model = inner


def last_step(estimator: Any, X: Any) -> tuple[Any, Any]:
    """The innermost estimator, and X as it reaches that estimator."""
    *wrappers, inner = layers(estimator)
    for wrapper in wrappers:
        if isinstance(wrapper, Pipeline) and len(wrapper) > 1:
            X = wrapper[:-1].transform(X)
    return inner, X
