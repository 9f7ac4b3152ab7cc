"""The command's models, report and output."""

import re
import subprocess
import sys
from pathlib import Path

import leansvm
import numpy as np
import pandas as pd
import pytest
from commands import fit_and_predict, houses, output
from conftest import data_for
from leansvm.cli import fit
from numpy.testing import assert_allclose, assert_array_equal

FIT = ("fit", "data.csv", "--output", "model", "--target")


def report(printed):
    return dict(re.findall(r"^(.+?): +(.*)$", printed.out, re.MULTILINE))


def figure(line, name):
    return float(re.search(rf"{name} (-?[\d.]+)", line)[1])


def loans(n=600):
    """One row in ten is bad, and only the rate tells which."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"noise": rng.normal(size=n), "rate": rng.normal(size=n)}).round(3)
    return frame.assign(state=np.where(frame.rate + rng.normal(size=n) > 1.8, "bad", "good"))


@pytest.mark.parametrize(("options", "name"), [((), "LeanRegressor"), (("--kernel", "rbf"), "NuLPR")])
def test_regression_with_text_gaps_and_intervals(command, options, name):
    frame = houses()
    frame.loc[:9, "price"] = np.nan
    frame.to_csv("data.csv", index=False)
    printed = command(*FIT, "price", "--plot", "fit.png", *options)
    assert "left out 10 of 150 rows" in printed.err and "gaps in 1 column: 'area' (7)" in printed.err
    fits = "the only fit, on 112 rows" if options else "fit 2 of 2, to save, on all 140 rows"
    assert fits in printed.err and f"[{name}]" in printed.err
    lines = report(printed)
    assert printed.out == command("info", "model").out and lines["model"].startswith(name)
    assert figure(lines["held out"], "R2") > 0.7 > 0.1 > figure(lines["constant"], "R2")
    assert lines["key columns"].startswith("'area'") and float(lines["covered"].split("%")[0]) > 75
    assert lines["file"].startswith(f"{Path('model').stat().st_size:,} bytes")
    frame[["rate", "town", "area"]].to_csv("new.csv", index=False)
    found, model = output(command("predict", "model", "new.csv")), leansvm.load("model")
    assert list(found) == ["prediction", "lower", "upper"]
    assert_allclose(found.prediction, model.predict(frame))
    assert_allclose(found[["lower", "upper"]], model.predict_interval(frame))
    assert Path("fit.png").read_bytes().startswith(b"\x89PNG")


def test_a_rare_class_gets_probabilities_and_an_honest_report(command):
    loans().to_csv("data.csv", index=False)
    printed = command(*FIT, "state")
    lines = report(printed)
    assert "fit 1 of 2" in printed.err and "fit 2 of 2" in printed.err
    assert figure(lines["constant"], "accuracy") > 0.85 and figure(lines["constant"], "AUC") == 0.5
    assert figure(lines["held out"], "AUC") > 0.75 and figure(lines["linear"], "AUC") > 0.75
    assert lines["recall"].startswith("'bad'") and lines["key columns"].startswith("'rate'")
    found = output(command("predict", "model", "data.csv"))
    python = leansvm.LeanClassifier().fit(X := loans().drop(columns="state"), loans().state)
    assert list(found) == ["prediction", "probability_bad", "probability_good"]
    assert_array_equal(found.prediction, python.predict(X))
    assert_allclose(found.iloc[:, 1:], python.predict_proba(X))
    for weight in ("balanced", "bad=9"):
        weighted = report(command(*FIT, "state", "--class-weight", weight, "--model", "exact"))
        assert figure(weighted["recall"], "'bad'") > max(figure(lines["recall"], "'bad'"), 0.5)


@pytest.mark.parametrize(("coverage", "quantiles"), [("0", None), ("0.8", [0.1, 0.9])])
def test_the_saved_model_is_pythons(command, coverage, quantiles):
    frame = houses().assign(sold=pd.date_range("2020-01-01", periods=150).strftime("%Y-%m-%d"))
    frame.to_csv("data.csv", index=False)
    command(*FIT, "price", "--coverage", coverage, "--max-terms", "8")
    python = leansvm.LeanRegressor(max_terms=8, quantiles=quantiles).fit(
        X := frame.drop(columns="price"), frame.price
    )
    assert_allclose(output(command("predict", "model", "data.csv")).prediction, python.predict(X))


def test_the_second_fits_intervals_cover_new_rows(command):
    X, y = data_for("NuLPR", 4000)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    frame[:1000].to_csv("data.csv", index=False)
    command(*FIT, "y", "--max-terms", "8")
    lower, upper = leansvm.load("model").predict_interval(frame[1000:]).T
    assert 0.86 < np.mean((lower <= y[1000:]) & (y[1000:] <= upper)) < 0.96


@pytest.mark.parametrize("late", [[True], [False, True]])
def test_under_a_time_limit_the_scored_model_is_saved(command, monkeypatch, late):
    loans().to_csv("data.csv", index=False)
    monkeypatch.setattr(fit, "_ran_out_of_time", lambda _, answers=iter(late): next(answers))  # noqa: B008
    lines = report(command(*FIT, "state", "--C", "1", "--time-limit", "60"))
    assert lines["terms"].endswith("from 480 rows") and lines["scores of"] == "this model"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("state", "--nu", "0.2"), "--nu does not apply to LeanClassifier"),
        (("state", "--model", "lean", "--C", "2"), "--C does not apply to LeanClassifier"),
        (("state", "--coverage", "0.9"), "--coverage is for regression"),
        (("state", "--class-weight", "worse=2"), "The labels are 'bad', 'good'"),
        (("state", "--model", "svr"), "'good' in column 'state', data row 1, is not a number"),
        (("rate", "--class-weight", "balanced"), "--class-weight is for classification"),
        (("rate", "--coverage", "0.999"), "needs at least 1001 rows"),
        (("rate", "--output", "./data.csv"), "different files"),
    ],
)
def test_options_that_do_not_fit_are_refused(command, options, message):
    loans().to_csv("data.csv", index=False)
    assert message in command(*FIT, *options, status=1).err


@pytest.mark.parametrize(
    ("values", "task"),
    [
        ([0, 1, 2], "classification"),
        ([2, 4], "classification"),
        ([0, 2, 3], "classification"),
        ([1, 2, 3, 5, 6, 7], "classification"),
        ([3, 4, 5, 6], "regression"),
        ([0, 10, 25], "regression"),
        ([True, False], "classification"),
        ([0.5, 1.5, 2.5], "regression"),
    ],
)
def test_the_task_follows_the_target(command, values, task):
    pd.DataFrame({"x": range(24), "y": np.resize(values, 24)}).to_csv("data.csv", index=False)
    assert command(*FIT, "y", "--model", "exact").err.startswith(task)


def test_text_keeps_a_column_of_keys(command):
    houses().assign(key=[f"k{k}" for k in range(150)]).to_csv("data.csv", index=False)
    assert "'key'" in report(command(*FIT, "price", "--text", "key", "--C", "1"))["columns"]


def test_labels_stay_text_and_no_row_is_dropped(command):
    labels = np.repeat(["=cmd()", 'a,"b"', "-1"], 10)
    pd.DataFrame({"x": range(30), "kind": ["k", "m"] * 15, "label": labels}).to_csv("data.csv", index=False)
    assert_array_equal(
        fit_and_predict(command, target="label").prediction[[0, 15, 29]], ["'=cmd()", 'a,"b"', "-1"]
    )
    Path("new.csv").write_text("kind,x\nother,0\n,\nk,NA\n")
    printed = command("predict", "model", "new.csv", "--raw-labels")
    assert output(printed).prediction[0] == "=cmd()" and len(output(printed)) == 3
    assert "'other'" in printed.err


@pytest.mark.parametrize(("labels", "extra"), [(["01", "02"], []), (["EU", "NA"], ["--text", "y"])])
def test_labels_keep_their_spelling(command, labels, extra):
    pd.DataFrame({"x": range(20), "y": np.repeat(labels, 10)}).to_csv("data.csv", index=False)
    command(*FIT, "y", "--model", "exact", *extra)
    lines = command("predict", "model", "data.csv").out.split()
    assert [line.split(",")[0] for line in lines[1::19]] == labels


def test_several_outputs_and_quantiles_are_written(command):
    X, y = data_for("NuLPR")
    pd.DataFrame(X).to_csv("data.csv")
    leansvm.save(model := leansvm.LeanRegressor(max_terms=4).fit(X, np.column_stack([y, -y])), "model")
    assert_allclose(output(command("predict", "model", "data.csv")), model.predict(X))
    leansvm.save(model := leansvm.LeanRegressor(max_terms=4, quantiles=[0.1, 0.9]).fit(X, y), "model")
    found = output(command("predict", "model", "data.csv"))
    assert_allclose(found[["quantile_0.1", "quantile_0.9"]], model.predict_quantiles(X))


def test_a_model_from_python_runs_without_scikit_learn_being_imported(tmp_path):
    X, y = data_for("NuLPR")
    leansvm.save(model := leansvm.NuLPR().fit(X, y), tmp_path / "model")
    done = subprocess.run(
        [sys.executable, "-Ximporttime", "-m", "leansvm", "predict", "model", "-"],
        cwd=tmp_path,
        input=pd.DataFrame(X).to_csv(index=False),
        capture_output=True,
        text=True,
        check=True,
    )
    assert_allclose(np.array(done.stdout.split()[1:], dtype=float), model.predict(X), atol=1e-12)
    assert "sklearn" not in done.stderr
