"""The linear programmes against HiGHS, the NumPy reference and the paper's propositions."""

import numpy as np
import pytest
from conftest import LINEAR, make, wave
from leansvm import LPR, NuLPR, QuantileLPR, reference
from numpy.testing import assert_allclose, assert_array_equal
from oracles import KERNELS, Programme, gram, model_gram
from sklearn.exceptions import ConvergenceWarning

pytestmark = pytest.mark.filterwarnings("ignore:.*collapsed the tube")


def assert_optimal(model, X, y, weights=None, K=None):
    programme = Programme.of(model, X, y, weights, K)
    assert model.status_ == "optimal" and model.duality_gap_ <= 1e-6
    assert_allclose(
        [programme.primal(model), programme.dual(model.multipliers_), programme.highs()],
        model.objective_,
        rtol=1e-6,
    )


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("nu", [0.02, 0.2, 0.5, 1.0])
@pytest.mark.parametrize("C", [0.01, 1, 30, 1000])
def test_both_solvers_match_highs_and_the_reference(kernel, nu, C):
    X, y = wave(50)
    for solver in ("auto", "interior-point"):
        model = NuLPR(nu, C, kernel=kernel, gamma=0.5, coef0=0.3, solver=solver).fit(X, y)
        assert_optimal(model, X, y)
        assert (abs(model.dual_coef_) > 1e-7).all()
        # A vertex has at most as many terms as rows on the edges.
        assert (
            len(model.support_)
            <= np.isclose(abs(y - model.predict(X)), model.epsilon_, rtol=0, atol=1e-8).sum()
        )
    assert_allclose(reference.nu_lpr(model_gram(model, X), y, C, nu).objective, model.objective_, rtol=1e-6)


@pytest.mark.parametrize("solver", ["auto", "interior-point"])
@pytest.mark.parametrize("basis", [None, "linear", np.cos])
@pytest.mark.parametrize(
    "model",
    [NuLPR(0.3), NuLPR(0.3, tube=np.square), LPR(0.15), LPR(0), QuantileLPR(0.1), QuantileLPR(0.8)],
    ids=repr,
)
def test_each_formulation_matches_highs(model, basis, solver):
    X, y = wave(90)
    weights = np.random.default_rng(1).integers(0, 4, 90) / 2
    model.set_params(C=3, basis=basis, solver=solver).fit(X, y, sample_weight=weights)
    assert_optimal(model, X, y, weights)


def test_a_kernel_need_not_be_symmetric():
    X, y = wave(60)
    K = gram(X, X) * np.random.default_rng(0).uniform(0.5, 2, 60)
    model = NuLPR(C=2, kernel="precomputed").fit(K, y)
    assert_optimal(model, X, y, K=K)
    assert_allclose(
        model.predict(K), K[:, model.support_] @ model.dual_coef_[0] + model.intercept_, atol=1e-12
    )


@pytest.mark.parametrize(("noise", "C", "gamma"), [(0.3, 10, 0.25), (0.3, 1000, 0.01), (0, 100, 0.1)])
def test_a_few_lines_of_numpy_confirm_a_large_fit(noise, C, gamma):
    X, y = wave(4000, 4, noise)
    model, nu = NuLPR(C=C, gamma=gamma).fit(X, y), 0.5
    K, alpha, beta = gram(X, X, gamma=gamma), model.dual_coef_[0], model.multipliers_
    residual = y - K[:, model.support_] @ alpha - model.intercept_
    primal = abs(alpha).sum() + C * (
        np.maximum(abs(residual) - model.epsilon_, 0).sum() + nu * len(y) * model.epsilon_
    )
    assert abs(K.T @ beta).max() <= 1 + 1e-8 and abs(beta).max() <= C
    assert abs(beta.sum()) < 1e-8 * C and abs(beta).sum() <= C * nu * len(y) * (1 + 1e-9)
    assert abs(primal - y @ beta) <= 1e-6 * primal


