import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from conftest import data_for, make, output
from leansvm import SVC, kernel_matrix
from numpy.testing import assert_allclose, assert_array_equal
from oracles import KERNELS, gram
from sklearn.compose import make_column_transformer

PARAMS = {"gamma": 0.05, "degree": 3, "coef0": 0.5, "power": 0.7}


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("shape", [(1, 1, 1), (65, 7, 3), (130, 200, 50)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 2e-5)])
def test_values_match_the_formulas(kernel, shape, dtype, tolerance):
    rng = np.random.default_rng(0)
    X, Y = (
        (rng.normal(size=(n, shape[2])) * (rng.random((n, shape[2])) < 0.6)).astype(dtype) for n in shape[:2]
    )
    expected = gram(X, Y, kernel, **PARAMS)
    for left, right in (
        (X, Y),
        (sp.csr_array(X), sp.csc_matrix(Y)),
        (X, sp.csr_array(Y)),
        (sp.coo_array(X), Y),
    ):
        K = kernel_matrix(left, right, kernel, **PARAMS)
        assert K.dtype == dtype
        assert_allclose(K, expected, rtol=0, atol=tolerance * max(abs(expected).max(), 1))


@pytest.mark.parametrize("seed", range(20))
def test_theorem_2_9_the_power_exponential_kernel_is_positive_semidefinite(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, rng.integers(1, 30))) * 10 ** rng.uniform(-2, 1)
    K = kernel_matrix(
        X, kernel="power_exponential", gamma=10 ** rng.uniform(-2, 1), power=rng.uniform(0.05, 2)
    )
    assert_array_equal(np.diag(K), 1)
    assert np.linalg.eigvalsh(K).min() > -1e-12


def test_past_power_2_there_is_no_kernel():
    X = np.linspace(0, 1, 30)[:, None]
    assert np.linalg.eigvalsh(gram(X, X, "power_exponential", power=2.5)).min() < -1e-3
    with pytest.raises(ValueError, match=r"power must be in \(0, 2\]"):
        kernel_matrix(X, kernel="power_exponential", power=2.5)


def test_scale_is_taken_from_the_second_argument():
    X, _ = data_for("SVR")
    assert_allclose(kernel_matrix(X[:5], X), gram(X[:5], X, gamma=1 / (3 * X.var())), atol=1e-14)


def test_single_precision_survives_wide_ranging_features():
    X = np.random.default_rng(0).normal(size=(100, 20))
    X[::2, 0] += 1e6
    assert_allclose(kernel_matrix(X, gamma=0.05, dtype=np.float32), gram(X, X, gamma=0.05), atol=1e-5)


def test_precomputed_and_callable_kernels_give_the_same_model(name):
    X, y = data_for(name, n=150, classes=3)
    train, test, weights = X[:120], X[120:], np.r_[0, 0, np.ones(118)]
    expected = output(make(name, gamma=0.4, tol=1e-9).fit(train, y[:120], sample_weight=weights), test)
    stored = make(name, kernel="precomputed", tol=1e-9).fit(
        gram(train, train, gamma=0.4), y[:120], sample_weight=weights
    )
    assert_allclose(output(stored, gram(test, train, gamma=0.4)), expected, atol=1e-6)
    called = make(name, kernel=lambda A, B: gram(A, B, gamma=0.4), tol=1e-9).fit(
        train, y[:120], sample_weight=weights
    )
    assert_allclose(output(called, test), expected, atol=1e-6)


def test_a_callable_kernel_takes_any_objects():
    def shared_letters(A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]

    model = SVC(kernel=shared_letters).fit(["aab", "abba", "xyz", "zzy"], ["early", "early", "late", "late"])
    assert model.predict(["ba", "yx"]).tolist() == ["early", "late"]


FITS = """
import leansvm, numpy as np
X = np.random.default_rng(0).normal(size=(300, 20)); y = np.sin(X[:, 0]) + X[:, 1]
print(leansvm.NuLPR(C=1).fit(X, y).objective_, leansvm.SVC(tol=1e-8).fit(X, y > 0).objective_)
"""


def test_fits_agree_at_every_simd_level():
    def objectives(level):
        printed = subprocess.check_output(
            [sys.executable, "-c", FITS], env=os.environ | {"LEANSVM_SIMD": level}
        )
        return np.array(printed.split(), dtype=float)

    expected = objectives("scalar")
    for level in ("sse2", "sse4.2", "avx2", "best"):
        assert_allclose(objectives(level), expected, rtol=1e-7)


def test_a_callable_kernel_and_a_transformer_get_the_data_frame():
    X, y = data_for("NuLPR")
    frame = pd.DataFrame(X, columns=["a", "b", "c"], index=range(80, 0, -1))
    basis = make_column_transformer(("passthrough", ["c"]))
    model = make("NuLPR", kernel=lambda A, B: gram(A[["a"]], B[["a"]]), basis=basis).fit(frame, y)
    expected = make("NuLPR", kernel=lambda A, B: gram(A[:, :1], B[:, :1]), basis=lambda X: X[:, 2]).fit(X, y)
    assert_allclose(model.predict(frame), expected.predict(X), atol=1e-9)
