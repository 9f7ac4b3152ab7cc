"""The command reads a file rightly, or refuses it by its true cause."""

import bz2
import gzip
import io
import lzma
import os
import sys
import threading
from decimal import Decimal
from pathlib import Path

import leansvm
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
from commands import csv, fit_and_predict, houses, output
from conftest import data_for
from leansvm.cli.reading import stream
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder


def write(content, name="data.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def as_r(frame, separator):
    """R's write.table: the header has no field above the row names."""
    return csv(frame.rename(index="row {}".format), sep=separator, index=True, index_label=False, quoting=2)


def as_arff(frame):
    top = "% Houses\n@relation houses\n@attribute area numeric\n@ATTRIBUTE 'town' string\n"
    rows = csv(frame, header=False, na_rep="?", quotechar="'")
    return f"{top}@attribute rate real\n@attribute price numeric\n\n@data\n% The rows\n{rows}"


AS_SAVED = {
    "semicolons and decimal commas": lambda frame: csv(frame, sep=";", decimal=","),
    "quoted decimal commas": lambda frame: csv(frame, decimal=","),
    "tabs and a byte-order mark": lambda frame: "\ufeff" + csv(frame, sep="\t", lineterminator="\r\n"),
    "old line ends": lambda frame: csv(frame).replace("\n", "\r"),
    "mixed line ends": lambda frame: csv(frame).replace("\n", "\r\n", 30).rstrip(),
    "DOS's end of file": lambda frame: csv(frame) + "\x1a",
    "titles": lambda frame: "House price, by town,,\nprice\n\n" + csv(frame) + "\n\n",
    "padded titles and margins": lambda frame: "price,,,\n,,,\n" + csv(frame) + ",,,\n,,,\n",
    "groups above the header": lambda frame: "house,house,loan,sale\n" + csv(frame),
    "blank lines": lambda frame: csv(frame).replace("\n", "\n  \n", 5),
    "trailing separators": lambda frame: csv(frame).replace("\n", ",\n").replace(",\n", "\n", 1),
    "spaces after commas": lambda frame: csv(frame, sep="|", quoting=2).replace("|", ", "),
    "an index": lambda frame: csv(frame, index=True, na_rep="N/A"),
    "spaced capitals": lambda frame: csv(frame.rename(columns={"price": " PRICE "}), sep="|"),
    "a line break in the header": lambda frame: csv(frame.rename(columns={"area": "floor\narea"})),
    "formats": lambda frame: csv(
        frame.assign(
            area=frame.area.map("${:,.2f}".format, na_action="ignore"), rate=frame.rate.map("{:.0%}".format)
        )
    ),
    "spellings": lambda frame: csv(frame).replace("Åby", "åby ", 2).replace("Åby", "A\u030aby", 3),
    "R with commas": lambda frame: as_r(frame, ","),
    "R with tabs": lambda frame: as_r(frame[["town", "rate", "price", "area"]], "\t"),
    "R with spaces": lambda frame: as_r(frame.astype(object).fillna("NA"), " "),
    "tabs and spaces": lambda frame: (
        csv(frame, sep="|", na_rep="?", quoting=2).replace('|"', '\t"').replace("|", "   ")
    ),
    "ARFF": as_arff,
    "gzip": lambda frame: gzip.compress(csv(frame).encode()),
    "bzip2": lambda frame: bz2.compress(csv(frame).encode()),
    "xz": lambda frame: lzma.compress(csv(frame).encode()),
    "Zstandard": lambda frame: pa.compress(csv(frame).encode(), "zstd", asbytes=True),
    "Parquet": lambda frame: frame.set_axis(np.arange(len(frame)) ** 2).to_parquet(),
}


@pytest.fixture(scope="module")
def clean():
    return {}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_gives_the_same_result(command, clean, form, monkeypatch):
    if not clean:
        write(csv(houses()))
        clean["predictions"] = fit_and_predict(command)
    write(AS_SAVED[form](houses()))
    assert_allclose(fit_and_predict(command), clean["predictions"], rtol=1e-6)
    monkeypatch.setattr(stream, "CHUNK", 1000)
    assert_allclose(output(command("predict", "model", "data.csv")), clean["predictions"], rtol=1e-6)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "no column 'price'. Its columns are 'a', 'b'"),
        (b"1.5,2\n2.5,3\n", "has no header"),
        (b"a,price\n", "0 rows with a target"),
        (b"a,a,price\n1,2,3\n", "more than one column named 'a'"),
        (b"a,price\n1,2\n1,5,3\n", "line 3 has 3 fields, where the table has 2"),
        (b"a,price\n12,5,2\n17,5,3\n", "such as a decimal comma"),
        (b"a;price\n1,234;2\n2,345;3\n", "'1,234' in column 'a', data row 1, could have a decimal mark"),
        (b"a;price\n1,5;2\n2;3.5\n", "has a decimal point, but"),
        (b"a,price\n1,2\n2,3\n3 kg,4\n", "'3 kg' in column 'a', data row 3, is not a number"),
        (b"a,price\n1,2\n1e999,3\n", "is infinite"),
        (b"a,price\n1,2\n,1\n-inf,3\n", "is infinite"),
        (b"a,price\nx,2\ny,3\nTotal,5\n", "looks like a summary"),
        (b"a,price\nkg,$\n1,2\n3,4\n", "row of units"),
        ("a,price\né,1\n".encode("cp1252"), "--encoding"),
        ("a,price\nx,1\n".encode("utf-16"), "--encoding"),
        ("a,price\nx,1\n".encode("utf-16-le"), "--encoding utf-16"),
        (b"a,b,price\nx,1,2\nSource: a survey\n", "line 3 has 1 of 3 fields"),
        (b"a b price\n1 2 3\n2 3 4\n3 5\n", "do not show which is missing"),
        (b"a;price\n974;2\n1.025;3\n", "'1.025' in column 'a', data row 2, could have a decimal mark"),
        (b'a,b,price\n1,"x,1\n2,y,1\n3,"z,1\n4,x,2\n', "line 2 has a stray quotation mark"),
        (b'a,price,b\n1,1,x\n2,1,"y\n3,1,z\n4,2,x, y\n', "line 3 has a stray quotation mark"),
        (b"a,price\n" + b"".join(b"%d.5 kg,1\n" % k for k in range(20)), "number with a unit"),
        (b"a,price\n01/02/2020,1\n01/03/2020,2\n", "day or the month first"),
        (b"a,price\n" + b"".join(b"2020-01-%02d,1\n" % k for k in range(20)), "data row 1, where a date"),
        (b"PK\x03\x04", "workbook"),
        (b'[{"price": 1}]', "is JSON"),
        (b"PAR1\x15\x04", "damaged Parquet"),
        (gzip.compress(b"a,price\n" + b"1,2\n3,4\n" * 99)[:-12], "cut short"),
        (b"@relation r\n@attribute price real\n@data\n{0 1}\n", "sparse ARFF"),
        (b"1 1:2\n2 x\n", "not a valid LIBSVM file"),
        (b"1 1:2\n2 2000000000:1\n", "the limit is 1,000,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_or_ambiguous_file_names_the_cause(command, content, message):
    write(content)
    assert message in command("fit", "data.csv", "--target", "price", "--output", "model", status=1).err
    assert not Path("model").exists()


def test_a_named_encoding(command):
    write(csv(houses()))
    expected = fit_and_predict(command)
    write(csv(houses()).encode("cp1252"))
    assert_allclose(fit_and_predict(command, "--encoding", "cp1252"), expected)


def test_what_is_left_out_is_reported(command):
    frame = houses().assign(key=[f"k{k}" for k in range(150)], none=np.nan, one=1, two=2)
    frame["rooms"] = ["1", "2", "3+"] * 50
    write("A report\n" + csv(frame, index=True).replace("Åby", "åby", 1) + ",,\n")
    notices = command("fit", "data.csv", "--target", "price", "--output", "model", "--C", "1").err
    expected = ["1 line above the table: 'A report'", "1 empty row below", "1 column with no name"]
    expected += ["no values: 'none'", "one value: 'one', 'two'", "'key'", "'town' ('åby' and 'Åby')"]
    expected += ["as categories, in 1 column: 'rooms'"]
    assert [notice for notice in expected if notice not in notices] == []


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"sep": " ", "na_rep": "?"}])
def test_a_file_without_a_header(command, options):
    frame = houses().iloc[1:][["price", "town", "area", "rate"]]
    write(csv(frame))
    expected = fit_and_predict(command)
    write(csv(frame, header=False, **options))
    assert "--no-header" in command("fit", "data.csv", "--target", "1", "--output", "m", status=1).err
    assert_allclose(fit_and_predict(command, "--no-header", target="1"), expected)
    write(csv(frame.iloc[:, 1:], header=False, **options))
    assert_allclose(output(command("predict", "model", "data.csv")), expected)
    write(csv(frame, **options))
    assert "starts with a header" in command("predict", "model", "data.csv", status=1).err


