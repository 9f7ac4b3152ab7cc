"""Model format 2: its size, its checks, and files that say the same as the model that was saved."""

import errno
import json
import os
import pickle
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors
import safetensors.numpy
import scipy.sparse as sp
from conftest import data_for, make, output, wave
from deployed import models, table
from leansvm import SVC, SVR, IntervalRegressor, NuLPR, _core, load, save, to_c, to_onnx
from leansvm.cli import main
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

FORMAT_1 = Path(__file__).parent / "fixtures" / "format1"
TERMS = "predictor.terms.kernel."


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def reloaded(model, path):
    save(model, path)
    return load(path)


def read(path):
    with safetensors.safe_open(path, "np") as file:
        return json.loads(file.metadata()["leansvm"]), safetensors.numpy.load_file(path)


def rewrite(path, header, arrays):
    """Writes a file with the checksum that the manual describes."""
    text, arrays = json.dumps(header), {name: array for name, array in arrays.items() if name != "checksum"}
    checksum = zlib.crc32(text.encode())
    for name, array in sorted(arrays.items()):
        layout = f"{name}{array.dtype.kind.upper()}{8 * array.itemsize}{list(array.shape)}"
        checksum = zlib.crc32(layout.encode() + array.tobytes(), checksum)
    safetensors.numpy.save_file(
        arrays | {"checksum": np.array([checksum], np.uint32)}, path, {"leansvm": text}
    )


def test_a_file_is_in_proportion_to_the_model(path):
    X, y = wave(20_000, 2)
    model = NuLPR(max_terms=12, n_jobs=1).fit(X, y)
    loaded = reloaded(model, path)
    assert model.n_terms_ == loaded.n_terms_ == 12 and path.stat().st_size < 3000
    assert loaded.duality_gap_ == model.duality_gap_ and loaded.history_[-1] == model.history_[-1]
    with pytest.raises(AttributeError, match="certificate=True"):
        _ = loaded.multipliers_
    save(model, path, certificate=True)
    assert_array_equal(load(path).multipliers_, model.multipliers_)


def test_a_wide_scaler_keeps_its_numbers_in_arrays(path):
    X, y = sp.random_array((20, 20_000), density=0.05, format="csr", rng=0), np.arange(20.0)
    model = make_pipeline(MaxAbsScaler(), SVR()).fit(X, y)
    assert_allclose(reloaded(model, path).predict(X), model.predict(X), atol=1e-12)
    header = read(path)[0]
    del header["predictor"]["encoder"]["columns"]
    assert len(json.dumps(header)) < 2000


def test_a_format_1_file_keeps_its_multipliers_through_the_new_format(path):
    multipliers = read(FORMAT_1 / "NuLPR.safetensors")[1]["multipliers"]
    save(load(FORMAT_1 / "NuLPR.safetensors"), path, certificate=True)
    assert multipliers.any() and read(path)[0]["version"] == 2
    assert_array_equal(load(path).multipliers_, multipliers)


def test_every_flipped_bit_is_noticed(path):
    model, X, y = models()["inner_intervals"]
    save(model.fit(X[:12], y[:12]), path)
    whole = path.read_bytes()
    for place, bit in enumerate(np.random.default_rng(0).integers(8, size=len(whole))):
        with pytest.raises(ValueError, match="cannot read the model"):
            _core.Model.from_bytes(
                whole[:place] + bytes([whole[place] ^ (1 << int(bit))]) + whole[place + 1 :]
            )


def values(header):
    return header["predictor"]["output"]["values"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda header, _: header.update(extra=1), "unknown field extra"),
        (
            lambda header, _: header["estimator"]["NuLPR"].update(extra=1),
            "unknown field estimator.NuLPR.extra",
        ),
        (
            lambda header, _: values(header)["responses"][0].update(extra=1),
            "unknown field.*responses.0.extra",
        ),
        (lambda _, arrays: arrays.update(extra=np.ones(1)), "unknown array extra"),
        (lambda header, _: values(header)["calibration"].update(scale=-1.0), "scale must be"),
        (lambda header, _: values(header)["calibration"].update(shape="quantiles"), "no quantiles"),
        (lambda header, _: values(header)["responses"][0].update(clip=[1.0, 0.0]), "inconsistent.*clip"),
        (
            lambda header, _: values(header)["responses"][0]["tube"].update(constant=-1.0),
            "inconsistent.*tube",
        ),
        (lambda header, _: values(header).update(quantiles=[0.5]), "inconsistent.*output"),
        (lambda header, _: header["report"].update(rows=1), "inconsistent.*support"),
        (
            lambda header, _: header["predictor"]["encoder"]["steps"]["runs"][0].__setitem__(0, 2**60),
            "too few",
        ),
        (lambda _, arrays: arrays.pop(TERMS + "dual_coef"), "header is damaged"),
        (lambda _, arrays: arrays.update({TERMS + "intercept": np.ones(1, np.float32)}), "wrong type"),
        (lambda _, arrays: arrays.update({TERMS + "basis_coef": np.ones(1)}), "inconsistent.*basis_coef"),
    ],
)
def test_a_well_formed_file_with_wrong_contents_is_refused(damage, message, path):
    save(load(FORMAT_1 / "intervals.safetensors"), path)
    header, arrays = read(path)
    rewrite(path, header, arrays)
    load(path)
    damage(header, arrays)
    rewrite(path, header, arrays)
    with pytest.raises(ValueError, match=message):
        load(path)


