"""What the command tells the user, apart from its output."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any

_LONGEST_QUOTE = 60


def say(message: object) -> None:
    print(message, file=sys.stderr, flush=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listing(values: Iterable[Any], most: int = 25) -> str:
    """The first values, quoted."""
    shown = [_short(repr(value)) for value in islice(values, most + 1)]
    return ", ".join(shown[:most] + ["…"] * (len(shown) > most))


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else f"{text[: _LONGEST_QUOTE - 2]}…{text[-1]}"


def say_columns(what: str, details: Mapping[str, object], most: int = 8) -> None:
    """One line for the columns whose detail is not None. `what` has a {} for their number."""
    if details := {name: detail for name, detail in details.items() if detail is not None}:
        shown = [
            f"{name!r} ({detail})" if detail else repr(name) for name, detail in islice(details.items(), most)
        ]
        more = f" and {len(details) - most:,} more" if len(details) > most else ""
        say(f"{what.format(count(len(details), 'column'))}: {', '.join(shown)}{more}")


@contextmanager
def counting_rows_from(first: int) -> Iterator[None]:
    """Gives the place in the core's errors, which count a batch's rows from 0, as a data row of the file."""
    try:
        yield
    except ValueError as error:
        message = re.sub(r", row (\d+)", lambda row: f", data row {first + int(row[1])}", str(error))
        raise ValueError(re.sub(r"^X\b", "the table", message)) from error
