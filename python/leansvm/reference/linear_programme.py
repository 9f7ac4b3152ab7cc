"""ν-LPR by equations (12) to (16) of Smola, Schölkopf and Rätsch, in the paper's symbols.

(12)  minimise cᵀa   subject to  Aa + Bb + y − s = 0,  a, s ≥ 0
(13)  maximise −yᵀz  subject to  c − g − Aᵀz = 0,  Bᵀz = 0,  g, z ≥ 0
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vector = NDArray[np.float64]


@dataclass(frozen=True)
class Regression:
    """f = K·alpha + intercept, with the dual solution β and the relative gap that was reached."""

    alpha: Vector
    intercept: float
    epsilon: float
    objective: float
    multipliers: Vector
    gap: float
    n_iter: int


def nu_lpr(
    K: ArrayLike, targets: ArrayLike, C: float = 1.0, nu: float = 0.5, tol: float = 1e-9, max_iter: int = 100
) -> Regression:
    """Solve the programme for the kernel matrix K, by predictor-corrector steps."""
    K, targets = np.asarray(K, dtype=float), np.asarray(targets, dtype=float)
    n = len(targets)
    identity, zeros, ones = np.eye(n), np.zeros((n, n)), np.ones((n, 1))
    # (12), with a = (α, α*, ξ, ξ*, ε).
    A = np.block([[-K, K, identity, zeros, ones], [K, -K, zeros, identity, ones]])
    B = np.vstack([-ones, ones])
    y = np.r_[targets, -targets]
    c = np.r_[np.ones(2 * n), np.full(2 * n, C), C * nu * n]

    size = abs(targets).max() or 1.0
    a, b, s = np.full(4 * n + 1, size), np.zeros(1), np.full(2 * n, size)
    g, z = c.copy(), np.full(2 * n, C * nu / 4)

    def direction(tau_sz: Vector, tau_ag: Vector) -> tuple[Vector, ...]:
        # (14)
        tau_A, tau_g, tau_B = -A @ a - B @ b - y + s, -c + g + A.T @ z, -B.T @ z
        # (16)
        system = np.block([[(A * (a / g)) @ A.T + np.diag(s / z), B], [B.T, np.zeros((1, 1))]])
        tau_z = tau_A - A @ (tau_ag / g) - A @ (a / g * tau_g) + tau_sz / z
        # The system becomes singular as the tube closes, so it is regularised and the step refined.
        system[np.diag_indices(2 * n)] *= 1 + 1e-14
        dz, db, residual = np.zeros(2 * n), np.zeros(1), np.r_[tau_z, tau_B]
        for _ in range(3):
            correction = np.linalg.solve(system, residual)
            dz, db = dz + correction[:-1], db + correction[-1:]
            # (15)
            dg = -tau_g - A.T @ dz
            da, ds = (tau_ag - a * dg) / g, (tau_sz - s * dz) / z
            residual = np.r_[tau_A - A @ da - B @ db + ds, tau_B - B.T @ dz]
        return da, db, ds, dg, dz

    def reach(values: Vector, steps: Vector) -> float:
        """The longest step, up to 1, that stops short of a bound."""
        return 0.99 / max(0.99, float((-steps / values).max()))

    best = None
    for iteration in range(max_iter):
        # Rounding leaves the iterates slightly infeasible, so each is judged by its true objective.
        alpha, beta = a[:n] - a[n : 2 * n], z[n:] - z[:n]
        loss = np.maximum(abs(targets - K @ alpha - b) - a[-1], 0).sum()
        objective = abs(alpha).sum() + C * (loss + nu * n * a[-1])
        excess = max(1, abs(K.T @ beta).max(), abs(beta).max() / C, abs(beta).sum() / (C * nu * n))
        gap = abs(objective - targets @ beta / excess) / max(objective, 1e-12 * C * n * size)
        if best is None or objective < best.objective or gap < best.gap:
            best = Regression(
                alpha, float(b[0]), float(a[-1]), float(objective), beta / excess, float(gap), iteration
            )
        products = s @ z + a @ g
        if gap < tol or products < 1e-14 * objective:
            break
        try:
            da, _, ds, dg, dz = direction(-s * z, -a * g)
            primal, dual = reach(np.r_[a, s], np.r_[da, ds]), reach(np.r_[g, z], np.r_[dg, dz])
            predicted = (s + primal * ds) @ (z + dual * dz) + (a + primal * da) @ (g + dual * dg)
            mu = (predicted / products) ** 3 * products / (6 * n + 1)
            da, db, ds, dg, dz = direction(mu - s * z - ds * dz, mu - a * g - da * dg)
        except np.linalg.LinAlgError:
            break
        primal, dual = reach(np.r_[a, s], np.r_[da, ds]), reach(np.r_[g, z], np.r_[dg, dz])
        a, b, s, g, z = a + primal * da, b + primal * db, s + primal * ds, g + dual * dg, z + dual * dz
    if best is None:
        raise ValueError(f"max_iter must be at least 1, got {max_iter}")
    return best
