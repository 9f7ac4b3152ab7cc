"""Dask collections as input. Dask itself is not imported until a caller passes one."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

_Method = TypeVar("_Method", bound=Callable[[Any, Any], Any])


def is_lazy(values: Any) -> bool:
    """Whether this is a Dask array, dataframe or series."""
    return hasattr(type(values), "__dask_graph__") and hasattr(type(values), "npartitions")


def in_memory(*inputs: Any) -> tuple[Any, ...]:
    """The inputs, with those that are Dask collections computed."""
    if not any(map(is_lazy, inputs)):
        return inputs
    import dask

    results = dict(enumerate(inputs))
    # Given arrays and dataframes together, Dask returns them grouped by kind and not in order.
    for arrays in (True, False):
        places = [k for k, each in results.items() if is_lazy(each) and hasattr(each, "chunks") == arrays]
        results |= zip(places, dask.compute(*(results[k] for k in places)), strict=True)
    return tuple(results.values())


def lazily(method: _Method) -> _Method:
    """Makes a method of X return a Dask collection for one."""

    @wraps(method)
    def either(self: Any, X: Any) -> Any:
        if not is_lazy(X):
            return method(self, X)
        from .lazy import mapped

        return mapped(self, method.__name__, X)

    return cast(_Method, either)
