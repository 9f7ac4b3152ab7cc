"""The step from a table's columns to features, against pandas and scikit-learn."""

import datetime
import json
import pickle
from decimal import Decimal

import leansvm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from leansvm import Encoder, _bridge, _core
from leansvm._bridge import tables
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import (
    check_transformer_get_feature_names_out,
    check_transformer_get_feature_names_out_pandas,
    parametrize_with_checks,
)


def learn(X):
    return _core.Encoder.learn(tables.read(X), True, _bridge.resources())


def coded(X, encoder=None, n_jobs=None):
    """The lean models' features, by name."""
    encoder = encoder or learn(X)
    features = encoder.transform(tables.read(X, encoder), _bridge.resources(n_jobs))
    return pd.DataFrame(features, columns=encoder.feature_names())


def sales(n=400):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "size": rng.lognormal(size=n).round(2),
            "rooms": pd.array(rng.integers(1, 6, n), dtype="Int64"),
            "new": pd.array(rng.random(n) < 0.5, dtype="boolean"),
            "town": rng.choice(["Åby", "Lyon", "NA "], n),
            "grade": pd.Categorical(rng.choice(["7", "10", "3"], n)),
            "sold": pd.Timestamp("1969-03-01") + pd.to_timedelta(rng.integers(0, 30_000, n), "h"),
            "wait": pd.to_timedelta(rng.integers(0, 1000, n), "s"),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.1)


FORMS = {
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object).assign(grade=frame.grade),
}


@pytest.mark.parametrize("n", [60, 400])
@pytest.mark.parametrize("form", FORMS)
def test_every_library_gives_the_same_features(form, n):
    frame = sales(n)
    pd.testing.assert_frame_equal(coded(FORMS[form](frame)), coded(frame))


def test_features_are_what_pandas_computes():
    frame = sales()
    found, sold = coded(frame), frame.sold.dt
    assert_array_equal(found[["size", "rooms", "new"]], frame[["size", "rooms", "new"]].astype(float))
    assert_array_equal(found.wait, frame.wait.dt.total_seconds())
    assert_allclose(found.sold_days, (frame.sold - pd.Timestamp(0)) / pd.Timedelta(days=1))
    assert_array_equal(found.sold_day_of_year, sold.day_of_year)
    assert_array_equal(found.sold_day_of_month, sold.day)
    assert_array_equal(found.sold_time_of_day, sold.hour)
    # Code 0 is for other values, and code 1 for the gaps.
    assert_array_equal(found.sold_weekday, sold.day_of_week.fillna(-1) + 2)
    assert_array_equal(found.sold_month, sold.month.fillna(0) + 1)
    assert_array_equal(found.town, frame.town.map({"Lyon": 2, "NA ": 3, "Åby": 4}).fillna(1))


def test_row_order_threads_and_batches_change_nothing():
    frame = sales(30_000)
    shuffled = frame.sample(frac=1, random_state=0)
    assert learn(frame).json() == learn(shuffled).json()
    assert Encoder().fit(frame).core.json() == Encoder().fit(shuffled).core.json()
    whole, encoder = coded(frame, n_jobs=1), learn(frame)
    assert_array_equal(coded(frame, n_jobs=3), whole)
    for row in range(20):
        one = frame.iloc[[row]]
        for form in (one.iloc[:, ::-1], one.to_numpy(), tuple(one.to_numpy().tolist())):
            assert_array_equal(coded(form, encoder), whole.iloc[[row]])


@pytest.mark.parametrize(
    "written",
    ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M+02:00", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M"]
    + ["%d %b %Y %H:%M", "%B %d, %Y %H:%M", "%Y/%m/%d %H:%M:%S.000Z"],
)
def test_dates_as_text_are_read_as_dates(written):
    frame = sales()[["sold"]] + pd.Timedelta(days=15_000)
    text = frame.assign(sold=frame.sold.dt.strftime(written))
    assert_array_equal(coded(text), coded(frame))
    # One early day of a month is read in the order that the fit showed.
    early = (frame.sold.dt.day < 13) & (frame.sold.dt.day != frame.sold.dt.month)
    assert_array_equal(coded(text[early][:1], learn(text)), coded(frame)[early][:1])


