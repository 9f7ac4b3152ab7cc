import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from conftest import data_for, wave
from leansvm import IntervalRegressor, NearestPointSVC, NuLPR, hull_distance, plot
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("Agg")
    yield
    plt.close("all")


def drawn(ax):
    ax.figure.canvas.draw()
    return {collection.get_label(): collection.get_offsets() for collection in ax.collections}


def test_the_tube_marks_each_point_by_its_role():
    X, y = wave(100, 1)
    frame = pd.DataFrame(X, columns=["time"])
    model = make_pipeline(StandardScaler(), NuLPR(0.3)).fit(frame, y)
    marks = drawn(plot.tube(model, frame, y))
    assert (
        len(marks["on the edge"]) + len(marks["outside"])
        == len(model[-1].tube_support_)
        == 100 - len(marks["inside"])
    )
    assert_allclose(marks["kernel centre"][:, 0], X[model[-1].support_, 0])
    assert "90% interval" in drawn(plot.tube(IntervalRegressor().fit(X, y), X, y))


def test_the_boundary_shows_the_support_vectors_and_keeps_labels_as_text():
    X, y = data_for("SVC", d=2)
    y = np.array(["$\\bad$", "_quiet"])[y]
    ax = plot.decision_boundary(model := NearestPointSVC().fit(X, y), X, y)
    assert_allclose(drawn(ax)["support vector"], model.support_vectors_)
    assert len(ax.get_legend().get_texts()) == 3
    with pytest.raises(ValueError, match=r"shape \(n, 2\)"):
        plot.decision_boundary(model, X[:, :1])


def test_convergence_ends_at_the_reported_gap():
    model = NuLPR().fit(*wave(300))
    lines = {line.get_label(): line.get_ydata() for line in plot.convergence(model).lines}
    assert lines["vertex"][-1] == max(model.duality_gap_, 1e-16) and "column generation" in lines
    found = hull_distance([[0, 0], [0, 2]], [[1, 1], [3, 0]], solver="kallman")
    assert plot.convergence(found).lines[0].get_xdata()[-1] == found.n_iter
