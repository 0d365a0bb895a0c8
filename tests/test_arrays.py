"""Functions that build and rearrange arrays, against NumPy."""

import itertools
import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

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
    run = evaluated(lambda a, shift, axis: np.roll(a, shift, axis).copy())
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
            (a + 1).reshape(-1) * 2, a[:, :1].reshape(m) * 1,
            np.reshape(a, (n, m), order="F").copy(),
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


def writes_to_a_table(a):
    table = np.arange(6)
    grid = table.reshape(2, 3)
    table[0] = 7
    return grid[0, 0]


def writes_in_a_later_iteration(a):
    flat, total = a.ravel(), 0.0
    for _ in range(20):
        total += flat[0]
        a += 1
    return total


@pytest.mark.parametrize(
    "function",
    [
        writes_to_the_copy,
        writes_to_the_original,
        writes_to_a_table,
        writes_in_a_later_iteration,
        lambda a: a.ravel(),
    ],
)
def test_a_reshaped_copy_never_passes_for_a_view_where_that_shows(function):
    assert "share its cells" in refusal(function, rough((3, 4)))


@pytest.mark.parametrize("mode", ["constant", "edge", "wrap", "reflect", "symmetric", "mirror"])
def test_pad(mode):
    run = evaluated(lambda a, widths: np.pad(a, widths, mode))
    widths = [0, 1, (2, 3), ((1, 0), (0, 2)), ((1,), (2,)), [(11, 9), (8, 16)], -1, 1.0, (1, 2, 3)]
    for a, width in itertools.product(every_grid(), widths):
        check(run, a, width)


@pytest.mark.parametrize("mode", ["reflect", "symmetric"])
def test_odd_reflection(mode):
    def odd(a, widths):
        return np.pad(a, widths, mode, reflect_type="odd")

    for a in (rough((3, 5)), rough((1, 4), np.int8)):
        check(odd, a, ((1, 2), (3, 0)))
    assert "wider" in refusal(odd, rough(3), 4)


def test_pad_with_constants():
    for values in (2.5, (1, 2), ((1, 2), (3, 4))):
        check(lambda a, x: np.pad(a, (1, 2), constant_values=x), rough((2, 3), np.int32), values)
    assert check(lambda a: np.pad(a, 1, "edge", constant_values=1), rough(3)) is ValueError


@pytest.mark.parametrize("mode", ["constant", "edge", "wrap", "reflect"])
def test_a_padded_stencil_compiled(mode):
    def heat(u, steps):
        for _ in range(steps):
            p = np.pad(u, 1, mode=mode)
            u += 0.1 * (p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2] - 4 * u)

    check(tilery.jit(heat), rough((33, 41)), 7)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8, bool])
def test_differences_and_running_sums(dtype):
    for a, axis in itertools.product(every_grid(dtype), [0, -1, 2]):
        for order in (0, 1, 3, -1):
            check(lambda a, n, axis: np.diff(a, n, axis), a, order, axis)
        check(lambda a, axis: np.diff(a, axis=axis, prepend=0, append=a), a, axis)
        check(lambda a, axis: (a.cumsum(axis), np.cumsum(a), np.cumprod(a, 0)), a, axis)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
@pytest.mark.parametrize("edge", [1, 2])
def test_gradient(dtype, edge):
    run = evaluated(lambda a, steps, axis: np.gradient(a, *steps, axis=axis, edge_order=edge))
    for a in every_grid(dtype):
        uneven, even = np.cumsum(rough(a.shape[1]) + 5), np.arange(a.shape[0]) * 3
        for steps in [(), (0.3,), (0.3, np.float64(0.7)), (1, 2, 3)]:
            check(run, a, steps, None)
        if min(a.shape) > 1:
            check(run, a, (even, uneven), None)
            assert check(run, a, (uneven[1:],), -1) is ValueError


def test_trapezoid():
    y, x = np.floor(rough((4, 6))), np.arange(6) ** 2
    check(lambda y, x: (np.trapezoid(y, x), np.trapezoid(y, dx=0.5, axis=0)), y, x)


