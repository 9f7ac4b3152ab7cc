"""Kinds of input that break other kernel libraries, for every estimator that each can reach."""

import pickle
import warnings

import leansvm
import numpy as np
import pytest
import scipy.sparse as sp
from conftest import CLASSIFIERS, LINEAR, REGRESSORS, data_for, make, output, wave
from leansvm import SVC, IntervalRegressor, NotSeparableError, NuLPR, NuSVC, OneClassSVM
from numpy.testing import assert_allclose, assert_array_equal
from oracles import Programme, gram, kkt_violation, model_gram
from sklearn.datasets import load_iris, make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale


@pytest.mark.parametrize("kernel", ["rbf", "power_exponential"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_unix_time_offset_changes_nothing(name, kernel, form):
    x = np.arange(40.0)[:, None] / 4
    y = np.sin(x[:, 0]) > 0.2 if name in CLASSIFIERS else np.sin(x[:, 0])
    near, far = (
        output(make(name, kernel=kernel, gamma=1, tol=1e-8).fit(form(X), y), form(X)) for X in (x, x + 1.7e9)
    )
    assert_allclose(far, near, atol=1e-6)


@pytest.mark.parametrize("name", ["SVC", "NearestPointSVC", "SVR", "NuSVR"])
def test_an_offset_changes_nothing_for_a_linear_svm(name):
    X, y = data_for(name)
    near, far = (output(make(name, kernel="linear", tol=1e-8).fit(Z, y), Z) for Z in (X, X + 1.7e9))
    assert_allclose(far, near, atol=1e-4)


@pytest.mark.parametrize("name", REGRESSORS)
@pytest.mark.parametrize("size", [1e-30, 1e-5, 1e9, 1e30])
def test_tolerances_are_relative_to_the_targets(name, size):
    X, y = wave()
    scaled = make(name, epsilon=0.1 * size, C=1 if name in LINEAR else size).fit(X, y * size)
    assert_allclose(scaled.predict(X) / size, make(name, C=1).fit(X, y).predict(X), atol=5e-3)


@pytest.mark.parametrize("name", REGRESSORS)
def test_one_wild_target_does_not_loosen_the_tolerance(name):
    X, y = wave()
    mild, wild = (make(name, C=1).fit(X, np.r_[outlier, y[1:]]).predict(X) for outlier in (100, 1e12))
    assert_allclose(wild, mild, atol=5e-3)


NO_TERMS = [(name, "constant target") for name in REGRESSORS] + [(name, "one row") for name in REGRESSORS]
NO_TERMS += [(name, "tiny C") for name in LINEAR] + [("LPR", "wide tube"), ("SVR", "wide tube")]


@pytest.mark.parametrize(("name", "case"), NO_TERMS)
def test_a_model_with_no_terms_is_whole(name, case, tmp_path):
    X, y = wave()
    rows, targets = (
        (X[:1], y[:1]) if case == "one row" else (X, 0 * y + 3 if case == "constant target" else y)
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = make(name, **{"tiny C": {"C": 1e-9}, "wide tube": {"epsilon": 100}}.get(case, {})).fit(
            rows, targets
        )
    swallowed = name in ("LPR", "SVR") and case != "tiny C"
    assert ["swallows" in str(warning.message) for warning in caught] == [True] * swallowed
    assert model.dual_coef_.shape == (1, 0) and model.status_ == "optimal"
    assert targets.min() <= model.intercept_[0] <= targets.max()
    leansvm.save(model, tmp_path / "model")
    for copy in (model, pickle.loads(pickle.dumps(model)), leansvm.load(tmp_path / "model")):
        assert_array_equal(copy.predict(X), model.intercept_[0])
    session = pytest.importorskip("onnxruntime").InferenceSession(leansvm.to_onnx(model).SerializeToString())
    assert_array_equal(session.run(None, {"X": X})[0], model.intercept_[0])


@pytest.mark.parametrize("name", LINEAR)
@pytest.mark.parametrize(
    "features", [lambda x: x * 1e-10, lambda x: x + 1.7e9, lambda x: np.c_[x, 2 * x, 1 - x, 0 * x]]
)
def test_an_exact_line_is_found_however_its_basis_is_scaled(name, features):
    x = np.arange(30.0)[:, None]
    model = make(name, basis="linear", epsilon=0).fit(features(x), 3 * x[:, 0] + 1)
    assert len(model.support_) == 0
    assert_allclose(model.predict(features(np.array([[-50.0], [100]]))), [-149, 301], atol=1e-4)


def test_huge_features_are_solved(name):
    X = np.array([[1, 99999.0], [2, 99999]])
    model = make(name, kernel="poly", degree=2, gamma="auto").fit(X, [0, 1])
    assert model.status_ == "optimal" and (name == "OneClassSVM" or model.score(X, [0, 1]) > 0.95)


def test_a_linear_kernel_on_large_features_is_solved(name):
    X, y = data_for(name, n=40)
    if name == "NuSVC":  # A line cannot part these classes' reduced hulls, in any units.
        with pytest.warns(ConvergenceWarning, match="reduced hulls of two classes meet"):
            NuSVC(kernel="linear", nu=0.3).fit(5e3 * X, y)
    model = make(name, kernel="linear", nu=0.8).fit(5e3 * X, y)
    assert model.status_ == "optimal" and (name == "OneClassSVM" or model.score(5e3 * X, y) > 0.2)


def test_a_linear_nu_svr_on_large_features_is_solved():
    X, y = wave(40, 3)
    model = leansvm.NuSVR(kernel="linear").fit(5e3 * X, y)
    assert kkt_violation(model, model_gram(model, 5e3 * X), y) < 2e-3


def test_a_huge_polynomial_never_gives_nan(name):
    X, y = load_iris(return_X_y=True)
    model = make(name, kernel="poly", degree=7, gamma=4000)
    if name in ("SVR", "NuSVR"):
        with pytest.raises(ValueError, match="magnitude whose rounding errors swamp"):
            model.fit(X, y)
    else:
        # With entries of 1e39, a linear programme finds a good model and may not be able to prove it.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model.fit(X, y)
        stalls = any("rounding errors stalled" in str(warning.message) for warning in caught)
        assert model.status_ == ("stalled" if stalls and name in LINEAR else "optimal")
        assert np.isfinite(output(model, X)).all() and (name == "OneClassSVM" or model.score(X, y) > 0.7)
    with pytest.raises(ValueError, match="kernel has a magnitude"):
        make(name, kernel="poly", degree=70, gamma=4000).fit(X, y)
    with pytest.raises(ValueError, match="magnitude overflows"):
        make(name, kernel="poly").fit(X, y).predict(X * 1e120)


@pytest.mark.parametrize(
    "model", [SVC(), leansvm.NearestPointSVC(), leansvm.NearestPointSVC(solver="kallman")], ids=repr
)
@pytest.mark.parametrize(("X", "kernel"), [([[0], [1], [2]], "linear"), ([[1], [1], [2]], "rbf")])
def test_an_impossible_hard_margin_names_the_remedy(model, X, kernel):
    with pytest.raises(NotSeparableError, match="classes a and b.*finite C"):
        model.set_params(C=np.inf, kernel=kernel).fit(X, list("aba"))


def test_a_nearly_hard_margin_on_mixed_classes_is_solved():
    assert SVC(C=1e10, kernel="linear").fit([[0], [1], [2]], [0, 1, 0]).status_ == "optimal"


@pytest.mark.parametrize("kernel", ["linear", "precomputed"])
def test_support_indices_are_the_callers_rows(kernel):
    X = np.array([[-9.0], [0], [2], [3], [4], [5]])
    model = SVC(C=10, kernel=kernel).fit(
        X if kernel == "linear" else X @ X.T, [0, 0, 0, 1, 1, 1], [0, 1, 1, 1, 1, 1]
    )
    assert_array_equal(model.support_, [2, 3])


def test_rows_without_weight_are_as_if_absent(name):
    X, y = data_for(name)
    X[:5] = 1e6
    model = make(name, tol=1e-9).fit(X, y, sample_weight=np.arange(80) >= 5)
    without = make(name, tol=1e-9).fit(X[5:], y[5:])
    assert_array_equal(model.support_, without.support_ + 5)
    assert_allclose(output(model, X), output(without, X), atol=1e-6)


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("empty", range(3))
def test_a_class_without_weight_keeps_its_column(name, empty):
    X, y = data_for(name, n=90, classes=3)
    model = make(name, tol=1e-8).fit(X, y, sample_weight=y != empty)
    assert model.decision_function(X).shape == (90, 3) and model.n_support_[empty] == 0
    assert_array_equal(model.predict(X), make(name, tol=1e-8).fit(X[y != empty], y[y != empty]).predict(X))


def test_whole_weights_are_repeated_rows(name):
    X, y = data_for(name)
    weights = np.random.default_rng(0).integers(1, 5, 80) + 3 * (X[:, 0] > 1)
    weighted = make(name, tol=1e-9, class_weight="balanced").fit(X, y, sample_weight=weights)
    repeated = make(name, tol=1e-9, class_weight="balanced").fit(
        np.repeat(X, weights, axis=0), np.repeat(y, weights)
    )
    assert_allclose(output(weighted, X), output(repeated, X), atol=1e-6)


def test_nu_svc_honours_class_weights():
    X, y = data_for("NuSVC", n=400)
    y[::7] ^= 1
    by_class = NuSVC(nu=0.01, class_weight={0: 1, 1: 100}, gamma=2, tol=1e-6).fit(X, y)
    by_row = NuSVC(nu=0.01, gamma=2, tol=1e-6).fit(X, y, sample_weight=1 + 99 * y)
    assert_allclose(by_class.decision_function(X), by_row.decision_function(X), atol=1e-4)
    assert by_class.predict(X).mean() > NuSVC(nu=0.3, gamma=2).fit(X, y).predict(X).mean() + 0.03


def test_an_infeasible_nu_names_the_pair_and_the_limit():
    def never(A, B):
        raise AssertionError("the kernel was called")

    X, y = np.arange(10.0)[:, None], ["many"] * 9 + ["few"]
    with pytest.raises(ValueError, match=r"classes few and many: the largest feasible nu is 0\.2$"):
        NuSVC(kernel=never).fit(X, y)
    assert NuSVC(nu=0.2).fit(X, y).status_ == "optimal"


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_predict_is_the_argmax_even_where_votes_tie(name):
    rng = np.random.default_rng(0)
    model = make(name, gamma=3).fit(rng.normal(size=(60, 2)), np.arange(60) % 3)
    grid = rng.normal(size=(5000, 2))
    scores = model.decision_function(grid)
    assert (np.round(scores) == 1).all(axis=1).any()
    assert_array_equal(model.predict(grid), scores.argmax(axis=1))


@pytest.mark.parametrize("nu", [1e-6, 0.01, 0.5, 1])
@pytest.mark.parametrize(
    "X",
    [wave(300)[0], np.ones((20, 2)), np.repeat(wave(5)[0], 9, axis=0)],
    ids=["normal", "identical", "repeated"],
)
def test_one_class_rejects_at_most_nu(X, nu):
    model = OneClassSVM(nu=nu).fit(X)
    assert np.mean(model.predict(X) == -1) <= nu and np.isfinite(model.decision_function(X)).all()
    assert model.predict([[50, 50]]) == -1


def test_untidy_csr_gives_the_dense_result_and_is_left_alone(name):
    X, y = data_for(name, d=30)
    X[X < 1.2] = 0
    tidy = sp.csr_array(X)
    # Each row backwards, and each entry as two halves.
    order = np.repeat(
        np.concatenate([np.arange(*span)[::-1] for span in zip(tidy.indptr, tidy.indptr[1:], strict=False)]),
        2,
    )
    untidy = sp.csr_array(
        (tidy.data[order] / 2, tidy.indices[order].astype(np.int64), 2 * tidy.indptr.astype(np.int64)),
        shape=X.shape,
    )
    for array in (untidy.data, untidy.indices, untidy.indptr):
        array.flags.writeable = False
    assert_allclose(
        output(make(name, tol=1e-9).fit(untidy, y), untidy),
        output(make(name, tol=1e-9).fit(X, y), X),
        atol=1e-6,
    )
    assert_array_equal(untidy.indices, tidy.indices[order])


@pytest.mark.parametrize(("copies", "params"), [(5, {}), (1, {"gamma": 1e-5}), (1, {"kernel": "linear"})])
def test_dependent_columns_reach_the_optimum(name, copies, params):
    X, y = (np.repeat(values, copies, axis=0) for values in data_for(name, n=40))
    model = make(name, C=100, nu=0.8, **params).fit(X, y)
    if name in LINEAR:
        assert_allclose(model.objective_, Programme.of(model, X, y).highs(), rtol=1e-6)
    else:
        assert kkt_violation(model, model_gram(model, X), y) < 2e-3


BAD_VALUES = [np.nan, np.inf, -np.inf]


@pytest.mark.parametrize("bad", BAD_VALUES)
@pytest.mark.parametrize("argument", ["X", "y", "sample_weight"])
def test_a_value_that_is_not_finite_is_named(name, argument, bad):
    X, y = data_for(name)
    data = {"X": X.copy(), "y": y.astype(float), "sample_weight": np.ones(80)}
    data[argument][-1] = bad
    if (name, argument) != ("OneClassSVM", "y"):
        with pytest.raises(ValueError, match=f"{argument} contains (NaN|inf)"):
            make(name).fit(**data)
    if argument == "X":
        with pytest.raises(ValueError, match="X contains (NaN|inf)"):
            make(name).fit(X, y).predict(data["X"])


@pytest.mark.parametrize("bad", [np.nan, -np.inf, -2, "nonsense", [1]], ids=str)
def test_a_bad_parameter_is_named(name, bad):
    X, y = data_for(name)
    free = {"verbose", "random_state", "break_ties", "warm_start"} | (
        {"coef0", "n_jobs"} if bad == -2 else set()
    )
    for parameter in make(name).get_params().keys() - free:
        with pytest.raises(ValueError, match=parameter):
            make(name, **{parameter: bad}).fit(X, y)


def test_a_wrong_shape_is_named(name):
    X, y = data_for(name)
    with pytest.raises(ValueError, match="sample_weight has 79 rows"):
        make(name).fit(X, y, sample_weight=np.ones(79))
    with pytest.raises(ValueError, match="sample_weight must not be negative"):
        make(name).fit(X, y, sample_weight=-np.ones(80))
    with pytest.raises(ValueError, match="X must be a square matrix"):
        make(name, kernel="precomputed").fit(X, y)
    if name != "OneClassSVM":
        with pytest.raises(ValueError, match="y has 79 rows"):
            make(name).fit(X, y[1:])


@pytest.mark.parametrize(
    ("kernel", "error", "message"),
    [
        (lambda A, B: gram(A, B) * np.nan, ValueError, "kernel function's output contains NaN"),
        (lambda A, B: gram(A, B)[:, 1:], ValueError, "kernel returned shape"),
        (lambda A, B: 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_a_bad_callable_is_reported_and_leaves_no_fit(name, kernel, error, message):
    model = make(name, kernel=kernel)
    with pytest.raises(error, match=message):
        model.fit(*data_for(name))
    assert not [attribute for attribute in vars(model) if attribute.endswith("_")]


@pytest.mark.parametrize("argument", ["basis", "tube"])
@pytest.mark.parametrize("function", [lambda X: X * np.nan, lambda X: X[1:] ** 2, lambda X: 1.0])
def test_bad_basis_or_tube_values_are_named(argument, function):
    with pytest.raises(ValueError, match=argument):
        NuLPR(**{argument: function}).fit(*wave())


def test_a_coverage_that_the_rows_cannot_support_says_how_many_it_needs():
    with pytest.raises(ValueError, match="at least 99 calibration rows, and 100 rows in all"):
        IntervalRegressor(coverage=0.99).fit(*wave(99))
    assert IntervalRegressor(coverage=0.99).fit(*wave(100)).n_calibration_ == 99


@pytest.mark.parametrize("shape", [(800, 30), (4000, 100)])
def test_the_default_stays_sparse_on_wide_data(shape):
    X, y = make_friedman1(*shape, noise=1, random_state=0)
    model = NuLPR().fit(scale(X), y)
    assert len(model.support_) < len(y) / 4 and model.epsilon_ > 0.1 * y.std()


def test_an_explicit_C_that_collapses_the_tube_is_solved_with_a_warning():
    X, y = make_friedman1(300, 30, noise=1, random_state=0)
    with pytest.warns(UserWarning, match="collapsed the tube"):
        model = NuLPR(C=10).fit(scale(X), y)
    assert (model.C_, model.epsilon_, model.status_) == (10, 0, "optimal")


@pytest.mark.parametrize("nu", [0.3, 1])
def test_widths_stay_open_far_from_the_data(nu):
    X, y = wave(300, 1)
    far = np.array([[-1e6], [30], [1e100]])
    model = NuLPR(nu, tube="kernel").fit(X, y)
    widths = np.ptp(model.predict_tube(far), axis=1)
    assert (
        np.isfinite(widths).all()
        and (widths >= max(np.ptp(model.predict_tube(X), axis=1).max(), 0.5) - 1e-9).all()
    )
    for estimator in (model, NuLPR(nu)):
        widths = np.ptp(IntervalRegressor(estimator).fit(X, y).predict_interval(np.r_[X, far]), axis=1)
        assert np.isfinite(widths).all() and widths.min() > 0.05


@pytest.mark.parametrize("name", LINEAR)
@pytest.mark.parametrize(
    ("levels", "rows", "noise"), [(2, 1000, 0.1), (7, 1000, 0), (60, 3000, 0.1), (8, 8, 0)]
)
def test_the_default_fits_a_few_distinct_rows(name, levels, rows, noise):
    X = (np.arange(rows) % levels)[:, None] * 1.0
    y = np.sin(6 * X[:, 0] / levels + 1) + noise * np.random.default_rng(0).normal(size=rows)
    assert make(name).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize(("kernel", "rank"), [("linear", 4), ("poly", 20)])
def test_a_low_rank_kernel_on_unscaled_features_ends_on_a_small_vertex(kernel, rank):
    X, y = wave(3000, 4)
    model = NuLPR(kernel=kernel).fit((X + 10) * [1, 30, 1000, 1], y)
    assert model.status_ == "optimal" and len(model.support_) <= rank
