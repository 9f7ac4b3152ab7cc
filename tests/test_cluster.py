"""Fits on a real cluster of two worker processes."""

import _thread
import logging
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import numpy as np
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster
from leansvm import LeanRegressor, _core, load
from leansvm._distributed import fit
from leansvm.cli import main
from test_cli_folders import write_folder

ROWS, PARTITION = 24_000, 3000


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with LocalCluster(None, 2, 1, memory_limit="1GB", **settings) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True, scope="module")
def small_samples():
    """Fits learn from 5,000 rows, as they do when rows are very wide."""
    ranks = _core.sample_ranks
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_core, "sample_ranks", lambda classes, _, seed: ranks(classes, 10**6, seed))
        yield


def lazy_rows(seed=0):
    random = da.random.default_rng(seed)
    X = random.random((ROWS, 3), chunks=(PARTITION, 3))
    return X, da.sin(3 * X[:, 0] * X[:, 1]) + X[:, 2] + 0.2 * random.standard_normal(ROWS, chunks=PARTITION)


def at_pass(monkeypatch, number, action):
    """Calls `action` before the finish's pass of this number. Returns the list of passes."""
    run_pass, passes = fit._run_pass, []

    def run(*arguments):
        passes.append(arguments)
        if len(passes) == number:
            action()
        return run_pass(*arguments)

    monkeypatch.setattr(fit, "_run_pass", run)
    return passes


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def tasks(client):
    return client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))


@pytest.fixture(scope="module")
def in_one_process(small_samples):
    with dask.config.set(scheduler="sync"):
        return LeanRegressor(4).fit(*(values.rechunk(-1) for values in lazy_rows()))


def test_two_fits_at_once_find_what_one_process_finds(client, in_one_process):
    X, y = lazy_rows()
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda target: LeanRegressor(4).fit(X, target), [y, -y])
    assert first.status_ == second.status_ == "optimal"
    assert first.objective_ == pytest.approx(in_one_process.objective_, rel=1e-6)
    assert abs(first.predict(X) + second.predict(X)).mean().compute() < 0.05


def test_a_killed_worker_costs_only_time(client, in_one_process, monkeypatch, tmp_path):
    def die_once(block, armed=tmp_path / "armed"):
        try:
            armed.unlink()
        except FileNotFoundError:
            return block
        os._exit(1)

    passes, before = at_pass(monkeypatch, 3, (tmp_path / "armed").touch), set(client.nthreads())
    X, y = lazy_rows()
    model = LeanRegressor(4).fit(X.map_blocks(die_once, meta=X._meta), y)
    assert before - set(client.nthreads())
    assert len(passes) <= 28
    assert model.duality_gap_ <= 1e-6
    assert model.objective_ == pytest.approx(in_one_process.objective_, rel=1e-6)


def test_ctrl_c_cancels_the_tasks(client, monkeypatch, tmp_path):
    def held_up(block):
        if (tmp_path / "hold").exists():
            (tmp_path / f"started {time.monotonic_ns()}").touch()
            wait_until(lambda: not (tmp_path / "hold").exists())
        return block

    def interrupt():
        wait_until(lambda: any(tmp_path.glob("started*")))
        _thread.interrupt_main()

    at_pass(monkeypatch, 2, lambda: ((tmp_path / "hold").touch(), threading.Thread(target=interrupt).start()))
    (X, y), model = lazy_rows(), LeanRegressor(4)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X.map_blocks(held_up, meta=X._meta), y)
        wait_until(lambda: tasks(client) == 0)
    finally:
        (tmp_path / "hold").unlink()
    assert len([*tmp_path.glob("started*")]) <= 2
    assert not hasattr(model, "n_terms_")


def test_the_command_fits_a_folder_on_a_scheduler(client, tmp_path, capsys):
    write_folder(tmp_path / "data", 4000)
    common = ["fit", str(tmp_path / "data"), "--output", str(tmp_path / "model"), "--max-terms", "4"]
    common += ["--scheduler", client.scheduler.address]
    rows = pa.table({"x": [0.5, 0.5], "colour": ["red", "blue"], "shop": ["west", "north"]})
    assert main([*common, "--target", "y", "--ignore", "label"]) == 0
    assert "left out 15 of 12000 rows" in capsys.readouterr().err
    model = load(tmp_path / "model")
    np.testing.assert_allclose(model.predict(rows), np.sin(1.5) + np.array([3, 0]), atol=0.04)
    np.testing.assert_allclose(np.diff(model.predict_interval(rows)), 0.33, atol=0.03)
    assert main([*common, "--target", "label", "--ignore", "y"]) == 0
    model = load(tmp_path / "model")
    assert len(model.classes_) == 2
    assert np.char.lower(model.predict(rows).astype(str)).tolist() == ["large", "small"]