def random_fit(seed, **params):
    rng = np.random.default_rng(seed)
    X, y = wave(rng.integers(30, 300), rng.integers(1, 4), seed=seed)
    model = NuLPR(
        rng.uniform(0.05, 0.9), 10 ** rng.uniform(-1, 1), kernel=rng.choice(KERNELS).item(), **params
    )
    return model.fit(X, y), X, y


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("max_iter", [-1, 3])
@pytest.mark.parametrize("seed", range(25))
def test_proposition_1_holds_for_each_edge_even_after_an_early_stop(seed, max_iter):
    model, X, y = random_fit(seed, max_iter=max_iter)
    lower, upper = model.predict_tube(X).T
    for excess in (y - upper, lower - y):
        assert model.epsilon_ == 0 or np.mean(excess > 1e-8) <= model.nu / 2
        assert np.mean(excess > -1e-8) >= model.nu / 2
    assert_array_equal(model.tube_support_, np.flatnonzero(np.maximum(y - upper, lower - y) > -1e-8))


@pytest.mark.parametrize("seed", range(25))
def test_proposition_2_targets_outside_the_tube_can_move(seed):
    model, X, y = random_fit(seed)
    before = model.predict_tube(X)
    excess = np.maximum(y - before[:, 1], 0) - np.maximum(before[:, 0] - y, 0)
    moved = y + excess * (abs(excess) > 1e-6) * np.random.default_rng(seed).uniform(-0.5, 1000, len(y))
    assert_allclose(model.fit(X, moved).predict_tube(X), before, atol=1e-6)


@pytest.mark.parametrize("seed", range(25))
def test_the_solution_scales_and_shifts_with_y(seed):
    model, X, y = random_fit(seed)
    tube, objective, factor = model.predict_tube(X), model.objective_, 10.0 ** (seed - 12) * (-1) ** seed
    model.fit(X, factor * (y + 7))
    assert_allclose(np.sort(model.predict_tube(X) / factor) - 7, tube, atol=1e-6)
    assert_allclose(model.objective_, abs(factor) * objective, rtol=1e-6)


@pytest.mark.parametrize("name", LINEAR)
@pytest.mark.parametrize(
    ("limit", "status"), [({"max_iter": 4}, "iteration_limit"), ({"time_limit": 1e-3}, "time_limit")]
)
def test_a_missed_tolerance_warns_with_a_true_gap(name, limit, status):
    X, y = wave(1500, 5)
    with pytest.warns(ConvergenceWarning) as caught:
        model = make(name, C=10, **limit).fit(X, y)
    assert model.status_ == status and model.duality_gap_ > 1e-6
    assert f"gap of {model.duality_gap_:.1e}".split("e-")[0].split("e+")[0] in str(caught[0].message)
    programme = Programme.of(model, X, y)
    assert 1 - programme.dual(model.multipliers_) / programme.primal(model) <= model.duality_gap_ + 1e-9


def test_automatic_C_is_10_on_ordinary_data():
    assert NuLPR().fit(*wave(500, 3)).C_ == 10


@pytest.mark.parametrize("shape", [(120, 10), (600, 12), (600, 60)])
def test_automatic_C_stays_within_its_budget_and_solves_its_own_programme(shape):
    X, y = wave(*shape)
    model = NuLPR().fit(X, y)
    assert 10 < model.n_terms_ < len(y) / 4
    budget = np.ceil(len(y) / 4).astype(int).item() - 1
    explicit = NuLPR(C=model.C_, gamma=model.gamma_, scale_columns=True, max_terms=budget).fit(X, y)
    assert_allclose(model.objective_, explicit.objective_, rtol=1e-6)


def test_an_interpolating_kernel_needs_no_second_method():
    X, y = wave(300, 4)
    model = NuLPR(C=10, gamma=30).fit(X, y)
    assert_optimal(model, X, y)
    assert model.n_terms_ > 280 and "interior_point" not in {line["stage"] for line in model.history_}


@pytest.mark.parametrize("params", [{}, {"basis": "linear", "tube": "kernel"}])
def test_a_warm_start_changes_only_the_work(params):
    X, y = wave(1000, 3)
    warm = NuLPR(C=3, warm_start=True, **params).fit(X, y).set_params(C=4).fit(X, y)
    cold = NuLPR(C=4, **params).fit(X, y)
    assert_allclose(warm.objective_, cold.objective_, rtol=1e-6)
    assert warm.n_iter_ < cold.n_iter_
    for other_X, other_y in (wave(1000, 5, seed=1), wave(300, 3, seed=2)):
        assert_allclose(
            warm.fit(other_X, 1e4 * other_y).objective_,
            cold.fit(other_X, 1e4 * other_y).objective_,
            rtol=1e-6,
        )


def test_verbose_shows_progress(capsys):
    NuLPR(verbose=1).fit(*wave())
    assert "column_generation" in (printed := capsys.readouterr().out) and "vertex" in printed
