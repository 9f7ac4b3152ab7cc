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
    "Encoder",
    "Model",
    "NotSeparableError",
    "Table",
    "__version__",
    "fit",
    "hull_distance",
    "kernel_matrix",
    "load",
    "thread_count",
]
__version__: str

class NotSeparableError(ValueError): ...

@final
class Table:
    def __new__(cls, columns: list[tuple[str, Any]]) -> Self: ...
    @property
    def shape(self) -> tuple[int, int]: ...

@final
class Encoder:
    def __new__(cls, json: str) -> Self: ...
    @staticmethod
    def learn(table: Table, coded: bool, resources: _Resources) -> Encoder: ...
    def json(self) -> str: ...
    @property
    def columns(self) -> list[str]: ...
    def needs(self) -> list[tuple[int, str | None]]: ...
    def feature_names(self) -> list[str]: ...
    def left_out(self) -> list[tuple[str, str]]: ...
    def transform(
        self, x: _Matrix | Table, resources: _Resources
    ) -> _Array | tuple[int, _Array, _Array, _Array]: ...

@final
class Model:
    def __new__(cls, header: str, tensors: dict[str, _Array]) -> Self: ...
    def query(
        self, what: str, x: _Matrix, basis: _Array | None, tube: _Array | None, resources: _Resources
    ) -> _Array: ...
    def save(self, path: str | PathLike[str]) -> None: ...

def fit(name: str, params: str, x: _Matrix, data: dict[str, Any], resources: _Resources) -> _Record: ...
def load(path: str | PathLike[str]) -> _Record: ...
def kernel_matrix(params: str, x: _Matrix, z: _Matrix, single: bool, resources: _Resources) -> _Array: ...
def hull_distance(params: str, a: _Matrix, b: _Matrix | None, split: int, resources: _Resources) -> str: ...
def thread_count(n_jobs: int | None) -> int: ...
