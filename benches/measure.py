"""Time, memory, error and objective of one fit, and the same fit by the peers."""

from __future__ import annotations

import multiprocessing
import os
import platform
import re
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn.svm
from scipy.optimize import linprog
from sklearn.metrics.pairwise import pairwise_kernels

from .data import Array, Split

Result = dict[str, Any]
#: A fit is repeated for this long, which outlasts the threads that the last library left spinning.
FIT_SECONDS = 1.0
DOCS = Path(__file__).parent.parent / "docs"


def timed(call: Callable[[], Any], enough: float = 0.3) -> float:
    """The best of up to 200 runs, repeated until they have taken `enough` seconds."""
    times: list[float] = []
    while sum(times) < enough and len(times) < 200:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def _megabytes(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[1]) / 1024 if found else np.nan


def _fit(model: Any, data: Split) -> Result:
    """The fit's time and, on Linux, how far it raised the resident memory."""
    before = np.nan
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
        before = _megabytes("VmRSS")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        seconds = timed(lambda: model.fit(data.X, data.y), FIT_SECONDS)
    return {"fit": seconds, "memory": before if np.isnan(before) else _megabytes("VmHWM") - before}


def measure(model: Any, data: Split, fitted: Result | None = None) -> Result:
    result = fitted or _fit(model, data)
    predicted, row = model.predict(data.X_test), data.X_test[:1]
    if hasattr(model, "classes_"):
        error = np.mean(predicted != data.y_test)
    else:
        error = (
            np.mean(predicted < 0)
            if hasattr(model, "offset_")
            else np.sqrt(np.mean((predicted - data.y_test) ** 2))
        )
    return result | {
        "predict": timed(lambda: model.predict(data.X_test), 0.3),
        "one_row": timed(lambda: model.predict(row), 0.02),
        "terms": len(model.support_),
        "error": float(error),
        "status": getattr(model, "status_", "optimal"),
    }


def peer(name: str, params: dict[str, Any], data: Split) -> tuple[Result, Any]:
    """The faster of scikit-learn-intelex and scikit-learn, which is stopped once it is behind."""
    best: tuple[Result, Any] | None = None
    with suppress(ImportError):
        import sklearnex.svm

        if hasattr(sklearnex.svm, name):
            model = getattr(sklearnex.svm, name)(cache_size=4000, **params)
            best = measure(model, data) | {"library": "intelex"}, model
    with multiprocessing.get_context("fork").Pool(1) as child, suppress(multiprocessing.TimeoutError):
        job = child.apply_async(_fitted, (getattr(sklearn.svm, name)(cache_size=4000, **params), data))
        fitted, model = job.get(best[0]["fit"] + FIT_SECONDS + 0.5 if best else None)
        if best is None or fitted["fit"] < best[0]["fit"]:
            predict = best[0]["predict"] if best else np.inf
            best = measure(model, data, fitted) | {"library": "sklearn"}, model
            best[0]["predict"] = min(best[0]["predict"], predict)
    assert best is not None
    return best


def _fitted(model: Any, data: Split) -> tuple[Result, Any]:
    return _fit(model, data), model


def _dense(values: Any) -> Array:
    return np.asarray(values.toarray() if sp.issparse(values) else values, dtype=float)


def dual_objective(model: Any, X: Any, y: Array) -> float:
    """A standard SVM's objective, summed over class pairs, in float64 without leansvm. Lower is better."""
    X, packed, name = X.astype(float), _dense(model.dual_coef_), type(model).__name__
    variance = X.multiply(X).mean() - X.mean() ** 2 if sp.issparse(X) else X.var()
    params = {"gamma": 1 / (X.shape[1] * variance), "degree": model.degree, "coef0": model.coef0}

    def quadratic(rows: Array, a: Array) -> float:
        vectors, total = X[rows[a != 0]], 0.0
        a = a[a != 0]
        for start in range(0, len(a), 256):
            block = pairwise_kernels(
                vectors[start : start + 256], vectors[start:], model.kernel, filter_params=True, **params
            )
            total += a[start : start + 256] @ block @ np.r_[a[start : start + 256] / 2, a[start + 256 :]]
        return total

    if not hasattr(model, "classes_"):
        a, rows = packed[0], model.support_
        linear = 0 if name == "OneClassSVM" else getattr(model, "epsilon", 0) * abs(a).sum() - y[rows] @ a
        return float(quadratic(rows, a) + linear)
    places, total = np.searchsorted(model.classes_, y[model.support_]), 0.0
    for i, j in combinations(range(len(model.classes_)), 2):
        a = np.where(places == i, packed[j - 1], 0) + np.where(places == j, packed[i], 0)
        # NuSVC's coefficients are scaled to a unit margin, which this undoes.
        a = a / abs(a).sum() if name == "NuSVC" else a
        total += quadratic(model.support_, a) - (0 if name == "NuSVC" else abs(a).sum())
    return float(total)


def highs(data: Split, C: float, nu: float, gamma: float) -> Result:
    """ν-LPR's dual form in HiGHS, which solves it faster than the primal. Building K is not timed."""
    n, K = len(data.y), pairwise_kernels(data.X, metric="rbf", gamma=gamma)
    # The variables are the two parts of β, then Kβ.
    equalities = sp.block_array(
        [[sp.csr_array(K), sp.csr_array(-K), -sp.eye_array(n)], [np.ones((1, n)), -np.ones((1, n)), None]]
    )
    budget, bounds = np.r_[np.ones(2 * n), np.zeros(n)][None], [(0, C)] * (2 * n) + [(-1, 1)] * n
    start = time.perf_counter()
    found = linprog(
        np.r_[-data.y, data.y, np.zeros(n)], budget, [C * nu * n], equalities, np.zeros(n + 1), bounds
    )
    return {"fit": time.perf_counter() - start, "objective": -found.fun, "library": "HiGHS"}


def machine() -> str:
    """The hardware and the versions, as one sentence."""
    processor, versions = platform.processor(), []
    with suppress(OSError, IndexError):
        about = Path("/proc/cpuinfo").read_text()
        processor = re.findall(r"model name\s*: (.*)", about)[0] + " (AVX-512)" * ("avx512f" in about)
    for package in ("scikit-learn", "scikit-learn-intelex", "scipy", "fastrvm"):
        with suppress(ImportError):
            versions.append(f"{package} {version(package)}")
    return f"Measured on {os.cpu_count()} cores of {processor}, with {', '.join(versions)}."


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def publish(page: str, section: str, text: str) -> None:
    """Replaces the part of a docs page that lies between the section's two markers."""
    path, marker = DOCS / page, f"<!-- {section} -->"
    before, _, after = path.read_text().split(marker)
    path.write_text(f"{before}{marker}\n{text}\n{marker}{after}")


def geometric_mean(values: Any) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))
