"""Errors and warnings in scikit-learn's words, for the programs that catch or filter `sklearn.svm`'s.

The core makes the checks. Its own message, which says more, follows scikit-learn's.
"""

from __future__ import annotations

from typing import Any

from sklearn.utils import assert_all_finite

from .._bridge import Array

#: scikit-learn's opening words, by a part of the core's message.
_OPENINGS = {
    "y needs at least two classes": (
        "Invalid input - all samples with positive weights belong to the same class."
    ),
    "is infeasible for classes": "specified nu is infeasible:",
}


def _parameter_error() -> type[ValueError]:
    """The class that scikit-learn raises for a bad parameter, which has no public name."""
    from sklearn.dummy import DummyRegressor

    try:
        DummyRegressor(strategy=None).fit([[0.0]], [0.0])
    except ValueError as error:
        return type(error)
    return ValueError


def reword(error: ValueError, estimator: Any, X: Any, weights: Array | None) -> None:
    """Raises scikit-learn's form of the core's error, if it has one."""
    name, message = type(estimator).__name__, str(error)
    if message.startswith("nu must be in"):
        raise _parameter_error()(
            f"The 'nu' parameter of {name} must be a float in the range (0.0, 1.0]. "
            f"Got {estimator.nu} instead."
        ) from None
    if message == "X contains NaN":
        assert_all_finite(X, estimator_name=name, input_name="X")
    if message.startswith("sample_weight") and weights is not None and (weights <= 0).all():
        raise ValueError(f"Invalid input - all samples have zero or negative weights. {message}") from None
    for part, opening in _OPENINGS.items():
        if part in message:
            raise ValueError(f"{opening} {message}") from None


def terminated_early(max_iter: int) -> str:
    """The opening of the warning that a solve used all of `max_iter`."""
    return (
        f"Solver terminated early (max_iter={max_iter}).  "
        "Consider pre-processing your data with StandardScaler or MinMaxScaler. "
    )
