"""The benchmark's results as the docs' tables and chart."""

from __future__ import annotations

from matplotlib.figure import Figure

from .measure import DOCS, Result, geometric_mean, machine, publish, table

HEADER = [
    "Job",
    "Data",
    "Peer",
    "Fit, s",
    "Speed-up",
    "Predict speed-up",
    "Memory, MB",
    "Terms",
    "Test error",
    "Objective",
]
EXPLICIT = "NuLPR(C=10) against the peers' NuSVR(C=10)"
DEFAULT = "NuLPR() against the peers' NuSVR(C=10)"
OWN = "NuLPR() against leansvm's NuSVR(C=10)"
TITLES = {
    "highs": "ν-LPR against HiGHS",
    "nusvr": "ν-LPR against ν-SVR",
    "f64": "Standard models, float64",
    "f32": "Standard models, float32",
    "small": "Small inputs",
    "shapes": "Sparse, wide and synthetic data, and other kernels",
    "targets": "Hard targets",
    "scaling": "Many rows",
    "features": "Options and start-up",
}


def ratio(row: Result, key: str) -> float:
    return float(row["peer"][key] / row["ours"][key])


def times(value: float) -> str:
    return f"{value:.0f}×" if value >= 10 else f"{value:.1f}×" if value >= 1 else f"{value:.2f}×"


def cells(row: Result) -> list[str]:
    ours, peer = row["ours"], row["peer"] or {}

    def pair(key: str, form: str) -> str:
        return " / ".join(format(side[key], form) for side in (ours, peer) if key in side)

    excess = (
        f"{(ours['objective'] - peer['objective']) / abs(peer['objective']):+.0e}"
        if "objective" in peer and "objective" in ours
        else ""
    )
    job = row["job"] + ("" if ours.get("status", "optimal") == "optimal" else f" ({ours['status']})")
    speeds = [times(ratio(row, key)) if key in peer else "" for key in ("fit", "predict")]
    return [
        job,
        row["data"],
        peer.get("library", ""),
        pair("fit", ".3g"),
        *speeds,
        pair("memory", ".0f"),
        pair("terms", "d"),
        pair("error", ".3f"),
        excess,
    ]


def summaries(results: dict[str, list[Result]]) -> dict[str, list[float]]:
    """The speed-ups of each kind of job, without Friedman #1, on which constants were chosen."""
    results = {
        group: [row for row in rows if not row["data"].startswith("Friedman #1")]
        for group, rows in results.items()
    }

    def jobs(name: str) -> list[Result]:
        return [row for rows in results.values() for row in rows if row["job"].startswith(name)]

    def standard(*groups: str) -> list[Result]:
        return [row for group in groups for row in results.get(group, []) if "against" not in row["job"]]

    kinds = {
        "Standard models' fit, float64": (standard("f64"), "fit"),
        "Standard models' fit, float32": (standard("f32"), "fit"),
        "Standard models' fit, 100 to 1,000 rows": (standard("small"), "fit"),
        "Standard models' fit, other shapes and kernels": (standard("shapes"), "fit"),
        "Standard models' prediction, float64": (standard("f64"), "predict"),
        "Standard models' prediction, float32": (standard("f32"), "predict"),
        "Standard models' prediction, one row": (standard("f64", "small"), "one_row"),
        "NearestPointSVC's fit against the peers' SVC": (jobs("NearestPointSVC"), "fit"),
        "NuLPR(C=10)'s fit against HiGHS": (results.get("highs", []), "fit"),
        f"Fit of {EXPLICIT}": (jobs(EXPLICIT), "fit"),
        f"Fit of {DEFAULT}": (jobs(DEFAULT), "fit"),
        f"Fit of {OWN}": (jobs(OWN), "fit"),
        f"Prediction of {DEFAULT}": (jobs(DEFAULT), "predict"),
    }
    return {name: [ratio(row, key) for row in rows] for name, (rows, key) in kinds.items() if rows}


def chart(ratios: dict[str, list[float]]) -> None:
    figure = Figure(figsize=(10, 4.8), layout="constrained")
    ax = figure.subplots()
    for place, values in enumerate(ratios.values()):
        ax.scatter(values, [place] * len(values), s=18, color="#1f6fb2", alpha=0.45, linewidths=0)
        ax.scatter(geometric_mean(values), place, marker="|", s=260, color="black")
    ax.axvline(1, color="#d1495b", linewidth=1)
    ax.set(xscale="log", xlabel="times as fast as the baseline (dots: cases; bar: geometric mean)")
    ax.set_yticks(range(len(ratios)), list(ratios))
    ax.invert_yaxis()
    figure.savefig(DOCS / "images" / "speed.png", dpi=110)


def summary(results: dict[str, list[Result]]) -> str:
    rows = [
        [name, times(geometric_mean(values)), times(min(values)), str(len(values))]
        for name, values in summaries(results).items()
    ]
    return f"{table(['Job', 'Geometric mean', 'Least', 'Cases'], rows)}\n\n{machine()}"


def write(results: dict[str, list[Result]]) -> None:
    publish("benchmarks.md", "summary", summary(results))
    sections = []
    for group in (group for group in TITLES if group in results):
        # Columns that the group does not measure are left out.
        columns = [
            column for column in zip(HEADER, *map(cells, results[group]), strict=True) if any(column[1:])
        ]
        if columns:
            header, *body = map(list, zip(*columns, strict=True))
            sections.append(f"## {TITLES[group]}\n\n{table(header, body)}")
    publish("benchmark-cases.md", "cases", "\n\n".join(sections))
    chart(summaries(results))
