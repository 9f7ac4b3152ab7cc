"""The defaults give a useful model on data as users have it."""

import pickle
import sys
from pathlib import Path

import leansvm
import numpy as np
import pytest
import scipy.sparse as sp
from conftest import LINEAR, data_for, make, output, wave
from leansvm import IntervalRegressor, NuLPR, NuLPRCV, QuantileLPR
from numpy.testing import assert_allclose, assert_array_equal
from oracles import Programme, gram, model_gram
from sklearn import svm
from sklearn.datasets import make_friedman1, make_regression
from sklearn.preprocessing import scale

sys.path.insert(0, str(Path(__file__).parents[1]))
from benches.defaults import MARGIN, compare, standardising  # noqa: E402
from benches.family import borehole, problem  # noqa: E402

ADAPTIVE = [*LINEAR, "NearestPointSVC"]


def beside_yardstick(model, X, y, rows):
    """The model's R² on the later rows, less the yardstick's."""
    models = model, standardising(svm.NuSVR(), targets=True)
    ours, theirs = (each.fit(X[:rows], y[:rows]).score(X[rows:], y[rows:]) for each in models)
    return ours - theirs


def logarithms(seed, rows=3000):
    X = np.exp(2 * np.random.default_rng(seed).normal(size=(rows, 3)))
    return X, np.log(X).sum(axis=1)


@pytest.mark.filterwarnings("ignore:.*swallows")
def test_the_family_of_ordinary_problems():
    problems = [data for data in (problem(seed, 500) for seed in range(2000, 2050)) if len(data.y) >= 40]
    found = [compare(data, [*ADAPTIVE, "SVR", "NuSVR", "SVC"]) for data in problems]
    for name in found[0]:
        gains = [each[name].score - each[name].yardstick for each in found if name in each]
        assert np.mean(gains) > -0.02 and np.mean(np.less(gains, -3 * MARGIN)) < 0.1, name


WIDE = {
    "300 x 200": (300, lambda seed: make_regression(1300, 200, n_informative=200, random_state=seed)),
    "500 x 500": (500, lambda seed: make_regression(1500, 500, n_informative=500, random_state=seed)),
    "Friedman": (100, lambda seed: make_friedman1(1100, 50, noise=1, random_state=seed)),
    "borehole": (200, lambda seed: borehole(1200, seed)),
}


@pytest.mark.parametrize("name", LINEAR)
@pytest.mark.parametrize("data", WIDE)
@pytest.mark.parametrize("seed", [11, 12])
def test_wide_data_keeps_up_with_the_yardstick_within_the_budget(name, data, seed):
    rows, draw = WIDE[data]
    assert beside_yardstick(model := make(name), *draw(seed), rows) > -MARGIN
    assert model.n_terms_ < rows / 4


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_a_given_narrow_kernel_is_pruned_where_a_lower_C_would_leave_nothing(kernel):
    X, y = WIDE["300 x 200"][1](3)
    rows = X if kernel == "rbf" else gram(X, X[:300], gamma=1 / 200)
    model = NuLPR(kernel=kernel, gamma=1 / 200).fit(rows[:300], y[:300])
    assert 70 < model.n_terms_ < 75 and model.score(rows[300:], y[300:]) > 0.25
    restricted = gram(X[:300], X[:300], gamma=1 / 200) * np.isin(np.arange(300), model.support_)
    assert_allclose(model.objective_, Programme.of(model, X[:300], y[:300], K=restricted).highs(), rtol=1e-6)


@pytest.mark.parametrize("params", [{}, {"scale_columns": False}, {"kernel": "poly"}])
def test_explicit_parameters_reach_the_default_fit(params):
    X, y = wave(400, 6)
    X *= [1, 2, 0.5, 1, 3, 1]
    model = NuLPR(**params).fit(X, y)
    again = NuLPR(C=model.C_, gamma=model.gamma_, **{"scale_columns": True} | params).fit(X, y)
    assert_allclose(
        [again.objective_, Programme.of(model, X, y).dual(model.multipliers_)], model.objective_, 1e-6
    )


def test_a_few_noisy_rows_are_not_interpolated():
    rng = np.random.default_rng(0)
    terms = [NuLPR().fit(rng.normal(size=(20, 8)), rng.normal(size=20)).n_terms_ for _ in range(20)]
    assert np.median(terms) < 6


