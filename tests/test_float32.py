"""When float32 rows are predicted in float32, and what that may change."""

import pickle

import leansvm
import numpy as np
import pytest
from conftest import CLASSIFIERS, LINEAR, data_for, make, output
from numpy.testing import assert_allclose, assert_array_equal

QUICK = [*CLASSIFIERS, "SVR", "NuSVR"]


def fitted(name, features=4, classes=2, dtype=np.float32, **params):
    X, y = data_for(name, 600, features, classes)
    X = X.astype(np.float32)
    return make(name, decision_function_shape="ovo", **params).fit(X.astype(dtype), y), X


@pytest.mark.parametrize("name", QUICK)
@pytest.mark.parametrize(("features", "classes"), [(4, 2), (30, 3), (20, 30)])
def test_rounding_stays_far_within_tol_and_does_not_depend_on_the_batch(name, features, classes):
    model, X = fitted(name, features, classes)
    single = output(model, X)
    assert 0 < abs(single - output(model, X.astype(float))).max() < model.tol / 10
    for rows in (1, 3, 70):
        assert_array_equal(output(model, X[5 : 5 + rows]), single[5 : 5 + rows])


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("SVR", {"dtype": np.float64}),
        ("SVR", {"tol": 1e-6}),
        ("SVR", {"C": 1000}),
        ("SVC", {"kernel": "poly"}),
        ("OneClassSVM", {}),
        *((name, {}) for name in LINEAR),
    ],
)
def test_other_models_predict_in_float64(name, params):
    model, X = fitted(name, **params)
    assert_array_equal(output(model, X), output(model, X.astype(float)))


@pytest.mark.parametrize("name", ["SVR", "NearestPointSVC"])
@pytest.mark.parametrize("size", [1e3, 1e14, 1e20, 3e38])
def test_a_huge_row_gets_the_intercept_and_leaves_its_neighbours_alone(name, size):
    model, X = fitted(name, features=30)
    usual = output(model, X)
    X[7] = size
    found = output(model, X)
    assert_allclose(found[7], model.intercept_[0])
    assert_array_equal(np.delete(found, 7), np.delete(usual, 7))


def test_a_copy_predicts_the_same(tmp_path):
    model, X = fitted("SVR")
    leansvm.save(model, tmp_path / "model.safetensors")
    for copy in (pickle.loads(pickle.dumps(model)), leansvm.load(tmp_path / "model.safetensors")):
        assert_array_equal(copy.predict(X), model.predict(X))
