"""What the quadratic models' tolerance and time limit promise."""

import math
import time

import leansvm
import numpy as np
import pytest
import sklearn.svm
from conftest import CLASSIFIERS, data_for, make, output, wave
from oracles import gram, kkt_violation
from sklearn.exceptions import ConvergenceWarning
from sweep_checks import check_quadratic_programme

QUADRATIC = [*CLASSIFIERS, "SVR", "NuSVR", "OneClassSVM"]


@pytest.mark.parametrize(
    ("name", "params"), [("SVR", {"epsilon": 0.01}), ("SVR", {"epsilon": 0}), ("NuSVR", {})]
)
@pytest.mark.parametrize("size", [30, 1e3])
@pytest.mark.filterwarnings("ignore:Solver terminated early")
def test_large_targets_are_fitted_as_accurately_as_by_scikit_learn(name, params, size):
    x, new = np.random.default_rng(0).uniform(0, 6, (2, 120, 1))
    ours, theirs = (
        getattr(library, name)(C=10 * size, max_iter=100_000, **params).fit(x, size * np.sin(x[:, 0]))
        for library in (leansvm, sklearn.svm)
    )
    errors = [np.std(model.predict(new) - size * np.sin(new[:, 0])) for model in (ours, theirs)]
    assert errors[0] <= 1.1 * errors[1]
    assert kkt_violation(ours, gram(x, x, gamma=ours.gamma_), size * np.sin(x[:, 0])) <= 1e-3


#: Data whose rounding errors are far from independent, or far from 0.
AWKWARD = {
    "repeated": lambda X: np.round(X[:, :2]),
    "far clusters": lambda X: X + 12 * np.sign(X[:, :1]),
    "one-hot": lambda X: (X > 1.3) * 3.1,
    "low rank": lambda X: X[:, :1] @ X[:1] / 3,
}


@pytest.mark.parametrize("name", QUADRATIC)
@pytest.mark.parametrize("form", AWKWARD)
def test_the_gap_holds_against_a_recomputation_of_every_gradient(name, form):
    X, y = data_for(name, n=1300, d=40)
    model = make(name, C=30, nu=0.9, tol=1e-5, gamma=0.05).fit(X := AWKWARD[form](X), y)
    check_quadratic_programme(model, X, y, np.ones(len(y)))


@pytest.mark.parametrize("name", QUADRATIC)
@pytest.mark.parametrize("rows", [3, 12, 48, 49])
def test_a_few_rows_are_solved_like_many(name, rows):
    X, y = data_for(name, n=rows)
    check_quadratic_programme(make(name, tol=1e-7).fit(X, y), X, y, np.ones(rows))


def limited(name, X, y, seconds):
    """A fit that would take minutes. Its overrun is counted in CPU time, which a busy machine spares."""
    model, start = make(name, time_limit=seconds, n_jobs=1), time.process_time()
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        model.fit(X, y)
    assert model.status_ == "time_limit" and time.process_time() - start < seconds + 2
    return model


@pytest.mark.parametrize("name", QUADRATIC)
def test_a_time_limit_on_many_rows_leaves_a_useful_model(name):
    X, y = data_for(name, n=150_000)
    model, small = limited(name, X, y, 1), make(name).fit(X[:200], y[:200])
    if name == "OneClassSVM":
        assert np.mean(model.predict(X[-2000:]) == small.predict(X[-2000:])) > 0.85
    else:
        assert model.score(X[-2000:], y[-2000:]) > small.score(X[-2000:], y[-2000:]) - 0.02
    assert model.optimality_gap_ > model.tol


def test_a_time_limit_leaves_every_pair_of_classes_a_model():
    X, y = data_for("SVC", n=200_000, classes=5)
    model, small = limited("SVC", X, y, 1), leansvm.SVC().fit(X[:500], y[:500])
    assert model.score(X[-2000:], y[-2000:]) > small.score(X[-2000:], y[-2000:]) - 0.03


