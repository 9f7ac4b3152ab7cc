"""leansvm beside scikit-learn, scikit-learn-intelex and HiGHS, on the same arrays and cores.

On the untuned tables, it rewrites the docs' figures.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import leansvm
import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from . import data as datasets
from . import report
from .data import Array, Split
from .measure import Result, dual_objective, highs, measure, peer, timed

Rows = Iterator[Result]
#: Objectives are recomputed up to this many support vectors, since that takes quadratic time.
MOST_CHECKED_TERMS = 20_000
#: With twice as many rows, HiGHS can take minutes.
HIGHS_ROWS = 1000


def row(job: str, data: Split, ours: Result, theirs: Result | None = None) -> Result:
    return {"job": job, "data": data.name, "features": data.X.shape[1], "ours": ours, "peer": theirs}


def versus(name: str, params: dict[str, Any], data: Split, label: str = "") -> Result:
    model = getattr(leansvm, name)(**params)
    ours, (theirs, other) = measure(model, data), peer(name, params, data)
    if ours["terms"] <= MOST_CHECKED_TERMS:
        ours["objective"], theirs["objective"] = (
            dual_objective(fit, data.X, data.y) for fit in (model, other)
        )
    settings = ", ".join(f"{key}={value}" for key, value in params.items())
    return row(f"{name}({settings}){label}", data, ours, theirs)


def against_highs(sets: list[Split]) -> Rows:
    for data in (data.head(HIGHS_ROWS) for data in sets if data.regression and len(data.y) >= HIGHS_ROWS):
        model = leansvm.NuLPR(C=10, gamma="scale")
        ours = measure(model, data) | {"objective": model.objective_}
        yield row("NuLPR(C=10) against HiGHS", data, ours, highs(data, 10, 0.5, model.gamma_))


def sparse_fit(data: Split, theirs: Result | None = None) -> Rows:
    """The default `NuLPR` beside the dense model of the same loss: the peers', and then leansvm's own."""
    ours = measure(leansvm.NuLPR(), data)
    yield row(report.DEFAULT, data, ours, theirs or peer("NuSVR", {"C": 10}, data)[0])
    yield row(report.OWN, data, ours, measure(leansvm.NuSVR(C=10), data) | {"library": "leansvm"})


def against_nu_svr(sets: list[Split]) -> Rows:
    for data in (data for data in sets if data.regression):
        theirs = peer("NuSVR", {"C": 10}, data)[0]
        yield row(report.EXPLICIT, data, measure(leansvm.NuLPR(C=10), data), theirs)
        yield from sparse_fit(data, theirs)


def hard_targets(sets: list[Split]) -> Rows:
    """The default `NuLPR` on odd targets, beside its time for as many terms on the set's own target."""
    data = min((data for data in sets if data.regression), key=lambda data: abs(len(data.y) - 16_000))
    data, rng = data.head(min(len(data.y), 16_000)), np.random.default_rng(0)
    y = data.y.clip(-3, 3)
    targets = {
        "exp(3y)": np.exp(3 * y),
        "Poisson counts of mean exp(y − 2)": rng.poisson(np.exp(y - 2)),
        "95% zeros": np.exp(y) * (rng.random(len(y)) < 0.05),
        "Cauchy noise": y + rng.standard_cauchy(len(y)),
        "sin x₀, with no noise": np.sin(data.X[:, 0]),
    }

    def fit(y: Array, **params: Any) -> Result:
        model = leansvm.NuLPR(**params)
        return {"fit": timed(lambda: model.fit(data.X, y)), "terms": model.n_terms_}

    fits, ordinary = {name: fit(target) for name, target in targets.items()}, [fit(data.y, C=0.01)]
    while ordinary[-1]["terms"] < max(found["terms"] for found in fits.values()) and len(ordinary) < 12:
        ordinary.append(fit(data.y, C=0.01 * 4 ** len(ordinary)))
    terms, seconds = (np.log([max(each[key], 1e-9) for each in ordinary]) for key in ("terms", "fit"))
    for name, found in fits.items():
        usual = float(np.exp(np.interp(np.log(max(found["terms"], 1)), terms, seconds)))
        yield row(f"NuLPR() on {name}", data, found, {"fit": usual, "library": "the set's own target"})


