"""The lean models' promises: accuracy beside simple peers, the tube, quantiles and probabilities."""

import leansvm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from conftest import wave
from leansvm import IntervalRegressor, LeanClassifier, LeanRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import norm
from sklearn.datasets import make_classification, make_friedman1, make_regression
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def fan(rows, seed):
    """A sine whose noise grows with x, and that noise's standard deviation."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 4, (rows, 1))
    spread = 0.1 + 0.25 * X[:, 0]
    return X, np.sin(2 * X[:, 0]) + spread * rng.normal(size=rows), spread


def test_it_beats_boosting_on_a_smooth_function_among_irrelevant_columns():
    X, y = make_friedman1(2500, 20, noise=1, random_state=3)
    model = LeanRegressor().fit(X[:1000], y[:1000])
    boosted = HistGradientBoostingRegressor().fit(X[:1000], y[:1000])
    assert rmse(model, X[1000:], y[1000:]) < min(1.2, 0.8 * rmse(boosted, X[1000:], y[1000:]))
    assert model.status_ == "optimal" and model.duality_gap_ <= 1e-6 and 0 < model.n_terms_ <= 256
    assert model.feature_importances_[:5].sum() > 0.98 and model.feature_importances_.sum() == pytest.approx(
        1
    )


@pytest.mark.parametrize("budget", [0, 1, 5, 49])
def test_max_terms_is_a_hard_budget(budget):
    assert LeanRegressor(budget).fit(*wave(200)).n_terms_ <= budget


def test_a_simple_function_gets_a_small_model():
    assert LeanRegressor().fit(*wave(600, 1)).n_terms_ <= 32


@pytest.mark.parametrize(
    ("rows", "features", "noise"), [(300, 200, 1), (60, 400, 20), (15, 3, 20), (40, 8, 50)]
)
def test_it_is_never_clearly_worse_than_ridge(rows, features, noise):
    X, y = make_regression(rows + 500, features, n_informative=features, noise=noise, random_state=1)
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-6, 4, 21))).fit(X[:rows], y[:rows])
    model = LeanRegressor().fit(X[:rows], y[:rows])
    assert rmse(model, X[rows:], y[rows:]) < 1.15 * rmse(ridge, X[rows:], y[rows:])


def test_wide_sparse_classes_do_as_well_as_ridge():
    rng = np.random.default_rng(0)
    X = sp.random_array((1500, 3000), density=0.02, format="csr", rng=rng)
    y = (X @ rng.normal(size=(3000, 3))).argmax(axis=1)
    ridge = RidgeClassifierCV().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
    model = LeanClassifier(8).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > ridge - 0.03
    assert_allclose(model.predict_proba(X[:50]), model.predict_proba(X[:50].toarray()), atol=1e-9)


def test_a_noiseless_simulator_is_learned_closely_from_few_rows():
    X = np.random.default_rng(0).uniform(1, 2, (1200, 5))
    y = X[:, 0] ** 2 * X[:, 1] / (X[:, 2] + X[:, 3])
    assert rmse(LeanRegressor().fit(X[:150], y[:150]), X[200:], y[200:]) < 0.01 * y.std()


@pytest.mark.parametrize("loss", ["tube", "squared"])
@pytest.mark.parametrize("nu", [0.1, 0.6])
def test_a_fraction_nu_of_the_weight_is_outside_the_tube(nu, loss):
    X, y = wave(400)
    weights = np.random.default_rng(0).uniform(0.5, 2, 400)
    model = LeanRegressor(8, nu, loss).fit(X, y, weights)
    excess = abs(y - model.predict(X)) - model.epsilon_
    assert np.average(excess > 1e-7, weights=weights) <= nu <= np.average(excess > -1e-7, weights=weights)
    assert_allclose(np.ptp(model.predict_tube(X), axis=1), 2 * model.epsilon_)
    assert model.loss_ == loss


def test_auto_predicts_the_mean_of_counts_and_never_goes_below_zero():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    mean = np.exp(X[:, 0] - 1.5)
    model = LeanRegressor(8).fit(X, rng.poisson(mean) * rng.exponential(size=3000))
    assert model.loss_ == "squared" and model.predict(X).mean() == pytest.approx(mean.mean(), rel=0.15)
    assert model.predict(10 * X).min() >= 0


@pytest.mark.parametrize("loss", ["tube", "auto"])
def test_wild_targets_do_not_spoil_the_fit(loss):
    X, y = wave(1600, noise=0.1)
    wild = y + np.resize([300, -300] + [0] * 30, 1600)
    assert rmse(LeanRegressor(16, loss=loss).fit(X[:1000], wild[:1000]), X[1000:], y[1000:]) < (
        0.2 if loss == "tube" else 1.5
    )


def test_several_outputs_share_the_terms_and_keep_their_units():
    X, y = wave(700, noise=0.05)
    Y = np.column_stack([y, 1e6 * np.cos(X[:, 1]) + 5e7])
    model = LeanRegressor(16).fit(X[:500], Y[:500])
    assert (np.std(model.predict(X[500:]) - Y[500:], axis=0) < 0.2 * Y.std(axis=0)).all()
    assert model.predict_tube(X).shape == (700, 2, 2) and model.epsilon_.shape == (2,)


def test_quantiles_follow_the_noise_and_never_cross():
    (X, y, _), (X_new, _, spread), levels = fan(3000, 0), fan(500, 1), [0.1, 0.5, 0.51, 0.9]
    model = LeanRegressor(16, quantiles=levels).fit(X, y)
    truth = np.sin(2 * X_new) + spread[:, None] * norm.ppf(levels)
    assert np.abs(model.predict_quantiles(X_new) - truth).mean() < 0.07
    assert (np.diff(model.predict_quantiles(np.linspace(-50, 50, 2001)[:, None])) >= 0).all()


def test_the_default_interval_is_the_models_own_quantiles_conformalised():
    (X, y, _), (X_new, y_new, spread) = fan(2000, 0), fan(4000, 1)
    model = IntervalRegressor(coverage=0.8).fit(X, y)
    lower, upper = model.predict_interval(X_new).T
    assert model.estimator_.quantiles == [0.1, 0.9]
    assert_allclose(upper, model.estimator_.predict_quantiles(X_new)[:, 1] + model.floor_)
    for part in (spread < 0.4, spread > 0.8):
        assert np.mean(((lower <= y_new) & (y_new <= upper))[part]) == pytest.approx(0.8, abs=0.08)


def test_only_a_supported_trend_goes_on_beyond_the_data():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 6, (1000, 3))
    y = 3 * X[:, 0] + np.sin(4 * X[:, 0]) + 2 * np.sin(X[:, 1]) + 0.2 * rng.normal(size=1000)
    model = LeanRegressor(16).fit(X, y)
    assert model.predict([[20, 3, 3]])[0] == pytest.approx(59, rel=0.1)
    wild = model.predict([[3, 1e12, 3], [3, -1e300, 1e300], [3, np.nan, np.nan]])
    assert (wild > 5).all() and (wild < 13).all()


def test_probabilities_are_calibrated_and_agree_with_the_labels():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 3))
    truth = expit(2 * np.sin(2 * X[:, 0]) + X[:, 1] - 1)
    model = LeanClassifier().fit(X[:3000], np.where(rng.random(3000) < truth[:3000], "yes", "no"))
    chances = model.predict_proba(X[3000:])
    assert np.abs(chances[:, 1] - truth[3000:]).mean() < 0.04
    assert_array_equal(model.predict(X[3000:]), model.classes_[chances.argmax(axis=1)])
    assert_allclose(expit(model.decision_function(X[3000:])), chances[:, 1])
    assert_allclose(np.exp(model.predict_log_proba(X[3000:])), chances)


def test_class_weights_move_the_odds_and_a_weightless_class_is_never_predicted():
    X, y = make_classification(
        900, 5, n_informative=3, n_classes=3, weights=[0.8, 0.1], flip_y=0.2, random_state=0
    )
    balanced = LeanClassifier(8, "balanced").fit(X, y)
    shares = np.average(balanced.predict_proba(X), axis=0, weights=balanced.class_weight_[y])
    assert_allclose(shares, 1 / 3, atol=0.03)
    assert LeanClassifier(8, {1: 0}).fit(X, y).predict_proba(10 * X)[:, 1].max() == 0


def test_weights_count_by_their_ratios_and_zero_leaves_a_row_out():
    X, y = wave(300)
    weights = np.resize([1.0, 2.0, 0.0], 300)
    model = LeanRegressor(8).fit(X, np.where(weights > 0, y, 1e6), 1024 * weights)
    kept = weights > 0
    assert_allclose(
        model.predict(X), LeanRegressor(8).fit(X[kept], y[kept], weights[kept]).predict(X), atol=1e-6
    )


@pytest.mark.parametrize("kind", [LeanRegressor, LeanClassifier])
def test_a_seed_gives_one_model_at_any_thread_count(kind):
    X, y = wave(1200, 4)
    y = y if kind is LeanRegressor else np.digitize(y, [-0.5, 0.5])
    settings = [{"n_jobs": 1}, {"n_jobs": 3}, {"random_state": 1}]
    models = [kind(48, **setting).fit(X, y) for setting in settings]
    one, three, other = (getattr(model, "predict_proba", model.predict)(X) for model in models)
    assert_array_equal(one, three)
    assert not np.array_equal(one, other)


def test_sorted_rows_and_raw_units_give_an_equally_good_model():
    X, y = wave(2500, 3)
    plain = rmse(LeanRegressor(16).fit(X[:1500], y[:1500]), X[1500:], y[1500:])
    order, raw = np.argsort(y[:1500]), X * [1e-9, 60, 1e7] + [0, 1.7e9, 0]
    model = leansvm.LeanRegressor(16).fit(raw[order], 1e-6 * y[order])
    assert rmse(model, raw[1500:], 1e-6 * y[1500:]) == pytest.approx(1e-6 * plain, rel=0.06)


def test_a_rare_category_that_weighs_much_is_kept():
    X, y = wave(8000)
    frame = pd.DataFrame({"a": X[:, 0], "shop": np.where(np.arange(8000) < 16, "new", "old")})
    labels = np.where(frame["shop"] == "new", 2, y > 0)
    assert_array_equal(LeanClassifier(4, "balanced").fit(frame, labels).predict(frame) == 2, labels == 2)


def test_many_columns_that_move_together_do_not_throw_the_terms_off():
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(1500, 2))
    X = hidden @ rng.normal(size=(2, 300)) + 0.1 * rng.normal(size=(1500, 300))
    y = np.hypot(*hidden.T) > 1.2
    assert LeanClassifier(8).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.93


def test_repeated_rows_are_not_memorised():
    (X, y), (X_new, truth) = wave(100, 5, noise=1), wave(1000, 5, noise=0, seed=1)
    model = LeanRegressor(quantiles=[0.05, 0.95]).fit(np.repeat(X, 3, axis=0), np.repeat(y, 3))
    assert rmse(model, X_new, truth) < 1.1 * rmse(RidgeCV().fit(X, y), X_new, truth)
    assert np.ptp(model.predict_quantiles(X_new), axis=1).mean() > 2.5
    labels = np.random.default_rng(0).integers(0, 2, 100)
    chances = LeanClassifier(16).fit(np.tile(X, (2, 1)), np.tile(labels, 2)).predict_proba(X_new)
    assert -np.log(chances).mean() < 0.8


def test_one_very_heavy_row_does_not_drown_the_others():
    (X, y), (X_new, truth) = wave(600), wave(500, noise=0, seed=1)
    assert rmse(LeanRegressor(16).fit(X, y, np.r_[1000, np.ones(599)]), X_new, truth) < 0.25


@pytest.mark.parametrize("seed", range(3))
def test_auto_predicts_the_mean_of_rare_large_claims(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(1000, 3)), (rng.random(1000) < 0.03) * rng.lognormal(5, 1.5, 1000)
    assert LeanRegressor(8).fit(X, y).predict(X).mean() == pytest.approx(y.mean(), rel=0.25)


def test_a_trend_stops_at_a_scales_end_and_follows_a_line_into_a_long_tail():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, (500, 1))
    ratings = np.clip(np.round(0.8 + 0.45 * x[:, 0] + 0.3 * rng.normal(size=500)), 1, 5)
    assert_allclose(LeanRegressor(4).fit(x, ratings).predict([[-20], [30]]), [1, 5], atol=0.3)
    X = rng.lognormal(0, 1.5, (300, 3))
    model = LeanRegressor().fit(X, X.sum(axis=1) + 0.2 * rng.normal(size=300))
    assert model.predict([[5000, 1, 1]])[0] == pytest.approx(5002, rel=0.02)


def test_a_category_of_many_rare_values_is_used_if_it_tells_and_harmless_if_not():
    rng = np.random.default_rng(0)
    (X, y), codes = wave(4000), rng.integers(0, 800, 4000)
    frame = pd.DataFrame(X).add_prefix("x").assign(code=pd.Categorical(codes))
    assert rmse(LeanRegressor(16).fit(frame[:3000], y[:3000]), frame[3000:], y[3000:]) < 0.22
    y = rng.normal(size=800)[codes] + 0.2 * rng.normal(size=4000)
    assert LeanRegressor(16).fit(frame[:3000], y[:3000]).score(frame[3000:], y[3000:]) > 0.5


def test_one_row_of_each_class_is_enough_to_tell_them_apart():
    X = np.random.default_rng(0).normal(size=(20, 30))
    assert LeanClassifier().fit(X, np.arange(20)).predict_proba(X).diagonal().min() > 0.3
