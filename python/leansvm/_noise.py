"""The paper's Proposition 3: the ν that estimates a location most efficiently."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import optimize, stats

_NAMED = {
    "gaussian": "norm",
    "normal": "norm",
    "laplace": "laplace",
    "laplacian": "laplace",
    "logistic": "logistic",
    "cauchy": "cauchy",
    "uniform": "uniform",
}
#: ν must be above 0, so this stands for the limit ν → 0.
_SMALLEST = 1e-6


def optimal_nu(noise: Any) -> float:
    """The asymptotically best ν for this noise, whatever its location and scale.

    With the noise's density p centred on its median, the best half-width τ minimises
    ν(τ) / (p(−τ) + p(τ))², where ν(τ) is the probability outside [−τ, τ].

    `noise` is a frozen continuous `scipy.stats` distribution, or one of "gaussian" (0.5405),
    "laplace" (1), "logistic", "cauchy" and "uniform". Uniform noise has the limit ν → 0, and gives 1e-6.
    """
    if isinstance(noise, str) and noise.lower() in _NAMED:
        noise = getattr(stats, _NAMED[noise.lower()])()
    if not all(hasattr(noise, method) for method in ("pdf", "cdf", "sf", "ppf")):
        raise ValueError(f"noise must be a continuous distribution or one of {sorted(_NAMED)}, got {noise!r}")
    centre = noise.ppf(0.5)

    def outside(width: Any) -> Any:
        return noise.cdf(centre - width) + noise.sf(centre + width)

    def variance(width: Any) -> Any:
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = outside(width) / (noise.pdf(centre - width) + noise.pdf(centre + width)) ** 2
        return np.where(ratio > 0, ratio, np.inf)

    # The variance can have several local minima, so a grid over the quantiles comes first.
    tails = np.geomspace(_SMALLEST / 2, 0.5, 1000)
    widths = np.unique(abs(np.r_[noise.ppf(tails), noise.ppf(1 - tails)] - centre))
    if not np.isfinite(widths).all():
        raise ValueError("noise has parameters that do not define a distribution")
    best = int(np.argmin(variance(widths)))
    low, high = widths[max(best - 2, 0)], widths[min(best + 2, len(widths) - 1)]
    found = optimize.minimize_scalar(variance, bounds=(low, high), options={"xatol": 1e-9 * high})
    width = found.x if found.fun < variance(widths[best]) else widths[best]
    return float(np.clip(outside(width), _SMALLEST, 1))
