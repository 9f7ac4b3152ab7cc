"""Precomputed and callable kernels: what is refused, and how they are called."""

import leansvm
import numpy as np
import pytest
from conftest import CLASSIFIERS, LINEAR, data_for, make, output
from numpy.testing import assert_allclose
from oracles import gram
from scipy.spatial.distance import cdist

DEPENDENT = {
    "standardised by the second": lambda A, B: gram(A / B.std(axis=0), B / B.std(axis=0)),
    "centred on the first": lambda A, B: (A - A.mean(axis=0)) @ (B - A.mean(axis=0)).T,
    "median heuristic": lambda A, B: np.exp(-cdist(A, B) / np.median(cdist(A, B))),
    "over its largest": lambda A, B: (A @ B.T + 9) / (A @ B.T + 9).max() / np.sqrt(len(B)),
}


@pytest.mark.parametrize("kernel", DEPENDENT)
@pytest.mark.parametrize("rows", [8, 300])
def test_a_callable_that_depends_on_the_other_rows_is_refused(name, kernel, rows):
    with pytest.raises(ValueError, match="depends on the other rows"):
        make(name, kernel=DEPENDENT[kernel]).fit(*data_for(name, n=rows))


def test_hull_distance_refuses_such_a_callable_too():
    X, _ = data_for("SVR")
    with pytest.raises(ValueError, match="depends on the other rows"):
        leansvm.hull_distance(X[:40], X[40:] + 9, DEPENDENT["median heuristic"])


def test_a_callable_in_single_precision_is_accepted(name):
    def single(A, B):
        A, B = np.float32(A), np.float32(B)
        return np.exp(0.3 * (2 * A @ B.T - (A * A).sum(axis=1)[:, None] - (B * B).sum(axis=1)))

    X, y = data_for(name, n=200)
    ours, exact = (
        make(name, C=1, kernel=kernel, gamma=0.3, tol=1e-5).fit(X, y) for kernel in (single, "rbf")
    )
    assert_allclose(output(ours, X), output(exact, X), atol=1e-2)


@pytest.mark.parametrize("name", [*CLASSIFIERS, "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize("seed", range(5))
def test_one_asymmetric_entry_is_found_and_named(name, seed):
    X, y = data_for(name, n=300)
    rng, K = np.random.default_rng(seed), gram(X, X).astype([np.float64, np.float32][seed % 2])
    i, j, k = rng.choice(300, 3, replace=False)
    K[i, j] += [5, 0.01][seed % 2]
    K[i, k] -= 5 * (seed == 4)
    with pytest.raises(ValueError, match=rf"symmetric.*K\[{i}, "):
        make(name, kernel="precomputed").fit(K, y)


@pytest.mark.parametrize("name", LINEAR)
def test_a_linear_programme_needs_no_symmetry(name):
    X, y = data_for(name)
    assert make(name, kernel="precomputed").fit(gram(X, X + 0.3), y).status_ == "optimal"


@pytest.mark.parametrize("memory_limit", [None, 10])
def test_a_callable_gives_the_same_model_whether_or_not_its_matrix_is_kept(memory_limit):
    X, y = data_for("SVC", n=1200, classes=3)
    entries = []

    def counted(A, B):
        entries.append(len(A) * len(B))
        return gram(A, B, gamma=0.4)

    model = leansvm.SVC(kernel=counted, tol=1e-8, memory_limit=memory_limit).fit(X, y)
    assert memory_limit or sum(entries) < 0.75 * 1200**2
    entries.clear()
    assert_allclose(output(model, X), output(leansvm.SVC(gamma=0.4, tol=1e-8).fit(X, y), X), atol=1e-6)
    assert len(entries) <= 2
