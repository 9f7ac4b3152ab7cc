"""Docstrings that take entries from their base classes', so that each is written once."""

from __future__ import annotations

import inspect
import re

#: A numpydoc section: its title, and its lines up to the first blank one.
_SECTION = re.compile(r"^(Parameters|Attributes)\n-+\n((?:.+\n)*)\n?", re.MULTILINE)
#: An entry: a line of names, and the indented lines below.
_ENTRY = re.compile(r"^\S.*\n(?: .*\n)*", re.MULTILINE)


def _text(cls: type) -> str:
    return inspect.cleandoc(cls.__doc__ or "") + "\n"


def _entries(classes: list[type], title: str) -> dict[str, str]:
    """The entry for each name. Earlier classes win."""
    found: dict[str, str] = {}
    for cls in classes:
        for entry in _ENTRY.findall(dict(_SECTION.findall(_text(cls))).get(title, "")):
            for name in re.split(" :|\n", entry)[0].split(", "):
                found.setdefault(name, entry)
    return found


def inherited(cls: type) -> str:
    """The class's docstring, with every parameter and attribute that it or a base class describes."""
    classes = [base for base in cls.__mro__ if base.__module__.partition(".")[0] == "leansvm"]
    described = _entries(classes, "Parameters")
    sections = {
        "Parameters": [described[name] for name in inspect.signature(cls).parameters if name in described],
        "Attributes": list(_entries(classes, "Attributes").values()),
    }
    parts = [_SECTION.sub("", _text(cls)).strip() + "\n"]
    parts += [
        f"{title}\n{'-' * len(title)}\n{''.join(dict.fromkeys(entries))}"
        for title, entries in sections.items()
        if entries
    ]
    return "\n".join(parts)
