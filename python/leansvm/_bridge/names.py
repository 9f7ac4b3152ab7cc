"""What makes a class public."""

from __future__ import annotations

from typing import TypeVar

from .docstrings import inherited

Class = TypeVar("Class", bound=type)


def public(cls: Class) -> Class:
    """Completes the docstring, and makes pickles name the class as `leansvm.Name`, wherever it is defined."""
    cls.__module__, cls.__doc__ = "leansvm", inherited(cls)
    return cls
