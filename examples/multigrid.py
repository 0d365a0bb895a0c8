"""V-cycles for Poisson's equation on a periodic cube: the NAS benchmark MG.

The operators and the right-hand side are those of Bailey et al., "The NAS Parallel Benchmarks"
(1994). Usage: multigrid.py [PICTURE.png]
"""

import sys
from typing import Any

import numpy as np
import picture

import tilery

# The norm of the residual after four cycles on 32^3 cells, which is class S.
NAS_NORM = 5.307707005734e-5

# The weights of a cell, and of those that share a face, an edge and a corner with it.
POISSON = (-8 / 3, 0, 1 / 6, 1 / 12)
SMOOTHER = (-3 / 8, 1 / 32, -1 / 64, 0)
RESTRICTION = (1 / 2, 1 / 4, 1 / 8, 1 / 16)


def stencil(weights: tuple[float, ...], u: np.ndarray) -> np.ndarray:
    p = np.pad(u, 1, mode="wrap")
    line = p[1:-1, 1:-1]
    beside = p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:]
    diagonal = p[:-2, :-2] + p[:-2, 2:] + p[2:, :-2] + p[2:, 2:]
    faces = line[..., :-2] + line[..., 2:] + beside[..., 1:-1]
    edges = beside[..., :-2] + beside[..., 2:] + diagonal[..., 1:-1]
    corners = diagonal[..., :-2] + diagonal[..., 2:]
    terms = [w * cells for w, cells in zip(weights, (u, faces, edges, corners), strict=True) if w]
    return sum(terms[1:], terms[0])


def prolong(coarse: np.ndarray) -> np.ndarray:
    """Linear interpolation along each axis. The coarse cells are the odd fine ones."""
    n = 2 * len(coarse)
    fine = np.empty((n, n, n))
    fine[1::2, 1::2, 1::2] = coarse
    fine[::2, 1::2, 1::2] = 0.5 * (coarse + np.roll(coarse, 1, axis=0))
    fine[:, ::2, 1::2] = 0.5 * (fine[:, 1::2, 1::2] + np.roll(fine[:, 1::2, 1::2], 1, axis=1))
    fine[:, :, ::2] = 0.5 * (fine[:, :, 1::2] + np.roll(fine[:, :, 1::2], 1, axis=2))
    return fine


def v_cycle(residual: np.ndarray) -> np.ndarray:
    """A correction that removes most of the residual."""
    if len(residual) <= 2:
        return stencil(SMOOTHER, residual)
    z = prolong(v_cycle(stencil(RESTRICTION, residual)[1::2, 1::2, 1::2]))
    return z + stencil(SMOOTHER, residual - stencil(POISSON, z))


@tilery.jit
def solve(charge: np.ndarray, cycles: int) -> tuple[np.ndarray, float]:
    """The potential, and the root mean square of its residual."""
    u = np.zeros_like(charge)
    residual = charge.copy()
    for _ in range(cycles):
        u += v_cycle(residual)
        residual = charge - stencil(POISSON, u)
    return u, np.sqrt(np.mean(residual**2))


def charges(n: int) -> np.ndarray:
    """-1 and +1 where the benchmark's random numbers are among the ten least and greatest."""
    random = np.cumprod(np.full(n**3, 5**13, np.uint64)) * np.uint64(314159265) % np.uint64(2**46)
    order = np.argsort(random)
    charge = np.zeros(n**3)
    charge[order[:10]], charge[order[-10:]] = -1, 1
    return charge.reshape(n, n, n)


def problem(size: int) -> tuple[Any, tuple[Any, ...]]:
    """A cube with about as many cells as a square of this size."""
    return solve, (charges(2 ** round(np.log2(size) * 2 / 3)), 4)


def main(path: str = "multigrid.png") -> None:
    _, norm = solve(charges(32), 4)
    print(f"The residual's norm is {norm:.12e}; NAS has {NAS_NORM:.12e}")
    u, _ = solve(charges(128), 4)
    picture.save(u.sum(axis=0), path, signed=True, zoom=3)


if __name__ == "__main__":
    main(*sys.argv[1:2])
