"""One small model of each kind that people deploy, with rows to try it on.

    python tests/deployed.py tests/fixtures/formatN

writes the fixtures of a new format version. Those of old versions never change.
"""

import json
import sys
from pathlib import Path

import leansvm
import numpy as np
import pandas as pd
import scipy.sparse as sp
from conftest import MACHINES, data_for, make, output
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler


def table(n=60):
    X, y = data_for("NuLPR", n)
    rows = np.arange(n)
    frame = pd.DataFrame(
        {
            "size": 100 + 20 * X[:, 0],
            "colour": np.array(["red", "grün", "=1+1"])[rows % 3],
            "age": X[:, 1],
            "doors": rows % 4,
            "unused": X[:, 2],
        }
    )
    frame.loc[::7, "age"] = np.nan
    frame.loc[::11, "colour"] = None
    return frame, y + (rows % 3)


def encoder():
    numbers = make_pipeline(MinMaxScaler(), SimpleImputer(), StandardScaler())
    return make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["colour"]),
        (numbers, ["size", "age"]),
        (OneHotEncoder(drop="first"), ["doors"]),
    )


def models():
    """name → (unfitted model, X, y)"""
    X, y = data_for("NuLPR", 40)
    frame, prices = table()
    wide, labels = data_for("SVC", 40, d=30)
    shaped = leansvm.NuLPR(0.2, basis="linear", tube="kernel")
    return {name: (make(name), *data_for(name, 40, classes=2 + (name != "NuSVC"))) for name in MACHINES} | {
        "search": (leansvm.NuLPRCV([1, 10], [0.1, "scale"], 3, kernel="power_exponential", power=0.8), X, y),
        "precomputed": (leansvm.SVR(kernel="precomputed"), leansvm.kernel_matrix(X), y),
        "hard_margin": (leansvm.NearestPointSVC(np.inf, class_weight={True: 2}), X, y > 0),
        "named": (leansvm.LPR(kernel="poly", coef0=1), pd.DataFrame(X, columns=["a", "b", "c"]), y),
        "scaled": (make_pipeline(RobustScaler(), leansvm.QuantileLPR(0.7, kernel="sigmoid")), 50 * X + 9, y),
        "sparse": (
            make_pipeline(MaxAbsScaler(), leansvm.SVC(kernel="linear")),
            sp.csr_array(wide * (wide > 1.2)),
            labels,
        ),
        "text_labels": (
            make_pipeline(encoder(), StandardScaler(), leansvm.SVC()),
            frame,
            np.array(["low", "mid", "high"])[np.digitize(prices, [0.5, 1.5])],
        ),
        "intervals": (leansvm.IntervalRegressor(make_pipeline(encoder(), shaped)), frame, prices),
        "lean": (leansvm.IntervalRegressor(leansvm.LeanRegressor(6), 0.8), frame, prices),
        "lean_labels": (leansvm.LeanClassifier(6), frame, np.digitize(prices, [0.5, 1.5])),
        "probabilities": (leansvm.SVC(probability=True), *data_for("SVC", 40, classes=3)),
        "inner_intervals": (
            make_pipeline(StandardScaler(), leansvm.IntervalRegressor(leansvm.NuSVR(), 0.8)),
            X,
            y,
        ),
    }


def results(model, X):
    """Everything that the model says about X."""
    found = {"predict": model.predict(X), "output": output(model, X)}
    if isinstance(model, leansvm.IntervalRegressor):
        found["interval"] = model.predict_interval(X)
    elif hasattr(model, "steps") and isinstance(model[-1], leansvm.IntervalRegressor):
        found["interval"] = model[-1].predict_interval(model[:-1].transform(X))
    return found


def write_fixtures(folder):
    folder.mkdir()
    expected = {}
    for name, (model, X, y) in models().items():
        leansvm.save(model.fit(X, y), folder / f"{name}.safetensors")
        rows = X[:3]
        given = (
            json.loads(rows.to_json(orient="split", double_precision=15))
            if hasattr(rows, "columns")
            else {"data": sp.csr_array(rows).toarray().tolist()}
        )
        expected[name] = {"rows": given} | {
            key: value.tolist() for key, value in results(model, rows).items()
        }
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write_fixtures(Path(sys.argv[1]))
