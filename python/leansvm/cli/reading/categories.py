"""Categories as people write them: in any case, with stray spaces, and with words for gaps."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .numerals import GAPS, NUMERIC_GAPS

#: Up to this length a value is a code, whose case can matter, as in the units m and M.
_LONGEST_CODE = 2


def tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip().strip("\0"))


def _key(cell: str) -> str:
    return " ".join(tidy(cell).split()).casefold()


def _distinct(column: pa.ChunkedArray) -> pa.DictionaryArray:
    return column.cast(pa.string()).combine_chunks().dictionary_encode()


def _respelled(coded: pa.DictionaryArray, spellings: list[str | None]) -> pa.Array:
    """Each cell in its new spelling, dictionary-coded."""
    entries = pa.array(spellings, pa.string()).dictionary_encode()
    return pa.DictionaryArray.from_arrays(entries.indices.take(coded.indices), entries.dictionary)


def unify(
    column: pa.ChunkedArray, keep_case: bool, gaps: Collection[str] = GAPS
) -> tuple[pa.Array, list[tuple[str, str]], list[tuple[str, str]]]:
    """The column with each category in its commonest spelling, and null for gaps.

    Then the pairs of spellings that were joined, and those that differ in case and were kept apart.
    """
    coded = _distinct(column)
    cells = coded.dictionary.to_pylist()
    rows = np.bincount(coded.indices.drop_null().to_numpy(), minlength=len(cells))
    spellings: list[str | None] = [None] * len(cells)
    commonest, alike, joined, apart = dict[str, str](), dict[str, str](), [], []
    # Among equally common spellings the choice does not depend on the order of the rows.
    order = pc.sort_indices(
        pa.table({"rows": -rows, "cell": coded.dictionary}), [("rows", "ascending"), ("cell", "ascending")]
    )
    for place in order.to_pylist():
        cell = unicodedata.normalize("NFC", cells[place])
        if (key := _key(cell)) not in gaps:
            group = tidy(cell) if keep_case or len(key) <= _LONGEST_CODE else key
            spellings[place] = chosen = commonest.setdefault(group, cell)
            if tidy(chosen) != tidy(cell):
                joined.append((cell, chosen))
            elif alike.setdefault(key, chosen) != chosen and not keep_case:
                apart.append((cell, alike[key]))
    return _respelled(coded, spellings), joined, apart


class Known:
    """The categories of one of a model's columns."""

    def __init__(self, categories: Iterable[str | float | None]) -> None:
        known = [category for category in categories if category is not None]
        self._exact = {category for category in known if isinstance(category, str)}
        self._numbers = {category: repr(category) for category in known if not isinstance(category, str)}
        self._tidied, self._alike = dict[str, str](), dict[str, str]()
        for category in sorted(self._exact):
            self._tidied.setdefault(tidy(category), category)
            self._alike.setdefault(_key(category), category)
            with suppress(ValueError):
                self._numbers.setdefault(float(category), category)
        #: The rows of each value that the model does not know. Only the first values are kept apart.
        self.unknown = Counter[str]()

    def match(self, column: pa.ChunkedArray) -> pa.Array:
        """The column in the model's spellings. A word for a gap is one unless it is a category."""
        coded = _distinct(column)
        spellings, new = [], []
        for place, cell in enumerate(coded.dictionary.to_pylist()):
            found = cell if cell in self._exact else self._find(cell)
            if found is None and _key(cell) not in GAPS + NUMERIC_GAPS[:1]:
                found = cell
                new.append((place, cell))
            spellings.append(found)
        rows = np.bincount(coded.indices.drop_null().to_numpy())
        for place, cell in new:
            kept = cell if cell in self.unknown or len(self.unknown) < 10 else next(iter(self.unknown))
            self.unknown[kept] += int(rows[place])
        return _respelled(coded, spellings)

    def _find(self, cell: str) -> str | None:
        key = _key(cell)
        found = self._tidied.get(tidy(cell))
        if found is None and len(key) > _LONGEST_CODE and key not in GAPS:
            found = self._alike.get(key)
        if found is None:
            with suppress(ValueError):
                return self._numbers.get(float({"true": "1", "false": "0"}.get(key, key)))
        return found
