"""`leansvm info`"""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from .. import _core
from .._bridge.record import Record


def run(options: Namespace) -> None:
    print(describe(options.model))


def describe(path: Path) -> str:
    record = Record.of(_core.load(path))
    header, (name, params) = record.header, record.estimator
    report, notes, output = header["report"], header["notes"] or {}, header["output"]
    columns = header["encoder"]["columns"] if header["encoder"] else header["feature_names"]
    settings = {
        "kernel": params["kernel"],
        "gamma": f"{header['gamma']:.4g}",
        "C": report["c"] or params.get("C"),
    }
    settings |= {"nu": params.get("nu"), "epsilon": header["tube"] and f"{header['tube']['mean']:.4g}"}
    lines = {
        "model": f"{name} ({', '.join(f'{key} {value}' for key, value in settings.items() if value)})",
        "target": notes.get("target") and repr(notes["target"]),
        "classes": isinstance(output, dict) and _some(output["label"]),
        "columns": _some(columns) if columns else str(header["features"]),
        "terms": f"{len(record.arrays['support'])}, from {report['rows']} rows",
        "status": f"{report['status']}, gap {report['gap']:.1e}",
        "intervals": header["calibration"] and f"{header['calibration']['coverage']:.4g} coverage",
        "held out": notes.get("held_out"),
        "format": str(header["version"]),
    }
    return "\n".join(f"{key + ':':<11}{value}" for key, value in lines.items() if value)


def _some(values: list[object], most: int = 40) -> str:
    return ", ".join(map(repr, values[:most])) + (
        f" and {len(values) - most} more" if len(values) > most else ""
    )
