"""`IntervalRegressor`'s split of partitioned rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

from .._bridge import Array
from .fit import fit
from .rows import Rows
from .sample import census, draw_uniformly

#: A frozen estimator calibrates on no more rows than these, which pin the coverage to ±0.1%.
_MOST_CALIBRATION_ROWS = 100_000


def split_and_fit(
    estimator: Any, frozen: bool, X: Any, y: Any, size: Callable[[int], int], random: np.random.RandomState
) -> tuple[tuple[Any, Array], tuple[Any, Array] | None]:
    """The `size(rows)` rows that calibrate and, after a fit to all the others, a sample of those."""
    rows = Rows.of(X, y)
    counted = census(rows, classify=False)
    wanted = min(size(counted.rows), _MOST_CALIBRATION_ROWS) if frozen else size(counted.rows)
    held = draw_uniformly(rows, counted, wanted, np.random.default_rng(random.randint(2**31)))
    calibration = held.X, column_or_1d(held.y)
    if frozen:
        return calibration, None
    sample = fit(estimator, rows.without(held.places))
    return calibration, (sample.X, np.ravel(sample.y))
