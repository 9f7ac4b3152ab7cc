"""From DATA to the typed table and the target that an estimator takes."""

from __future__ import annotations

import json
from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import vstack

from .. import _bridge, _core
from .._bridge import Array, tables
from . import target
from .notices import counting_rows_from, say, say_columns
from .reading import categories, libsvm
from .reading.numerals import DecimalMark, Numerals, is_text
from .reading.stream import Text, open_data
from .reading.table import Reader, is_opaque, reader

#: A LIBSVM file with more columns stays sparse.
_MOST_DENSE_COLUMNS = 1000
_MOST_COLUMNS = 1_000_000
#: Text with more distinct values holds keys or times, whose spellings are not worth comparing.
_MOST_SPELLINGS = 100_000
_LEFT_OUT = {
    "empty": "left out {} with no values",
    "constant": "left out {} with one value",
    "identifier": "left out {} whose text hardly repeats, like a name (--text keeps one)",
}


@dataclass
class Prepared:
    #: An Arrow table, or the array or sparse matrix of a LIBSVM file.
    X: Any
    y: Array
    classify: bool
    #: What is kept with the model, for `predict` and `info`.
    notes: dict[str, Any]

    def take(self, rows: Array) -> Prepared:
        X = self.X.take(rows) if isinstance(self.X, pa.Table) else self.X[rows]
        return Prepared(X, self.y[rows], self.classify, self.notes)


def prepare(options: Namespace) -> Prepared:
    with open_data(options) as data:
        if isinstance(data, Text) and libsvm.recognises(data):
            return _from_libsvm(data, options)
        if options.target is None:
            raise ValueError("name the column to predict with --target")
        return from_table(reader(data, options, [options.target]), options)


def _from_libsvm(data: Text, options: Namespace) -> Prepared:
    pieces, labels = zip(*libsvm.batches(data), strict=True)
    if (width := max(piece.shape[1] for piece in pieces)) > _MOST_COLUMNS:
        raise ValueError(f"{data.name} has the feature index {width - 1}, and the limit is {_MOST_COLUMNS:,}")
    for piece in pieces:
        piece.resize(piece.shape[0], width)
    X = vstack(pieces, format="csr")
    first = libsvm.stated_first_index(data) if options.first_index is None else options.first_index
    if (X.indices == 0).any():
        if first == 1:
            raise ValueError(f"{data.name} has the feature index 0, so its first index is not 1")
        first = 0
    first = 1 if first is None else first
    X = X[:, first:].toarray() if width <= _MOST_DENSE_COLUMNS else X[:, first:]
    return Prepared(
        X, *target.classes_or_values(np.concatenate(labels), options.task), {"first_index": first}
    )


def from_table(source: Reader, options: Namespace) -> Prepared:
    name = options.target
    source.require([name, *options.ignore, *options.text])
    source.require(source.columns)
    features = [column for column in source.columns if column != name and column not in options.ignore]
    table = pa.concat_tables(source.batches([name, *features]))
    if is_opaque(table[name]):
        raise ValueError(f"the target {name!r} holds {table[name].type}, which a model cannot read")
    numeric = target.is_numeric(table[name], options) and (
        name not in source.nominal or bool(options.task == "regression")
    )
    texts = {column: Numerals(column, cells) for column, cells in _columns(table) if is_text(cells)}
    declared = {*options.text, *source.nominal}
    numbers = {
        column: numerals
        for column, numerals in texts.items()
        if (numeric if column == name else column not in declared and numerals.is_numeric())
    }
    banded = {column: "" for column in numbers if column != name and numbers[column].is_banded()}
    say_columns("took numbers beside recurring words as categories, in {}", banded)
    numbers = {column: numerals for column, numerals in numbers.items() if column not in banded}
    mark = DecimalMark(options.decimal, source.separator).find(list(numbers.values()))
    y, labelled = (
        numeric_target(table[name], numbers.get(name), mark, options)
        if numeric
        else target.labels(table[name], options)
    )
    if not labelled.all():
        say(f"left out {np.sum(~labelled)} of {len(y)} rows that have no {name!r}")
    if labelled.sum() < 2:
        raise ValueError(f"{source.file} has {labelled.sum()} rows with a target, and a fit needs at least 2")
    X = _features(table.drop_columns(name), texts, numbers, declared, mark)
    X = _without_useless_columns(X, labelled, options)
    notes: dict[str, Any] = {"target": name, "decimal": mark if numbers else None}
    if options.header is False and source.separator:
        notes["numbered"] = len(source.names)
    y, classify = target.classes_or_values(y[labelled], options.task) if numeric else (y[labelled], True)
    return Prepared(X, y, classify, notes)


