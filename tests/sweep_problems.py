"""The sweep's seeded problems: every exact model and kernel, on awkward data."""

from dataclasses import dataclass
from typing import Any

import leansvm
import numpy as np
import scipy.sparse as sp
from oracles import KERNELS

MODELS = ["NuLPR"] * 4 + [
    "LPR",
    "QuantileLPR",
    "SVC",
    "NuSVC",
    "NearestPointSVC",
    "SVR",
    "NuSVR",
    "OneClassSVM",
]
#: For a linear and a quadratic programme: the usual rows, and those of one problem in `LARGE_ONE_IN`.
#: The large ones start from a subsample, and a linear programme's columns are priced by samples.
ROWS = {True: [(4, 200), (2600, 3600)], False: [(4, 400), (1000, 3600)]}
LARGE_ONE_IN = {True: 100, False: 40}


@dataclass
class Problem:
    model: Any
    #: The rows in float64, and as the model gets them.
    X: np.ndarray
    given: Any
    y: np.ndarray
    weights: np.ndarray

    def __str__(self):
        return f"{type(self.model).__name__} {self.model.kernel} {self.X.shape}"


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def make_data(rng, rows, sparse):
    n, d = int(log_uniform(rng, *rows)), int(log_uniform(rng, 1, 80 if sparse else 30))
    X = rng.normal(size=(n, d)) if rng.random() < 0.7 else rng.integers(-2, 3, (n, d)).astype(float)
    if sparse:
        X[:, 1:] *= rng.random((n, d - 1)) < log_uniform(rng, 0.02, 0.5, d - 1)
    if rng.random() < 0.2:
        X = X[rng.integers(0, max(n // 3, 2), n)]
    y = np.sin(X @ rng.normal(size=d) / np.sqrt(d) * 2) + rng.choice([0, 0.01, 0.3, 1]) * rng.normal(size=n)
    if rng.random() < 0.2:
        y = np.round(y * rng.choice([1, 3])) if rng.random() < 0.5 else np.maximum(y, 0)
    if rng.random() < 0.15:
        y[rng.integers(0, n, 2)] += rng.normal(size=2) * log_uniform(rng, 10, 1e4)
    if rng.random() < 0.1:
        X[rng.integers(0, n)] *= 10
    if rng.random() < 0.2:
        X = X * log_uniform(rng, 1e-2, 1e2, d) + rng.choice([0, 0 if sparse else 100]) * rng.normal(size=d)
    weights = np.ones(n)
    if rng.random() < 0.3:
        weights = rng.integers(0, 4, n).astype(float) if rng.random() < 0.5 else log_uniform(rng, 0.01, 10, n)
        weights[:4] = np.maximum(weights[:4], 1)
    return X, y, weights


def kernel_choices(rng, name, X):
    kernel = rng.choice(KERNELS[:-1] if name == "NearestPointSVC" else KERNELS).item()
    power, sizes = rng.choice([0.5, 1.0, 1.7]), X.var(axis=0).sum() or 1
    size = {"rbf": sizes, "power_exponential": sizes ** (power / 2)}.get(
        kernel, (X * X).mean() * X.shape[1] or 1
    )
    return {
        "kernel": kernel,
        "gamma": log_uniform(rng, 0.03, 10) / size,
        "degree": int(rng.integers(2, 5)),
        "coef0": rng.choice([0.0, 1.0]),
        "power": power,
    }


def linear_choices(rng, large):
    """A large programme keeps to few terms, since its time grows with their cube."""
    choices = {
        "C": "auto" if rng.random() < 0.25 else log_uniform(rng, 0.01, 1 if large else 1000),
        "solver": "interior-point" if rng.random() < 0.2 and not large else "auto",
        "basis": "linear" if rng.random() < 0.15 else None,
        "tube": two_widths if rng.random() < 0.15 else "constant",
        "max_terms": int(log_uniform(rng, 1, 40)) if rng.random() < 0.15 else None,
    }
    return choices | ({"gamma": leansvm.NuLPR().gamma} if rng.random() < 0.15 else {})


def two_widths(X):
    return abs(X[:, :2].toarray() if sp.issparse(X) else X[:, :2])


def make_problem(seed):
    rng = np.random.default_rng(seed)
    name = rng.choice(MODELS)
    linear, form = name.endswith("LPR"), rng.choice(["dense", "sparse", "float32"], p=[0.75, 0.15, 0.1])
    large = rng.integers(LARGE_ONE_IN[linear]) == 0
    X, y, weights = make_data(rng, ROWS[linear][int(large)], form == "sparse")
    given = {"sparse": sp.csr_array, "float32": np.float32}.get(form, np.asarray)(X)
    X = given.astype(float) if form == "float32" else X
    scale = log_uniform(rng, 1e-6, 1e9) if rng.random() < 0.2 and not name.endswith("SVC") else 1.0
    choices = kernel_choices(rng, name, X) | {
        "C": log_uniform(rng, 0.01, 1000) * scale,
        "nu": 1.0 if rng.random() < 0.05 else rng.uniform(0.02, 1),
        "epsilon": rng.choice([0, 0.01, 0.1, 0.5]) * scale,
        "quantile": rng.uniform(0.05, 0.95),
    }
    choices |= linear_choices(rng, large) if linear else {}
    y = y * scale
    if name.endswith("SVC"):
        y = np.argsort(np.argsort(y + 1e-9 * rng.normal(size=len(y)))) * rng.integers(2, 4) // len(y)
        y[:2] = 0, 1
        totals = np.bincount(y, weights)
        choices["nu"] *= 2 * totals[totals > 0].min() / (totals[totals > 0].min() + totals.max())
    model = getattr(leansvm, name)(n_jobs=1)
    model.set_params(**{key: choices[key] for key in model.get_params() if key in choices})
    return Problem(model, X, given, y, weights)