def test_joins():
    def joins(a, b):
        return (
            np.concatenate([a, b]), np.concatenate((a, b, a), -1), np.concatenate((a, b), None),
            np.stack([a, b]), np.stack((a, b), -1), np.hstack([a, b]), np.vstack((a, b)),
            np.dstack([a, b]), np.column_stack([a, b]), np.append(a, b), np.append(a, b, 0),
        )  # fmt: skip

    for shape in [*GRIDS, (4,), (0,), (2, 3, 2)]:
        check(joins, rough(shape, np.float32), rough(shape, np.int32))
    assert check(lambda a, b: np.vstack([a, b]), rough((2, 3)), rough((2, 4))) is ValueError
    assert check(lambda a, b: np.stack([a, b]), rough(3), rough(4)) is ValueError
    check(
        lambda a: (np.concatenate(([0], a, [a[0]])), np.append(a, 1), np.hstack((1, a))), rough(4)
    )
    check(lambda a: (np.r_[0, a, a[-1], 1:3], np.c_[a, a], np.r_[0:1:4j]), rough(4, np.float32))
    check(lambda a: (np.split(a, 3), np.split(a, [1, 9], axis=1)), rough((6, 4)))


def test_repetitions():
    for a, times in itertools.product(every_grid(), [0, 1, 3, -1]):
        check(lambda a, k: (a.repeat(k), np.repeat(a, k, 1), np.repeat(a[None], k, 0)), a, times)
        check(lambda a, k: (+np.tile(a, k), +np.tile(a, (2, k, 1)), +np.tile([1, 2], k)), a, times)
    check(lambda a: +np.kron(a, np.array([[1, 2], [3, 4]])), rough((3, 5)))


def test_ranges():
    ranges = [(5,), (0,), (-2,), (2, 11, 3), (9, 1, -2), (0, 1, 0.1), (-0.3, 7.1, 0.7), (2.5,)]
    for bounds, dtype in itertools.product([*ranges, (1, 2, 0)], [None, float, np.float32, int]):
        check(lambda bounds, dtype: np.arange(*bounds, dtype=dtype), bounds, dtype)
    ends = [(0, 1), (-0.3, 7.1), (2, 2), (0.0, 5e-324), (np.float32(0.1), 3.0)]
    for (a, b), count, closed in itertools.product(ends, [0, 1, 2, 13, -1], [True, False]):
        check(lambda a, b, n, closed: +np.linspace(a, b, n, endpoint=closed), a, b, count, closed)
    check(lambda n: (+np.linspace(-3, 9, n, dtype=int), np.linspace(0, 1, retstep=True)[1]), 8)


def test_grids():
    def grids(x, y, n):
        return (
            np.meshgrid(x, y), np.meshgrid(x, y, x, indexing="ij"), np.meshgrid(x, y, sparse=True),
            np.indices((n, 2)), np.mgrid[:n, 1:7:2], np.mgrid[0:1:4j, 0:2:0.3], np.mgrid[0:1:5j],
            [+axis for axis in np.ogrid[-n:n, :2]], np.eye(n), np.eye(n, 4, 1, bool),
        )  # fmt: skip

    for n in (0, 1, 3):
        check(grids, rough(n), rough(4, np.int32), n)


def test_views():
    def views(a):
        return (
            a.transpose(1, 2, 0), a.transpose((2, 0, 1)), np.transpose(a), a.swapaxes(0, -1),
            np.moveaxis(a, 0, -1), np.moveaxis(a, (0, 1), (2, 0)), np.flip(a), np.flip(a, 1),
            np.flipud(a), np.fliplr(a), np.rot90(a), np.rot90(a, -2), a.squeeze(),
            np.expand_dims(a, (0, -1)), np.ndim(a), np.size(a), np.size(a, 1), np.shape(2.0),
            np.ascontiguousarray(a.T) + 1, np.broadcast_to(a, (2, *a.shape)) * 2,
        )  # fmt: skip

    for shape in [(2, 3, 4), (3, 1, 2), (0, 2, 1)]:
        for a in layouts(shape):
            check(views, a)
    assert check(lambda a: np.broadcast_to(a, (2, 3)).fill(0), rough(3)) is ValueError
    assert check(lambda a: a.squeeze(0), rough(3)) is ValueError


