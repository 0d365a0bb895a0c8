"""The steady flow in a square cavity whose lid slides to the right.

Marches the vorticity in time, and relaxes the stream function, until nothing changes.
Usage: cavity.py [PICTURE.png]
"""

import sys
from typing import Any

import numpy as np
import picture

import tilery

# The velocity at the centre for Re = 100: Ghia, Ghia and Shin, J. Comput. Phys. 48 (1982).
GHIA = -0.20581


def neighbours(a: np.ndarray) -> np.ndarray:
    return a[1:-1, 2:] + a[1:-1, :-2] + a[2:, 1:-1] + a[:-2, 1:-1]


def velocity(psi: np.ndarray, h: float) -> tuple[np.ndarray, np.ndarray]:
    return (psi[2:, 1:-1] - psi[:-2, 1:-1]) * (0.5 / h), (psi[1:-1, :-2] - psi[1:-1, 2:]) * (
        0.5 / h
    )


@tilery.jit
def settle(
    psi: np.ndarray, omega: np.ndarray, reynolds: float, tolerance: float, limit: int
) -> int:
    """Updates the stream function and the vorticity in place, and counts the steps."""
    h = 1 / (len(psi) - 1)
    dt = min(0.2 * reynolds * h**2, 2 / reynolds)
    steps, change = 0, np.inf
    while change > tolerance and steps < limit:
        for _ in range(4):
            psi[1:-1, 1:-1] = 0.25 * (neighbours(psi) + h**2 * omega[1:-1, 1:-1])

        # Thom's formula gives the vorticity on the walls.
        omega[0, :] = -2 * psi[1, :] / h**2
        omega[:, 0] = -2 * psi[:, 1] / h**2
        omega[:, -1] = -2 * psi[:, -2] / h**2
        omega[-1, :] = -2 * psi[-2, :] / h**2 - 2 / h

        u, v = velocity(psi, h)
        carried = u * (omega[1:-1, 2:] - omega[1:-1, :-2]) + v * (
            omega[2:, 1:-1] - omega[:-2, 1:-1]
        )
        spread = neighbours(omega) - 4 * omega[1:-1, 1:-1]
        rate = spread * (1 / (reynolds * h**2)) - carried * (0.5 / h)
        omega[1:-1, 1:-1] += dt * rate
        change = np.abs(rate).max()
        steps += 1
    return steps


def at_rest(cells: int) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros((cells + 1, cells + 1)), np.zeros((cells + 1, cells + 1))


def centre_velocity(psi: np.ndarray) -> float:
    u, _ = velocity(psi, 1 / (len(psi) - 1))
    return float(u[len(u) // 2, len(u) // 2])


def problem(size: int) -> tuple[Any, tuple[Any, ...]]:
    return settle, (*at_rest(size), 100.0, 1e-5, 40)


def main(path: str = "cavity.png") -> None:
    psi, omega = at_rest(128)
    steps = settle(psi, omega, 100.0, 1e-5, 1_000_000)
    print(f"After {steps} steps, u(0.5, 0.5) = {centre_velocity(psi):.5f}; Ghia has {GHIA}")
    bands = np.floor(12 * np.sqrt(np.abs(psi) / np.abs(psi).max()))
    picture.save(bands, path, zoom=3)


if __name__ == "__main__":
    main(*sys.argv[1:2])
