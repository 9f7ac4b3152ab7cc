"""The manual's code and the examples run."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from deployed import table
from leansvm.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_a_pages_python_runs_in_order(page):
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {"__name__": "page"})


def test_the_command_line_page_runs():
    frame, prices = table(100)
    for name in ("houses.csv", "new.csv"):
        frame.assign(price=prices).to_csv(name, index=False)
    commands = [
        line
        for block in blocks(ROOT / "docs" / "cli.md", "sh")
        for line in block.splitlines()
        if line.startswith("leansvm")
    ]
    assert [main(shlex.split(command.split(">")[0])[1:]) for command in commands] == [0, 0, 0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_demo_shows_regression_and_classification(capsys):
    runpy.run_path(ROOT / "examples" / "demo.py", run_name="__main__")
    assert re.search(
        r"LeanRegressor.*boosting.*NuLPR.*sklearn NuSVR.*NearestPointSVC", capsys.readouterr().out, re.DOTALL
    )


def test_the_figures_are_drawn(tmp_path):
    subprocess.run([sys.executable, ROOT / "examples" / "figures.py"], check=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["paper.png", "tube.png"]


def test_a_two_worker_dask_cluster_finds_what_one_process_finds():
    example = ROOT / "examples" / "dask_search.py"
    printed = subprocess.run(
        [sys.executable, example], check=True, capture_output=True, text=True, timeout=300
    ).stdout
    best, scores = runpy.run_path(example)["search"]()
    assert printed.startswith(f"({best}") and [
        float(x) for x in printed.split("[")[1].strip("])\n").split(",")
    ] == pytest.approx(scores)
