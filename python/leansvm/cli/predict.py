"""`leansvm predict`. It calls the core directly, because scikit-learn is slow to import."""

from __future__ import annotations

import re
import sys
from argparse import Namespace
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from threading import Event
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import _bridge, _core
from .._bridge import Array
from . import inputs
from .notices import counting_rows_from
from .reading.stream import open_data

_SIGNED_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def run(options: Namespace) -> None:
    model, _ = _core.Model.load(options.model)
    labels = [label if options.raw_labels else _guarded(label) for label in model.classes]
    fields = pa.array(map(_field, labels), pa.string())

    def write(X: Any, first: int, rows: int) -> None:
        with counting_rows_from(first):
            lines = _lines(_predictions(model, X, fields, options)) if rows else b""
        # The header waits for the first rows, so that a file that is refused at once gives no output.
        sys.stdout.buffer.write(header.pop() if header else b"")
        sys.stdout.buffer.write(lines)

    # One batch is predicted and written while the next is read.
    header, stop, written, first = [_header(model)], Event(), None, 1
    with open_data(options) as data, _bridge.cancelled_by(stop), ThreadPoolExecutor(1) as writer:
        try:
            for X, rows in inputs.batches(model, data, options):
                if written:
                    written.result()
                written = writer.submit(copy_context().run, write, X, first, rows)
                first += rows
                if options.jobs == 1:
                    written.result()
            if written:
                written.result()
        except KeyboardInterrupt:
            stop.set()
            raise
    sys.stdout.buffer.flush()


def _header(model: _core.Model) -> bytes:
    outputs = len(model.epsilons)
    names = [f"prediction_{k + 1}" for k in range(outputs)] if outputs > 1 else ["prediction"]
    names += ["lower", "upper"] * (model.calibration is not None)
    names += [f"quantile_{level:g}" for level in model.quantiles if not model.calibration]
    names += [f"probability_{label}" for label in model.classes if model.has_probabilities]
    return (",".join(map(_field, names)) + "\n").encode()


def _predictions(model: _core.Model, X: Any, labels: pa.Array, options: Namespace) -> list[Any]:
    """The columns that `_header` names."""

    def query(what: Any) -> Array:
        return model.query(what, X, None, None, _bridge.resources(options.jobs))

    if model.task == "classification":
        probabilities = query("probabilities") if model.has_probabilities else None
        chosen = query("classes") if probabilities is None or model.counts else probabilities.argmax(axis=1)
        return [labels.take(chosen), *(() if probabilities is None else probabilities.T)]
    if model.calibration or len(model.epsilons) > 1:
        return list(query("value_and_interval" if model.calibration else "responses").T)
    return [query("values"), *(query("quantiles").T if model.quantiles else ())]


def _lines(columns: Iterable[Any]) -> pa.Buffer:
    """The columns as lines of CSV. Each float gets the fewest digits that read back as it."""
    cells = [
        pa.array(column).cast(pa.string()) if isinstance(column, np.ndarray) else column for column in columns
    ]
    lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*cells, ","), "", "\n")
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _field(value: object) -> str:
    text = str(value)
    return text if re.fullmatch(r'[^,"\r\n]+', text) else '"' + text.replace('"', '""') + '"'


def _guarded(label: Any) -> Any:
    """A label that a spreadsheet would run as a formula gets a leading apostrophe."""
    formula = isinstance(label, str) and label.startswith(("=", "+", "-", "@", "\t", "\r")) and len(label) > 1
    return f"'{label}" if formula and not _SIGNED_NUMBER.fullmatch(label) else label
