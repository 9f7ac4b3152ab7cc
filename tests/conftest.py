import signal

import leansvm
import numpy as np
import pytest
from leansvm.cli import main

LINEAR = ["NuLPR", "LPR", "QuantileLPR"]
REGRESSORS = [*LINEAR, "SVR", "NuSVR"]
CLASSIFIERS = ["SVC", "NuSVC", "NearestPointSVC"]
MACHINES = [*REGRESSORS, *CLASSIFIERS, "OneClassSVM"]


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c_is_heard():
    """A shell starts its background jobs with Ctrl-C ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def make(name, **params):
    """The estimator, with those of the parameters that it has."""
    model = getattr(leansvm, name)()
    return model.set_params(**{key: value for key, value in params.items() if key in model.get_params()})


def wave(n=80, d=2, noise=0.2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, np.sin(2 * X[:, 0]) + 0.3 * X.sum(axis=1) / np.sqrt(d) + noise * rng.normal(size=n)


def data_for(name, n=80, d=3, classes=2, seed=0):
    """Targets for a regressor, or classes of equal size for a classifier."""
    X, y = wave(n, d, seed=seed)
    return X, np.argsort(np.argsort(y)) * classes // n if name in CLASSIFIERS else y


def output(model, X):
    """The model's real-valued output."""
    return getattr(model, "decision_function", model.predict)(X)


@pytest.fixture(params=MACHINES)
def name(request):
    return request.param


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs the command in a scratch folder, and returns what it wrote."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        assert main(arguments) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run
