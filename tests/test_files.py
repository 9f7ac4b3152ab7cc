import json
import os
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors
import safetensors.numpy
import scipy.sparse as sp
from conftest import wave
from deployed import models, results, table
from leansvm import SVC, NuLPR, load, save, to_onnx
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

FIXTURES = Path(__file__).parent / "fixtures"


def assert_same(found, expected):
    for key, values in found.items():
        (assert_allclose if values.dtype.kind == "f" else assert_array_equal)(
            values, expected[key], **({"atol": 1e-9} if values.dtype.kind == "f" else {})
        )


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize("kind", models())
def test_a_model_comes_back_whole(kind, path):
    model, X, y = models()[kind]
    save(model.fit(X, y), path, certificate=True)
    loaded = load(path)
    assert_same(results(loaded, X), results(model, X))
    assert loaded.predict(X).dtype == model.predict(X).dtype
    if hasattr(model, "support_"):
        assert type(loaded) is type(model) and loaded.get_params() == model.get_params()
        for name in (name for name in vars(model) if name.endswith("_")):
            np.testing.assert_equal(getattr(loaded, name), getattr(model, name), err_msg=name)
    save(loaded, path)
    assert_same(results(load(path), X), results(model, X))


@pytest.mark.parametrize(
    "file", sorted(FIXTURES.glob("format*/*.safetensors")), ids=lambda file: f"{file.parent.name}-{file.stem}"
)
def test_every_released_format_still_opens(file):
    expected = json.loads((file.parent / "expected.json").read_text())[file.stem]
    rows = expected["rows"]
    assert_same(
        results(load(file), pd.DataFrame(**rows) if "columns" in rows else np.array(rows["data"])), expected
    )


def test_a_model_that_rust_saved_is_an_ordinary_estimator():
    model = load(FIXTURES / "from_rust.safetensors")
    X = np.linspace(0, 6, 200)[:, None]
    expected = NuLPR(nu=0.2, gamma=0.5).fit(X, np.sin(X[:, 0]) + 0.1 * np.cos(97 * X[:, 0]))
    assert model.get_params() == expected.get_params()
    assert_allclose(model.predict_tube(X), expected.predict_tube(X), atol=1e-7)


def test_a_loaded_pipeline_matches_columns_by_name(path):
    model, X, y = models()["intervals"]
    save(model.fit(X, y), path)
    shuffled = X[["doors", "age", "colour", "size"]].assign(extra="ignored")
    assert_allclose(load(path).predict(shuffled), model.predict(X), atol=1e-9)
    assert_allclose(
        load(path).predict(X.assign(colour="new")), model.predict(X.assign(colour="new")), atol=1e-9
    )
    with pytest.raises(ValueError, match='no column "size"'):
        load(path).predict(X.drop(columns="size"))
    with pytest.raises(ValueError, match='9 in column "doors".*known category'):
        load(path).predict(X.assign(doors=9))


def test_many_categories_stay_sparse(path):
    X = np.array([[f"id{i % 700}"] for i in range(1400)], dtype=object)
    save(model := make_pipeline(OneHotEncoder(), SVC()).fit(X, np.arange(1400) % 2), path)
    assert sp.issparse(load(path)[0].transform(X))
    assert_allclose(load(path).decision_function(X), model.decision_function(X), atol=1e-12)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (NuLPR(kernel=lambda A, B: A @ B.T), "kernel is a Python callable"),
        (NuLPR(basis=np.sin), "basis is a Python callable"),
        (NuLPR(tube=np.abs), "tube is a Python callable"),
        (make_pipeline(PCA(), NuLPR()), "step PCA cannot"),
        (make_pipeline(MinMaxScaler(clip=True), NuLPR()), "MinMaxScaler with clip"),
        (Ridge(), "Ridge cannot"),
    ],
)
def test_what_a_file_cannot_hold_is_refused_by_name(model, message, path):
    path.write_bytes(b"old")
    for write in (lambda model: save(model, path), to_onnx):
        with pytest.raises(ValueError, match=message):
            write(model.fit(*wave()))
    assert path.read_bytes() == b"old"


def test_an_unfitted_model_is_refused(path):
    with pytest.raises(NotFittedError):
        save(NuLPR(), path)


def test_a_file_that_is_cut_short_says_so(path):
    save(NuLPR().fit(*wave()), path)
    whole = path.read_bytes()
    for length in (0, 7, 100, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cut short"):
            load(path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda header, arrays: header.update(version=99, report="changed"), "newer format 99"),
        (lambda header, arrays: header.update(features=7), "inconsistent.*support_vectors"),
        (lambda header, arrays: header.pop("gamma"), "header is damaged"),
        (lambda header, arrays: header.update(notes=[1]), "notes are damaged"),
        (lambda header, arrays: header["encoder"]["steps"].pop(), "encoder"),
        (
            lambda header, arrays: arrays.update(dual_coef=arrays["dual_coef"][:, 1:].copy()),
            "inconsistent.*dual_coef",
        ),
        (lambda header, arrays: arrays.update(n_support=arrays["n_support"] + 1), "inconsistent.*n_support"),
        (
            lambda header, arrays: arrays.update(intercept=arrays["intercept"] * np.nan),
            "inconsistent.*intercept",
        ),
        (lambda header, arrays: arrays.pop("support"), "no array support"),
    ],
)
def test_a_damaged_file_says_what_is_wrong(damage, message, path):
    source = FIXTURES / "format1" / "text_labels.safetensors"
    with safetensors.safe_open(source, "np") as file:
        header, arrays = json.loads(file.metadata()["leansvm"]), safetensors.numpy.load_file(source)
    damage(header, arrays)
    safetensors.numpy.save_file(arrays, path, {"leansvm": json.dumps(header)})
    with pytest.raises(ValueError, match=message):
        load(path)


def test_a_failed_write_leaves_the_old_file_whole(path):
    resource = pytest.importorskip("resource")
    save(NuLPR().fit(*wave()), path)
    old, large, limits = (
        path.read_bytes(),
        NuLPR().fit(*wave(3000)),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(old), limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            save(large, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == old and os.listdir(path.parent) == [path.name]


def test_saving_keeps_links_and_permissions(path):
    path.touch(0o640)
    (link := path.with_name("link")).symlink_to(path)
    X, y = table()
    save(NuLPR().fit(X[["size"]], y), link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o640 and load(path).n_features_in_ == 1


def test_decimals_and_none_are_read_as_the_pipeline_reads_them(path):
    kinds = pd.Series(["a", "b", None, "a"] * 5, dtype=object)
    X, y = pd.DataFrame({"amount": [Decimal(k) / 4 for k in range(20)], "kind": kinds}), np.arange(20) % 4
    indicators = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    steps = make_column_transformer((SimpleImputer(), ["amount"]), (indicators, ["kind"]))
    save(model := make_pipeline(steps, NuLPR()).fit(X, y), path)
    assert_allclose(load(path).predict(X), model.predict(X), atol=1e-9)
