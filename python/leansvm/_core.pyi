from collections.abc import Callable
from os import PathLike
from typing import Any, Self, TypeAlias, final

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]
_Record: TypeAlias = tuple[str, dict[str, _Array]]
_Matrix: TypeAlias = (
    _Array | tuple[int, _Array, _Array, _Array] | tuple[int, int, Callable[[_Array, _Array], _Array]]
)
_Resources: TypeAlias = tuple[
    int | None, float | None, float | None, Callable[[str], None] | None, Callable[[], bool] | None
]

__all__ = [
    "Model",
    "NotSeparableError",
    "__version__",
    "encode",
    "fit",
    "hull_distance",
    "kernel_matrix",
    "load",
    "thread_count",
]
__version__: str

class NotSeparableError(ValueError): ...

@final
class Model:
    def __new__(cls, header: str, tensors: dict[str, _Array]) -> Self: ...
    def query(
        self, what: str, x: _Matrix, basis: _Array | None, tube: _Array | None, resources: _Resources
    ) -> _Array: ...
    def save(self, path: str | PathLike[str]) -> None: ...

def fit(name: str, params: str, x: _Matrix, data: dict[str, Any], resources: _Resources) -> _Record: ...
def load(path: str | PathLike[str]) -> _Record: ...
def encode(encoder: str, x: _Matrix | list[tuple[str, Any]], resources: _Resources) -> _Record: ...
def kernel_matrix(params: str, x: _Matrix, z: _Matrix, single: bool, resources: _Resources) -> _Array: ...
def hull_distance(params: str, a: _Matrix, b: _Matrix | None, split: int, resources: _Resources) -> str: ...
def thread_count(n_jobs: int | None) -> int: ...
