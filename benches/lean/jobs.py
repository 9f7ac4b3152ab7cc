"""What is measured. Each job gives, for each data set and model, the means over the seeds."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import leansvm
import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler

from ..data import Array, Split
from ..measure import Result, timed
from . import peers, sets

SEEDS = (0, 1, 2)
COVERAGE = 0.9
#: A peer that takes longer than this many seconds is fitted for one seed only.
SLOW = 20
#: The sets of the chart of error against size have at least this many rows, and fewer than that.
CHART_ROWS = (3_000, 20_000)

Found = Iterator[tuple[str, dict[str, Result]]]


def _rmse(predicted: Array, data: Split) -> float:
    return float(np.sqrt(np.mean((predicted - data.y_test) ** 2)))


def _bytes(model: Any) -> int:
    if hasattr(model, "booster_"):
        return len(model.booster_.model_to_string())
    with tempfile.TemporaryDirectory() as folder:
        leansvm.save(model, path := Path(folder, "model"))
        return path.stat().st_size


def _lean(data: Split, seed: int, max_terms: int | str = "auto") -> Any:
    kind = leansvm.LeanRegressor if data.regression else leansvm.LeanClassifier
    return kind(max_terms, random_state=seed).fit(data.X, data.y)


def _run(fit: Callable[[Split, int], Any], data: Split, seeds: tuple[int, ...] = SEEDS) -> Result:
    runs = []
    for seed in seeds:
        start = time.perf_counter()
        model = fit(data, seed)
        run = {
            "fit": time.perf_counter() - start,
            "bytes": _bytes(model),
            "terms": getattr(model, "n_terms_", 0),
        }
        run["predict"] = timed(partial(model.predict, data.X_test), 0.02)
        if data.regression:
            run["loss"] = _rmse(model.predict(data.X_test), data)
        else:
            run["wrong"] = np.mean(model.predict(data.X_test) != data.y_test)
            if hasattr(model, "predict_proba"):
                run["loss"] = log_loss(data.y_test, model.predict_proba(data.X_test), labels=model.classes_)
        runs.append(run)
        if run["fit"] > SLOW and not run["terms"]:
            break
    return {key: float(np.mean([run[key] for run in runs])) for key in runs[0]}


def arrays(folder: Path) -> Found:
    for data in sets.arrays(folder):
        budgets: tuple[int | str, ...] = ("auto", 64, 16) if data.regression else ("auto", 64)
        found = {str(budget): _run(partial(_lean, max_terms=budget), data) for budget in budgets}
        found["LightGBM"] = _run(peers.boosted, data)
        found["CatBoost"] = {"fit": timed(partial(peers.default_catboost, data), 1e-9)}
        if not data.regression:
            found["SVC"] = _run(lambda data, _: peers.tuned_svm(data), data, SEEDS[:1])
        yield data.name, found


def tables(folder: Path) -> Found:
    for data in sets.tables(folder):
        yield data.name, {"auto": _run(_lean, data), "LightGBM": _run(peers.boosted, peers.for_trees(data))}


def borehole(_: Path) -> Found:
    yield "borehole", {str(seed): _run(_lean, sets.borehole(200, seed), (seed,)) for seed in SEEDS}


def _boosted_interval(data: Split, held: int, seed: int) -> Array:
    """Conformalised quantile regression, on the split that `IntervalRegressor` makes."""
    calibration, train = np.split(np.random.RandomState(seed).permutation(len(data.y)), [held])
    levels = (0.5 - COVERAGE / 2, 0.5 + COVERAGE / 2)
    ends = [HistGradientBoostingRegressor(loss="quantile", quantile=q, random_state=seed) for q in levels]
    low, high = (end.fit(data.X[train], data.y[train]).predict(data.X[calibration]) for end in ends)
    scores = np.sort(np.maximum(low - data.y[calibration], data.y[calibration] - high))
    margin = scores[int(np.ceil((held + 1) * COVERAGE)) - 1]
    return np.column_stack([ends[0].predict(data.X_test) - margin, ends[1].predict(data.X_test) + margin])


def _score(bands: list[Array], y: Array) -> Result:
    lower, upper = np.transpose(bands, (2, 0, 1))
    miss = np.maximum(np.maximum(lower - y, y - upper), 0)
    return {
        "coverage": float(np.mean(miss == 0)),
        "loss": float(np.mean(upper - lower + 2 / (1 - COVERAGE) * miss)),
    }


def intervals(folder: Path) -> Found:
    for data in (data for data in sets.arrays(folder) if data.regression):
        ours, theirs = [], []
        for seed in SEEDS:
            model = leansvm.IntervalRegressor(
                leansvm.LeanRegressor(random_state=seed), COVERAGE, random_state=seed
            )
            ours.append(model.fit(data.X, data.y).predict_interval(data.X_test))
            theirs.append(_boosted_interval(data, model.n_calibration_, seed))
        yield data.name, {"auto": _score(ours, data.y_test), "boosted": _score(theirs, data.y_test)}


def sizes(folder: Path) -> Found:
    """Error and bytes at several sizes. The network and the Gaussian process count 4 bytes a number."""
    for data in sets.arrays(folder):
        if not (data.regression and CHART_ROWS[0] <= len(data.y) < CHART_ROWS[1]):
            continue
        once, features = partial(_run, data=data, seeds=SEEDS[:1]), data.X.shape[1]
        found = {f"leansvm {terms}": once(partial(_lean, max_terms=terms)) for terms in (4, 16, 64, "auto")}
        found |= {
            f"LightGBM {trees}": once(partial(peers.boosted, trees=trees)) for trees in (15, 30, 100, 1000)
        }
        found["NuSVR tuned"] = once(lambda data, _: peers.tuned_svm(data))
        scaler = StandardScaler().fit(data.X)
        X, X_test = scaler.transform(data.X), scaler.transform(data.X_test)
        process = peers.SparseGP().fit(X, data.y)
        for size in (16, 64, 256):
            network = MLPRegressor(
                hidden_layer_sizes=(size,), learning_rate_init=0.003, early_stopping=True, random_state=0
            ).fit(X, data.y)
            for name, predicted, numbers in (
                ("Network", network.predict(X_test), size * (features + 2) + 2 * features + 1),
                ("Sparse GP", process.predict(X_test, size), size * (features + 1) + 2 * features),
            ):
                found[f"{name} {size}"] = {"loss": _rmse(predicted, data), "bytes": 4 * numbers}
        yield data.name, found


JOBS: dict[str, Callable[[Path], Found]] = {
    job.__name__: job for job in (arrays, tables, borehole, intervals, sizes)
}
