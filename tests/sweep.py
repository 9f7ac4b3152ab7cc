"""Seeded random problems, each checked against HiGHS or the optimality conditions in float64.

python tests/sweep.py [COUNT [FIRST_SEED]]

It ends with the table of docs/limits.md.
"""

import sys
import time
import traceback
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy.sparse import issparse
from sweep_checks import check_linear_programme, check_quadratic_programme
from sweep_problems import make_problem
from threadpoolctl import threadpool_limits

#: No problem of these sizes should take nearly this long.
HANG_SECONDS = 60
#: Hulls that meet are an answer: the optimum is the zero function, and the fit says so.
SOLVED = ("optimal", "hulls_meet")
#: HiGHS may fail on this share of the programmes that it is given.
HIGHS_FAILURES = 0.01


def run(seed):
    """The outcome (a status, or what went wrong), and notes on the problem and its checks."""
    problem = make_problem(seed)
    model, linear = problem.model, hasattr(problem.model, "max_terms")
    notes = {
        "linear programmes": linear,
        'with `C="auto"`': linear and model.C == "auto",
        "of over 2,500 rows": linear and len(problem.y) > 2500,
        "sparse input": issparse(problem.given),
    }
    notes, start = [note for note, holds in notes.items() if holds], time.process_time()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model.fit(problem.given, problem.y, sample_weight=problem.weights)
            assert time.process_time() - start < HANG_SECONDS, "too slow"
            check = check_linear_programme if linear else check_quadratic_programme
            notes += check(model, problem.X, problem.y, problem.weights)
        assert np.isfinite(getattr(model, "decision_function", model.predict)(problem.given)).all()
    except BaseException as error:  # A panic is not an Exception.
        if isinstance(error, KeyboardInterrupt):
            raise
        return f"FAILED {traceback.extract_tb(error.__traceback__)[-1].line[:70]} {error!r}", notes
    return model.status_, notes


def main(count=10_000, first=0):
    seeds, outcomes, counts = range(first, first + count), Counter(), Counter()
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        for seed, (outcome, notes) in zip(seeds, pool.map(run, seeds, chunksize=20), strict=True):
            outcomes[outcome.split()[0]] += 1
            counts.update(notes)
            if outcome not in SOLVED:
                print(f"seed {seed}: {make_problem(seed)}: {outcome}", flush=True)
    solved = sum(outcomes[status] for status in SOLVED) / count
    rows = {"problems": count, **{f"`{status}`": n for status, n in outcomes.most_common()}, **counts}
    print("| Count | Of |\n| --- | --- |", *(f"| {n:,} | {what} |" for what, n in rows.items()), sep="\n")
    print(f"\n{solved:.2%} solved")
    unchecked = counts["HiGHS failed"] > HIGHS_FAILURES * counts["HiGHS agreed"]
    return int(outcomes["FAILED"] > 0 or solved < 0.999 or unchecked)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