@pytest.mark.parametrize("name", LINEAR)
@pytest.mark.parametrize("seed", [21, 22])
def test_outlying_rows_get_a_typical_prediction(name, seed):
    X, y = logarithms(seed)
    assert beside_yardstick(model := make(name), X, y, 1000) > -MARGIN
    assert y.min() < model.predict([[1e6, 1e6, 1e6]])[0] < y.max()


@pytest.mark.parametrize("name", LINEAR)
@pytest.mark.parametrize(
    "kernel", ["rbf", "sigmoid", lambda A, B: gram(A, B, gamma=1 / 3)], ids=["rbf", "sigmoid", "callable"]
)
def test_predictions_stay_near_the_targets_at_any_C(name, kernel):
    X, y = logarithms(0, 1500)
    X = scale(X)
    fit = lambda **params: make(name, C=30, gamma=1 / 3, kernel=kernel, **params).fit(X[:500], y[:500])  # noqa: E731
    new, low, high = np.r_[X, 30 * X], y[:500].min(), y[:500].max()
    clipped, free = fit().predict(new), fit(clip=False).predict(new)
    assert low - (high - low) / 4 <= clipped.min() and clipped.max() <= high + (high - low) / 4 + 1e-9
    assert (inside := (low < free) & (free < high)).sum() > 1000 and not inside.all()
    assert_array_equal(clipped[inside], free[inside])


def test_copies_keep_the_scales_and_the_clip(tmp_path):
    X, y = logarithms(0, 2000)
    X *= [1, 1e3, 1e-4]
    model = NuLPR(C=10, tube="kernel").fit(X[:1000], y[:1000])
    assert model.intercept_[0] < model.predict(100 * X).min()
    leansvm.save(model, tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), leansvm.load(tmp_path / "model")):
        assert_array_equal(copy.predict_tube(100 * X), model.predict_tube(100 * X))
        assert_array_equal(copy.column_scales_, model.column_scales_)


@pytest.mark.parametrize(
    "params", [{"kernel": "linear"}, {"kernel": "poly", "coef0": 1}, {"basis": "linear"}]
)
def test_a_model_that_can_carry_a_trend_is_not_clipped(params):
    x = np.linspace(-1, 1, 50)[:, None]
    assert NuLPR(**params).fit(x, 2 * x[:, 0]).predict([[3]])[0] > 4


@pytest.mark.parametrize("name", ADAPTIVE)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "power_exponential", "poly"])
@pytest.mark.parametrize("shape", [(60, 5), (300, 5), (200, 60)])
def test_the_unit_of_a_column_does_not_matter(name, form, kernel, shape):
    X, y = data_for(name, *shape)
    X[:, 2], X[:, 3], X[:, 4] = 7, X[:, 3] > 2, np.maximum(X[:, 4], 0)
    rng, new = np.random.default_rng(0), X + 0.1
    units = 10.0 ** rng.uniform(-8, 8, shape[1])
    offsets = (kernel != "poly") * rng.choice([0, 273.15], shape[1])
    plain = output(make(name, kernel=kernel, tol=1e-8).fit(X, y), new)
    model = make(name, kernel=kernel, tol=1e-8).fit(form((X + offsets) * units), y)
    assert_allclose(output(model, form((new + offsets) * units)), plain, atol=1e-5)


def test_the_shaped_tube_and_the_search_have_no_units_either():
    X, y = wave(200, 3)
    for model in (NuLPR(tube="kernel"), NuLPRCV(), NuLPR(basis="linear")):
        plain, other = (model.fit(Z, y).predict_tube(2 * Z) for Z in (X, X * [1e-3, 1, 1e6]))
        assert_allclose(other, plain, atol=1e-5)


@pytest.mark.parametrize("name", ADAPTIVE)
def test_an_explicit_gamma_sees_the_columns_as_they_are(name):
    X, y = data_for(name)
    X *= [1, 5, 0.1]
    for gamma, value in ((0.2, 0.2), ("scale", 1 / (3 * X.var())), ("auto", 1 / 3)):
        model = make(name, gamma=gamma, tol=1e-8).fit(X, y)
        assert (model.column_scales_ == 1).all() and model.gamma_ == pytest.approx(value)
    adaptive = make(name, C=1).fit(X, y)
    assert_allclose(model_gram(adaptive, X), gram(scale(X), scale(X), gamma=1 / 3))
    assert (make(name).fit(scale(X), y).column_scales_ == 1).all()


