"""A lean fit on many rows of Friedman #1, in memory or on a local Dask cluster.

python -m benches.scale memory 1e6 --lightgbm
python -m benches.scale memory 1e7
python -m benches.scale cluster 1e8
"""

from __future__ import annotations

import argparse
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from leansvm import LeanRegressor

FEATURES, TEST_ROWS, PARTITION_ROWS = 10, 100_000, 500_000


def signal(X: Any) -> Any:
    return 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]


def friedman(rows: int, seed: int) -> tuple[Any, Any]:
    """Made in blocks, so that the peak memory before a fit is the data's own."""
    random = np.random.default_rng(seed)
    X, y = random.random((rows, FEATURES)), random.standard_normal(rows)
    for first in range(0, rows, TEST_ROWS):
        y[first : first + TEST_ROWS] += signal(X[first : first + TEST_ROWS])
    return X, y


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def timed(name: str, model: Any, X: Any, y: Any) -> None:
    """The noise alone gives an RMSE of 1, so the error from the true function is shown too."""
    started, used = time.perf_counter(), time.process_time()
    model.fit(X, y)
    seconds, used = time.perf_counter() - started, time.process_time() - used
    X_test, y_test = friedman(TEST_ROWS, seed=1)
    errors = [np.sqrt(np.mean((model.predict(X_test) - truth) ** 2)) for truth in (y_test, signal(X_test))]
    print(f"{name}: {seconds:.2f} s, and {used:.1f} s of this process's CPU time")
    print(f"  RMSE {errors[0]:.4f}, and {errors[1]:.4f} from the function")
    if isinstance(model, LeanRegressor):
        print(
            f"  {model.n_terms_} terms, {model.status_}, gap {model.duality_gap_:.1e}, {model.n_iter_} steps"
        )


def in_memory(rows: int, options: argparse.Namespace) -> None:
    X, y = friedman(rows, seed=0)
    before = peak_megabytes()
    timed("LeanRegressor", LeanRegressor(options.max_terms), X, y)
    print(f"  {peak_megabytes() - before:.0f} MB beyond the data's {(X.nbytes + y.nbytes) / 1e6:.0f} MB")
    if options.lightgbm:
        from lightgbm import LGBMRegressor

        timed("LightGBM, 500 trees", LGBMRegressor(n_estimators=500, verbose=-1), X, y)


def logged(run_pass: Callable[..., bytes], client: Any, log: list[list[float]]) -> Callable[..., bytes]:
    """Records each pass's seconds, its tasks' seconds, and its bytes out, from the tasks and back."""
    from distributed import get_task_stream

    def run(rows: Any, answerer: Any, *request: Any) -> bytes:
        started = time.perf_counter()
        with get_task_stream(client) as stream:
            answer = run_pass(rows, answerer, *request)
        tasks = [task for task in stream.data if "leansvm-pass" in str(task["key"])]
        spans = [span for task in tasks for span in task["startstops"] if span["action"] == "compute"]
        busy, made = (
            sum(span["stop"] - span["start"] for span in spans),
            sum(task["nbytes"] for task in tasks),
        )
        log.append([time.perf_counter() - started, busy, sum(map(len, request[1:])), made, len(answer)])
        line = "  pass {}: {:.1f} s, {:.1f} s in the core; bytes: {:,} out, {:,} of answers, {:,} back"
        print(line.format(len(log), *log[-1]), flush=True)
        return answer

    return run


def on_cluster(rows: int, options: argparse.Namespace) -> None:
    """The rows are made again for every pass, as they would be read again from storage."""
    import dask.array as da
    from distributed import Client, LocalCluster
    from leansvm._distributed import fit

    random = da.random.default_rng(0)
    X = random.random((rows, FEATURES), chunks=(PARTITION_ROWS, -1))
    y = X.map_blocks(signal, drop_axis=1, dtype=float) + random.standard_normal(rows, chunks=PARTITION_ROWS)
    settings = {
        "threads_per_worker": 1,
        "memory_limit": "1GB",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        log: list[list[float]] = []
        fit._run_pass = logged(fit._run_pass, client, log)
        before = set(client.nthreads())
        timed("LeanRegressor", LeanRegressor(options.max_terms), X, y)
        workers = ", ".join(f"{peak:.0f}" for peak in client.run(peak_megabytes).values())
        moved = sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())
        lost = len(before - set(client.nthreads()))
        print(f"  {len(log) + 2} passes, with the census and the sample; {lost} workers lost")
        print(f"  {sum(client.run(time.process_time).values()):.0f} s of the workers' CPU time")
        print(f"  peak MB: driver and scheduler {peak_megabytes():.0f}, workers {workers}")
        print(f"  {moved / 1e6:.0f} MB left the workers, of {(X.nbytes + y.nbytes) / 1e6:.0f} MB of data")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("where", choices=("memory", "cluster"))
    parser.add_argument("rows", type=float)
    parser.add_argument(
        "--max-terms", type=lambda text: text if text == "auto" else int(text), default="auto"
    )
    parser.add_argument("--lightgbm", action="store_true", help="in memory, also fit 500 trees")
    options = parser.parse_args()
    (in_memory if options.where == "memory" else on_cluster)(int(options.rows), options)


if __name__ == "__main__":
    main()
