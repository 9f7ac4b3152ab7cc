"""The C header, compiled by gcc as C99 and as C++."""

import re
import subprocess

import numpy as np
import onnx
import pandas as pd
import pytest
import scipy.sparse as sp
from conftest import data_for, make, wave
from deployed import models
from exports import STRICT, Compiled, assert_c_agrees, assert_onnx_agrees, needs_gcc
from leansvm import LPR, SVC, SVR, Encoder, IntervalRegressor, NuLPR, save, to_c, to_onnx
from leansvm.cli import main
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

pytestmark = needs_gcc
HOSTILE = [
    '"; exit(1); //',
    "*/ #include </x> /*",
    "??/",
    "\\",
    "a\nb",
    "$@~",
    "grün",
    "grun",
    "GR_N",
    "",
    "%s%n",
]


@pytest.mark.parametrize("kind", [kind for kind in models() if kind != "precomputed"])
def test_every_deployed_kind(kind):
    model, X, y = models()[kind]
    assert_c_agrees(model.fit(X, y), X, y)


@pytest.mark.parametrize("kernel", ["power_exponential", "linear", "poly", "sigmoid"])
def test_every_kernel_between_several_classes(kernel):
    X, y = data_for("SVC", classes=5)
    assert_c_agrees(make("SVC", kernel=kernel, power=0.5, coef0=0.2, gamma=0.1).fit(X, y), X, y)


@pytest.mark.parametrize("columns", [40, 3000])
def test_sparse_rows_stay_sparse(columns):
    X = sp.random_array((60, columns), density=4 / columns, format="csr", rng=0)
    y = np.ravel(X.sum(axis=1))
    model = IntervalRegressor(NuLPR(0.3, tube="kernel")).fit(X, y)
    assert "entry[]" in assert_c_agrees(model, X, y).text


def test_a_model_with_no_terms():
    X, y = wave()
    with pytest.warns(UserWarning, match="swallows"):
        model = LPR(epsilon=100).fit(X, y)
    assert_c_agrees(model, X, y)
    assert_onnx_agrees(model, X, y)


def test_it_computes_in_double_only_where_float_would_not_do():
    X, y = wave(300, 1, noise=0.01)
    assert assert_c_agrees(make_pipeline(StandardScaler(), SVR()).fit(X + 1000, y), X + 1000, y).is_single
    assert not assert_c_agrees(NuLPR(C=1e4, gamma=0.05).fit(X, y), X, y).is_single
    assert_c_agrees(NuLPR(gamma=1).fit(X + 1.7e9, y + 1e9), X + 1.7e9, y, "double")


def test_predictions_far_from_the_data_are_clipped_as_in_python():
    X = np.exp(2 * np.random.default_rng(0).normal(size=(200, 3)))
    model = IntervalRegressor(NuLPR(tube="kernel")).fit(X, y := np.log(X).sum(axis=1))
    assert_c_agrees(model, np.r_[X, 30 * X], y)
    assert_onnx_agrees(model, np.r_[X, 30 * X], y)


def test_a_row_that_python_refuses_gives_nan_or_no_class():
    model, X, y = models()["intervals"]
    rows = pd.concat([X[1:2].assign(doors=9), X[1:2].assign(size=np.inf), X[1:2]])
    found = Compiled(model.fit(X, y)).results(rows)
    assert np.isnan(np.c_[found["predict"], found["predict_interval"]]).sum(axis=1).tolist() == [3, 3, 0]
    X, y = data_for("SVC", classes=3)
    assert Compiled(SVC().fit(X, y)).results(np.array([[np.nan, 0, 0]]))["predict"].tolist() == [-1]


def test_the_calendar_is_the_encoders():
    rng = np.random.default_rng(0)
    edges = pd.to_datetime(
        ["1900-02-28", "1900-03-01", "1969-12-31", "2000-02-29", "2000-12-31", "2100-03-01"]
    )
    times = edges.append(pd.to_datetime(rng.integers(-3e9, 5e9, 400), unit="s"))
    X, y = pd.DataFrame({"when": times, "size": rng.normal(size=406)}), times.day_of_week + times.month / 3
    X.loc[10::50, "when"] = pd.NaT
    model = make_pipeline(Encoder(), SVR()).fit(X, y)
    assert_c_agrees(model, X, y, "double")
    assert_onnx_agrees(model, X, y)


def test_numbers_that_a_float_cannot_tell_apart_get_codes():
    X, y = pd.DataFrame({"key": 2**30 + np.arange(30) % 3, "kind": np.arange(30) % 2}), np.arange(30) % 3
    model = make_pipeline(OneHotEncoder(), SVR()).fit(X, y)
    assert "MODEL_KEY_1073741825" in assert_c_agrees(model, X, y).text
    assert_onnx_agrees(model, X, y)


def test_names_and_labels_stay_data():
    words = [*HOSTILE, "é" * 3000]
    rows = np.arange(4 * len(words))
    X = pd.DataFrame({name: np.array(words, object)[(rows + k) % len(words)] for k, name in enumerate(words)})
    X["features"], X["class"], X["unknown"] = (X[words[0]],) * 3
    model = make_pipeline(OneHotEncoder(), SVC(C=100)).fit(X, X[words[0]])
    compiled = assert_c_agrees(model, X, None)
    assert [compiled.string("label", k) for k in range(len(words))] == list(model.classes_)
    assert [compiled.string("column_name", j) for j in range(X.shape[1])] == list(X)
    assert re.findall(r"^#include.*", compiled.text, re.MULTILINE) == ["#include <math.h>"]


def test_two_headers_share_a_program_and_hold_only_constant_data(tmp_path):
    for name, kind in (("price", "intervals"), ("band", "text_labels")):
        model, X, y = models()[kind]
        (tmp_path / f"{name}.h").write_text(to_c(model.fit(X, y), name))
    calls = (
        "float both(const float *x) { return price_predict(x) + (float)band_predict(x) + BAND_COLOUR_RED; }"
    )
    (tmp_path / "main.c").write_text(f'#include "price.h"\n#include "band.h"\n{calls}\n')
    for source in ("price.h", "main.c"):
        command = ["gcc", "-std=c99", *STRICT, "-O2", "-fno-pic", "-x", "c", "-c", source, "-o", "main.o"]
        subprocess.run(command, check=True, cwd=tmp_path)
    symbols = subprocess.run(["nm", "main.o"], capture_output=True, text=True, cwd=tmp_path).stdout.split(
        "\n"
    )
    assert not [line for line in symbols if re.search(r" [bBdDC] |alloc", line)]


def test_what_c_cannot_hold_is_refused():
    model, K, y = models()["precomputed"]
    with pytest.raises(ValueError, match="precomputed kernel"):
        to_c(model.fit(K, y))
    for name in ("", "2x", "a b", "é", "x;"):
        with pytest.raises(ValueError, match="name must be"):
            to_c(SVR().fit(K, y), name)


def test_the_command_writes_what_python_does(tmp_path, capsys):
    model, X, y = models()["intervals"]
    save(model.fit(X, y), file := tmp_path / "model.safetensors")

    def export(output, *options):
        return main(["export", str(file), "--output", str(tmp_path / output), *options])

    assert export("price.h", "--name", "price") == 0 and (tmp_path / "price.h").read_text() == to_c(
        model, "price"
    )
    assert export("price.onnx", "--float32") == 0
    assert onnx.load(tmp_path / "price.onnx") == to_onnx(model, np.float32)
    assert export("price.c") == 1 and ".h for C or in .onnx" in capsys.readouterr().err
