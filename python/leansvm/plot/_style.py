"""What the pictures share: colours, marks that suit the number of rows, and the caller's names."""

from __future__ import annotations

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection

from .._estimators.intervals import IntervalRegressor
from .._estimators.layers import layers

BLUE, RED, GREY = "#1f6fb2", "#d1495b", "#8d99a6"
#: Up to this many rows, marks have their full size.
_FEW_ROWS = 150
#: More marks than this are drawn as pixels in a vector file.
_MANY_ROWS = 5000
_LONGEST_NAME = 40


def axes(ax: Axes | None, **figure: Any) -> Axes:
    return plt.subplots(layout="constrained", **figure)[1] if ax is None else ax


def marks(rows: int, area: float) -> dict[str, Any]:
    """Arguments for `scatter`: marks shrink and fade as the rows grow, so that their density shows."""
    share = min(1.0, _FEW_ROWS / max(rows, 1)) ** 0.5
    return {
        "s": area * max(share, 0.08),
        "alpha": max(share**0.5, 0.25),
        "linewidths": max(share, 0.4),
        "rasterized": rows > _MANY_ROWS,
    }


def legend(ax: Axes) -> None:
    """A legend whose marks keep their full size. It is beside the data if the figure makes room there."""
    entries = len(ax.get_legend_handles_labels()[1])
    beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    place = beside if ax.figure.get_layout_engine() else {"loc": "best"}
    box = ax.legend(fontsize="small", ncols=1 + entries // 20, **place)
    for handle in box.legend_handles:
        if isinstance(handle, PathCollection):
            handle.set(sizes=[30], alpha=1, linewidth=1)


def literal(label: Any) -> str:
    """A short line that matplotlib neither reads as mathematics nor hides from the legend."""
    text = " ".join(str(label).split())
    if len(text) > _LONGEST_NAME:
        text = f"{text[: _LONGEST_NAME // 2]}…{text[1 - _LONGEST_NAME // 2 :]}"
    text = text.replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def target_name(y: Any) -> str:
    """The name of a series, or nothing."""
    name = getattr(y, "name", None)
    return "" if name is None else literal(name)


def all_layers(model: Any) -> list[Any]:
    """As `layers`, and on into an `IntervalRegressor`."""
    found = list(layers(model))
    return found + all_layers(found[-1].estimator_) if isinstance(found[-1], IntervalRegressor) else found
