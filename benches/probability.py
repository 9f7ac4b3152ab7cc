"""`probability=True` beside libsvm's: the test log loss and the time of the fit.

    python -m benches.probability [--data FOLDER] [--rows N] [--only NAME ...]

libsvm's is scikit-learn's `probability=True`, so this needs a scikit-learn before 1.11.
"""

from __future__ import annotations

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import leansvm
import numpy as np
from sklearn import svm

from .data import Split, load

CASES: list[tuple[str, dict[str, float]]] = [("SVC", {"C": 1}), ("SVC", {"C": 30}), ("NuSVC", {"nu": 0.3})]
#: A fit is repeated until it has taken this many seconds, and the best time counts.
SECONDS = 0.3


def measure(model: Any, data: Split) -> tuple[float, float, float]:
    """The fit's seconds, and the log loss and the share of wrong labels on the test rows."""
    times: list[float] = []
    while sum(times) < SECONDS:
        start = time.perf_counter()
        model.fit(data.X, data.y)
        times.append(time.perf_counter() - start)
    truth = np.searchsorted(model.classes_, data.y_test)
    probabilities = model.predict_proba(data.X_test)[np.arange(len(truth)), truth]
    return min(times), -np.log(probabilities).mean(), np.mean(model.predict(data.X_test) != data.y_test)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of .npz files; public data without it")
    parser.add_argument("--rows", type=int, help="at most this many training rows")
    parser.add_argument("--only", nargs="+", help="the sets to run, by name")
    options = parser.parse_args()
    warnings.simplefilter("ignore", FutureWarning)
    print("| Data | Model | Log loss | libsvm's | Wrong labels | libsvm's | Seconds | libsvm's | Speed-up |")
    print("| --- " * 9 + "|")
    for data in load(options.data):
        if data.regression or data.name not in (options.only or [data.name]):
            continue
        if options.rows and options.rows < len(data.y):
            data = data.head(options.rows)
        for name, params in CASES:
            ours, theirs = (
                measure(getattr(library, name)(probability=True, random_state=0, **params), data)
                for library in (leansvm, svm)
            )
            [(key, value)] = params.items()
            print(
                f"| {data.name} | {name}({key}={value}) | {ours[1]:.4f} | {theirs[1]:.4f} | {ours[2]:.3f} | "
                f"{theirs[2]:.3f} | {ours[0]:.3f} | {theirs[0]:.3f} | {theirs[0] / ours[0]:.1f}× |",
                flush=True,
            )


if __name__ == "__main__":
    main()
