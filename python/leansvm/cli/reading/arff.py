"""Weka's ARFF: a list of attributes, and then comma-separated rows."""

from __future__ import annotations

import re

from .layout import Layout
from .stream import Text

_ATTRIBUTE = re.compile(
    r"""^\s*@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(\{)?""", re.IGNORECASE | re.MULTILINE
)


def recognises(text: Text) -> bool:
    lines = (line.strip() for line in text.head[: 1 << 16].split("\n"))
    return next((line for line in lines if line and line[0] != "%"), "").lower().startswith("@relation")


def find(text: Text) -> tuple[Layout, list[str]]:
    """The layout, and the attributes that are declared as categories."""
    data = re.search(r"^[ \t]*@data\b.*\n", text.head, re.IGNORECASE | re.MULTILINE)
    if not data:
        raise ValueError(f"{text.name} is an ARFF file with no @data line")
    top, rows = text.head[: data.end()], text.head[data.end() :]
    if re.search(r"^\s*\{", rows, re.MULTILINE):
        raise ValueError(f"{text.name} is a sparse ARFF file: save it as CSV or LIBSVM")
    attributes = [(name.strip("'\""), bool(brace)) for name, brace in _ATTRIBUTE.findall(top)]
    quote = re.search(r"""^(?:[^%\n]*?,)??\s*(['"])""", rows, re.MULTILINE)
    layout = Layout(",", [name for name, _ in attributes], top.count("\n"), quote[1] if quote else "'", "%")
    return layout, [name for name, nominal in attributes if nominal]
