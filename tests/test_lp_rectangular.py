"""HiGHS's optima of programmes whose centres are not their rows, which the Rust tests must reach."""

import json
from pathlib import Path

import numpy as np
import pytest
from oracles import gram
from scipy.optimize import linprog

CASES = json.loads((Path(__file__).parent / "fixtures" / "rectangular.json").read_text())


def points(count, features, phase):
    i, j = np.ogrid[:count, :features]
    return 2 * np.sin(phase + i * i * (j + 1) + 3 * j)


def optimum(rows, centres, features, kernel, nu, C):
    X = points(rows, features, 0)
    K, y = gram(X, points(centres, features, 1), **kernel), np.sin(X.sum(axis=1))
    y, ones, prices = y + 0.3 * np.cos(np.arange(rows) ** 3), np.ones(rows), np.c_[K.T, -K.T]
    constraints, limits = (
        np.r_[prices, -prices, [np.r_[ones, ones]]],
        np.r_[np.ones(2 * centres), C * nu * rows],
    )
    return -linprog(np.r_[-y, y], constraints, limits, [np.r_[ones, -ones]], [0], bounds=(0, C)).fun


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['rows']} x {case['centres']}")
def test_the_recorded_optima_are_those_of_highs(case):
    settings = {name: value for name, value in case.items() if name != "objective"}
    assert case["objective"] == pytest.approx(optimum(**settings), rel=1e-8)
