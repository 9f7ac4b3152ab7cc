import pickle

import leansvm
import numpy as np
import pytest
import scipy.sparse as sp
from conftest import data_for
from leansvm import SVC, NuSVC
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn import datasets, svm
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale


def assert_consistent(model, X):
    probabilities, decisions = model.predict_proba(X), model.decision_function(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert np.isfinite(model.predict_log_proba(X)).all()
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(X))
    if decisions.ndim == 1:
        assert_array_equal(decisions > 0, probabilities[:, 1] > 0.5)
        assert (np.diff(probabilities[np.argsort(decisions), 1]) >= -1e-15).all()
    else:
        assert_allclose(probabilities, softmax(decisions, axis=1))


@pytest.mark.parametrize("seed", range(60))
def test_the_three_outputs_agree(seed):
    rng = np.random.default_rng(seed)
    classes, rows = rng.choice([2, 2, 3, 6]), rng.choice([6, 12, 40, 300])
    y = np.r_[np.arange(classes), rng.choice(classes, rows, p=rng.dirichlet(np.ones(classes)))]
    X = rng.choice([0, 0.5, 4]) * rng.normal(size=(classes, 3))[y] + rng.normal(size=(len(y), 3))
    X = X.round() if seed % 4 == 0 else X
    weights = np.exp(rng.normal(size=len(y))) if seed % 3 == 0 else None
    kernel = rng.choice(["rbf", "linear", "poly"])
    model = SVC(C=10.0 ** rng.integers(-4, 2), kernel=kernel, probability=True).fit(X, y, weights)
    assert_consistent(model, np.vstack([X, 5 * rng.normal(size=(300, 3))]))


@pytest.mark.parametrize("kind", [SVC, NuSVC])
@pytest.mark.parametrize("each", [1, 2, 3, 4, 6])
@pytest.mark.parametrize("classes", [2, 3])
def test_tiny_data_never_reverses_the_probabilities(kind, each, classes):
    y = np.repeat(np.arange(classes), each)
    X = 3 * np.eye(classes)[y] + 0.2 * np.random.default_rng(each).normal(size=(len(y), classes))
    probabilities = kind(probability=True).fit(X, y).predict_proba(X)
    assert probabilities[np.arange(len(y)), y].min() > 0.6


def test_a_class_of_one_row_keeps_its_boundary():
    X, y = np.r_[np.linspace(0, 1, 50), 4][:, None], np.r_[np.zeros(50), 1]
    assert_array_equal(SVC(C=100, probability=True).fit(X, y).predict(X), y)


@pytest.mark.parametrize("model", [SVC(), SVC(C=0.001), NuSVC(nu=0.6)], ids=str)
def test_the_true_probabilities_are_recovered(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 2))
    truth = expit(2 * X[:, 0] - X[:, 1] - 1)
    model.set_params(kernel="linear", probability=True).fit(X[:4000], rng.random(4000) < truth[:4000])
    assert abs(model.predict_proba(X[4000:])[:, 1] - truth[4000:]).mean() < 0.03


def test_noise_gives_the_base_rate():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1200, 10)), rng.random(1200) < 0.3
    probabilities = SVC(C=100, probability=True).fit(X[:800], y[:800]).predict_proba(X[800:])[:, 1]
    assert abs(probabilities - 0.3).mean() < 0.05


@pytest.mark.skipif(not hasattr(svm.SVC(), "probability"), reason="this scikit-learn has no probabilities")
@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("C", [0.05, 1, 30])
def test_log_loss_is_no_worse_than_libsvms(C):
    ratios = []
    for X, y in (
        datasets.load_wine(return_X_y=True),
        datasets.make_classification(1600, n_informative=6, n_classes=4, random_state=3),
        datasets.make_classification(1600, weights=[0.85], random_state=3),
        datasets.make_circles(1600, noise=0.1, random_state=3),
    ):
        X = scale(X)
        models = [kind(C=C, probability=True, random_state=0).fit(X[::2], y[::2]) for kind in (SVC, svm.SVC)]
        ours, theirs = (log_loss(y[1::2], model.predict_proba(X[1::2])) for model in models)
        ratios.append(ours / theirs)
    assert max(ratios) < 1.03 and np.mean(ratios) < 1