def test_products():
    def products(a, b, c):
        return (
            a @ b, np.dot(a, b), a.dot(b[:, 0]), a[0] @ b, np.dot(a[0], b[:, 1]), c @ b,
            np.dot(a, c.transpose(0, 2, 1)), np.inner(a, c), np.outer(a[0], b), np.dot(2, a),
            +np.tensordot(c, a), +np.tensordot(a, c, (1, 2)), +np.einsum("ij,kij->k", a, c),
            +np.einsum("...j,jk", c, b), np.einsum("ii", a[:, :3]), np.vdot(a, a),
        )  # fmt: skip

    for inner, dtype in itertools.product([3, 40], [np.float64, np.int32]):
        a, b, c = (
            np.floor(rough(s)).astype(dtype) for s in [(3, inner), (inner, 2), (2, 3, inner)]
        )
        check(lambda a, b, c: [x + 1 for x in products(a, b, c)], a, b, c)
    assert check(lambda a: a @ a, rough((2, 3))) is ValueError
    assert check(lambda a: np.einsum("ij,jk->iq", a, a), rough((2, 2))) is ValueError


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_convolve(mode):
    run = evaluated(lambda a, v: (np.convolve(a, v, mode), np.correlate(a, v, mode)))
    for m, n in itertools.product([0, 1, 4, 7], [1, 2, 3, 6]):
        check(run, rough(m, np.int64), rough(n, np.int64, seed=1))


def test_select():
    check(lambda a: np.select([a < -1, a[0] > 1], [a, 2], -a), rough((3, 4), np.float32))
    check(lambda a, b: np.copyto(a, b, where=b > 0), rough((3, 4)), rough(4, seed=1))


def test_diagonals():
    def diagonals(a, k):
        parts = np.diag(a, k) + 1, a.diagonal() * 2, np.trace(np.floor(a)), np.diag(a[:, 0], k)
        np.fill_diagonal(a, 3)
        return parts

    for shape, k in itertools.product([(3, 5), (4, 2), (0, 1)], [0, 1, -2, 7]):
        check(diagonals, rough(shape), k)


def test_insert_and_delete():
    for at, axis in itertools.product([0, 2, 3, -1, 20], [None, 0, 1]):
        check(lambda a, at, axis: np.delete(a, at, axis), rough((3, 4)), at, axis)
        for values in (1.5, [1, 2, 3], rough((2, 4))):
            check(lambda a, at, x, axis: np.insert(a, at, x, axis), rough((3, 4)), at, values, axis)


def test_methods_of_ufuncs():
    check(lambda a: (np.subtract.outer(a, a[0]), np.add.accumulate(a)), rough((3, 4)))


def test_unravel_index():
    check(lambda a: np.unravel_index(a.argmax(), a.shape), rough((3, 4, 5)))
    assert check(lambda k: np.unravel_index(k, (2, 3)), 6) is ValueError


def test_sizes_that_grow_past_all_bounds_are_refused():
    def double(a):
        for _ in (0,) * 70:
            a = np.concatenate([a, a])

    assert "too large" in refusal(double, rough(3))


def test_cross():
    check(lambda a, b: +np.cross(a, b), rough((4, 3)), rough(3, seed=1))
    check(lambda a, b: +np.cross(a, b, axis=0), rough((3, 2, 4)), rough((3, 2, 4), seed=1))


def test_sliding_windows():
    def life(cells):
        counts = sliding_window_view(np.pad(cells, 1, "wrap"), (3, 3)).sum(axis=(2, 3))
        return counts, np.lib.stride_tricks.sliding_window_view(cells, 2, 0).max(-1)

    for shape in [(2, 1), (1, 4), (5, 6)]:
        check(life, rough(shape, bool))
    check(tilery.jit(life), rough((15, 36), bool))


VELOCITIES = np.array([c for c in itertools.product([0, 1, -1], repeat=3) if not all(c)], np.int32)


def by_index(f, c):
    for i in range(len(f)):
        f[i] = np.roll(f[i], (-c)[i], axis=(0, 1, 2))


def by_rows(f, c):
    for i, (cx, cy, _) in enumerate(VELOCITIES):
        f[i, 1:-1] = np.roll(f[i], cy, axis=1)[1 - cx : f.shape[1] - 1 - cx]


@pytest.mark.parametrize("stream", [by_index, by_rows])
def test_a_table_from_outside_gives_constants(stream):
    run, f = evaluated(stream), rough((19, 4, 3, 5))
    assert not re.search(r"\bt\d", tilery.jit(stream)._program(f, VELOCITIES))
    for table in (VELOCITIES, 7 * VELOCITIES, VELOCITIES[::-1]):
        check(run, f, table)
