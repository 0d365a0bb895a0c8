"""Tiles that work in the user's arrays, and the sweeps that share their kernels, stay exact."""

import itertools

import numpy as np
import pytest

import tilery

INSIDE = np.s_[1:-1, 1:-1, 1:-1]


def star(u, reach=1):
    def moved(axis, by):
        starts = [reach + by * (k == axis) for k in range(u.ndim)]
        return u[tuple(slice(at, at - 2 * reach or None) for at in starts)]

    steps = [by for by in range(-reach, reach + 1) if by]
    return sum(moved(axis, by) / (9 * by * by) for axis in range(u.ndim) for by in steps)


def swap(u, v, w, steps):
    for _ in range(steps):
        v[INSIDE] = star(u)
        u, v = v, u


def wide_leapfrog(u, v, w, steps):
    inside = np.s_[3:-3, 3:-3, 3:-3]
    for _ in range(steps):
        v[inside] = w[inside] * star(u, 3) - 0.5 * v[inside]
        u, v = v, u


def insulated(u, v, w, steps):
    for t in range(steps):
        v[INSIDE] = star(u)
        v[0], v[:, -1], v[:, :, 0] = v[1], v[:, -2], v[:, :, 1]
        v[2, 3, 4] += t
        u, v = v, u


def staggered(u, v, w, steps):
    for _ in range(steps):
        u[1:] -= 0.4 * (w[1:] - w[:-1])
        v[:, :, 1:] -= 0.4 * (w[:, :, 1:] - w[:, :, :-1])
        flux = u[1:, :, :-1] - u[:-1, :, :-1] + v[:-1, :, 1:] - v[:-1, :, :-1]
        w[:-1, 1:, :-1] -= 0.2 * (flux[:, 1:] + flux[:, :-1])


def assert_exact(kernel, make, threads):
    expected, actual = make(), make()
    results = kernel(*expected), tilery.jit(kernel, threads=threads)(*actual)
    for wanted, got in [*zip(expected, actual, strict=True), results]:
        np.testing.assert_equal(got, wanted)


def fields(shape, order="C"):
    rng = np.random.default_rng(2)
    return [np.asarray(rng.uniform(0, 1, shape), order=order) for _ in range(3)]


@pytest.mark.parametrize("kernel", [swap, wide_leapfrog, insulated, staggered])
def test_three_dimensions(kernel, monkeypatch):
    monkeypatch.setenv("TILERY_CACHE_BYTES", "2048,1048576")
    assert "skewed" in str(tilery.jit(kernel).explain(*fields((40, 40, 40)), 10))
    shapes = [(60, 70, 45), (9, 150, 31), (150, 9, 31), (33, 35, 200)]
    for threads, shape in itertools.product([1, 3, 8], shapes):
        assert_exact(kernel, lambda shape=shape: [*fields(shape), 23], threads)


def shots(u, v, w, sources, receivers, steps):
    inside = (slice(1, -1),) * u.ndim
    traces, strength = np.zeros((steps, len(receivers[0]))), 1.0
    for t in range(steps):
        v[inside] = star(u) - 0.5 * v[inside]
        strength *= 0.9
        v[sources] += strength * w[sources]
        np.add.at(v, sources, t)
        traces[t] = 2 * v[receivers]
        u, v = v, u
    return traces


def points(shape, count, seed):
    """Some are negative, some at the edges, and some the same."""
    rng = np.random.default_rng(seed)
    return tuple(np.append(rng.integers(-n, n, count), [0, n - 1, 2, 2]) for n in shape)


@pytest.mark.parametrize("shape, order", [((150, 410), "C"), ((41, 37, 50), "F")])
def test_sources_and_receivers_at_arrays_of_indices(shape, order, monkeypatch):
    monkeypatch.setenv("TILERY_CACHE_BYTES", "2048,262144")
    for threads, count in (1, 3), (3, 90), (5, 500), (2, 20_000):

        def make(count=count):
            return [*fields(shape, order), points(shape, count, 0), points(shape, count, 1), 21]

        assert_exact(shots, make, threads)
    assert "@time_tiles" in tilery.jit(shots).emit("mlir", *make())


def test_a_source_outside_the_grid_stops_the_first_step():
    outcomes = []
    for kernel in shots, tilery.jit(shots):
        arrays, inside = fields((150, 410)), points((150, 410), 3, 0)
        with pytest.raises(IndexError):
            kernel(*arrays, (inside[0] + 300, inside[1]), inside, 9)
        outcomes.append(arrays)
    np.testing.assert_equal(*outcomes)


def red_black(u, v, w, steps):
    corners = sorted(itertools.product((1, 2), repeat=3), key=lambda it: sum(it) % 2)
    for _ in range(steps):
        for i, j, k in corners:
            across = u[i - 1 : -2 : 2, j:-1:2, k:-1:2] + u[i:-1:2, j + 1 :: 2, k:-1:2]
            u[i:-1:2, j:-1:2, k:-1:2] = 0.3 * (across + u[i:-1:2, j:-1:2, k - 1 : -2 : 2])


def four_colours(u, v, w, steps):
    for _ in range(steps):
        for i, j in (1, 1), (2, 2), (2, 1), (1, 2):
            u[i:-1:2, j:-1:2] = 0.5 * (u[i - 1 : -2 : 2, j + 1 :: 2] + u[i:-1:2, j - 1 : -2 : 2])


@pytest.mark.parametrize("kernel, shape", [(red_black, (30, 41, 52)), (four_colours, (130, 261))])
def test_colours_are_joined_only_if_they_do_not_read_each_other(kernel, shape):
    for grown in 0, 1:
        assert_exact(kernel, lambda by=grown: [*fields([n + by for n in shape]), 7], 3)


def smooth(u, v, w, steps):
    for _ in range(steps):
        u[(slice(1, -1),) * u.ndim] = star(u)


@pytest.mark.parametrize("shape", [(20_000, 5), (5, 20_000), (120, 130, 6), (3_000, 5, 7)])
def test_thin_grids_are_tiled(shape):
    assert "a time-tiled loop" in str(tilery.jit(smooth).explain(*fields(shape), 30))
    assert_exact(smooth, lambda: [*fields(shape), 30], 3)


def test_spare_blocks_in_a_batch_of_grids(monkeypatch):
    def each(u, v, w, steps):
        for _ in range(steps):
            u[:, 1:-1, 1:-1] = 0.5 * (u[:, :-2, 2:] + u[:, 2:, :-2])

    monkeypatch.setenv("TILERY_CACHE_BYTES", "4096,65536")
    assert_exact(each, lambda: [*fields((2, 3000, 40)), 9], 2)


@pytest.mark.parametrize("columns", [2048, 2051])
def test_streaming_stores_write_only_their_cells(columns):
    def sweep(u, v):
        v[1:-1, 1:-1] = star(u)

    compiled = tilery.jit(sweep, threads=2)
    u = np.random.default_rng(0).uniform(0, 1, (2200, columns))
    assert "nontemporal" in compiled.emit("mlir", u, u.copy())
    for offset in 0, 8, 24, 3:
        expected, actual = (np.ones(u.nbytes + 64, np.uint8) for _ in range(2))
        for function, memory in (sweep, expected), (compiled, actual):
            function(u, memory[offset:][: u.nbytes].view(u.dtype).reshape(u.shape))
        assert np.array_equal(actual, expected)
