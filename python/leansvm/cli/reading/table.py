"""A table in any format, with its columns named as the command expects them."""

from __future__ import annotations

import re
from argparse import Namespace
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from ..notices import count, listing, say
from . import arff, delimited, layout
from .folder import Folder, plain_text
from .layout import key
from .numerals import is_text
from .stream import Parquet, Text

#: A batch of a Parquet file has about this many cells.
_BATCH_CELLS = 1 << 20


@dataclass
class Reader:
    file: str
    #: A name for each column of the file, or "" where it has none.
    names: list[str]
    #: The rows, in at least one batch. Cells from text files are text.
    rows: Iterator[pa.Table]
    separator: str | None = None
    #: The columns that the file declares to be categories.
    nominal: list[str] = field(default_factory=list)
    #: Types that later batches of a text file may have, by the column's place. It saves converting them.
    types: dict[int, pa.DataType] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        return [name for name in self.names if name]

    def require(self, expected: Collection[str]) -> None:
        """Gives the `expected` columns that spelling, whatever their case and spacing in the file."""
        exact, wanted = set(self.names), set(expected)
        spelling = {key(name): name for name in expected if name not in exact}
        self.names = [name if name in wanted else spelling.get(key(name), name) for name in self.names]
        counts = Counter(self.names)
        if repeated := [name for name in expected if counts[name] > 1]:
            raise ValueError(f"{self.file} has more than one column named {repeated[0]!r}")
        if missing := [name for name in expected if not counts[name]]:
            numbered = self.separator and missing[0].isdecimal() and "1" not in exact
            raise ValueError(
                f"{self.file} has no column {listing(missing)}. Its columns are {listing(self.columns)}"
                + (". If the file has no header, add --no-header" if numbered else "")
            )

    def batches(self, columns: list[str]) -> Iterator[pa.Table]:
        """The rows of these columns."""
        places = {name: j for j, name in enumerate(self.names)}
        unnamed, filled = [j for j, name in enumerate(self.names) if not name], set()
        for batch in self.rows:
            filled |= {j + 1 for j in unnamed if _is_filled(batch.column(j))}
            yield batch.select([places[name] for name in columns]).rename_columns(columns)
        if filled:
            found = count(len(filled), "column")
            say(f"left out {found} with no name, such as row labels: number {listing(sorted(filled))}")


def reader(data: Text | Parquet | Folder, options: Namespace, expected: Collection[str]) -> Reader:
    """`expected` has names that the header is known to hold."""
    if isinstance(data, Parquet):
        return _parquet(data)
    if isinstance(data, Folder):
        if data.left_out:
            say(f"left out {count(len(data.left_out), 'other file')}: {listing(data.left_out, 3)}")
        return Reader(data.name, _names(data.schema), data.tables())
    found, nominal = arff.find(data) if arff.recognises(data) else (layout.find(data, options, expected), [])
    types: dict[int, pa.DataType] = {}
    rows = delimited.batches(data, found, types)
    return Reader(data.name, found.names, rows, found.separator, nominal, types)


def _parquet(data: Parquet) -> Reader:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(data.file, pre_buffer=False, buffer_size=1 << 16)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{data.name} is a damaged Parquet file ({error})") from error
    schema = plain_text(file.schema_arrow)

    def rows() -> Iterator[pa.Table]:
        if not file.metadata.num_rows:
            yield schema.empty_table()
        for batch in file.iter_batches(max(_BATCH_CELLS // max(len(schema), 1), 1000), use_threads=False):
            yield pa.Table.from_batches([batch]).cast(schema)

    return Reader(data.name, _names(schema), rows())


def _names(schema: pa.Schema) -> list[str]:
    # pandas stores an index that has no name under this one.
    return ["" if re.fullmatch(r"__index_level_\d+__", name) else name.strip() for name in schema.names]


def is_opaque(column: pa.ChunkedArray) -> bool:
    """Whether the cells are lists, records or bytes."""
    return pa.types.is_nested(column.type) or "binary" in str(column.type)


def _is_filled(column: pa.ChunkedArray) -> bool:
    if not is_text(column):
        return column.null_count < len(column)
    return bool(pc.max(pc.utf8_length(pc.utf8_trim_whitespace(column))).as_py())
