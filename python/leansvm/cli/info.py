"""`leansvm info`"""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from .. import _core


def run(options: Namespace) -> None:
    show(options.model)


def show(path: Path) -> None:
    """Prints the description. What the terminal's encoding lacks is escaped."""
    encoding = sys.stdout.encoding or "utf-8"
    print(_describe(path).encode(encoding, "backslashreplace").decode(encoding))


def _describe(path: Path) -> str:
    model, version = _core.Model.load(path)
    (name, params), report, notes = model.estimator, model.report, model.notes
    settings = {
        "kernel": params.get("kernel"),
        "gamma": model.gamma,
        "C": report.c or params.get("C"),
        "nu": params.get("nu"),
        "epsilon": next(iter(model.epsilons), None),
    }
    shown = ", ".join(
        f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}"
        for key, value in settings.items()
        if value and value != "auto"
    )
    named = model.column_names and notes.get("named", True)
    lines = {
        "model": f"{name} ({shown})" if shown else name,
        "target": notes.get("target") and repr(notes["target"]),
        "classes": _some(model.classes),
        "columns": _some(model.column_names or []) if named else str(model.n_columns),
        "terms": f"{model.n_terms}, from {report.rows} rows",
        "status": f"{report.status}, gap {report.gap:.1e}",
        "intervals": model.calibration and f"{model.calibration.coverage:.4g} coverage",
        "held out": notes.get("held_out"),
        **dict(notes.get("report", ())),
        "file": f"{path.stat().st_size:,} bytes, format {version}",
    }
    return "\n".join(f"{key + ':':<13}{value}" for key, value in lines.items() if value)


def _some(values: Sequence[object], most: int = 40) -> str:
    return ", ".join(map(repr, values[:most])) + (
        f" and {len(values) - most} more" if len(values) > most else ""
    )
