"""The data sets: a folder of .npz files, or public data through scikit-learn's loaders."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn import datasets
from sklearn.preprocessing import StandardScaler, normalize

Array = NDArray[Any]


@dataclass(frozen=True)
class Split:
    """The first 80% of a set's rows, and the rest."""

    name: str
    X: Any
    y: Array
    X_test: Any
    y_test: Array

    @property
    def regression(self) -> bool:
        return self.y.dtype.kind == "f"

    def head(self, rows: int) -> Split:
        return replace(self, name=f"{self.name} ({rows:,} rows)", X=self.X[:rows], y=self.y[:rows])

    def single(self) -> Split:
        return replace(self, X=self.X.astype(np.float32), X_test=self.X_test.astype(np.float32))


def split(name: str, X: Any, y: Array) -> Split:
    """Dense features and real targets are standardised on the training rows."""
    rows = len(y) * 4 // 5
    if not sp.issparse(X):
        X = StandardScaler().fit(X[:rows].astype(float)).transform(X.astype(float))
    if y.dtype.kind == "f":
        y = (y - y[:rows].mean(dtype=float)) / y[:rows].std(dtype=float)
    return Split(name, X[:rows], y[:rows], X[rows:], y[rows:])


def load(folder: Path | None) -> list[Split]:
    """Each file has `X` and `y`. A floating-point `y` means regression."""
    if folder is None:
        return _public()
    files = {path.stem: np.load(path) for path in sorted(folder.glob("*.npz"))}
    if not files:
        raise SystemExit(f"{folder} has no .npz files")
    return sorted(
        (split(name, file["X"], file["y"]) for name, file in files.items()), key=lambda data: len(data.y)
    )


def _public() -> list[Split]:
    loaders: dict[str, Callable[..., Any]] = {
        "diabetes": datasets.load_diabetes,
        "breast_cancer": datasets.load_breast_cancer,
        "digits": datasets.load_digits,
        "california": datasets.fetch_california_housing,
        "covertype": datasets.fetch_covtype,
    }
    sets = [friedman(4000, 10)]
    for name, loader in loaders.items():
        try:
            X, y = loader(return_X_y=True)
        except OSError as error:
            print(f"{name} could not be downloaded, and is left out: {error}")
            continue
        order = np.random.default_rng(0).permutation(len(y))[:25_000]
        sets.append(split(name, X[order], y[order]))
    return sets


def friedman(rows: int, features: int) -> Split:
    X, y = datasets.make_friedman1(rows * 5 // 4, features, noise=1, random_state=0)
    return split(f"Friedman #1, {rows:,} × {features}", X, y)


def text_like(rows: int = 20_000, words: int = 100_000) -> Split:
    """Normalised counts of 80 words with Zipf's frequencies, labelled by a noisy linear rule."""
    rng, total, frequencies = np.random.default_rng(0), rows * 5 // 4, 1 / np.arange(10, words + 10)
    drawn = rng.choice(words, total * 80, p=frequencies / frequencies.sum())
    X = normalize(
        sp.coo_matrix((np.ones(total * 80), (np.arange(total * 80) // 80, drawn)), (total, words)).tocsr()
    )
    score = X @ rng.normal(size=words) + 0.3 * rng.normal(size=total)
    return split(f"text-like, {rows:,} × {words:,}", X, (score > np.median(score)).astype(int))


def untuned() -> list[Split]:
    """Data of kinds that no constant in the solvers was chosen on."""
    clusters = datasets.make_classification(
        12_500, 300, n_informative=30, n_classes=3, n_clusters_per_class=4, random_state=1
    )
    X, y = datasets.make_hastie_10_2(25_000, random_state=1)
    return [
        split("clusters, 10,000 × 300", *clusters),
        split("Hastie, 20,000 × 10", X, y.astype(int)),
        split("Friedman #3, 15,000 × 4", *datasets.make_friedman3(18_750, noise=0.1, random_state=1)),
    ]
