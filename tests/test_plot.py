import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import data_for, wave
from leansvm import (
    SVC,
    IntervalRegressor,
    LeanClassifier,
    LeanRegressor,
    NearestPointSVC,
    NuLPR,
    hull_distance,
    plot,
)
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


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_axes_take_their_names_from_the_columns(table):
    X, y = data_for("SVC", d=2)
    frame = table({"$\\width$": X[:, 0], "height": X[:, 1]})
    ax = plot.decision_boundary(LeanClassifier(max_terms=2).fit(frame, y), frame, y)
    assert "support vector" not in drawn(ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == (r"\$\width\$", "height")

    frame, target = table({"time": X[:, 0]}), pd.Series(X[:, 1], name="load")
    model = LeanRegressor(max_terms=2).fit(frame, target)
    ax = plot.tube(model, frame, target)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("time", "load") and "tube" in drawn(ax)
    assert plot.predictions(model, frame, target).get_ylabel() == "observed load"
    assert "learning" not in [line.get_label() for line in plot.convergence(model).lines]


def test_thousands_of_rows_get_small_marks_and_no_rings():
    X, y = data_for("SVC", n=3000, d=2)
    ax = plot.decision_boundary(model := SVC().fit(X, y), X, y)
    assert f"{model.n_terms_:,} support vectors" in [text.get_text() for text in ax.get_legend().get_texts()]
    points = [each for each in ax.collections if each.get_label() in ("0", "1")]
    assert sum(len(each.get_offsets()) for each in points) == 3000
    assert max(each.get_sizes()[0] for each in points) < 5


def test_a_confusion_matrix_of_many_classes_drops_its_counts():
    X, y = data_for("SVC", n=300, classes=60)
    ax = plot.predictions(model := SVC().fit(X, y), X, y)
    assert ax.images[0].get_array().trace() == (model.predict(X) == y).sum()
    assert not ax.texts and len(ax.get_xticks()) == 30


def test_importances_are_sorted_and_the_rest_share_a_bar():
    X = np.random.default_rng(0).normal(size=(200, 30))
    frame = pd.DataFrame(X, columns=["$\\bad$", "long " * 30, *map("c{}".format, range(28))])
    model = make_pipeline(StandardScaler(), LeanRegressor(max_terms=2)).fit(frame, X[:, 0] + 3 * X[:, 1])
    drawn(ax := plot.importances(model, top=5))
    labels, widths = (
        [text.get_text() for text in ax.get_yticklabels()],
        [bar.get_width() for bar in ax.patches],
    )
    assert labels[0].startswith("long") and len(labels[0]) == 40 and labels[1] == r"\$\bad\$"
    assert labels[5:] == ["25 other columns"] and sum(widths) == pytest.approx(1)
    assert_allclose(widths[:2], model[-1].feature_importances_[[1, 0]])
    with pytest.raises(ValueError, match="no feature_importances_"):
        plot.importances(NuLPR().fit(X, X[:, 0]))
