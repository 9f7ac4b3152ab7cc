"""The `leansvm` command, which needs the `cli` extra."""

from __future__ import annotations

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from .._core import __version__


def say(message: object) -> None:
    """Tells the user something, apart from the command's output."""
    print(message, file=sys.stderr, flush=True)


def _number_or_word(text: str) -> float | str:
    return text if text in ("auto", "scale") else float(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="leansvm", description="Fit and apply small, provably solved kernel models."
    )
    parser.add_argument("--version", action="version", version=f"leansvm {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    fit = commands.add_parser("fit", help="fit a model to a CSV, Parquet or LIBSVM file")
    predict = commands.add_parser(
        "predict", help="write a model's predictions as CSV, one row for each row of data"
    )
    info = commands.add_parser("info", help="describe a model")
    for command in (predict, info):
        command.add_argument("model", type=Path, metavar="MODEL")
    for command in (fit, predict):
        command.add_argument("data", type=Path, metavar="DATA")
        command.add_argument("--jobs", type=int, help="threads (default: every core)")
        reading = command.add_argument_group("reading CSV")
        reading.add_argument("--separator", help="between fields (default: found from the header)")
        reading.add_argument(
            "--decimal", choices=".,", help="the decimal mark (default: found from the numbers)"
        )
        reading.add_argument("--encoding", default="utf-8-sig", help="of the text (default: UTF-8)")
    fit.add_argument("--target", metavar="COLUMN", help="the column to predict (LIBSVM files need none)")
    fit.add_argument("--output", type=Path, required=True, metavar="MODEL", help="the model file to write")
    fit.add_argument("--task", choices=("regression", "classification"), help="default: from the target")
    fit.add_argument("--ignore", action="append", default=[], metavar="COLUMN", help="leave this column out")
    fit.add_argument(
        "--text", action="append", default=[], metavar="COLUMN", help="read this column as categories"
    )
    fit.add_argument("--plot", type=Path, metavar="IMAGE", help="draw the held-out predictions")
    fit.add_argument("--quiet", action="store_true", help="show no progress")
    model = fit.add_argument_group("the model (NuLPR for regression, SVC for classification)")
    model.add_argument("--kernel", choices=("rbf", "power_exponential", "linear", "poly", "sigmoid"))
    model.add_argument("--C", type=_number_or_word, help="the price of errors")
    model.add_argument("--gamma", type=_number_or_word, help="the kernel's inverse length scale")
    model.add_argument("--nu", type=float, help="regression: the share of rows outside the tube")
    model.add_argument("--max-terms", type=int, help="regression: the most kernel terms")
    model.add_argument(
        "--coverage", type=float, help="regression: of the intervals (default 0.9, 0 for none)"
    )
    model.add_argument("--time-limit", type=float, metavar="SECONDS", help="for each fit")
    predict.add_argument(
        "--raw-labels", action="store_true", help="do not guard labels that look like formulas"
    )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status."""
    options = _parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: say(f"warning: {message}")
            import_module(f".{options.command}", __name__).run(options)
    except ModuleNotFoundError as error:
        say(f"leansvm: {error.name} is missing. Install leansvm with its cli extra")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, MemoryError) as error:
        say(f"leansvm: {error}")
    except KeyboardInterrupt:
        return 130
    else:
        return 0
    return 1
