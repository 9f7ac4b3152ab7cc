"""Seeded random problems, each checked against HiGHS or the optimality conditions in float64.

python tests/sweep.py [COUNT [FIRST_SEED]]
"""

import sys
import time
import traceback
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import leansvm
import numpy as np
from oracles import KERNELS, Programme, kkt_violation, model_gram

MODELS = ["NuLPR"] * 4 + [
    "LPR",
    "QuantileLPR",
    "SVC",
    "NuSVC",
    "NearestPointSVC",
    "SVR",
    "NuSVR",
    "OneClassSVM",
]
#: No problem of these sizes should take nearly this long.
HANG_SECONDS = 60


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def make_data(rng, most_rows):
    n, d = int(log_uniform(rng, 4, most_rows)), int(log_uniform(rng, 1, 30))
    X = rng.normal(size=(n, d)) if rng.random() < 0.7 else rng.integers(-2, 3, (n, d)).astype(float)
    if rng.random() < 0.2:
        X = X[rng.integers(0, max(n // 3, 2), n)]
    y = np.sin(X @ rng.normal(size=d) / np.sqrt(d) * 2) + rng.choice([0, 0.01, 0.3, 1]) * rng.normal(size=n)
    if rng.random() < 0.2:
        y = np.round(y * rng.choice([1, 3])) if rng.random() < 0.5 else np.maximum(y, 0)
    if rng.random() < 0.15:
        y[rng.integers(0, n, 2)] += rng.normal(size=2) * log_uniform(rng, 10, 1e4)
    if rng.random() < 0.1:
        X[rng.integers(0, n)] *= 10
    if rng.random() < 0.2:
        X = X * log_uniform(rng, 1e-2, 1e2, d) + rng.choice([0, 100]) * rng.normal(size=d)
    weights = np.ones(n)
    if rng.random() < 0.3:
        weights = rng.integers(0, 4, n).astype(float) if rng.random() < 0.5 else log_uniform(rng, 0.01, 10, n)
        weights[:4] = np.maximum(weights[:4], 1)
    return X, y, weights


def make_problem(seed):
    rng = np.random.default_rng(seed)
    name = rng.choice(MODELS)
    linear = name.endswith("LPR")
    X, y, weights = make_data(rng, 250 if linear else 3000 if rng.random() < 0.1 else 400)
    model = getattr(leansvm, name)(n_jobs=1)
    scale = log_uniform(rng, 1e-6, 1e9) if rng.random() < 0.2 and not name.endswith("SVC") else 1.0
    choices = {
        "kernel": rng.choice(KERNELS[:-1] if name == "NearestPointSVC" else KERNELS, p=None).item(),
        "gamma": log_uniform(rng, 0.03, 10) / ((X * X).mean() * X.shape[1] or 1),
        "degree": int(rng.integers(2, 5)),
        "coef0": rng.choice([0.0, 1.0]),
        "power": rng.choice([0.5, 1.0, 1.7]),
        "C": log_uniform(rng, 0.01, 1000) * (1 if linear else scale),
        "nu": 1.0 if rng.random() < 0.05 else rng.uniform(0.02, 1),
        "epsilon": rng.choice([0, 0.01, 0.1, 0.5]) * scale,
        "quantile": rng.uniform(0.05, 0.95),
    }
    if choices["kernel"] in ("rbf", "power_exponential"):
        choices["gamma"] = log_uniform(rng, 0.03, 10) / (X.var(axis=0).sum() or 1) ** (
            1 if choices["kernel"] == "rbf" else choices["power"] / 2
        )
    if linear:
        choices["solver"] = "interior-point" if rng.random() < 0.2 else "auto"
        choices["basis"] = "linear" if rng.random() < 0.15 else None
        choices["tube"] = (lambda X: abs(X[:, :2])) if rng.random() < 0.15 else "constant"
    y = y * scale
    if name.endswith("SVC"):
        y = np.argsort(np.argsort(y + 1e-9 * rng.normal(size=len(y)))) * rng.integers(2, 4) // len(y)
        y[:2] = 0, 1
        totals = np.bincount(y, weights)
        choices["nu"] *= 2 * totals[totals > 0].min() / (totals[totals > 0].min() + totals.max())
    return (
        model.set_params(**{key: choices[key] for key in model.get_params() if key in choices}),
        X,
        y,
        weights,
    )


def spread(y, weights):
    """A bound on the spread that tolerances are relative to."""
    kept = y[weights > 0]
    return np.ptp(kept) or 1.0


def check_linear_programme(model, X, y, weights):
    programme = Programme.of(model, X, y, weights)
    primal, dual = programme.primal(model), programme.dual(model.multipliers_)
    costs = programme.above.sum() + programme.below.sum()
    size = abs(programme.K[:, model.support_]) @ abs(model.dual_coef_[0]) + abs(y) + abs(model.intercept_)
    if model.basis:
        size = size + abs(X) @ abs(model.basis_coef_)
    rounding = 1e-14 * costs * (size.max() + spread(y, weights))
    assert abs(primal - model.objective_) <= 1e-9 * primal + rounding, "objective_ is not the objective"
    assert primal - dual <= 1.001 * model.duality_gap_ * primal + 1e-9 * primal + rounding, (
        "the gap is larger than claimed"
    )
    if (highs := programme.highs()) is not None:
        assert dual <= highs * (1 + 1e-8) + rounding, "the lower bound is above HiGHS's objective"
        assert model.status_ != "optimal" or primal <= highs * (1 + model.tol) + rounding, "HiGHS is better"


def check_quadratic_programme(model, X, y, weights):
    if model.status_ != "optimal":
        return
    one_class = isinstance(model, leansvm.OneClassSVM)
    # The linear kernel's problem is the same on centred data, where NumPy can check it accurately.
    K = model_gram(model, X - X.mean(axis=0) if model.kernel == "linear" and not one_class else X)
    unit = (
        min(1.5 * spread(y, weights), model.C * weights[weights > 0].mean())
        if hasattr(model, "epsilon_")
        else 1
    )
    if one_class:
        unit = weights[weights > 0].mean() * max(1, 1e-4 * abs(np.diag(K)[weights > 0]).mean())
    if hasattr(model, "epsilon_") and not np.ptp(y[weights > 0]):
        unit = model.C * weights[weights > 0].mean()
    rounding = 1e-15 * (abs(K[:, model.support_]) @ abs(model.dual_coef_).max(axis=0)).max()
    assert kkt_violation(model, K, y, weights) <= 1.001 * model.tol * unit + rounding, "tol does not hold"


def run(seed):
    """The outcome: a status, or a description of what went wrong."""
    model, X, y, weights = make_problem(seed)
    start = time.perf_counter()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model.fit(X, y, sample_weight=weights)
        assert time.perf_counter() - start < HANG_SECONDS, "too slow"
        (check_linear_programme if hasattr(model, "multipliers_") else check_quadratic_programme)(
            model, X, y, weights
        )
        assert np.isfinite(getattr(model, "decision_function", model.predict)(X)).all()
    except BaseException as error:  # A panic is not an Exception.
        if isinstance(error, KeyboardInterrupt):
            raise
        return f"FAILED {traceback.extract_tb(error.__traceback__)[-1].line[:70]} {error!r}"
    return model.status_


def main(count=10_000, first=0):
    seeds, outcomes = range(first, first + count), Counter()
    with ProcessPoolExecutor() as pool:
        for seed, outcome in zip(seeds, pool.map(run, seeds, chunksize=20), strict=True):
            outcomes[outcome.split()[0]] += 1
            if outcome not in ("optimal", "hulls_meet"):
                model, X, *_ = make_problem(seed)
                print(f"seed {seed}: {type(model).__name__} {model.kernel} {X.shape}: {outcome}", flush=True)
    # Hulls that meet are an answer: the optimum is the zero function, and the fit says so.
    solved = (outcomes["optimal"] + outcomes["hulls_meet"]) / count
    print(f"{dict(outcomes)}: {solved:.2%} solved")
    return int(outcomes["FAILED"] > 0 or solved < 0.999)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
