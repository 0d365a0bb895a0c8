"""Flow along a periodic channel, by the D2Q9 lattice Boltzmann method.

A body force drives the fluid, which bounces back from solid cells. All is in lattice units.
Usage: lattice_boltzmann.py [PICTURE.png]
"""

import sys
from typing import Any

import numpy as np
import picture

import tilery

CX = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
CY = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
OPPOSITE = np.array([0, 3, 4, 1, 2, 7, 8, 5, 6])
WEIGHTS = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)


def moments(f: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The density and the two components of the velocity."""
    rho = f.sum(axis=0)
    ux = (f[1] + f[5] + f[8] - f[3] - f[6] - f[7]) / rho
    uy = (f[2] + f[5] + f[6] - f[4] - f[7] - f[8]) / rho
    return rho, ux, uy


@tilery.jit
def flow(f: np.ndarray, solid: np.ndarray, tau: float, force: float, steps: int) -> None:
    """Advances the nine populations in place."""
    collided = np.empty_like(f)
    for _ in range(steps):
        rho, ux, uy = moments(f)
        resting = 1 - 1.5 * (ux**2 + uy**2)
        for i, (cx, cy, w) in enumerate(zip(CX, CY, WEIGHTS, strict=True)):
            cu = 3 * (cx * ux + cy * uy)
            equilibrium = w * rho * (resting + cu + 0.5 * cu**2)
            collided[i] = f[i] + 1 / tau * (equilibrium - f[i]) + 3 * w * cx * force
            collided[i][solid] = f[OPPOSITE[i]][solid]
        for i in range(9):
            f[i] = np.roll(collided[i], (CY[i], CX[i]), axis=(0, 1))


def channel(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Fluid at rest, between walls in the first and last rows."""
    solid = np.zeros((rows, columns), bool)
    solid[[0, -1]] = True
    return WEIGHTS[:, None, None] * np.ones(solid.shape), solid


def error(rows: int) -> float:
    """How far the steady flow is from Poiseuille's parabola, relative to its peak."""
    tau, force, width = 0.9, 1e-6, rows - 2
    viscosity = (tau - 0.5) / 3
    f, solid = channel(rows, 16)
    flow(f, solid, tau, force, round(1.5 * width**2 / viscosity))
    # The walls are halfway to the solid cells, and the force acts for half a step more.
    y = np.arange(width) + 0.5
    exact = force / (2 * viscosity) * y * (width - y)
    ux = moments(f)[1][1:-1] + force / 2
    return float(np.abs(ux - exact[:, None]).max() / exact.max())


def with_cylinder(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    f, solid = channel(rows, columns)
    y, x = np.indices(solid.shape)
    return f, solid | (np.hypot(x - columns / 6, y - 0.47 * rows) < rows / 10)


def problem(size: int) -> tuple[Any, tuple[Any, ...]]:
    return flow, (*with_cylinder(size, size), 0.6, 1e-6, 20)


def main(path: str = "lattice_boltzmann.png") -> None:
    print(f"The empty channel is off Poiseuille's profile by {error(34):.3%} of its peak")
    f, solid = with_cylinder(100, 400)
    flow(f, solid, 0.53, 6e-6, 20_000)
    _, ux, uy = moments(f)
    picture.save(np.where(solid, np.nan, np.hypot(ux, uy)), path, zoom=2)


if __name__ == "__main__":
    main(*sys.argv[1:2])
