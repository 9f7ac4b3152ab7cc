"""A model of one or two features, drawn over its data."""

from __future__ import annotations

from typing import Any

import matplotlib
import narwhals.stable.v2 as nw
import numpy as np
from matplotlib.axes import Axes

from .._bridge import Array, dense, tables
from .._estimators.intervals import IntervalRegressor
from .._estimators.layers import last_step
from ._style import BLUE, GREY, RED, axes, legend, literal, marks, target_name

#: More support vectors than this would hide the data, so the legend only counts them.
_MOST_RINGS = 300


def _points(X: Any, columns: int) -> Array:
    points = dense(X)
    if points.ndim != 2 or points.shape[1] != columns:
        raise ValueError(f"X must have shape (n, {columns}) for this plot, got {points.shape}")
    return points


def _names(X: Any, columns: int) -> list[str]:
    return [literal(name) for name in tables.names(X) or (f"x{j}" for j in range(columns))]


def _like(X: Any, grid: Array) -> Any:
    """The grid as the kind of table that X is, so that its columns keep their names."""
    if (names := tables.names(X)) is None:
        return grid
    return nw.from_dict(dict(zip(names, grid.T, strict=True)), backend=nw.get_native_namespace(X)).to_native()


def _ring(ax: Axes, machine: Any, points: Array, label: str) -> None:
    """Rings the support vectors, if the points are the machine's training rows."""
    if getattr(machine, "shape_fit_", (0,))[0] != len(points) or not len(support := machine.support_):
        return
    if len(support) > _MOST_RINGS:
        ax.plot([], [], " ", label=f"{len(support):,} {label}s")
        return
    area = max(marks(len(points), 110)["s"], 30)
    across, up = points[support].T
    ax.scatter(across, up, area, facecolors="none", edgecolors="black", linewidths=0.7, zorder=4, label=label)


def tube(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """A regressor of one feature: its fit and its tube, with the points marked by their role.

    For an `IntervalRegressor` the band is the prediction interval.
    """
    x, targets = _points(X, 1)[:, 0], np.asarray(y, dtype=float).ravel()
    if len(targets) != len(x):
        raise ValueError(f"y must have one value for each of the {len(x)} rows, got shape {np.shape(y)}")
    ax, grid = axes(ax), np.linspace(x.min(), x.max(), 500)
    line, rows = _like(X, grid[:, None]), _like(X, x[:, None])

    def band(points: Any) -> Array:
        machine, features = last_step(model, points)
        if isinstance(machine, IntervalRegressor):
            return machine.predict_interval(features)
        if hasattr(machine, "predict_tube"):
            return machine.predict_tube(features).reshape(-1, 2)
        centre = machine.predict(features).reshape(-1, 1)
        return centre + np.array([-1, 1]) * (getattr(machine, "epsilon_", None) or 0.0)

    machine, _ = last_step(model, rows)
    name = f"{machine.coverage:.0%} interval" if isinstance(machine, IntervalRegressor) else "tube"
    ax.plot(grid, model.predict(line), color=BLUE, zorder=3, label="fit")
    lower, upper = band(rows).T
    excess, tolerance = np.maximum(lower - targets, targets - upper), 1e-6 * targets.std()
    roles: list[tuple[str, Array, str, str]] = [("data", np.full(len(x), True), ".", GREY)]
    if (upper > lower).any():
        ax.fill_between(grid, *band(line).T, color=BLUE, alpha=0.2, linewidth=0, label=name)
        roles = [
            ("inside", excess < -tolerance, ".", GREY),
            ("on the edge", abs(excess) <= tolerance, "D", BLUE),
            ("outside", excess > tolerance, "x", RED),
        ]
    for label, chosen, marker, colour in roles:
        if chosen.any():
            style = marks(chosen.sum() if label == "on the edge" else len(x), 22)
            ax.scatter(x[chosen], targets[chosen], marker=marker, color=colour, label=label, **style)
    _ring(ax, machine, np.column_stack([x, targets]), "kernel centre")
    ax.set(xlabel=_names(X, 1)[0], ylabel=target_name(y) or "y")
    legend(ax)
    return ax


def _colours(count: int) -> list[Any]:
    if count <= 10:
        return [f"C{k}" for k in range(count)]
    return list(matplotlib.colormaps["turbo"](np.linspace(0.05, 0.95, count)))


def decision_boundary(model: Any, X: Any, y: Any = None, ax: Axes | None = None) -> Axes:
    """A classifier of two features: its regions and, for an SVM, its support vectors and margin."""
    points = _points(X, 2)
    ax, low, high = axes(ax), points.min(axis=0), points.max(axis=0)
    border = np.where(high > low, 0.1 * (high - low), 1)
    across, up = np.meshgrid(*np.linspace(low - border, high + border, 300).T)
    grid, rows = _like(X, np.column_stack([across.ravel(), up.ravel()])), _like(X, points)
    machine, _ = last_step(model, rows)
    classes = getattr(model, "classes_", np.array([-1, 1]))
    colours = _colours(len(classes))
    regions = np.searchsorted(classes, model.predict(grid)).reshape(across.shape)
    ax.pcolormesh(across, up, matplotlib.colors.to_rgba_array(colours, 0.12)[regions], rasterized=True)
    if len(classes) == 2:
        has_margin = hasattr(machine, "classes_") and hasattr(machine, "support_")
        levels = {-1: "--", 0: "-", 1: "--"} if has_margin else {0: "-"}
        decisions, styles = model.decision_function(grid).reshape(across.shape), list(levels.values())
        ax.contour(across, up, decisions, list(levels), colors="black", linestyles=styles, linewidths=1)
    labels = model.predict(rows) if y is None else np.asarray(y).ravel()
    for label, colour in zip(classes, colours, strict=True):
        ax.scatter(*points[labels == label].T, color=colour, label=literal(label), **marks(len(points), 14))
    _ring(ax, machine, points, "support vector")
    ax.set(**dict(zip(("xlabel", "ylabel"), _names(X, 2), strict=True)))
    legend(ax)
    return ax
