"""Every exact estimator at its defaults, against a yardstick, on the family of ordinary problems.

The regressors' yardstick is scikit-learn's `NuSVR()` on standardised features and targets, and the
classifiers' its `SVC()` on standardised features. The five standard models keep scikit-learn's
defaults, so they get the yardstick's standardised data, and all others the raw data.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import leansvm
import numpy as np
from sklearn import svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from .family import Problem, problem

#: A score this far below the yardstick's is under it, and three times as far is far under it.
MARGIN = 0.05
#: The classes of sizes that are reported apart. With a few rows, most of a score is luck.
SIZES = (10, 40, 150, 1000, np.inf)


def standardising(model: Any, targets: bool = False) -> Any:
    model = make_pipeline(StandardScaler(), model)
    return TransformedTargetRegressor(model, transformer=StandardScaler()) if targets else model


#: Each makes its estimator for the targets y. A fixed tube is in their units.
REGRESSORS: dict[str, Callable[[Any], Any]] = {
    "NuLPR": lambda y: leansvm.NuLPR(),
    "LPR": lambda y: leansvm.LPR(0.1 * y.std()),
    "QuantileLPR": lambda y: leansvm.QuantileLPR(),
    "NuLPRCV": lambda y: leansvm.NuLPRCV(),
    "SVR": lambda y: standardising(leansvm.SVR(), targets=True),
    "NuSVR": lambda y: standardising(leansvm.NuSVR(), targets=True),
}
CLASSIFIERS: dict[str, Callable[[], Any]] = {
    "NearestPointSVC": lambda: leansvm.NearestPointSVC(),
    "SVC": lambda: standardising(leansvm.SVC()),
    "NuSVC": lambda: standardising(leansvm.NuSVC()),
}


@dataclass(frozen=True)
class Result:
    """Held-out R² or accuracy. An R² below 0 counts as it is."""

    problem: str
    rows: int
    score: float
    yardstick: float
    seconds: float


def compare(data: Problem, names: list[str]) -> dict[str, Result]:
    """The classifiers learn which side of its median the target is on, if both sides have many rows."""
    labels, test_labels = (y > np.median(data.y) for y in (data.y, data.y_test))
    results = {}

    def run(models: dict[str, Any], yardstick: Any, y: Any, y_test: Any) -> None:
        bar = yardstick.fit(data.X, y).score(data.X_test, y_test) if models else 0.0
        for name, model in models.items():
            start = time.process_time()
            model.fit(data.X, y)
            seconds = time.process_time() - start
            results[name] = Result(data.name, len(y), model.score(data.X_test, y_test), bar, seconds)

    regressors = {name: REGRESSORS[name](data.y) for name in names if name in REGRESSORS}
    run(regressors, standardising(svm.NuSVR(), targets=True), data.y, data.y_test)
    if labels.mean() > 0.25:
        classifiers = {name: CLASSIFIERS[name]() for name in names if name in CLASSIFIERS}
        run(classifiers, standardising(svm.SVC()), labels, test_labels)
    return results


def main() -> None:
    everything = [*REGRESSORS, *CLASSIFIERS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--seeds", type=int, nargs=2, default=(1000, 1300), help="the first, and one past the last"
    )
    parser.add_argument("--rows", type=int, default=5000, help="the most rows")
    parser.add_argument("--only", nargs="*", choices=everything, default=everything)
    parser.add_argument("--list", action="store_true", help="name each problem that is under the yardstick")
    options = parser.parse_args()
    found = [compare(problem(seed, options.rows), options.only) for seed in range(*options.seeds)]
    print("| Estimator | Rows | Problems | Mean gain | Median gain | Under | Far under | CPU seconds |")
    print("| --- " * 8 + "|")
    for name in options.only:
        for least, beyond in zip(SIZES, SIZES[1:], strict=False):
            results = [each[name] for each in found if name in each and least <= each[name].rows < beyond]
            if not results:
                continue
            gains = np.array([result.score - result.yardstick for result in results])
            cells = [name, f"from {least:,}", len(gains), f"{gains.mean():+.3f}", f"{np.median(gains):+.3f}"]
            cells += [(gains < -MARGIN).sum(), (gains < -3 * MARGIN).sum()]
            cells.append(f"{sum(result.seconds for result in results):.1f}")
            print(f"| {' | '.join(map(str, cells))} |")
    for name in options.only if options.list else []:
        for result in (each[name] for each in found if name in each):
            if result.score < result.yardstick - MARGIN:
                print(f"{name}, {result.problem}: {result.score:.2f} against {result.yardstick:.2f}")


if __name__ == "__main__":
    main()
