"""The rows of a text table, as batches of text cells.

Arrow reads a piece in which every line is one whole row. Any other piece goes through Python's `csv`,
which can tell where it is irregular.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..notices import count, listing, say
from .layout import NUMBER, WHITE_SPACE, Layout
from .numerals import GAPS, NUMERIC_GAPS
from .stream import Text

_PLAIN_GAPS = [*GAPS, *map(str.upper, GAPS)]
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|average|mean", re.IGNORECASE)


def batches(text: Text, layout: Layout, types: Mapping[int, pa.DataType]) -> Iterator[pa.Table]:
    """The rows, in at least one batch. The columns are named by their place.

    Between batches the caller may add to `types`. A column then has that type where its cells allow.
    """
    parser = _Parser(text.name, layout)
    pieces = pairwise(chain(_without_empty_end(text.pieces(layout.skip), layout), [None]))
    for number, (piece, following) in enumerate(pieces):
        table = parser.parse(piece or "", types if number and following else {})
        if not number:
            _refuse_units(table)
        if not following and (number or len(table) > 2):
            _refuse_total(table)
        yield table
    if parser.short:
        say(f"took the missing last fields of {count(parser.short, 'short row')} as gaps")


def _without_empty_end(pieces: Iterable[str], layout: Layout) -> Iterator[str]:
    """At least one piece, without the rows of bare separators that a spreadsheet leaves below a table."""
    held, none = "", True
    for piece in pieces:
        if end := len(piece.rstrip(layout.separator + " \t\n")):
            end = piece.index("\n", end) + 1
            yield held + piece[:end]
            held, none = "", False
        held += piece[end:]
    if none:
        yield ""
    if rows := sum(bool(line.strip(" ")) or len(layout.names) == 1 for line in held.split("\n")[:-1]):
        say(f"left out {count(rows, 'empty row')} below the table")


class _Parser:
    def __init__(self, file: str, layout: Layout) -> None:
        self._file, self._layout, self._line, self.short = file, layout, layout.skip, 0
        self._schema = pa.schema([(str(j), pa.string()) for j in range(len(layout.names))])

    def parse(self, piece: str, types: Mapping[int, pa.DataType]) -> pa.Table:
        data = piece.encode()
        lines = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        table = self._regular(data, types)
        if table is None or len(table) != lines:
            rows = list(self._rows([line + "\n" for line in piece.split("\n")[:-1]]))
            columns = list(zip(*rows, strict=True)) or [()] * len(self._schema)
            table = pa.table([pa.array(column, pa.string()) for column in columns], schema=self._schema)
        self._line += lines
        return table

    def _regular(self, data: bytes, types: Mapping[int, pa.DataType]) -> pa.Table | None:
        separator = self._layout.separator
        # Arrow knows no runs of spaces, no comments, and no space before a quotation mark.
        spaced = b'"' in data and f'{separator} "'.encode() in data
        if separator == WHITE_SPACE or not separator.isascii() or self._layout.comment or spaced:
            return None
        typed = {name: types.get(j, pa.string()) for j, name in enumerate(self._schema.names)}
        with suppress(pa.ArrowInvalid):
            return pa.csv.read_csv(
                pa.BufferReader(data),
                pa.csv.ReadOptions(column_names=self._schema.names, block_size=len(data) + 1),
                pa.csv.ParseOptions(delimiter=separator),
                pa.csv.ConvertOptions(column_types=typed, null_values=_PLAIN_GAPS, check_utf8=False),
            )
        return self._regular(data, {}) if types else None

    def _rows(self, lines: list[str]) -> Iterator[list[str]]:
        width, comment, end = len(self._schema), self._layout.comment, 0
        if comment:
            lines = ["\n" if line.lstrip().startswith(comment) else line for line in lines]
        reader = self._layout.split(lines)
        for row in reader:
            start, end = end, reader.line_num
            if end > start + 1 and self._swallows_rows(row, lines[start:end]):
                raise self._refusal(start, "has a stray quotation mark, which joins the next rows to it")
            # In a table of one column, a blank line is a gap.
            if len(row) == width or width == 1 or lines[start].strip():
                yield row if len(row) == width else self._fitted(row, start)

    def _swallows_rows(self, row: list[str], lines: list[str]) -> bool:
        """Whether a row of several lines is an accident, and not a cell with line breaks."""
        gaps, separator = len(self._schema) - 1, self._layout.separator
        try:
            list(self._layout.split(lines, strict=True))
        except csv.Error:
            return True
        joined = (cell.count(separator) == cell.rstrip().count("\n") * gaps > 0 for cell in row)
        return len(row) != gaps + 1 or any(joined)

    def _fitted(self, row: list[str], line: int) -> list[str]:
        """A row may add empty fields, or leave out its last ones."""
        width = len(self._schema)
        fields = f"has {len(row)} of {width} fields"
        if "".join(row[width:]).strip():
            advice = "A field that holds the separator, such as a decimal comma, must be in quotes"
            raise self._refusal(line, f"has {len(row)} fields, where the table has {width}. {advice}")
        if len(row) < width and "".join(row).strip():
            if 2 * len(row) <= width > 2:
                raise self._refusal(line, f"{fields}, like a note or a row cut short: {listing(row, 3)}")
            if self._layout.separator == WHITE_SPACE:
                raise self._refusal(line, f"{fields}, and spaces do not show which is missing: write NA")
            self.short += any(self._layout.names[len(row) :])
        return row[:width] + [""] * (width - len(row))

    def _refusal(self, line: int, problem: str) -> ValueError:
        return ValueError(f"{self._file}: line {self._line + line + 1} {problem}")


def _row(table: pa.Table, place: int) -> list[str]:
    return [column[place].as_py().strip() for column in table.columns]


def _refuse_units(table: pa.Table) -> None:
    """A second row of the header would pass for data in the columns that the model reads."""
    if len(table) < 3 or any(map(NUMBER.fullmatch, first := _row(table, 0))):
        return
    numeric = zip(first, _row(table, 1), _row(table, 2), strict=True)
    above = [cell for cell, *below in numeric if cell and all(map(NUMBER.fullmatch, below))]
    if above and (set("".join(first)) == {"-"} or {cell.lower() for cell in above} - {*GAPS, *NUMERIC_GAPS}):
        raise ValueError(
            f"the row below the header has {listing(above, 5)} above numbers, like a row of units: remove it"
        )


def _refuse_total(table: pa.Table) -> None:
    """A spreadsheet's last row is often a summary, which would pass for data."""
    for column in table.itercolumns():
        if cell := column[-1].as_py().strip():
            cells = pc.utf8_trim_whitespace(column)
            if _TOTAL.fullmatch(cell) and pc.sum(pc.equal(cells, cell)).as_py() == 1:
                raise ValueError(
                    f"the last row, marked {cell!r}, looks like a summary and not like data: remove it"
                )
            return
