"""A dam breaks: the shallow-water equations, by finite volumes with Rusanov's flux.

Each time step is as long as the fastest wave allows. Usage: dam_break.py [PICTURE.png]
"""

import sys
from typing import Any

import numpy as np
import picture

import tilery

GRAVITY, CFL = 9.81, 0.45
WIDTH, DEEP, SHALLOW = 100.0, 2.0, 1.0  # metres


def fluxes(h: np.ndarray, along: np.ndarray, across: np.ndarray) -> list[np.ndarray]:
    """What flows through the faces between rows, given the depth and the two discharges."""
    u = along / h
    wave = np.abs(u) + np.sqrt(GRAVITY * h)
    fastest = np.maximum(wave[:-1], wave[1:])
    exact = along, along * u + 0.5 * GRAVITY * h**2, across * u
    return [
        0.5 * (f[:-1] + f[1:] - fastest * np.diff(q, axis=0))
        for f, q in zip(exact, (h, along, across), strict=True)
    ]


@tilery.jit
def flood(h: np.ndarray, hu: np.ndarray, hv: np.ndarray, dx: float, duration: float) -> int:
    """Advances the depth and the discharges in place, and counts the steps. Waves leave freely."""
    t, steps = 0.0, 0
    while t < duration:
        fastest = np.max(np.maximum(np.abs(hu), np.abs(hv)) / h + np.sqrt(GRAVITY * h))
        dt = min(CFL * dx / fastest, duration - t)

        H, HU, HV = (np.pad(q, 1, mode="edge") for q in (h, hu, hv))
        y_mass, y_hv, y_hu = fluxes(H[:, 1:-1], HV[:, 1:-1], HU[:, 1:-1])
        x_mass, x_hu, x_hv = fluxes(H[1:-1].T, HU[1:-1].T, HV[1:-1].T)
        for q, x_flux, y_flux in (h, x_mass, y_mass), (hu, x_hu, y_hu), (hv, x_hv, y_hv):
            q -= dt / dx * (np.diff(x_flux.T, axis=1) + np.diff(y_flux, axis=0))

        t += dt
        steps += 1
    return steps


def stoker(x: np.ndarray, t: float) -> np.ndarray:
    """The exact depth around a straight dam at x = 0: a rarefaction, a plateau and a bore."""
    upstream, low, high = np.sqrt(GRAVITY * DEEP), SHALLOW, DEEP
    for _ in range(60):
        h = (low + high) / 2
        u = 2 * (upstream - np.sqrt(GRAVITY * h))
        behind_bore = (h - SHALLOW) * np.sqrt(GRAVITY / 2 * (1 / h + 1 / SHALLOW))
        low, high = (h, high) if u > behind_bore else (low, h)
    fan = np.clip((2 * upstream - x / t) / 3, np.sqrt(GRAVITY * h), upstream) ** 2 / GRAVITY
    return np.where(x / t < h * u / (h - SHALLOW), fan, SHALLOW)


def centres(cells: int) -> np.ndarray:
    return (np.arange(cells) + 0.5 - cells / 2) * WIDTH / cells


def still(behind_dam: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    h = np.where(behind_dam, DEEP, SHALLOW)
    return h, np.zeros_like(h), np.zeros_like(h)


def error(cells: int) -> float:
    """The mean error in metres, six seconds after a straight dam breaks."""
    x = centres(cells)
    h, hu, hv = still(np.tile(x < 0, (8, 1)))
    flood(h, hu, hv, WIDTH / cells, 6.0)
    return float(np.abs(h - stoker(x, 6.0)).mean())


def reservoirs(cells: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    x, y = np.meshgrid(centres(cells), centres(cells))
    return still((np.hypot(x + 14, y + 10) < 12) | (np.maximum(abs(x - 18), abs(y - 14)) < 8))


def problem(size: int) -> tuple[Any, tuple[Any, ...]]:
    dx = WIDTH / size
    return flood, (*reservoirs(size), dx, 2 * dx)


def main(path: str = "dam_break.png") -> None:
    for cells in (400, 1600):
        print(
            f"{cells} cells: the depth is off Stoker's by {error(cells) * 1000:.1f} mm on average"
        )
    h, hu, hv = reservoirs(400)
    flood(h, hu, hv, WIDTH / 400, 5.5)
    picture.save(h, path)


if __name__ == "__main__":
    main(*sys.argv[1:2])
