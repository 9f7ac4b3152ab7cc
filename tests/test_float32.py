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


@pytest.mark.parametrize(
    ("name", "classes", "params"),
    [
        ("SVC", 2, {"C": 30}),
        ("SVC", 4, {}),
        ("NuSVC", 3, {}),
        ("NearestPointSVC", 2, {}),
        ("OneClassSVM", 2, {}),
    ],
)
@pytest.mark.parametrize("features", [3, 30])
def test_labels_are_those_of_the_float64_decisions_even_on_the_boundary(name, classes, params, features):
    X, y = data_for(name, 600, features, classes)
    X = np.repeat(X * np.linspace(1, 2, features), np.r_[200, np.ones(599, int)], axis=0)
    model = make(name, **params).fit(X, np.r_[np.full(199, y[0]), y])

    def labels(rows):
        values = model.decision_function(rows)
        if name == "OneClassSVM":
            return np.where(values >= 0, 1, -1)
        return model.classes_[values.argmax(axis=1) if classes > 2 else (values > 0).astype(int)]

    differ = labels(X[200:-1]) != labels(X[201:])
    near, far = X[200:-1][differ], X[201:][differ]
    assert len(near) > 50
    for _ in range(36):
        middle = (near + far) / 2
        assert_array_equal(model.predict(middle), labels(middle))
        same = (labels(middle) == labels(near))[:, None]
        near, far = np.where(same, middle, near), np.where(same, far, middle)
    assert_array_equal([model.predict(row[None])[0] for row in near[:9]], labels(near[:9]))
    assert_array_equal(model.predict(1e18 * X[:5]), labels(1e18 * X[:5]))


def test_labels_allow_for_support_vectors_that_are_repeated_far_from_the_origin():
    rng = np.random.default_rng(1)
    points = rng.normal(size=(6, 20)) * 0.2
    points[4:] += 25 / 20**0.5
    model = leansvm.SVC(gamma=1, C=0.3 / 500).fit(np.repeat(points, 500, 0), np.repeat([1, 0] * 3, 500))
    near, far = (point + 0.02 * rng.normal(size=(200, 20)) for point in points[4:])
    for _ in range(30):
        middle = (near + far) / 2
        positive = model.decision_function(middle) > 0
        assert_array_equal(model.predict(middle), positive)
        near, far = np.where(positive[:, None], middle, near), np.where(positive[:, None], far, middle)
    assert abs(model.decision_function(near)).max() < 1e-7
