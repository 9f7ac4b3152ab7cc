"""ν-LPR against ν-SVR and two other small models, each tuned by cross-validation."""

from __future__ import annotations

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from fastrvm import RVR
from leansvm import NuLPR, NuLPRCV, NuSVR
from sklearn.base import clone
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from .data import Split, load
from .measure import geometric_mean, machine, publish, table, timed

#: The relevance vector machine stores the whole kernel matrix, which bounds the rows of the study.
MOST_ROWS = 2000


def tuned(data: Split) -> dict[str, tuple[Any, int]]:
    """Each model, fitted with its best parameters, and its terms."""
    gammas = [factor / data.X.shape[1] for factor in (0.1, 0.3, 1, 3)]

    def search(model: Any, **grid: list[float]) -> Any:
        return GridSearchCV(model, grid, cv=3).fit(data.X, data.y).best_estimator_

    lpr = NuLPR(**NuLPRCV(cv=3).fit(data.X, data.y).best_params_).fit(data.X, data.y)
    svr, terms = search(NuSVR(), C=[0.3, 1, 3, 10, 30, 100], gamma=gammas), len(lpr.support_)
    ridge = make_pipeline(Nystroem(n_components=terms, random_state=0), RidgeCV(np.logspace(-8, 1, 10)))
    rvm = search(RVR(fit_intercept=True), gamma=gammas[:3] if data.X.shape[1] > 1 else gammas)
    return {
        "ν-LPR": (lpr, terms),
        "ν-SVR": (svr, len(svr.support_)),
        "Nyström + ridge": (search(ridge, nystroem__gamma=gammas), terms),
        "RVM": (rvm, len(rvm.relevance_)),
    }


def models(sets: list[Split]) -> str:
    rows = []
    for data in (data.head(min(len(data.y), MOST_ROWS)) for data in sets):
        for place, (name, (model, terms)) in enumerate(tuned(data).items()):
            errors = model.predict(data.X_test) - data.y_test
            fit = timed(lambda: clone(model).fit(data.X, data.y), 0.1)  # noqa: B023
            predict = timed(lambda: model.predict(data.X_test), 0.05) / len(errors)  # noqa: B023
            scores = (
                f"{np.sqrt(np.mean(errors**2)):.3f}",
                f"{abs(errors).mean():.3f}",
                f"{1e3 * fit:.1f}",
                f"{1e6 * predict:.2f}",
            )
            rows.append(["" if place else data.name, name, str(terms), *scores])
            print(*rows[-1], flush=True)
    return table(["Data", "Model", "Terms", "RMSE", "MAE", "Fit, ms", "Prediction, µs a row"], rows)


def budgets(sets: list[Split]) -> str:
    rows, ratios = [], []
    for data in sets:
        full = NuLPR().fit(data.X, data.y)
        half = NuLPR(max_terms=len(full.support_) // 2).fit(data.X, data.y)
        errors = [np.sqrt(np.mean((model.predict(data.X_test) - data.y_test) ** 2)) for model in (full, half)]
        ratios.append(errors[1] / errors[0])
        rows.append(
            [
                data.name,
                f"{len(full.support_)} → {len(half.support_)}",
                f"{errors[0]:.3f} → {errors[1]:.3f}",
                f"{ratios[-1] - 1:+.1%}",
            ]
        )
    return table(
        ["Data", "Terms", "RMSE", "Change"],
        [*rows, ["geometric mean", "", "", f"{geometric_mean(ratios) - 1:+.1%}"]],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of .npz files (default: the untuned tables)")
    sets = [data for data in load(parser.parse_args().data) if data.regression]
    warnings.simplefilter("ignore", UserWarning)
    publish("choosing.md", "budgets", budgets(sets))
    publish("choosing.md", "models", f"{models(sets)}\n\n{machine()}")


if __name__ == "__main__":
    main()
