"""Pictures of fitted models, which need the `plot` extra. Each function returns its axes."""

from __future__ import annotations

from itertools import groupby
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from sklearn.pipeline import Pipeline

from ._bridge import Array, dense
from ._estimators.intervals import IntervalRegressor
from ._estimators.layers import last_step

__all__ = ["convergence", "decision_boundary", "predictions", "tube"]

_BLUE, _RED, _GREY = "#1f6fb2", "#d1495b", "#8d99a6"
_RING: dict[str, Any] = {"s": 110, "facecolors": "none", "edgecolors": "black", "linewidths": 0.8}


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _points(X: Any, columns: int) -> Array:
    points = dense(X)
    if points.ndim != 2 or points.shape[1] != columns:
        raise ValueError(f"X must have shape (n, {columns}) for this plot, got {points.shape}")
    return points


def _like(X: Any, grid: Array) -> Any:
    """The grid as the kind of table that X is, so that its columns keep their names."""
    return type(X)(dict(zip(X.columns, grid.T, strict=True))) if hasattr(X, "columns") else grid


def _support(model: Any, X: Any) -> Array:
    """The model's support vectors among the rows of X, if those are its training rows."""
    machine, _ = last_step(model, X)
    trained_here = getattr(machine, "shape_fit_", (0,))[0] == X.shape[0]
    return machine.support_ if trained_here else np.empty(0, dtype=int)


def tube(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """A regressor of one feature: its fit and its tube, with the points marked by their role.

    For an `IntervalRegressor` the band is the prediction interval.
    """
    ax, x, y = _axes(ax), _points(X, 1)[:, 0], np.asarray(y, dtype=float)
    grid = np.linspace(x.min(), x.max(), 500)
    line, rows = _like(X, grid[:, None]), X if hasattr(X, "shape") else x[:, None]

    def band(points: Any) -> Array:
        machine, features = last_step(model, points)
        if isinstance(machine, IntervalRegressor):
            return machine.predict_interval(features)
        if hasattr(machine, "predict_tube"):
            return machine.predict_tube(features)
        return machine.predict(features)[:, None] + np.array([-1, 1]) * getattr(machine, "epsilon_", 0.0)

    machine, _ = last_step(model, rows)
    name = f"{machine.coverage:.0%} interval" if isinstance(machine, IntervalRegressor) else "tube"
    ax.fill_between(grid, *band(line).T, color=_BLUE, alpha=0.15, linewidth=0, label=name)
    ax.plot(grid, model.predict(line), color=_BLUE, label="fit")
    lower, upper = band(rows).T
    excess, tolerance = np.maximum(lower - y, y - upper), 1e-6 * y.std()
    for label, chosen, style in (
        ("inside", excess < -tolerance, {"marker": ".", "color": _GREY}),
        ("on the edge", abs(excess) <= tolerance, {"marker": "D", "color": _BLUE}),
        ("outside", excess > tolerance, {"marker": "x", "color": _RED}),
    ):
        if chosen.any():
            ax.scatter(x[chosen], y[chosen], s=22, label=label, **style)  # type: ignore[arg-type]
    if len(support := _support(model, rows)):
        ax.scatter(x[support], y[support], label="kernel centre", **_RING)
    ax.legend(fontsize="small")
    return ax


def decision_boundary(model: Any, X: Any, y: Any = None, ax: Axes | None = None) -> Axes:
    """A classifier of two features: its regions, its support vectors and, for two classes, its margin."""
    ax, points = _axes(ax), _points(X, 2)
    low, high = points.min(axis=0), points.max(axis=0)
    across, up = np.meshgrid(*np.linspace(low - 0.1 * (high - low), high + 0.1 * (high - low), 300).T)
    grid = _like(X, np.column_stack([across.ravel(), up.ravel()]))
    classes = getattr(model, "classes_", np.array([-1, 1]))
    colours = [f"C{k % 10}" for k in range(len(classes))]
    regions = np.searchsorted(classes, model.predict(grid)).reshape(across.shape)
    ax.contourf(across, up, regions, levels=np.arange(len(classes) + 1) - 0.5, colors=colours, alpha=0.12)
    if len(classes) == 2:
        levels = {-1: "--", 0: "-", 1: "--"} if hasattr(model, "classes_") else {0: "-"}
        decisions = model.decision_function(grid).reshape(across.shape)
        ax.contour(
            across,
            up,
            decisions,
            list(levels),
            colors="black",
            linestyles=list(levels.values()),
            linewidths=1,
        )
    labels = model.predict(X) if y is None else np.asarray(y)
    for label, colour in zip(classes, colours, strict=True):
        ax.scatter(
            points[labels == label, 0], points[labels == label, 1], s=14, color=colour, label=_literal(label)
        )
    ax.scatter(*points[_support(model, _like(X, points))].T, label="support vector", **_RING)
    ax.legend(fontsize="small")
    return ax


def convergence(model: Any, ax: Axes | None = None) -> Axes:
    """The solver's gap at each iteration, for an estimator or a `hull_distance` result."""
    ax = _axes(ax)
    while isinstance(model, Pipeline | IntervalRegressor):
        model = model[-1] if isinstance(model, Pipeline) else model.estimator_
    history = sorted(
        model.history if hasattr(model, "history") else model.history_, key=lambda line: line["stage"]
    )
    for stage, lines in groupby(history, key=lambda line: line["stage"]):
        points = np.array(
            [(line["iteration"], line["gap"]) for line in lines if line["gap"] < 1e100]
        ).reshape(-1, 2)
        ax.semilogy(points[:, 0], np.maximum(points[:, 1], 1e-16), marker=".", label=stage.replace("_", " "))
    if hasattr(model, "tol"):
        ax.axhline(model.tol, color=_GREY, linestyle="--", label="tol")
    ax.set(xlabel="iteration", ylabel="relative gap")
    ax.legend(fontsize="small")
    return ax


def predictions(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Predictions against targets, for any number of features: a scatter, or a confusion matrix."""
    ax, predicted = _axes(ax), model.predict(X)
    if hasattr(model, "classes_"):
        from sklearn.metrics import ConfusionMatrixDisplay

        names = [_literal(label) for label in np.union1d(y, predicted)]
        ConfusionMatrixDisplay.from_predictions(
            y, predicted, display_labels=names, ax=ax, cmap="Blues", colorbar=False
        )
        return ax
    if isinstance(model, IntervalRegressor):
        order = np.argsort(predicted)
        band = model.predict_interval(X)[order].T
        ax.vlines(predicted[order], *band, color=_BLUE, alpha=0.15, label=f"{model.coverage:.0%} interval")
    ax.plot(
        [predicted.min(), predicted.max()],
        [predicted.min(), predicted.max()],
        color=_BLUE,
        label="prediction",
    )
    ax.scatter(predicted, y, s=10, color="black", zorder=3, label="target")
    ax.set(xlabel="predicted", ylabel="observed")
    ax.legend(fontsize="small")
    return ax


def _literal(label: Any) -> str:
    """A label that matplotlib neither reads as mathematics nor hides from the legend."""
    text = str(label).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text
