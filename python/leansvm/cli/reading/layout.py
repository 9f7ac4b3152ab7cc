"""The separator and the header of a text table.

Python's sniffer proposes the separator. A proposal is taken only if it gives a header with the names
that the command needs, above rows of that width.
"""

from __future__ import annotations

import csv
import re
from argparse import Namespace
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from statistics import mode
from typing import Any, NamedTuple

from ..notices import listing, say
from .stream import Text

_SEPARATORS = ",;\t|"
#: Stands for any run of spaces and tabs.
WHITE_SPACE = " "
#: The layout is judged on this many records, or on as many as have this many fields, but on at least 6.
_SAMPLE_RECORDS, _SAMPLE_FIELDS = 200, 60_000
#: Enough rows and columns to tell a header from data.
_JUDGED_ROWS, _JUDGED_COLUMNS = 20, 200
NUMBER = re.compile(r"\s*[-+−(]?[$€£¥]?\s*[.,]?\d[\d.,\s]*([eE][-+]?\d+)?[%)$€£¥\s]*")


@dataclass
class Layout:
    separator: str
    #: One for each field of a row. A column without a name has "".
    names: list[str]
    #: The lines above the first row.
    skip: int
    quote: str = '"'
    comment: str | None = None

    def split(self, lines: Iterable[str], strict: bool = False) -> Any:
        """A `csv.reader` of the lines."""
        if self.separator == WHITE_SPACE:
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        csv.field_size_limit(1 << 30)
        return csv.reader(
            lines, delimiter=self.separator, quotechar=self.quote, skipinitialspace=True, strict=strict
        )


class _Record(NamedTuple):
    fields: list[str]
    #: The number of its last line.
    end: int

    @property
    def filled(self) -> int:
        return len(self.fields) - self.fields.count("")


def key(name: str) -> str:
    """A column's name, without the case and the spacing that editors change."""
    return " ".join(name.split()).casefold()


def find(text: Text, options: Namespace, expected: Collection[str]) -> Layout:
    """The layout whose header has the `expected` names. Without a header, columns are named 1, 2, …"""
    lines = [line + "\n" for line in text.head.split("\n", 10 * _SAMPLE_RECORDS)[:-1]]
    attempts = []
    for separator in _separators(lines, options.separator):
        attempts.append(attempt := _Attempt(separator, lines, options.header, expected))
        if attempt.named and attempt.regular and len(attempt.names) > 1:
            break
    best = max(
        attempts, key=lambda tried: (tried.named, tried.regular and len(tried.names) > 1, tried.regular)
    )
    best.check_header(text.name, options.header, expected)
    if above := [line.strip() for line in lines[: best.start] if line.strip(best.separator + " \t\n")]:
        say(f"left out {len(above)} line{'s' * (len(above) > 1)} above the table: {listing(above, 3)}")
    return Layout(best.separator, best.names, best.skip)


def _separators(lines: list[str], given: str | None) -> Iterable[str]:
    if given:
        if len(given := given.replace("\\t", "\t")) != 1 or given in '"\r\n':
            raise ValueError(f"--separator must be one character, got {given!r}")
        return [given]
    sample, sniffed = [line[:1000].rstrip("\n") for line in lines[:30] if line.strip()], ""
    with suppress(csv.Error):
        sniffed = csv.Sniffer().sniff("\n".join(sample), _SEPARATORS).delimiter
    # The sniffer takes decimal commas for separators, if every row has as many.
    european = ";" * (sniffed == "," and all(re.search(r"\d,\d.*;|;.*\d,\d", line) for line in sample))
    return dict.fromkeys(european + sniffed + _SEPARATORS + WHITE_SPACE)


