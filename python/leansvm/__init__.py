"""Kernel machines that are small, fast and provably solved."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _threads as _threads
from ._core import NotSeparableError, __version__

if TYPE_CHECKING:
    from sklearn.svm import LinearSVC, LinearSVR, l1_min_c

    from . import plot as plot
    from . import reference as reference
    from ._estimators.classifiers import SVC, NearestPointSVC, NuSVC
    from ._estimators.encoder import Encoder
    from ._estimators.intervals import IntervalRegressor
    from ._estimators.lean import LeanClassifier, LeanRegressor
    from ._estimators.lp import LPR, NuLPR, QuantileLPR
    from ._estimators.search import NuLPRCV
    from ._estimators.svr import SVR, NuSVR, OneClassSVM
    from ._hull import HullDistance, hull_distance
    from ._io.export import to_c, to_onnx
    from ._io.files import load, save
    from ._kernels import kernel_matrix
    from ._noise import optimal_nu

__all__ = [
    "LPR",
    "SVC",
    "SVR",
    "Encoder",
    "HullDistance",
    "IntervalRegressor",
    "LeanClassifier",
    "LeanRegressor",
    "LinearSVC",
    "LinearSVR",
    "NearestPointSVC",
    "NotSeparableError",
    "NuLPR",
    "NuLPRCV",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "QuantileLPR",
    "__version__",
    "hull_distance",
    "kernel_matrix",
    "l1_min_c",
    "load",
    "optimal_nu",
    "save",
    "to_c",
    "to_onnx",
]

# Names are imported on first use, because scikit-learn takes most of a second to import.
_MODULES = {
    "._estimators.classifiers": ("SVC", "NearestPointSVC", "NuSVC"),
    "._estimators.encoder": ("Encoder",),
    "._io.files": ("load", "save"),
    "._hull": ("HullDistance", "hull_distance"),
    "._estimators.intervals": ("IntervalRegressor",),
    "._kernels": ("kernel_matrix",),
    "._estimators.lean": ("LeanClassifier", "LeanRegressor"),
    "._estimators.lp": ("LPR", "NuLPR", "QuantileLPR"),
    "._noise": ("optimal_nu",),
    "._io.export": ("to_c", "to_onnx"),
    "._estimators.search": ("NuLPRCV",),
    "._estimators.svr": ("SVR", "NuSVR", "OneClassSVM"),
    # These are scikit-learn's own, so that one import serves all of `sklearn.svm`.
    "sklearn.svm": ("LinearSVC", "LinearSVR", "l1_min_c"),
}

# The pickles of release 0.1.0 look for the public classes in modules of these names.
for _old in ("_classifiers", "_encoder", "_intervals", "_lp", "_search", "_svr"):
    sys.modules[f"{__name__}.{_old}"] = sys.modules[__name__]


def __getattr__(name: str) -> Any:
    if name in ("plot", "reference"):
        return import_module(f".{name}", __name__)
    for module, names in _MODULES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(module, __name__), name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "plot", "reference"]