@pytest.mark.parametrize("period", ["2024-04", "Apr 2024", "2024 Apr", "2024Q2", "Q2 2024", "2024-W14"])
def test_a_period_is_its_first_day(period):
    assert np.diff(coded(pd.DataFrame({"at": [period, "2024-04-02"]})).at_days) == 1


def test_day_and_month_are_never_guessed():
    with pytest.raises(ValueError, match="when.*day or the month first"):
        learn(pd.DataFrame({"when": ["01/02/2020", "01/03/2020"]}))
    with pytest.raises(ValueError, match="13/02/2020.*02/13/2020"):
        learn(pd.DataFrame({"when": ["13/02/2020", "02/13/2020"]}))
    encoder = learn(pd.DataFrame({"when": ["2020-01-02", "2020-03-04"]}))
    with pytest.raises(ValueError, match="day or the month first"):
        coded(pd.DataFrame({"when": ["01/02/2020"]}), encoder)
    with pytest.raises(ValueError, match='numbers in column "when", where the fit had dates'):
        coded(pd.DataFrame({"when": [20200102]}), encoder)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas, pa.table])
def test_times_are_local_and_converted_to_the_zone_of_the_fit(form):
    local = pd.Series(pd.date_range("2021-03-01", periods=900, freq="5h", tz="Europe/Paris"))
    encoder = learn(form(pd.DataFrame({"at": local})))
    found = coded(form(pd.DataFrame({"at": local.dt.tz_convert("UTC")})), encoder)
    assert_array_equal(found.at_time_of_day, local.dt.hour)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table])
def test_decimals_dates_and_times_of_day(form):
    columns = {
        "price": [Decimal("1.250"), None, Decimal("0.100")],
        "day": [datetime.date(1970, 1, 3), datetime.date(1970, 1, 2), None],
        "clock": [datetime.time(0, 1), None, datetime.time(2)],
        "nothing": [None] * 3,
    }
    expected = [[1.25, 2, 60], [np.nan, 1, np.nan], [0.1, np.nan, 7200]]
    assert_array_equal(coded(form(columns))[["price", "day_days", "clock"]], expected)


def test_text_that_spells_numbers():
    amounts = [f"{k / 4}" for k in range(40)]
    frame = pd.DataFrame(
        {"plain": [*amounts, "?", " 3 "], "worded": [*amounts, "unknown", ""], "few": ["1", "2", "3+"] * 14}
    )
    found, encoder = coded(frame), learn(frame)
    assert_array_equal(found.plain, [*np.arange(40) / 4, np.nan, 3])
    assert_array_equal(found.worded, [*np.arange(40) / 4, np.nan, np.nan])
    assert_array_equal(coded(frame[:2].assign(few=[2, 1]), encoder).few, [2, 1])
    with pytest.raises(ValueError, match='"3 kg" in column "plain", row 1, where a number'):
        coded(frame[:2].assign(plain=["1", "3 kg"]), encoder)


