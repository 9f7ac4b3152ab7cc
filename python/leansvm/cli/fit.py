"""`leansvm fit`: score a model on held-out rows, then fit every row and save it."""

from __future__ import annotations

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from .._estimators.classifiers import SVC
from .._estimators.intervals import IntervalRegressor, default_estimator
from .._estimators.lp import NuLPR
from .._io.files import write
from . import say
from .info import describe
from .prepare import Prepared, prepare

_HELD_OUT = 0.2
#: With fewer rows than these, a score means nothing, and intervals cost too many of them.
_FEWEST_TO_SCORE, _FEWEST_FOR_INTERVALS = 10, 50


def run(options: Namespace) -> None:
    _check_outputs(options)
    data = prepare(options)
    model, notes = _model(data, options), dict(data.notes)
    task = f"classification into {len(np.unique(data.y))} classes" if data.classify else "regression"
    say(
        f"{task} on {len(data.y)} rows and {data.X.shape[1]} columns{'' if options.task else ' (see --task)'}"
    )
    # Progress goes to standard error, like every other message.
    with redirect_stdout(sys.stderr):
        held_out = _held_out(model, data)
        model.fit(data.X, data.y)
    if held_out:
        notes["held_out"] = _score(*held_out)
    write(model, options.output, notes)
    print(describe(options.output))
    if options.plot:
        if not held_out:
            raise ValueError(
                f"the model is saved, but a plot needs {_FEWEST_TO_SCORE} rows, to hold some out"
            )
        from matplotlib.figure import Figure

        from ..plot import predictions

        figure = Figure(layout="constrained")
        predictions(*held_out, ax=figure.subplots()).set_title("Held-out rows")
        figure.savefig(options.plot, dpi=150)


def _check_outputs(options: Namespace) -> None:
    """Finds out before the fit that its results can be written, and that they replace no input."""
    paths = [path.resolve() for path in (options.data, options.output, options.plot) if path]
    if len(set(paths)) < len(paths) or (options.output.exists() and options.output.samefile(options.data)):
        raise ValueError("DATA, --output and --plot must be different files")
    for path in paths[1:]:
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"cannot write {path}: it is a folder, or its folder does not exist")


def _model(data: Prepared, options: Namespace) -> Any:
    given = {
        name: getattr(options, name) for name in ("kernel", "C", "gamma", "nu", "max_terms", "time_limit")
    }
    params = {name: value for name, value in given.items() if value is not None}
    params |= {"n_jobs": options.jobs, "verbose": int(not options.quiet)}
    if data.classify:
        if "nu" in params or "max_terms" in params or options.coverage:
            raise ValueError("--nu, --max-terms and --coverage are for regression: add --task regression")
        return make_pipeline(data.encoder, SVC(**params))
    coverage = 0.9 * (len(data.y) >= _FEWEST_FOR_INTERVALS) if options.coverage is None else options.coverage
    pipeline = make_pipeline(
        data.encoder, (default_estimator() if coverage else NuLPR()).set_params(**params)
    )
    return IntervalRegressor(pipeline, coverage) if coverage else pipeline


def _held_out(model: Any, data: Prepared) -> tuple[Any, Any, Any] | None:
    """A model of most rows, and the other rows."""
    if len(data.y) < _FEWEST_TO_SCORE:
        return None
    counts = np.unique(data.y, return_counts=True)[1]
    strata = data.y if data.classify and counts.min() > 1 and len(counts) < _HELD_OUT * len(data.y) else None
    X, X_test, y, y_test = train_test_split(
        data.X, data.y, test_size=_HELD_OUT, random_state=0, stratify=strata
    )
    if data.classify and len(np.unique(y)) < 2:
        return None
    return clone(model).fit(X, y), X_test, y_test


def _score(model: Any, X: Any, y: Any) -> str:
    predicted = model.predict(X)
    if hasattr(model, "classes_"):
        return f"accuracy {np.mean(predicted == y):.3f} on {len(y)} rows"
    score = f"R2 {r2_score(y, predicted):.3f}, RMSE {root_mean_squared_error(y, predicted):.4g}"
    if isinstance(model, IntervalRegressor):
        lower, upper = model.predict_interval(X).T
        score += f", coverage {np.mean((lower <= y) & (y <= upper)):.1%}"
    return f"{score} on {len(y)} rows"
