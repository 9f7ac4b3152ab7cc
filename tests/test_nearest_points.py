"""Hull distances against geometry, an independent solver, and the dissertation's lemmas."""

from itertools import islice, pairwise

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from conftest import data_for
from leansvm import NearestPointSVC, NotSeparableError, hull_distance, reference
from numpy.testing import assert_allclose
from oracles import gram, kkt_violation, model_gram
from scipy.optimize import nnls
from scipy.spatial.distance import pdist

SOLVERS = ["auto", "kallman"]
SQUARE = np.array([[0, 0], [1, 0], [0, 1], [1, 1.0]])
early_stops = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def clouds(seed):
    rng = np.random.default_rng(seed)
    d = rng.integers(1, 6)
    A, B = (rng.uniform(-1, 1, (rng.integers(1, 25), d)) for _ in range(2))
    return A, B + np.eye(d)[0] * 2.1


def shortest_vector(A, B):
    """The least point of the hull of the differences, by non-negative least squares."""
    differences = (A[:, None] - B).reshape(-1, A.shape[1])
    weights = nnls(np.vstack([differences.T, np.ones(len(differences))]), np.r_[np.zeros(A.shape[1]), 1])[0]
    return weights @ differences / weights.sum()


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("A", "B", "distance"),
    [
        (SQUARE, SQUARE + [3, 0.5], 2),
        (SQUARE, SQUARE + [4, 5], 5),
        (SQUARE + 1.7e9, SQUARE + [1.7e9 + 3, 1.7e9], 2),
        (SQUARE * 1e-9, (SQUARE + [3, 0]) * 1e-9, 2e-9),
        ([[0, 0]], [[3, 4]], 5),
        ([[-1, 0, 0], [1, 0, 0]], [[0, -1, 2], [0, 1, 2]], 2),
        ([[0, 0], [0, 0], [2, 0]], [[5, 1], [1, 1], [1, 1]], 1),
        (np.eye(4), np.zeros((1, 4)), 0.5),
    ],
)
def test_geometry_with_a_known_answer(A, B, distance, solver):
    found = hull_distance(A, B, solver=solver)
    assert found.separable is True
    assert_allclose([found.distance, found.lower_bound], distance, rtol=2e-6)
    assert_allclose([found.weights_a.sum(), found.weights_b.sum()], 1)


@pytest.mark.parametrize("seed", range(30))
def test_an_independent_solver_agrees(seed):
    A, B = clouds(seed)
    found = hull_distance(A, B, tol=1e-10)
    assert_allclose(found.weights_a @ A - found.weights_b @ B, shortest_vector(A, B), atol=1e-6)


@pytest.mark.parametrize("seed", range(30))
def test_lemmas_3_3_to_3_5_hold_along_the_reference_iteration(seed):
    A, B = clouds(seed)
    X, best = np.r_[A, B], shortest_vector(A, B)
    iterates = list(islice(reference.kallman_iterates(X @ X.T, len(A)), 60))
    for now in iterates:
        assert now.lower_bound - 1e-7 <= np.linalg.norm(best) <= now.distance + 1e-7
        assert np.linalg.norm(now.weights_a @ A - now.weights_b @ B - best) <= now.error_bound + 1e-7
    diameters = pdist(A).max(initial=0) + pdist(B).max(initial=0)
    for now, then in pairwise(iterates):
        gain = now.gain_a + now.gain_b
        assert now.distance**2 - then.distance**2 >= min(gain, (gain / (diameters + 1)) ** 2) - 1e-12


@early_stops
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("seed", range(15))
def test_the_bounds_bracket_the_distance_at_every_iterate(seed, solver):
    A, B = clouds(seed)
    best = shortest_vector(A, B)
    iterates = [hull_distance(A, B, solver=solver, max_iter=steps) for steps in range(15)]
    for now in iterates:
        assert now.lower_bound - 1e-9 <= np.linalg.norm(best) <= now.distance + 1e-9
        assert np.linalg.norm(now.weights_a @ A - now.weights_b @ B - best) <= now.error_bound + 1e-7
    assert all(then.distance <= now.distance + 1e-9 for now, then in pairwise(iterates))


@early_stops
@pytest.mark.parametrize("seed", range(10))
def test_kallman_takes_the_steps_of_the_reference(seed):
    A, B = clouds(seed)
    K = gram(np.r_[A, B], np.r_[A, B], gamma=0.5)
    for steps in (0, 1, 2):
        ours = hull_distance(A, B, "rbf", gamma=0.5, solver="kallman", max_iter=steps)
        assert_allclose(
            ours.distance, reference.kallman(K, len(A), tol=1e-6, max_iter=steps).distance, rtol=1e-9
        )


