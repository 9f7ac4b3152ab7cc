"""Programs that catch `sklearn.svm`'s errors, or filter its warnings, work after the changed import."""

import re
import warnings

import leansvm
import numpy as np
import pytest
import scipy.sparse as sp
import sklearn
from conftest import data_for
from numpy.testing import assert_array_equal
from sklearn import svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

X, y = data_for("SVC")


@pytest.mark.parametrize(
    ("name", "params", "rows", "weights"),
    [
        ("NuSVR", {"nu": 1.5}, X, None),
        ("OneClassSVM", {"nu": 0}, X, None),
        ("NuSVC", {"nu": 0.9}, X, 1 + 9 * y),
        ("SVR", {}, X, 0 * y),
        ("SVR", {}, X, -1 - y),
        ("SVC", {}, X, y),
        ("SVC", {}, np.where(X > 2, np.nan, X), None),
        ("SVC", {"kernel": "precomputed"}, sp.csr_array(X @ X.T), None),
    ],
)
def test_errors_have_scikit_learns_type_and_opening(name, params, rows, weights):
    with pytest.raises((ValueError, TypeError)) as theirs:
        getattr(svm, name)(**params).fit(rows, y, weights)
    with pytest.raises(theirs.type, match="^" + re.escape(str(theirs.value).rstrip("."))):
        getattr(leansvm, name)(**params).fit(rows, y, weights)


def test_a_filter_for_scikit_learns_iteration_warning_holds():
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Solver terminated early \(max_iter=2\)")
        assert leansvm.SVC(max_iter=2).fit(X, y).status_ == "iteration_limit"


@pytest.mark.skipif("sparse_interface" not in sklearn.get_config(), reason="new in scikit-learn 1.9")
@pytest.mark.parametrize("interface", ["sparray", "spmatrix"])
def test_sparse_attributes_follow_sparse_interface(interface):
    with sklearn.config_context(sparse_interface=interface):
        model = leansvm.SVC(kernel="linear").fit(sp.csr_matrix(X), y)
    for values in (model.support_vectors_, model.dual_coef_, model.coef_):
        assert isinstance(values, getattr(sp, interface))


def test_the_linear_models_are_scikit_learns():
    assert (leansvm.LinearSVC, leansvm.LinearSVR, leansvm.l1_min_c) == (
        svm.LinearSVC,
        svm.LinearSVR,
        svm.l1_min_c,
    )
    assert set(svm.__all__) <= set(leansvm.__all__)


def test_a_pipeline_reaches_the_interval_of_its_last_step():
    rows, targets = data_for("SVR")
    pipeline = make_pipeline(StandardScaler(), leansvm.IntervalRegressor(leansvm.SVR())).fit(rows, targets)
    values, intervals = pipeline.predict(rows, return_interval=True)
    assert_array_equal(values, pipeline.predict(rows))
    assert_array_equal(intervals, pipeline[-1].predict_interval(pipeline[:-1].transform(rows)))
