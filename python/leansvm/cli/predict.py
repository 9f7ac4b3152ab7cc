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
from .._bridge.record import Record
from . import files, say
from .cells import Cells


def run(options: Namespace) -> None:
    record = Record.of(_core.load(options.model))
    header, resources = record.header, _bridge.resources(options.jobs)
    X = _libsvm(options, header) if files.kind(options.data) == "libsvm" else _table(options, header)
    if header["encoder"]:
        encoder = _core.Encoder(json.dumps(header["encoder"]))
        X = encoder.transform(tables.read(pd.DataFrame(dict(X))) if isinstance(X, list) else X, resources)
    model = record.replace(encoder=None).model
    if isinstance(header["output"], dict):
        labels = [label if options.raw_labels else _as_text(label) for label in header["output"]["label"]]
        columns = {
            "prediction": np.array(labels, dtype=object)[model.query("classes", X, None, None, resources)]
        }
    else:
        values = model.query("values", X, None, None, resources)
        columns = {"prediction": values.astype(int) if header["output"] == "inlier" else values}
    if header["calibration"]:
        columns["lower"], columns["upper"] = model.query("interval", X, None, None, resources).T
    pd.DataFrame(columns).to_csv(sys.stdout, index=False, lineterminator="\n")


def _as_text(label: Any) -> Any:
    """A label that a spreadsheet would run as a formula gets a leading apostrophe."""
    formula = isinstance(label, str) and label.startswith(("=", "+", "-", "@", "\t", "\r")) and len(label) > 1
    return f"'{label}" if formula and np.isnan(pd.to_numeric(label, errors="coerce")) else label


def _width(header: dict[str, Any]) -> int:
    return len(header["encoder"]["columns"]) if header["encoder"] else header["features"]


def _libsvm(options: Namespace, header: dict[str, Any]) -> Any:
    notes = header["notes"] or {}
    if header["feature_names"] or (header["encoder"] and notes.get("named", True)):
        raise ValueError("the model matches columns by name, and a LIBSVM file has no names")
    X, first = files.read_libsvm(options)[0], notes.get("first_index", 1)
    known = X[:, first : first + _width(header)]
    if known.nnz < X.nnz:
        if "first_index" not in notes:
            raise ValueError(
                f"the model takes the feature indices 1 to {_width(header)}, and the file has others"
            )
        say(f"ignored {X.nnz - known.nnz} values of features that the training file did not have")
    known.resize(X.shape[0], _width(header))
    return _bridge.matrix(known)


def _table(options: Namespace, header: dict[str, Any]) -> Any:
    encoder = header["encoder"]
    if not (encoder and (header["notes"] or {}).get("named", True)):
        return _numeric_table(options, header)
    steps = {encoder["columns"][spec["column"]]: spec for step in encoder["steps"] for spec in step.values()}
    cells = Cells(
        files.read_table(options, steps)[list(steps)], options.decimal, (header["notes"] or {}).get("decimal")
    )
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


def _numeric_table(options: Namespace, header: dict[str, Any]) -> Any:
    """The table for a model that takes only numbers: by name if it has names, and else in order."""
    table = files.read_table(options, header["feature_names"] or ())
    names = header["feature_names"] or list(table.columns)
    if len(names) != _width(header):
        raise ValueError(
            f"the model has no column names, so the file needs exactly its {_width(header)} columns"
        )
    # A data frame without names is written with the header 0, 1, 2, …
    counted = names == [str(j) for j in range(len(names))]
    if not (
        header["feature_names"] or counted or pd.to_numeric(pd.Series(names), errors="coerce").isna().any()
    ):
        raise ValueError(f"{options.data} starts with numbers: add a header row")
    cells = Cells(table[names], options.decimal)
    return _bridge.matrix(np.column_stack([cells.numbers(name) for name in names]))
