"""Pickles: those of release 0.1.0 open whole, and new ones name only public classes."""

import pickle
import pickletools
from pathlib import Path

import leansvm
import numpy as np
import pandas as pd
import pytest
from deployed import models, results
from numpy.testing import assert_allclose, assert_equal

RELEASED = pickle.loads((Path(__file__).parent / "fixtures" / "pickles" / "0.1.0.pickle").read_bytes())
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def private_names(pickled):
    texts = (argument for _, argument, _ in pickletools.genops(pickled) if isinstance(argument, str))
    return [text for text in texts if text.startswith("leansvm.")]


@pytest.mark.parametrize("kind", RELEASED["models"])
def test_a_released_pickle_opens_whole(kind):
    pickled, rows, expected, attributes = RELEASED["models"][kind]
    X = pd.DataFrame(**rows) if "columns" in rows else np.array(rows["data"])
    opened = pickle.loads(pickled)
    assert not private_names(pickle.dumps(opened))
    for model in (opened, pickle.loads(pickle.dumps(opened))):
        found = results(model, X)
        for key, values in expected.items():
            if values.dtype.kind == "f":
                assert_allclose(found[key], values, atol=1e-9)
            else:
                assert_equal(found[key], values)
        for name, value in attributes.items():
            if name == "history_":
                assert [line["gap"] for line in model.history_] == [line["gap"] for line in value]
            else:
                assert_equal(getattr(model, name), value, err_msg=name)


def test_other_released_objects_open():
    assert pickle.loads(RELEASED["hulls"]).distance == pytest.approx(3)
    assert pickle.loads(RELEASED["unfitted"]).get_params() == leansvm.SVC(C=3.0).get_params()


def test_every_public_class_is_pickled_under_its_public_name():
    classes = [value for name in leansvm.__all__ if isinstance(value := getattr(leansvm, name), type)]
    assert not [kind for kind in classes if private_names(pickle.dumps(kind))]


@pytest.mark.parametrize("kind", ["search", "intervals", "text_labels"])
def test_a_fitted_or_loaded_model_names_nothing_private(kind, tmp_path):
    model, X, y = models()[kind]
    leansvm.save(model.fit(X, y), tmp_path / "model")
    assert not private_names(pickle.dumps([model, leansvm.load(tmp_path / "model")]))


def test_a_learned_encoder_names_nothing_private():
    X = models()["intervals"][1]
    encoder = leansvm.Encoder().fit(X)
    assert not private_names(pickled := pickle.dumps(encoder))
    assert_equal(pickle.loads(pickled).transform(X), encoder.transform(X))


def test_a_pickle_holds_the_support_vectors_once():
    X = np.random.default_rng(0).normal(size=(300, 50))
    model = leansvm.SVR().fit(X, X[:, 0])
    assert len(pickle.dumps(model)) < 1.2 * model.support_vectors_.nbytes
