"""Stencil programs of many kinds, as their authors would write them in NumPy.

Each takes its arrays and then a step count. `PROGRAMS` gives their arguments, at about four million
cells and odd sizes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Array = np.ndarray
PLANE, CUBE = (1999, 2011), (151, 163, 167)


def wrapped_laplacian(a: Array) -> Array:
    return np.roll(a, 1, 0) + np.roll(a, -1, 0) + np.roll(a, 1, 1) + np.roll(a, -1, 1) - 4 * a


def burgers(u: Array, v: Array, steps: int) -> None:
    """Nonlinear, from copies."""
    for _ in range(steps):
        un, vn = u.copy(), v.copy()
        for new, q in (u, un), (v, vn):
            c = q[1:-1, 1:-1]
            carried = un[1:-1, 1:-1] * (c - q[1:-1, :-2]) + vn[1:-1, 1:-1] * (c - q[:-2, 1:-1])
            spread = q[1:-1, 2:] + q[1:-1, :-2] + q[2:, 1:-1] + q[:-2, 1:-1] - 4 * c
            new[1:-1, 1:-1] = c - 0.05 * carried + 0.1 * spread
            new[0, :] = new[-1, :] = new[:, 0] = new[:, -1] = 1


def cahn_hilliard(c: Array, steps: int) -> Array:
    """Periodic, in two stages, with a new array at each step."""
    for _ in range(steps):
        potential = c * c * c - c - 0.5 * wrapped_laplacian(c)
        c = c + 0.01 * wrapped_laplacian(potential)
    return c


def elastic(vx: Array, vz: Array, sxx: Array, szz: Array, sxz: Array, mu: Array, n: int) -> None:
    """Five staggered fields in a varying medium."""
    for _ in range(n):
        vx[1:, :-1] += 0.3 * (sxx[1:, 1:] - sxx[1:, :-1] + sxz[1:, :-1] - sxz[:-1, :-1])
        vz[:-1, 1:] += 0.3 * (sxz[:-1, 1:] - sxz[:-1, :-1] + szz[1:, 1:] - szz[:-1, 1:])
        dvx, dvz = vx[1:, 1:] - vx[1:, :-1], vz[1:, 1:] - vz[:-1, 1:]
        sxx[1:, 1:] += 0.3 * mu[1:, 1:] * (3 * dvx + dvz)
        szz[1:, 1:] += 0.3 * mu[1:, 1:] * (dvx + 3 * dvz)
        shear = vx[1:, :-1] - vx[:-1, :-1] + vz[:-1, 1:] - vz[:-1, :-1]
        sxz[:-1, :-1] += 0.3 * mu[:-1, :-1] * shear


def maxwell(e: Array, h: Array, steps: int) -> None:
    """Six fields in 3-D, as the components of two arrays."""
    for _ in range(steps):
        ex, ey, ez = e[0], e[1], e[2]
        hx, hy, hz = h[0], h[1], h[2]
        hx[:, :-1, :-1] -= 0.4 * (np.diff(ez, axis=1)[:, :, :-1] - np.diff(ey, axis=2)[:, :-1])
        hy[:-1, :, :-1] -= 0.4 * (np.diff(ex, axis=2)[:-1] - np.diff(ez, axis=0)[:, :, :-1])
        hz[:-1, :-1, :] -= 0.4 * (np.diff(ey, axis=0)[:, :-1] - np.diff(ex, axis=1)[:-1])
        ex[:, 1:, 1:] += 0.4 * (np.diff(hz, axis=1)[:, :, 1:] - np.diff(hy, axis=2)[:, 1:])
        ey[1:, :, 1:] += 0.4 * (np.diff(hx, axis=2)[1:] - np.diff(hz, axis=0)[:, :, 1:])
        ez[1:, 1:, :] += 0.4 * (np.diff(hy, axis=0)[:, 1:] - np.diff(hx, axis=1)[1:])


def life(board: Array, steps: int) -> None:
    """Bytes and masks."""
    for _ in range(steps):
        rows = board[:-2] + board[1:-1] + board[2:]
        count = rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]
        board[1:-1, 1:-1] = (count == 3) | ((count == 4) & (board[1:-1, 1:-1] == 1))


def red_black(u: Array, f: Array, steps: int) -> None:
    """Strided, in place."""
    n, m = u.shape
    for _ in range(steps):
        for i, j in (1, 1), (2, 2), (1, 2), (2, 1):
            rows, columns = slice(i, n - 1, 2), slice(j, m - 1, 2)
            above_below = u[i - 1 : n - 2 : 2, columns] + u[i + 1 : n : 2, columns]
            beside = u[rows, j - 1 : m - 2 : 2] + u[rows, j + 1 : m : 2]
            u[rows, columns] = 0.25 * (above_below + beside - f[rows, columns])


def poisson(p: Array, b: Array, steps: int) -> float:
    """A convergence test on each sweep."""
    error, count = 1.0, 0
    while error > 1e-12 and count < steps:
        old = p.copy()
        around = old[1:-1, 2:] + old[1:-1, :-2] + old[2:, 1:-1] + old[:-2, 1:-1]
        p[1:-1, 1:-1] = 0.25 * (around - b[1:-1, 1:-1])
        p[:, 0], p[:, -1] = p[:, 1], p[:, -2]
        error = np.sqrt(np.sum((p - old) ** 2) / np.sum(old**2))
        count += 1
    return error


def perona_malik(image: Array, steps: int) -> None:
    """Padded, with an exponential for each face."""
    for _ in range(steps):
        padded = np.pad(image, 1, mode="edge")
        down, right = np.diff(padded[:, 1:-1], axis=0), np.diff(padded[1:-1], axis=1)
        down, right = down * np.exp(-4 * down**2), right * np.exp(-4 * right**2)
        image += 0.2 * (np.diff(down, axis=0) + np.diff(right, axis=1))


def schrodinger(psi: Array, before: Array, potential: Array, steps: int) -> None:
    """Complex and periodic."""
    for _ in range(steps):
        before += 0.1j * (wrapped_laplacian(psi) - potential * psi)
        psi, before = before, psi


def advection(q: Array, steps: int) -> None:
    """One dimension, with a limiter."""
    for _ in range(steps):
        left, right = q[1:-1] - q[:-2], q[2:] - q[1:-1]
        slope = np.where(left * right > 0, np.sign(left) * np.minimum(abs(left), abs(right)), 0)
        flux = q[1:-1] + 0.3 * slope
        q[2:-1] -= 0.4 * (flux[1:] - flux[:-1])


def runge_kutta(u: Array, steps: int) -> None:
    """Four stages a step."""

    def rate(a: Array) -> Array:
        return 0.1 * wrapped_laplacian(a) + 0.05 * a * (1 - a)

    for _ in range(steps):
        k1 = rate(u)
        k2 = rate(u + 0.5 * k1)
        k3 = rate(u + 0.5 * k2)
        u += (k1 + 2 * k2 + 2 * k3 + rate(u + k3)) / 6


def conduction(t: Array, k: Array, held: Array, steps: int) -> None:
    """Three dimensions, with a varying coefficient and a mask."""
    for _ in range(steps):
        fz = 0.5 * (k[1:] + k[:-1]) * (t[1:] - t[:-1])
        fy = 0.5 * (k[:, 1:] + k[:, :-1]) * (t[:, 1:] - t[:, :-1])
        fx = 0.5 * (k[..., 1:] + k[..., :-1]) * (t[..., 1:] - t[..., :-1])
        across = (fz[1:] - fz[:-1])[:, 1:-1, 1:-1] + (fy[:, 1:] - fy[:, :-1])[1:-1, :, 1:-1]
        t[1:-1, 1:-1, 1:-1] += 0.1 * (across + (fx[..., 1:] - fx[..., :-1])[1:-1, 1:-1])
        t[held] = 1


def noise(count: int, shape: tuple[int, ...], dtype: Any = np.float64) -> list[Array]:
    rng = np.random.default_rng(0)
    return [rng.uniform(0.1, 0.9, shape).astype(dtype) for _ in range(count)]


PROGRAMS: dict[Callable[..., Any], Callable[[], list[Array]]] = {
    burgers: lambda: noise(2, PLANE),
    cahn_hilliard: lambda: noise(1, PLANE),
    elastic: lambda: noise(6, PLANE, np.float32),
    maxwell: lambda: noise(2, (3, *CUBE), np.float32),
    life: lambda: [(noise(1, PLANE)[0] > 0.6).astype(np.uint8)],
    red_black: lambda: noise(2, PLANE),
    poisson: lambda: noise(2, PLANE),
    perona_malik: lambda: noise(1, PLANE, np.float32),
    schrodinger: lambda: [*noise(2, PLANE, np.complex128), *noise(1, PLANE)],
    advection: lambda: noise(1, (4_000_037,)),
    runge_kutta: lambda: noise(1, PLANE),
    conduction: lambda: [*noise(2, CUBE), noise(1, CUBE)[0] > 0.89],
}
