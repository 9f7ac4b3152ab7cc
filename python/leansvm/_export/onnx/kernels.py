"""Kernel values and tube widths as graph nodes, all in float64: the coefficients can cancel."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._bridge import Array, dense
from ..._bridge.record import Record
from .graph import DOUBLE, Graph

#: Past this gamma·‖z‖², the expanded form of a squared distance loses too many digits.
_CANCELLATION = 1e4


def weighted_sums(graph: Graph, X: str, record: Record, coefficients: Array) -> str:
    """Σ coefficients[k, j]·k(zⱼ, x), with a column for each k."""
    params, gamma, vectors = record.estimator[1], record.header["gamma"], record.points("support_vectors")
    if vectors is None:
        weights = np.zeros((record.header["features"], len(coefficients)))
        weights[record.arrays["support"]] = coefficients.T
        return graph("MatMul", X, weights)
    if params["kernel"] == "linear" or not coefficients.size:
        return graph("MatMul", X, dense(vectors.T @ coefficients.T))
    if vectors.shape[0] * vectors.shape[1] * 8 >= 2**31:
        raise ValueError("the support vectors take more than 2 GB as a dense array, which ONNX cannot hold")
    centres = dense(vectors)
    if params["kernel"] in ("poly", "sigmoid"):
        argument = graph("Add", graph("MatMul", X, gamma * centres.T), params["coef0"])
        values = (
            graph("Pow", argument, float(params["degree"]))
            if params["kernel"] == "poly"
            else _tanh(graph, argument)
        )
    else:
        power = 2.0 if params["kernel"] == "rbf" else params["power"]
        squared = _squared_distances(graph, X, centres, gamma if power == 2 else np.inf)
        values = graph(
            "Exp", graph("Mul", squared if power == 2 else graph("Pow", squared, power / 2), [-gamma])
        )
    return graph("MatMul", values, coefficients.T)


def _tanh(graph: Graph, argument: str) -> str:
    # Runtimes approximate Tanh to single precision even for doubles.
    growth = graph("Exp", graph("Min", graph("Add", argument, argument), 100.0))
    return graph("Div", graph("Sub", growth, 1.0), graph("Add", growth, 1.0))


def _squared_distances(graph: Graph, X: str, centres: Array, gamma: float) -> str:
    origin = np.median(centres, axis=0)
    norms = ((centres - origin) ** 2).sum(axis=1)
    if norms.max() < _CANCELLATION / max(gamma, 1e-300):
        centred = graph("Sub", X, origin)
        cross = graph("MatMul", centred, -2 * (centres - origin).T)
        return graph("Add", graph("Add", cross, norms), graph("ReduceSumSquare", centred, [1]))
    # Direct differences, one feature at a time.
    body = Graph(graph)
    total, column = body.input(None, DOUBLE, [None, None]), body.input(None, DOUBLE, [None])
    difference = body("Sub", body("Unsqueeze", column, [1]), body.input(None, DOUBLE, [None]))
    body.output(None, body("Add", total, body("Mul", difference, difference)), DOUBLE, [None, None])
    zeros = graph("Mul", graph("Gather", X, [0], axis=1), np.zeros(len(centres)))
    return graph("Scan", zeros, graph("Transpose", X), centres.T, body=body.body(), num_scan_inputs=2)


def half_width(graph: Graph, X: str, record: Record) -> Any:
    """The tube's half-width: a column, or a constant."""
    tube = record.header["tube"] or {"constant": 0.0, "bumps": None}
    if not (bumps := tube["bumps"]):
        return [tube["constant"]]
    squared = _squared_distances(graph, X, dense(record.points("tube_centres")), 1 / bumps["bandwidth"])
    nearest = graph("ReduceMin", squared, [1])
    heights = graph("Exp", graph("Div", graph("Sub", nearest, squared), [bumps["bandwidth"]]))
    weighted = graph("MatMul", heights, np.array(tube["coefficients"])[:, None])
    width = graph("Add", graph("Div", weighted, graph("ReduceSum", heights, [1])), tube["constant"])
    beyond = graph("Min", graph("Max", graph("Sub", graph("Div", nearest, [bumps["reach"]]), 1.0), 0.0), 1.0)
    return graph("Add", width, graph("Mul", beyond, graph("Max", graph("Sub", bumps["far"], width), 0.0)))
