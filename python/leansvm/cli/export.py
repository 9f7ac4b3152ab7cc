"""`leansvm export`. It calls the core directly, so it needs neither scikit-learn nor onnx."""

from __future__ import annotations

from argparse import Namespace

from .. import _bridge, _core


def run(options: Namespace) -> None:
    kind = options.output.suffix.lower()
    if kind not in (".h", ".onnx"):
        raise ValueError(f"--output must end in .h for C or in .onnx for ONNX, got {options.output}")
    if options.name is not None and kind != ".h":
        raise ValueError("--name is for a C header")
    if options.float32 and kind != ".onnx":
        raise ValueError("--float32 is for ONNX: a C header computes in float wherever that is accurate")
    model, _ = _core.Model.load(options.model)
    if options.output.exists() and options.output.samefile(options.model):
        raise ValueError("MODEL and --output must be different files")
    if kind == ".h":
        contents = model.to_c("model" if options.name is None else options.name, _bridge.resources()).encode()
    else:
        pairwise = model.notes.get("params", {}).get("decision_function_shape") == "ovo"
        contents = model.to_onnx(options.float32, pairwise, _bridge.resources())
    _core.replace_file(options.output, contents)
