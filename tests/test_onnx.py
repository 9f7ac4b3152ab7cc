import numpy as np
import onnx
import onnxruntime
import pytest
import scipy.sparse as sp
from conftest import data_for, make, wave
from deployed import models, results
from leansvm import IntervalRegressor, NuLPR, to_onnx
from numpy.testing import assert_allclose, assert_array_equal
from oracles import KERNELS


def run(model, X):
    graph = to_onnx(model)
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString())

    def values(given):
        if given.name == "X":
            return X.toarray() if sp.issparse(X) else np.asarray(X, dtype=float)
        return (
            X[[given.name]].fillna("").to_numpy(object)
            if "string" in given.type
            else X[[given.name]].to_numpy(float)
        )

    found = session.run(None, {given.name: values(given) for given in session.get_inputs()})
    return dict(zip((output.name for output in session.get_outputs()), found, strict=True))


def assert_exported(model, X):
    found, expected = run(model, X), results(model, X)
    if "label" in found:
        assert_array_equal(found["label"], expected["predict"])
    assert_allclose(
        found["decision" if "label" in found else "prediction"], expected["output"], rtol=0, atol=1e-6
    )
    if "interval" in expected:
        assert_allclose(found["interval"], expected["interval"], rtol=0, atol=1e-6)


@pytest.mark.parametrize("kernel", KERNELS)
def test_every_estimator_and_kernel(name, kernel):
    X, y = data_for(name, classes=3)
    kernel = "rbf" if (name, kernel) == ("NearestPointSVC", "sigmoid") else kernel
    model = make(name, kernel=kernel, power=0.5, coef0=0.2, gamma=0.1, nu=0.9).fit(X[:60], y[:60])
    assert_exported(model, X[60:] if name == "OneClassSVM" else X)


@pytest.mark.parametrize("kind", models())
def test_every_deployed_kind(kind):
    model, X, y = models()[kind]
    assert_exported(model.fit(X, y), X)


def test_coefficients_that_cancel_and_features_that_range_widely():
    X, y = wave(300, 1, noise=0.01)
    model = NuLPR(C=1e4, gamma=0.05).fit(X + 1.7e9, y)
    assert abs(model.dual_coef_).max() > 1000
    assert_exported(model, X + 1.7e9)
    X[::2] += 1e7
    assert_exported(IntervalRegressor(NuLPR(0.2, gamma=1, tube="kernel")).fit(X, y), np.r_[X, 10 * X])


def test_an_unknown_category_is_zeros_or_an_error_as_in_the_pipeline():
    model, X, y = models()["intervals"]
    assert_exported(model.fit(X, y), X.assign(colour="new"))
    with pytest.raises(Exception, match="out of data bounds"):
        run(model, X.assign(doors=9))
