"""Lists that grow during the run, and long comprehensions. None may be unfolded."""

import numpy as np
import pytest

import tilery
from oracle import assert_same, check, evaluated, refusal, rough

STEPS = 200


def rebound(u):
    frames = []
    for _ in range(STEPS):
        u = u + 1
        frames.append(u)
    return frames


def sampled(u):
    frames = [u]
    for t in range(STEPS):
        u = u + 1
        u[0] = 0
        if t % 7 == 0:
            frames.append(u)
    return u, np.array(frames)


def after_inner_steps(u):
    frames = []
    for t in range(STEPS):
        for _ in range(12):
            u = np.roll(u, 1) + 1
        frames.append((t, u))
    return frames


def before_each_step(u):
    frames, u = [], u.copy()
    for t in range(STEPS):
        u[0] = t
        frames += [u]
        u = u / 2
    return u, frames


def by_index(u):
    levels = [u, 2 * u]
    for t in range(1, STEPS):
        levels.append(levels[t] / 2 - levels[t - 1])
    return np.array(levels), levels[3][0], levels[-2] + 0


def filled_in_place(u):
    levels = [u]
    for t in range(STEPS):
        levels.append(np.zeros_like(u))
        levels[-1][1:] = levels[t][:-1] + 1
    return levels


def joined(u):
    frames = []
    for t in range(STEPS):
        u *= 0.9
        if t % 9 == 0:
            frames.append(u.copy())
    return np.stack(frames), np.vstack(frames), np.max(frames, axis=0)


def summarised(u):
    values, pairs, frames = [], [], []
    for t in range(STEPS):
        u *= -0.9
        values.append(u[0])
        pairs.append((t, u[1]))
        frames.append(u.copy())
    return max(values), np.diff(values), np.array(pairs), np.column_stack(frames)


@pytest.mark.parametrize(
    "function",
    [
        rebound,
        sampled,
        after_inner_steps,
        before_each_step,
        by_index,
        filled_in_place,
        joined,
        summarised,
    ],
)
def test_a_list_holds_what_python_gives_it(function):
    # The items of a returned list are views of one block, which `check` would object to.
    assert_same(evaluated(function)(rough(5)), function(rough(5)))
    assert len(tilery.jit(function)._program(rough(5)).splitlines()) < STEPS


def test_compiled_frames():
    check(tilery.jit(sampled), rough((110, 120)))


def written_in_the_next_step(u):
    frames = []
    for t in range(STEPS):
        u[0] = t
        u = u / 2
        frames.append(u)
    return np.array(frames)


def written_in_an_inner_loop(u):
    frames = []
    for _ in range(STEPS):
        for k in range(12):
            u[0] = k
            u = u / 2
        frames.append(u)
    return np.array(frames)


def written_after_a_break(u):
    frames, u = [], u.copy()
    for _ in range(STEPS):
        frames.append(u)
        if u[0] > 50:
            break
        u = u + 1
    u[0] = 0
    return np.array(frames)


def written_through_the_argument(first):
    frames, u = [], first
    for _ in range(STEPS):
        frames.append(u)
        u = u + 1
    first[0] = 0
    return np.array(frames)


def written_through_the_list(u):
    frames = []
    for _ in range(STEPS):
        u = u + 1
        frames.append(u)
        frames[-1][0] = 0
    return u + 0


def returned_twice(u):
    frames = []
    for _ in range(STEPS):
        u = u + 1
        frames.append(u)
    return u, frames


def appended_twice(u):
    frames, u = [], u.copy()
    for _ in range(STEPS):
        frames.append(u)
    return frames


@pytest.mark.parametrize(
    "function",
    [
        written_in_the_next_step,
        written_in_an_inner_loop,
        written_after_a_break,
        written_through_the_argument,
        written_through_the_list,
        returned_twice,
        appended_twice,
    ],
)
def test_a_list_is_refused_where_a_copy_would_show(function):
    assert "append `u.copy()`" in refusal(function, rough(5))


def tabulated(u):
    ramp = np.array([u[i - 1] if u[i] > 0 else u[i] * i for i in range(len(u))])
    table = np.array([[x * j for j in range(len(u))] for x in u])
    return ramp, table, max(abs(a - b) for a, b in zip(u, ramp, strict=True)), sum(x for x in u)


def test_a_long_comprehension_is_a_loop():
    compiled = tilery.jit(tabulated)
    assert compiled._program(rough(40)) == compiled._program(rough(5000))
    check(compiled, rough(40))


@pytest.mark.parametrize(
    "function",
    [
        lambda u: np.array([0 if i < 5 else i / 2 for i in range(40)]),
        lambda u: np.array([1 if i < 50 else 2.0 for i in range(40)]),
        lambda u: np.array([u[:i] for i in range(40)]),
        lambda u: np.array([u[i + 1] for i in range(len(u))]),
        lambda u: sum(0.1 * i for i in range(40)),
    ],
)
def test_unlike_items_and_errors_are_as_in_python(function):
    check(function, rough(40))


def test_a_comprehension_keeps_its_side_effects():
    def counting(u):
        seen = [0]

        def visit(x):
            seen[0] += 1
            return x * seen[0]

        return np.array([visit(x) for x in u]), seen[0]

    check(counting, rough(40))
