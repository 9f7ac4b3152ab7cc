import io
import subprocess
import sys

import leansvm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from conftest import data_for
from leansvm.cli import main
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs the command in a scratch folder, and returns what it wrote."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        assert main(arguments) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run


@pytest.fixture
def houses():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "area": rng.uniform(900, 2500, 150).round(2),
            "town": rng.choice(["Åby", "None", "Le Mans, sud"], 150),
            "rate": rng.uniform(0, 1, 150).round(2),
        }
    )
    frame["price"] = (frame.area / 100 + 5 * (frame.town == "None") + rng.normal(size=150)).round(1)
    frame.loc[::20, "area"] = np.nan
    return frame


def fit_and_predict(command, *reading, data="data.csv", target="price"):
    command("fit", data, "--target", target, "--output", "model", *reading)
    return pd.read_csv(io.StringIO(command("predict", "model", data, *reading).out))


def test_regression_with_text_gaps_and_intervals(command, houses):
    houses.loc[:9, "price"] = np.nan
    houses.to_csv("data.csv", index=False)
    printed = command("fit", "data.csv", "--target", "price", "--output", "model", "--plot", "fit.png")
    assert "left out 10 of 150 rows" in printed.err and "7 gaps" in printed.err and "column_generation" in printed.err
    assert "R2 0." in printed.out and printed.out == command("info", "model").out
    houses[["rate", "town", "area"]].to_csv("new.csv", index=False)
    found = pd.read_csv(io.StringIO(command("predict", "model", "new.csv").out))
    assert list(found) == ["prediction", "lower", "upper"] and len(found) == 150
    assert_allclose(found[["lower", "upper"]], leansvm.load("model").predict_interval(houses))
    assert np.corrcoef(found.prediction[10:], houses.price[10:])[0, 1] > 0.9
    with open("fit.png", "rb") as picture:
        assert picture.read(4) == b"\x89PNG"


AS_SAVED = {
    "semicolons and decimal commas": lambda frame: frame.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": lambda frame: frame.to_csv(index=False, decimal=","),
    "tabs and a byte-order mark": lambda frame: (
        "\ufeff" + frame.to_csv(index=False, sep="\t", lineterminator="\r\n")
    ),
    "old line ends": lambda frame: frame.to_csv(index=False, lineterminator="\r"),
    "titles": lambda frame: "House price, by town,,\nprice\n\n" + frame.to_csv(index=False) + "\n\n",
    "trailing separators": lambda frame: frame.to_csv(index=False, lineterminator=",\n").replace(
        ",\n", "\n", 1
    ),
    "an index": lambda frame: frame.to_csv(na_rep="N/A"),
    "spaced capitals": lambda frame: frame.rename(columns={"price": " PRICE "}).to_csv(index=False, sep="|"),
    "formats": lambda frame: frame.assign(
        area=frame.area.map("${:,.2f}".format, na_action="ignore"), rate=frame.rate.map("{:.0%}".format)
    ).to_csv(index=False),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_gives_the_same_result(command, houses, form, tmp_path):
    houses.to_csv("data.csv", index=False)
    expected = fit_and_predict(command)
    (tmp_path / "data.csv").write_bytes(AS_SAVED[form](houses).encode())
    assert_allclose(fit_and_predict(command), expected)


def test_parquet_and_a_named_encoding(command, houses):
    houses.to_parquet("data.parquet")
    houses.to_csv("data.csv", index=False, encoding="cp1252")
    assert_allclose(
        fit_and_predict(command, "--encoding", "cp1252"), fit_and_predict(command, data="data.parquet")
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "no column 'price'. Its columns are 'a', 'b'"),
        (b"a,price\n", "0 rows with a target"),
        (b"a,a,price\n1,2,3\n", "more than one column named 'a'"),
        (b"a,price\n1,2\n1,5,3\n", "Expected 2 fields in line 3"),
        (b"a;price\n1,234;2\n2,345;3\n", "'1,234' in column 'a', data row 1, could have a decimal mark"),
        (b"a;price\n1,5;2\n2;3.5\n", "has a decimal point, but"),
        (b"a,price\n1,2\n2,3\n3 kg,4\n", "'3 kg' in column 'a', data row 3, is not a number"),
        (b"a,price\n1,2\n1e999,3\n", "is infinite"),
        (b"a,price\nx,2\ny,3\nTotal,5\n", "looks like a summary"),
        ("a,price\né,1\n".encode("cp1252"), "--encoding"),
        ("a,price\nx,1\n".encode("utf-16"), "--encoding"),
        (b"a,b,price\nx,1,2\nSource: a survey\n", "line 3 has 1 of 3 fields"),
        (b"a;price\n974;2\n1.025;3\n", "'1.025' in column 'a', data row 2, could have a decimal mark"),
        (b'a,b,price\n1,"x,1\n2,y,1\n3,"z,1\n4,x,2\n', "stray quotation mark"),
        (b"a,price\n" + b"".join(b"%d.5 kg,1\n" % k for k in range(20)), "number with a unit"),
        (b"PK\x03\x04", "workbook"),
        (b"1 1:2\n2 x\n", "not a valid LIBSVM file"),
        (b"1 1:2\n2 2000000000:1\n", "the limit is 1,000,000"),
    ],
)
def test_a_bad_or_ambiguous_file_names_the_cause(command, tmp_path, content, message):
    (tmp_path / "data.csv").write_bytes(content)
    assert message in command("fit", "data.csv", "--target", "price", "--output", "model", status=1).err
    assert not (tmp_path / "model").exists()


