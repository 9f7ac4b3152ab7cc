"""The first problems of the sweep, and its checks' own tests. `make sweep` runs 10,000."""

import leansvm
import numpy as np
import pytest
import sweep
from conftest import data_for
from oracles import gram
from sweep_checks import check_quadratic_programme, hull_separation


@pytest.mark.parametrize("first", range(0, 500, 100))
def test_random_problems_are_solved(first):
    results = {seed: sweep.run(seed) for seed in range(first, first + 100)}
    assert {seed: outcome for seed, (outcome, _) in results.items() if outcome not in sweep.SOLVED} == {}
    assert sum("HiGHS failed" in notes for _, notes in results.values()) <= 1


@pytest.mark.parametrize("seed", [1286, 7803])
def test_a_trend_that_interpolates_leaves_only_rounding(seed):
    assert sweep.run(seed)[0] == "optimal"


def test_the_checks_tell_hulls_that_meet_from_hulls_that_do_not():
    x, signs = np.array([[0.0], [2], [1], [3]]), np.array([1.0, 1, -1, -1])
    assert hull_separation(x @ x.T, signs, np.ones(4), True) < 1e-9
    assert hull_separation(x @ x.T, signs, np.full(4, 0.5), True) > 0.1
    assert hull_separation(gram(x, x), signs, np.ones(4), True) > 0.1


def test_the_checks_catch_a_gap_that_is_understated():
    X, y = data_for("SVR", n=200)
    model = leansvm.SVR(tol=0.1).fit(X, y)
    check_quadratic_programme(model, X, y, np.ones(200))
    model.optimality_gap_ /= 2
    with pytest.raises(AssertionError, match="larger than claimed"):
        check_quadratic_programme(model, X, y, np.ones(200))


def test_a_margin_that_all_but_vanishes_does_not_inflate_the_model():
    assert sweep.run(1190)[0] == "optimal"
