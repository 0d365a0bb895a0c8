"""Explicit loop nests give the bits that Python gives, whichever way they are rearranged."""

import os
import signal
import threading

import numpy as np
import pytest

import tilery


def product(a, b, c):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            c[i, j] = total


def factorise(a, b, c):
    n = a.shape[0]
    for k in range(n):
        for i in range(k + 1, n):
            a[i, k] /= a[k, k]
            for j in range(k + 1, n):
                a[i, j] -= a[i, k] * a[k, j]


def substitute_back(a, b, c):
    n = a.shape[0]
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            b[0, i] -= a[i, j] * b[0, j]
        b[0, i] /= a[i, i]


def gauss_seidel(a, b, c):
    for _ in range(20):
        for i in range(1, a.shape[0] - 1):
            for j in range(1, a.shape[1] - 1):
                a[i, j] = (a[i - 1, j] + a[i, j - 1] + a[i + 1, j] + a[i, j + 1] + b[i, j]) / 4


def gauss_seidel_by_rows(a, b, c):
    for _ in range(20):
        for i in range(1, a.shape[0] - 1):
            a[i, 1:-1] += a[i - 1, 2:] + a[i, 2:] + a[i + 1, :-2]
            for j in range(1, a.shape[1] - 1):
                a[i, j] += a[i, j - 1]
                a[i, j] /= 5.0


def shortest_paths(a, b, c):
    n = b.shape[0]
    for k in range(n):
        for i in range(n):
            for j in range(n):
                if b[i, k] + b[k, j] < b[i, j]:
                    b[i, j] = b[i, k] + b[k, j]


NESTS = [product, factorise, substitute_back, gauss_seidel, gauss_seidel_by_rows, shortest_paths]


def matrices(n):
    a, b, c = np.random.default_rng(n).random((3, n, n))
    return [a + n * np.eye(n), b.copy(), c.copy()]


@pytest.mark.parametrize("nest", NESTS)
def test_a_nest_keeps_its_bits(nest):
    compiled = tilery.jit(nest, threads=2)
    for n in (3, 33, 101):
        found, expected = matrices(n), matrices(n)
        compiled(*found)
        nest(*expected)
        np.testing.assert_array_equal(found, expected)


def test_fastmath_factorises_within_rounding():
    a, b, c = matrices(300)
    original = a.copy()
    tilery.jit(factorise, fastmath=True)(a, b, c)
    np.testing.assert_allclose((np.tril(a, -1) + np.eye(300)) @ np.triu(a), original, atol=1e-10)


def test_a_long_nest_can_be_interrupted():
    @tilery.jit
    def relax(a, steps):
        for _ in range(steps):
            for i in range(1, a.shape[0]):
                for j in range(1, a.shape[1]):
                    a[i, j] = (a[i - 1, j] + a[i, j - 1]) / 2

    a = np.ones((300, 300))
    relax(a, 2)
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            relax(a, 10**15)
    finally:
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize(
    ("nest", "phrase"),
    [
        (product, "cells in registers"),
        (factorise, "cells in registers"),
        (gauss_seidel, "skewed, in parallel wavefronts"),
        (gauss_seidel_by_rows, "skewed, in parallel wavefronts"),
        (shortest_paths, "vectors of"),
    ],
)
def test_explain_says_what_was_done(nest, phrase):
    assert phrase in str(tilery.jit(nest).explain(*matrices(300)))