def _columns(table: pa.Table) -> list[tuple[str, pa.ChunkedArray]]:
    return list(zip(table.column_names, table.columns, strict=True))


def numeric_target(
    column: pa.ChunkedArray, text: Numerals | None, mark: str, options: Namespace
) -> tuple[Array, Array]:
    """A numeric target, and which rows have one."""
    y: Any
    if text:
        y = text.values(mark, f". For class labels, add --text {options.target!r}")
    elif isinstance(y := tables.arrow_column(column, options.target), tuple):
        raise ValueError(f"the target {options.target!r} holds {column.type}, and regression needs numbers")
    return y, ~np.isnan(y)


def _features(
    table: pa.Table, texts: dict[str, Numerals], numbers: dict[str, Numerals], declared: set[str], mark: str
) -> pa.Table:
    """Numbers as floats, and text in one spelling. Typed columns stay as they are."""
    columns, nested, joined, apart = {}, {}, dict[str, str | None](), dict[str, str | None]()
    for name, column in _columns(table):
        if name in numbers:
            advice = f". Add --text {name!r} for categories, or --ignore {name!r}"
            columns[name] = pa.array(numbers[name].values(mark, advice), from_pandas=True)
        elif is_opaque(column):
            nested[name] = column.type
        elif name in declared or (name in texts and pc.count_distinct(column).as_py() <= _MOST_SPELLINGS):
            if name not in declared:
                texts[name].refuse_units()
            cells, same, different = categories.unify(column, name in declared)
            for found, pairs in ((joined, same), (apart, different)):
                found[name] = " and ".join(map(repr, pairs[0])) if pairs else None
            # Every category of an ordered column is kept. Plain text may still turn out to be dates.
            levels = pa.dictionary(pa.int32(), pa.string(), ordered=True)
            columns[name] = cells.cast(levels if name in declared else pa.string())
        else:
            columns[name] = column
    say_columns("left out {} of lists, records or bytes", nested)
    say_columns("joined spellings that differ in case or spacing, in {} (--text keeps them apart)", joined)
    say_columns("kept codes apart that differ only in case, in {}", apart)
    if not columns:
        raise ValueError("no column is left to predict from")
    return pa.table(columns)


def _without_useless_columns(X: pa.Table, labelled: Array, options: Namespace) -> pa.Table:
    """The labelled rows of the columns that a model would use, with a report of the others."""
    resources, whole = _bridge.resources(options.jobs), X
    X = X if labelled.all() else X.filter(labelled)
    with counting_rows_from(1):
        encoder = _core.Encoder.learn(tables.read(X), True, resources)
        # A model would take a few words among dates for gaps. Here they are refused, as among numbers.
        spec = json.loads(encoder.json())
        times = {j: found["time"] for j, found in enumerate(spec["readings"]) if "time" in found}
        for time in times.values():
            time["words_are_gaps"] = False
        steps = [{"raw": {"column": j, "part": "days"}} for j in times]
        strict = _core.Encoder(json.dumps(spec | {"steps": steps}))
        strict.transform(tables.read(whole, strict), resources)
    left_out = dict(encoder.left_out())
    for reason, notice in _LEFT_OUT.items():
        say_columns(notice, {name: "" for name, found in left_out.items() if found == reason})
    if len(left_out) == X.num_columns:
        raise ValueError("no column is left to predict from")
    X = X.select([j for j, name in enumerate(X.column_names) if name not in left_out])
    say_columns(
        "read dates in {}",
        {spec["columns"][j]: (t["order"] or "").replace("_", " ") for j, t in times.items()},
    )
    say_columns(
        "gaps in {}", {name: f"{cells.null_count:,}" for name, cells in _columns(X) if cells.null_count}
    )
    return X
