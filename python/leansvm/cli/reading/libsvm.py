"""LIBSVM files: a label, and then index:value pairs."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from typing import Any

from ..._bridge import Array
from .stream import Parquet, Text

_LINE = re.compile(r"\s*[-+]?[\d.]+([eE][-+]?\d+)?(?P<pairs>([ \t]+(\d+|qid):[-+.\deE]+)*)\s*(#.*)?")
_SAMPLE_LINES = 1000


def recognises(data: Text | Parquet, expected: bool = False) -> bool:
    """Rows that hold only a label show no format, so they count only if the format is `expected`."""
    if not isinstance(data, Text):
        return False
    lines = (line.strip() for line in data.head.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES])
    matches = (_LINE.fullmatch(line) for line in lines if line and line[0] != "#")
    for match in matches:
        if not match or match["pairs"]:
            return bool(match)
    return expected


def stated_first_index(data: Text) -> int | None:
    """The first index, if scikit-learn's comment at the top states it."""
    stated = re.search(r"^# Column indices are (zero|one)-based", data.head[:1000], re.MULTILINE)
    return int(stated[1] == "one") if stated else None


def batches(data: Text) -> Iterator[tuple[Any, Array]]:
    """Rows and labels. Column j is the file's index j, so it does not depend on which indices occur."""
    from sklearn.datasets import load_svmlight_file

    for piece in data.pieces():
        try:
            yield load_svmlight_file(io.BytesIO(piece.encode()), zero_based=True)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{data.name} is not a valid LIBSVM file: {error}") from error
