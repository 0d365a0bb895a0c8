"""Compiled sums are accurate, and have the same bits for any threads, tiles and vector width."""

import math

import numpy as np
import pytest

import tilery
from oracle import check, rough


def totals(u, v):
    v[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    change = np.sum((v[1:-1, 1:-1] - u[1:-1, 1:-1]) ** 2)
    return change, u.sum(), u[0].sum(), u.sum(axis=0), u.sum(axis=1), np.abs(v).max()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_bits_of_a_sum_do_not_depend_on_the_schedule(dtype, monkeypatch):
    u = rough((131, 2003), dtype)
    expected, results = totals(u, np.zeros_like(u)), []
    for threads, isa, caches in [(1, "", ""), (3, "generic", "2048,32768"), (5, "", "512,8192")]:
        monkeypatch.setenv("TILERY_ISA", isa)
        monkeypatch.setenv("TILERY_CACHE_BYTES", caches)
        actual = tilery.jit(totals, threads=threads)(u, np.zeros_like(u))
        results.append([np.asarray(it).tobytes() for it in actual])
        for got, wanted in zip(actual, expected, strict=True):
            eps = np.finfo(dtype).eps
            np.testing.assert_allclose(got, wanted, rtol=8 * eps, atol=4000 * eps, strict=True)
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(3_000_001,), (200_001, 5), (3, 50, 7001)])
def test_long_sums_are_as_accurate_as_pairwise_ones(dtype, shape):
    values = np.abs(rough(shape, dtype))
    exact = math.fsum(values.ravel().tolist())
    assert abs(tilery.jit(lambda a: a.sum())(values) - exact) <= 2 * np.finfo(dtype).eps * exact


def extremes(a):
    return a.max(), a.min(), (a > 3).sum(), (a > 3.9).any(), (a > -3.9).all(), a.max(axis=-1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_other_reductions_are_exact_at_every_length(dtype):
    compiled = tilery.jit(extremes, threads=2)
    for length in [33, 63, 64, 65, 255, 256, 257, 511, 1025]:
        check(compiled, -np.abs(rough((40, length), dtype)) - 1)
        check(compiled, rough((length, 100), dtype))


def test_infinities_and_nans_reach_the_result():
    compiled = tilery.jit(lambda a: (a.sum(), a.max(), a.min()))
    for special in [np.inf, -np.inf, np.nan]:
        for position in [0, 700, 999]:
            values = np.ones(1000)
            values[position] = special
            check(compiled, values)


def test_a_reduction_shares_the_tiles_of_its_stencil():
    def residual(u):
        old = u.copy()
        u[1:-1, 1:-1] = 0.25 * (old[:-2, 1:-1] + old[2:, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:])
        return np.abs(u - old).max()

    check(tilery.jit(residual, threads=3), rough((200, 1500)))
    text = tilery.jit(residual).emit("mlir", rough((20, 20)))
    nests = text.split("scf.parallel")
    assert any("call @tile_rows" in nest and "call @chunk" in nest for nest in nests)


def test_a_reduction_may_change_its_length_in_a_loop():
    def peaks(u):
        for i in range(1, len(u)):
            u[i, i] -= u[i, :i].max() + u[max(i - 3, 0) : i + 2, i - 1].min()

    check(tilery.jit(peaks), rough((40, 300)))
