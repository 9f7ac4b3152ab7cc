"""Between Python and the core."""

from .names import public
from .values import (
    FLOATS,
    Array,
    KernelFunction,
    call_kernel,
    cancelled_by,
    dense,
    dumps,
    indexable,
    is_ready,
    lazy_matrix,
    length,
    matrix,
    numeric,
    plain,
    resources,
    take,
)

__all__ = [
    "Array",
    "FLOATS",
    "KernelFunction",
    "call_kernel",
    "cancelled_by",
    "dense",
    "dumps",
    "indexable",
    "is_ready",
    "lazy_matrix",
    "length",
    "matrix",
    "numeric",
    "plain",
    "public",
    "resources",
    "take",
]
