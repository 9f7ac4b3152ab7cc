"""The `leansvm` command, which needs the `cli` extra. Each subcommand is the module of its name."""

from __future__ import annotations

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from .._core import __version__
from .notices import say

MODELS = ("lean", "exact", "NuLPR", "SVR", "NuSVR", "SVC", "NuSVC")


def _number_or_word(text: str) -> float | str:
    return text if text in ("auto", "scale") else float(text)


def _model_name(text: str) -> str:
    return next((name for name in MODELS if name.lower() == text.lower()), text)


def _add_data(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "data", type=Path, metavar="DATA", help="a file, a Parquet folder, a pipe, or - for standard input"
    )
    command.add_argument("--jobs", type=int, help="threads (default: every core)")
    reading = command.add_argument_group("reading text")
    reading.add_argument("--separator", help="between fields (default: found from the first rows)")
    reading.add_argument("--decimal", choices=".,", help="the decimal mark (default: found from the numbers)")
    reading.add_argument("--encoding", default="utf-8-sig", help="of the text (default: UTF-8)")
    reading.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether a row names the columns. Without one they are numbered from 1",
    )
    reading.add_argument("--first-index", type=int, choices=(0, 1), help="LIBSVM: the first feature's index")


def _add_fit(fit: argparse.ArgumentParser) -> None:
    _add_data(fit)
    fit.add_argument("--target", metavar="COLUMN", help="the column to predict (LIBSVM files need none)")
    fit.add_argument("--output", type=Path, required=True, metavar="MODEL", help="the model file to write")
    fit.add_argument("--task", choices=("regression", "classification"), help="default: from the target")
    fit.add_argument("--ignore", action="append", default=[], metavar="COLUMN", help="leave this column out")
    fit.add_argument(
        "--text", action="append", default=[], metavar="COLUMN", help="read this column as categories"
    )
    fit.add_argument("--plot", type=Path, metavar="IMAGE", help="draw the held-out predictions")
    fit.add_argument("--quiet", action="store_true", help="show no progress")
    fit.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="the Dask cluster for a large Parquet folder (default: a local one)",
    )
    model = fit.add_argument_group("the model")
    model.add_argument(
        "--model", type=_model_name, choices=MODELS, help="default: lean. exact is NuLPR or SVC, by the task"
    )
    model.add_argument("--max-terms", type=int, help="the most kernel terms")
    model.add_argument("--nu", type=float, help="regression: the share of rows outside the tube")
    model.add_argument(
        "--coverage", type=float, help="regression: of the intervals (default 0.9, 0 for none)"
    )
    model.add_argument(
        "--class-weight",
        action="append",
        default=[],
        metavar="LABEL=WEIGHT",
        help="classification: one class's weight, or 'balanced' to give every class the same total",
    )
    model.add_argument("--time-limit", type=float, metavar="SECONDS", help="for each fit")
    exact = fit.add_argument_group("exact models, which each of these implies")
    exact.add_argument("--kernel", choices=("rbf", "power_exponential", "linear", "poly", "sigmoid"))
    exact.add_argument("--C", type=_number_or_word, help="the cost of errors")
    exact.add_argument("--gamma", type=_number_or_word, help="the kernel's inverse length scale")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="leansvm", description="Fit and apply small, provably solved kernel models."
    )
    parser.add_argument("--version", action="version", version=f"leansvm {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    _add_fit(commands.add_parser("fit", help="fit a model to a CSV, Parquet, ARFF or LIBSVM file"))
    predict = commands.add_parser(
        "predict", help="write a model's predictions as CSV, one row for each row of data"
    )
    info = commands.add_parser("info", help="describe a model")
    for command in (predict, info):
        command.add_argument("model", type=Path, metavar="MODEL")
    _add_data(predict)
    predict.add_argument(
        "--raw-labels", action="store_true", help="do not guard labels that look like formulas"
    )
    export = commands.add_parser("export", help="write a model as a C header or an ONNX graph")
    export.add_argument("model", type=Path, metavar="MODEL")
    export.add_argument("--output", type=Path, required=True, metavar="FILE", help="ending in .h or .onnx")
    export.add_argument("--name", help="C: the start of every name in the header (default: model)")
    export.add_argument("--float32", action="store_true", help="ONNX: take and give float32, not float64")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status."""
    options = _parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: say(f"warning: {message}")
            import_module(f".{options.command}", __name__).run(options)
    except ModuleNotFoundError as error:
        extra = "dask" if error.name in ("dask", "distributed") else "cli"
        say(f"leansvm: {error.name} is missing. Install leansvm with its {extra} extra")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, MemoryError) as error:
        say(f"leansvm: {error}")
    except KeyboardInterrupt:
        return 130
    else:
        return 0
    return 1
