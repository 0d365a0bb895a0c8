"""Reductions and what is built from them, against NumPy."""

import warnings

import numpy as np
import pytest

import tilery
from oracle import check, evaluated, refusal, rough

SHAPES = [(3, 4, 5), (9, 2, 3), (2, 3, 17), (1, 1, 1), (0, 3, 2), (3, 0, 2), (34, 2, 2)]
AXES = [None, 0, 1, -1, (0, 2), (), 3, (1, 1)]


def whole(shape, dtype=np.float64, seed=0):
    """Small whole numbers, whose sums are exact in any order."""
    return np.floor(rough(shape, seed=seed) + 1).astype(np.int64).astype(dtype)


def assert_close(function, *args):
    """For results whose last bits depend on the order of a sum."""
    try:
        with warnings.catch_warnings(action="ignore"):
            expected = function(*args)
    except (ValueError, IndexError) as error:
        with pytest.raises(type(error)):
            evaluated(function)(*args)
        return
    actual = evaluated(function)(*args)
    assert type(actual) is type(expected)
    tolerance = 100 * np.finfo(expected.dtype).eps
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize(
    "name", ["sum", "mean", "min", "max", "any", "all", "ptp", "count_nonzero"]
)
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.uint8, bool])
def test_axes_and_types(name, dtype):
    reduction = getattr(np, name)
    run = evaluated(lambda a, axis, keep: reduction(a, axis=axis, keepdims=keep))
    for at, shape in enumerate(SHAPES):
        for axis in AXES:
            check(run, whole(shape, dtype), axis, at % 2 == 1)


@pytest.mark.parametrize("length", [1, 2, 7, 8, 9, 19, 27, 32])
def test_a_sum_of_components_has_numpys_bits(length):
    for axis in range(3):
        field = np.ascontiguousarray(np.moveaxis(rough((length, 4, 5)), 0, axis))
        check(lambda f, axis: f.sum(axis), field, axis)
        check(lambda f, axis: f.sum(axis), np.asfortranarray(field), axis)


def test_methods_and_options():
    def reductions(a, mask, out):
        a.sum(0, out=out)
        return (
            a.sum(dtype=np.float32), a[:2].prod(), a.max(initial=9), a.min(1), a.mean(), mask.sum(),
            np.sum(a, where=mask), np.max(a, 1, where=mask, initial=-7), np.add.reduce(a),
            np.maximum.reduce(a, axis=1), np.sum([a, a], axis=0), np.max([a[0, 0], 2.0]),
        )  # fmt: skip

    check(reductions, whole((11, 4)), rough((11, 4), bool), np.zeros(4))


def test_extremes():
    assert check(lambda a: a.max(), np.zeros(0)) is ValueError
    check(lambda a: (a.max(), (-a).min()), np.array([-5, -2, -9]))
    for values in ([1, np.nan, 3], [np.nan, 2, 1], [2, 5, 5, -1, -1], [-np.inf]):
        check(lambda a: (a.max(), a.min(), a.argmax(), np.argmin(a)), np.array(values, float))
        check(lambda a: (max(a), min(a), any(a), all(a), sum(a)), np.array(values, float))
    for axis in (None, 0, 1):
        check(lambda a, axis: (a.argmax(axis), a.T.argmin(axis)), whole((12, 5)), axis)


def test_scalars():
    check(lambda a: (np.sum(a[0], axis=0), np.mean(3), a[1].copy(), a[0].shape), rough(2))


def test_pythons_sum_goes_from_left_to_right():
    check(lambda a: sum(a), rough(5000))
    check(lambda a: sum(a > 0), rough(50))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_spreads_and_norms(dtype):
    for shape in [(12, 11), (3, 4), (0, 2)]:
        a = rough(shape, dtype)
        for axis in (None, 0, 1):
            assert_close(lambda a, axis: a.std(axis), a, axis)
            assert_close(lambda a, axis: np.var(a, axis, ddof=1), a, axis)
            for order in (None, 1, np.inf):
                assert_close(lambda a, p, axis: np.linalg.norm(a, p, axis), a, order, axis)
        for order in (0, 2, 3, -np.inf, "fro"):
            assert_close(lambda a, p: np.linalg.norm(a[:, 0], ord=p), a, order)
    assert "matrix norm" in refusal(lambda a: np.linalg.norm(a, 2), rough((3, 3)))


def test_comparisons_of_whole_arrays():
    a = rough((3, 4))
    for b in (a.copy(), a + 1e-12, a + 1, a[:2]):
        check(lambda a, b: np.array_equal(a, b), a, b)


def test_compiled():
    def residual(u, f):
        return np.abs(u[1:] - u[:-1]).max(), u.sum(), u.sum(1), f.sum(0), (u > 2).any()

    check(tilery.jit(residual), whole((41, 37)), rough((9, 8, 21)))


@pytest.mark.parametrize("name", ["nansum", "nanmean", "nanmin", "nanmax"])
def test_without_nans(name):
    reduction, a = getattr(np, name), whole((4, 12), np.float32)
    a[0], a[a > 2] = np.nan, np.nan
    for values, axis in [(a, None), (a, 0), (a, 1), (a[0], 0), (a[:0], 0), (whole(5, np.int8), 0)]:
        check(lambda a, axis: reduction(a, axis), values, axis)
