"""What the lean models take: raw tables, odd and bad input, limits and files."""

import _thread
import pickle
import threading

import leansvm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from conftest import wave
from leansvm import LeanClassifier, LeanRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning


def sales(rows, seed):
    rng = np.random.default_rng(seed)
    dates = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D")
    frame = pd.DataFrame(
        {
            "receipt": [f"r{seed}-{k}" for k in range(rows)],
            "date": dates,
            "shop": rng.choice(["north", "south", "east", None], rows),
            "price": np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(2, 1, rows)),
            "offer": rng.random(rows) < 0.3,
            "clerk": rng.integers(0, rows // 4, rows).astype(str).astype(object) + "x",
        }
    )
    shop = frame["shop"].map({"north": 1, "south": -1, "east": 2}).fillna(0)
    mean = 2 * (dates.day_of_week >= 5) + shop * (1 + frame["offer"]) - np.log(frame["price"]).fillna(5)
    return frame, mean.to_numpy(float) + 0.3 * rng.normal(size=rows)


@pytest.fixture(scope="module")
def shops():
    return LeanRegressor(32, quantiles=[0.2, 0.8]).fit(*sales(2000, 0))


def test_a_raw_table_is_fitted_to_its_noise(shops):
    frame, y = sales(1000, 1)
    assert np.std(shops.predict(frame) - y) < 0.36
    importances = dict(zip(shops.feature_names_in_, shops.feature_importances_, strict=True))
    assert shops.left_out_ == {"receipt": "identifier"} and importances["receipt"] == 0
    assert importances["clerk"] < 0.01 < min(importances[name] for name in ("date", "shop", "price", "offer"))


def test_columns_are_matched_by_name_in_any_library(shops):
    frame, _ = sales(50, 1)
    expected, shuffled = shops.predict(frame), frame[frame.columns[::-1]].drop(columns="receipt")
    for table in (shuffled, pa.table(shuffled), pl.from_pandas(shuffled)):
        assert_array_equal(shops.predict(table), expected)
    assert_array_equal(shops.predict(frame[7:8]), expected[7:8])
    with pytest.raises(ValueError, match='no column "price"'):
        shops.predict(frame.drop(columns="price"))


def test_a_new_category_predicts_among_the_known_ones(shops):
    row = sales(50, 1)[0][:1]
    known = [shops.predict(row.assign(shop=shop))[0] for shop in ("north", "south", "east")]
    assert min(known) < shops.predict(row.assign(shop="west"))[0] < max(known)


def test_files_and_pickles_keep_the_whole_model(shops, tmp_path):
    frame, _ = sales(50, 1)
    leansvm.save(shops, path := tmp_path / "shops.safetensors")
    assert path.stat().st_size < 16_000
    for copy in (leansvm.load(path), pickle.loads(pickle.dumps(shops))):
        assert_array_equal(copy.predict_quantiles(frame), shops.predict_quantiles(frame))
        assert_array_equal(copy.predict_tube(frame), shops.predict_tube(frame))
        assert_array_equal(copy.feature_importances_, shops.feature_importances_)
        assert (copy.get_params(), copy.loss_, copy.left_out_) == (
            shops.get_params(),
            shops.loss_,
            shops.left_out_,
        )


@pytest.mark.parametrize("labels", [["a", "b"], [False, True], [-7, 40], [0.0, 2.0]])
def test_any_labels_come_back_from_a_file(labels, tmp_path):
    X, y = wave(100)
    y = np.array(labels)[(y > 0).astype(int)]
    leansvm.save(LeanClassifier(4, {labels[0]: 2}).fit(X, y), path := tmp_path / "model.safetensors")
    loaded = leansvm.load(path)
    assert loaded.predict(X).dtype == y.dtype and loaded.score(X, y) > 0.8