def test_only_evidence_moves_the_intercept():
    X, y = datasets.make_classification(2000, weights=[0.85], class_sep=1.5, random_state=0)
    plain, moved = (SVC(C=0.02, probability=flag).fit(X[:1000], y[:1000]) for flag in (False, True))
    assert_array_equal(plain.dual_coef_, moved.dual_coef_)
    assert moved.score(X[1000:], y[1000:]) > plain.score(X[1000:], y[1000:]) + 0.05
    K = leansvm.kernel_matrix(X, moved.support_vectors_, gamma=moved.gamma_)
    assert_allclose(moved.decision_function(X), K @ moved.dual_coef_[0] + moved.intercept_, atol=1e-12)

    X, y = datasets.make_moons(400, noise=0.2, random_state=0)
    assert SVC(probability=True).fit(X, y).intercept_ == SVC().fit(X, y).intercept_


@pytest.mark.parametrize("kind", [SVC, NuSVC])
@pytest.mark.parametrize("classes", [2, 4])
def test_every_form_of_the_kernel_gives_the_same_probabilities(kind, classes):
    X, y = data_for("SVC", n=200, classes=classes)

    def kernel(A, B):
        return leansvm.kernel_matrix(A, B, gamma=0.3)

    def probabilities(rows, **params):
        return kind(probability=True, tol=1e-9, **params).fit(rows, y).predict_proba(rows)

    expected = probabilities(X, gamma=0.3)
    assert_array_equal(probabilities(X, gamma=0.3, n_jobs=1), expected)
    assert_allclose(probabilities(sp.csr_array(X), gamma=0.3), expected, atol=1e-4)
    assert_allclose(probabilities(kernel(X, X), kernel="precomputed"), expected, atol=1e-4)
    assert_allclose(probabilities(X, kernel=kernel), expected, atol=1e-4)


def test_weights_of_zero_leave_rows_and_classes_out():
    X, y = data_for("SVC", n=240, classes=3)
    kept = (y != 1) & (np.arange(240) % 4 > 0)
    model = SVC(probability=True, tol=1e-9).fit(X, y, kept)
    assert_consistent(model, X)
    assert model.predict_proba(X)[:, 1].max() < 1e-12
    kept = np.arange(240) % 4 > 0
    expected = SVC(probability=True, tol=1e-9).fit(X[kept], y[kept]).predict_proba(X)
    assert_allclose(model.fit(X, y, kept).predict_proba(X), expected, atol=1e-4)


def test_weights_set_the_population_that_the_probabilities_describe():
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.15
    X = rng.normal(size=(3000, 1)) + 2 * y[:, None] - 1
    grid = np.linspace(-1.5, 1.5, 30)[:, None]
    by_class = SVC(kernel="linear", probability=True, class_weight="balanced").fit(X, y)
    assert_allclose(by_class.predict_proba(grid)[:, 1], expit(2 * grid[:, 0]), atol=0.07)
    weights = 1e6 * by_class.class_weight_[y.astype(int)]
    by_row = SVC(C=1e-6, kernel="linear", probability=True).fit(X, y, weights)
    assert_allclose(by_row.predict_proba(grid), by_class.predict_proba(grid), atol=0.01)


def test_the_hard_margin_and_the_largest_nu():
    X, y = datasets.make_blobs([31, 9], random_state=1)
    for model in (SVC(C=np.inf, probability=True), NuSVC(nu=0.45, probability=True)):
        assert_consistent(model.fit(X, y), X)
        assert model.score(X, y) == 1


@pytest.mark.parametrize("classes", [2, 3])
def test_files_and_pickles_keep_the_probabilities(classes, tmp_path):
    X, y = data_for("SVC", classes=classes)
    model = SVC(probability=True).fit(X, y)
    leansvm.save(model, tmp_path / "model")
    for copy in (leansvm.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(X), model.predict_proba(X))


def test_probabilities_exist_only_if_asked_for():
    X, y = data_for("SVC")
    model = SVC().fit(X, y)
    assert not hasattr(model, "predict_proba") and not hasattr(model, "predict_log_proba")
    for unfitted in (model.set_params(probability=True), SVC(probability=True)):
        with pytest.raises(NotFittedError):
            unfitted.predict_proba(X)
    with pytest.raises(ValueError, match="probability"):
        SVC(probability="yes").fit(X, y)


def test_a_time_limit_says_that_it_left_the_probabilities_uncalibrated():
    X, y = data_for("SVC", n=500)
    with pytest.warns(ConvergenceWarning) as caught:
        model = SVC(probability=True, time_limit=1e-9).fit(X, y)
    assert any("not calibrated" in str(warning.message) for warning in caught)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
