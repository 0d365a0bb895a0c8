"""Conway's Game of Life on a torus. Usage: life.py [PICTURE.png]"""

import sys
from typing import Any

import numpy as np
import picture

import tilery

# The R-pentomino settles at this generation, with this many cells. Six gliders are among them.
GENERATIONS, POPULATION = 1103, 116


@tilery.jit
def evolve(board: np.ndarray, generations: int) -> np.ndarray:
    for _ in range(generations):
        neighbours = sum(
            np.roll(board, (i, j), axis=(0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j
        )
        board = ((neighbours == 3) | ((board == 1) & (neighbours == 2))).astype(np.uint8)
    return board


def r_pentomino(size: int = 640) -> np.ndarray:
    """By default the board is so large that the gliders do not meet."""
    board, middle = np.zeros((size, size), np.uint8), size // 2
    board[middle - 1 : middle + 2, middle - 1 : middle + 2] = [[0, 1, 1], [1, 1, 0], [0, 1, 0]]
    return board


def problem(size: int) -> tuple[Any, tuple[Any, ...]]:
    return evolve, (np.random.default_rng(0).integers(0, 2, (size, size), np.uint8), 100)


def main(path: str = "life.png") -> None:
    board, visits = r_pentomino(), np.zeros((640, 640))
    for _ in range(GENERATIONS):
        board = evolve(board, 1)
        visits += board
    print(f"Generation {GENERATIONS} has {board.sum()} cells; it is known to have {POPULATION}")
    trails = np.where(board, 1, 0.6 * np.log1p(visits) / np.log1p(GENERATIONS))
    picture.save(trails[256:384, 266:394], path, zoom=3)


if __name__ == "__main__":
    main(*sys.argv[1:2])
