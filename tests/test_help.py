"""`help()` on an estimator describes every parameter."""

import inspect
import re

import leansvm
import pytest
from sklearn.base import BaseEstimator

PUBLIC = [getattr(leansvm, name) for name in leansvm.__all__]
ESTIMATORS = [
    kind
    for kind in PUBLIC
    if inspect.isclass(kind) and issubclass(kind, BaseEstimator) and kind.__module__ == "leansvm"
]


def test_no_estimator_is_missed():
    assert {"SVC", "NuLPRCV", "LeanClassifier", "IntervalRegressor", "Encoder"} < {
        kind.__name__ for kind in ESTIMATORS
    }


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_parameter_is_described_once_and_in_order(kind):
    section = inspect.getdoc(kind).partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    described = re.findall(r"^(\w+) : .+\n    \S", section, re.MULTILINE)
    assert described == list(inspect.signature(kind).parameters)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_no_attribute_is_described_twice(kind):
    section = inspect.getdoc(kind).partition("Attributes\n----------\n")[2]
    names = [name for line in re.findall(r"^\w[^:\n]*", section, re.MULTILINE) for name in line.split(", ")]
    assert names and len(names) == len(set(names))
