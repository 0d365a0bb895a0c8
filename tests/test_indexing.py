"""Slices, indices, broadcasting, views and copies."""

import itertools
import sys

import numpy as np
import pytest

import tilery
from oracle import check, evaluated, fields, rough

BOUNDS = [None, -7, -3, -1, 0, 1, 2, 5, 7]


@pytest.mark.parametrize("step", [None, 2, 3, -1, -2])
def test_every_slice_of_every_length(step):
    def bump(a, start, stop, step):
        part = a[start:stop:step]
        part += 1
        return part, len(part)

    run = evaluated(bump)
    for length, start, stop in itertools.product([6, 5, 2, 1, 0], BOUNDS, BOUNDS):
        check(run, rough(length), start, stop, step)


def test_every_index_of_every_length():
    def move(a, i, j):
        a[i] = a[j] * 2

    run = evaluated(move)
    for length, i, j in itertools.product([3, 1, 0], range(-4, 4), range(-4, 4)):
        check(run, rough(length), i, j)


@pytest.mark.parametrize(
    "function",
    [
        lambda a: a[1],
        lambda a: a[1, 2, 3],
        lambda a: a[1, 2, 3, ...],
        lambda a: a[..., 0],
        lambda a: a[None, :, -1, None],
        lambda a: a[None][1:],
        lambda a: a[::-1, 1:][1:, ::2][..., ::-3].T,
        lambda a: a[()],
        lambda a: a[np.s_[1:, :-1]] * 2,
        lambda a: a[(slice(1, -1),) * a.ndim].copy(),
        lambda a: a[: sys.maxsize, -sys.maxsize :],
        lambda a: a[:, 0, np.newaxis] + a[0, :, 0, None],
        lambda a: a.T + 1,
        lambda a: a[np.int64(1), a.shape[1] // 2],
        lambda a: (a.shape, a.size, a.ndim, len(a), np.shape(a[0]), a.shape[::-1]),
        lambda a: a[0, 0, 0, 0],
        lambda a: a[..., ...],
        lambda a: a[1.0],
        lambda a: a[1.0:],
        lambda a: a[::0],
        lambda a: a[3],
        lambda a: a.shape[3],
        lambda a: len(a[0, 0, 0]),
    ],
)
def test_keys(function):
    check(function, rough((3, 4, 5)))


SHAPES = [(), (0,), (1,), (3,), (4,), (1, 1), (1, 3), (3, 1), (3, 3), (0, 3), (1, 1, 3), (2, 1, 3)]


def assign(a, b):
    a[...] = b


def add_to(a, b):
    a += b


@pytest.mark.parametrize("function", [assign, add_to, lambda a, b: a * b])
def test_broadcasting(function):
    run = evaluated(function)
    for left, right in itertools.product(SHAPES, repeat=2):
        check(run, rough(left), rough(right, seed=1))


def test_an_element_takes_no_array():
    def put(a, b):
        a[0] = b

    for shape in [(), (1,), (2,)]:
        check(put, rough(3), rough(shape, seed=1))


@pytest.mark.parametrize("engine", [evaluated, tilery.jit])
def test_views_follow_their_array_and_copies_do_not(engine):
    def observe(a):
        view, copy, number, product = a[1:], a[1:].copy(), a[1], a[1:] * 1
        a *= 2
        a[0], a[1] = a[1], a[0]
        return view, copy, number, product, product[::2], view + 0, a, np.asarray(a)

    check(engine(observe), rough(9))


@pytest.mark.parametrize(
    "function",
    [
        lambda a: (np.zeros_like(a), np.ones_like(a, dtype=bool), np.full_like(a, 2.5)),
        lambda a: (np.zeros(a.shape), np.ones((2, len(a)), a.dtype), np.full([2, 1], 7)),
        lambda a: (np.zeros(3, "float32"), np.ones((), int), np.zeros((2, 3), order="F")),
        lambda a: (a.copy(), np.copy(a), a.astype(np.float64), a * 2, a.T.copy(), a.copy("F")),
        lambda a: (np.full((2, *a.shape), a), np.zeros(a.size), a * a.dtype.type(0.1)),
    ],
)
@pytest.mark.parametrize("order", "CF")
def test_new_arrays_have_numpys_contents_and_order(function, order):
    a = np.asarray(rough((3, 4), np.float32), order=order)
    check(function, a)
    for ours, theirs in zip(evaluated(function)(a), function(a), strict=True):
        assert (ours.strides, ours.flags.owndata) == (theirs.strides, True)


def test_empty_arrays_can_be_filled():
    def filled(a, n):
        b, c = np.empty_like(a), np.ndarray((n,), dtype=a.dtype)
        np.copyto(b, a)
        c.fill(3)
        return b, c

    run = evaluated(filled)
    assert [check(run, rough(4), n) for n in (2, 0, -1)] == [None, None, ValueError]


def test_a_returned_view_keeps_its_array_alive():
    view = tilery.jit(lambda a: (a + 1)[1:])(np.arange(100_000.0))
    np.testing.assert_array_equal(view, np.arange(2.0, 100_001.0))
    assert view.base.shape == (100_000,)


def test_five_axes():
    def blur(a, b):
        b[1:, :, 1:, :, 1:] = a[1:, :, :-1, :, 1:] - a[:-1, :, 1:, ::-1, :-1]

    check(tilery.jit(blur), *fields(2, (3, 2, 4, 2, 11), np.float32))
