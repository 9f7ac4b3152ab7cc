"""The command's time and memory on a long and a wide CSV file: `python -m benches.cli`. Linux only."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pyarrow as pa
import pyarrow.csv

from .measure import machine, table

_RUNS = 2
_COMMAND = [sys.executable, "-m", "leansvm"]
_FIT = [*_COMMAND, "fit", "--target", "y", "--quiet", "--output"]


def _write_files() -> None:
    """A million rows of 16 numbers, 3 categories and a date; 5,000 of them; and 100 × 10,000 numbers."""
    rng, rows = np.random.default_rng(0), 1_000_000
    x, codes = rng.normal(size=(16, rows)).round(3), rng.integers(0, 20, (3, rows))
    days, words = rng.integers(18_000, 19_000, rows), pa.array([f"kind{k}" for k in range(20)])
    y = np.sin(x[0] * x[1]) + x[2:].sum(axis=0) / 4 + (codes % 2).sum(axis=0) + (days % 7 < 2)
    columns = {f"x{j}": values for j, values in enumerate(x)} | {"day": days.astype("datetime64[D]")}
    long = pa.table(columns | {f"c{j}": words.take(c) for j, c in enumerate(codes)} | {"y": y.round(3)})
    pa.csv.write_csv(long, "long.csv")
    pa.csv.write_csv(long[:5000], "train.csv")
    x = rng.normal(size=(10_000, 100)).round(3)
    pa.csv.write_csv(pa.table({f"x{j}": v for j, v in enumerate(x)} | {"y": x[:3].sum(axis=0)}), "wide.csv")


def _measure(command: list[str]) -> list[str]:
    """The least wall time of a whole process, and its peak memory."""
    seconds, megabytes = [], []
    for _ in range(_RUNS):
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{command} failed")
        seconds.append(time.perf_counter() - start)
        megabytes.append(usage.ru_maxrss / 1024)
    return [f"{min(seconds):.2f}", f"{max(megabytes):.0f}"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        # A child's peak memory starts from its parent's, so the files are made in another process.
        if not (child := os.fork()):
            _write_files()
            os._exit(0)
        os.waitpid(child, 0)
        subprocess.run([*_FIT, "model", "train.csv"], check=True)
        jobs = {
            "Arrow's reader alone": [sys.executable, "-c", "import pyarrow.csv as c; c.read_csv('long.csv')"],
            "pandas's reader alone": [sys.executable, "-c", "import pandas; pandas.read_csv('long.csv')"],
            "`predict`, a million rows": [*_COMMAND, "predict", "model", "long.csv"],
            "`fit`, 100 × 10,000": [*_FIT, "wide", "wide.csv"],
        }
        rows = [[name, *_measure(command)] for name, command in jobs.items()]
    print(table(["Job", "Seconds", "Peak MB"], rows), machine(), sep="\n\n")


if __name__ == "__main__":
    main()
