"""Complex arrays and numbers, in the evaluator and split into parts for compiled code."""

import itertools

import numpy as np
import pytest

import tilery
from numerics import (
    COMPLEX,
    DTYPES,
    assert_close,
    check_close,
    edges,
    pairs,
    spread,
    unless_half,
    use_isa,
)
from oracle import assert_same, check, evaluated, refusal

ENGINES = [evaluated, tilery.jit]
NUMBERS = [2, -0.5, 1j, 1.5 - 2j, 0j, np.float32(3), np.float64(3), np.complex64(1 - 1j)]


@pytest.fixture
def function(load):
    return lambda code: evaluated(load(f"import numpy as np\ndef f(a, b=None): return {code}").f)


@pytest.mark.parametrize("sign", ["+", "-", "*", "/", "==", "!=", "//", "&"])
def test_operators(function, sign):
    run = function(f"a {sign} b, b {sign} a")
    for first, second in itertools.product(COMPLEX, DTYPES):
        values = edges(second)[:6]
        unless_half(check_close, run, *(x[::2] for x in pairs(edges(first), values)))
    for a, b in itertools.product([1j, 0.3 + 7j, np.complex64(2j), edges("c8")], NUMBERS):
        unless_half(check_close, run, a, b)


@pytest.mark.parametrize(
    "name",
    [
        "exp",
        "log",
        "sqrt",
        "sin",
        "cos",
        "tan",
        "sinh",
        "cosh",
        "tanh",
        "abs",
        "angle",
        "conj",
        "sign",
        "square",
        "rint",
        "isnan",
        "floor",
    ],
)
def test_functions(function, name):
    run = function(f"np.{name}(a)")
    for dtype in COMPLEX:
        check_close(run, np.concatenate([edges(dtype), spread(300, dtype)]), ulps=6)
    check_close(run, 0.5 - 2j)


def test_powers(function):
    run = function("a**b")
    for exponent in (2, 3, -1, -2, 0, 1, 0.5, 2.5, 1j, 1 + 0.5j):
        check_close(run, edges("c16")[1:], exponent, ulps=16)
        check_close(run, 1 - 2j, exponent, ulps=16)
    check_close(run, 0j, -1)
    check_close(run, np.zeros(2, complex), 2.5)


def test_parts_of_numbers(function):
    run = function("a.real, a.imag, np.real(a), complex(a), complex(a, 2), abs(a), -a, bool(a)")
    for number in [*NUMBERS, True]:
        unless_half(check, run, number)
    for code in ("float(a)", "int(a)", "a < 1"):
        assert check(function(code), 1j) is TypeError


def test_parts_of_arrays_are_never_stale():
    def kept(z):
        real = z.real
        z *= 2
        return real + 1

    z = spread(5, complex)
    check(lambda z: (z.real + z.imag[::-1], z.conj(), (z + 1).imag, abs(z).real.conj() > 9), z)
    assert ".real" in refusal(kept, z)
    assert "complex" in refusal(lambda z: np.maximum(z, 0), z)


@pytest.mark.parametrize("engine", ENGINES)
def test_writes_to_parts(engine):
    def leapfrog(z, x, steps):
        z.real = x
        for _ in range(steps):
            z.imag[1:] += 0.5 * z.real[:-1]
            z.real -= 0.5 * z.imag
            z[::2].imag[z.real[::2] > 0] = 1
        return z.real.copy()

    check(engine(leapfrog), spread(9, complex), spread(9, float, 1), 4)


def test_a_part_that_a_loop_rebinds_leaves_the_array_alone():
    def shrink(z, steps):
        x = z.real
        for _ in range(steps):
            x = x * 0.5
        return x + 1

    def turn(z, steps):
        for _ in range(steps):
            z = z * 1j
        return z.real

    for function in (shrink, turn):
        check(function, spread(5, complex), 5)


def test_cmath(load):
    names = ["exp", "log", "sqrt", "sin", "cos", "sinh", "cosh", "phase"]
    for name in names:
        run = evaluated(load(f"import cmath\ndef f(z): return cmath.{name}(z) * cmath.pi").f)
        for z in (0, -4.0, 0.3 - 2j, 1000 + 1j, np.complex64(1j)):
            unless_half(check_close, run, z)


def arithmetic(z, w, x, c):
    chosen = np.where(x > 0, z, c) - w.conj() + x
    return (
        z * w,
        z / w,
        chosen,
        z == w,
        z.astype(np.complex64),
        np.exp(1j * x) * c,
        abs(z),
        z[2] * c,
    )


@pytest.mark.parametrize(("isa", "dtype"), [("avx512", "c16"), ("avx2", "c8"), ("generic", "c16")])
def test_compiled_arithmetic(monkeypatch, isa, dtype):
    use_isa(monkeypatch, isa)
    special = pairs(edges(dtype), edges(dtype))
    z, w = (np.concatenate([x, spread(50, dtype, seed)]) for seed, x in enumerate(special))
    arguments = z, w, spread(len(z), z.real.dtype), 0.5 - 3j
    check_close(tilery.jit(arithmetic), *arguments)
    assert_same(tilery.jit(arithmetic)(*arguments)[:5], evaluated(arithmetic)(*arguments)[:5])


def in_place(psi, potential, dt, steps):
    for _ in range(steps):
        inner = psi[1:-1, 1:-1]
        around = psi[2:, 1:-1] + psi[:-2, 1:-1] + psi[1:-1, 2:] + psi[1:-1, :-2]
        inner += 1j * dt * (around - 4 * inner - potential[1:-1, 1:-1] * inner)


def swapped(psi, potential, dt, steps):
    old = psi.copy()
    for _ in range(steps):
        old[1:-1] += 2j * dt * (psi[2:] + psi[:-2] - potential[1:-1] * psi[1:-1])
        psi, old = old, psi
    return psi


def rebound(psi, potential, dt, steps):
    phase = 1
    for _ in range(steps):
        psi = psi - 1j * dt * potential * np.roll(psi, 1, 0)
        phase = psi[0, 0] * 1j
    return psi, phase


@pytest.mark.parametrize("solver", [in_place, swapped, rebound])
def test_time_loops(solver):
    psi, potential = (spread(40 * 37, dtype).reshape(40, 37) for dtype in (complex, float))
    check(tilery.jit(solver), psi, potential, 0.01, 11)


@pytest.mark.parametrize("engine", ENGINES)
def test_arguments_that_overlap(engine):
    def turn(a, b, x):
        a[:] = 1j * b + x

    z = spread(21, complex)
    check(engine(turn), z[1:], z[:-1], z.real[:-1])
    check(engine(turn), z, z, z.imag)


@pytest.mark.parametrize("engine", ENGINES)
def test_sums(engine):
    z = abs(spread(30 * 9, float)).reshape(30, 9) * (1 + 2j)
    run = engine(lambda z: (z.sum(), np.mean(z, axis=0), np.sum(abs(z) ** 2)))
    assert_close(run(z), (z.sum(), np.mean(z, axis=0), np.sum(abs(z) ** 2)), ulps=8)
