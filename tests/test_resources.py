"""Threads, processes, memory and Ctrl-C."""

import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import leansvm
import numpy as np
import pytest
from conftest import CLASSIFIERS, data_for, make, output, wave
from numpy.testing import assert_allclose, assert_array_equal

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals and address-space limits")
PRELUDE = """
import os, sys, numpy as np, leansvm
rng = np.random.default_rng(0)
def data(n, d):
    X = rng.normal(size=(n, d))
    return X, np.sin(2 * X[:, 0]) + 0.3 * rng.normal(size=n)
"""


def python(script):
    return subprocess.Popen(
        [sys.executable, "-uc", PRELUDE + textwrap.dedent(script)], stdout=subprocess.PIPE, text=True
    )


def printed(script):
    with python(script) as process:
        try:
            text = process.communicate(timeout=120)[0]
        finally:
            process.kill()
    assert process.returncode == 0
    return text.split()


@pytest.mark.parametrize("d", [5, 130])
def test_the_model_is_the_same_at_any_thread_count(name, d):
    X, y = data_for(name, n=3300, d=d, classes=3 if d == 5 else 2)
    first, *others = (make(name, C=1, n_jobs=threads).fit(X, y) for threads in (1, 2, 5))
    for model in others:
        assert_array_equal(model.support_, first.support_)
        assert_array_equal(model.dual_coef_, first.dual_coef_)
        assert_array_equal(output(model, X), output(first, X))


def test_a_prediction_does_not_depend_on_its_batch(name):
    X, y = data_for(name, n=300, d=20, classes=3)
    model = make(name).fit(X, y)
    batch = output(model, np.r_[X, 1e8 * X])
    assert_allclose([output(model, row[None])[0] for row in X[:20]], batch[:20], rtol=0, atol=1e-12)


def test_eight_threads_share_one_model_and_fit_side_by_side():
    X, y = wave(2500, 3)
    expected, shared = leansvm.NuLPR().fit(X, y).predict(X), leansvm.NuLPR().fit(X, y)
    with ThreadPoolExecutor(8) as pool:
        jobs = [pool.submit(shared.predict, X) for _ in range(16)]
        jobs += [pool.submit(lambda: leansvm.NuLPR().fit(X, y).predict(X)) for _ in range(8)]
    for job in jobs:
        assert_array_equal(job.result(), expected)


@on_linux
def test_a_forked_child_fits_in_parallel():
    script = """
        X, y = data(3000, 4)
        def fit():
            print(leansvm.NuLPR(n_jobs=2).fit(X, y).objective_, leansvm.SVR(n_jobs=2).fit(X, y).objective_)
        fit()
        if os.fork() == 0:
            fit()
            os._exit(0)
        os.wait()
    """
    objectives = printed(script)
    assert len(objectives) == 4 and objectives[:2] == objectives[2:]


LONG_CALLS = [
    "model = leansvm.NuLPR(C=1000); call = lambda: model.fit(X, y)",
    "model = leansvm.NuLPR(solver='interior-point'); call = lambda: model.fit(X[:5000], y[:5000])",
    "model = leansvm.NuLPR(basis='linear'); X, y = data(20_000, 900); call = lambda: model.fit(X, y)",
    "model = leansvm.NuSVR(C=1000); call = lambda: model.fit(X, y)",
    "model = leansvm.SVC(C=1000); call = lambda: model.fit(X, np.arange(len(y)) % 8)",
    "model = leansvm.NuLPRCV(Cs=[1000]); call = lambda: model.fit(X, y)",
    "model = leansvm.SVR(); fitted = leansvm.SVR(C=1e-3).fit(X[:30000], y[:30000]); "
    "Z = np.tile(X, (30, 1)); call = lambda: fitted.predict(Z)",
]


@on_linux
@pytest.mark.parametrize("call", LONG_CALLS, ids=range(len(LONG_CALLS)))
def test_ctrl_c_stops_a_long_call_and_leaves_no_half_fit(call):
    # The timer's thread runs only if the call releases the interpreter lock.
    script = f"""
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X, y = data(100_000, 10)
        {call}
        threading.Timer(0.5, os.kill, (os.getpid(), {signal.SIGINT:d})).start()
        try:
            call()
        except KeyboardInterrupt:
            print("interrupted", *(name for name in vars(model) if name.endswith("_")))
    """
    assert printed(script) == ["interrupted"]


def test_many_rows_fit_in_a_small_memory_limit():
    X, y = wave(200_000, 2)
    X = X.astype(np.float32)
    assert leansvm.SVC(memory_limit=100).fit(X + 3 * np.sign(y)[:, None], y > 0).status_ == "optimal"
    assert leansvm.NuLPR(nu=0.02, C=0.1, memory_limit=100).fit(X, y).status_ == "optimal"


def test_work_past_the_memory_limit_is_refused_before_it_starts():
    X, y = wave(200_000, 2)
    with pytest.raises(MemoryError, match="interior-point method.*memory_limit"):
        leansvm.NuLPR(solver="interior-point").fit(X, y)
    with pytest.raises(MemoryError, match="kernel matrix"):
        leansvm.kernel_matrix(X)
    for name in CLASSIFIERS:
        with pytest.raises(MemoryError, match="pair of classes"):
            make(name).fit(X[:94_000], np.arange(94_000) // 2)


@on_linux
@pytest.mark.parametrize("spare", [20, 150, 500])
def test_an_address_space_limit_gives_a_result_or_a_memory_error(spare):
    script = f"""
        import resource
        (X, y), wide = data(6000, 8), data(6000, 400)[0]
        calls = [
            lambda: leansvm.NuLPR(solver="interior-point").fit(X, y),
            lambda: leansvm.kernel_matrix(np.tile(X, (3, 1))),
            lambda: leansvm.NuLPR(C=1).fit(X, y),
            lambda: leansvm.NuLPR(C=1).fit(X[:200], y[:200]),
            lambda: leansvm.SVC().fit(wide, y > 0).predict(wide),
        ]
        leansvm.SVC, leansvm.NuLPR, leansvm.kernel_matrix
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + ({spare} << 20),) * 2)
        for call in calls:
            try:
                call()
                print("done")
            except MemoryError:
                print("refused")
    """
    outcomes = printed(script)
    assert outcomes[:2] == ["refused"] * 2 and len(outcomes) == 5
    assert spare < 500 or outcomes[2:] == ["done"] * 3
