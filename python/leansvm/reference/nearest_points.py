"""The nearest points of two convex hulls, by section 3.2 of McWhorter's dissertation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vector = NDArray[np.float64]


@dataclass(frozen=True)
class Iterate:
    """Points x* and y* as weights on the vertices, their distance, and the gains p_X and p_Y."""

    weights_a: Vector
    weights_b: Vector
    distance: float
    gain_a: float
    gain_b: float

    @property
    def lower_bound(self) -> float:
        """The hulls are at least this far apart."""
        return max(self.distance - (self.gain_a + self.gain_b) / self.distance, 0.0) if self.distance else 0.0

    @property
    def error_bound(self) -> float:
        """Lemma 3.3: x* − y* is within this of the shortest vector between the hulls."""
        return float(np.sqrt(2 * (self.gain_a + self.gain_b)))


def kallman_iterates(K: ArrayLike, split: int) -> Iterator[Iterate]:
    """The sequence for the hulls of the first `split` points of the kernel matrix K and of the rest.

    It starts from the first vertex of each hull, and ends only if both gains reach 0.
    """
    K = np.asarray(K, dtype=float)
    vertices = np.eye(len(K))
    x, y = vertices[0], vertices[split]
    while True:
        lean = K @ (x - y)
        p, q = np.argmin(lean[:split]), split + np.argmax(lean[split:])
        gains = np.maximum([x @ lean - lean[p], lean[q] - y @ lean], 0)
        yield Iterate(x[:split], y[split:], float(np.sqrt(max((x - y) @ lean, 0))), *gains.tolist())
        if not gains.any():
            return
        directions = np.array([vertices[p] - x, y - vertices[q]])
        lam, mu = _minimise_on_square(directions @ K @ directions.T, gains)
        x, y = x + lam * directions[0], y - mu * directions[1]


def _minimise_on_square(H: Vector, gains: Vector) -> Vector:
    """The t in [0, 1]² that minimises tᵀHt − 2·gainsᵀt: stationary, or else on one of the edges."""
    candidates = [np.clip(np.linalg.lstsq(H, gains)[0], 0, 1)]
    for free, end in ((0, 0.0), (0, 1.0), (1, 0.0), (1, 1.0)):
        t, pull = np.full(2, end), gains[free] - H[0, 1] * end
        t[free] = np.clip(pull / H[free, free], 0, 1) if H[free, free] > 0 else pull > 0
        candidates.append(t)
    return min(candidates, key=lambda t: float(t @ H @ t - 2 * gains @ t))


def kallman(K: ArrayLike, split: int, tol: float = 1e-3, max_iter: int = 100_000) -> Iterate:
    """The first iterate with (p_X + p_Y)/‖x* − y*‖² ≤ tol, or the one after `max_iter` steps."""
    for iterate in islice(kallman_iterates(K, split), max_iter + 1):
        if iterate.gain_a + iterate.gain_b <= tol * iterate.distance**2:
            break
    return iterate
