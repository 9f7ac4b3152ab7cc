"""A seeded family of ordinary problems, as users have them: in raw units, and not tuned for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from .data import Array

TEST_ROWS = 1000

#: Each turns normal values into a column of some kind.
COLUMNS: dict[str, Callable[[Array, Generator], Array]] = {
    "normal": lambda z, rng: z,
    "flat": lambda z, rng: np.tanh(0.85 * z),
    "skewed": lambda z, rng: np.exp(rng.uniform(0.4, 1.2) * z),
    "binary": lambda z, rng: 1.0 * (z > rng.uniform(0, 2)),
    "counts": lambda z, rng: np.floor(np.exp(0.6 * z)),
    "constant": lambda z, rng: np.ones_like(z),
}

#: Each gives a signal from standardised columns `u` and a random direction `w`.
SIGNALS: dict[str, Callable[[Array, Array], Array]] = {
    "linear": lambda u, w: u @ w,
    "additive": lambda u, w: (np.sin(1.5 * u + 7 * w) + 0.5 * np.tanh(u)) @ w,
    "saturating": lambda u, w: np.tanh(1.5 * u @ w),
    "products": lambda u, w: (np.tanh(u) * (1 + 2 * np.tanh(np.roll(u, 1, axis=1)))) @ w,
    "radial": lambda u, w: np.sqrt((u - w) ** 2 @ w**2),
}

#: Each turns a standardised signal into targets.
NOISES: dict[str, Callable[[Array, Generator], Array]] = {
    "no noise": lambda f, rng: f,
    "light noise": lambda f, rng: f + 0.2 * rng.normal(size=len(f)),
    "strong noise": lambda f, rng: f + rng.normal(size=len(f)),
    "heavy tails": lambda f, rng: f + 0.3 * rng.standard_t(3, len(f)),
    "counts": lambda f, rng: 1.0 * rng.poisson(np.exp(0.5 + np.tanh(f))),
}


@dataclass(frozen=True)
class Problem:
    name: str
    X: Array
    y: Array
    X_test: Array
    y_test: Array


def standardised(values: Array) -> Array:
    deviation = values.std(axis=0)
    return np.asarray((values - values.mean(axis=0)) / np.where(deviation > 0, deviation, 1))


def problem(seed: int, most_rows: int = 5000) -> Problem:
    """From 10 rows and 1 feature to `most_rows` and 500, each uniform in its logarithm."""
    rng = np.random.default_rng(seed)
    rows, features = (int(np.exp(rng.uniform(*np.log(span)))) for span in ([10, most_rows], [1, 500]))
    normal = rng.normal(size=(rows + TEST_ROWS, features))
    if rng.random() < 0.5:
        factors = rng.normal(size=(len(normal), 3)) @ rng.normal(size=(3, features))
        normal = standardised(normal + rng.uniform(0.3, 1.5) * factors)
    kinds = rng.choice(list(COLUMNS), features, p=[0.3, 0.25, 0.15, 0.15, 0.1, 0.05])
    kinds[0] = "normal" if kinds[0] == "constant" else kinds[0]
    X = np.column_stack([COLUMNS[kind](z, rng) for kind, z in zip(kinds, normal.T, strict=True)])

    used = features if rng.random() < 0.4 else min(features, int(rng.integers(1, 8)))
    signal, noise = str(rng.choice(list(SIGNALS))), str(rng.choice(list(NOISES)))
    direction = rng.normal(size=used)
    f = SIGNALS[signal](standardised(X[:, :used]), direction / np.linalg.norm(direction))
    y = NOISES[noise](standardised(f), rng) * 10 ** rng.uniform(-2, 4)
    X = (X + rng.choice([0, 3, 100], features)) * 10 ** rng.uniform(-3, 4, features)
    order = np.argsort(X[:rows, 0], kind="stable") if rng.random() < 0.3 else np.arange(rows)
    name = f"{seed}: {rows} × {features}, {signal} in {used}, {noise}"
    return Problem(name, X[order], y[order], X[rows:], y[rows:])


def borehole(rows: int, seed: int) -> tuple[Array, Array]:
    """The flow of water through a borehole: a smooth simulator with eight inputs in their own units."""
    low, high = (
        [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855],
        [0.15, 5e4, 115600, 1110, 116, 820, 1680, 12045],
    )
    X = np.random.default_rng(seed).uniform(low, high, (rows, 8))
    radius, reach, upper, head, lower, foot, length, conductivity = X.T
    spread = np.log(reach / radius)
    resistance = spread * (1 + upper / lower) + 2 * length * upper / (radius**2 * conductivity)
    return X, 2 * np.pi * upper * (head - foot) / resistance
