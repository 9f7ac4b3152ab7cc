import inspect
import pickle

import leansvm
import numpy as np
import pytest
import scipy.sparse as sp
from conftest import CLASSIFIERS, LINEAR, MACHINES, data_for, make, output
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from sklearn.utils.parallel import Parallel, delayed

ESTIMATORS = [
    *map(make, MACHINES),
    leansvm.SVC(probability=True),
    leansvm.NuLPRCV(Cs=[1, 10], gammas=[0.02, "scale"], cv=3),
    leansvm.IntervalRegressor(coverage=0.8),
    leansvm.LeanRegressor(),
    leansvm.LeanClassifier(),
]


def expected_failures(estimator):
    equivalence = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    if isinstance(estimator, leansvm.NuSVC):
        checks = ["check_class_weight_classifiers", *equivalence]
        return dict.fromkeys(checks, "the check's weights make nu=0.5 infeasible")
    if getattr(estimator, "probability", False):
        return dict.fromkeys(equivalence, "a row's copies fall in several folds, and a weighted row in one")
    if type(estimator).__name__.startswith("Lean"):
        return dict.fromkeys(equivalence, "learning draws and holds out rows, so a weight is not a count")
    return {}


# scikit-learn 1.6 and 1.7 cannot be asked to check that the expected failures do fail.
OPTIONS = inspect.signature(estimator_checks.parametrize_with_checks).parameters
STRICT = {"xfail_strict": True} if "xfail_strict" in OPTIONS else {}


@pytest.mark.filterwarnings("ignore::UserWarning")
@estimator_checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures, **STRICT)
def test_checks(estimator, check):
    if "sample_weight_equivalence" in check.func.__name__ and hasattr(estimator, "shrinking"):
        estimator = clone(estimator).set_params(tol=1e-11)
    check(estimator)


def memory_map(X, path):
    np.save(path, X)
    return np.load(path, mmap_mode="r")


def unaligned(X):
    buffer = np.zeros(X.nbytes + 1, dtype=np.uint8)[1:].view(X.dtype).reshape(X.shape)
    buffer[:] = X
    return buffer


FORMS = {
    "list": lambda X, _: X.tolist(),
    "pandas": lambda X, _: pytest.importorskip("pandas").DataFrame(X, columns=list("abc")),
    "polars": lambda X, _: pytest.importorskip("polars").DataFrame(X, schema=list("abc")),
    "int8": lambda X, _: X.astype(np.int8),
    "float32": lambda X, _: X.astype(np.float32),
    "big-endian": lambda X, _: X.astype(">f8"),
    "fortran": lambda X, _: np.asfortranarray(X),
    "strided": lambda X, _: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    "unaligned": lambda X, _: unaligned(X),
    "memory map": lambda X, folder: memory_map(X, folder / "X.npy"),
    **{
        kind: lambda X, _, kind=kind: sp.coo_array(X).asformat(kind)
        for kind in ("csr", "csc", "coo", "lil", "dok", "bsr", "dia")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_input_gives_the_same_model(name, form, tmp_path):
    X, y = data_for(name)
    X = np.round(5 * X)
    given = FORMS[form](X, tmp_path)
    model = make(name, tol=1e-9).fit(given, y.tolist())
    assert_allclose(output(model, given), output(make(name, tol=1e-9).fit(X, y), X), atol=1e-6)
    if form in ("pandas", "polars"):
        assert list(model.feature_names_in_) == list("abc")
        with pytest.raises(ValueError, match="same order"):
            model.predict(given[list("bac")])


def test_pickle_holds_no_native_object(name):
    X, y = data_for(name, classes=3)
    model = make(name).fit(X, y)
    expected = output(model, X)
    assert b"leansvm._core" not in (pickled := pickle.dumps(model))
    assert_array_equal(output(pickle.loads(pickled), X), expected)


def test_wide_sparse_text_is_never_made_dense():
    rng = np.random.default_rng(0)
    words = np.minimum(rng.zipf(1.2, (2500, 40)), 3000) * 7919 % 10**7
    X = sp.csr_array(
        (np.ones(words.size), words.ravel(), np.arange(0, words.size + 1, 40)), shape=(2500, 10**7)
    )
    y = (words == 3 * 7919).any(axis=1)
    used = X[:, np.unique(words)].toarray()
    for name, params in (
        ("SVC", {"kernel": "linear"}),
        ("SVC", {}),
        ("NuLPR", {"kernel": "power_exponential"}),
    ):
        model = make(name, gamma=0.02, tol=1e-8, C=1, memory_limit=100, **params).fit(X[:2000], y[:2000])
        assert sp.issparse(model.support_vectors_)
        expected = clone(model).set_params(memory_limit=None).fit(used[:2000], y[:2000])
        assert_allclose(output(model, X[2000:]), output(expected, used[2000:]), atol=1e-5)


def test_grid_search_in_worker_processes():
    X, y = data_for("NuLPR", n=200)
    search = GridSearchCV(
        make_pipeline(StandardScaler(), leansvm.NuLPR()), {"nulpr__C": [0.01, 10]}, n_jobs=2
    )
    assert search.fit(X, y).best_params_ == {"nulpr__C": 10}


def test_workers_share_the_cores():
    counts = Parallel(n_jobs=2)(delayed(lambda: leansvm._core.thread_count(None))() for _ in range(2))
    assert sum(counts) <= max(leansvm._core.thread_count(None), 2)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_calibration_on_top(name):
    X, y = data_for(name, n=300, classes=3)
    probabilities = CalibratedClassifierCV(make(name)).fit(X, y).predict_proba(X)
    assert np.mean(probabilities.argmax(axis=1) == y) > 0.7


@pytest.mark.parametrize("name", [*LINEAR, "SVC"])
def test_precomputed_kernels_cross_validate(name):
    X, y = data_for(name)
    K = leansvm.kernel_matrix(X, gamma=0.3)
    expected = cross_val_score(make(name, gamma=0.3), X, y)
    assert_allclose(cross_val_score(make(name, kernel="precomputed"), K, y), expected, atol=1e-6)
