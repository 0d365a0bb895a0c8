"""Functions that find places, and indices that stay the same throughout a loop."""

import math

import numpy as np
import pytest

import tilery
from oracle import check, check_midway, refusal, rough


def over_pairs(u):
    for i, j in zip(*np.where(u > 1), strict=True):
        u[i, j] = u[i - 1, j]


def over_rows(u):
    for i, j in np.argwhere(u > 1):
        u[i, j] += u[i, j - 1]


def by_count(u):
    where, values = np.where(u > 0), u[u > 0]
    for k in range(len(values)):
        u[where[0][k], where[1][k]] = values[k - 1] + k
    return values.max(initial=0)


def masked(u):
    np.putmask(u, u > 1, 0)
    np.putmask(u, u < 0, 2 * u)


@pytest.mark.parametrize("shape", [(5, 6), (1, 1), (0, 3)])
@pytest.mark.parametrize(
    "function",
    [
        over_pairs,
        over_rows,
        by_count,
        masked,
        lambda u: (np.argwhere(u > 0) + 1, np.flatnonzero(u > 0) + 1),
        lambda u: (np.where(u > 0)[1][0], u[u > 0][-1]),
        lambda u: np.piecewise(u, [u < -1, u > 1], [lambda x: -2 * x, np.abs, 3]),
        lambda u: np.piecewise(u, [u < 1, u > -1], [1, 2]),
        lambda u: (np.polyval([1, -2.5, 3], u), np.polyval([1, 2], 0.5)),
    ],
)
def test_selected_cells(function, shape):
    check(function, rough(shape))


def test_a_selection_is_not_gathered_in_each_iteration():
    def indexed(u):
        where = np.flatnonzero(u > 0)
        for k in range(len(u)):
            u[k] = where[0]

    assert "by their positions" in refusal(indexed, rough(9))


def searched(x, xs, ys):
    values = np.interp(x, xs, ys), np.interp(xs, xs, ys, 7, right=8), np.interp(0.5, xs, ys)
    return values, np.searchsorted(xs, x), np.searchsorted(xs, xs, side="right")


@pytest.mark.parametrize("length", [2, 3, 255, 256])
def test_searches(length):
    x, xs, ys = 1.5 * rough((4, 5)), np.sort(rough(length, seed=1)), rough(length, seed=2)
    x[0, :3] = np.nan, np.inf, xs[1]
    ys[1] = np.inf
    check(searched, x, xs, ys)
    check(searched, x, np.round(xs), ys)


def test_compiled_searches():
    check(tilery.jit(searched), rough((110, 120)), np.sort(rough(300)), rough(300, seed=2))


def test_unsorted_points_are_refused():
    with pytest.raises(tilery.CompileError, match="rising order"):
        tilery.jit(searched)._evaluate(rough(4), np.array([0.0, 2, 1]), rough(3))


def driven(u, where, steps):
    for t in np.linspace(0, 1, steps):
        u[1:-1] = (u[2:] + u[:-2]) / 2
        u[where[0]] += math.sqrt(t)
        u[where] *= 0.5


@pytest.mark.parametrize("where", [[3, -1], [3, 9], [9, 3]])
def test_a_fixed_index_raises_at_its_statement(where):
    check_midway(tilery.jit(driven), rough(9), np.array(where), 20)


def test_a_fixed_index_is_read_once():
    body = tilery.jit(driven)._program(rough(9), np.array([3, 4]), 20).split("\n  for ")[-1]
    assert "a1[0]" not in body
    assert "maximum" not in body


def test_an_index_that_the_loop_writes_is_read_each_time():
    def wandering(u, where, alias):
        for _ in range(20):
            u[where[0]] += 1
            alias[0] += 1

    where = np.array([0])
    assert check_midway(wandering, rough(9), where, where[:]) is IndexError


def test_checks_on_evenly_spaced_times_allow_tiling():
    def heated(u, steps):
        for t in np.linspace(0, 1, steps):
            u[1:-1] = (u[2:] + u[:-2]) / 2
            u[0] = math.sqrt(t)

    assert "@time_tiles" in tilery.jit(heated).emit("mlir", np.ones((2000, 2000)), 100)
