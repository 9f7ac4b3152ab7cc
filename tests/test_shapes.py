"""Shapes that take a path of their own through the kernel engine, against NumPy."""

import leansvm
import numpy as np
import pytest
import scipy.sparse as sp
from conftest import data_for
from numpy.testing import assert_allclose, assert_array_equal
from oracles import kkt_violation, model_gram, pair_problems

#: Rows, features and classes.
SHAPES = [(120, 4, 40), (200, 50, 8), (20, 5000, 2), (60, 2100, 12), (600, 30, 3)]
FORMS = {
    "dense": np.asarray,
    "float32": np.float32,
    "columns": np.asfortranarray,
    "one-hot": lambda X: (X > 1.4) * 2.0 - 0.3,
    "sparse": lambda X: sp.csr_matrix(X * (X > 1.4)),
}


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_decisions_match_and_do_not_depend_on_the_batch(shape, form, kernel):
    X, y = data_for("SVC", *shape)
    X = FORMS[form](X)
    ours = leansvm.SVC(kernel=kernel, tol=1e-7, C=0.3, decision_function_shape="ovo").fit(X, y)
    K, decisions = (
        model_gram(ours, (X.toarray() if form == "sparse" else X).astype(float)),
        ours.decision_function(X[:70]),
    )
    assert kkt_violation(ours, K, y) <= 1.01e-7
    expected = np.transpose(
        [K[:70, rows] @ a + b for rows, _, a, b in pair_problems(ours, y, np.ones(len(y)))]
    )
    assert_allclose(decisions, -expected[:, 0] if shape[2] == 2 else expected, atol=1e-10)
    for rows in (1, 2, 3, 4, 9):
        assert_array_equal(ours.decision_function(X[5 : 5 + rows]), decisions[5 : 5 + rows])