@pytest.mark.parametrize("solver", ["auto", "kallman"])
def test_a_time_limit_leaves_true_bounds_on_a_distance(solver):
    X, _ = wave(60_000, 30)
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        found = leansvm.hull_distance(X[::2], X[1::2], "rbf", solver=solver, time_limit=0.1, n_jobs=1)
    a = np.ravel([found.weights_a, -found.weights_b], order="F")
    used, gamma = X[a != 0], 1 / (30 * X.var())
    assert found.distance == pytest.approx(
        np.sqrt(a[a != 0] @ gram(used, used, gamma=gamma) @ a[a != 0]), rel=1e-3
    )
    assert 0 <= found.lower_bound <= found.distance and found.weights_a.sum() == pytest.approx(1)


@pytest.mark.parametrize("name", QUADRATIC)
def test_a_time_limit_that_is_not_reached_changes_nothing(name):
    X, y = data_for(name, n=2000, classes=3)
    assert np.array_equal(*(output(make(name, time_limit=limit).fit(X, y), X[:50]) for limit in (None, 1e3)))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("solver", ["auto", "kallman"])
@pytest.mark.parametrize("C", [1, np.inf])
def test_a_hulls_status_follows_its_bounds(solver, C):
    X, y = data_for("SVC", n=60)
    for max_iter in (1, 5, 20, 40, 60, 80, 120, 200, 400):
        model = leansvm.NearestPointSVC(C, gamma=2, tol=0.05, solver=solver, max_iter=max_iter).fit(X, y)
        assert (model.status_ == "optimal") == (model.lower_bound_ >= 0.95 * model.distance_)


@pytest.mark.parametrize(
    ("name", "params", "features"),
    [
        ("SVC", {"kernel": "linear", "C": 1000}, 40),
        ("SVR", {"kernel": "linear", "C": 1000}, 40),
        ("NuSVR", {"kernel": "linear", "C": 1000}, 40),
        ("SVR", {"kernel": "poly", "degree": 2, "coef0": 1, "C": 1000}, 7),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_kernel_of_low_rank_does_not_crawl_at_a_large_C(name, params, features, weighted):
    X, y = data_for(name, n=1500, d=features)
    weights = np.random.default_rng(0).lognormal(0, weighted, len(y))
    model = make(name, **params).fit(X, y, weights)
    check_quadratic_programme(model, X, y, weights)
    assert np.sum(model.n_iter_) < 60 * len(y)
    assert abs(math.fsum(model.dual_coef_[0])) < 1e-13 * abs(model.dual_coef_).max()


@pytest.mark.parametrize("name", ["SVC", "SVR", "NuSVR"])
@pytest.mark.parametrize(("rows", "gamma"), [(600, 0.02), (1600, 0.1)])
def test_a_crawl_with_many_free_variables_ends_alike_on_any_threads(name, rows, gamma):
    X, y = data_for(name, n=rows, d=5)
    X[-50:] = X[:50]
    weights = np.random.default_rng(0).integers(1, 5, rows).astype(float)
    one, two = (make(name, C=1000, gamma=gamma, n_jobs=jobs).fit(X, y, weights) for jobs in (1, 2))
    check_quadratic_programme(two, X, y, weights)
    assert np.sum(two.n_iter_) < 300 * rows
    np.testing.assert_array_equal(one.dual_coef_, two.dual_coef_)


@pytest.mark.parametrize("C", [0.1, 1, 30])
def test_nearest_points_from_a_guess_at_every_weight(C):
    X, y = wave(4200, 3, noise=1)
    y, weights = y > 0.7, np.random.default_rng(0).integers(1, 4, len(y)) * 1.0
    check_quadratic_programme(make("NearestPointSVC", C=C).fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize(("rows", "features"), [(500, 300), (1000, 100)])
def test_the_columns_that_are_stored_do_not_depend_on_the_threads(rows, features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features))
    y = X[:, 0] + rng.normal(size=rows)
    one, two = (make("SVR", kernel="linear", C=0.3, n_jobs=jobs).fit(X, y) for jobs in (1, 2))
    np.testing.assert_array_equal(one.dual_coef_, two.dual_coef_)


@pytest.mark.parametrize("rows", [600, 1500])
def test_a_working_set_shrinks_to_a_small_memory_limit(rows):
    X, y = data_for("SVC", n=rows, d=5)
    model = make("SVC", memory_limit=1).fit(X, y)
    assert model.status_ == "optimal"
    check_quadratic_programme(model, X, y, np.ones(rows))
