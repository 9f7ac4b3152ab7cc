"""Cells as people write them, to numbers or to categories."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

_GAPS = ("", "na", "n/a", "#n/a", "nan", "null", "?", "<na>")
#: In a column of numbers these are gaps too. Elsewhere they could be categories.
_NUMERIC_GAPS = ("none", "-", "--", "–", "—", ".", "#div/0!", "#value!", "#num!", "#ref!", "#null!")
_TRUTH = {"true": "1", "false": "0"}
_EXPONENT = r"(?:[eE][-+]?\d+)?"
#: A number with each decimal mark, the other mark perhaps grouping its thousands.
_WRITTEN = {
    mark: rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"
    for mark, other in (".,", ",.")
}


class Cells:
    """A table's columns, read with one decimal mark: the given one, or the one that its numbers show."""

    def __init__(self, table: pd.DataFrame, decimal: str | None, usual: str | None = None) -> None:
        """`usual` is the mark to assume where the numbers do not show one."""
        self.table, self._decimal, self._usual = table, decimal, usual
        self._tidied: dict[str, tuple[pd.Series, pd.Series]] = {}

    def text(self, name: str, gaps: tuple[str, ...] = _GAPS) -> pd.Series:
        """The column as categories, with NaN for gaps."""
        column = self.table[name]
        if is_numeric_dtype(column) and not is_bool_dtype(column):
            column = column.map(lambda value: f"{value:.17g}", na_action="ignore")
        codes, values = pd.factorize(column.astype("string").fillna(""))
        values = values.str.strip().str.normalize("NFC")
        values = np.where(values.str.lower().isin(gaps), np.nan, values.to_numpy(object))
        return pd.Series(values[codes], index=column.index, dtype=object)

    def _tidy(self, name: str) -> tuple[pd.Series, pd.Series]:
        """The cells that are not gaps, without currency signs and spacing, and which are percentages."""
        if name not in self._tidied:
            cells = self.table[name].astype("string[pyarrow]").fillna("").str.strip().str.lower()
            cells = cells[~cells.isin(_GAPS + _NUMERIC_GAPS)]
            if cells.str.contains(r"[^-+.,\de]").any():
                cells = (
                    cells.replace(_TRUTH).str.replace("−", "-").str.replace(r"^\((.*)\)$", r"-\1", regex=True)
                )
                cells = cells.str.replace("[$€£¥]\\s*|\\s*[$€£¥]|^'|[\u00a0\u202f]", "", regex=True)
                grouped = cells.str.fullmatch(r"[-+]?\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d*)?")
                cells = cells.mask(grouped, cells.str.replace("[ '’]", "", regex=True))
            self._tidied[name] = cells.str.rstrip("% "), cells.str.endswith("%")
        return self._tidied[name]

    def _readable(self, name: str) -> dict[str, pd.Series]:
        return {mark: self._tidy(name)[0].str.fullmatch(pattern) for mark, pattern in _WRITTEN.items()}

    def is_numeric(self, name: str) -> bool:
        """Whether most of the column is numbers."""
        if is_numeric_dtype(self.table[name]):
            return True
        point, comma = self._readable(name).values()
        return len(point) > 0 and (point | comma).mean() > 0.5

    def refuse_units(self, name: str) -> None:
        """Quantities such as "1.3 kg" would otherwise pass for categories."""
        cells = self.text(name).dropna()
        if cells.nunique() > 10 and cells.str.fullmatch(r"[-+]?\d[\d.,]*\s*[^\d\s-][^\d]{0,7}").mean() > 0.9:
            advice = f"remove the unit, or add --text {name!r} for categories"
            raise ValueError(f"{_place(name, cells)} looks like a number with a unit: {advice}")

    @cached_property
    def _mark(self) -> str:
        """The decimal mark, from the cells that can be read in only one way."""
        evidence, doubt = {}, None
        # Semicolons come from the countries that write 1.500 for fifteen hundred.
        suspect = "[.,]" if self.table.attrs.get("separator") == ";" or self._usual == "," else ","
        for name in self.table.columns:
            if is_numeric_dtype(self.table[name]) or not self._tidy(name)[0].str.contains("[.,]").any():
                continue
            cells, (point, comma) = self._tidy(name)[0], self._readable(name).values()
            if (point | comma).mean() > 0.5:
                for mark, only in ((".", point & ~comma), (",", comma & ~point)):
                    if only.any():
                        evidence[mark] = _place(name, cells[only])
                if (either := point & comma & cells.str.contains(suspect)).any():
                    doubt = _place(name, cells[either])
        if len(evidence) == 2:
            raise ValueError(
                f"{evidence['.']} has a decimal point, but {evidence[',']} a decimal comma: use one"
            )
        if evidence or not doubt:
            return next(iter(evidence), self._usual or ".")
        if not self._usual:
            raise ValueError(
                f"{doubt} could have a decimal mark or a thousands mark: say which with --decimal"
            )
        return self._usual

    @property
    def known_mark(self) -> str | None:
        """The decimal mark, if it was given or has been needed."""
        return self._decimal or vars(self).get("_mark")

    def numbers(self, name: str, advice: str = "") -> pd.Series:
        """The column as floats, with NaN for gaps."""
        if is_numeric_dtype(self.table[name]):
            values = self.table[name].astype(float)
        else:
            (cells, percent), mark = self._tidy(name), self._decimal or self._mark
            if not (readable := cells.str.fullmatch(_WRITTEN[mark])).all():
                raise ValueError(
                    f"{_place(name, self.table[name].loc[cells.index[~readable]])} is not a number{advice}"
                )
            cells = (
                cells.str.replace(".", "").str.replace(",", ".")
                if mark == ","
                else cells.str.replace(",", "")
            )
            values = (cells.astype("float64[pyarrow]").astype(float) / np.where(percent, 100, 1)).reindex(
                self.table.index
            )
        if np.isinf(values).any():
            raise ValueError(f"{_place(name, self.table[name][np.isinf(values)])} is infinite")
        return values


def _place(name: str, cells: pd.Series) -> str:
    return f"{str(cells.iloc[0])!r} in column {name!r}, data row {cells.index[0]},"
