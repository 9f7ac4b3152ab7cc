"""A lean model's fit on partitions: the kernel from a sample, and the finish from passes over them all.

A pass is plain Dask tasks. Each runs the core on one partition, and their answers are added in a
fixed order. No task keeps any state, so the scheduler can repeat whatever a lost worker held.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_array

from .. import _bridge, _core
from .._bridge import Array, tables
from .rows import Rows, weights_of
from .sample import Census, Sample, census, class_codes, draw, numbers

#: Turns a partition of X into what the core takes, given the encoder if the sample was a table.
Reader = Callable[[Any, _core.Encoder | None], Any]
#: The answers that one task adds up.
_FAN_IN = 16


def fit(estimator: Any, rows: Rows) -> Sample:
    """Fits the estimator, and returns the sample that its kernel was learned on."""
    counted = census(rows, is_classifier(estimator))
    sample = learning_sample(rows, counted, estimator._seed())
    fit_sample(estimator, rows, counted, sample, _read)
    return sample


def learning_sample(rows: Rows, counted: Census, seed: int) -> Sample:
    """The rows that a fit in memory would draw."""
    ranks = _core.sample_ranks(counted.counts.sum(axis=0).tolist(), rows.columns, seed % 2**64)
    return draw(rows, counted, ranks)


def fit_sample(estimator: Any, rows: Rows, counted: Census, sample: Sample, read: Reader) -> None:
    """The sample's labels may be other spellings than the census's, and may join its classes."""
    if len(sample.y) == counted.rows:
        estimator._fit(sample.X, sample.y, sample.weights)
        return
    places = np.zeros(len(counted.weights), dtype=np.intp)
    if counted.classes is not None:
        places[sample.codes] = np.unique(np.ravel(sample.y), return_inverse=True)[1]
    counts = np.bincount(places, counted.counts.sum(axis=0)).astype(np.int64)
    passes = partial(_run_pass, rows, _Answerer(read, counted.classes, places, estimator.memory_limit))
    partitions = counts.tolist(), np.bincount(places, counted.weights).tolist(), passes
    estimator._fit(sample.X, sample.y, sample.weights, partitions=partitions)


def _read(X: Any, encoder: _core.Encoder | None) -> Any:
    if encoder:
        return tables.read(X, encoder)
    X = (
        X
        if _bridge.is_ready(X)
        else check_array(X, accept_sparse="csr", dtype=_bridge.FLOATS, ensure_all_finite=False)
    )
    return _bridge.matrix(X)


@dataclass(frozen=True)
class _Answerer:
    """The task that answers one pass's queries for one partition."""

    read: Reader
    classes: Array | None
    #: The model's number for each of `classes`.
    places: Array
    memory_limit: float | None

    def __call__(
        self, request: tuple[_core.Encoder | None, bytes, bytes], number: int, X: Any, y: Any, weights: Any
    ) -> bytes:
        encoder, design, queries = request
        targets = (
            numbers(y)
            if self.classes is None
            else self.places[class_codes(self.classes, y)].astype(np.float64)
        )
        data = (
            np.require(targets.reshape(len(y), -1), None, "A"),
            np.require(weights_of(weights, len(y)), None, "A"),
        )
        # Dask runs the tasks side by side, so each has one thread.
        resources = _bridge.resources(1, self.memory_limit)
        return _core.answer(design, queries, number, self.read(X, encoder), *data, resources)


def _run_pass(rows: Rows, answerer: _Answerer, *request: Any) -> bytes:
    shared = [dask.delayed(request, traverse=False, pure=False)] * len(rows.X)
    answers = rows.each("pass", answerer, shared, range(len(rows.X)), rows.X, rows.y, rows.weights)
    add = dask.delayed(_core.add_answers, pure=False)
    while len(answers) > 1:
        answers = [add(answers[first : first + _FAN_IN]) for first in range(0, len(answers), _FAN_IN)]
    return answers[0].compute()
