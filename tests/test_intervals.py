import numpy as np
import pytest
from conftest import wave
from leansvm import IntervalRegressor, NuLPR, NuSVR, kernel_matrix
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def growing_noise(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 4, (n, 2))
    return X, np.sin(2 * X[:, 1]) + (0.03 + 0.2 * X[:, 0]) * rng.normal(size=n)


def coverage(model, X, y):
    lower, upper = model.predict_interval(X).T
    return np.mean((lower <= y) & (y <= upper))


def interval_score(model, X, y):
    lower, upper = model.predict_interval(X).T
    return np.mean(upper - lower + 20 * (np.maximum(lower - y, 0) + np.maximum(y - upper, 0)))


def test_the_guarantee_holds_on_average_even_with_few_rows():
    # With 12 calibration rows the exact coverage is ⌈0.8 × 13⌉ / 13.
    test = growing_noise(1000, seed=999)
    covered = [
        coverage(IntervalRegressor(coverage=0.8).fit(*growing_noise(60, seed)), *test) for seed in range(300)
    ]
    assert np.mean(covered) == pytest.approx(11 / 13, abs=0.02)


def test_a_shaped_interval_beats_a_constant_one():
    train, test = growing_noise(3000), growing_noise(10_000, seed=1)
    shaped, constant = IntervalRegressor().fit(*train), IntervalRegressor(NuSVR(C=10)).fit(*train)
    assert [coverage(shaped, *test), coverage(constant, *test)] == pytest.approx([0.9, 0.9], abs=0.035)
    assert interval_score(shaped, *test) < 0.9 * interval_score(constant, *test)


def test_a_pipeline_keeps_the_shape_of_its_tube():
    X, y = growing_noise(1500)
    model = IntervalRegressor(make_pipeline(StandardScaler(), NuLPR(0.2, tube="kernel"))).fit(1000 * X, y)
    quiet, noisy = np.ptp(model.predict_interval([[200, 2000], [3800, 2000]]), axis=1)
    assert noisy > 2 * quiet
    assert_allclose(model.predict_interval(1000 * X).mean(axis=1), model.predict(1000 * X), atol=1e-12)


def test_any_regressor_and_a_frozen_one():
    X, y = wave(4000)
    assert coverage(IntervalRegressor(Ridge()).fit(X[:2000], y[:2000]), X[2000:], y[2000:]) == pytest.approx(
        0.9, abs=0.04
    )
    frozen = IntervalRegressor(FrozenEstimator(NuLPR().fit(X[:500], y[:500]))).fit(X[500:2000], y[500:2000])
    assert frozen.n_calibration_ == 1500
    assert coverage(frozen, X[2000:], y[2000:]) == pytest.approx(0.9, abs=0.03)


def test_a_precomputed_kernel():
    X, y = wave(300)
    K = kernel_matrix(X, X[:200], gamma=0.5)
    stored = IntervalRegressor(NuLPR(kernel="precomputed")).fit(K[:200], y[:200])
    direct = IntervalRegressor(NuLPR(gamma=0.5)).fit(X[:200], y[:200])
    assert_allclose(stored.predict_interval(K[200:]), direct.predict_interval(X[200:]), atol=1e-6)


def test_wild_targets_and_a_search_keep_the_shape():
    X, y = growing_noise(1500)
    y[:3] = 99999
    search = GridSearchCV(NuLPR(0.2, tube="kernel"), {"C": [10]}, cv=2)
    quiet, noisy = np.ptp(IntervalRegressor(search).fit(X, y).predict_interval([[0.2, 2], [3.8, 2]]), axis=1)
    assert noisy > 2 * quiet
