"""From DATA to the rows that a saved model takes, a batch at a time."""

from __future__ import annotations

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from .. import _bridge, _core
from .._bridge import tables
from .notices import count, listing, say, say_columns
from .reading import libsvm
from .reading.categories import Known
from .reading.folder import Folder
from .reading.numerals import DecimalMark, Numerals, is_text
from .reading.stream import Parquet, Text
from .reading.table import Reader, is_opaque, reader


def batches(
    model: _core.Model, data: Text | Parquet | Folder, options: Namespace
) -> Iterator[tuple[Any, int]]:
    """Each batch as the core takes it, with its number of rows."""
    notes = model.notes
    named = model.column_names is not None and notes.get("named", True)
    if isinstance(data, Text) and libsvm.recognises(data, not named and model.n_columns > 1):
        if named:
            raise ValueError("the model matches columns by name, and a LIBSVM file has no names")
        return _sparse_batches(model, data, options)
    if options.header is None and "numbered" in notes:
        options.header = False
    columns = Columns(model.encoder, model.column_names or [f"x{j}" for j in range(model.n_columns)])
    by_name = (
        named and "numbered" not in notes and (options.header is not False or not isinstance(data, Text))
    )
    source = reader(data, options, columns.used if by_name else ())
    if not by_name:
        _name_by_place(source, columns.names, notes)
    source.require(columns.used)
    return columns.convert(source, DecimalMark(options.decimal, source.separator, notes.get("decimal")))


def _name_by_place(source: Reader, names: list[str], notes: dict[str, Any]) -> None:
    """Gives the file's columns the model's names, in order."""
    if "numbered" in notes:
        names = [str(j + 1) for j in range(notes["numbered"])]
        if len(source.columns) < len(names):
            names = [name for name in names if name != notes["target"]]
        needed = f"the {notes['numbered']} columns of the fit, or all of them but the target"
    else:
        needed = f"exactly the model's {len(names)} columns"
    if len(source.columns) != len(names):
        found = count(len(source.columns), "column")
        raise ValueError(f"{source.file} has {found}. With no names to match, it needs {needed}")
    given = iter(names)
    source.names = [name and next(given) for name in source.names]


class Columns:
    """What the model expects of each column that it reads."""

    def __init__(self, encoder: _core.Encoder | None, names: list[str]) -> None:
        self._encoder, self.names = encoder, names
        self.used = [self.names[j] for j, _ in encoder.needs()] if encoder else self.names
        spec = json.loads(encoder.json()) if encoder else {}
        self._readings = dict(zip(self.names, spec.get("readings", ()), strict=False))
        self._known: dict[str, Known] = {}
        for kind, step in (item for tagged in spec.get("steps", ()) for item in tagged.items()):
            name, values = self.names[step["column"]], step.get("categories")
            if values is not None and self._readings.get(name, "category") == "category":
                values = [value[0] for value in values] if kind == "one_hot" else values
                # Without a reading, the core does not take text for the number that it spells.
                if self._readings or values == [None] or any(isinstance(value, str) for value in values):
                    self._known[name] = Known(values)

    def convert(self, source: Reader, decimal: DecimalMark) -> Iterator[tuple[Any, int]]:
        first, gaps = 1, Counter[str]()
        for batch in source.batches(self.used):
            cells = self._typed(dict(zip(self.used, batch.columns, strict=True)), decimal, first)
            if first == 1 and decimal.is_point:
                numbers = {name for name, column in cells.items() if isinstance(column, np.ndarray)}
                source.types |= {j: pa.float64() for j, name in enumerate(source.names) if name in numbers}
            gaps += {name: _gaps(column) for name, column in cells.items()}
            yield self._for_core(cells, len(batch), first), len(batch)
            first += len(batch)
        say_columns(
            "gaps in {}, which are treated as in the fit", {name: f"{n:,}" for name, n in gaps.items()}
        )
        new = {name: known.unknown for name, known in self._known.items() if known.unknown}
        say_columns(
            "new or rare categories in {}",
            {name: f"{count(rows.total(), 'row')}: {listing(rows, 3)}" for name, rows in new.items()},
        )

    def for_core(self, table: pa.Table, decimal: DecimalMark) -> Any:
        """One table, with no notices."""
        cells = {name: table[name] for name in self.used}
        return self._for_core(self._typed(cells, decimal, 1), len(table), 1)

    def _typed(self, cells: dict[str, Any], decimal: DecimalMark, first: int) -> dict[str, Any]:
        """Numbers as floats, and categories in the model's spelling. The model reads dates itself."""
        numbers = {}
        for name, column in cells.items():
            if is_opaque(column):
                raise ValueError(f"the column {name!r} holds {column.type}, which a model cannot read")
            if name in self._known:
                cells[name] = self._known[name].match(column)
            elif is_text(column) and "time" not in self._readings.get(name, ()):
                numbers[name] = Numerals(name, column, first)
        numbers = {name: column for name, column in numbers.items() if not column.is_clock()}
        mark = decimal.find(list(numbers.values()))
        for name, column in numbers.items():
            lenient = name in self._readings and self._readings[name]["number"]["words_are_gaps"]
            cells[name] = column.values(mark, words_are_gaps=lenient)
        return cells

    def _for_core(self, cells: dict[str, Any], rows: int, first: int) -> Any:
        zones = {self.names[j]: zone for j, zone in self._encoder.needs()} if self._encoder else {}
        columns: list[tuple[str, Any]] = [
            (
                name,
                column
                if isinstance(column, np.ndarray)
                else tables.arrow_column(column, name, zones.get(name)),
            )
            for name, column in cells.items()
        ]
        if self._encoder:
            return _core.Table(columns or [("", np.zeros(rows))])
        for name, column in columns:
            if isinstance(column, tuple):
                raise ValueError(f"the column {name!r} holds {cells[name].type}, and the model needs numbers")
            if np.isnan(column).any():
                row = first + np.argmax(np.isnan(column))
                raise ValueError(f"the column {name!r} has a gap in data row {row}, and the model takes none")
        return np.column_stack([column for _, column in columns])


def _gaps(column: Any) -> int:
    if isinstance(column, np.ndarray):
        return int(np.isnan(column).sum())
    return column.null_count + (
        is_text(column) and pa.compute.sum(pa.compute.equal(column, ""), min_count=0).as_py()
    )


def _sparse_batches(model: _core.Model, data: Text, options: Namespace) -> Iterator[tuple[Any, int]]:
    width, fitted = model.n_columns, model.notes.get("first_index")
    stated = (options.first_index, libsvm.stated_first_index(data), fitted)
    first, ignored = next((index for index in stated if index is not None), None), 0
    for X, _ in libsvm.batches(data):
        if first is None and X.nnz:
            if not (X.indices.min() == 0 or X.indices.max() >= width):
                raise ValueError(
                    f"{data.name} does not show whether its indices start at 0 or 1: add --first-index"
                )
            first = int(X.indices.min() > 0)
        if first and X.nnz and X.indices.min() == 0:
            raise ValueError(
                f"{data.name} has the feature index 0, where 1 is the first: add --first-index 0"
            )
        start = first or 0
        known = X[:, start : start + width]
        if known.nnz < X.nnz and fitted is None:
            raise ValueError(
                f"the model takes the feature indices {start} to {start + width - 1}, and the file has others"
            )
        ignored += X.nnz - known.nnz
        known.resize(X.shape[0], width)
        yield _bridge.matrix(known), X.shape[0]
    if ignored:
        say(f"ignored {count(ignored, 'value')} of features that the training file did not have")
