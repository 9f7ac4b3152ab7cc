"""`leansvm info`"""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from .. import _core


def run(options: Namespace) -> None:
    print(describe(options.model))


def describe(path: Path) -> str:
    model, version = _core.Model.load(path)
    (name, params), report, notes = model.estimator, model.report, model.notes
    settings = {
        "kernel": model.kernel,
        "gamma": model.kernel and f"{model.gamma:.4g}",
        "C": report.c or params.get("C"),
        "nu": params.get("nu"),
        "epsilon": " ".join(f"{epsilon:.4g}" for epsilon in model.epsilons if epsilon is not None),
    }
    lines = {
        "model": f"{name} ({', '.join(f'{key} {value}' for key, value in settings.items() if value)})",
        "target": notes.get("target") and repr(notes["target"]),
        "classes": _some(model.classes),
        "columns": _some([*model.column_names]) if model.column_names else str(model.n_columns),
        "terms": f"{model.n_terms}, from {report.rows} rows",
        "status": f"{report.status}, gap {report.gap:.1e}",
        "intervals": model.calibration and f"{model.calibration.coverage:.4g} coverage",
        "held out": notes.get("held_out"),
        "format": str(version),
    }
    return "\n".join(f"{key + ':':<11}{value}" for key, value in lines.items() if value)


def _some(values: list[object], most: int = 40) -> str:
    return ", ".join(map(repr, values[:most])) + (
        f" and {len(values) - most} more" if len(values) > most else ""
    )