def test_only_a_regular_file_is_replaced(path):
    model = SVR().fit(*wave())
    with pytest.raises(FileNotFoundError) as missing:
        load(path)
    assert (missing.value.errno, missing.value.filename) == (errno.ENOENT, str(path))
    with pytest.raises(IsADirectoryError):
        save(model, path.parent)
    (link := path.with_name("dangling")).symlink_to(path.name)
    save(model, link)
    assert link.is_symlink() and load(path).n_terms_ == model.n_terms_
    if hasattr(os, "mkfifo"):
        os.mkfifo(pipe := path.with_name("pipe"))
        with pytest.raises(OSError, match="not a regular file.*pipe"):
            save(model, pipe)
        assert pipe.is_fifo()


def test_fitted_arrays_are_read_only(name, path):
    X, y = data_for(name)
    fitted = make(name).fit(X, y)
    expected = output(fitted, X)
    for model in (fitted, pickle.loads(pickle.dumps(fitted)), reloaded(fitted, path)):
        with pytest.raises(ValueError, match="read-only"):
            model.intercept_ += 5
        with pytest.raises(ValueError, match="read-only"):
            model.support_vectors_[0] = 0
        with pytest.raises(AttributeError, match="read-only"):
            model.dual_coef_ = 2 * model.dual_coef_
        assert_array_equal(output(model, X), expected)
        assert model.n_terms_ == len(model.support_)


def test_the_weights_of_many_classes_take_memory_in_proportion():
    X, y = wave(300, 3)[0], np.arange(300) % 100
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(X, y)
    tracemalloc.start()
    weights, peak = model.coef_, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * weights.nbytes
    assert_allclose(X[:5] @ weights.T + model.intercept_, model.decision_function(X[:5]), atol=1e-9)


def test_the_commands_notes_survive_a_load_and_a_save(path, capsys):
    X, y = wave(40, 3)
    lines = (
        f"{target} " + " ".join(f"{j}:{x}" for j, x in enumerate(row))
        for row, target in zip(X, y, strict=True)
    )
    (data := path.with_name("data.libsvm")).write_text("\n".join(lines))
    (new := path.with_name("new.libsvm")).write_text("0 1:0.5 2:-1\n")
    assert main(["fit", str(data), "--output", str(path), "--model", "exact", "--quiet"]) == 0
    printed = []
    for _ in range(2):
        capsys.readouterr()
        assert main(["predict", str(path), str(new)]) == 0
        printed.append(capsys.readouterr().out)
        save(load(path), path)
    assert printed[0] == printed[1]


class Doubled(SVR):
    def predict(self, X):
        return 2 * super().predict(X)


class Shifted(Pipeline):
    def predict(self, X):
        return super().predict(X) + 1


class Renamed(SVR):
    pass


def test_a_subclass_that_predicts_otherwise_is_refused_by_name(path):
    X, y = wave()
    shifted = Shifted([("scale", StandardScaler()), ("model", SVR())])
    for model, name in (
        (Doubled(), "Doubled"),
        (shifted, "Shifted"),
        (IntervalRegressor(shifted), "Shifted"),
    ):
        for write in (lambda model: save(model, path), to_c, to_onnx):
            with pytest.raises(ValueError, match=f"{name} cannot be saved or exported: it overrides predict"):
                write(model.fit(X, y))
    assert_array_equal(reloaded(model := Renamed().fit(X, y), path).predict(X), model.predict(X))


def test_an_interval_stands_about_the_prediction_of_a_pipelines_subclass():
    X, y = wave()
    model = IntervalRegressor(Shifted([("model", SVR())])).fit(X, y)
    assert_allclose(model.predict_interval(X).mean(axis=1), model.predict(X), atol=1e-9)


def test_intervals_around_frozen_pipelines_are_saved_as_they_are(path):
    X, y = wave(200)
    inner = make_pipeline(StandardScaler(), NuLPR(0.2, tube="kernel")).fit(X[:100], y[:100])
    frozen = FrozenEstimator(inner)
    for estimator in (frozen, FrozenEstimator(frozen), make_pipeline("passthrough", frozen)):
        model = IntervalRegressor(estimator).fit(X[100:], y[100:])
        assert_allclose(reloaded(model, path).predict_interval(X), model.predict_interval(X), atol=1e-9)


def test_an_imputer_fills_nan_and_not_none_in_the_file_too(path):
    X = pd.DataFrame({"kind": pd.Series(["a", "b", None, "a", np.nan] * 6, dtype=object)})
    model = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(), SVR())
    for rows in (X, X.to_numpy()):
        expected = model.fit(rows, np.arange(30) % 5).predict(rows)
        assert_allclose(reloaded(model, path).predict(rows), expected, atol=1e-9)


@pytest.mark.parametrize(
    "columns",
    [
        ["age", "size"],
        [2, -3],
        slice("size", "age"),
        slice(1, None),
        [True, False, True],
        make_column_selector("e$"),
    ],
)
def test_each_way_to_choose_columns_is_saved(columns, path):
    X, y = table()
    X = X[["size", "age", "doors"]].fillna(0)
    model = make_pipeline(
        ColumnTransformer([("some", StandardScaler(), columns)], remainder="passthrough"), SVR()
    )
    assert_allclose(reloaded(model.fit(X, y), path).predict(X), model.predict(X), atol=1e-9)
