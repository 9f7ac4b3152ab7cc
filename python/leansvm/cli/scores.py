"""How a model does on held-out rows, beside a constant and a linear model."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import issparse
from sklearn import metrics
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.pipeline import make_pipeline

from .._bridge import Array
from .._estimators.intervals import IntervalRegressor
from .models import scaler
from .prepare import Prepared

#: The linear model is a baseline, so it gets no more rows and weights than these.
_MOST_LINEAR_ROWS, _MOST_LINEAR_WEIGHTS = 20_000, 2_000_000
#: Shuffling each column in turn takes one prediction for each, so it is done for narrow tables only.
_MOST_SHUFFLED_COLUMNS, _MOST_SHUFFLED_ROWS = 200, 500
_MOST_LISTED = 8
_MOST_RECALLS = 30


def compare(model: Any, train: Prepared, test: Prepared) -> dict[str, str]:
    """A line of scores for the model and for each baseline."""
    constant = (DummyClassifier() if test.classify else DummyRegressor()).fit(train.y, train.y)
    lines = {"held out": f"{_scores(model, test.X, test.y)} on {len(test.y)} rows"}
    if (linear := _linear(train)) is not None:
        lines["linear"] = _scores(linear, test.X, test.y)
    lines["constant"] = _scores(constant, test.y, test.y)
    if test.classify:
        lines["recall"] = _recalls(test.y, model.predict(test.X))
    return lines


def _linear(train: Prepared) -> Any:
    """Ridge or logistic regression. None if it would be too large, or has no column to learn from."""
    rows = np.random.default_rng(0).permutation(len(train.y))[:_MOST_LINEAR_ROWS]
    # Each class keeps a row.
    firsts = np.unique(train.y, return_index=True)[1] if train.classify else rows[:1]
    train, steps = train.take(np.union1d(rows, firsts)), scaler(train.X)
    try:
        features = steps.fit_transform(train.X)
    except ValueError:
        return None
    if features.shape[1] * len(firsts) > _MOST_LINEAR_WEIGHTS:
        return None
    ridge = Ridge() if issparse(features) else RidgeCV(np.logspace(-3, 5, 9))
    linear = LogisticRegression() if train.classify else ridge
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(steps, linear.fit(features, train.y))


def _scores(model: Any, X: Any, y: Array) -> str:
    predicted = model.predict(X)
    if not hasattr(model, "classes_"):
        error = metrics.root_mean_squared_error(y, predicted)
        return f"R2 {metrics.r2_score(y, predicted):.3f}, RMSE {error:.4g}"
    scores = f"accuracy {np.mean(predicted == y):.3f}"
    truth, probable = y[:, None] == model.classes_, hasattr(model, "predict_proba")
    ranks = model.predict_proba(X) if probable else model.decision_function(X)
    ranks = ranks if ranks.ndim == 2 else np.column_stack([-ranks, ranks])
    # Each class against the rest, for those that the held-out rows have.
    if both := [k for k in range(truth.shape[1]) if 0 < truth[:, k].sum() < len(y)]:
        scores += f", AUC {np.mean([metrics.roc_auc_score(truth[:, k], ranks[:, k]) for k in both]):.3f}"
    if probable:
        scores += f", log loss {-np.log(np.maximum((ranks * truth).sum(axis=1), 1e-15)).mean():.3f}"
    return scores


def _recalls(y: Array, predicted: Array) -> str:
    """Each class's share of rows that were found, the worst first."""
    classes, codes, rows = np.unique(y, return_inverse=True, return_counts=True)
    found = np.bincount(codes, predicted == y) / rows
    worst = np.argsort(found, kind="stable")[:_MOST_RECALLS]
    more = f", and {len(classes) - len(worst)} more" if len(classes) > len(worst) else ""
    return ", ".join(f"{classes[k].item()!r} {found[k]:.3f} of {rows[k]}" for k in worst) + more


def coverage(intervals: IntervalRegressor, test: Prepared) -> str | None:
    """The coverage on each half of the held-out rows, when the other half calibrates."""
    halves = [test.take(np.arange(start, len(test.y), 2)) for start in (0, 1)]
    if len(halves[1].y) + 1 < round(1 / (1 - intervals.coverage), 9):
        return None
    inside, widths = [], []
    for calibration, other in (halves, halves[::-1]):
        lower, upper = clone(intervals).fit(calibration.X, calibration.y).predict_interval(other.X).T
        inside.append((lower <= other.y) & (other.y <= upper))
        widths.append(upper - lower)
    share, width = np.concatenate(inside).mean(), np.concatenate(widths).mean()
    return f"{share:.1%} of the held-out rows, with a mean width of {width:.4g}"


def important_columns(model: Any, data: Prepared) -> str | None:
    """The columns with the largest shares in the predictions."""
    is_table = isinstance(data.X, pa.Table)
    if hasattr(model, "feature_importances_"):
        effects = model.feature_importances_
    elif is_table and data.X.num_columns <= _MOST_SHUFFLED_COLUMNS:
        effects = _shuffling_effects(model, data.X)
    else:
        return None
    names = data.X.column_names if is_table else np.arange(len(effects)) + data.notes["first_index"]
    shares = effects / (effects.sum() or 1)
    listed = [j for j in np.argsort(-shares, kind="stable")[:_MOST_LISTED] if shares[j] >= 0.005]
    return ", ".join(f"{str(names[j])!r} {shares[j]:.0%}" for j in listed)


def _shuffling_effects(model: Any, X: pa.Table) -> Array:
    """The mean squared change in the model's output when each column is shuffled."""
    rng, output = np.random.default_rng(0), getattr(model, "decision_function", model.predict)
    X = X.take(rng.permutation(len(X))[:_MOST_SHUFFLED_ROWS])
    usual, order = output(X), np.roll(np.arange(len(X)), 1)
    shuffled = (X.set_column(j, X.field(j), X.column(j).take(order)) for j in range(X.num_columns))
    return np.array([np.mean((output(table) - usual) ** 2) for table in shuffled])
