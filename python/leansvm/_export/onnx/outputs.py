"""From decision values to a model's outputs."""

from __future__ import annotations

from itertools import combinations
from typing import Any

import numpy as np
from onnx import ModelProto

from ..._bridge import Array
from ..._estimators.classifiers import pair_coefficients
from ..._io.pipelines import deployable
from . import inputs, kernels
from .graph import BOOL, DOUBLE, INT64, STRING, Graph


def export(model: Any) -> ModelProto:
    (machine, record), graph = deployable(model), Graph()
    X = inputs.features(graph, record.header)
    sums = kernels.weighted_sums(graph, X, record, pair_coefficients(record))
    decisions = graph("Add", sums, record.arrays["intercept"])
    if record.arrays["basis_coef"].size:
        decisions = graph("Add", decisions, graph("MatMul", X, record.arrays["basis_coef"][:, None]))
    if record.header["output"] == "value":
        graph.output("prediction", graph("Squeeze", decisions, [1]), DOUBLE, [None])
    elif len(record.arrays["intercept"]) > 1:
        _vote(graph, decisions, machine.classes_, machine.decision_function_shape)
    else:
        decision, novelty = graph("Squeeze", decisions, [1]), record.header["output"] == "inlier"
        positive = graph("Cast", graph("GreaterOrEqual" if novelty else "Greater", decision, 0.0), to=INT64)
        _labels(graph, np.array([-1, 1]) if novelty else machine.classes_, positive)
        graph.output("decision", decision, DOUBLE, [None])
    if calibration := record.header["calibration"]:
        half_width = graph("Add", kernels.half_width(graph, X, record), calibration["floor"])
        ends = graph("Mul", half_width, [-calibration["scale"], calibration["scale"]])
        graph.output("interval", graph("Add", decisions, ends), DOUBLE, [None, 2])
    return graph.model()


def _vote(graph: Graph, decisions: str, classes: Array, shape: str) -> None:
    first, second = np.eye(len(classes))[np.array(list(combinations(range(len(classes)), 2))).T]
    wins = graph("Cast", graph("GreaterOrEqual", decisions, 0.0), to=DOUBLE)
    votes = graph("Add", graph("MatMul", wins, first - second), second.sum(axis=0))
    sums = graph("MatMul", decisions, first - second)
    scores = graph("Add", votes, graph("Div", sums, graph("Mul", graph("Add", graph("Abs", sums), 1.0), 3.0)))
    _labels(graph, classes, graph("ArgMax", scores, axis=1, keepdims=0))
    graph.output(
        "decision",
        *(
            (scores, DOUBLE, [None, len(classes)])
            if shape == "ovr"
            else (decisions, DOUBLE, [None, len(first)])
        ),
    )


def _labels(graph: Graph, classes: Array, places: str) -> None:
    labels = np.array(classes.tolist())
    kind, dtype = {"b": (BOOL, bool), "i": (INT64, np.int64), "f": (DOUBLE, float)}.get(
        labels.dtype.kind, (STRING, str)
    )
    graph.output("label", graph("Gather", labels.astype(dtype), places), kind, [None])
