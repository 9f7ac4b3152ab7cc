"""A census of the targets, and a sample of rows that does not depend on how they are partitioned."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import numpy as np
from sklearn.utils import column_or_1d

from .._bridge import Array
from .rows import Rows, join, pick, weights_of


@dataclass(frozen=True)
class Census:
    """The rows whose weight is above 0."""

    #: None for a regression, which counts as one class.
    classes: Array | None
    #: The rows of each class in each partition, of shape (partitions, classes).
    counts: Array
    #: Each class's total weight.
    weights: Array

    @property
    def rows(self) -> int:
        return int(self.counts.sum())


@dataclass(frozen=True)
class Sample:
    X: Any
    y: Array
    weights: Array
    #: Each row's place among the census's classes.
    codes: Array
    #: Where the rows are in each partition.
    places: list[Array]


def census(rows: Rows, classify: bool) -> Census:
    """Counts the rows, and checks every target and weight."""
    found = dask.compute(*rows.each("count", partial(_count, classify), rows.y, rows.weights))
    classes = np.unique(np.concatenate([labels for labels, _, _ in found]))
    counts, weights = np.zeros((len(found), len(classes)), dtype=np.int64), np.zeros(len(classes))
    for number, (labels, own_counts, own_weights) in enumerate(found):
        counts[number, places := np.searchsorted(classes, labels)] = own_counts
        weights[places] += own_weights
    if not counts.any():
        raise ValueError("sample_weight must have an entry above zero")
    return Census(classes if classify else None, counts, weights)


def draw(rows: Rows, census: Census, ranks: Sequence[Array]) -> Sample:
    """The rows that have these rising ranks among their class's rows of weight above 0."""
    ends = np.cumsum(census.counts, axis=0)
    local = [
        [
            own[slice(*np.searchsorted(own, span))] - span[0]
            for own, *span in zip(ranks, end - counts, end, strict=True)
        ]
        for end, counts in zip(ends, census.counts, strict=True)
    ]
    tasks = rows.each("sample", partial(_take, census.classes), rows.X, rows.y, rows.weights, local)
    # A partition that gives no row need not be computed.
    wanted = [number for number, own in enumerate(local) if any(map(len, own))]
    X, y, weights, found = zip(*dask.compute(*(tasks[number] for number in wanted)), strict=True)
    targets, places = np.concatenate(y), dict(zip(wanted, found, strict=True))
    everywhere = [places.get(number, np.zeros(0, dtype=np.intp)) for number in range(len(tasks))]
    return Sample(join(X), targets, np.concatenate(weights), class_codes(census.classes, targets), everywhere)


def draw_uniformly(rows: Rows, census: Census, size: int, random: np.random.Generator) -> Sample:
    """At most `size` rows, with the same share of each class."""
    totals, size = census.counts.sum(axis=0).tolist(), min(size, census.rows)
    ranks = [np.sort(random.choice(total, total * size // census.rows, replace=False)) for total in totals]
    return draw(rows, census, ranks)


def class_codes(classes: Array | None, y: Any) -> Array:
    """Each row's place in `classes`, or 0 for a regression."""
    if classes is None:
        return np.zeros(len(y), dtype=np.intp)
    y = np.ravel(y)
    if y.dtype != object:
        return np.searchsorted(classes, y)
    # Searching compares Python objects many times over, and hashing does so once.
    places = {label: place for place, label in enumerate(classes)}
    return np.fromiter(map(places.__getitem__, y), np.intp, len(y))


def _count(classify: bool, y: Any, weights: Any) -> tuple[Array, Array, Array]:
    """The labels, and for each its rows of weight above 0 and their total weight."""
    weights = weights_of(weights, len(y))
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must have one dimension, got shape {weights.shape}")
    _require(np.isfinite(weights) & (weights >= 0), "sample_weight must be finite and 0 or more, and is not")
    if classify:
        _require(_are_present(y), "y contains NaN or a missing label")
        labels, codes = np.unique(column_or_1d(np.asarray(y)), return_inverse=True)
        if labels.dtype.kind == "f" and (labels % 1).any():
            raise ValueError("Unknown label type: y must hold classes, and not continuous values")
    else:
        values = numbers(y).reshape(len(y), -1)
        _require(~np.isnan(values).any(axis=1), "y contains NaN")
        _require(np.isfinite(values).all(axis=1), "y contains infinity")
        labels, codes = np.zeros(1), np.zeros(len(y), dtype=np.intp)
    return labels, np.bincount(codes[weights > 0], minlength=len(labels)), np.bincount(codes, weights)


def numbers(y: Any) -> Array:
    """Targets as floats, with NaN for pandas's gaps."""
    return y.to_numpy(np.float64, na_value=np.nan) if hasattr(y, "iloc") else np.asarray(y, dtype=np.float64)


def _are_present(y: Any) -> Array:
    if hasattr(y, "notna"):
        return np.ravel(y.notna())
    y = np.ravel(y)
    return (y == y) & (np.not_equal(y, np.array(None)) if y.dtype == object else True)


def _require(holds: Array | np.bool, problem: str) -> None:
    if not holds.all():
        raise ValueError(f"{problem} at row {np.argmin(holds)}")


def _take(
    classes: Array | None, X: Any, y: Any, weights: Any, ranks: list[Array]
) -> tuple[Any, Array, Array, Array]:
    y, weights = numbers(y) if classes is None else np.asarray(y), weights_of(weights, len(y))
    codes = np.where(weights > 0, class_codes(classes, y), len(ranks))
    order, starts = (
        np.argsort(codes, kind="stable"),
        np.cumsum([0, *np.bincount(codes, minlength=len(ranks))]),
    )
    places = np.sort(order[np.concatenate([start + own for start, own in zip(starts, ranks, strict=False)])])
    return pick(X, places), y[places], weights[places], places
