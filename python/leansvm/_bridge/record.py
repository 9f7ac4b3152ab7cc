"""A fitted model as plain data: the core's header and arrays, which the model file stores too."""

from __future__ import annotations

import json
import sys
import time
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

from .. import _core
from .values import Array


class Record:
    def __init__(self, header: dict[str, Any], arrays: dict[str, Array]) -> None:
        self.header = header
        self.arrays = arrays

    @classmethod
    def of(cls, record: tuple[str, dict[str, Array]]) -> Record:
        return cls(json.loads(record[0]), record[1])

    def __reduce__(self) -> tuple[Any, ...]:
        return Record, (self.header, self.arrays)

    @cached_property
    def model(self) -> _core.Model:
        """The core's packed copy, made at the first prediction and never pickled."""
        return _core.Model(json.dumps(self.header), self.arrays)

    def replace(self, **fields: Any) -> Record:
        return Record(self.header | fields, self.arrays)

    @property
    def estimator(self) -> tuple[str, dict[str, Any]]:
        """The estimator's name and the core's parameters."""
        return next(iter(self.header["estimator"].items()))

    def points(self, name: str) -> Any:
        return points(self.arrays, name, self.header["features"])


def points(arrays: dict[str, Array], name: str, columns: int) -> Any:
    """Rows that the core stored under this name: dense, sparse, or None if there are none."""
    if f"{name}.data" not in arrays:
        return arrays.get(name)
    from scipy.sparse import csr_matrix

    data, indices, indptr = (arrays[f"{name}.{part}"] for part in ("data", "indices", "indptr"))
    return csr_matrix((data, indices, indptr), shape=(len(indptr) - 1, columns))


def warn(found: list[dict[str, Any]], name: str, stacklevel: int) -> None:
    """Raises the core's warnings as Python's."""
    for warning in found:
        from sklearn.exceptions import ConvergenceWarning

        category = ConvergenceWarning if warning["convergence"] else UserWarning
        warnings.warn(f"{name}: {warning['message']}.", category, stacklevel=stacklevel + 1)


def printer(name: str, verbose: int) -> Callable[[str], None] | None:
    """Prints progress: a few lines a second, or every line if `verbose` is above 1."""
    start, last = time.perf_counter(), ("", 0.0)

    def show(text: str) -> None:
        nonlocal last
        line, now = json.loads(text), time.perf_counter() - start
        if verbose > 1 or line["stage"] != last[0] or now > last[1] + 0.25:
            last = line["stage"], now
            sys.stdout.write(
                f"[{name}] {now:7.2f} s  {line['stage']:<14} iteration {line['iteration']:>8}  "
                f"terms {line['terms']:>6}  gap {line['gap']:.1e}\n"
            )
            sys.stdout.flush()

    return show if verbose else None
