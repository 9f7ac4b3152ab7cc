"""The results as the docs' tables and chart."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.metadata import version
from itertools import groupby

from matplotlib.figure import Figure

from ..measure import DOCS, Result, geometric_mean, machine, publish, table

Sets = dict[str, dict[str, Result]]
PAGE = "lean-benchmarks.md"


def _ratios(sets: Sets, ours: str, peer: str, key: str) -> list[float]:
    return [found[ours][key] / found[peer][key] for found in sets.values()]


def _summary(results: dict[str, Sets]) -> str:
    arrays, tables = results["arrays"], results["tables"]
    values = {name: found for name, found in arrays.items() if "wrong" not in found["auto"]}
    classes = {name: found for name, found in arrays.items() if name not in values}
    lines = [
        ("RMSE, default", values, "auto", "LightGBM", "loss"),
        ("RMSE, 64 terms", values, "64", "LightGBM", "loss"),
        ("RMSE, 16 terms", values, "16", "LightGBM", "loss"),
        ("Wrong labels", classes, "auto", "LightGBM", "wrong"),
        ("Wrong labels", classes, "auto", "SVC", "wrong"),
        ("Log loss", classes, "auto", "LightGBM", "loss"),
        ("RMSE or log loss on raw tables", tables, "auto", "LightGBM", "loss"),
        ("Interval score", results["intervals"], "auto", "boosted", "loss"),
        ("Fit time, default", arrays, "auto", "CatBoost", "fit"),
        ("Fit time, 64 terms", arrays, "64", "LightGBM", "fit"),
        ("Prediction time, 64 terms", arrays, "64", "LightGBM", "predict"),
        ("File size, default", arrays, "auto", "LightGBM", "bytes"),
        ("File size, 64 terms", arrays, "64", "LightGBM", "bytes"),
    ]
    rows = []
    for title, sets, ours, peer, key in lines:
        ratios = _ratios(sets, ours, peer, key)
        name = {"boosted": "boosted quantiles", "SVC": "tuned `SVC`"}.get(peer, peer)
        cells = (f"{ratio:#.3g}" for ratio in (geometric_mean(ratios), min(ratios), max(ratios)))
        rows.append([title, name, *cells, str(len(ratios))])
    worst = max(found["loss"] for found in results["borehole"]["borehole"].values())
    return (
        f"{table(['Measure', 'Over that of', 'Geometric mean', 'Best', 'Worst', 'Sets'], rows)}\n\n"
        f"From 200 rows of the borehole function, the RMSE is at most {worst:.4f} of its spread.\n\n"
        f"{machine()[:-1]}, LightGBM {version('lightgbm')}, CatBoost {version('catboost')}."
    )


def _cases(sets: Sets, columns: Sequence[tuple[str, str, tuple[str, ...]]]) -> str:
    """Each column has a title, a measure, and the models whose values stand side by side in it."""

    def cell(found: dict[str, Result], key: str, models: tuple[str, ...]) -> str:
        values = [found[model][key] for model in models if key in found.get(model, {})]
        form = {"bytes": lambda value: f"{value / 1000:,.0f}", "terms": "{:.0f}".format}.get(
            key, "{:#.3g}".format
        )
        return " / ".join(map(form, values))

    rows = [[name, *(cell(found, key, models) for _, key, models in columns)] for name, found in sets.items()]
    return table(["Data", *(title for title, *_ in columns)], rows)


def _chart(sets: Sets) -> None:
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    ax = figure.subplots()
    for family, names in groupby(sorted(next(iter(sets.values()))), key=lambda name: name.rsplit(" ", 1)[0]):
        size_and_error = [
            (
                geometric_mean(found[name]["bytes"] for found in sets.values()),
                geometric_mean(_ratios(sets, name, "LightGBM 1000", "loss")),
            )
            for name in names
        ]
        style = {"color": "black", "linewidth": 3} if family == "leansvm" else {"linewidth": 1.5}
        ax.semilogx(*zip(*sorted(size_and_error), strict=True), marker="o", label=family, **style)
    ax.axhline(1, color="#8d99a6", linewidth=0.8, zorder=0)
    ax.set(
        xlabel="bytes",
        ylabel="test RMSE over LightGBM's best",
        title=f"Error against size, over {len(sets)} data sets",
    )
    ax.legend()
    figure.savefig(DOCS / "images" / "lean.png", dpi=110)


def write(results: dict[str, Sets]) -> None:
    both = ("auto", "LightGBM")
    shared = [("Terms", "terms", ("auto",)), ("File, KB", "bytes", both)]
    arrays = [
        ("RMSE or log loss", "loss", both),
        ("With 64 / 16 terms", "loss", ("64", "16")),
        ("Wrong labels, then `SVC`'s", "wrong", (*both, "SVC")),
        *shared,
        ("Fit, s: default / CatBoost", "fit", ("auto", "CatBoost")),
        ("64 terms / LightGBM", "fit", ("64", "LightGBM")),
    ]
    intervals = [
        ("Coverage", "coverage", ("auto", "boosted")),
        ("Interval score", "loss", ("auto", "boosted")),
    ]
    publish(PAGE, "summary", _summary(results))
    publish(PAGE, "arrays", _cases(results["arrays"], arrays))
    publish(
        PAGE,
        "tables",
        _cases(results["tables"], [("RMSE or log loss", "loss", both), *shared, ("Fit, s", "fit", both)]),
    )
    publish(PAGE, "intervals", _cases(results["intervals"], intervals))
    _chart(results["sizes"])
