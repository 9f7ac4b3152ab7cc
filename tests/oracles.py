"""Independent truth: kernels by their formulas, HiGHS, and optimality conditions in NumPy."""

from dataclasses import dataclass
from itertools import combinations

import leansvm
import numpy as np
from scipy.optimize import linprog
from scipy.sparse import issparse
from scipy.spatial.distance import cdist

KERNELS = ["rbf", "power_exponential", "linear", "poly", "sigmoid"]


def gram(X, Z, kernel="rbf", gamma=1.0, degree=3, coef0=0.0, power=1.0):
    if kernel == "rbf":
        return np.exp(-gamma * cdist(X, Z, "sqeuclidean"))
    if kernel == "power_exponential":
        return np.exp(-gamma * cdist(X, Z) ** power)
    products = np.asarray(X, dtype=float) @ np.asarray(Z, dtype=float).T
    if kernel == "poly":
        return (gamma * products + coef0) ** degree
    return np.tanh(gamma * products + coef0) if kernel == "sigmoid" else products


def model_gram(model, X, Z=None):
    X, Z = (rows / model.column_scales_ for rows in (X, X if Z is None else Z))
    return gram(X, Z, model.kernel, model.gamma_, model.degree, model.coef0, model.power)


@dataclass
class Programme:
    """A regression LP: f = K·α + Φ·c, half-width ε + Ψ·e, and a cost for each side of each row."""

    K: np.ndarray
    y: np.ndarray
    above: np.ndarray
    below: np.ndarray
    epsilon: float
    basis: np.ndarray
    widths: np.ndarray
    width_costs: np.ndarray

    @classmethod
    def of(cls, model, X, y, weights=None, K=None):
        """The programme that a fitted estimator claims to have solved."""
        weights = np.ones(len(y)) if weights is None else weights
        costs, ones = model.C_ * weights, np.ones((len(y), 1))
        basis = np.c_[ones, model.basis(X)] if callable(model.basis) else ones
        if model.basis == "linear":  # That trend, with its intercept, is fitted beforehand.
            y, basis = y - X @ model.basis_coef_ - model.intercept_, ones[:, :0]
        widths = np.empty((len(y), 0))
        if hasattr(model, "nu"):
            widths = np.c_[ones, model.tube(X)] if callable(model.tube) else ones
        q = getattr(model, "quantile", None)
        sides = (costs, costs) if q is None else (q * costs, (1 - q) * costs)
        K = (model_gram(model, X) if K is None else K) * (weights > 0)
        return cls(
            K,
            y,
            *sides,
            getattr(model, "epsilon", 0.0),
            basis,
            widths,
            getattr(model, "nu", 0) * costs @ widths,
        )

    def objective(self, alpha, coefficients, width_coefficients):
        residual = self.y - self.K @ alpha - self.basis @ coefficients
        half = self.epsilon + self.widths @ width_coefficients
        loss = self.above @ np.maximum(residual - half, 0) + self.below @ np.maximum(-residual - half, 0)
        return abs(alpha).sum() + loss + self.width_costs @ width_coefficients

    def primal(self, model):
        alpha = np.zeros(len(self.y))
        alpha[model.support_] = model.dual_coef_[0]
        widths = model.tube_coef_[: self.widths.shape[1]]
        assert (widths >= 0).all()
        return self.objective(
            alpha, np.r_[model.intercept_, model.basis_coef_][: self.basis.shape[1]], widths
        )

    def dual(self, beta, slack=1e-9):
        """The dual objective, after checking that β is feasible."""
        assert (beta <= self.above * (1 + 1e-12)).all() and (-beta <= self.below * (1 + 1e-12)).all()
        rounding = 1e-14 * abs(self.K).T @ abs(beta)
        assert (abs(self.K.T @ beta) <= 1 + slack + rounding).all()
        assert (abs(self.basis.T @ beta) <= slack * abs(self.basis).max(axis=0) * abs(beta).sum()).all()
        assert (self.widths.T @ abs(beta) <= self.width_costs * (1 + slack)).all()
        return (self.y - np.median(self.y) * bool(self.basis.size)) @ beta - self.epsilon * abs(beta).sum()

    def highs(self):
        """The objective at HiGHS's solution, or None if HiGHS fails."""
        n, free = len(self.y), self.basis.shape[1]
        fit = np.c_[self.basis, self.K, -self.K]
        A = np.block(
            [
                [fit, self.widths, np.eye(n), np.zeros((n, n))],
                [-fit, self.widths, np.zeros((n, n)), np.eye(n)],
            ]
        )
        cost = np.r_[np.zeros(free), np.ones(2 * n), self.width_costs, self.above, self.below]
        bounds = [(None, None)] * free + [(0, None)] * (len(cost) - free)
        scale = abs(self.y).max() or 1.0
        rhs = (self.epsilon - np.r_[self.y, -self.y]) / scale
        tight = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10, "time_limit": 20}
        result = linprog(cost, -A, rhs, bounds=bounds, options=tight)
        if result.status != 0:
            return None
        coefficients, plus, minus, widths, _ = np.split(
            result.x * scale, np.cumsum([free, n, n, len(self.width_costs)])
        )
        return self.objective(plus - minus, coefficients, np.maximum(widths, 0))


