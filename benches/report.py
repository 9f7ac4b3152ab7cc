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
TITLES = {
    "highs": "ν-LPR against HiGHS",
    "nusvr": "ν-LPR against ν-SVR",
    "f64": "Standard models, float64",
    "f32": "Standard models, float32",
    "small": "Small inputs",
    "shapes": "Sparse, wide and untuned data, and other kernels",
    "scaling": "Many rows",
    "features": "Options and start-up",
}


def ratio(row: Result, key: str) -> float:
    return float(row["peer"][key] / row["ours"][key])


def times(value: float) -> str:
    return f"{value:.0f}×" if value >= 10 else f"{value:.1f}×"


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
    """The speed-ups of each kind of job."""

    def chosen(*groups: str) -> list[Result]:
        return [row for group in groups for row in results.get(group, []) if "Nearest" not in row["job"]]

    nearest = [row for row in results.get("f64", []) if "Nearest" in row["job"]]
    kinds = {
        "NuLPR fit, against HiGHS": (chosen("highs"), "fit"),
        "NuLPR fit, against NuSVR": (chosen("nusvr"), "fit"),
        "NuLPR prediction, against NuSVR": (chosen("nusvr"), "predict"),
        "Standard models' fit, float64": (chosen("f64"), "fit"),
        "Standard models' fit, float32": (chosen("f32"), "fit"),
        "NearestPointSVC fit, against SVC": (nearest, "fit"),
        "Prediction, up to 40 features": (
            [row for row in chosen("f64", "f32") if row["features"] <= 40],
            "predict",
        ),
        "Prediction, more features": (
            [row for row in chosen("f64", "f32") if row["features"] > 40],
            "predict",
        ),
        "One-row prediction": (chosen("f64", "small"), "one_row"),
        "Fits of 100 to 1,000 rows": (chosen("small"), "fit"),
        "Other shapes and kernels": (chosen("shapes"), "fit"),
    }
    return {name: [ratio(row, key) for row in rows] for name, (rows, key) in kinds.items() if rows}


def chart(ratios: dict[str, list[float]]) -> None:
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    ax = figure.subplots()
    for place, values in enumerate(ratios.values()):
        ax.scatter(values, [place] * len(values), s=18, color="#1f6fb2", alpha=0.45, linewidths=0)
        ax.scatter(geometric_mean(values), place, marker="|", s=260, color="black")
    ax.axvline(1, color="#d1495b", linewidth=1)
    ax.set(xscale="log", xlabel="times as fast as the peer (dots: cases; bar: geometric mean)")
    ax.set_yticks(range(len(ratios)), list(ratios))
    ax.invert_yaxis()
    figure.savefig(DOCS / "images" / "speed.png", dpi=110)


def write(results: dict[str, list[Result]]) -> None:
    ratios = summaries(results)
    rows = [
        [name, times(geometric_mean(values)), times(min(values)), str(len(values))]
        for name, values in ratios.items()
    ]
    publish(
        "benchmarks.md",
        "summary",
        f"{table(['Job', 'Geometric mean', 'Least', 'Cases'], rows)}\n\n{machine()}",
    )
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
    chart(ratios)
