"""Redraws the paper's Figures 1 to 4, and the README's picture.

python examples/figures.py [FOLDER]
"""

import sys
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from leansvm import NuLPR, optimal_nu, plot

GRID = np.linspace(-1, 1, 400)[:, None]


def target(X: Any) -> Any:
    return np.cos(X[:, 0]) * (np.sin(5 * X[:, 0]) + np.sin(4 * X[:, 0])) + 1


def fit(rows: int, sigma: float, nu: float, seed: int) -> tuple[NuLPR, Any, Any]:
    """The paper's setting: k = exp(−‖x − z‖²/0.2) and C = 100. It gives no range for x."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 1))
    y = target(X) + sigma * rng.normal(size=rows)
    return NuLPR(nu, C=100, gamma=5).fit(X, y), X, y


def paper() -> Any:
    figure, axes = plt.subplots(3, 2, figsize=(10, 10), layout="constrained")
    for ax, (number, sigma, nu) in zip(
        axes.flat, ((1, 0.05, 0.2), (1, 0.3, 0.2), (2, 0.3, 0.2), (2, 0.3, 0.8)), strict=False
    ):
        model, X, y = fit(80, sigma, nu, seed=number)
        ax.plot(GRID, target(GRID), "k-.", linewidth=0.8, label="truth")
        plot.tube(model, X, y, ax).legend().remove()
        ax.set_title(f"Figure {number}: σ = {sigma}, ν = {nu}, ε = {model.epsilon_:.2f}")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=7, frameon=False)
    nus = np.linspace(0.05, 1, 20)
    runs = [[fit(50, 0.3, nu, seed) for seed in range(100)] for nu in nus]
    counts = np.array([[len(model.tube_support_) for model, _, _ in fits] for fits in runs])
    axes[2, 0].errorbar(
        nus, counts.mean(axis=1), counts.std(axis=1), marker=".", label="on or outside the tube"
    )
    axes[2, 0].plot(nus, 50 * nus, "k--", linewidth=0.8, label="ν × 50 rows")
    axes[2, 0].set(title="Figure 3: ν controls the support vectors", xlabel="ν", ylabel="rows, over 100 runs")
    # Inside the data's own range, because a rare gap at an end would dominate the mean.
    errors = [
        [
            (model.predict(GRID) - target(GRID))[(X.min() <= GRID[:, 0]) & (GRID[:, 0] <= X.max())]
            for model, X, _ in fits
        ]
        for fits in runs
    ]
    axes[2, 1].plot(
        nus, [np.mean([np.mean(error**2) for error in fits]) for fits in errors], marker=".", label="error"
    )
    axes[2, 1].axvline(
        optimal_nu("gaussian"), color="black", linestyle="--", linewidth=0.8, label="optimal_nu"
    )
    axes[2, 1].set(title="Figure 4: a flat minimum", xlabel="ν", ylabel="mean squared error, over 100 runs")
    for ax in axes[2]:
        ax.legend(fontsize="small")
    return figure


def tube() -> Any:
    figure, ax = plt.subplots(figsize=(8, 2.8), layout="constrained")
    model, X, y = fit(200, 0.3, 0.2, seed=0)
    plot.tube(model, X, y, ax).legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    ax.set_title(f"NuLPR(nu=0.2): {len(model.support_)} terms for 200 rows, and the tube that it chose")
    return figure


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    paper().savefig(folder / "paper.png", dpi=90)
    tube().savefig(folder / "tube.png", dpi=110)
