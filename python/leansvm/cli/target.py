"""The column to predict, and whether it holds classes."""

from __future__ import annotations

from argparse import Namespace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._bridge import Array
from .notices import listing, say
from .reading import categories
from .reading.numerals import GAPS, Numerals, is_text

#: Whole numbers from −1, 0 or 1 are class codes if there are at most this many values,
_MOST_CODES = 30
#: and none is this many times rarer than another, as in the tail of a count.
_RARE = 50
#: Codes may skip some numbers, if each has this many rows.
_FEWEST_WITH_SKIPS = 3


def is_numeric(column: pa.ChunkedArray, options: Namespace) -> bool:
    """Whether the target is read as numbers, and not as labels that keep their spelling."""
    if options.task == "regression":
        return True
    if options.target in options.text:
        return False
    if not is_text(column):
        return (
            pa.types.is_integer(kind := column.type)
            or pa.types.is_floating(kind)
            or pa.types.is_decimal(kind)
        )
    numerals = Numerals(options.target, column)
    if not numerals.is_numeric():
        numerals.refuse_units()
        return False
    # Booleans and codes such as 01 are numbers as features, but not as labels.
    return not pc.any(pc.match_substring_regex(column, r"(?i)^\s*(true|false|0\d+)\s*$")).as_py()


def labels(column: pa.ChunkedArray, options: Namespace) -> tuple[Array, Array]:
    """Each row's label, and whether it has one. With --text, "NA" can be a class."""
    name, declared = options.target, options.target in options.text
    if column.type == pa.bool_():
        column = pc.if_else(column, "True", "False")
    cells, joined, _ = categories.unify(column, declared, ("",) if declared else GAPS)
    if joined:
        say(f"took the label {joined[0][0]!r} for {joined[0][1]!r}. To keep such apart, add --text {name!r}")
    if cells.null_count and is_text(column):
        spelled = pc.unique(pc.utf8_trim_whitespace(column.filter(cells.is_null()))).to_pylist()
        if words := sorted(filter(None, spelled)):
            say(f"if {listing(words)} is a class, add --text {name!r}")
    classes = np.array([*map(categories.tidy, cells.dictionary.to_pylist()), ""])
    return classes[cells.indices.fill_null(-1).to_numpy()], cells.is_valid().to_numpy(zero_copy_only=False)


def classes_or_values(y: Array, task: str | None) -> tuple[Array, bool]:
    """A numeric target as the model takes it, and whether it holds classes."""
    values, counts = np.unique(y, return_counts=True)
    whole = bool(np.all((values == np.round(values)) & (abs(values) < 2**53)))
    if task is None:
        task = "classification" if whole and _are_codes(values, counts) else "regression"
    if task == "regression":
        return y, False
    return (y.astype(np.int64) if whole else y.astype(str)), True


def _are_codes(values: Array, counts: Array) -> bool:
    if len(values) <= 2:
        return len(values) == 2
    span = values[-1] - values[0] + 1
    dense = span == len(values) or (span <= 2 * len(values) and counts.min() >= _FEWEST_WITH_SKIPS)
    even = _RARE * counts.min() >= counts.max()
    return bool(len(values) <= _MOST_CODES and values[0] in (-1, 0, 1) and dense and even)