def test_a_row_that_holds_the_targets_name_is_not_the_header(command):
    frame = pd.DataFrame({"x": np.arange(60) / 7, "spam": np.repeat(["ham", "spam"], 30)})
    write(csv(frame, index=True))
    assert len(fit_and_predict(command, target="spam")) == 60
    write(csv(frame, header=False))
    assert "no header" in command("fit", "data.csv", "--target", "spam", "--output", "m", status=1).err
    write(csv(frame.assign(spam=np.arange(60) % 3 + 1), header=False).replace("0.0,", "0.5,", 1))
    assert "no header" in command("fit", "data.csv", "--target", "1", "--output", "m", status=1).err
    write(csv(frame.set_axis([2019, 2020], axis=1)))
    assert len(fit_and_predict(command, target="2020")) == 60


@pytest.mark.parametrize("form", ["an index", "gzip", "Parquet"])
@pytest.mark.parametrize("named", [False] + [True] * hasattr(os, "mkfifo"))
def test_a_pipe_gives_every_row(command, monkeypatch, form, named):
    write(csv(houses()))
    expected = pd.concat([fit_and_predict(command)] * 40)
    write(AS_SAVED[form](pd.concat([houses()] * 40)))
    content = Path("data.csv").read_bytes()
    if named:
        os.mkfifo("pipe")
        threading.Thread(target=write, args=(content, "pipe"), daemon=True).start()
    else:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert_allclose(output(command("predict", "model", "pipe" if named else "-")), expected)


