"""`leansvm fit`: fit a model, score it on held-out rows and save it."""

from __future__ import annotations

import math
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .. import _core
from .._bridge import Array
from .._estimators.intervals import IntervalRegressor
from .._io.files import write
from . import models, scores
from .info import show
from .notices import count, say
from .prepare import Prepared, prepare
from .reading.folder import Folder

_HELD_OUT = 0.2
#: This many rows pin the coverage to ±0.7%.
_ENOUGH_TO_CALIBRATE = 2000
#: The share of the rows that must be held out.
_WORTH_A_SECOND_FIT = 0.05
#: With fewer rows than these, a score means nothing, and intervals cost too many of them.
_FEWEST_TO_SCORE, _FEWEST_FOR_INTERVALS = 10, 50
#: A folder with more cells than this is not read into memory for an exact model.
_MOST_EXACT_CELLS = 1 << 28


def run(options: Namespace) -> None:
    _check_outputs(options)
    options.task = models.task(options)
    if folder := _for_a_cluster(options):
        _run_on_cluster(folder, options)
        return
    data = prepare(options)
    _announce(data, len(data.y), options)
    coverage = _coverage(data, options)
    unfitted, held = models.choose(data, options, coverage), _held_out_rows(data, coverage)
    if not held.any():
        model, report, test = _fit(unfitted, data, "the only fit, on all", options), {}, None
        scored = model
    else:
        train, test = data.take(np.flatnonzero(~held)), data.take(np.flatnonzero(held))
        # A lean model's intervals carry over to a second fit, which is worth it for enough more rows.
        twice = not coverage or (not isinstance(unfitted, Pipeline) and held.mean() > _WORTH_A_SECOND_FIT)
        model = scored = _fit(
            unfitted, train, "fit 1 of 2, to score, on" if twice else "the only fit, on", options
        )
        report = scores.compare(scored, train, test)
        if twice:
            model = _refit(scored, data, options)
        report["scores of"] = (
            "this model" if model is scored else f"the same fit on {len(train.y)} of the rows"
        )
    _save(model, scored, report, (data, test), options)


def _for_a_cluster(options: Namespace) -> Folder | None:
    """DATA, if it is for --scheduler, or is a folder with more rows than a lean model learns from."""
    if options.scheduler and not models.is_lean(options):
        raise ValueError("an exact model needs its data in memory, so --scheduler is for lean models")
    if not (options.scheduler or options.data.is_dir()):
        return None
    folder = Folder(options.data)
    if not models.is_lean(options) and folder.rows * len(folder.schema) > _MOST_EXACT_CELLS:
        raise ValueError(f"an exact model needs all {folder.rows:,} rows in memory: use --model lean")
    sampled = len(_core.sample_ranks([folder.rows], len(folder.schema), 0)[0]) < folder.rows
    if options.scheduler and not sampled:
        say(f"{count(folder.rows, 'row')} are fitted sooner here, so the scheduler is not used")
    return folder if sampled and models.is_lean(options) else None


def _run_on_cluster(folder: Folder, options: Namespace) -> None:
    """So few rows are held out that the model that is scored is also the one that is saved."""
    from .partitioned import Partitioned, cluster

    with cluster(options), redirect_stdout(sys.stderr):
        data = Partitioned(folder, options)
        _announce(data.train, data.rows, options)
        model = data.fit(models.choose(data.train, options, _coverage(data.train, options)))
    report = scores.compare(model, data.train, data.test) | {"scores of": "this model"}
    _save(model, model, report, (data.train, data.test), options)


def _announce(data: Prepared, rows: int, options: Namespace) -> None:
    task = f"classification into {len(np.unique(data.y))} classes" if data.classify else "regression"
    size = f"{count(rows, 'row')} and {count(data.X.shape[1], 'column')}"
    say(f"{task} on {size}{'' if options.task else ' (see --task)'}")


