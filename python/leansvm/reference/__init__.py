"""Both sources' algorithms in plain NumPy, as printed: for tests and for reading, not for speed."""

from .linear_programme import Regression, nu_lpr
from .nearest_points import Iterate, kallman, kallman_iterates

__all__ = ["Iterate", "Regression", "kallman", "kallman_iterates", "nu_lpr"]
