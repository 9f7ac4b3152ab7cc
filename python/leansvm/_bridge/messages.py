"""The core's warnings and progress, as Python shows them."""

from __future__ import annotations

import json
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any


def warn(found: list[dict[str, Any]], name: str, stacklevel: int) -> None:
    """Raises the core's warnings as Python's."""
    for warning in found:
        from sklearn.exceptions import ConvergenceWarning

        category = ConvergenceWarning if warning["convergence"] else UserWarning
        message = f"{warning.get('opening', '')}{name}: {warning['message']}."
        warnings.warn(message, category, stacklevel=stacklevel + 1)


def printer(name: str, verbose: int) -> Callable[[str], None] | None:
    """Prints progress: a few lines a second, or every line if `verbose` is above 1."""
    start, last = time.perf_counter(), ("", 0.0)

    def show(text: str) -> None:
        nonlocal last
        line, now = json.loads(text), time.perf_counter() - start
        if verbose > 1 or line["stage"] != last[0] or now > last[1] + 0.25:
            last = line["stage"], now
            # While a kernel is learned, the gap is the share of that work which may be left.
            gap = line["gap"]
            left = f"about {now * gap / max(1 - gap, 1e-3):.1f} s left"
            sys.stdout.write(
                f"[{name}] {now:7.2f} s  {line['stage']:<14} iteration {line['iteration']:>8}  "
                f"terms {line['terms']:>6}  {left if line['stage'] == 'learning' else f'gap {gap:.1e}'}\n"
            )
            sys.stdout.flush()

    return show if verbose else None