def test_the_data_is_never_overwritten(command, houses):
    houses.to_csv("data.csv", index=False)
    assert (
        "different files"
        in command("fit", "data.csv", "--target", "price", "--output", "./data.csv", status=1).err
    )


@pytest.mark.parametrize(
    ("values", "task"),
    [
        ([0, 1, 2], "classification"),
        ([2, 4], "classification"),
        ([3, 4, 5, 6], "regression"),
        ([True, False], "classification"),
        ([0.5, 1.5, 2.5], "regression"),
    ],
)
def test_the_task_follows_the_target(command, values, task):
    pd.DataFrame({"x": range(24), "y": np.resize(values, 24)}).to_csv("data.csv", index=False)
    assert command("fit", "data.csv", "--target", "y", "--output", "model").err.startswith(task)


def test_labels_stay_text_and_no_row_is_dropped(command, tmp_path):
    labels = np.repeat(["=cmd()", 'a,"b"', "-1"], 10)
    pd.DataFrame({"x": range(30), "kind": "k", "label": labels}).to_csv("data.csv", index=False)
    assert_array_equal(
        fit_and_predict(command, target="label").prediction[[0, 15, 29]], ["'=cmd()", 'a,"b"', "-1"]
    )
    (tmp_path / "new.csv").write_text("kind,x\nother,0\n,\nk,NA\n")
    printed = command("predict", "model", "new.csv", "--raw-labels")
    assert (
        printed.out.splitlines()[1] == "=cmd()"
        and len(printed.out.splitlines()) == 4
        and "'other'" in printed.err
    )


@pytest.mark.parametrize("zero_based", [False, True])
@pytest.mark.parametrize("width", [4, 3000])
def test_libsvm_files(command, tmp_path, zero_based, width):
    X, y = data_for("SVC", 100, d=4)
    X = sp.hstack([X[:, :3], sp.csr_array((100, width - 4)), X[:, 3:]], format="csr")
    dump_svmlight_file(X, 2 * y - 1, "data", zero_based=zero_based)
    command("fit", "data", "--output", "model")
    # Without the first and the last feature, the file looks narrower and one-based.
    X = sp.csr_array(X.multiply(np.arange(width) % (width - 1) != 0))
    X.eliminate_zeros()
    dump_svmlight_file(X, y, "new", zero_based=zero_based)
    found = pd.read_csv(io.StringIO(command("predict", "model", "new").out))
    assert_array_equal(found.prediction, leansvm.load("model").predict(X))


def test_a_model_from_python_runs_without_scikit_learn_being_imported(tmp_path):
    X, y = data_for("NuLPR")
    leansvm.save(model := leansvm.NuLPR().fit(X, y), tmp_path / "model")
    pd.DataFrame(X).to_csv(tmp_path / "data.csv", index=False)
    done = subprocess.run(
        [sys.executable, "-Ximporttime", "-m", "leansvm", "predict", "model", "data.csv"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert_allclose(pd.read_csv(io.StringIO(done.stdout)).prediction, model.predict(X), atol=1e-12)
    assert "sklearn" not in done.stderr


def test_prediction_remembers_the_decimal_mark_and_keeps_blank_rows(command, tmp_path):
    x = np.linspace(1000.5, 2000.5, 41)
    pd.DataFrame({"x": x, "y": x / 1000}).to_csv("data.csv", index=False, sep=";", decimal=",")
    command("fit", "data.csv", "--target", "y", "--output", "model")
    (tmp_path / "new.csv").write_text("x\n1.200\n\n1.800\n")
    found = pd.read_csv(io.StringIO(command("predict", "model", "new.csv").out))
    assert_allclose(found.prediction, [1.2, 1.5, 1.8], atol=0.02)


@pytest.mark.parametrize(("labels", "extra"), [(["01", "02"], []), (["EU", "NA"], ["--text", "y"])])
def test_labels_keep_their_spelling(command, labels, extra):
    pd.DataFrame({"x": range(20), "y": np.repeat(labels, 10)}).to_csv("data.csv", index=False)
    command("fit", "data.csv", "--target", "y", "--output", "model", *extra)
    assert command("predict", "model", "data.csv").out.split()[1::19] == labels
