"""A hunt for cliffs: the standard models beside scikit-learn on odd shapes and grid corners, worst first.

python -m benches.shapes [--count 120] [--first 1000] [--only TEXT] [--threads 1]

Without options, it rewrites its part of docs/benchmarks.md.
"""

from __future__ import annotations

import argparse
import multiprocessing
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import leansvm
import numpy as np
import scipy.sparse as sp
import sklearn.svm
from sklearn.metrics.pairwise import rbf_kernel

from .data import Array
from .measure import geometric_mean, publish, table

#: scikit-learn is stopped once it is this many times slower, and the ratio is shown as at least that.
PATIENCE = 3
#: leansvm is stopped after this many seconds.
TIME_LIMIT = 10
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


def equal_tolerance(case: Case, model: Any, X: Any) -> float | None:
    """The `tol` at which scikit-learn solves as accurately, where its own is absolute and ours relative."""
    if case.model == "NuSVC" and model.status_ == "optimal":
        return float(model.tol * model.nu * case.rows * (case.classes - 1) / abs(model.dual_coef_).sum())
    if case.model == "OneClassSVM":
        kernel = leansvm.kernel_matrix(X[:BATCH], kernel=model.kernel, gamma=model.gamma_)
        return float(model.tol * min(1, abs(kernel.diagonal()).mean()))
    return None


@dataclass
class Outcome:
    """The speed-ups of a fit, a batch and one row: at default tolerances and, after a loss, equal ones."""

    case: Case
    seconds: float
    status: str
    ratios: list[float]
    equal: list[float] = field(default_factory=list)

    def cells(self) -> list[str]:
        def shown(ratios: list[float]) -> str:
            return f"over {PATIENCE}" if ratios == [PATIENCE] else ", ".join(f"{each:.2f}" for each in ratios)

        ratios = shown(self.ratios) or "scikit-learn fails"
        return [str(self.case), f"{self.seconds:.3g}", self.status, ratios, shown(self.equal)]


def compare(case: Case, threads: int | None) -> Outcome:
    """One thread is timed in CPU seconds."""
    data, clock = case.data(), time.process_time if threads == 1 else time.perf_counter
    model = getattr(leansvm, case.model)(**case.params, n_jobs=threads, time_limit=TIME_LIMIT)
    start = time.perf_counter()
    ours = timings(model, data, clock)
    allowed = PATIENCE * (time.perf_counter() - start) + 1

    def against(**more: float) -> list[float]:
        with multiprocessing.get_context("fork").Pool(1) as child:
            job = child.apply_async(
                timings, (getattr(sklearn.svm, case.model)(**case.params, **more), data, clock)
            )
            try:
                return [their / our for their, our in zip(job.get(allowed), ours, strict=True)]
            except multiprocessing.TimeoutError:
                return [PATIENCE]
            except ValueError:
                return []

    outcome = Outcome(case, ours[0], model.status_, against())
    if min(outcome.ratios, default=1) < 1 and (tol := equal_tolerance(case, model, data[0])):
        outcome.equal = against(tol=tol)
    return outcome


def summary(outcomes: list[Outcome]) -> str:
    rows = []
    for job, name in enumerate(("Fit", f"Prediction of {BATCH} rows", "One-row prediction")):
        if found := [each.ratios[job] for each in outcomes if len(each.ratios) > job]:
            slower = sum(ratio < 1 for ratio in found)
            rows.append(
                [name, f"{geometric_mean(found):.1f}×", f"{min(found):.2f}×", f"{slower} of {len(found)}"]
            )
    return table(["Job", "Geometric mean", "Least", "Slower than scikit-learn"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=120, help="random cases, after the known hard ones")
    parser.add_argument(
        "--first", type=int, default=1000, help="the first seed; tuning used those below 1000"
    )
    parser.add_argument("--only", default="", help="run the cases whose description has this text")
    parser.add_argument("--threads", type=int)
    options, outcomes = parser.parse_args(), []
    spread = map(random_case, range(options.first, options.first + options.count))
    for case in (case for case in (*KNOWN, *spread) if options.only in str(case)):
        outcomes.append(compare(case, options.threads))
        print(*outcomes[-1].cells(), sep="  ", flush=True)
    outcomes.sort(key=lambda each: min(each.ratios, default=np.inf))
    losses = [each for each in outcomes if min(each.ratios, default=1) < 1 or each.status == "time_limit"]
    header = ["Case", "Fit, s", "Status", "Speed-ups: fit, batch, one row", "At equal tolerance"]
    text = f"{summary(outcomes)}\n\n{table(header, [each.cells() for each in losses])}"
    print(text)
    if options == parser.parse_args([]):
        publish("benchmarks.md", "shapes", text)


if __name__ == "__main__":
    main()
