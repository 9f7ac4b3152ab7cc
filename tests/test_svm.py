"""The standard models against `sklearn.svm`."""

import inspect

import leansvm
import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from conftest import data_for, make, output
from numpy.testing import assert_allclose, assert_array_equal
from oracles import gram, kkt_violation, model_gram
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

STANDARD = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


def both(name, X, y, weights=None, **params):
    ours = make(name, **params)
    theirs = getattr(sklearn.svm, name)()
    theirs.set_params(**{key: value for key, value in params.items() if key in theirs.get_params()})
    return ours.fit(X, y, sample_weight=weights), theirs.fit(X, y, sample_weight=weights)


@pytest.mark.parametrize("name", STANDARD)
def test_the_parameters_and_their_defaults_are_scikit_learns(name):
    theirs = inspect.signature(getattr(sklearn.svm, name)).parameters
    ours = make(name).get_params()
    assert {key: ours[key] for key in theirs if key != "probability"} == {
        key: p.default for key, p in theirs.items() if key != "probability"
    }


@pytest.mark.parametrize("name", STANDARD)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("classes", [2, 4])
def test_fitted_attributes_have_the_same_layout_and_signs(name, kernel, classes):
    X, y = data_for(name, n=120, d=6, classes=classes)
    X = X + (name == "OneClassSVM")
    ours, theirs = both(
        name, X, y, kernel=kernel, nu=0.83, tol=1e-8, decision_function_shape="ovo", break_ties=False
    )
    assert_array_equal(ours.support_, theirs.support_)
    for attribute in (
        "dual_coef_",
        "intercept_",
        "support_vectors_",
        "n_support_",
        "class_weight_",
        "offset_",
        "coef_",
        "shape_fit_",
        "fit_status_",
    ):
        if hasattr(theirs, attribute) and (attribute != "class_weight_" or name.endswith("SVC")):
            assert np.shape(getattr(ours, attribute)) == np.shape(getattr(theirs, attribute))
            assert_allclose(
                getattr(ours, attribute), getattr(theirs, attribute), atol=2e-3, rtol=1e-3, err_msg=attribute
            )
    assert hasattr(ours, "coef_") == (kernel == "linear") and np.shape(ours.n_iter_) == np.shape(
        theirs.n_iter_
    )
    assert_allclose(output(ours, X), output(theirs, X), atol=1e-3)


@pytest.mark.parametrize("name", STANDARD)
def test_sample_weights_act_as_in_scikit_learn(name):
    X, y = data_for(name, n=150, classes=3)
    ours, theirs = both(
        name, X, y, np.random.default_rng(0).uniform(0.5, 2, 150), gamma=0.5, tol=1e-8, break_ties=True
    )
    assert_allclose(output(ours, X + 0.1), output(theirs, X + 0.1), atol=1e-3)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 2.0: 0.5}])
def test_class_weights_act_as_in_scikit_learn(class_weight):
    X, y = data_for("SVC", n=200, classes=5)
    ours, theirs = both("SVC", X, np.minimum(y, 2), class_weight=class_weight, tol=1e-8)
    assert_allclose(ours.class_weight_, theirs.class_weight_)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)


@pytest.mark.parametrize("name", STANDARD)
def test_sparse_input_gives_sparse_attributes(name):
    X, y = data_for(name, d=40)
    ours, theirs = both(name, sp.csr_matrix(X * (X > 1.3)), y, kernel="linear", tol=1e-8)
    for attribute in ("dual_coef_", "support_vectors_", "coef_"):
        assert sp.issparse(getattr(ours, attribute)) and sp.issparse(getattr(theirs, attribute))
    assert_allclose(ours.coef_.toarray(), theirs.coef_.toarray(), atol=1e-3)


@pytest.mark.parametrize("name", STANDARD)
@pytest.mark.parametrize(
    ("d", "tol", "shrinking"), [(4, 1e-3, True), (4, 1e-7, True), (150, 1e-3, True), (4, 1e-3, False)]
)
def test_the_tolerance_holds_in_float64_on_problems_of_many_blocks(name, d, tol, shrinking):
    X, y = data_for(name, n=3500, d=d)
    model = make(name, C=10, tol=tol, shrinking=shrinking, cache_size=10).fit(X, y)
    unit = 1.5 * np.median(abs(y - np.median(y))) if name.endswith("SVR") else 1
    assert model.optimality_gap_ <= tol
    assert kkt_violation(model, gram(X, X, gamma=model.gamma_), y) <= 1.01 * tol * unit


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_digits_get_the_same_labels(name):
    X, y = load_digits(return_X_y=True)
    ours, theirs = both(name, X[:1000], y[:1000], break_ties=True)
    assert np.mean(ours.predict(X[1000:]) == theirs.predict(X[1000:])) >= 0.995


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "a"],
        [True, False],
        [-7, 2**62],
        [2.0, 1.0],
        np.array(["x", "y"], dtype=object),
        np.array(["2020", "2021"], dtype="M8[Y]"),
    ],
    ids=str,
)
def test_any_type_of_label(labels):
    y = np.repeat(labels, 3)
    predicted = leansvm.SVC().fit(np.arange(6.0)[:, None], y).predict([[0], [5]])
    assert_array_equal(predicted, labels)
    assert predicted.dtype == y.dtype


def test_nu_svr_finds_the_epsilon_at_which_svr_agrees():
    X, y = data_for("NuSVR", n=200)
    found = leansvm.NuSVR(nu=0.3, tol=1e-8).fit(X, y)
    assert_allclose(
        sklearn.svm.SVR(epsilon=found.epsilon_, tol=1e-8).fit(X, y).predict(X), found.predict(X), atol=1e-4
    )


@pytest.mark.parametrize("name", STANDARD)
def test_the_sigmoid_reaches_a_stationary_point(name):
    X, y = data_for(name, n=200)
    model = make(name, kernel="sigmoid", gamma=0.05, nu=0.8).fit(X, y)
    assert kkt_violation(model, model_gram(model, X), y) <= 2e-3


@pytest.mark.parametrize(
    ("params", "status"),
    [({"max_iter": 5}, "iteration_limit"), ({"time_limit": 1e-6}, "time_limit"), ({"tol": 1e-18}, "stalled")],
)
@pytest.mark.parametrize("name", [*STANDARD, "NearestPointSVC"])
def test_the_status_tells_the_limits_apart(name, params, status):
    X, y = data_for(name, n=300)
    with pytest.warns(ConvergenceWarning, match="gap of"):
        model = make(name, **params).fit(X, y)
    assert (model.status_, model.fit_status_) == (status, 1) and np.isfinite(output(model, X)).all()


def test_reduced_hulls_that_meet_are_reported():
    X = np.random.default_rng(0).normal(size=(200, 2))
    with pytest.warns(ConvergenceWarning, match="Raise nu"):
        model = leansvm.NuSVC(nu=0.2, kernel="linear").fit(X, np.arange(200) % 2)
    assert model.status_ == "hulls_meet" and not model.decision_function(X).any()
