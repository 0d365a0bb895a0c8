"""An acoustic wave with an absorbing layer, point sources and receivers.

Solves u_tt + damping u_t = c^2 (u_xx + u_yy) + source on a square, to fourth order in space and
second order in time. Usage: acoustic.py [PICTURE.png]
"""

import sys
from typing import Any

import numpy as np
import picture

import tilery

WIDTH, SPEED, FREQUENCY, COURANT = 2000.0, 1500.0, 10.0, 0.5  # metres, seconds
LAYER = 0.2  # of the width, on each side
Points = tuple[np.ndarray, np.ndarray]


def laplacian(u: np.ndarray, h: float) -> np.ndarray:
    near = u[1:-3, 2:-2] + u[3:-1, 2:-2] + u[2:-2, 1:-3] + u[2:-2, 3:-1]
    far = u[:-4, 2:-2] + u[4:, 2:-2] + u[2:-2, :-4] + u[2:-2, 4:]
    return (4 / 3 * near - 1 / 12 * far - 5 * u[2:-2, 2:-2]) * (1 / h**2)


@tilery.jit
def propagate(
    speed: np.ndarray,
    damping: np.ndarray,
    wavelet: np.ndarray,
    sources: Points,
    receivers: Points,
    h: float,
    dt: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The last wave field, and what each receiver heard at each step."""
    u, before = np.zeros_like(speed), np.zeros_like(speed)
    traces = np.zeros((len(wavelet), len(receivers[0])))
    inside = np.s_[2:-2, 2:-2]
    stiffness = (speed[inside] * dt) ** 2
    loss = damping[inside] * dt / 2
    for t in range(len(wavelet)):
        traces[t] = u[receivers]
        pushed = 2 * u[inside] - (1 - loss) * before[inside] + stiffness * laplacian(u, h)
        before[inside] = pushed / (1 + loss)
        np.add.at(before, sources, wavelet[t] * (dt / h) ** 2)
        u, before = before, u
    return u, traces


def ricker(t: np.ndarray) -> np.ndarray:
    phase = (np.pi * (FREQUENCY * t - 1.2)) ** 2
    return (1 - 2 * phase) * np.exp(-phase)


def exact_trace(distance: float, t: np.ndarray) -> np.ndarray:
    """The wavelet convolved with the Green's function of the unbounded plane."""
    angle = np.linspace(0, 4, 2001)
    delayed = ricker(t[:, None] - distance / SPEED * np.cosh(angle))
    return np.trapezoid(delayed, angle) / (2 * np.pi * SPEED**2)


def survey(cells: int, steps: int) -> tuple[Any, ...]:
    """Arguments for a uniform medium, with a source at its centre and a row of receivers above."""
    h, middle = WIDTH / cells, cells // 2
    dt = COURANT * h / SPEED
    depth = np.maximum(np.abs(np.linspace(-0.5, 0.5, cells + 1)) - (0.5 - LAYER), 0) / LAYER
    damping = 80 * (depth[:, None] ** 2 + depth**2)
    columns = middle + np.arange(-4, 5) * (cells // 20)
    receivers = np.full_like(columns, middle + cells // 5), columns
    sources = np.array([middle]), np.array([middle])
    wavelet = ricker(dt * np.arange(steps))
    return np.full_like(damping, SPEED), damping, wavelet, sources, receivers, h, dt


def error(cells: int, duration: float) -> float:
    """How far the middle receiver's trace is from the exact one, relative to its peak."""
    dt = COURANT * WIDTH / cells / SPEED
    _, traces = propagate(*survey(cells, round(duration / dt)))
    exact = exact_trace(WIDTH / 5, dt * np.arange(len(traces)))
    return float(np.abs(traces[:, 4] - exact).max() / exact.max())


def problem(size: int) -> tuple[Any, tuple[Any, ...]]:
    return propagate, survey(size, 100)


def main(path: str = "acoustic.png") -> None:
    for cells in (200, 400, 800):
        print(f"{cells} cells a side: the trace is off by {error(cells, 0.5):.2%} of its peak")
    speed, *rest = survey(400, 330)
    y, x = np.indices(speed.shape)
    speed[y < 130 + x / 8] *= 1.2
    speed[np.hypot(x - 250, y - 250) < 30] *= 0.6
    u, _ = propagate(speed, *rest)
    picture.save(np.tanh(3 * u / np.abs(u).max()), path, signed=True)


if __name__ == "__main__":
    main(*sys.argv[1:2])