def test_the_standard_models_do_not_take_the_adaptive_gamma():
    with pytest.raises(ValueError, match='gamma cannot be "adaptive"'):
        leansvm.SVR(gamma="adaptive").fit(*wave())


@pytest.mark.parametrize("name", [*LINEAR, "NuLPRCV"])
@pytest.mark.parametrize("shape", [(60, 2), (300, 30)])
def test_the_unit_of_the_weights_does_not_matter(name, shape):
    X, y = wave(*shape)
    plain = make(name).fit(X, y).predict(X)
    for weight in (1 / len(y), 1e4):
        assert_allclose(make(name).fit(X, y, sample_weight=weight).predict(X), plain, atol=1e-5)


@pytest.mark.parametrize("name", LINEAR)
@pytest.mark.parametrize("tube", ["constant", "kernel"])
@pytest.mark.parametrize("seed", range(3))
def test_a_linear_trend_goes_on_beyond_the_data(name, tube, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 6, 1000)
    y = 3 * x + np.sin(4 * x) + 0.3 * rng.normal(size=1000)
    for params in ({}, {"C": 100, "gamma": 0.3}):
        model = make(name, basis="linear", tube=tube, **params).fit(x[:, None], y)
        assert model.basis_coef_[0] == pytest.approx(3, abs=0.2)
    assert make(name, basis="linear", tube=tube).fit(x[:, None], y).predict([[20]])[0] == pytest.approx(
        59, 0.1
    )


@pytest.mark.parametrize("name", ["NuLPR", "QuantileLPR"])
def test_mostly_tied_targets_get_terms_only_where_they_gain(name):
    X, y = wave(1500, 3)
    scattered = np.where(np.random.default_rng(0).random(1500) < 0.05, y, 0)
    model = make(name).fit(X, scattered)
    programme = Programme.of(model, X, scattered)
    assert model.n_terms_ == 0 and model.status_ == "optimal"
    assert_allclose(programme.dual(model.multipliers_), programme.primal(model), rtol=1e-6)
    assert make(name).fit(X, hinge := 3 * np.maximum(X[:, 0] - 1.2, 0)).score(X, hinge) > 0.9


@pytest.mark.parametrize("name", LINEAR)
@pytest.mark.parametrize(("levels", "rarest"), [(1, 1), (2, 0.02), (20, 0.05)])
def test_a_lookup_table_is_learned_from_its_repeats(name, levels, rarest):
    rng = np.random.default_rng(levels)
    level = np.minimum(rng.random(2000) // rarest, levels - 1).astype(int)
    X, y = np.eye(levels)[level], 5 * rng.normal(size=levels)[level] + (levels == 1) * rng.normal(size=2000)
    model = make(name).fit(X, y)
    assert model.score(X, y) > (0.95 if levels > 1 else -0.01)


def test_a_quantile_has_its_own_trend():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 6, 2000)
    model = QuantileLPR(0.9, basis="linear").fit(x[:, None], x * rng.uniform(0, 1, 2000))
    assert model.basis_coef_[0] == pytest.approx(0.9, abs=0.03)


def test_dependent_basis_functions_get_the_shortest_coefficients():
    rng = np.random.default_rng(0)
    X = np.sign(rng.normal(size=(20, 70)))
    X = np.r_[X, -X]
    y = X @ rng.normal(size=70)
    for basis in ("linear", np.asarray):
        assert_allclose(NuLPR(basis=basis).fit(X, y).basis_coef_, np.linalg.pinv(X) @ y, atol=1e-8)


@pytest.mark.parametrize("rows", [10, 11, 12, 13, 20])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize(
    "estimator",
    [NuLPR(0.15, tube="kernel"), NuLPR(0.15, C=10, tube="kernel")],
    ids=["automatic", "interpolating"],
)
def test_intervals_from_a_few_rows_are_on_the_scale_of_y(rows, unit, estimator):
    covered = []
    for seed in range(30):
        X, y = wave(rows + 100, seed=seed)
        lower, upper = (
            IntervalRegressor(estimator).fit(X[:rows], unit * y[:rows]).predict_interval(X[rows:]).T / unit
        )
        assert (upper - lower).max() < 30 * y.std()
        covered.append(np.mean((lower <= y[rows:]) & (y[rows:] <= upper)))
    assert np.mean(covered) > 0.85
