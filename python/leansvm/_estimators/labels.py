"""A classifier's labels and class weights, in the forms that the core takes."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._bridge import Array, plain

ClassWeight = Mapping[Any, float] | str | None


def read_labels(y: Any) -> tuple[Array, dict[str, Any]]:
    """The classes, and the core's data: those as JSON, and each row's place among them."""
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iubU"):
        y = column_or_1d(y, warn=True)
        try:
            assert_all_finite(y, input_name="y")
        except (TypeError, ValueError) as error:  # For objects, its message does not name y.
            raise ValueError("Input y contains NaN, infinity or another missing label") from error
        if y.dtype.kind in "fc" or (y.dtype == object and all(isinstance(label, float) for label in y)):
            check_classification_targets(np.array(y.tolist()))
    try:
        classes, places = np.unique(y, return_inverse=True)
    except TypeError as error:
        raise ValueError("y has missing labels, or labels of types that cannot be compared") from error
    return classes, {"y": places.astype(np.float64), "classes": json.dumps(list(map(plain, classes)))}


def read_class_weight(class_weight: ClassWeight, classes: Array) -> Any:
    if not isinstance(class_weight, Mapping):
        return class_weight
    # Python's equality decides which class a key names: 1, 1.0 and True are one label.
    labels = {label: plain(label) for label in classes}
    return [(labels.get(key, key), value) for key, value in class_weight.items()]
