"""Functions that build and rearrange arrays, against NumPy."""

import itertools

import numpy as np
import pytest

import tilery
from oracle import check, evaluated, refusal, rough

GRIDS = [(5, 7), (2, 3), (1, 4), (1, 1), (0, 3), (3, 0)]


def layouts(shape, dtype=np.float64):
    """Row-major, column-major, and reversed with gaps."""
    wide = rough(tuple(2 * extent for extent in shape), dtype)
    yield rough(shape, dtype)
    yield np.asfortranarray(rough(shape, dtype))
    yield wide[(slice(None, None, -2),) * len(shape)]


def every_grid(dtype=np.float64):
    return [array for shape in GRIDS for array in layouts(shape, dtype)]


def test_roll():
    run = evaluated(lambda a, shift, axis: np.roll(a, shift, axis))
    cases = [*itertools.product([0, 1, -1, 3, 7, -23], [0, -1, None])]
    cases += [((1, -2), (0, 1)), (2, (0, 1)), ((1, 2), 1), ((1, 2, 3), (0, 1)), (1, 2)]
    for a, (shift, axis) in itertools.product(every_grid(), cases):
        check(run, a, shift, axis)


def test_a_periodic_stencil_wider_than_its_array():
    def seven_points(a):
        return sum(np.roll(a, shift) for shift in range(-3, 4))

    assert tilery.jit(seven_points)(np.array([1, 2])).tolist() == [11, 10]


def test_roll_by_a_loops_index():
    def spin(a, steps):
        for step in range(steps):
            a += np.roll(a, step, axis=1)

    for steps in (3, 12, 30):
        check(spin, rough((2, 13)), steps)


def test_a_literal_table_gives_constants():
    def stream(f, steps):
        cx = np.array([0, 1, 0, -1, 0])
        c = np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]])
        for _ in range(steps):
            for i in range(5):
                f[i] = np.roll(np.roll(f[i], -cx[i], axis=0), c[i], axis=(1, 0))
        for i in range(5):
            f[i] += np.roll(f[i], c.T[1, i], axis=1)

    check(stream, rough((5, 6, 7)), 4)
    check(tilery.jit(stream), rough((5, 16, 17)), 4)


def test_a_table_that_is_written_is_read_afresh():
    def count(a, steps):
        table = np.array([1, 2])
        for step in range(steps):
            a[step] = table[0]
            if step % 5 == 4:
                table[0] += table[1]
        return table

    check(count, rough(23), 23)


def test_literals():
    def literals(a, x):
        a[0] = [1, 2, x]
        return (
            np.array([1, 2]), np.array([[1, 2.5], [True, x]]), np.array([a, -a]), np.array(x),
            np.array([]), np.array(a, np.float32), np.asarray(range(2, 9, 3), float), np.asarray(a),
            np.array([a[0], (1, 2, 3)]), a[1].tolist(), a[:1, :1].item(),
        )  # fmt: skip

    check(literals, rough((2, 3)), 0.25)
    assert check(lambda a: np.array([a, a[1:]]), rough(3)) is ValueError


def test_reshape():
    def reshapes(a):
        m, n = a.shape
        return (
            a.flatten(), a.flatten("F"), 2 * a.ravel(), a.reshape(m, 1, n), a.reshape(n, m) + 1,
            (a + 1).reshape(-1), a[:, :1].reshape(m) * 1, np.reshape(a, (n, m), order="F").copy(),
        )  # fmt: skip

    for a in every_grid():
        check(reshapes, a)
    check(tilery.jit(reshapes), rough((13, 18)))
    for shape in [(-1, 1), (3, -1), (2, 2, 3), (5, -1), (-1, -1), (0, -1), 13]:
        check(lambda a, shape: a.reshape(shape).copy(), rough(12), shape)


def test_a_reshaped_temporary_may_be_written():
    def step(x, n, steps):
        for _ in range(steps):
            u = (2 * x).reshape(n, n)
            u[0] = 0
            x = u.T.ravel()
        return x

    check(step, rough(16), 4, 3)


def writes_to_the_copy(a):
    a.ravel()[0] = 1


def writes_to_the_original(a):
    flat = a.ravel()
    a[0] = 1
    return flat + 1


def writes_in_a_later_iteration(a):
    flat, total = a.ravel(), 0.0
    for _ in range(20):
        total += flat[0]
        a += 1
    return total


@pytest.mark.parametrize(
    "function",
    [writes_to_the_copy, writes_to_the_original, writes_in_a_later_iteration, lambda a: a.ravel()],
)
def test_a_reshaped_copy_never_passes_for_a_view_where_that_shows(function):
    assert "share its cells" in refusal(function, rough((3, 4)))