def standard(sets: list[Split], single: bool) -> Rows:
    for data in (data.single() if single else data for data in sets if len(data.y) > 200):
        jobs: list[tuple[str, dict[str, Any]]] = [("SVR", {}), ("NuSVR", {})]
        if not data.regression:
            counts = np.unique(data.y, return_counts=True)[1]
            nu = min(0.3, float(np.floor(1900 * counts.min() / (counts.min() + counts.max()))) / 1000)
            jobs = [("SVC", {"C": 1}), ("SVC", {"C": 30}), ("NuSVC", {"nu": nu})]
        # Only scikit-learn has this model, and takes minutes on the largest sets.
        jobs += [("OneClassSVM", {})] * (len(data.y) < (8000 if single else 20_000) and data.X.size < 500_000)
        for name, params in jobs:
            yield (found := versus(name, params, data, ", f32" * single))
            if params == {"C": 1} and not single:
                yield row(
                    "NearestPointSVC(C=1) against SVC(C=1)",
                    data,
                    measure(leansvm.NearestPointSVC(), data),
                    found["peer"],
                )


def small(sets: list[Split]) -> Rows:
    for regression in (False, True):
        data = next(data for data in sets if data.regression == regression and len(data.y) >= 1000)
        for rows in (100, 200, 1000):
            head = data.head(rows)
            yield versus("NuSVR" if regression else "SVC", {}, head)
            if regression:
                yield from sparse_fit(head)


def other_shapes(sets: list[Split]) -> Rows:
    yield versus("SVC", {}, datasets.text_like())
    classes = next(data for data in sets if not data.regression)
    params: dict[str, Any]
    for params in ({"kernel": "linear"}, {"kernel": "poly"}, {"kernel": "sigmoid"}, {"C": 1000}):
        yield versus("SVC", params, classes)
    for data in (*datasets.synthetic(), datasets.friedman(4000, 100), datasets.friedman(6000, 50)):
        yield versus("SVR" if data.regression else "SVC", {}, data)
        if data.regression:
            yield from sparse_fit(data)


def scaling(sets: list[Split]) -> Rows:
    for data in (datasets.friedman(20_000, 10), datasets.friedman(200_000, 10)):
        yield row("NuLPR(C=1)", data, measure(leansvm.NuLPR(C=1), data))


def features(sets: list[Split]) -> Rows:
    """Each option's fit time, beside that of the plain fit or of the other way to do it."""
    regression = [data for data in sets if data.regression]
    data = regression[len(regression) * 3 // 4]
    models = [
        leansvm.NuLPR(basis="linear"),
        leansvm.NuLPR(tube="kernel"),
        leansvm.NuLPR(max_terms=50),
        leansvm.QuantileLPR(0.9),
        leansvm.LPR(),
        leansvm.IntervalRegressor(),
    ]

    def fit(model: Any, data: Split) -> Result:
        return {"fit": timed(lambda: clone(model).fit(data.X, data.y), 1)}

    plain = fit(leansvm.NuLPR(), data) | {"library": "NuLPR()"}
    yield from (row(repr(model), data, fit(model, data), plain) for model in models)
    Cs, gammas = [0.3, 1, 3, 10], [0.03, 0.1, 0.3]
    for data in (data.head(min(len(data.y), 2000)) for data in regression[:3]):
        search = fit(GridSearchCV(leansvm.NuLPR(), {"C": Cs, "gamma": gammas}), data) | {
            "library": "GridSearchCV"
        }
        yield row("NuLPRCV, 12 settings", data, fit(leansvm.NuLPRCV(Cs, gammas), data), search)

    def start(code: str) -> Result:
        return {
            "fit": timed(lambda: subprocess.run([sys.executable, "-c", code], check=True), 2),
            "library": "sklearn",
        }

    for code in ("import leansvm", "from leansvm import SVC"):
        yield {
            "job": code,
            "data": "a new process",
            "ours": start(code),
            "peer": start("from sklearn.svm import SVC"),
        }


GROUPS: dict[str, Callable[[list[Split]], Rows]] = {
    "nusvr": against_nu_svr,
    "f64": partial(standard, single=False),
    "f32": partial(standard, single=True),
    "small": small,
    "shapes": other_shapes,
    "targets": hard_targets,
    "features": features,
    "scaling": scaling,
    "highs": against_highs,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of .npz files (default: the untuned tables)")
    parser.add_argument(
        "--only", nargs="*", choices=GROUPS, default=GROUPS, help="keep the last results of the rest"
    )
    options = parser.parse_args()
    store = Path(f"target/bench-{options.data.name if options.data else 'untuned'}.json")
    results = json.loads(store.read_text()) if store.exists() else {}
    sets = datasets.load(options.data)
    for group in options.only:
        results[group] = []
        for found in GROUPS[group](sets):
            print(time.strftime("%X"), *report.cells(found), sep="  ", flush=True)
            results[group].append(found)
        store.parent.mkdir(exist_ok=True)
        store.write_text(json.dumps(results))
    print(report.summary(results))
    if options.data is None:
        report.write(results)


if __name__ == "__main__":
    main()
