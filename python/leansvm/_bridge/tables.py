"""Data frames, object arrays and lists of mixed rows, as the core's table.

This module only converts types. What a column means is learned in the core.
"""

from __future__ import annotations

import datetime
from collections import Counter
from collections.abc import Iterable
from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .. import _core
from .values import Array

#: A column for the core: numbers, (seconds, zone), or (kind, entries, codes).
Column = Array | tuple[Array, str | None] | tuple[str, list[Any], Array]
#: A shorter column is coded sooner in Python than by its own library.
_FEW_ROWS = 300
#: The category of `None`, in a column where a saved imputer fills NaN and lets `None` through.
NONE = "<None>"
_SECOND = np.timedelta64(1, "s")


def is_frame(X: Any) -> bool:
    """Whether X is a pandas, polars or Arrow table, or another that narwhals knows."""
    return not isinstance(X, np.ndarray | list) and nw.dependencies.is_into_dataframe(X)


def is_table(X: Any) -> bool:
    """Whether X is a frame, or rows that hold more than numbers."""
    return is_frame(X) or (not hasattr(X, "tocsr") and _rows(X).dtype.kind in "OUTMm")


def names(X: Any) -> list[str] | None:
    """A frame's column names. A pandas frame whose labels are all numbers has none."""
    if not is_frame(X):
        return None
    if not nw.dependencies.is_pandas_like_dataframe(X):
        return _frame(X).columns
    labels = X.columns.tolist()
    return None if all(isinstance(label, Number) for label in labels) else list(map(str, labels))


def read(X: Any, encoder: _core.Encoder | None = None, named: bool = True) -> _core.Table:
    """X as the core's table. Columns without names are called x0, x1, …

    Given a fitted encoder, only the columns that it reads are converted. They are found by name if
    both X and the fit (`named`) have names, and otherwise by their place.
    """
    found = names(X)
    X = X if is_frame(X) else _rows(X)
    if len(X.shape) != 2:
        raise ValueError(
            f"Expected a 2D array or a table, got X of shape {X.shape}. Reshape your data, with rows of "
            "equal length"
        )
    if encoder is None:
        columns = found or [f"x{j}" for j in range(X.shape[1])]
        wanted: list[tuple[str, int, str | None]] = [(name, j, None) for j, name in enumerate(columns)]
    else:
        wanted = _match(encoder, found if named else None, X.shape[1])
    values = _frame_columns(X, wanted) if is_frame(X) else (_array(X[:, j], name) for name, j, _ in wanted)
    converted = [(name, column) for (name, *_), column in zip(wanted, values, strict=True)]
    if encoder is not None and (marked := encoder.columns_with(NONE)):
        for k, (name, j, _) in enumerate(wanted):
            if name in marked:
                cells = _frame(X)[:, j].to_list() if is_frame(X) else X[:, j].tolist()
                converted[k] = name, _objects([NONE if cell is None else cell for cell in cells], name)
    # A model that reads no column still needs the number of rows.
    return _core.Table(converted or [("", np.zeros(X.shape[0]))] * (encoder is not None))


def _match(encoder: _core.Encoder, found: list[str] | None, width: int) -> list[tuple[str, int, str | None]]:
    """The name, the place in X and the time zone of each column that the encoder reads."""
    columns, needs = encoder.columns, encoder.needs()
    if found is None:
        if width != len(columns):
            raise ValueError(f"X has {width} features, but the model is expecting {len(columns)} features")
        return [(columns[j], j, zone) for j, zone in needs]
    places, counts = {name: j for j, name in enumerate(found)}, Counter(found)
    for j, _ in needs:
        if counts[columns[j]] != 1:
            problem = "more than one column" if counts[columns[j]] else "no column"
            raise ValueError(f'X has {problem} "{columns[j]}", which the model needs')
    return [(columns[j], places[columns[j]], zone) for j, zone in needs]


def _rows(X: Any) -> Array:
    if not isinstance(X, list | tuple):
        return np.asarray(X)
    rows = np.asarray(X, dtype=object)
    # NumPy alone would turn the numbers of mixed rows into text.
    return rows.astype(np.float64) if set(map(type, rows.flat)) <= {int, float} else rows


def _frame(X: Any) -> nw.DataFrame[Any]:
    return nw.from_native(X, eager_only=True)


def _frame_columns(X: Any, wanted: list[tuple[str, int, str | None]]) -> Iterable[Column]:
    if nw.dependencies.is_pyarrow_table(X):
        numbers = _arrow_floats(X, [j for _, j, _ in wanted])
        return (
            numbers[j] if j in numbers else arrow_column(X.column(j), name, zone) for name, j, zone in wanted
        )
    if not nw.dependencies.is_pandas_like_dataframe(X):
        frame = _frame(X)
        labels = frame.columns
        return (_series(frame.get_column(labels[j]), name, zone) for name, j, zone in wanted)
    # pandas takes long over each column that it hands out, so the plain numbers are taken together.
    dtypes = list(X.dtypes)
    plain = [j for _, j, _ in wanted if isinstance(dtypes[j], np.dtype) and dtypes[j].kind in "fiub"]
    numbers = dict(zip(plain, X.take(plain, axis=1).to_numpy(np.float64).T, strict=True)) if plain else {}
    return (numbers[j] if j in numbers else _pandas(X.iloc[:, j], name, zone) for name, j, zone in wanted)


