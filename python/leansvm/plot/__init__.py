"""Pictures of fitted models, which need the `plot` extra. Each function returns its axes."""

from ._fit import convergence, importances
from ._maps import decision_boundary, tube
from ._predictions import predictions

__all__ = ["convergence", "decision_boundary", "importances", "predictions", "tube"]
