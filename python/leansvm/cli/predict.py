"""`leansvm predict`. It calls the core directly, because scikit-learn is slow to import."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from .. import _bridge, _core
from .._bridge import tables
from . import files, say
from .cells import Cells


def run(options: Namespace) -> None:
    (model, _), resources = _core.Model.load(options.model), _bridge.resources(options.jobs)
    X = _libsvm(options, model) if files.kind(options.data) == "libsvm" else _table(options, model)
    X = tables.read(pd.DataFrame(dict(X))) if isinstance(X, list) else X
    if model.classes:
        labels = [label if options.raw_labels else _as_text(label) for label in model.classes]
        columns = {
            "prediction": np.array(labels, dtype=object)[model.query("classes", X, None, None, resources)]
        }
    else:
        values = model.query("values", X, None, None, resources)
        columns = {"prediction": values.astype(int) if model.task == "novelty" else values}
    if model.calibration:
        columns["lower"], columns["upper"] = model.query("interval", X, None, None, resources).T
    pd.DataFrame(columns).to_csv(sys.stdout, index=False, lineterminator="\n")


def _as_text(label: Any) -> Any:
    """A label that a spreadsheet would run as a formula gets a leading apostrophe."""
    formula = isinstance(label, str) and label.startswith(("=", "+", "-", "@", "\t", "\r")) and len(label) > 1
    return f"'{label}" if formula and np.isnan(pd.to_numeric(label, errors="coerce")) else label


def _libsvm(options: Namespace, model: _core.Model) -> Any:
    notes = model.notes
    if model.column_names and notes.get("named", True):
        raise ValueError("the model matches columns by name, and a LIBSVM file has no names")
    X, first = files.read_libsvm(options)[0], notes.get("first_index", 1)
    known = X[:, first : first + model.n_columns]
    if known.nnz < X.nnz:
        if "first_index" not in notes:
            raise ValueError(
                f"the model takes the feature indices 1 to {model.n_columns}, and the file has others"
            )
        say(f"ignored {X.nnz - known.nnz} values of features that the training file did not have")
    known.resize(X.shape[0], model.n_columns)
    return _bridge.matrix(known)


def _table(options: Namespace, model: _core.Model) -> Any:
    if not (model.encoder and model.notes.get("named", True)):
        return _numeric_table(options, model)
    encoder = json.loads(model.encoder.json())
    steps = {encoder["columns"][spec["column"]]: spec for step in encoder["steps"] for spec in step.values()}
    cells = Cells(files.read_table(options, steps)[list(steps)], options.decimal, model.notes.get("decimal"))
    columns: list[tuple[str, Any]] = []
    for name, step in steps.items():
        known = [value for value, _ in step.get("categories", ())]
        text = any(isinstance(value, str) for value in known) or known == [None]
        column = cells.text(name) if text else cells.numbers(name)
        if gaps := column.isna().sum():
            say(f"{name!r} has {gaps} gaps, which are treated as in the fit")
        if known and len(new := column[column.notna() & ~column.isin(known)]):
            examples = files.listing(new.unique().tolist(), 5)
            say(f"{name!r} has {len(new)} values that the fit did not see: {examples}")
        columns.append((name, column.where(column.notna(), None).tolist() if text else column.to_numpy()))
    return columns


def _numeric_table(options: Namespace, model: _core.Model) -> Any:
    """The table for a model that takes only numbers: by name if it has names, and else in order."""
    named = None if model.encoder else model.column_names
    table = files.read_table(options, named or ())
    names = named or list(table.columns)
    if len(names) != model.n_columns:
        raise ValueError(
            f"the model has no column names, so the file needs exactly its {model.n_columns} columns"
        )
    # A data frame without names is written with the header 0, 1, 2, …
    counted = names == [str(j) for j in range(len(names))]
    if not (named or counted or pd.to_numeric(pd.Series(names), errors="coerce").isna().any()):
        raise ValueError(f"{options.data} starts with numbers: add a header row")
    cells = Cells(table[names], options.decimal)
    return _bridge.matrix(np.column_stack([cells.numbers(name) for name in names]))
