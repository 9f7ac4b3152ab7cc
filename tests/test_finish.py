"""The lean models' finish on awkward designs, against HiGHS and scikit-learn."""

import json

import numpy as np
import pytest
from leansvm import _core
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression, Ridge

TUBE, MEDIAN, LOW = {"Tube": {"nu": 0.4}}, {"Quantile": {"level": 0.5}}, {"Quantile": {"level": 0.1}}
KINDS = ["normal", "rare", "heavy", "zeros", "noiseless", "counts", "weights", "repeats", "twins"]


def problem(kind, rows, columns, seed=0):
    """An intercept, three features and overlapping bumps, with targets and weights."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    if kind == "repeats":
        x = x[rng.integers(40, size=rows)]
    bumps = np.exp(-0.2 * ((x[:, None] - rng.normal(size=(columns - 4, 3))) ** 2).sum(axis=2))
    phi = np.column_stack([np.ones(rows), x, bumps])
    if kind == "rare":
        phi[:, -5:] = rng.random((rows, 5)) < 2 / rows
    if kind == "twins":
        phi[:, -2:] = phi[:, 1:3]
    signal = phi @ rng.normal(size=columns)
    signal, noise = (signal - signal.mean()) / signal.std(), rng.normal(size=rows)
    y = {
        "heavy": signal + 0.1 * np.exp(x[:, 0]) * rng.standard_t(2, rows),
        "zeros": np.exp(noise) * (rng.random(rows) < 0.2),
        "noiseless": signal,
        "counts": np.round(0.3 * signal + 0.6 * noise),
        "repeats": np.round(signal + 0.5 * noise),
    }.get(kind, signal + 0.3 * noise)
    weights = np.exp(1.5 * rng.normal(size=rows) - 1) * (rng.random(rows) < 0.7)
    return phi, y, weights if kind == "weights" else np.ones(rows)


def finish(phi, y, weights, n_jobs=1, memory=None, seconds=None, **request):
    columns = phi.shape[1]
    request = {"cost": 2.0, "tol": 1e-7, "penalties": l1(columns), "start": np.zeros(columns), **request}
    text = json.dumps(request, default=np.ndarray.tolist)
    resources = (n_jobs, memory, seconds, None, None)
    return json.loads(_core.finish_design(text, phi, y.reshape(len(y), -1), weights, resources))


def l1(columns):
    return np.r_[0.0, 0.0, 0.01, 0.01, np.ones(columns - 4)]


def objective(phi, y, weights, loss, found):
    residual, eps = y - phi @ found["theta"], found["eps"]
    if loss is TUBE:
        losses = np.maximum(abs(residual) - eps, 0) + loss["Tube"]["nu"] * eps
    else:
        losses = np.maximum(residual, 0) - (1 - loss["Quantile"]["level"]) * residual
    return l1(phi.shape[1]) @ np.abs(found["theta"]) + 2.0 * weights @ losses


def highs(phi, y, weights, loss):
    """The optimum of the dual programme."""
    costs, limits = 2.0 * weights, np.tile(l1(phi.shape[1]), 2)
    prices = sparse.csr_array(np.vstack([phi.T, -phi.T]))
    if loss is TUBE:
        prices = sparse.vstack([sparse.hstack([prices, -prices]), np.ones((1, 2 * len(y)))])
        limits, y = np.r_[limits, loss["Tube"]["nu"] * costs.sum()], np.r_[y, -y]
        bounds = np.outer(np.tile(costs, 2), [0, 1])
    else:
        bounds = np.outer(costs, loss["Quantile"]["level"] - np.array([1, 0]))
    return -linprog(-y, prices, limits, bounds=bounds).fun


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("rows", "columns"), [(50, 90), (1500, 14)])
def test_the_tube_and_quantiles_match_highs(kind, rows, columns):
    data = problem(kind, rows, columns)
    for loss, found in zip([TUBE, MEDIAN, LOW], finish(*data, losses=[TUBE, MEDIAN, LOW]), strict=True):
        assert found["status"] == "optimal"
        assert found["objective"] == pytest.approx(objective(*data, loss, found), rel=1e-9)
        assert found["objective"] == pytest.approx(highs(*data, loss), rel=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_many_rows_reach_a_vertex_in_little_memory(kind):
    phi, y, weights = problem(kind, 40_000, 12, seed=1)
    tube, low = finish(phi, y, weights, losses=[TUBE, LOW], memory=4)
    assert tube["status"] == low["status"] == "optimal"
    beyond = abs(y - phi @ tube["theta"]) - tube["eps"]
    outside, not_inside = (np.average(rows, weights=weights) for rows in (beyond > 1e-8, beyond > -1e-8))
    assert outside <= 0.4 + 1e-12
    assert not_inside >= 0.4 - 1e-12 or tube["eps"] == 0
    residual = y - phi @ low["theta"]
    below, not_above = (np.average(rows, weights=weights) for rows in (residual < -1e-8, residual < 1e-8))
    assert below - 1e-12 <= 0.1 <= not_above + 1e-12


def test_threads_memory_and_company_change_no_bit():
    data = problem("heavy", 9000, 30)
    alone = finish(*data, losses=[TUBE])[0]
    assert finish(*data, losses=[LOW, TUBE], n_jobs=3, memory=3)[1] == alone
    labels = np.digitize(data[1], [-0.5, 0.5]).astype(float)
    request = {"classes": 3, "penalties": np.ones(30), "prior": np.zeros(90), "start": np.zeros(90)}
    assert finish(data[0], labels, data[2], **request) == finish(data[0], labels, data[2], 3, **request)


def test_a_time_limit_leaves_a_true_gap():
    data = problem("normal", 1500, 14)
    (found,) = finish(*data, losses=[TUBE], seconds=1e-9)
    assert found["status"] == "time_limit"
    assert found["objective"] == pytest.approx(objective(*data, TUBE, found))
    assert found["objective"] * (1 - found["gap"]) <= highs(*data, TUBE)


@pytest.mark.parametrize(("kind", "rows", "columns"), [("weights", 700, 20), ("twins", 30, 60)])
def test_squared_error_matches_ridge_regression(kind, rows, columns):
    phi, y, weights = problem(kind, rows, columns)
    y, rng = np.column_stack([y, y**2]), np.random.default_rng(1)
    ridge, (prior, start) = rng.uniform(0.01, 1, columns), rng.normal(size=(2, 2, columns))
    (found,) = finish(phi, y, weights, penalties=ridge, prior=prior.ravel(), start=start.ravel())
    peer = Ridge(1.0, fit_intercept=False).fit(phi / ridge**0.5, y - phi @ prior.T, weights)
    theta = prior + peer.coef_ / ridge**0.5
    expected = (weights @ (y - phi @ theta.T) ** 2).sum() + (ridge * (theta - prior) ** 2).sum()
    assert found["status"] == "optimal"
    np.testing.assert_allclose(found["theta"], theta.ravel(), atol=1e-7)
    assert found["objective"] == pytest.approx(expected / 2, rel=1e-9)


@pytest.mark.parametrize("classes", [2, 3, 40])
@pytest.mark.parametrize("tol", [1e-2, 1e-9])
def test_the_softmax_matches_logistic_regression_within_its_gap(classes, tol):
    phi, y, weights = problem("weights", 900, 12)
    labels = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    ridge, scores = np.linspace(0.05, 1, 12), 1 if classes == 2 else classes
    start = np.random.default_rng(2).normal(size=12 * scores)
    request = {"classes": classes, "penalties": ridge, "prior": 0 * start, "start": start, "tol": tol}
    (found,) = finish(phi, labels.astype(float), weights, **request)

    def value(theta):
        odds = np.pad(phi @ theta.T, ((0, 0), (classes - scores, 0)))
        return -weights @ log_softmax(odds, axis=1)[np.arange(900), labels] + (ridge * theta**2).sum() / 2

    peer = LogisticRegression(fit_intercept=False, solver="newton-cholesky", tol=1e-10)
    best = value(peer.fit(phi / ridge**0.5, labels, weights).coef_ / ridge**0.5)
    assert found["status"] == "optimal"
    assert found["gap"] <= tol
    assert found["objective"] == pytest.approx(value(np.reshape(found["theta"], (scores, 12))), rel=1e-11)
    assert found["objective"] * (1 - found["gap"]) - 1e-9 <= best <= found["objective"] + 1e-9
