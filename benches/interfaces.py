"""A hunt for cliffs without a peer: every estimator, file and export, from Python and the command line.

python -m benches.interfaces [--only TEXT]

`cargo bench` has the first three shapes for Rust.
"""

from __future__ import annotations

import argparse
import pickle
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import leansvm
import numpy as np

from .measure import publish, table, timed
from .shapes import Case

#: A fit is stopped after this many seconds, and shown as such.
TIME_LIMIT = 10
SHAPES = {
    "200 × 5": Case("SVC", 200, 5),
    "10,000 × 10": Case("SVC", 10_000, 10),
    "1,000 × 300": Case("SVC", 1000, 300),
    "2,000 × 20, 20 classes": Case("SVC", 2000, 20, classes=20),
    "3,000 × 50, sparse": Case("SVC", 3000, 50, form="sparse"),
    "3,000 × 10, raw, skewed weights": Case("SVC", 3000, 10, form="raw", weights="skewed"),
}
CLASSIFIERS = ("LeanClassifier", "SVC", "NuSVC", "NearestPointSVC")
OTHERS = (
    "LeanRegressor",
    "IntervalRegressor",
    "NuLPR",
    "NuLPRCV",
    "LPR",
    "QuantileLPR",
    "SVR",
    "NuSVR",
    "OneClassSVM",
)

Times = dict[str, float]
Run = Callable[[str, Case, Path], Times]


def in_python(name: str, case: Case, folder: Path) -> Times:
    X, y, weights = (case if name in CLASSIFIERS else replace(case, model="SVR")).data()
    model, path = getattr(leansvm, name)(), folder / "model.safetensors"
    if "time_limit" in model.get_params():
        model.set_params(time_limit=TIME_LIMIT)
    extra = {} if weights is None or name == "IntervalRegressor" else {"sample_weight": weights}
    jobs: dict[str, Callable[[], Any]] = {
        "fit": lambda: model.fit(X, y, **extra),
        "predict": lambda: model.predict(X),
        "one row": lambda: model.predict(X[:1]),
        "save": lambda: leansvm.save(model, path),
        "load": lambda: leansvm.load(path),
        "pickle": lambda: pickle.loads(pickle.dumps(model)),
        "to_c": lambda: leansvm.to_c(model),
        "to_onnx": lambda: leansvm.to_onnx(model),
    }
    return {job: refused_or_timed(call) for job, call in jobs.items()}


def refused_or_timed(call: Callable[[], Any]) -> float:
    try:
        return timed(call, 0.02)
    except ValueError as error:
        print("  refused:", error)
        return np.nan


def by_command(kind: str, case: Case, folder: Path) -> Times:
    X, y, _ = (case if case.classes > 2 else replace(case, model="SVR")).data()
    data, model = folder / "data.csv", folder / "model.safetensors"
    values = np.column_stack([X.toarray() if hasattr(X, "toarray") else X, y])
    header = ",".join(f"x{j}" for j in range(case.features)) + ",y"
    np.savetxt(data, values, "%.7g", ",", header=header, comments="")
    task = "classification" if case.classes > 2 else "regression"
    jobs: dict[str, list[Any]] = {
        "fit": ["fit", data, "--target", "y", "--task", task, "--model", kind, "--output", model],
        "predict": ["predict", model, data],
        "to_c": ["export", model, "--output", folder / "model.h"],
        "to_onnx": ["export", model, "--output", folder / "model.onnx"],
    }

    def run(arguments: list[Any]) -> float:
        command = [sys.executable, "-m", "leansvm", *map(str, arguments)]
        return timed(lambda: subprocess.run(command, check=True, capture_output=True), 1e-9)

    return {job: run(arguments) for job, arguments in jobs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the models whose name has this text")
    only, rows = parser.parse_args().only, []
    warnings.simplefilter("ignore")
    runs: dict[str, tuple[Run, str]] = {name: (in_python, name) for name in CLASSIFIERS + OTHERS}
    runs |= {f"leansvm fit --model {kind}": (by_command, kind) for kind in ("lean", "exact")}
    jobs = ["fit", "predict", "one row", "save", "load", "pickle", "to_c", "to_onnx"]
    for label, (run, name) in ((label, each) for label, each in runs.items() if only in label):
        found = {}
        for shape, case in SHAPES.items():
            if case.classes == 2 or name not in OTHERS:
                with tempfile.TemporaryDirectory() as folder:
                    found[shape] = run(name, case, Path(folder))
                print(
                    label,
                    shape,
                    *(f"{job} {1e3 * time:.3g}" for job, time in found[shape].items()),
                    sep="  ",
                    flush=True,
                )
        slowest = max(found, key=lambda shape: found[shape]["fit"])
        most = (np.nanmax([times.get(job, 0) for times in found.values()]) for job in jobs)
        rows.append(
            [
                f"`{label}`",
                slowest,
                *(f"{1e3 * time:,.{2 if time < 0.01 else 0}f}" if time else "" for time in most),
            ]
        )
    text = table(["Model", "Slowest shape to fit", *jobs], rows)
    print(text)
    if not only:
        publish("benchmarks.md", "interfaces", text)


if __name__ == "__main__":
    main()