def test_every_row_gives_one_row_wherever_the_batches_end(command, monkeypatch):
    write(csv(frame := houses()))
    fit_and_predict(command)
    rng = np.random.default_rng(0)
    notes = ["#1", "'tis", "a\nb,c", '5" pipe', "", "x\n\ny"]
    frame = frame.assign(note=rng.choice(notes, len(frame))).iloc[:, ::-1]
    frame.iloc[40:70] = np.nan
    write(csv(frame))
    for size in rng.integers(150, 900, 8):
        monkeypatch.setattr(stream, "CHUNK", size)
        found = output(command("predict", "model", "data.csv"))
        assert_allclose(found.prediction, leansvm.load("model").predict(frame))
    write(csv(frame) + "a,1,1,Åby,12 m\n")
    assert "data row 151" in command("predict", "model", "data.csv", status=1).err


@pytest.mark.parametrize("step", [OneHotEncoder, leansvm.Encoder])
def test_a_python_models_categories_are_not_taken_for_gaps(command, step):
    kinds = ["NA", "?", " Private", "Private", "null", "01", "a", "A"]
    frame, y = pd.DataFrame({"kind": kinds * 5, "size": [1, 2] * 20}), np.arange(40) % 8
    leansvm.save(model := make_pipeline(step(), leansvm.SVR()).fit(frame, y), "model")
    write(csv(frame))
    assert_allclose(output(command("predict", "model", "data.csv")).prediction, model.predict(frame))


