"""Python's defaults are Rust's. `tests/defaults.rs` holds Rust to the same file, which this script writes."""

import inspect
import json
from pathlib import Path

import leansvm
import numpy as np
from leansvm._bridge import dumps
from leansvm._estimators.base import CoreEstimator

FIXTURE = Path(__file__).parent / "fixtures" / "defaults.json"


def python_defaults():
    """The parameters that reach the core when the caller names none."""
    found = {}
    for name in leansvm.__all__:
        kind = getattr(leansvm, name)
        if name in ("hull_distance", "kernel_matrix"):
            parameters = inspect.signature(kind).parameters.values()
            found[name] = {each.name: each.default for each in parameters if each.default is not each.empty}
        elif (
            isinstance(kind, type) and issubclass(kind, CoreEstimator) and getattr(kind, "_name", "") == name
        ):
            model = kind()
            model.classes_, model._given = np.arange(2), {}
            found[name] = model._core_params()
    return {name: json.loads(dumps(params)) for name, params in found.items()}


def test_the_defaults_are_those_that_rust_is_held_to():
    assert python_defaults() == json.loads(FIXTURE.read_text())


if __name__ == "__main__":
    lines = (f"  {json.dumps(name)}: {json.dumps(params)}" for name, params in python_defaults().items())
    FIXTURE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