def disc_and_ring():
    rng = np.random.default_rng(0)
    angles, radii = rng.uniform(0, 2 * np.pi, 400), np.r_[np.sqrt(rng.random(200)), rng.uniform(2, 3, 200)]
    return np.c_[np.cos(angles), np.sin(angles)] * radii[:, None], np.arange(400) >= 200


@pytest.mark.parametrize("solver", SOLVERS)
def test_example_1_5_the_disc_and_the_ring(solver):
    X, y = disc_and_ring()
    flat = hull_distance(X[~y], X[y], solver=solver)
    assert flat.separable is False and flat.lower_bound == 0 and flat.distance < 1e-5
    with pytest.raises(NotSeparableError):
        NearestPointSVC(np.inf, kernel="linear", solver=solver).fit(X, y)
    assert hull_distance(X[~y], X[y], "power_exponential", solver=solver, tol=1e-2).separable
    assert (
        NearestPointSVC(np.inf, kernel="power_exponential", solver=solver, tol=1e-2).fit(X, y).score(X, y)
        == 1
    )


@early_stops
def test_a_limit_can_leave_the_question_open():
    X, y = disc_and_ring()
    assert hull_distance(X[~y], X[y], "rbf", max_iter=0).separable is None


def test_every_kind_of_input():
    A, B = clouds(3)
    X, expected = np.r_[A, B], np.linalg.norm(shortest_vector(A, B))
    assert_allclose(hull_distance(sp.csr_array(A), B).distance, expected, rtol=1e-6)
    assert_allclose(hull_distance(A, B, lambda P, Q: P @ Q.T).distance, expected, rtol=1e-6)
    assert_allclose(hull_distance(A @ X.T, B @ X.T, "precomputed").distance, expected, rtol=1e-6)


def test_the_hard_margin_is_the_svm_with_its_margin_at_one():
    X, y = disc_and_ring()
    model = NearestPointSVC(np.inf, gamma="scale", tol=1e-8).fit(X, y)
    assert_allclose(
        model.decision_function(X), sklearn.svm.SVC(C=1e8, tol=1e-8).fit(X, y).decision_function(X), atol=1e-3
    )
    assert_allclose(abs(model.decision_function(model.support_vectors_)), 1, atol=1e-6)
    assert_allclose(2 * model.margin_, hull_distance(X[~y], X[y], "rbf").distance, rtol=1e-6)


@pytest.mark.parametrize(("solver", "tol"), [("auto", 1e-8), ("kallman", 2e-3)])
def test_the_soft_margin_is_the_hard_margin_on_a_larger_diagonal(solver, tol):
    X, y = data_for("SVC", n=60)
    model = NearestPointSVC(2, solver=solver, tol=tol).fit(X, y)
    K = model_gram(model, X)
    hard = sklearn.svm.SVC(C=1e8, kernel="precomputed", tol=1e-8).fit(K + np.eye(60) / 2, y)
    assert_allclose(model.decision_function(X), hard.decision_function(K), atol=np.sqrt(tol))
    signed = model.weights_ * np.sign(model.dual_coef_[0])
    assert_allclose([signed.sum(), model.weights_.sum()], [0, 2], atol=1e-9)
    assert_allclose(
        signed @ (K + np.eye(60) / 2)[np.ix_(model.support_, model.support_)] @ signed, model.distance_**2
    )
    assert model.distance_ * (1 - tol) <= model.lower_bound_ <= model.distance_


def test_many_classes_and_many_blocks():
    X, y = data_for("SVC", n=4500, classes=3)
    model = NearestPointSVC().fit(X, y)
    assert model.distance_.shape == (3,) and model.distance_.argmax() == 1
    assert kkt_violation(model, model_gram(model, X), y) <= 1e-3


@pytest.mark.parametrize("solver", SOLVERS)
def test_an_indefinite_kernel_is_refused(solver):
    X, y = data_for("SVC")
    with pytest.raises(ValueError, match="positive semidefinite"):
        hull_distance(X[:9], X[9:], "sigmoid", solver=solver)
    for C in (1, np.inf):
        with pytest.raises(ValueError, match="positive semidefinite"):
            NearestPointSVC(C, kernel="precomputed", solver=solver).fit(2 - gram(X, X), y)
