"""The graph's inputs, and the encoder that turns them into features."""

from __future__ import annotations

from typing import Any

import numpy as np

from .graph import DOUBLE, INT64, STRING, Graph


def features(graph: Graph, header: dict[str, Any]) -> str:
    """One matrix "X" if every column is numeric, and else one input for each column that is used."""
    encoder = header["encoder"]
    if encoder is None:
        return graph.input("X", DOUBLE, [None, header["features"]])
    steps = [next(iter(step.values())) for step in encoder["steps"]]
    text = {
        step["column"]
        for step in steps
        if any(isinstance(value, str) for value, _ in step.get("categories", ()))
    }
    if text:
        used = sorted({step["column"] for step in steps})
        columns = {
            j: graph.input(encoder["columns"][j], STRING if j in text else DOUBLE, [None, 1]) for j in used
        }
    else:
        X = graph.input("X", DOUBLE, [None, len(encoder["columns"])])
        if not any("categories" in step for step in steps):
            return _numbers(graph, graph("Gather", X, [step["column"] for step in steps], axis=1), steps)
        columns = {step["column"]: graph("Gather", X, [step["column"]], axis=1) for step in steps}
    parts = [
        _indicators(graph, columns[step["column"]], step, step["column"] in text)
        if "categories" in step
        else _numbers(graph, columns[step["column"]], [step])
        for step in steps
    ]
    return graph("Concat", *parts, axis=1)


def _scaled(graph: Graph, values: str, scalings: list[dict[str, float]]) -> str:
    offsets, scales = ([scaling[key] for scaling in scalings] for key in ("offset", "scale"))
    return graph("Div", graph("Sub", values, offsets), scales)


def _numbers(graph: Graph, values: str, steps: list[dict[str, Any]]) -> str:
    fills = [np.nan if step["fill"] is None else step["fill"] for step in steps]
    filled = graph("Where", graph("Equal", values, values), values, fills)
    return _scaled(graph, filled, [step["scaling"] for step in steps])


def _indicators(graph: Graph, column: str, step: dict[str, Any], text: bool) -> str:
    """A gap is NaN in a numeric column and the empty string in a text column."""
    values = [value for value, _ in step["categories"]]
    gap = graph("Equal", column, [""]) if text else graph("Not", graph("Equal", column, column))
    present = graph(
        "Equal", column, [("" if text else np.nan) if value is None else value for value in values]
    )
    filled = graph("And", gap, [value == step["fill"] for value in values])
    matches = graph("Cast", graph("Or", present, filled), to=DOUBLE)
    if step["refuse_unknown"]:
        # A graph cannot raise, but an index out of range makes the runtime do so.
        unknown = graph("Cast", graph("Sub", 1.0, graph("ReduceSum", matches, [1])), to=INT64)
        matches = graph("Add", matches, graph("Gather", [0.0], unknown))
    kept = [k for k, (_, scaling) in enumerate(step["categories"]) if scaling]
    return _scaled(graph, graph("Gather", matches, kept, axis=1), [step["categories"][k][1] for k in kept])
