"""The models that the lean ones are compared with."""

from __future__ import annotations

import time
from itertools import product
from typing import Any, Self

import catboost
import leansvm
import lightgbm
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ..data import Array, Split

#: CatBoost is stopped after this many seconds, which understates its time.
PATIENCE = 20


def for_trees(data: Split) -> Split:
    """Text as categories, and each date as the parts that a lean model takes from it."""
    if not isinstance(data.X, pd.DataFrame):
        return data
    frame, columns = pd.concat([data.X, data.X_test]), {}
    for name, column in frame.items():
        if column.dtype.kind in "fiub":
            columns[name] = column
        elif column.str.fullmatch(r"\d{4}-\d\d-\d\d").all():
            dates = pd.to_datetime(column)
            columns[name] = (dates - dates.min()).dt.days
            for part in ("day_of_year", "day", "day_of_week", "month"):
                columns[f"{name}_{part}"] = getattr(dates.dt, part)
        else:
            columns[name] = column.astype("category")
    prepared = pd.DataFrame(dict(zip(map(str, range(len(columns))), columns.values(), strict=True)))
    return Split(data.name, prepared[: len(data.y)], data.y, prepared[len(data.y) :], data.y_test)


def boosted(data: Split, seed: int, trees: int = 1000) -> Any:
    """LightGBM at a rate of 0.08, stopped after 30 idle rounds on a tenth of the rows."""
    kind = lightgbm.LGBMRegressor if data.regression else lightgbm.LGBMClassifier
    held = np.random.default_rng(seed).permutation(len(data.y)) < len(data.y) // 10
    model = kind(n_estimators=trees, learning_rate=0.08, random_state=seed, verbose=-1)
    stop = lightgbm.early_stopping(30, verbose=False)
    return model.fit(data.X[~held], data.y[~held], eval_set=[(data.X[held], data.y[held])], callbacks=[stop])


class _Deadline:
    def __init__(self) -> None:
        self.end = time.perf_counter() + PATIENCE

    def after_iteration(self, info: Any) -> bool:
        return time.perf_counter() < self.end


def default_catboost(data: Split) -> Any:
    kind = catboost.CatBoostRegressor if data.regression else catboost.CatBoostClassifier
    return kind(verbose=False, allow_writing_files=False).fit(data.X, data.y, callbacks=[_Deadline()])


def tuned_svm(data: Split) -> Any:
    """`SVC` or `NuSVR` on standardised features. C and gamma are chosen on at most 8,000 rows."""
    kind = leansvm.NuSVR if data.regression else leansvm.SVC
    X, y = StandardScaler().fit_transform(data.X)[:8000], data.y[:8000]
    cut = len(y) * 3 // 4
    grid = [kind(C=C, gamma=factor / X.shape[1]) for C, factor in product((1, 10, 100), (0.3, 1, 3))]
    best = max(grid, key=lambda model: model.fit(X[:cut], y[:cut]).score(X[cut:], y[cut:]))
    return make_pipeline(StandardScaler(), best).fit(data.X, data.y)


class SparseGP:
    """A Gaussian process on k-means centres, with a length scale for each standardised feature.

    The length scales and the noise maximise the likelihood of 400 rows.
    """

    def fit(self, X: Array, y: Array) -> Self:
        kernel = ConstantKernel() * RBF(np.full(X.shape[1], 2.0)) + WhiteKernel(0.1)
        fitted = GaussianProcessRegressor(kernel).fit(X[:400], y[:400]).kernel_
        self.X, self.y, self.kernel, self.noise = X, y, fitted.k1, fitted.k2.noise_level
        return self

    def predict(self, X: Array, centres: int) -> Array:
        scales = self.kernel.k2.length_scale
        Z = KMeans(centres, n_init=1, random_state=0).fit(self.X[:5000] / scales).cluster_centers_ * scales
        K = self.kernel(self.X, Z)
        prior = self.noise * (self.kernel(Z) + 1e-8 * np.eye(centres))
        return self.kernel(X, Z) @ np.linalg.lstsq(K.T @ K + prior, K.T @ self.y, rcond=1e-14)[0]