@pytest.mark.parametrize("seed", range(40))
def test_odd_data_give_a_finite_solved_model(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.choice([1, 2, 3, 7, 9, 30]), rng.integers(1, 5)
    kinds = [
        lambda: rng.normal(size=rows) * 10.0 ** rng.choice([-200, -8, 0, 90]),
        lambda: np.full(rows, rng.choice([0, 3.5])),
        lambda: rng.integers(0, 2, rows),
        lambda: np.exp(8 * rng.normal(size=rows)),
        lambda: 1e9 + 1e-6 * rng.integers(0, 3, rows),
    ]
    X = np.column_stack([kinds[rng.integers(5)]() for _ in range(columns)]).astype(float)
    X[rng.random(X.shape) < rng.choice([0, 0.3, 1])] = np.nan
    y, weights = kinds[rng.integers(5)]().astype(float), 10.0 ** rng.uniform(-6 * (seed % 2), 0, rows)
    given, new = sp.csr_array(X) if seed % 3 == 0 else X, np.vstack([X, 1e6 * rng.normal(size=(5, columns))])
    model = LeanRegressor(quantiles=[0.3] if seed % 4 == 0 else None).fit(given, y, weights)
    assert np.isfinite(model.predict_tube(new)).all() and model.status_ == "optimal"
    if np.ptp(y) == 0:
        assert_allclose(model.predict(new), y[0])
    if rows > 1:
        chances = LeanClassifier().fit(given, np.arange(rows) % 3, weights).predict_proba(new)
        assert_allclose(chances.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"max_terms": -1}, "max_terms"),
        ({"max_terms": "small"}, "max_terms"),
        ({"nu": 0}, "nu"),
        ({"loss": "huber"}, "loss"),
        ({"quantiles": [0.9, 0.1]}, "quantiles"),
        ({"quantiles": [0.5, 1]}, "quantiles"),
        ({"tol": np.nan}, "tol"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_a_bad_parameter_is_named(params, message):
    with pytest.raises(ValueError, match=message):
        LeanRegressor(**params).fit(*wave(20))


def test_bad_data_are_named():
    X, y = wave(20)
    spoilt = np.where(np.arange(20) == 4, np.inf, 1)
    for arguments, message in (
        ((X * spoilt[:, None], y), "X contains infinity, in row 4"),
        ((X, y * spoilt), "y contains infinity"),
        ((X, y[:-1]), "y has 19 rows"),
        ((X, y, -np.ones(20)), "sample_weight"),
    ):
        with pytest.raises(ValueError, match=message):
            LeanRegressor().fit(*arguments)
    with pytest.raises(ValueError, match="X contains infinity"):
        LeanRegressor(0).fit(X, y).predict(X * spoilt[:, None])
    with pytest.raises(ValueError, match="at most 1,000 classes"):
        LeanClassifier().fit(np.zeros((47_000, 1)), np.arange(47_000))
    with pytest.raises(MemoryError, match="memory_limit"):
        LeanRegressor(memory_limit=1).fit(*wave(50_000, 5))


def test_a_time_limit_leaves_a_useful_model_and_says_so():
    X, y = wave(100_000, 5)
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        model = LeanRegressor(512, time_limit=2).fit(X, y)
    assert model.status_ == "time_limit" and model.score(X, y) > 0.1


def test_ctrl_c_stops_the_learning_and_leaves_no_half_fitted_model():
    model, data = LeanRegressor(1024), wave(200_000, 5)
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(*data)
    assert not hasattr(model, "n_features_in_")


def test_progress_shows_the_time_left(capsys):
    model = LeanRegressor(8, verbose=2).fit(*wave(300))
    left = [line["gap"] for line in model.history_ if line["stage"] == "learning"]
    assert "s left" in capsys.readouterr().out and left[0] > 0.5 and left[-1] == 0


def test_a_sparse_column_far_from_zero_keeps_its_digits():
    rng = np.random.default_rng(0)
    seconds, flags = rng.uniform(0, 60, 200), rng.random((200, 30)) < 0.1
    X, y = sp.csr_array(np.column_stack([1.7e9 + seconds, flags])), seconds + flags @ rng.normal(size=30)
    assert_allclose(LeanRegressor().fit(X[:150], y[:150]).predict(X[150:]), y[150:], atol=0.01)
