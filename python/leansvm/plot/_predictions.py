"""Predictions against the truth, for any number of features."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.metrics import ConfusionMatrixDisplay

from .._bridge import Array
from .._estimators.intervals import IntervalRegressor
from .._estimators.layers import last_step
from ._style import BLUE, axes, legend, literal, marks, target_name

#: Intervals are drawn for this many rows at most, spread over the predictions.
_MOST_INTERVALS = 300
#: A confusion matrix has room for the counts of this many classes, and for the names of this many.
_MOST_COUNTED, _MOST_NAMED = 15, 40


def predictions(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Predictions against targets, for any number of features: a scatter, or a confusion matrix."""
    predicted, name = model.predict(X), target_name(y)
    ax = axes(ax)
    if hasattr(model, "classes_"):
        _confusion(ax, np.asarray(y).ravel(), predicted)
    else:
        _scatter(ax, *last_step(model, X), np.asarray(y, dtype=float).ravel(), predicted.ravel())
    ax.set(xlabel=f"predicted {name}".strip(), ylabel=f"observed {name}".strip())
    return ax


def _scatter(ax: Axes, machine: Any, X: Any, y: Array, predicted: Array) -> None:
    if isinstance(machine, IntervalRegressor):
        places = np.linspace(0, len(y) - 1, min(len(y), _MOST_INTERVALS)).astype(int)
        shown = np.argsort(predicted)[places]
        band, label = machine.predict_interval(X)[shown].T, f"{machine.coverage:.0%} interval"
        ax.vlines(predicted[shown], *band, color=BLUE, alpha=0.2, zorder=1, label=label)
    ax.scatter(predicted, y, color="black", label="target", **marks(len(y), 10))
    ends = [predicted.min(), predicted.max()]
    ax.plot(ends, ends, color=BLUE, label="prediction")
    legend(ax)


def _confusion(ax: Axes, y: Array, predicted: Array) -> None:
    classes, places = np.unique(np.concatenate([y, predicted]), return_inverse=True)
    names, counts = [literal(label) for label in classes], np.zeros((len(classes),) * 2, dtype=int)
    np.add.at(counts, (places[: len(y)], places[len(y) :]), 1)
    ConfusionMatrixDisplay(counts).plot(
        ax=ax,
        cmap="Blues",
        include_values=len(names) <= _MOST_COUNTED,
        colorbar=len(names) > _MOST_COUNTED,
        values_format="d",
        text_kw={"fontsize": "medium" if len(names) <= 8 else "x-small"},
    )
    ticks = range(0, len(names), -(-len(names) // _MOST_NAMED))
    shown, size = [names[tick] for tick in ticks], "medium" if len(names) <= _MOST_COUNTED else "x-small"
    crowded = max(map(len, shown)) * len(shown) > 40
    ax.set_xticks(ticks, shown, fontsize=size, rotation=90 if crowded else 0)
    ax.set_yticks(ticks, shown, fontsize=size)
