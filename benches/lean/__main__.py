"""Measures the lean models beside their peers, and rewrites their page of the manual."""

import argparse
import json
import time
import warnings
from pathlib import Path

from . import pages
from .jobs import JOBS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="a folder of .npz files, and perhaps tables/*.csv.gz")
parser.add_argument("--only", nargs="*", choices=JOBS, default=JOBS, help="keep the last results of the rest")
options, store = parser.parse_args(), Path("target/lean.json")
warnings.filterwarnings("ignore", module="sklearn|lightgbm")
store.parent.mkdir(exist_ok=True)
for job in options.only:
    found = {}
    for name, models in JOBS[job](options.data):
        found[name] = models
        print(time.strftime("%X"), name, json.dumps(models), flush=True)
    store.write_text(json.dumps((json.loads(store.read_text()) if store.exists() else {}) | {job: found}))
if (results := json.loads(store.read_text())).keys() == JOBS.keys():
    pages.write(results)
