"""NuLPRCV's folds, its growing grid and its limits; and the limits of one linear programme."""

import sys
from pathlib import Path

import leansvm
import numpy as np
import pytest
import sklearn
from conftest import LINEAR, make, wave
from leansvm import NuLPR, NuLPRCV
from numpy.testing import assert_allclose
from oracles import gram
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sweep_checks import check_linear_programme

sys.path.insert(0, str(Path(__file__).parents[1]))
from benches.family import borehole  # noqa: E402


@pytest.mark.parametrize("frequency", [4, 12])
def test_sorted_rows_and_a_fast_wave(frequency):
    x = np.linspace(0, 6, 400)[:, None]
    y = np.sin(frequency * x[:, 0]) + 0.1 * np.random.default_rng(0).normal(size=400)
    assert NuLPRCV().fit(x, y).score(x, np.sin(frequency * x[:, 0])) > 0.98


def test_the_grid_grows_until_it_surrounds_its_winner(tmp_path):
    X, y = borehole(1200, 0)
    search = NuLPRCV().fit(X[:200], y[:200])
    unit = NuLPR(C=1).fit(X[:200], y[:200]).gamma_
    corner = NuLPR(C=100, gamma=0.1 * unit, scale_columns=True).fit(X[:200], y[:200])
    assert 1 - search.score(X[200:], y[200:]) < (1 - corner.score(X[200:], y[200:])) / 2
    assert min(params["gamma"] for params in search.cv_results_["params"]) < search.gamma_
    assert_allclose(NuLPR(**search.best_params_).fit(X[:200], y[:200]).predict(X), search.predict(X))
    leansvm.save(search, tmp_path / "model")
    assert leansvm.load(tmp_path / "model").best_params_ == search.best_params_


def test_a_given_axis_does_not_grow():
    X, y = borehole(100, 0)
    assert {params["C"] for params in NuLPRCV(Cs=[10, 1]).fit(X, y).cv_results_["params"]} == {1, 10}
    tried = NuLPRCV(gammas=["adaptive"]).fit(X, y).cv_results_["params"]
    assert {params["gamma"] for params in tried} == {"adaptive"}


def test_groups_stay_together_and_are_routed():
    X, y = wave(30, noise=1)
    X, y, groups = np.repeat(X, 4, axis=0), np.repeat(y, 4), np.repeat(np.arange(30), 4)
    grid = {"Cs": [30], "gammas": [20]}
    assert (
        NuLPRCV(**grid).fit(X, y, groups=groups).best_score_
        < 0.3
        < 0.9
        < NuLPRCV(**grid).fit(X, y).best_score_
    )
    search = NuLPRCV(**grid, cv=GroupKFold(3))
    expected = search.fit(StandardScaler().fit_transform(X), y, groups=groups).best_score_
    with sklearn.config_context(enable_metadata_routing=True):
        assert make_pipeline(StandardScaler(), search).fit(X, y, groups=groups)[-1].best_score_ == expected
        scores = cross_validate(
            search, X, y, cv=GroupKFold(2), params={"groups": groups}, error_score="raise"
        )
    assert (scores["test_score"] < 0.3).all()


class Clock:
    """Stands for `time` in the search, and gains a second whenever it is read."""

    now = 0

    def monotonic(self):
        self.now += 1
        return self.now


@pytest.mark.parametrize(("limit", "settings"), [(3, 0), (100, 6)])
def test_one_time_limit_covers_the_whole_search(limit, settings, monkeypatch):
    clock = Clock()
    for module in ("search", "grid"):
        monkeypatch.setattr(f"leansvm._estimators.{module}.time", clock)
    X, y = wave(200)
    with pytest.warns(ConvergenceWarning) as caught:
        search = NuLPRCV(time_limit=limit, n_jobs=1).fit(X, y)
    assert f"time_limit after {settings} settings" in str(caught[-1].message)
    assert np.isfinite(search.cv_results_["mean_test_score"]).sum() == settings
    assert search.score(X, y) > 0.7 if settings else search.best_params_["C"] == "auto"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", LINEAR)
def test_the_automatic_C_does_not_climb_once_a_limit_is_reached(name):
    X, y = wave(600, 60)
    assert (
        make(name, gamma="scale", max_iter=3).fit(X, y).C_ <= 2 * make(name, gamma="scale").fit(X, y).C_ < 10
    )


def test_a_limit_on_many_rows_leaves_the_model_of_a_sample():
    X, y = wave(40_000, 2)
    entries = []

    def kernel(A, B):
        entries.append(len(A) * len(B))
        return gram(A, B, gamma=0.5)

    with pytest.warns(ConvergenceWarning, match="iteration limit"):
        model = NuLPR(C=1, kernel=kernel, max_iter=10).fit(X, y)
    assert sum(entries) < len(y) ** 2 / 10 and model.duality_gap_ == 1
    assert model.score(X[:2000], y[:2000]) > 0.88


def test_many_rows_reach_the_optimum_from_their_sample():
    X, y = wave(31_000, 1)
    X = np.round(X, 2)
    model, levels = NuLPR(C=0.1, gamma=1).fit(X, y), np.unique(X)[:, None]
    beta = model.multipliers_
    assert abs(gram(levels, X) @ beta).max() < 1 + 1e-8 and abs(beta.sum()) < 1e-8
    assert_allclose(y @ beta, model.objective_, rtol=1e-6)


@pytest.mark.parametrize("target", ["skewed", "counts", "no noise", "heavy tails"])
def test_hard_targets_on_heavy_tailed_features_take_few_steps(target):
    rng = np.random.default_rng(0)
    X = rng.standard_t(4, (3000, 3))
    signal = np.sin(X[:, 0]) + np.tanh(X[:, 1])
    y = {
        "skewed": np.exp(2 * signal + 0.3 * rng.normal(size=3000)),
        "counts": rng.poisson(np.exp(signal)) * 1.0,
        "no noise": signal,
        "heavy tails": signal + rng.standard_cauchy(3000),
    }[target]
    model = NuLPR(C=10).fit(X, y)
    check_linear_programme(model, X, y, np.ones(len(y)))
    assert model.status_ == "optimal" and model.n_iter_ < 250
