"""The ONNX graph, in onnxruntime."""

import numpy as np
import onnx
import pandas as pd
import pytest
from conftest import data_for, make, wave
from deployed import models
from exports import assert_agree, assert_onnx_agrees, onnx_results, python_results
from leansvm import SVC, SVR, IntervalRegressor, NuLPR, to_onnx
from numpy.testing import assert_allclose
from oracles import KERNELS
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder


def computes_in(graph):
    floats = {tensor.data_type for tensor in graph.graph.initializer} - {onnx.TensorProto.INT64}
    return {onnx.helper.tensor_dtype_to_np_dtype(kind).name for kind in floats}


@pytest.mark.parametrize("kernel", KERNELS)
def test_every_estimator_and_kernel(name, kernel):
    X, y = data_for(name, classes=3)
    kernel = "rbf" if (name, kernel) == ("NearestPointSVC", "sigmoid") else kernel
    model = make(name, kernel=kernel, power=0.5, coef0=0.2, gamma=0.1, nu=0.9).fit(X[:60], y[:60])
    assert_onnx_agrees(model, X, y)


@pytest.mark.parametrize("kind", models())
def test_every_deployed_kind(kind):
    model, X, y = models()[kind]
    assert_onnx_agrees(model.fit(X, y), X, y)


def test_coefficients_that_cancel_and_features_that_range_widely():
    X, y = wave(300, 1, noise=0.01)
    model = NuLPR(C=1e4, gamma=0.05).fit(X + 1.7e9, y)
    assert abs(model.dual_coef_).max() > 1000
    assert_onnx_agrees(model, X + 1.7e9, y)
    X[::2] += 1e7
    assert_onnx_agrees(IntervalRegressor(NuLPR(0.2, gamma=1, tube="kernel")).fit(X, y), np.r_[X, 10 * X], y)


def test_float32_is_used_only_where_it_is_accurate():
    X, y = wave(300, 1, noise=0.01)
    assert computes_in(to_onnx(SVR().fit(X, y), np.float32)) == {"float32"}
    assert computes_in(to_onnx(NuLPR(C=1e4, gamma=0.05).fit(X, y), np.float32)) == {"float64"}
    with pytest.raises(ValueError, match="float32 or float64"):
        to_onnx(SVR().fit(X, y), np.float16)


def test_an_unknown_category_is_zeros_or_an_error_as_in_the_pipeline():
    model, X, y = models()["intervals"]
    assert_onnx_agrees(model.fit(X, y), X.assign(colour="new"), y)
    with pytest.raises(Exception, match="out of data bounds"):
        onnx_results(model, X.assign(doors=9))


def test_the_empty_string_is_a_category_only_where_no_gap_differs_from_it():
    y = np.arange(30) % 3
    X = pd.DataFrame({"kind": pd.Series(["a", "", "b"] * 10, dtype=object)})
    assert_onnx_agrees(make_pipeline(OneHotEncoder(), SVR()).fit(X, y), X, y)
    for model, rows in (
        (make_pipeline(OneHotEncoder(), SVR()), X.replace("b", np.nan)),
        (make_pipeline(SimpleImputer(strategy="constant", fill_value="a"), OneHotEncoder(), SVR()), X),
    ):
        with pytest.raises(ValueError, match='OneHotEncoder that tells "" from a gap in the column "kind"'):
            to_onnx(model.fit(rows, y))


def test_columns_may_have_the_names_of_the_graphs_own_tensors():
    X = pd.DataFrame({"prediction": np.arange(20.0), "leansvm0:1": ["a", "b"] * 10})
    model = make_pipeline(OneHotEncoder(), SVR()).fit(X, np.arange(20))
    assert_agree(onnx_results(model, X), python_results(model, X), 1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_many_classes_give_a_graph_in_proportion_to_the_model(kernel):
    X, y = wave(240, 4)[0], np.arange(240) % 80
    model = SVC(kernel=kernel, decision_function_shape="ovo").fit(X, y)
    assert to_onnx(model).ByteSize() < 3 * model.dual_coef_.nbytes
    assert_allclose(
        onnx_results(model, X[:5])["decision_function"], model.decision_function(X[:5]), atol=1e-9
    )
