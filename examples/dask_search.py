"""Grid search and cross-validation on a Dask cluster, through joblib.

    python examples/dask_search.py [SCHEDULER_ADDRESS]

Without an address it starts two workers on this machine.
"""

import sys
from typing import Any

import joblib
from dask.distributed import Client
from leansvm import NuLPR
from sklearn.datasets import make_friedman1
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def search() -> tuple[dict[str, Any], list[float]]:
    """The best parameters, and their score on each fold."""
    X, y = make_friedman1(600, 5, noise=1, random_state=0)
    grid = {"nulpr__C": [1, 10], "nulpr__gamma": [0.03, 0.1, 0.3]}
    found = GridSearchCV(make_pipeline(StandardScaler(), NuLPR()), grid, cv=3, n_jobs=-1).fit(X, y)
    return found.best_params_, cross_val_score(found.best_estimator_, X, y, n_jobs=-1).tolist()


if __name__ == "__main__":
    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    client = Client(sys.argv[1]) if len(sys.argv) > 1 else Client(**local)
    with client, joblib.parallel_config(backend="dask"):
        print(search())
