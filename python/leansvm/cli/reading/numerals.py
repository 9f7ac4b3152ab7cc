"""Numbers as people write them: with decimal commas, thousands marks, currencies and percent signs."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._bridge import Array

GAPS = ("", "na", "n/a", "#n/a", "nan", "null", "?", "<na>")
#: In a column of numbers these are gaps too. Elsewhere they could be categories.
NUMERIC_GAPS = ("none", "-", "--", "–", "—", ".", "#div/0!", "#value!", "#num!", "#ref!", "#null!")
_MOST_UNITS = 3
#: A word in fewer rows, or among more numbers, is a slip and not a category.
_FEWEST_IN_A_BAND, _MOST_BANDS = 3, 14
_EXPONENT = r"(?:e[-+]?\d+)?"
#: A number with each decimal mark, the other mark perhaps grouping its thousands.
_WRITTEN = {
    mark: rf"^[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}$"
    for mark, other in (".,", ",.")
}
#: Each pattern is replaced in turn.
_TIDYING = (
    ("^true$", "1"),
    ("^false$", "0"),
    ("−", "-"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^([^-+].*\d)-$", r"-\1"),
    ("[$€£¥]\\s*|\\s*[$€£¥]|^'|[\u00a0\u202f]", ""),
    (r"\s*%$", ""),
    (r"^([-+]?)inf(inity)?$", r"\11e999"),
)


def is_text(column: pa.ChunkedArray) -> bool:
    return column.type == pa.string()


class Numerals:
    """A column of text that may hold numbers. The work is done once for each distinct cell."""

    def __init__(self, name: str, column: pa.ChunkedArray, first_row: int = 1) -> None:
        self.name, self._column, self._first_row = name, column, first_row

    @cached_property
    def _plain(self) -> Array | None:
        """The values, if every cell is a number as a program writes it."""
        # A cast that fails is slow, so the first cells are tried alone.
        with suppress(pa.ArrowInvalid):
            if len(self._column) > 1000:
                self._column[:16].cast(pa.float64())
            return self._column.cast(pa.float64()).to_numpy()
        return None

    @cached_property
    def _coded(self) -> tuple[pa.Array, Array]:
        coded = self._column.fill_null("").combine_chunks().dictionary_encode()
        return coded.dictionary, coded.indices.to_numpy()

    @cached_property
    def _tidy(self) -> pa.Array:
        """The distinct cells without their signs and spacing, and null for gaps."""
        cells = pc.utf8_lower(pc.utf8_trim_whitespace(self._coded[0]))
        cells = pc.if_else(pc.is_in(cells, pa.array(GAPS + NUMERIC_GAPS)), None, cells)
        if not _matches(cells, r"[^-+.,\de]|-$").any():
            return cells
        for pattern, replacement in _TIDYING:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
        grouped = _matches(cells, r"^[-+]?\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d*)?$")
        return pc.if_else(grouped, pc.replace_substring_regex(cells, "[ '’]", ""), cells)

    @cached_property
    def _readable(self) -> dict[str, Array]:
        return {mark: _matches(self._tidy, pattern) for mark, pattern in _WRITTEN.items()}

    @property
    def _filled(self) -> Array:
        return self._tidy.is_valid().to_numpy(zero_copy_only=False)

    def _share(self, chosen: Array) -> float:
        """Of the rows that are not gaps, the share whose cell is one of the chosen."""
        rows = np.bincount(self._coded[1], minlength=len(chosen))
        return float(rows[chosen].sum() / max(rows[self._filled].sum(), 1))

    def place(self, chosen: Array) -> str:
        """The first row whose cell is one of the chosen, for a message."""
        return self._place(int(np.argmax(chosen[self._coded[1]])))

    def _place(self, row: int) -> str:
        return f"{self._column[row].as_py()!r} in column {self.name!r}, data row {self._first_row + row},"

    def is_numeric(self) -> bool:
        """Whether most of the column is numbers."""
        return self._plain is not None or self._share(self._readable["."] | self._readable[","]) > 0.5

    def is_banded(self) -> bool:
        """Whether the column has a few numbers beside words that recur, as in 1, 2 and "3+"."""
        if self._plain is not None:
            return False
        numbers = self._readable["."] | self._readable[","]
        word_rows = np.bincount(self._coded[1])[self._filled & ~numbers]
        return bool(numbers.sum() <= _MOST_BANDS and len(word_rows) and word_rows.min() >= _FEWEST_IN_A_BAND)

    def is_clock(self) -> bool:
        """Whether most of the column is times of day, which the model reads itself."""
        return self._plain is None and self._share(_matches(self._tidy, r"^\d+:\d\d")) > 0.5

    def refuse_units(self) -> None:
        """Quantities such as "1.3 kg" would otherwise pass for categories."""
        with_unit = _matches(self._tidy, r"^[-+]?\d[\d.,]*\s*[^\d\s-][^\d]{0,7}$")
        if with_unit.sum() <= 10 or self._share(with_unit) <= 0.9:
            return
        # Codes such as seat 12F have many endings.
        endings = pc.replace_substring_regex(self._tidy.filter(with_unit), r"^[-+\d.,\s]+", "")
        if pc.count_distinct(endings).as_py() <= _MOST_UNITS:
            advice = f"remove the unit, or add --text {self.name!r} for categories"
            raise ValueError(f"{self.place(with_unit)} looks like a number with a unit: {advice}")

    def evidence(self, suspect: str, point_is_shown: bool) -> dict[str, str]:
        """The place of a cell that only "." reads, of one that only "," reads, and under "?" of one with
        a `suspect` mark that both read."""
        if self._plain is not None and point_is_shown:
            return {}
        if self._plain is not None and "." not in suspect:
            fraction = np.flatnonzero(self._plain != np.floor(self._plain))[:1]
            # Most columns of fractions show their mark at once.
            if not len(fraction):
                return {}
            if not _matches(self._column[fraction[0] : fraction[0] + 1], _WRITTEN[","] + "|^[nN]")[0]:
                return {".": self._place(int(fraction[0]))}
        point, comma = self._readable.values()
        either = point & comma & _matches(self._tidy, f"[{suspect}]")
        kinds = {".": point & ~comma, ",": comma & ~point, "?": either}
        return {kind: self.place(chosen) for kind, chosen in kinds.items() if chosen.any()}

    def values(self, mark: str, advice: str = "", words_are_gaps: bool = False) -> Array:
        """The column as floats, with NaN for gaps."""
        if mark == "." and self._plain is not None:
            values = self._plain
        else:
            readable = self._readable[mark]
            if (words := self._filled & ~readable).any() and not words_are_gaps:
                raise ValueError(f"{self.place(words)} is not a number{advice}")
            cells = pc.replace_substring(pc.if_else(readable, self._tidy, None), ".,"[mark == "."], "")
            distinct = pc.replace_substring(cells, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False)
            values = (distinct / np.where(_matches(self._coded[0], "%"), 100, 1))[self._coded[1]]
        if (infinite := np.isinf(values)).any():
            raise ValueError(f"{self._place(int(np.argmax(infinite)))} is infinite")
        return values


class DecimalMark:
    """A file's decimal mark: the given one, or the one that its numbers show, batch after batch."""

    def __init__(self, given: str | None, separator: str | None, usual: str | None = None) -> None:
        """`usual` is the mark to assume where the numbers do not show one."""
        self._given, self._usual, self._seen = given, usual, dict[str, str]()
        # Semicolons come from the countries that write 1.500 for fifteen hundred.
        self._suspect = ".," if separator == ";" or usual == "," else ","

    @property
    def is_point(self) -> bool:
        """Whether a number such as 1.500 is known to have a decimal point."""
        known = self._given or next(iter(self._seen), None)
        return known == "." if known else "." not in self._suspect

    def find(self, columns: list[Numerals]) -> str:
        if self._given:
            return self._given
        found: dict[str, str] = {}
        for column in columns:
            found = column.evidence(self._suspect, "." in found or "." in self._seen) | found
        doubt, seen = found.pop("?", None), found | self._seen
        if len(seen) == 2:
            raise ValueError(f"{seen['.']} has a decimal point, but {seen[',']} a decimal comma: use one")
        if doubt and not seen:
            if not self._usual:
                raise ValueError(
                    f"{doubt} could have a decimal mark or a thousands mark: say which with --decimal"
                )
            # Rows that were read with it bind the later ones.
            seen = {self._usual: doubt}
        self._seen = seen
        return next(iter(seen), self._usual or ".")


def _matches(cells: pa.Array | pa.ChunkedArray, pattern: str) -> Array:
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy(zero_copy_only=False)
