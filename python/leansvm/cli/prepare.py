"""From a data file to features, a target and the steps that will encode them."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from .._bridge import Array
from . import files, say
from .cells import Cells

#: A LIBSVM file with more columns stays sparse, and is scaled without centring.
_MOST_DENSE_COLUMNS = 1000
_MOST_COLUMNS = 1_000_000
#: Whole numbers from 0 or 1 with no more values than this, none of them rare, are class codes.
_MOST_CODES = 30


@dataclass
class Prepared:
    X: Any
    y: Array
    classify: bool
    encoder: Any
    notes: dict[str, Any] = field(default_factory=dict)


def prepare(options: Namespace) -> Prepared:
    return _from_libsvm(options) if files.kind(options.data) == "libsvm" else _from_table(options)


def _from_libsvm(options: Namespace) -> Prepared:
    X, y = files.read_libsvm(options)
    if X.shape[1] > _MOST_COLUMNS:
        raise ValueError(
            f"{options.data} has the feature index {X.shape[1] - 1}, and the limit is {_MOST_COLUMNS:,}"
        )
    first = 0 if (X.indices == 0).any() else 1
    X, narrow = X[:, first:], X.shape[1] <= _MOST_DENSE_COLUMNS
    encoder = StandardScaler() if narrow else MaxAbsScaler()
    return Prepared(
        X.toarray() if narrow else X, *_numeric_target(y, options.task), encoder, {"first_index": first}
    )


def _from_table(options: Namespace) -> Prepared:
    if options.target is None:
        raise ValueError("name the column to predict with --target")
    table = files.read_table(options, [options.target, *options.ignore, *options.text])
    table = table.drop(columns=[name for name in options.ignore if name != options.target])
    cells = Cells(table, options.decimal)
    numeric = options.target not in options.text and cells.is_numeric(options.target)
    # With --text only an empty label is a gap, so that "NA" can be a class.
    words = (
        cells.text(options.target, ("",)) if options.target in options.text else cells.text(options.target)
    )
    if not numeric and options.target not in options.text:
        cells.refuse_units(options.target)
    # Truth values and codes such as 01 are numbers as features, but as labels they keep their spelling.
    numeric = numeric and not words.dropna().str.lower().str.fullmatch(r"true|false|0\d+").any()
    advice = f". For class labels, add --text {options.target!r}"
    target = cells.numbers(options.target, advice) if numeric or options.task == "regression" else words
    if target.isna().any():
        say(f"left out {target.isna().sum()} of {len(target)} rows that have no {options.target!r}")
        if not numeric and len(
            spelled := set(table[options.target][target.isna()].dropna().str.strip()) - {""}
        ):
            say(f"if {files.listing(sorted(spelled))} is a class, add --text {options.target!r}")
        cells, target = Cells(table[target.notna()], cells.known_mark), target.dropna()
    if len(target) < 2:
        raise ValueError(f"{options.data} has {len(target)} rows with a target, and a fit needs at least 2")
    X = _features(cells, [name for name in table.columns if name != options.target], options.text)
    numbers = [name for name in X.columns if X[name].dtype != object]
    encoder = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler()),
            numbers,
        ),
        (OneHotEncoder(handle_unknown="ignore"), [name for name in X.columns if name not in numbers]),
        sparse_threshold=0.05,
    )
    y, classify = (
        (target.to_numpy(str), True)
        if target.dtype == object
        else _numeric_target(target.to_numpy(), options.task)
    )
    return Prepared(X, y, classify, encoder, {"target": options.target, "decimal": cells.known_mark})


def _features(cells: Cells, names: list[str], text: list[str]) -> pd.DataFrame:
    columns = {}
    for name in names:
        numeric = name not in text and cells.is_numeric(name)
        column = (
            cells.numbers(name, f". For categories, add --text {name!r}") if numeric else cells.text(name)
        )
        if not numeric and name not in text:
            cells.refuse_units(name)
        if column.isna().all():
            say(f"left out the column {name!r}, which is empty")
        elif not numeric and name not in text and column.nunique() > max(0.9 * column.count(), 10):
            say(f"left out the column {name!r}: its text differs in nearly every row, like a name or a date")
        else:
            columns[name] = column
            if gaps := column.isna().sum():
                treatment = "take its median" if numeric else "are a category of their own"
                say(f"{name!r} has {gaps} gaps, which {treatment}")
    if not columns:
        raise ValueError("no column is left to predict from")
    return pd.DataFrame(columns)


def _numeric_target(y: Array, task: str | None) -> tuple[Array, bool]:
    """The target, and whether it holds classes."""
    values, counts = np.unique(y, return_counts=True)
    whole = bool(np.all((values == np.round(values)) & (abs(values) < 2**53)))
    codes = whole and len(values) <= _MOST_CODES and values[0] in (-1, 0, 1) and np.all(np.diff(values) == 1)
    guess = (whole and len(values) == 2) or bool(
        codes and len(values) > 1 and 50 * counts.min() >= counts.max()
    )
    if not (guess if task is None else task == "classification"):
        return y, False
    return (y.astype(np.int64) if whole else y.astype(str)), True
