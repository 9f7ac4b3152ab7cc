"""Dask collections as input. Only this file is imported until a caller passes one."""

from __future__ import annotations

from typing import Any


def is_lazy(values: Any) -> bool:
    """Whether this is a Dask array, dataframe or series."""
    return hasattr(type(values), "__dask_graph__") and hasattr(type(values), "npartitions")


def in_memory(*inputs: Any) -> tuple[Any, ...]:
    """The inputs, with those that are Dask collections computed together."""
    if not any(map(is_lazy, inputs)):
        return inputs
    import dask

    computed = iter(dask.compute(*filter(is_lazy, inputs)))
    return tuple(next(computed) if is_lazy(values) else values for values in inputs)