class _Attempt:
    """The top of the file, split by one separator."""

    def __init__(
        self, separator: str, lines: list[str], header: bool | None, expected: Collection[str]
    ) -> None:
        self.separator, reader = separator, Layout(separator, [], 0).split(lines)
        records, fields = list[_Record](), 0
        for row in islice(reader, _SAMPLE_RECORDS):
            records.append(_Record(list(map(str.strip, row)), reader.line_num))
            if (fields := fields + min(len(row), _SAMPLE_FIELDS // 6)) >= _SAMPLE_FIELDS:
                break
        filled = [record for record in records if record.filled] or records
        body = filled[len(filled) // 2 :]
        self._width = mode(len(record.fields) for record in body)
        self._usual = mode(record.filled for record in body)
        if header is False:
            rows = [record for record in records if 2 * len(record.fields) > self._width] or records
            self._first, self._rows, self.named = rows[0], rows[1:], True
            self.names = [str(j + 1) for j in range(max(self._width, len(rows[0].fields)))]
        else:
            found = self._header(filled, {key(name) for name in expected})
            self._first = found or next(filter(self._is_full, filled), filled[0])
            self._rows, self.named = filled[filled.index(self._first) + 1 :], found is not None
            self.names = self._names(lines)
        self.start = max((record.end for record in records if record.end < self._first.end), default=0)
        self.skip = self.start if header is False else self._first.end
        fitting = sum(len(record.fields) == len(self.names) for record in self._rows)
        self.regular = 2 * fitting >= len(self._rows)

    def _is_full(self, record: _Record) -> bool:
        """Titles fill at most half of a row. The header of a data frame's index is empty."""
        return 2 * record.filled > self._usual or (len(record.fields) == 2 and not record.fields[0])

    def _header(self, records: list[_Record], expected: set[str]) -> _Record | None:
        """The first record with the names. Below a full row it must be words above numbers."""
        naming = [record for record in records if expected <= set(map(key, record.fields))]
        if (found := next(filter(self._is_full, naming), next(iter(naming), None))) is None:
            return None
        place = records.index(found)
        rivals = [r for r in records[:place] if self._is_full(r) and len(r.fields) == self._width]
        return found if not rivals or _words_above_numbers(found, records[place + 1 :]) else None

    def _names(self, lines: list[str]) -> list[str]:
        """The header, with one more column if each row has a trailing separator or R's row name."""
        names = self._first.fields
        longer = [record for record in self._rows if len(record.fields) == len(names) + 1]
        if 2 * len(longer) <= len(self._rows):
            return names
        if not any(record.fields[-1] for record in longer):
            return [*names, ""]
        labels = [record.fields[0] for record in longer]
        # An unquoted decimal comma also makes a row one field longer.
        bare = self.separator == "," and all(re.match(r"-?\d+,", lines[r.end - 1]) for r in longer)
        counted = labels == [str(k + 1) for k in range(len(labels))] and len(labels) > 1
        return ["", *names] if len(set(labels)) == len(labels) and (counted or not bare) else names

    def check_header(self, file: str, header: bool | None, expected: Collection[str]) -> None:
        """Refuses to take a row for the header, or the header for a row."""
        fields = self._first.fields
        words = _words_above_numbers(self._first, self._rows)
        if header is False and words and not any(map(NUMBER.fullmatch, fields)):
            raise ValueError(
                f"{file} starts with a header, {listing(fields, 5)}: add --header, not --no-header"
            )
        # A data frame without names is written with the header 0, 1, 2, …
        counted = [name for name in fields if name] == [str(j) for j in range(self._first.filled)]
        by_number = all(name.isdecimal() and int(name) <= len(fields) for name in expected)
        if header is None and words is False and not counted and (by_number or not self.named):
            raise ValueError(
                f"{file} has no header: its first row, {listing(fields, 5)}, looks like data. Add "
                "--no-header, and give columns by their number from 1. If it holds names, add --header"
            )


def _words_above_numbers(top: _Record, rows: list[_Record]) -> bool | None:
    """Whether a column of numbers starts with a word. None if there is no column of numbers."""
    rows = [record for record in rows[:_JUDGED_ROWS] if len(record.fields) >= len(top.fields)]
    shift = int(bool(rows) and all(len(r.fields) > len(top.fields) and r.fields[-1] for r in rows))
    words = [
        not NUMBER.fullmatch(cell)
        for j, cell in enumerate(top.fields[:_JUDGED_COLUMNS])
        if cell.lower() not in ("", "?", "na", "nan", "n/a", "null", "-", ".")
        and 2 * sum(bool(NUMBER.fullmatch(r.fields[j + shift])) for r in rows or [top]) > len(rows)
    ]
    return any(words) if words else None
