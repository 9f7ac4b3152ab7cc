"""Fits on Dask collections, against the same fits in memory."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from leansvm import SVC, SVR, Encoder, IntervalRegressor, LeanClassifier, LeanRegressor, NuLPR, NuLPRCV, _core
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

#: More than a kernel is learned from, so that the finish runs on the partitions.
ROWS = 230_000


def friedman(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 3))
    return X, np.sin(3 * X[:, 0] * X[:, 1]) + X[:, 2] + 0.2 * rng.normal(size=rows)


def frame(pieces):
    return dd.from_map(pd.DataFrame.copy, pieces, meta=pieces[0].iloc[:0], enforce_metadata=False)


@pytest.fixture
def small_samples(monkeypatch):
    """Partitioned fits learn from 5,000 rows, as they do when rows are very wide."""
    ranks = _core.sample_ranks
    monkeypatch.setattr(_core, "sample_ranks", lambda classes, _, seed: ranks(classes, 10**6, seed))


@pytest.fixture(scope="module")
def sorted_rows():
    X, y = friedman(ROWS)
    order = np.argsort(y)
    return X[order], y[order]


@pytest.fixture(scope="module")
def in_memory(sorted_rows, tmp_path_factory):
    """A fit to memory-mapped arrays."""
    paths = [tmp_path_factory.mktemp("mapped") / f"{name}.npy" for name in "Xy"]
    for path, values in zip(paths, sorted_rows, strict=True):
        np.save(path, values)
    model = LeanRegressor(4, quantiles=[0.1], loss="tube", n_jobs=1)
    return model.fit(*(np.load(path, mmap_mode="r") for path in paths))


def test_empty_uneven_and_sorted_partitions_give_the_objective_of_a_fit_in_memory(sorted_rows, in_memory):
    (X, y), cuts = sorted_rows, (0, 3, 100_000, 0, *[5000] * 20, 29_997, 0)
    model = clone(in_memory).fit(da.from_array(X, (cuts, 2)), da.from_array(y, 70_001))
    assert model.status_ == "optimal"
    assert model.duality_gap_ <= 1e-6
    assert model.objective_ == pytest.approx(in_memory.objective_, rel=1e-6)
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(model)).predict(X[::100]), in_memory.predict(X[::100]), atol=1e-4
    )
    lower, upper = model.predict_tube(X).T
    assert np.mean((y < lower) | (y > upper)) == pytest.approx(0.5, abs=1e-4)


def test_a_table_keeps_its_rare_class_and_a_category_of_one_partition(small_samples):
    X, y = friedman(20_000)
    table = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] < 0.1, np.nan, X[:, 1]), "shop": "old"})
    table["label"] = np.where(y > 1, "high", "low")
    table["weight"] = np.where(X[:, 2] < 0.05, 0, 1 + X[:, 2] // 0.5)
    table.loc[9000:9059, ["shop", "label"]] = "new", "rare"
    pieces = [table[rows].astype({"shop": "category"}) for rows in (slice(0), slice(9000), slice(9000, None))]
    lazy, columns = frame(pieces), ["a", "b", "shop"]
    model = LeanClassifier(4, {"low": 2}).fit(lazy[columns], lazy["label"], lazy["weight"])
    recut = lazy.repartition(npartitions=1)
    expected = clone(model).fit(recut[columns], table["label"], table["weight"])
    assert model.status_ == "optimal"
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-6)
    assert list(model.feature_names_in_) == columns
    predicted = lazy.assign(found=model.predict(lazy[columns])).compute()
    np.testing.assert_array_equal(predicted["found"] == "rare", table["label"] == "rare")
    weights = table["weight"] * np.where(table["label"] == "low", 2, 1)
    shares = [np.average(table["label"] == label, weights=weights) for label in model.classes_]
    chances = model.predict_proba(table[columns])
    np.testing.assert_allclose(np.average(chances, axis=0, weights=weights), shares, atol=3e-3)
    assert model.score(lazy[columns], lazy["label"]) == model.score(table[columns], table["label"])


def test_predictions_are_lazy_and_outlive_a_refit():
    X, y = friedman(400)
    y, table = np.column_stack([y, -y]), pd.DataFrame(X, columns=list("abc"))
    for whole, lazy in (
        (X, da.from_array(X, ((150, 0, 250), 2))),
        (table, frame([table[:0], table[:9], table[9:]])),
    ):
        regressor = LeanRegressor(4, quantiles=None).fit(lazy, y)
        classifier = LeanClassifier(4).fit(lazy, y[:, 0] > 1)
        assert regressor.objective_ == clone(regressor).fit(whole, y).objective_
        methods = [regressor.predict, regressor.predict_tube, classifier.predict, classifier.predict_proba]
        methods += [classifier.predict_log_proba, classifier.decision_function]
        found, expected = [method(lazy) for method in methods], [method(whole) for method in methods]
        regressor.fit(whole, 2 * y)
        assert all(map(dask.is_dask_collection, found))
        for values, truth in zip([each.compute() for each in found], expected, strict=True):
            assert values.dtype == truth.dtype
            np.testing.assert_allclose(np.asarray(values, float), truth, atol=1e-5)


def test_intervals_cover_new_rows(sorted_rows, small_samples):
    X, y = (da.from_array(values[::10], 6000) for values in sorted_rows)
    model = IntervalRegressor(LeanRegressor(4), 0.8).fit(X, y)
    frozen = IntervalRegressor(FrozenEstimator(model.estimator_), 0.5).fit(
        *map(da.from_array, friedman(3000, 2))
    )
    X_new, y_new = friedman(20_000, seed=1)
    assert model.n_calibration_ == 2000
    for intervals in model, frozen:
        lower, upper = intervals.predict_interval(da.from_array(X_new, 7000)).compute().T
        assert np.mean((lower <= y_new) & (y_new <= upper)) == pytest.approx(intervals.coverage, abs=0.035)


def test_bad_input_names_its_partition(sorted_rows):
    X, y = (values.copy() for values in sorted_rows)
    lazy, model = lambda values: da.from_array(values, (50_000, 3)[: values.ndim]), LeanRegressor(4)
    y[100_007] = np.nan
    with pytest.raises(ValueError, match="in partition 2: y contains NaN at row 7"):
        model.fit(lazy(X), lazy(y))
    with pytest.raises(ValueError, match="in partition 2: y contains NaN or a missing label at row 7"):
        LeanClassifier().fit(lazy(X), lazy(y.round()))
    with pytest.raises(ValueError, match="in partition 2: sample_weight must be finite and 0 or more"):
        model.fit(lazy(X), lazy(X[:, 0]), lazy(1 + 0 * y))
    with pytest.raises(ValueError, match=f"y has 10 rows, but X has {ROWS}"):
        model.fit(lazy(X), y[:10])
    with pytest.raises(ValueError, match="X has 0 rows"):
        model.fit(lazy(X)[:0], y[:0])
    assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize(
    "model", [NuLPR(), SVR(), SVC(), NuLPRCV([1.0], [1.0], 2), IntervalRegressor(SVR())], ids=repr
)
def test_exact_models_take_collections_whole_and_keep_their_names(model):
    X, y = friedman(120)
    table = pd.DataFrame(X, columns=list("abc")).assign(y=y > 1 if isinstance(model, SVC) else y)
    lazy = dd.from_pandas(table, 3)
    found, expected = (clone(model).fit(rows[list("abc")], rows["y"].values) for rows in (lazy, table))
    assert list(found.feature_names_in_) == list("abc")
    np.testing.assert_array_equal(found.predict(lazy[list("abc")]), expected.predict(table[list("abc")]))
    assert found.score(lazy[list("abc")], lazy["y"]) == expected.score(table[list("abc")], table["y"])
    np.testing.assert_array_equal(Encoder().fit_transform(lazy), Encoder().fit_transform(table))


def test_arrays_and_dataframes_keep_their_places():
    X, y = friedman(60)
    table = pd.DataFrame(X, columns=list("abc"))
    lazy = dd.from_pandas(table, 2)
    assert (
        SVR().fit(lazy, da.from_array(y), lazy["a"]).objective_ == SVR().fit(table, y, table["a"]).objective_
    )