def _save(
    model: Any,
    scored: Any,
    report: dict[str, str],
    rows: tuple[Prepared, Prepared | None],
    options: Namespace,
) -> None:
    """`rows` are those of the fit, and those that `scored` has not seen."""
    (data, test), coverage = rows, _coverage(rows[0], options)
    lines = report | {"key columns": scores.important_columns(model, data)}
    if coverage and test:
        # The second fit has seen the held-out rows, so it is calibrated with the first one's errors.
        shift = 0 if model is scored else model.predict(test.X) - scored.predict(test.X)
        model = IntervalRegressor(FrozenEstimator(model), coverage).fit(test.X, test.y + shift)
        scored = IntervalRegressor(FrozenEstimator(scored), coverage).fit(test.X, test.y)
        lines["covered"] = scores.coverage(scored, test)
    write(model, options.output, data.notes | {"report": [line for line in lines.items() if line[1]]})
    show(options.output)
    if options.plot:
        _plot(scored, test, options)


def _check_outputs(options: Namespace) -> None:
    """Finds out before the fit that its results can be written, and that they replace no input."""
    outputs = [path.resolve() for path in (options.output, options.plot) if path]
    replaces = any(
        path.exists() and options.data.exists() and path.samefile(options.data) for path in outputs
    )
    if replaces or len(set(outputs)) < len(outputs):
        raise ValueError("DATA, --output and --plot must be different files")
    for path in outputs:
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"cannot write {path}: it is a folder, or its folder does not exist")


def _coverage(data: Prepared, options: Namespace) -> float:
    """The intervals' coverage, or 0 for none."""
    if options.coverage is None:
        return 0.9 * (not data.classify and len(data.y) >= _FEWEST_FOR_INTERVALS)
    if not 0 <= options.coverage < 1:
        raise ValueError(f"--coverage must be at least 0 and below 1, got {options.coverage}")
    if options.coverage and data.classify:
        raise ValueError("--coverage is for regression: add --task regression")
    return options.coverage


def _held_out_rows(data: Prepared, coverage: float) -> Array:
    """A random fifth of the rows, or of each class's, so that every class is left to learn from."""
    rows = len(data.y)
    order, held = np.random.default_rng(0).permutation(rows), np.zeros(rows, dtype=bool)
    if coverage:
        needed = max(math.ceil(round(coverage / (1 - coverage), 9)), 2)
        if rows < needed + 2:
            raise ValueError(f"--coverage {coverage} needs at least {needed + 2} rows, and there are {rows}")
        held[order[: max(needed, min(math.ceil(_HELD_OUT * rows), _ENOUGH_TO_CALIBRATE))]] = True
    elif rows >= _FEWEST_TO_SCORE:
        classes = np.unique(data.y, return_inverse=True)[1] if data.classify else np.zeros(rows, dtype=int)
        order = order[np.argsort(classes[order], kind="stable")]
        chosen = order[:: round(1 / _HELD_OUT)]
        held[chosen[np.bincount(classes)[classes[chosen]] > 1]] = True
    return held


def _fit(model: Any, data: Prepared, which: str, options: Namespace) -> Any:
    if not options.quiet:
        say(f"{which} {count(len(data.y), 'row')}")
    # Progress goes to standard error, like every other message.
    with redirect_stdout(sys.stderr):
        return clone(model).fit(data.X, data.y)


def _refit(scored: Any, data: Prepared, options: Namespace) -> Any:
    """The model of all rows. One that the time limit cut short could be worse than its scores say."""
    if not _ran_out_of_time(scored):
        model = _fit(scored, data, "fit 2 of 2, to save, on all", options)
        if not _ran_out_of_time(model):
            return model
    say("the time limit is too short for all rows, so the model that was scored is the one saved")
    return scored


def _ran_out_of_time(model: Any) -> bool:
    return (model[-1] if isinstance(model, Pipeline) else model).status_ == "time_limit"


def _plot(model: Any, test: Prepared | None, options: Namespace) -> None:
    if test is None:
        raise ValueError(f"the model is saved, but a plot needs {_FEWEST_TO_SCORE} rows, to hold some out")
    from matplotlib.figure import Figure

    from ..plot import predictions

    figure = Figure(layout="constrained")
    predictions(model, test.X, test.y, ax=figure.subplots()).set_title("Held-out rows")
    figure.savefig(options.plot, dpi=150)
