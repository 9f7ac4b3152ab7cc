"""The paper's experiments, and what it proposes beyond them."""

import numpy as np
import pytest
from conftest import LINEAR, make, wave
from leansvm import NuLPR, NuLPRCV, QuantileLPR, kernel_matrix, optimal_nu
from numpy.testing import assert_allclose
from oracles import Programme, model_gram
from scipy import stats
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import PolynomialFeatures


def toy(x):
    return np.cos(x) * (np.sin(5 * x) + np.sin(4 * x)) + 1


def toy_fits(nu, sigma, n, runs=100):
    rng = np.random.default_rng(0)
    for _ in range(runs):
        x = rng.uniform(-1, 1, n)
        yield NuLPR(nu, 100, gamma=5).fit(x[:, None], toy(x) + sigma * rng.normal(size=n))


@pytest.mark.parametrize(("nu", "sigma", "epsilon"), [(0.2, 0.05, 0.06), (0.2, 0.3, 0.37), (0.8, 0.3, 0.07)])
def test_figures_1_and_2_the_tube_adapts(nu, sigma, epsilon):
    assert np.median([model.epsilon_ for model in toy_fits(nu, sigma, 80)]) == pytest.approx(
        epsilon, abs=0.015
    )


def test_figure_4_the_error_has_a_flat_minimum_near_one_half():
    x = np.linspace(-0.95, 0.95, 200)
    nus = [0.05, 0.4, 0.5, 0.6, 1.0]
    errors = [
        np.mean([np.mean((m.predict(x[:, None]) - toy(x)) ** 2) for m in toy_fits(nu, 0.3, 50, 200)])
        for nu in nus
    ]
    assert max(errors[1:4]) < min(errors[0], errors[4]) and max(errors[1:4]) < 1.1 * min(errors)


@pytest.mark.parametrize(
    ("noise", "nu"),
    [
        ("gaussian", 0.5405),
        ("laplace", 1),
        ("uniform", 0),
        (stats.gennorm(1), 1),
        (stats.gennorm(1.5), 0.8067),
        (stats.gennorm(4), 0.1898),
        (stats.norm(1e3, 1e-4), 0.5405),
    ],
)
def test_proposition_3(noise, nu):
    assert 0 < optimal_nu(noise) == pytest.approx(nu, abs=1e-4)


@pytest.mark.parametrize("noise", ["pink", stats.poisson(3), stats.norm(0, -1)])
def test_optimal_nu_needs_a_density(noise):
    with pytest.raises(ValueError, match="noise"):
        optimal_nu(noise)


@pytest.mark.parametrize("name", LINEAR)
def test_a_linear_basis_extrapolates_a_planted_trend(name):
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, (600, 2))
    y = X @ [2, -1] + np.exp(-(X**2).sum(axis=1)) + 0.05 * rng.normal(size=600)
    model = make(name, basis="linear", gamma=1, C=1, epsilon=0.03).fit(X, y)
    assert_allclose(model.basis_coef_, [2, -1], atol=0.02)
    assert_allclose(model.predict([[50, 20]]), 80, atol=1)


def test_a_transformer_is_a_basis():
    X, _ = wave()
    model = NuLPR(basis=PolynomialFeatures(2)).fit(X, X[:, 0] * X[:, 1])
    assert len(model.support_) == 0 and not hasattr(model.basis, "n_features_in_")
    assert_allclose(model.predict([[10, 20]]), 200)


@pytest.mark.parametrize("basis", [None, "linear"])
@pytest.mark.parametrize("nu", [0.1, 0.5])
def test_a_kernel_tube_follows_the_noise(nu, basis):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 4, (1500, 1))
    sigma = 0.05 + 0.2 * X[:, 0]
    y = np.sin(2 * X[:, 0]) + sigma * rng.normal(size=1500)
    model = NuLPR(nu, tube="kernel", basis=basis).fit(X, y)
    lower, upper = model.predict_tube(X).T
    assert np.corrcoef(upper - lower, sigma)[0, 1] > 0.85
    assert np.mean((y < lower - 1e-8) | (y > upper + 1e-8)) <= nu
    half = (upper - lower) / 2
    loss = np.maximum(abs(y - model.predict(X)) - half, 0).sum() + nu * half.sum()
    assert_allclose(
        [model.objective_, model.epsilon_], [abs(model.dual_coef_).sum() + model.C_ * loss, half.mean()]
    )


@pytest.mark.parametrize("q", [0.05, 0.5, 0.9])
def test_a_quantile_splits_the_rows(q):
    X, y = wave(1000)
    residual = y - QuantileLPR(q).fit(X, y).predict(X)
    assert np.mean(residual < -1e-8) <= q <= np.mean(residual < 1e-8)


@pytest.mark.parametrize("name", LINEAR)
@pytest.mark.parametrize("budget", [0, 1, 7, 20, 1000])
def test_max_terms_is_a_bound_and_the_gap_certifies_the_restricted_programme(name, budget):
    X, y = wave(200, 3)
    model = make(name, C=10, max_terms=budget).fit(X, y)
    assert len(model.support_) <= budget and model.duality_gap_ <= 1e-6
    restricted = Programme.of(model, X, y, K=model_gram(model, X) * np.isin(np.arange(200), model.support_))
    assert_allclose(restricted.highs(), model.objective_, rtol=1e-6)


def test_half_the_terms_cost_little():
    X, y = wave(6000, 5)
    full = NuLPR().fit(X[:3000], y[:3000])
    half = NuLPR(max_terms=len(full.support_) // 2).fit(X[:3000], y[:3000])
    errors = [np.sqrt(np.mean((model.predict(X[3000:]) - y[3000:]) ** 2)) for model in (full, half)]
    assert errors[1] < 1.03 * errors[0]


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
@pytest.mark.parametrize("seed", range(3))
def test_the_search_picks_what_grid_search_picks(seed, scoring):
    X, y = wave(300, 3, seed=seed)
    Cs, gammas, cv = [10, 0.3, 3], [0.03, "scale", 1], KFold(3, shuffle=True, random_state=0)
    ours = NuLPRCV(Cs, gammas, cv, scoring=scoring).fit(X, y)
    theirs = GridSearchCV(NuLPR(), {"C": Cs, "gamma": gammas}, cv=cv, scoring=scoring).fit(X, y)
    assert ours.best_params_ == theirs.best_params_ and theirs.best_params_["C"] == ours.C_
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=1e-6)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-6)


def test_the_default_search_suits_unscaled_and_precomputed_data():
    X, y = wave(800)
    assert NuLPRCV().fit(1000 * X[:400], y[:400]).score(1000 * X[400:], y[400:]) > 0.88
    K = kernel_matrix(X, X[:400])
    assert NuLPRCV(kernel="precomputed").fit(K[:400], y[:400]).score(K[400:], y[400:]) > 0.88
