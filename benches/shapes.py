"""A hunt for cliffs: the standard models beside scikit-learn on odd shapes and grid corners, worst first.

python -m benches.shapes [--count 60] [--first 0] [--only TEXT] [--threads 1]
"""

from __future__ import annotations

import argparse
import multiprocessing
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import leansvm
import numpy as np
import scipy.sparse as sp
import sklearn.svm
from sklearn.metrics.pairwise import rbf_kernel

from .data import Array
from .measure import geometric_mean, table

#: scikit-learn is stopped once it is this many times slower, and the ratio is shown as at least that.
PATIENCE = 10
#: Rows that are predicted, besides one alone.
BATCH = 200


@dataclass(frozen=True)
class Case:
    """A model on `rows` seeded rows. `form` is how the features are scaled or stored."""

    model: str
    rows: int
    features: int
    classes: int = 2
    form: str = "standard"
    noise: float = 0.3
    weights: str = "equal"
    params: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        params = ", ".join(f"{key}={getattr(value, '__name__', value)}" for key, value in self.params.items())
        notes = [f"{self.classes} classes"] * (self.classes > 2) + [self.form, f"noise {self.noise}"]
        notes += [f"{self.weights} weights"] * (self.weights != "equal")
        return f"{self.model}({params}) {self.rows:,} × {self.features:,}, {', '.join(notes)}"

    def data(self) -> tuple[Any, Array, Array | None]:
        rng, (n, d) = np.random.default_rng(0), (self.rows, self.features)
        X: Any = rng.normal(size=(n, d))
        if self.form in ("sparse", "binary"):
            X = (X > 1.5) * (X if self.form == "sparse" else 1.0)
        signal = X @ rng.normal(size=d)
        y = np.sin(signal / (signal.std() or 1)) + 0.3 * X[:, 0] * X[:, -1] + self.noise * rng.normal(size=n)
        if self.model.endswith("SVC"):
            y = np.argsort(np.argsort(y)) * self.classes // n
        forms: dict[str, Callable[[], Any]] = {
            "raw": lambda: (X + 3) * np.exp(rng.uniform(-2, 4, d)),
            "float32": lambda: X.astype(np.float32),
            "sparse": lambda: sp.csr_matrix(X),
            "repeated": lambda: np.round(X),
        }
        X = forms.get(self.form, lambda: X)()
        weights = {"whole": rng.integers(1, 20, n) * 1.0, "skewed": rng.lognormal(0, 2, n)}.get(self.weights)
        return rbf_kernel(X) if self.params.get("kernel") == "precomputed" else X, y, weights


KNOWN = [
    Case("SVC", 2000, 20, classes=100),
    Case("SVC", 1500, 20, classes=300),
    Case("SVC", 3000, 20, classes=1000),
    Case("SVC", 1000, 512, classes=100),
    Case("SVC", 200, 20_000, classes=40),
    Case("SVC", 20, 500_000),
    Case("SVC", 4000, 20, params={"kernel": "precomputed"}),
    Case("SVC", 4000, 20, noise=0, classes=10, params={"kernel": "precomputed"}),
    Case("SVC", 4000, 20, params={"kernel": rbf_kernel}),
    Case("SVC", 500, 20, classes=10, params={"kernel": rbf_kernel}),
    Case("NuSVC", 5000, 10, form="raw", params={"nu": 0.05}),
]


def random_case(seed: int) -> Case:
    rng = np.random.default_rng(seed)

    def pick(*choices: Any) -> Any:
        return choices[rng.integers(len(choices))]

    model, features = pick("SVC", "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"), pick(1, 2, 5, 20, 100, 1000)
    rows = min(pick(30, 200, 1000, 3000, 6000), 1_000_000 // features)
    params = {"kernel": pick("rbf", "rbf", "rbf", "rbf", "linear", "poly", "sigmoid")}
    form = pick("standard", "standard", "raw", "float32", "sparse", "binary", "repeated")
    if form != "raw":
        params["gamma"] = pick(0.001, 0.1, 1, 1, 10 if params["kernel"] != "rbf" else 100) / features
    params |= {"C": pick(0.01, 1, 1, 30, 1000)} if model in ("SVC", "SVR", "NuSVR") else {}
    params |= {"nu": pick(0.02, 0.2, 0.5, 0.8)} if model.startswith(("Nu", "One")) else {}
    classes = pick(2, 2, 3, 10) if model.endswith("SVC") else 2
    weights = "equal" if model == "NuSVC" else pick("equal", "equal", "whole", "skewed")
    return Case(model, rows, features, classes, form, pick(0, 0.3, 1), weights, params)


def timings(model: Any, data: tuple[Any, Array, Array | None], clock: Callable[[], float]) -> list[float]:
    """The best times of a fit, a batch's prediction and one row's."""

    def best(call: Callable[[], Any], least: int) -> float:
        times: list[float] = []
        while len(times) < least or sum(times) < 0.02:
            start = clock()
            call()
            times.append(clock() - start)
        return min(times)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = best(lambda: model.fit(*data), 1)
    return [fit, *(best(partial(model.predict, data[0][:rows]), 2) for rows in (BATCH, 1))]


def compare(case: Case, threads: int | None) -> tuple[list[float], list[str]]:
    """The speed-ups, and the case's line of the table. One thread is timed in CPU seconds."""
    data, clock = case.data(), time.process_time if threads == 1 else time.perf_counter
    model, start = getattr(leansvm, case.model)(**case.params, n_jobs=threads), time.perf_counter()
    ours = timings(model, data, clock)
    allowed = PATIENCE * (time.perf_counter() - start) + 1
    with multiprocessing.get_context("fork").Pool(1) as child:
        peer = getattr(sklearn.svm, case.model)(**case.params)
        try:
            theirs = child.apply_async(timings, (peer, data, clock)).get(allowed)
            ratios = [their / our for their, our in zip(theirs, ours, strict=True)]
            shown = [f"{ratio:.2f}" for ratio in ratios]
        except multiprocessing.TimeoutError:
            ratios, shown = [PATIENCE], [f"over {PATIENCE}", "", ""]
        except ValueError:
            ratios, shown = [], ["scikit-learn fails", "", ""]
    return ratios, [str(case), f"{ours[0]:.3g}", model.status_, *shown]


def cases(options: argparse.Namespace) -> Iterator[Case]:
    known = KNOWN if options.first == 0 else []
    spread = map(random_case, range(options.first, options.first + options.count))
    return (case for case in (*known, *spread) if options.only in str(case))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=60, help="random cases, after the known hard ones")
    parser.add_argument("--first", type=int, default=0, help="the first seed; above 0, no known cases run")
    parser.add_argument("--only", default="", help="run the cases whose description has this text")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    results = [compare(case, options.threads) for case in cases(options)]
    results.sort(key=lambda result: min(result[0], default=np.inf))
    header = ["Case", "Fit, s", "Status", "Fit speed-up", "Batch", "One row"]
    print(table(header, [line for _, line in results]))
    for job, name in enumerate(header[3:]):
        if found := [ratios[job] for ratios, _ in results if len(ratios) > job]:
            print(f"{name}: mean {geometric_mean(found):.1f}, least {min(found):.2f}, in {len(found)} cases")


if __name__ == "__main__":
    main()
