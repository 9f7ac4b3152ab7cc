"""Data files: CSV as cells of text, Parquet, and LIBSVM."""

from __future__ import annotations

import csv
import io
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from .._bridge import Array

_SEPARATORS = (",", ";", "\t", "|", " ")
#: The header is looked for in this many rows, below any titles.
_TOP_ROWS = 100
_LIBSVM_LINE = re.compile(rb"^\s*[-+]?[\d.]+([eE][-+]?\d+)?([ \t]+(\d+|qid):[-+.\deE]+)+\s*(#.*)?$")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|average|mean", re.IGNORECASE)


def kind(path: Path) -> str:
    """ "parquet", "libsvm" or "csv", by the file's first bytes."""
    with path.open("rb") as file:
        start = file.read(1 << 20).removeprefix(b"\xef\xbb\xbf")
    if start.startswith(b"PAR1"):
        return "parquet"
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise ValueError(f"{path} is a workbook or a compressed file: save it as CSV or Parquet")
    return "libsvm" if any(_LIBSVM_LINE.match(line) for line in start.splitlines()[:20]) else "csv"


def read_libsvm(options: Namespace) -> tuple[Any, Array]:
    """Column j of the matrix is the file's index j, so it does not depend on which indices occur."""
    from sklearn.datasets import load_svmlight_file

    try:
        return load_svmlight_file(io.BytesIO(_text(options).encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{options.data} is not a valid LIBSVM file: {error}") from error


def _text(options: Namespace) -> str:
    try:
        return options.data.read_text(options.encoding)
    except (UnicodeError, LookupError) as error:
        advice = "name its encoding with --encoding, such as cp1252 or utf-16"
        raise ValueError(f"{options.data} cannot be read as text ({error}): {advice}") from error


def key(name: object) -> str:
    """A column's name, without the case and the spacing that editors change."""
    return " ".join(str(name).split()).casefold()


def read_table(options: Namespace, expected: Collection[str]) -> pd.DataFrame:
    """The table whose header has the `expected` names, which it gets in that spelling.

    Rows are numbered from 1, and a CSV file's cells are text.
    """
    if kind(options.data) == "parquet":
        table = pd.read_parquet(options.data)
        table = table.reset_index(drop=not any(table.index.names))
    else:
        table = _read_csv(options, {key(name) for name in expected})
    table.index = pd.RangeIndex(1, len(table) + 1)
    # Columns without a name are a data frame's index, or a spreadsheet's margin.
    table = table.loc[:, [bool(key(name)) for name in table.columns]]
    names = [str(name).strip() for name in table.columns]
    spelling = {key(name): name for name in expected if name not in names}
    table.columns = pd.Index([name if name in expected else spelling.get(key(name), name) for name in names])
    if repeated := [name for name, count in Counter(table.columns).items() if count > 1]:
        raise ValueError(f"{options.data} has more than one column named {repeated[0]!r}")
    if missing := [name for name in expected if name not in table.columns]:
        raise ValueError(
            f"{options.data} has no column {listing(missing)}. Its columns are {listing(table.columns)}"
        )
    return table


def listing(names: Iterable[Any], most: int = 25) -> str:
    shown = [repr(name) for name in islice(names, most + 1)]
    return ", ".join(shown[:most] + ["…"] * (len(shown) > most))


def _read_csv(options: Namespace, expected: set[str]) -> pd.DataFrame:
    text = _text(options)
    if "\0" in text[:4096]:
        raise ValueError(f"{options.data} is not a text file, or is in UTF-16: try --encoding utf-16")
    separators = [options.separator.replace("\\t", "\t")] if options.separator else _SEPARATORS
    if len(separators[0]) != 1:
        raise ValueError(f"--separator must be one character, got {options.separator!r}")
    *_, skip, separator = max(
        _headers(text, separators, expected), default=(0, ""), key=lambda found: found[:3]
    )
    if not separator:
        raise ValueError(f"{options.data} is empty")
    # Titles become blank lines, which keeps the line numbers in messages right.
    text = "\n" * -skip + text.split("\n", -skip)[-1]
    # In a file of one column, a blank line is a gap.
    header, *body = text.lstrip("\n").split("\n", 2)
    lone = separator not in header
    if body and body[0].endswith(separator) and body[0].count(separator) == header.count(separator) + 1:
        # Rows end with a separator and the header does not.
        text = text.replace(header, header + separator, 1)
    try:
        cells = pd.read_csv(
            io.StringIO(text),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            dtype=str,
            na_filter=False,
            skip_blank_lines=not lone,
            skiprows=-skip,
            skipinitialspace=separator != " ",
        )
    except pd.errors.ParserError as error:
        advice = "A field that holds the separator, such as a decimal comma, must be in quotes"
        raise ValueError(f"{options.data} is not a regular table ({str(error).strip()}). {advice}") from error
    table = cells.iloc[1:].set_axis(cells.iloc[0].tolist(), axis="columns")
    if (table.iloc[:, -1] == "").any():
        _refuse_notes(text, separator, table.shape[1])
    if '"' in text:
        _refuse_swallowed_rows(table, separator)
    _refuse_totals(table)
    table.attrs["separator"] = separator
    return table


def _headers(
    text: str, separators: Iterable[str], expected: set[str]
) -> Iterable[tuple[int, bool, int, int, str]]:
    """Each row that could be the header: its rank, minus the lines above it, and its separator."""
    top = text[: 1 << 22].split("\n", _TOP_ROWS)[:_TOP_ROWS]
    for separator in separators:
        for number, line in enumerate(top):
            try:
                names = {
                    key(name)
                    for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                }
            except csv.Error:
                continue
            if names := names - {""}:
                # Without a match, the first widest row is the one to show in the message.
                found = len(names & expected)
                yield found, separator != " " and len(names) > 1, len(names), -number, separator


def _refuse_notes(text: str, separator: str, width: int) -> None:
    """A row may leave out its last empty fields, but one with half of them or fewer is not data."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):
        for row in reader:
            if len(row) <= max(width // 2, 1) and "".join(row).strip() and width > 2:
                raise ValueError(
                    f"line {reader.line_num} has {len(row)} of {width} fields, like a note: remove it"
                )


def _refuse_swallowed_rows(table: pd.DataFrame, separator: str) -> None:
    """Two stray quotation marks turn the rows between them into one cell."""
    for _, column in table.items():
        for cell in column[column.str.contains("\n", regex=False)]:
            if cell.count(separator) == cell.count("\n") * (table.shape[1] - 1) > 0:
                raise ValueError(f"a stray quotation mark joins several rows into the cell {cell[:60]!r}")


def _refuse_totals(table: pd.DataFrame) -> None:
    """A spreadsheet's last row is often a summary, which would pass for data."""
    filled = table.tail(10).loc[lambda rows: (rows != "").any(axis=1)]
    for place, cell in enumerate(filled.iloc[-1] if len(filled) else ()):
        if _TOTAL.fullmatch(cell.strip()) and len(table) > 2 and (table.iloc[:, place] == cell).sum() == 1:
            raise ValueError(
                f"the last row, marked {cell!r}, looks like a summary and not like data: remove it"
            )
        if cell:
            return
