"""Runs the installed scikit-learn's own tests with leansvm's five SVMs in place of its own.

    python tests/sklearn_suite.py [pytest's options, such as --lf, -k or --tb=short]

A test is selected if its body, its parameters or a helper that it calls names one of the five.
docs/migrating.md explains each kind of failure.
"""

import ast
import inspect
import re
import sys
import tempfile
import textwrap
from functools import cache
from pathlib import Path

import leansvm
import pytest
import sklearn.svm

NAMES = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")
NAMED = re.compile(rf"\b({'|'.join(NAMES)})\b")
ROOT = Path(sklearn.__file__).parent


@cache
def names_an_svm(function):
    """Whether the function's body does, or that of a function of its module that it calls."""
    [definition] = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    nodes = [node for statement in definition.body for node in ast.walk(statement)]
    words = {getattr(node, "id", None) or getattr(node, "attr", None) for node in nodes}
    helpers = [function.__globals__.get(word) for word in words - {function.__name__}]
    return not words.isdisjoint(NAMES) or any(
        inspect.isfunction(helper) and helper.__module__ == function.__module__ and names_an_svm(helper)
        for helper in helpers
    )


def uses_an_svm(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return names_an_svm(inspect.unwrap(item.function)) or NAMED.search(repr(parameters))


class Selection:
    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items):
        items[:] = filter(uses_an_svm, items)


def main(options):
    for name in NAMES:
        setattr(sklearn.svm, name, getattr(leansvm, name))
    files = [str(path) for path in sorted(ROOT.rglob("test_*.py")) if NAMED.search(path.read_text("utf-8"))]
    cache_dir = Path(tempfile.gettempdir(), "leansvm-sklearn-suite")
    settings = ["-q", "--tb=no", "-rfE", "--disable-warnings", "--import-mode=importlib", "--assert=plain"]
    settings += ["-c", "/dev/null", f"--rootdir={ROOT.parent}", "-o", f"cache_dir={cache_dir}"]
    return pytest.main([*settings, *options, *files], plugins=[Selection()])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
