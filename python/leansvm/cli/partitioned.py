"""`leansvm fit` on a folder of Parquet files that need not fit in memory.

A sample is prepared as any table is, and teaches the kernel. The passes then read every row as
`leansvm predict` would.
"""

from __future__ import annotations

import io
import logging
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import numpy as np
import pyarrow as pa
from distributed import Client, LocalCluster

from .. import _core
from .._bridge import Array
from .._distributed.fit import fit_sample, learning_sample
from .._distributed.rows import Rows, join
from .._distributed.sample import Census, census, draw_uniformly
from . import target
from .inputs import Columns
from .notices import count, say
from .prepare import from_table, numeric_target
from .reading.folder import Folder, Piece
from .reading.numerals import DecimalMark, Numerals, is_text
from .reading.table import reader

#: The rows that show what the target is. As many are held out, up to a fifth of each class.
_FEW = 20_000
#: The seconds to wait for a scheduler, and then for its first worker.
_PATIENCE = 10, 600


@contextmanager
def cluster(options: Namespace) -> Iterator[None]:
    """Makes a client the ambient one: of --scheduler, or else of a worker process for each core."""
    with ExitStack() as stack:
        if (address := options.scheduler) is None:
            settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
            workers = _core.thread_count(options.jobs)
            address = stack.enter_context(LocalCluster(None, workers, 1, **settings))
        client = stack.enter_context(Client(address, timeout=_PATIENCE[0]))
        if not client.nthreads():
            say(f"waiting for a worker to join {address}")
            client.wait_for_workers(1, _PATIENCE[1])
        yield


class Partitioned:
    """A folder's rows. `train` is a prepared sample of them, and `test` has rows that no fit sees."""

    def __init__(self, folder: Folder, options: Namespace) -> None:
        source = reader(folder, options, [options.target])
        source.require([options.target, *options.ignore, *options.text])
        rows, classify = _rows(folder, source.names, options)
        counted, random = census(rows, classify), np.random.default_rng(0)
        if counted.rows < folder.rows:
            say(
                f"left out {folder.rows - counted.rows} of {folder.rows} rows that have no {options.target!r}"
            )
        held = draw_uniformly(rows, counted, min(_FEW, counted.rows // 5), random)
        self._rows = rows.without(held.places)
        self._census, self.rows = census(self._rows, classify), counted.rows
        self._sample = learning_sample(self._rows, self._census, 0)
        say(f"reading the columns of {count(len(self._sample.y) + len(held.y), 'sampled row')}")
        task = Namespace(**vars(options) | {"task": "classification" if classify else "regression"})
        data = from_table(replace(source, rows=iter([join([self._sample.X, held.X])])), task)
        self.train, self.test = map(data.take, np.split(np.arange(len(data.y)), [len(self._sample.y)]))
        self._read = partial(_for_core, options.decimal, data.notes["decimal"])

    def fit(self, estimator: Any) -> Any:
        sample = replace(self._sample, X=self.train.X, y=self.train.y)
        fit_sample(estimator, self._rows, self._census, sample, self._read)
        return estimator


def _rows(folder: Folder, names: list[str], options: Namespace) -> tuple[Rows, bool]:
    """The partitions, in which a row with no target has weight 0, and whether the target holds classes."""
    pieces, task = folder.pieces, partial(dask.delayed, pure=False)
    if not pieces:
        raise ValueError(f"{folder.name} has no rows")
    column = folder.schema.names[names.index(options.target)]
    cells = [task(Piece.read)(task(piece, traverse=False), [column]) for piece in pieces]
    blank, sizes = (
        [task(np.zeros)(piece.rows) for piece in pieces],
        np.array([[piece.rows] for piece in pieces]),
    )
    rows = Rows(cells, blank, [None] * len(pieces), [piece.name for piece in pieces], len(names))
    seen = draw_uniformly(rows, Census(None, sizes, sizes.sum(axis=0)), _FEW, np.random.default_rng(0)).X
    numeric, mark = target.is_numeric(seen[0], options), "."
    if numeric and is_text(seen[0]):
        mark = DecimalMark(options.decimal, None).find([Numerals(options.target, seen[0])])
    y, labelled = _targets(numeric, mark, options, seen)
    classify = not numeric or target.classes_or_values(y[labelled > 0], options.task)[1]
    found = rows.each("target", partial(_targets, numeric, mark, options), cells)
    X = [task(_table)(task(piece, traverse=False), names) for piece in pieces]
    return replace(rows, X=X, y=[pair[0] for pair in found], weights=[pair[1] for pair in found]), classify


def _table(piece: Piece, names: list[str]) -> pa.Table:
    return piece.read().rename_columns(names)


def _targets(numeric: bool, mark: str, options: Namespace, table: pa.Table) -> tuple[Array, Array]:
    """The targets, and a weight that is 0 where one is missing."""
    cells = table[0]
    if numeric:
        y, labelled = numeric_target(
            cells, Numerals(options.target, cells) if is_text(cells) else None, mark, options
        )
        return np.where(labelled, y, 0), labelled.astype(np.float64)
    # The notices come once, from the sample.
    with redirect_stderr(io.StringIO()):
        y, labelled = target.labels(cells, options)
    return y, labelled.astype(np.float64)


def _for_core(given: str | None, usual: str | None, X: pa.Table, encoder: _core.Encoder | None) -> Any:
    assert encoder
    return Columns(encoder, encoder.columns).for_core(X, DecimalMark(given, None, usual))