def _pandas(column: Any, name: str, zone: str | None) -> Column:
    if column.dtype.kind in "fiub":
        return column.to_numpy(np.float64, na_value=np.nan)
    if column.dtype.kind in "Mm":
        return _series(nw.from_native(column, series_only=True), name, zone)
    if column.dtype.name == "category":
        kind = "levels" if column.cat.ordered else "categories"
        return _coded(kind, column.cat.categories.tolist(), column.cat.codes.to_numpy(), name)
    if len(column) < _FEW_ROWS:
        return _objects(column.tolist(), name)
    try:
        codes, entries = column.factorize()
    except (TypeError, NotImplementedError):  # The cells are lists, say, which is reported by name.
        return _objects(column.tolist(), name)
    return _coded("text", entries.tolist(), codes, name)


def _arrow_floats(table: Any, places: list[int]) -> dict[int, Array]:
    """The float64 columns of a wide table, which are taken sooner together."""
    import pyarrow as pa

    if not 0 < len(table) < len(places):
        return {}
    types, double = table.schema.types, pa.float64()
    if not (plain := [j for j in places if types[j] == double]):
        return {}
    (batch,) = table.select(plain).combine_chunks().to_batches()
    return dict(zip(plain, np.asarray(batch.to_tensor(null_to_nan=True, row_major=False)).T, strict=True))


def arrow_column(column: Any, name: str, zone: str | None = None) -> Column:
    """An Arrow array for the core. Its times are converted to `zone`, if they have one themselves."""
    import pyarrow as pa

    kind = column.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        return np.asarray(column.to_numpy(zero_copy_only=False), dtype=np.float64)
    column = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    if pa.types.is_dictionary(kind):
        meaning = "levels" if kind.ordered else "categories"
    elif kind in (pa.string(), pa.large_string(), pa.string_view()):
        if len(column) < _FEW_ROWS:
            return _objects(column.to_pylist(), name)
        meaning, column = "text", column.dictionary_encode()
    else:
        return _series(nw.from_native(column, series_only=True), name, zone)
    coded = column.unify_dictionaries().combine_chunks()
    codes = coded.indices.cast(pa.int64()).fill_null(-1).to_numpy()
    return _coded(meaning, coded.dictionary.to_pylist(), codes, name)


def _series(column: nw.Series[Any], name: str, zone: str | None) -> Column:
    dtype = column.dtype
    if dtype.is_float() or dtype == nw.Int64:
        return np.asarray(column.to_numpy(), dtype=np.float64)
    if dtype.is_numeric() or dtype == nw.Boolean:
        # By way of text, a decimal becomes the nearest float.
        exact = column.cast(nw.String) if dtype == nw.Decimal else column
        return np.asarray(exact.cast(nw.Float64).to_numpy(), dtype=np.float64)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        local = column.dt.convert_time_zone(zone) if zone and zone != dtype.time_zone else column
        return _seconds(local.dt.replace_time_zone(None).to_numpy()), zone or dtype.time_zone
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        return _array((column.cast(nw.Datetime("ms")) if dtype == nw.Date else column).to_numpy(), name)
    kind = "levels" if dtype == nw.Enum else "categories" if dtype == nw.Categorical else "text"
    if len(column) < _FEW_ROWS or dtype not in (nw.String, nw.Categorical, nw.Enum):
        return _objects(column.to_list(), name, kind)
    text = column.cast(nw.String)
    entries = text.drop_nulls().unique().to_list()
    if not entries:
        return np.full(len(text), np.nan)
    codes = text.replace_strict(entries, range(len(entries)), return_dtype=nw.Int32).fill_null(-1)
    return _coded(kind, entries, codes.to_numpy(), name)


def _array(values: Array, name: str) -> Column:
    if values.dtype.kind in "fiub":
        return np.require(values, np.float64, "A")
    if values.dtype.kind == "M":
        return _seconds(values), None
    return values / _SECOND if values.dtype.kind == "m" else _objects(values.tolist(), name)


def _seconds(times: Array) -> Array:
    return (times - np.datetime64(0, "s")) / _SECOND


def _objects(cells: list[Any], name: str, kind: str = "text") -> Column:
    places: dict[Any, int] = {}
    try:
        codes = [places.setdefault(cell, len(places)) for cell in cells]
    except TypeError:  # A cell cannot be hashed.
        return _coded(kind, cells, np.arange(len(cells)), name)
    return _coded(kind, list(places), np.array(codes, dtype=np.int64), name)


def _coded(kind: str, entries: list[Any], codes: Array, name: str) -> Column:
    """The code −1 is a gap."""
    entries = [entry if type(entry) is str else _entry(entry, name) for entry in entries]
    return kind, [None, *entries], np.add(codes, 1, dtype=np.int64).astype(np.uint32)


def _entry(value: Any, name: str) -> str | float | None:
    """One cell as text, a number or a gap. The core reads dates and times from their ISO text."""
    # pandas's gaps cannot be compared, and pandas may not be installed.
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, str):
        return value
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return value.total_seconds() if isinstance(value, datetime.timedelta) else float(value / _SECOND)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else str(value.astype("datetime64[us]"))
    if isinstance(value, complex):
        raise ValueError(f"Complex data not supported: X has {value!r} in column {name!r}")
    if isinstance(value, Number | np.bool_):
        return float(value)  # type: ignore[arg-type]
    if type(value).__name__ == "Period":
        return value.start_time.isoformat()
    if type(value).__name__ in ("Interval", "UUID"):
        return str(value)
    raise TypeError(
        f"X has a {type(value).__name__} in column {name!r}, but a cell of this argument must be a string, "
        "a number or a date"
    )
