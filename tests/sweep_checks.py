"""Checks of what a fit claims, in float64 and without leansvm. Each returns notes to be counted."""

from dataclasses import replace

import leansvm
import numpy as np
from oracles import Programme, _pair_violation, dual_coef, kkt_violation, model_gram, pair_problems
from scipy.linalg.lapack import dpstrf
from scipy.optimize import linprog
from sklearn.base import clone

#: HiGHS takes minutes on more rows. The dual point is a proof at any size.
MOST_HIGHS_ROWS = 250
MOST_HULL_ENTRIES = 60_000


def quantile(values, weights, level):
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    return values[order][np.searchsorted(totals, level * totals[-1])] if len(values) else 0.0


def spread(y, weights):
    """What tolerances are relative to: the weighted median distance from the median, ties aside."""
    y, weights = y[weights > 0], weights[weights > 0]
    distances = abs(y - quantile(y, weights, 0.5))
    apart = distances > 1e-12 * quantile(distances[distances > 0], weights[distances > 0], 0.9)
    return quantile(distances[apart], weights[apart], 0.5)


def check_linear_programme(model, X, y, weights):
    programme, notes = claimed_programme(model, X, y, weights)
    primal, dual = programme.primal(model), programme.dual(model.multipliers_)
    costs = programme.above.sum() + programme.below.sum()
    size = abs(programme.K[:, model.support_]) @ abs(model.dual_coef_[0]) + abs(y) + abs(model.intercept_)
    if model.basis:
        size = size + abs(X) @ abs(model.basis_coef_)
    rounding = 1e-14 * costs * (size.max() + spread(y, weights))
    assert model.max_terms is None or len(model.support_) <= model.max_terms, "too many terms"
    assert model.status_ != "optimal" or model.duality_gap_ <= model.tol, "the gap is above tol"
    assert abs(primal - model.objective_) <= 1e-9 * primal + rounding, "objective_ is not the objective"
    assert dual <= primal * (1 + 1e-9) + rounding, "the lower bound is above the objective"
    assert primal - dual <= (1.001 * model.duality_gap_ + 1e-9) * primal + rounding, "the gap is larger"
    if len(y) > MOST_HIGHS_ROWS:
        return notes
    if (highs := programme.highs()) is None:
        return [*notes, "HiGHS failed"]
    assert dual <= highs * (1 + 1e-8) + rounding, "the lower bound is above HiGHS's objective"
    assert model.status_ != "optimal" or primal <= highs * (1 + model.tol) + rounding, "HiGHS is better"
    return [*notes, "HiGHS agreed"]


def claimed_programme(model, X, y, weights):
    """The programme, on the model's own terms alone if it pruned them, and with any held intercept."""
    programme, beta = Programme.of(model, X, y, weights), model.multipliers_
    budget, notes = model.max_terms or np.inf, []
    if model.C == "auto":
        held = model.basis is None and abs(beta.sum()) > 1e-9 * abs(beta).sum()
        if held:
            median = model.intercept_[0]
            sides = np.sign(y - median) * ~np.isclose(y, median, rtol=1e-12, atol=0)
            heavier = max(weights @ (sides > 0), weights @ (sides < 0)) / weights.sum()
            assert heavier <= 0.5 + 1e-12, "the multipliers do not sum to 0, and the intercept is no median"
            programme, notes = (
                replace(programme, y=y - median, basis=programme.basis[:, :0]),
                ["intercept held"],
            )
        distinct = len(np.unique(np.c_[X, y][weights > 0], axis=0))
        budget = min(budget, np.clip(-(-distinct // 4), 25, 2000) - 1)
    prices = abs(programme.K.T @ beta) - 1e-14 * abs(programme.K).T @ abs(beta)
    if budget == np.inf or prices.max() <= 1 + 1e-9:
        return programme, notes
    whole = clone(model).set_params(C=model.C_, gamma=model.gamma_, max_terms=None)
    whole.set_params(scale_columns=bool(np.any(model.column_scales_ != 1))).fit(X, y, sample_weight=weights)
    assert len(whole.support_) > budget / 2, "columns violate the dual, and there was no need to prune"
    return replace(programme, K=programme.K * np.isin(np.arange(len(y)), model.support_)), [*notes, "pruned"]


def check_quadratic_programme(model, X, y, weights):
    """The gap must be true however the solve ended, against a recomputation of every gradient."""
    one_class, kept = isinstance(model, leansvm.OneClassSVM), weights > 0
    # The linear kernel's problem is the same on centred data, where NumPy can check it accurately.
    K = model_gram(model, X - X.mean(axis=0) if model.kernel == "linear" and not one_class else X)
    if model.status_ == "hulls_meet":
        return check_meeting_hulls(model, K, y, weights)
    if model.status_ != "optimal":
        return []
    unit, mean_weight = 1, weights[kept].mean()
    if hasattr(model, "epsilon_"):
        unit = min(1.5 * spread(y, weights) or np.inf, model.C * mean_weight)
    if one_class:
        diagonal = abs(np.diag(K)[kept]).mean()
        unit = min(mean_weight, model.nu * weights.sum()) * min(diagonal, max(1, 1e-4 * diagonal))
    assert model.optimality_gap_ <= model.tol, "the gap is above tol"
    allowed = (1.001 * model.optimality_gap_ + 1e-9) * unit + rounding_of(model, K)
    assert kkt_violation(model, K, y, weights) <= allowed, "the violation is larger than claimed"
    return []


def rounding_of(model, K):
    return 1e-15 * (abs(K[:, model.support_]) @ abs(dual_coef(model)).max(axis=0)).max()


def check_meeting_hulls(model, K, y, weights):
    """HiGHS must find that the hulls of each pair without terms meet. The other pairs must be solved."""
    separations = []
    for rows, signs, a, _ in pair_problems(model, y, weights):
        block = K[np.ix_(rows, rows)]
        if a.any() or len(set(signs)) < 2:
            violation = _pair_violation(model, block, signs, a, weights[rows])
            assert violation <= 1.001 * model.tol + rounding_of(model, K), "another pair misses tol"
        else:
            reach = 2 * weights[rows] / (model.nu * weights[rows].sum())
            separations.append(hull_separation(block, signs, reach, model.kernel != "sigmoid"))
    assert separations, "every pair has terms"
    assert all(found is None or found <= 1.5e-6 for found in separations), "the hulls are apart"
    return ["hulls too large for HiGHS" if None in separations else "HiGHS found that the hulls meet"]


def hull_separation(K, signs, reach, definite):
    """The least, over points of the two reduced hulls, of their largest difference in any feature."""
    features = K / (abs(np.diag(K)).mean() or 1)
    if definite:
        factor, order, rank, _ = dpstrf(features, lower=True, tol=1e-14)
        features = np.tril(factor)[np.argsort(order), :rank]
    if features.size > MOST_HULL_ENTRIES:
        return None
    lean, ones = features.T * signs, np.ones((features.shape[1], 1))
    found = linprog(
        np.r_[0 * signs, 1],
        np.block([[lean, -ones], [-lean, -ones]]),
        np.zeros(2 * len(ones)),
        np.c_[[signs > 0, signs < 0], [0, 0]],
        [1, 1],
        [*((0, most * (1 + 1e-12)) for most in reach), (0, None)],
        options={"time_limit": 60},
    )
    assert found.status == 0, "HiGHS could not compare the hulls"
    return found.fun