def test_columns_that_teach_nothing_are_left_out():
    rng, n = np.random.default_rng(0), 10_000
    frame = pd.DataFrame(
        {
            "key": [f"k{i}" for i in range(n)],
            "noise": pd.Categorical(rng.integers(0, 5000, n)),
            "empty": np.nan,
            "one": 1,
            "same": "a",
            "flag": np.where(rng.random(n) < 0.5, 1, np.nan),
            "shop": [f"s{i % 1500}" if i else "once" for i in range(n)],
        }
    )
    encoder = Encoder().fit(frame)
    reasons = {"key": "identifier", "noise": "identifier", "empty": "empty", "one": "constant"}
    assert encoder.left_out_ == reasons | {"same": "constant"}
    features = encoder.transform(frame[["shop", "flag"]])
    assert features.shape == (n, 1 + 1024) and features[0, 1:].nnz == 0
    assert_array_equal(features[:, 0].toarray().ravel(), frame.flag.isna())
    assert len(json.loads(learn(frame).json())["steps"][-1]["code"]["categories"]) == 1024


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_scaled_features_are_scikit_learns(unit):
    frame = sales()[["size", "rooms", "town"]].astype({"rooms": float})
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    indicators = OneHotEncoder(sparse_output=False).fit_transform(frame[["town"]].fillna(""))
    expected = np.hstack([numbers.fit_transform(frame[["size", "rooms"]]), indicators])
    encoder = Encoder()
    assert_allclose(encoder.fit_transform(frame.assign(size=frame["size"] * unit)), expected, atol=1e-12)
    assert encoder.get_feature_names_out()[1:4].tolist() == ["rooms", "town_nan", "town_Lyon"]


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (pd.DataFrame({"a": [1, np.inf]}), ValueError, 'infinity, in column "a", row 1'),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), ValueError, "two columns"),
        (pd.DataFrame({"a": [[1], [2]] * 200}), TypeError, "list in column 'a'"),
        (pl.DataFrame({"a": [[1], [2]]}), TypeError, "list in column 'a'"),
        ([["a", 1], ["b"]], ValueError, "equal length"),
        (pd.DataFrame({"a": []}), ValueError, "0 sample"),
    ],
)
def test_a_bad_table_names_the_cause(X, error, message):
    with pytest.raises(error, match=message):
        Encoder().fit(X)


def test_a_pipeline_saves_and_its_constants_stay_fixed(tmp_path):
    frame = sales()
    model = make_pipeline(Encoder(), leansvm.SVR()).fit(frame, frame["size"].fillna(0))
    leansvm.save(model, tmp_path / "model")
    loaded = leansvm.load(tmp_path / "model")
    for copy in (loaded, pickle.loads(pickle.dumps(model)), pickle.loads(pickle.dumps(loaded))):
        assert_allclose(copy.predict(frame), model.predict(frame), atol=1e-12)
    assert_array_equal(clone(loaded[0]).fit(frame[:50]).transform(frame), model[0].transform(frame))


@parametrize_with_checks([Encoder()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_scikit_learns_checks_of_feature_names():
    check_transformer_get_feature_names_out("Encoder", Encoder())
    check_transformer_get_feature_names_out_pandas("Encoder", Encoder())


def test_scalers_after_an_encoder_are_saved_with_it(tmp_path):
    frame = sales()
    model = make_pipeline(Encoder(), StandardScaler(), MinMaxScaler(), leansvm.SVR())
    leansvm.save(model.fit(frame, frame["size"].fillna(0)), tmp_path / "model")
    assert_allclose(leansvm.load(tmp_path / "model").predict(frame), model.predict(frame), atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_scaler_is_saved_in_the_precision_of_its_rows(tmp_path, dtype):
    X = (45 + 0.01 * np.random.default_rng(0).normal(size=(200, 2))).astype(dtype)
    y = np.sin(100 * X[:, 0])
    leansvm.save(model := make_pipeline(StandardScaler(), leansvm.SVR()).fit(X, y), tmp_path / "model")
    assert_allclose(leansvm.load(tmp_path / "model").predict(X), model.predict(X), atol=1e-6)
    if dtype == np.float32:
        with pytest.raises(ValueError, match="MinMaxScaler on float32"):
            leansvm.save(make_pipeline(MinMaxScaler(), leansvm.SVR()).fit(X, y), tmp_path / "model")


def test_a_wide_arrow_table_in_chunks():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 20))).add_prefix("x")
    frame = frame.mask(frame > 1.5).assign(kind=list("ababab"))
    table = pa.Table.from_pandas(frame)
    assert_array_equal(coded(pa.concat_tables([table[:2], table[2:]])), coded(frame))
