"""Limits on threads that are set from outside."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import contextlib, os, leansvm, numpy as np, threadpoolctl
X = np.random.default_rng(0).normal(size=(1500, 5))
def threads_started(n_jobs=None):
    before = len(os.listdir("/proc/self/task"))
    leansvm.kernel_matrix(X, n_jobs=n_jobs)
    return len(os.listdir("/proc/self/task")) - before
with {}:
    print(threads_started(), threads_started(-1), threads_started(3))
print(threads_started(), [pool["user_api"] for pool in threadpoolctl.threadpool_info()].count("leansvm"))
"""


@pytest.mark.skipif(sys.platform != "linux" or (os.cpu_count() or 1) < 2, reason="counts threads in /proc")
@pytest.mark.parametrize(
    ("context", "variable", "expected"),
    [
        ("threadpoolctl.threadpool_limits(1)", "2", "0 0 2 1 1"),
        ("contextlib.nullcontext()", "1,1", "0 0 2 0 1"),
    ],
)
def test_outside_limits_hold_unless_n_jobs_names_a_number(context, variable, expected):
    printed = subprocess.check_output(
        [sys.executable, "-c", SCRIPT.format(context)],
        env=os.environ | {"OMP_NUM_THREADS": variable},
        text=True,
    )
    assert printed.split() == expected.split()
