"""What a fit found, and how it got there."""

from __future__ import annotations

from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.pipeline import Pipeline

from ._style import BLUE, GREY, all_layers, axes, legend, literal


def convergence(model: Any, ax: Axes | None = None) -> Axes:
    """The solver's gap at each iteration, for an estimator or a `hull_distance` result.

    For a lean model it is that of the final solve, with the kernel fixed.
    """
    model = all_layers(model)[-1]
    history = model.history if hasattr(model, "history") else model.history_
    # Learning a kernel has no gap: its lines hold the share of the work that is left.
    known = [line for line in history if line["gap"] < 1e100 and line["stage"] != "learning"]
    known.sort(key=lambda line: line["stage"])
    ax = axes(ax)
    for stage, lines in groupby(known, key=lambda line: line["stage"]):
        iterations, gaps = np.array([(line["iteration"], line["gap"]) for line in lines]).T
        ax.semilogy(iterations, np.maximum(gaps, 1e-16), marker=".", label=stage.replace("_", " "))
    if hasattr(model, "tol"):
        ax.axhline(model.tol, color=GREY, linestyle="--", label="tol")
    ax.set(xlabel="iteration", ylabel="relative gap")
    legend(ax)
    return ax


def importances(model: Any, ax: Axes | None = None, *, top: int = 20) -> Axes:
    """A lean model's `feature_importances_`, largest first. Columns beyond the `top` share one bar."""
    *wrappers, inner = all_layers(model)
    if not hasattr(inner, "feature_importances_"):
        raise ValueError(f"{type(inner).__name__} has no feature_importances_: fit a lean model")
    if top < 1:
        raise ValueError(f"top must be at least 1, got {top}")
    values = np.asarray(inner.feature_importances_)
    names, order = _column_names(wrappers, inner, len(values)), np.argsort(-values, kind="stable")
    # One column that is left over needs no more room than the bar for the rest would.
    shown, rest = np.split(order, [top if len(order) > top + 1 else len(order)])
    labels, lengths, colours = [literal(names[j]) for j in shown], [*values[shown]], [BLUE] * len(shown)
    if len(rest):
        labels.append(f"{len(rest):,} other columns")
        lengths.append(values[rest].sum())
        colours.append(GREY)
    ax = axes(ax, figsize=(6.4, 1.2 + 0.25 * len(labels)))
    ax.bar_label(ax.barh(range(len(labels)), lengths, color=colours), fmt="%.3f", padding=3, fontsize="small")
    ax.set_yticks(range(len(labels)), labels)
    ax.set(xlabel="importance", xlim=(0, 1.15 * max(lengths) or 1), ylim=(len(labels) - 0.4, -0.6))
    return ax


def _column_names(wrappers: list[Any], inner: Any, count: int) -> Any:
    """The names of the columns that reach `inner`."""
    if hasattr(inner, "feature_names_in_"):
        return inner.feature_names_in_
    names = None
    try:
        for wrapper in wrappers:
            if isinstance(wrapper, Pipeline) and len(wrapper) > 1:
                names = wrapper[:-1].get_feature_names_out(names)
    except AttributeError:  # A step does not name its output.
        names = None
    return [f"x{j}" for j in range(count)] if names is None else names