def _violation(gradient, value, low, high):
    """By how much a variable that can fall has a greater gradient than one that can rise."""
    margin = 1e-11 * np.minimum(high - low, abs(value))
    return max(
        gradient[value > low + margin].max(initial=-np.inf)
        - gradient[value < high - margin].min(initial=np.inf),
        0,
    )


def dual_coef(model):
    return model.dual_coef_.toarray() if issparse(model.dual_coef_) else model.dual_coef_


def pair_problems(model, y, weights):
    """For each pair of classes: its rows, their signs, their coefficients and its intercept."""
    places, flip = np.searchsorted(model.classes_, y), -1 if len(model.classes_) == 2 else 1
    packed = dual_coef(model)
    for (i, j), intercept in zip(combinations(range(len(model.classes_)), 2), model.intercept_, strict=True):
        coefficients = np.zeros(len(y))
        coefficients[model.support_] = np.where(places[model.support_] == i, packed[j - 1], packed[i])
        rows = np.flatnonzero(np.isin(places, (i, j)) & (weights > 0))
        yield rows, np.where(places[rows] == i, 1.0, -1.0), flip * coefficients[rows], flip * intercept


def kkt_violation(model, K, y=None, weights=None):
    """A quadratic model's violation of its optimality conditions, recomputed in float64.

    It is in units of the margin, of y for regression, and of the decision function for one class.
    """
    weights = np.ones(len(K)) if weights is None else weights
    if hasattr(model, "classes_"):
        weights = weights * model.class_weight_[np.searchsorted(model.classes_, y)]
        pairs = pair_problems(model, y, weights)
        return max(
            _pair_violation(model, K[np.ix_(rows, rows)], signs, a, weights[rows])
            for rows, signs, a, _ in pairs
        )
    a = np.zeros(len(K))
    a[model.support_] = dual_coef(model)[0]
    assert not a[weights == 0].any()
    keep = weights > 0
    fit, a, weights = (K @ a)[keep], a[keep], weights[keep]
    if isinstance(model, leansvm.OneClassSVM):
        assert (
            np.isclose(a.sum(), model.nu * weights.sum(), rtol=1e-9)
            and (a >= 0).all()
            and (a <= weights).all()
        )
        return _violation(fit, a, 0 * a, weights)
    box, residual = model.C * weights, fit - y[keep]
    assert abs(a.sum()) <= 1e-9 * box.sum() and (abs(a) <= box * (1 + 1e-12)).all()
    if isinstance(model, leansvm.NuSVR):
        spare = model.nu * box.sum() - abs(a).sum()
        assert spare >= -1e-9 * box.sum()
        edges = [
            _violation(residual, np.clip(a, low, high), low, high)
            for low, high in ((0 * box, box), (-box, 0 * box))
        ]
        if spare <= 1e-9 * box.sum():
            return max(edges)
        # Mass that stands on both edges closes the tube, and each edge has its own tolerance.
        return _violation(residual, a, -box, box) / 2
    gradient = np.r_[residual + model.epsilon, residual - model.epsilon]
    return _violation(
        gradient, np.r_[np.maximum(a, 0), np.minimum(a, 0)], np.r_[0 * box, -box], np.r_[box, 0 * box]
    )


def _pair_violation(model, K, signs, a, weights):
    if len(set(signs)) < 2:
        return 0.0
    assert abs(a.sum()) <= 1e-9 * abs(a).sum() and (a * signs >= 0).all()
    fit = K @ a
    if isinstance(model, leansvm.NearestPointSVC):
        fit = fit + a / (model.C * weights)
        return 1 - abs(a).sum() / 2 * (fit[signs > 0].min() - fit[signs < 0].max()) / (a @ fit)
    box = weights * (model.C if isinstance(model, leansvm.SVC) else abs(a).sum() / (model.nu * weights.sum()))
    assert (abs(a) <= box * (1 + 1e-9)).all()
    low, high = np.minimum(signs * box, 0), np.maximum(signs * box, 0)
    groups = [signs != 0] if isinstance(model, leansvm.SVC) else [signs > 0, signs < 0]
    return max(_violation((fit - signs)[g], a[g], low[g], high[g]) for g in groups)
