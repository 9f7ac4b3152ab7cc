"""The exports of the lean models, and of probabilities."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from conftest import data_for, wave
from deployed import table
from exports import assert_c_agrees, assert_onnx_agrees, needs_gcc
from leansvm import SVC, IntervalRegressor, LeanClassifier, LeanRegressor, NuSVC, load, save, to_c
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from test_format import read, rewrite

pytestmark = needs_gcc


def dated_table():
    X, y = table(200)
    sold = pd.date_range("2023-12-01", periods=200)
    return X.assign(sold=sold, key=[f"id{i}" for i in range(200)]), y + (sold.day_of_week > 4)


def cases():
    """name → (unfitted model, X, y)"""
    (X, y), (frame, prices), small = wave(200, 3), dated_table(), {"max_terms": 8, "n_jobs": 1}
    quantiles = LeanRegressor(quantiles=[0.05, 0.5, 0.95], **small)
    return {
        "value": (LeanRegressor(**small), X, y),
        "columns": (LeanRegressor(**small), X, np.c_[y, y + X[:, 1]]),
        "trend": (LeanRegressor(**small), X + 1000, X @ [1, 2, 3]),
        "constant": (LeanRegressor(**small), 0 * X, y),
        "sparse": (LeanRegressor(**small), sp.csr_array(X * (X > 0)), y),
        "scaled": (make_pipeline(StandardScaler(), LeanRegressor(**small)), np.where(X > 1.5, np.nan, X), y),
        "table": (IntervalRegressor(quantiles), frame, prices),
        "two_classes": (LeanClassifier(**small), X, y > 0),
        "text_classes": (
            LeanClassifier(**small),
            frame,
            np.array(["a", "b", "c"])[np.digitize(prices, [1, 2])],
        ),
    }


@pytest.mark.parametrize("kind", cases())
def test_a_lean_model_in_c_and_onnx(kind, tmp_path):
    model, X, y = cases()[kind]
    save(model.fit(X, y), tmp_path / "model")
    assert to_c(load(tmp_path / "model")) == to_c(model)
    if isinstance(X, np.ndarray):
        X = np.r_[X, X + 3 * X.std(axis=0), np.where(np.eye(3), np.nan, X[:3])]
    elif hasattr(X, "columns"):
        X = pd.concat([X, X[:5].assign(colour="new", size=np.nan, sold=pd.NaT)])
    assert_c_agrees(model, X, y)
    assert_onnx_agrees(model, X, y)


@pytest.mark.parametrize(("kind", "classes"), [(SVC, 2), (SVC, 4), (NuSVC, 3)])
def test_the_probabilities_of_pairs_of_classes(kind, classes):
    X, y = data_for("SVC", 120, classes=classes)
    model = kind(probability=True).fit(X, y)
    assert "model_predict_proba" in assert_c_agrees(model, np.r_[X, 3 * X], y).text
    assert_onnx_agrees(model, np.r_[X, 3 * X], y)


def test_32_terms_on_5_features_take_under_4_kb(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (3000, 5))
    y = np.sin(3 * X[:, 0] * X[:, 1] + 2 * X[:, 2]) * np.cos(3 * X[:, 3] * X[:, 4]) + 0.05 * rng.normal(
        size=3000
    )
    model = LeanRegressor(max_terms=32, n_jobs=1).fit(X, y)
    source = f"{to_c(model)}\nfloat predict(const float *x) {{ return model_predict(x); }}\n"
    subprocess.run(
        ["gcc", "-Os", "-fno-asynchronous-unwind-tables", "-x", "c", "-c", "-", "-o", tmp_path / "model.o"],
        input=source.encode(),
        check=True,
    )
    sizes = subprocess.run(["size", tmp_path / "model.o"], capture_output=True, text=True, check=True).stdout
    assert model.n_terms_ >= 30 and int(sizes.splitlines()[1].split()[3]) < 4096


def test_the_tutorials_program_prints_what_the_command_does(tmp_path):
    page = (Path(__file__).parent.parent / "docs" / "tutorial.md").read_text(encoding="utf-8")
    printed = []
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        if language == "c":
            (tmp_path / "main.c").write_text(code)
            continue
        shell = ["sh", "-ec", f'leansvm() {{ "{sys.executable}" -m leansvm "$@"; }}\n{code}']
        command = shell if language == "sh" else [sys.executable, "-c", code]
        printed.append(
            subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
        )
    in_c, by_command = (np.array(text.split()[-1].split(","), float) for text in printed[-2:])
    assert in_c == pytest.approx(by_command, abs=1e-3) and in_c[0] == pytest.approx(9.6, abs=0.5)


@pytest.mark.parametrize(("kind", "stored"), [(np.float16, "unsigned short"), (np.float32, "float")])
def test_a_kernel_takes_two_bytes_a_number_if_they_hold_it_exactly(kind, stored, tmp_path):
    X, y = wave(200, 3)
    save(LeanRegressor(max_terms=8, n_jobs=1).fit(X, y), path := tmp_path / "model")
    header, arrays = read(path)
    for name in (name for name in arrays if name.endswith(("metric", "centres", "sharpness", "values"))):
        arrays[name] = (arrays[name].astype(np.float32) * 1.0001).astype(kind).astype(np.float32)
        arrays[name].flat[:1] = kind(3e-5)  # A subnormal half.
    rewrite(path, header, arrays)
    assert f"typedef {stored} model_stored;" in assert_c_agrees(load(path), X, y).text
