"""The names under which classes are pickled."""

from __future__ import annotations

from typing import TypeVar

Class = TypeVar("Class", bound=type)


def public(cls: Class) -> Class:
    """Makes pickles name the class as `leansvm.Name`, so that its module is free to move."""
    cls.__module__ = "leansvm"
    return cls
