"""Python values in the forms that the core takes. Ranges are checked in the core."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from threading import Event
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._threads import Controller, thread_count

if TYPE_CHECKING:
    from .._core import _Matrix, _Resources

Array = NDArray[Any]
KernelFunction = Callable[[Any, Any], Any]
FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_CANCEL: ContextVar[Callable[[], bool] | None] = ContextVar("cancel", default=None)


def plain(value: Any) -> Any:
    """The value as JSON can hold it. What it cannot becomes text, which the core refuses by name."""
    if value is None or isinstance(value, str | bool | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "biufU" and value.itemsize != 16:
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return [[plain(key), plain(item)] for key, item in value.items()]
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    return str(value)


def dumps(params: Mapping[str, Any]) -> str:
    """Parameters as the core reads them. To it, a callable kernel is a precomputed one."""
    values = {name: plain(value) for name, value in params.items()}
    if callable(params.get("kernel")):
        values["kernel"] = "precomputed"
    if values.get("max_iter") == -1:
        values["max_iter"] = None
    return json.dumps(values)


@contextmanager
def cancelled_by(event: Event) -> Iterator[None]:
    """Lets `event` interrupt this thread's calls into the core, which Ctrl-C cannot off the main one."""
    token = _CANCEL.set(event.is_set)
    try:
        yield
    finally:
        _CANCEL.reset(token)


def resources(
    n_jobs: Any = None,
    memory_limit: Any = None,
    time_limit: Any = None,
    progress: Callable[[str], None] | None = None,
) -> _Resources:
    if n_jobs is not None and not isinstance(n_jobs, Integral):
        raise ValueError(f"n_jobs must be None or a whole number, got {n_jobs!r}")
    for name, limit in (("memory_limit", memory_limit), ("time_limit", time_limit)):
        if limit is not None and not isinstance(limit, Real):
            raise ValueError(f"{name} must be None or a number, got {limit!r}")
    threads: Any = n_jobs
    if Controller.limit is not None:
        threads = thread_count(threads)
    return threads, memory_limit, time_limit, progress, _CANCEL.get()


def is_ready(X: Any) -> bool:
    """Whether X is a float array or CSR matrix that needs no conversion."""
    # SciPy's types go by name, since importing it would slow the command's start.
    known = type(X) is np.ndarray or type(X).__name__ in ("csr_matrix", "csr_array")
    return known and X.ndim == 2 and X.dtype in FLOATS and 0 not in X.shape


def numeric(X: Any, name: str) -> Any:
    """X as a float array or a CSR matrix. The core checks that it is finite."""
    if is_ready(X):
        return X
    from sklearn.utils import check_array

    return check_array(X, accept_sparse="csr", dtype=FLOATS, ensure_all_finite=False, input_name=name)


def matrix(X: Any) -> _Matrix:
    """A float array or a CSR matrix, for the core."""
    if isinstance(X, np.ndarray):
        return np.require(X, requirements=["C", "A"])
    indptr, indices = X.indptr.astype(np.uintp), X.indices.astype(np.uintp)
    return X.shape[1], indptr, indices, np.require(X.data, np.float64, ["C", "A"])


def indexable(X: Any) -> Any:
    """Input for a callable kernel: a matrix if it is one, and else any sequence of objects."""
    if hasattr(X, "tocsr"):
        return X.tocsr()
    if hasattr(X, "columns"):
        return X
    if isinstance(X, list | tuple) and not all(isinstance(row, list | tuple | np.ndarray) for row in X):
        return list(X)
    try:
        return np.asarray(X)
    except ValueError:  # Rows of different lengths.
        return list(X)


def take(X: Any, rows: Array) -> Any:
    """Some rows of an array, a sparse matrix, a sequence or a data frame."""
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return X.take(rows) if hasattr(X, "column_names") else getattr(X, "iloc", X)[rows]


def length(X: Any) -> int:
    return len(X) if isinstance(X, list) else X.shape[0]


def dense(values: Any) -> Array:
    array = np.asarray(values.toarray() if hasattr(values, "toarray") else values, dtype=np.float64)
    return np.require(array, requirements="A")


def call_kernel(kernel: KernelFunction, X: Any, Z: Any) -> Array:
    block = dense(kernel(X, Z))
    if block.shape != (length(X), length(Z)):
        raise ValueError(f"kernel returned shape {block.shape} where {length(X), length(Z)} was due")
    return block


def lazy_matrix(kernel: KernelFunction, X: Any, Z: Any, places: Array | None = None) -> _Matrix:
    """kernel(X, Z), computed in blocks on demand. Column j is Z's row `places[j]`."""

    def block(rows: Array, columns: Array) -> Array:
        return call_kernel(kernel, take(X, rows), take(Z, columns if places is None else places[columns]))

    return length(X), length(Z) if places is None else len(places), block
