"""The distance between two convex hulls."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _bridge, _core
from ._bridge import Array, KernelFunction
from ._bridge.messages import printer, warn


@_bridge.public
@dataclass(frozen=True)
class HullDistance:
    """The nearest points that `hull_distance` found.

    Attributes
    ----------
    distance, lower_bound
        The distance between the two points, and a proven lower bound on that between the hulls.
    error_bound
        The vector between the two points is within this of the shortest one.
    separable
        True if the hulls are proven apart, False if they come within 1e-6 of the points' own size
        in feature space, and None if a limit was reached first.
    weights_a, weights_b
        The two points, as weights on the rows of A and of B.
    status, n_iter, history
        How the solve ended, its iterations and its progress.
    """

    distance: float
    lower_bound: float
    error_bound: float
    separable: bool | None
    weights_a: Array
    weights_b: Array
    status: str
    n_iter: int
    history: list[dict[str, Any]] = field(repr=False)


def hull_distance(
    A: Any,
    B: Any,
    kernel: str | KernelFunction = "linear",
    *,
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    power: float = 1.0,
    solver: str = "auto",
    tol: float = 1e-6,
    max_iter: int = -1,
    time_limit: float | None = None,
    memory_limit: float | None = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> HullDistance:
    """The distance between the convex hulls of the rows of A and of B, in the kernel's feature space.

    The solve stops when the bounds differ by the fraction `tol`, or the hulls are found to meet.
    With `kernel="precomputed"`, A and B are the two blocks of rows of the kernel matrix of all the
    points, A's first. The other parameters are those of `NearestPointSVC`.
    """
    kernel_params = {"kernel": kernel, "gamma": gamma, "degree": degree, "coef0": coef0, "power": power}
    params = _bridge.dumps(kernel_params | {"solver": solver, "tol": tol, "max_iter": max_iter})
    resources = _bridge.resources(n_jobs, memory_limit, time_limit, printer("hull_distance", verbose))
    if callable(kernel):
        A, B = _bridge.indexable(A), _bridge.indexable(B)
        both = _stack(A, B)
        first, second = _bridge.lazy_matrix(kernel, both, both), None
    else:
        A, B = _bridge.numeric(A, "A"), _bridge.numeric(B, "B")
        given = kernel == "precomputed"
        first, second = _bridge.matrix(_stack(A, B) if given else A), None if given else _bridge.matrix(B)
    found = json.loads(_core.hull_distance(params, first, second, _bridge.length(A), resources))
    report = found["report"]
    warn(report["warnings"], "hull_distance", stacklevel=2)
    return HullDistance(
        **found["bounds"],
        separable=found["separable"],
        weights_a=np.array(found["weights_a"]),
        weights_b=np.array(found["weights_b"]),
        status=report["status"],
        n_iter=report["iterations"][0],
        history=report["history"],
    )


def _stack(A: Any, B: Any) -> Any:
    from scipy.sparse import issparse, vstack

    if issparse(A) or issparse(B):
        return vstack([A, B], format="csr")
    return [*A, *B] if isinstance(A, list) else np.concatenate([A, B])
