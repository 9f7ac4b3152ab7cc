"""Running a model's exports, each of which gives its results under the names of `python_results`."""

import ctypes
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import leansvm
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-Wshadow", "-Wdouble-promotion"]
METHODS = ("predict", "decision_function", "predict_proba", "predict_interval", "predict_quantiles")
needs_gcc = pytest.mark.skipif(not (shutil.which("gcc") and shutil.which("g++")), reason="needs gcc and g++")


def python_results(model, X):
    """What each of the model's methods says, and those of the estimator inside it."""
    found = {}
    while model is not None:
        offered = METHODS if getattr(model, "quantiles", None) else METHODS[:-1]
        found = {name: getattr(model, name)(X) for name in offered if hasattr(model, name)} | found
        if hasattr(model, "steps"):
            model, X = model[-1], model[:-1].transform(X)
        else:
            model = getattr(model, "estimator_", None)
    return found


def seconds(column):
    return (column - pd.Timestamp(0)).dt.total_seconds()


def in_single_precision(X):
    """The nearest rows that a float holds, as doubles."""
    if not hasattr(X, "columns"):
        return X.astype(np.float32).astype(np.float64)
    return X.assign(**{name: in_single_precision(X[name]) for name in X if X[name].dtype.kind == "f"})


class Compiled:
    """A model's header, compiled as C99 into a library and checked as C++."""

    def __init__(self, model, real="float"):
        self.text = leansvm.to_c(model)
        self.real = ctypes.c_float if real == "float" else ctypes.c_double
        self.sizes = {name: int(size) for name, size in re.findall(r"#define MODEL_(\w+) (\d+)\n", self.text)}
        self.returns, exposed = {}, []
        for kind, name, arguments in re.findall(r"static inline (.*?) ?model_(\w+)\((.*)\) \{", self.text):
            self.returns[name] = kind
            call = "model_{}({})".format(name, ", ".join(re.findall(r"(\w+)(?:,|$)", arguments)))
            exposed.append(
                f"{kind} call_{name}({arguments}) {{ {'' if kind == 'void' else 'return'} {call}; }}"
            )
        with tempfile.TemporaryDirectory() as folder:
            header, source, library = (Path(folder, name) for name in ("model.h", "main.c", "model.so"))
            header.write_text(self.text, encoding="ascii")
            source.write_text('#include "model.h"\n#include "model.h"\n' + "\n".join(exposed) + "\n")
            flags = [*STRICT, *([] if real == "float" else [f"-DMODEL_FLOAT={real}"]), source]
            subprocess.run(["gcc", "-std=c99", *flags, "-shared", "-fPIC", "-o", library, "-lm"], check=True)
            subprocess.run(["g++", "-std=c++11", "-x", "c++", "-fsyntax-only", *flags], check=True)
            self.library = ctypes.CDLL(str(library))

    @property
    def is_single(self):
        return "typedef float model_real;" in self.text

    def string(self, name, place):
        function = getattr(self.library, f"call_{name}")
        function.restype = ctypes.c_char_p
        return function(ctypes.c_long(place)).decode()

    def rows(self, X):
        """X as the header takes it."""
        if not hasattr(X, "columns"):
            return np.ascontiguousarray(X.toarray() if sp.issparse(X) else X, self.real)
        columns = []
        for j, (_, column) in enumerate(X.items()):
            if column.dtype.kind == "M":
                columns.append(seconds(column))
            elif column.dtype.kind in "fb" or (column.dtype.kind == "i" and column.max() < 2**24):
                columns.append(column)
            else:
                columns.append([self.code(j, cell) for cell in column])
        return np.ascontiguousarray(np.column_stack(columns), self.real)

    def code(self, column, cell):
        if pd.isna(cell) or "code" not in self.returns:
            return np.nan
        self.library.call_code.restype = ctypes.c_long
        return self.library.call_code(ctypes.c_long(column), str(cell).encode())

    def results(self, X):
        rows, size = self.rows(X), self.sizes.get
        counts = (
            size("RESPONSES"),
            size("DECISIONS", size("CLASSES")),
            size("CLASSES"),
            2,
            size("QUANTILES"),
        )
        found = {}
        for name, count in zip(METHODS, counts, strict=True):
            if (kind := self.returns.get(name)) is None:
                continue
            function, out = (
                getattr(self.library, f"call_{name}"),
                np.zeros((len(rows), count or 1), self.real),
            )
            function.restype = {"void": None, "int": ctypes.c_int}.get(kind, self.real)
            calls = zip(rows, out, strict=True)
            values = [function(x.ctypes, *([y.ctypes] if kind == "void" else [])) for x, y in calls]
            found[name] = np.array(values) if kind != "void" else out[:, 0] if count == 1 else out
        return found


def onnx_results(model, X, dtype=np.float64):
    graph = leansvm.to_onnx(model, dtype)
    onnx.checker.check_model(graph, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)

    def values(given):
        kind = np.float32 if "float" in given.type else np.float64
        if given.shape[1] > 1 or not hasattr(X, "columns") or given.name not in X:
            return (X.toarray() if sp.issparse(X) else np.asarray(X)).astype(kind)
        column = X[given.name]
        if "string" in given.type:
            return column.astype(object).fillna("").to_numpy(object)[:, None]
        return (seconds(column) if column.dtype.kind == "M" else column).to_numpy(kind)[:, None]

    found = session.run(None, {given.name: values(given) for given in session.get_inputs()})
    names = {"label": "predict", "prediction": "predict", "decision": "decision_function"}
    names |= {"probabilities": "predict_proba", "interval": "predict_interval"}
    outputs = (output.name.rstrip("_") for output in session.get_outputs())
    return {names.get(name, f"predict_{name}"): values for name, values in zip(outputs, found, strict=True)}


def assert_agree(found, expected, tolerance):
    """Every output is there and within the tolerance, and so is every label that is not a near tie."""
    assert found.keys() == expected.keys()
    clear = slice(None)
    if "decision_function" in expected:
        scores = expected["decision_function"].reshape(len(expected["predict"]), -1)
        best = np.sort(scores if scores.shape[1] > 1 else np.c_[scores, 0 * scores])[:, -2:]
        clear = best[:, 1] - best[:, 0] > 2 * tolerance
        assert_array_equal(found["predict"][clear], expected["predict"][clear])
    for name in expected.keys() - ({"predict"} if "decision_function" in expected else set()):
        assert_allclose(found[name][clear], expected[name][clear], rtol=0, atol=tolerance, err_msg=name)


def spread(model, y):
    return 1.0 if hasattr(model, "decision_function") else np.std(y)


def assert_c_agrees(model, X, y, real="float"):
    compiled, X = Compiled(model, real), in_single_precision(X) if real == "float" else X
    found = compiled.results(X)
    if hasattr(model, "classes_"):
        found["predict"] = model.classes_[found["predict"]]
    assert_agree(found, python_results(model, X), 1e-4 * spread(model, y))
    return compiled


def assert_onnx_agrees(model, X, y):
    assert_agree(onnx_results(model, X), python_results(model, X), 1e-6)
    X = in_single_precision(X)
    assert_agree(onnx_results(model, X, np.float32), python_results(model, X), 1e-4 * spread(model, y))
