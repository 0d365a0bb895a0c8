"""Tuples and lists that the run looks into, and arrays that it chooses between."""

import numpy as np
import pytest

import tilery
from oracle import check, refusal, rough

STEPS = 200


def saving(u, wanted):
    frames = []
    for t in range(STEPS):
        u *= 0.99
        if t in wanted:
            frames.append(u.copy())
        if t not in wanted:
            u += 1
    return np.array(frames)


@pytest.mark.parametrize(
    "wanted",
    [(1, 3, 50), [0, 199.0], {7, 9}, np.array([4, 60]), range(5, 90, 7), range(150, 20, -9)],
)
def test_a_step_among_some(wanted):
    assert check(saving, rough(4), wanted) is None


def placed(u, steps):
    out, marks = np.zeros((3, len(u))), [1, 3, 50]
    for t in range(steps):
        u += 1
        if t in marks or t == 70:
            out[marks.index(t)] = u
    return out


def test_the_place_of_a_step():
    assert check(placed, rough(4), 60) is None
    assert check(placed, rough(4), 80) is ValueError


def ant(u, steps):
    moves, gains = [(1, 0), (0, 1), (-1, 0), (0, -1)], [1.0, -0.5, 0.2, 0.1, 0.3]
    x = y = k = 0
    for t in range(steps):
        k = (k + (1 if u[x, y] > 0 else -1)) % 4
        u[x, y] *= -gains[t % 5]
        dx, dy = moves[k]
        x, y = (x + dx) % u.shape[0], (y + dy) % u.shape[1]


def test_items_that_the_run_picks():
    check(tilery.jit(ant), rough((6, 7)), STEPS)
    assert check(lambda u: (1.5, 2.5)[int(u[0])], np.array([2.0])) is IndexError
    assert "only known during the run" in refusal(lambda u: (1, 2.5)[int(u[0])], np.ones(1))


def relaxed(u, v, steps):
    for _ in range(steps):
        for _ in range(30):
            v[1:-1] = (u[2:] + u[:-2]) / 4
            u, v = v, u
            if np.abs(u - v)[1:-1].max() < 0.1:
                break
        u *= 3
    return u


def swapped_sometimes(u, v, steps):
    for _ in range(steps):
        v[1:] = 0.5 - u[:-1]
        if v.flatten()[-1] > 0:
            u, v = v, u
        u *= -1
    return u, v


@pytest.mark.parametrize("function", [relaxed, swapped_sometimes])
def test_a_swap_that_the_data_decide(function):
    for seed in range(4):
        check(function, rough(6, seed=seed), rough(6, seed=9), 11)
    check(tilery.jit(function), rough((110, 120)), rough((110, 120), seed=1), 11)


@pytest.mark.parametrize("tolerance", [0.5, 0.0])
def test_a_record_that_is_cut_short(tolerance):
    def converge(u, tolerance):
        errors = np.zeros(STEPS)
        for t in range(STEPS):
            u *= 0.9
            errors[t] = np.abs(u).max()
            if errors[t] < tolerance:
                errors = errors[: t + 1]
                break
        return errors + 0

    check(converge, rough(5), tolerance)
