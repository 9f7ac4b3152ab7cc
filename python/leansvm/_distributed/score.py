"""`score` for the estimators whose predictions may be lazy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sklearn.base import is_classifier

from . import in_memory


class LazyScore:
    predict: Callable[..., Any]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """A classifier's accuracy, or a regressor's R². Of Dask collections, X stays where it is."""
        from sklearn.metrics import accuracy_score, r2_score

        predicted, y, sample_weight = in_memory(self.predict(X), y, sample_weight)
        return (accuracy_score if is_classifier(self) else r2_score)(
            y, predicted, sample_weight=sample_weight
        )