def test_prediction_remembers_the_decimal_mark_and_keeps_blank_rows(command):
    x = np.linspace(1000.5, 2000.5, 41)
    write(csv(pd.DataFrame({"x": x, "y": x / 1000}), sep=";", decimal=","))
    fit_and_predict(command, target="y")
    write("x\n1.200\n\n1.800\n")
    assert_allclose(output(command("predict", "model", "data.csv")).prediction, [1.2, 1.5, 1.8], atol=0.03)
    # A typed column has no decimal mark to remember.
    pd.DataFrame({"x": [Decimal("1200.000"), Decimal("1.250")]}).to_parquet("data.parquet")
    expected = leansvm.load("model").predict(pd.DataFrame({"x": [1200, 1.25]}))
    assert_allclose(output(command("predict", "model", "data.parquet")).prediction, expected)


def test_dates_as_text_and_as_timestamps(command):
    days = pd.Series(pd.date_range("2020-01-01", periods=200))
    frame = pd.DataFrame({"day": days, "price": np.sin(np.arange(200) / 40).round(3)})
    frame.to_parquet("data.parquet")
    expected = fit_and_predict(command, data="data.parquet")
    assert np.corrcoef(expected.prediction, frame.price)[0, 1] > 0.95
    for form in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y"):
        write(csv(frame, date_format=form))
        assert_allclose(fit_and_predict(command), expected)
        write(csv(frame[2:3], date_format=form), "new.csv")
        assert_allclose(output(command("predict", "model", "new.csv")), expected[2:3])


def libsvm_text(X, y, zero_based):
    dump_svmlight_file(X, y, file := io.BytesIO(), zero_based=zero_based)
    return file.getvalue()


@pytest.mark.parametrize("zero_based", [False, True])
@pytest.mark.parametrize("width", [4, 3000])
@pytest.mark.parametrize("kind", ["lean", "exact"])
def test_libsvm_files(command, zero_based, width, kind):
    X, y = data_for("SVC", 100, d=4)
    X = sp.hstack([X[:, :3], sp.csr_array((100, width - 4)), X[:, 3:]], format="csr")
    write(libsvm_text(X, 2 * y - 1, zero_based))
    command("fit", "data.csv", "--output", "model", "--model", kind)
    # Without the first and the last feature, the file looks narrower and one-based.
    X = sp.csr_array(X.multiply(np.arange(width) % (width - 1) != 0))
    X.eliminate_zeros()
    write(b"1\n" + libsvm_text(X, y, zero_based))
    expected = leansvm.load("model").predict(sp.vstack([sp.csr_array((1, width)), X], format="csr"))
    assert_array_equal(output(command("predict", "model", "data.csv")).prediction, expected)
    write("1\n-1\n")
    assert_array_equal(output(command("predict", "model", "data.csv")).prediction, expected[[0, 0]])


def test_libsvm_indices_for_a_python_model_are_never_guessed(command):
    X, y = data_for("SVR", d=4)
    leansvm.save(model := leansvm.SVR().fit(X, y), "model")
    for zero_based in (False, True):
        write(libsvm_text(X, y, zero_based))
        assert_allclose(output(command("predict", "model", "data.csv")).prediction, model.predict(X))
    X[:, 0] = 0
    write(libsvm_text(X, y, True))
    assert "--first-index" in command("predict", "model", "data.csv", status=1).err
    found = output(command("predict", "model", "data.csv", "--first-index", "0"))
    assert_allclose(found.prediction, model.predict(X))


def test_parquet_columns_of_every_type(command):
    frame, rows = houses(), np.arange(150)
    columns = {
        "town": pa.array(frame.town.tolist(), pa.string_view()),
        "kind": pa.array(["a", None, "b"] * 50).dictionary_encode(),
        "code": pa.array(rows % 3).dictionary_encode(),
        "new": pa.array([True, False, None] * 50),
        "at": pa.array(rows * 10**8, pa.timestamp("ms", "Asia/Tokyo")),
        "wait": pa.array(rows, pa.duration("s")),
        "clock": pa.array(rows * 10**8, pa.time64("us")),
        "nothing": pa.nulls(150),
    }
    table = pa.table(columns | {"price": frame.price, "parts": [[1]] * 150, "blob": [b"x"] * 150})
    pq.write_table(table, "data.csv")
    assert_allclose(
        fit_and_predict(command).prediction, leansvm.load("model").predict(pq.read_table("data.csv"))
    )
    assert "holds list" in command("fit", "data.csv", "--target", "parts", "--output", "m", status=1).err
