"""X, y and the weights as lists of Dask tasks, cut into the same partitions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any
from uuid import uuid4

import dask
import numpy as np
from scipy.sparse import issparse, vstack

from .._bridge import Array, length, take
from . import is_lazy


@dataclass(frozen=True)
class Rows:
    """Each list has an entry for each partition. Nothing is kept in memory between passes."""

    X: list[Any]
    y: list[Any]
    #: None for a partition whose weights are all 1.
    weights: list[Any]
    #: What an error calls each partition.
    names: list[str]
    columns: int

    @classmethod
    def of(cls, X: Any, y: Any, weights: Any = None) -> Rows:
        """X is a Dask collection. The others are matched to it by position, however they are cut."""
        if X.ndim != 2:
            raise ValueError(f"Expected a 2D array or a table, got X with {X.ndim} dimension(s)")
        given = {"X": X, "y": y} | (
            {} if weights is None or np.isscalar(weights) else {"sample_weight": weights}
        )
        pieces, lengths = zip(*map(_pieces, given.values()), strict=True)
        (lengths,) = dask.compute(lengths)
        for name, own in zip(given, lengths, strict=True):
            if sum(own) != sum(lengths[0]):
                raise ValueError(f"{name} has {sum(own)} rows, but X has {sum(lengths[0])}")
        kept = [number for number, rows in enumerate(lengths[0]) if rows]
        if not kept:
            raise ValueError("X has 0 rows, and a fit needs some")
        ends = np.cumsum([0, *(lengths[0][number] for number in kept)])
        X_parts, y_parts, *rest = (_recut(*pair, ends) for pair in zip(pieces, lengths, strict=True))
        names = [f"partition {number}" for number in kept]
        return cls(X_parts, y_parts, rest[0] if rest else [weights] * len(kept), names, _width(X))

    def each(self, label: str, function: Callable[..., Any], *lists: Sequence[Any]) -> list[Any]:
        """A task for each partition, which calls `function` with its entries of `lists`."""
        task, key = dask.delayed(_named), f"leansvm-{label}-{uuid4().hex}"
        return [
            task(name, function, *entries, dask_key_name=(key, number))
            for number, (name, *entries) in enumerate(zip(self.names, *lists, strict=True))
        ]

    def without(self, places: Sequence[Array]) -> Rows:
        """The same rows, with weight 0 at these places of each partition."""
        return replace(self, weights=self.each("hold", _zeroed, self.y, self.weights, places))


def join(pieces: Sequence[Any]) -> Any:
    """Arrays, sparse matrices, pandas objects or Arrow tables, one below the other."""
    if len(pieces) == 1:
        return pieces[0]
    if hasattr(pieces[0], "iloc"):
        from dask.dataframe.dispatch import concat

        # Unlike pandas, this keeps a column categorical when its categories differ between pieces.
        return concat(list(pieces), uniform=True, ignore_index=True)
    if hasattr(pieces[0], "column_names"):
        import pyarrow as pa

        return pa.concat_tables(pieces, promote_options="permissive")
    return vstack(pieces, format="csr") if issparse(pieces[0]) else np.concatenate(pieces)


def pick(values: Any, places: Array) -> Any:
    """Some rows of a partition."""
    return take(values.tocsr() if issparse(values) else values, places)


def weights_of(weights: Any, rows: int) -> Array:
    """One partition's weights, as floats."""
    if weights is None or np.isscalar(weights):
        return np.full(rows, 1.0 if weights is None else weights, dtype=np.float64)
    return np.asarray(weights, dtype=np.float64)


@contextmanager
def naming(partition: str) -> Iterator[None]:
    """Says where bad input was found."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise (TypeError if isinstance(error, TypeError) else ValueError)(
            f"in {partition}: {error}"
        ) from error


def _named(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    with naming(name):
        return function(*arguments)


def _zeroed(y: Any, weights: Any, places: Array) -> Array:
    weights = weights_of(weights, len(y)).copy()
    weights[places] = 0
    return weights


def _width(X: Any) -> int:
    width = len(X.columns) if hasattr(X, "columns") else X.shape[1]
    if np.isnan(width):
        raise ValueError("X has an unknown number of columns: call X.compute_chunk_sizes() first")
    return width


def _pieces(values: Any) -> tuple[list[Any], list[Any]]:
    """The blocks of rows, and their lengths, which may be tasks."""
    if not is_lazy(values):
        values = np.asarray(values)
        return [values], [len(values)]
    lengths = [np.nan] * values.npartitions
    if hasattr(values, "chunks"):
        values = values.rechunk({1: -1}) if values.ndim == 2 and values.numblocks[1] > 1 else values
        lengths = values.chunks[0]
    # Optimised apart, X and y would each repeat the work that they share, and a shuffle could
    # then put their rows in different orders.
    pieces = list(
        np.ravel(blocks)
        if isinstance(blocks := values.to_delayed(optimize_graph=False), np.ndarray)
        else blocks
    )
    counting = dask.delayed(length, pure=False)
    return pieces, [
        counting(piece) if np.isnan(rows) else rows for piece, rows in zip(pieces, lengths, strict=True)
    ]


def _recut(pieces: list[Any], lengths: Sequence[int], ends: Array) -> list[Any]:
    """The rows between each pair of `ends`."""
    starts, cut = np.cumsum([0, *lengths]), []
    for first, last in pairwise(ends):
        overlapping = range(np.searchsorted(starts, first, "right") - 1, np.searchsorted(starts, last))
        spans = [
            (k, max(first - starts[k], 0), min(last - starts[k], lengths[k]))
            for k in overlapping
            if lengths[k]
        ]
        parts = [
            pieces[k] if high - low == lengths[k] else _slice(pieces[k], low, high) for k, low, high in spans
        ]
        cut.append(parts[0] if len(parts) == 1 else dask.delayed(join, pure=False)(parts))
    return cut


def _slice(piece: Any, low: int, high: int) -> Any:
    if isinstance(piece, np.ndarray):
        return piece[low:high]
    return dask.delayed(_rows_between, pure=False)(piece, low, high)


def _rows_between(values: Any, low: int, high: int) -> Any:
    return getattr(values, "iloc", values)[low:high]
