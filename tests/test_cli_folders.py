"""The command on a folder of Parquet files."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from leansvm.cli import main


def write_folder(folder, rows):
    """Files in hive folders, with several row groups, missing targets and two spellings of a label."""
    rng = np.random.default_rng(0)
    for number, shop in enumerate(["north", "south", "west"]):
        x, colour = rng.random(rows), rng.choice(["red", "blue"], rows)
        y = np.sin(3 * x) + number + (colour == "red") + 0.1 * rng.normal(size=rows)
        label = np.where(y > 2, "Large" if number == 1 else "large", "small")
        table = pa.table(
            {"x": x, "colour": colour, "y": pa.array(y, mask=np.arange(rows) < 5), "label": label}
        )
        (folder / f"shop={shop}").mkdir(parents=True)
        pq.write_table(table, folder / f"shop={shop}" / "part-0.parquet", row_group_size=1500)
    (folder / "_SUCCESS").touch()


def test_a_small_folder_is_read_as_one_table(tmp_path, capsys):
    write_folder(tmp_path / "data", 60)
    (tmp_path / "data" / "notes.txt").write_text("not a table")
    data, model = str(tmp_path / "data"), str(tmp_path / "model")
    assert (
        main(["fit", data, "--target", "y", "--ignore", "label", "--output", model, "--model", "exact"]) == 0
    )
    assert "notes.txt" in capsys.readouterr().err
    assert main(["predict", model, data]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 1 + 180
    (tmp_path / "data" / "part-9.parquet").write_text("cut short")
    assert main(["predict", model, data]) == 1
    assert "part-9.parquet" in capsys.readouterr().err
