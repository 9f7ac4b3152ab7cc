"""The data, in raw units: arrays, and tables with text, gaps and dates."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data import Split, shuffled

#: Tables from R's packages, with their targets. No setting was chosen on any of them.
R_TABLES = {
    ("ggplot2", "diamonds"): "price",
    ("mosaicData", "SaratogaHouses"): "price",
    ("AER", "CPS1988"): "wage",
    ("ISLR", "College"): "Outstate",
    ("ISLR", "Caravan"): "Purchase",
    ("modeldata", "attrition"): "Attrition",
    ("modeldata", "hpc_data"): "class",
    ("modeldata", "wa_churn"): "churn",
}


def _split(name: str, X: Any, y: Any) -> Split:
    """Real targets are standardised, and classes numbered."""
    rows = len(y) * 4 // 5
    if y.dtype.kind == "f":
        y = (y - y[:rows].mean(dtype=float)) / y[:rows].std(dtype=float)
    else:
        y = np.unique(y, return_inverse=True)[1]
    return Split(name, X[:rows], y[:rows], X[rows:], y[rows:])


def _table(name: str, frame: pd.DataFrame, target: str) -> Split:
    y = frame.pop(target)
    return _split(name, frame, y.to_numpy(float if y.dtype.kind in "fi" else object))


def arrays(folder: Path) -> list[Split]:
    files = {path.stem: np.load(path) for path in folder.glob("*.npz")}
    sets = [_split(name, file["X"].astype(float), file["y"]) for name, file in files.items()]
    return sorted(sets, key=lambda data: (not data.regression, len(data.y), data.name))


def tables(folder: Path) -> list[Split]:
    """The folder's `tables/*.csv.gz`, whose last column is the target, and then `R_TABLES`."""
    frames = {path.name.split(".")[0]: pd.read_csv(path) for path in sorted(folder.glob("tables/*.csv.gz"))}
    sets = [_table(name, frame, frame.columns[-1]) for name, frame in frames.items()]
    return sets + [
        _table(name, shuffled(package, name), target) for (package, name), target in R_TABLES.items()
    ]


def borehole(rows: int, seed: int) -> Split:
    """The flow of water through a borehole: a smooth simulator of eight inputs, with no noise."""
    low = np.array([0.05, 100, 63_070, 990, 63.1, 700, 1120, 9855])
    high = np.array([0.15, 50_000, 115_600, 1110, 116, 820, 1680, 12_045])
    X = np.random.default_rng(seed).uniform(low, high, (rows + 2000, 8))
    radius, reach, upper, upper_head, lower, lower_head, length, conductivity = X.T
    ratio = np.log(reach / radius)
    resistance = 1 + 2 * length * upper / (ratio * radius**2 * conductivity) + upper / lower
    y = 2 * np.pi * upper * (upper_head - lower_head) / (ratio * resistance)
    return Split("borehole", X[:rows], y[:rows] / y.std(), X[rows:], y[rows:] / y.std())
