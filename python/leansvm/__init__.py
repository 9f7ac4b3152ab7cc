"""Kernel machines that are small, fast and provably solved."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._core import NotSeparableError, __version__

if TYPE_CHECKING:
    from . import plot as plot
    from . import reference as reference
    from ._classifiers import SVC, NearestPointSVC, NuSVC
    from ._encoder import Encoder
    from ._files import load, save
    from ._hull import HullDistance, hull_distance
    from ._intervals import IntervalRegressor
    from ._kernels import kernel_matrix
    from ._lp import LPR, NuLPR, QuantileLPR
    from ._noise import optimal_nu
    from ._onnx import to_onnx
    from ._search import NuLPRCV
    from ._svr import SVR, NuSVR, OneClassSVM

__all__ = [
    "LPR",
    "SVC",
    "SVR",
    "Encoder",
    "HullDistance",
    "IntervalRegressor",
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
    "load",
    "optimal_nu",
    "save",
    "to_onnx",
]

# Names are imported on first use, because scikit-learn takes most of a second to import.
_MODULES = {
    "_classifiers": ("SVC", "NearestPointSVC", "NuSVC"),
    "_encoder": ("Encoder",),
    "_files": ("load", "save"),
    "_hull": ("HullDistance", "hull_distance"),
    "_intervals": ("IntervalRegressor",),
    "_kernels": ("kernel_matrix",),
    "_lp": ("LPR", "NuLPR", "QuantileLPR"),
    "_noise": ("optimal_nu",),
    "_onnx": ("to_onnx",),
    "_search": ("NuLPRCV",),
    "_svr": ("SVR", "NuSVR", "OneClassSVM"),
}


def __getattr__(name: str) -> Any:
    if name in ("plot", "reference"):
        return import_module(f".{name}", __name__)
    for module, names in _MODULES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f".{module}", __name__), name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "plot", "reference"]
