"""Types and bits of operators and ufuncs, on arrays, NumPy's numbers and Python's."""

import itertools
import math

import numpy as np
import pytest

import tilery
from oracle import assert_same, check, evaluated, fields, refusal, rough

ARRAYS = [rough(7, dtype, 1) for dtype in (np.float64, np.float32, np.int64, bool)]
NUMPY_NUMBERS = [np.float64(0.1), np.float32(-0.3), np.int64(-3), np.True_]
PYTHON_NUMBERS = [0.1, -2.5, 0.0, 3, -7, 0, 16777217, True, False]
OPERANDS = [*ARRAYS, np.array(1.5), *NUMPY_NUMBERS, *PYTHON_NUMBERS]
SPECIAL = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 1e308, -1.0, 3.0])

BINARY = [f"a {sign} b" for sign in [*"+-*/%&|^<>", "//", "<=", "==", "!=", ">="]]
BINARY += [f"np.logical_{name}(a, b)" for name in ("and", "or", "xor")]
BINARY += ["np.add(a, b)", "np.divide(a, b)", "np.where(a, a, b)", "np.where(b, 0.5, a)"]
UNARY = ["-a", "+a", "~a", "abs(a)", "np.abs(a)", "np.sqrt(a)", "np.square(a)", "a**2"]
UNARY += ["np.logical_not(a)", "np.negative(a)", "np.full(2, a * 1)[0]"]


def check_or_refused(run, *args):
    """NumPy gives float16 for some booleans."""
    try:
        check(run, *args)
    except tilery.CompileError as error:
        assert "float16" in str(error)


@pytest.mark.parametrize("code", BINARY)
def test_promotion_of_two_operands(load, code):
    run = evaluated(load(f"import numpy as np\ndef f(a, b): return {code}").f)
    for a, b in itertools.product(OPERANDS, repeat=2):
        check_or_refused(run, a, b)


@pytest.mark.parametrize("code", UNARY)
def test_types_of_one_operand(load, code):
    run = evaluated(load(f"import numpy as np\ndef f(a): return {code}").f)
    for a in OPERANDS:
        check_or_refused(run, a)


@pytest.mark.parametrize("sign", ["=", "+=", "-=", "*=", "/=", "&="])
def test_casts_into_an_array(load, sign):
    run = evaluated(load(f"def f(a, b): a[:] {sign} b").f)
    for a, b in itertools.product(ARRAYS, OPERANDS):
        check(run, a, b)


def everything(a, b):
    chosen = np.where((a < b) | (a != a), a, b)
    return a + b, a - b, a * b, a / b, np.sqrt(a), -a, abs(a), a >= b, chosen, a**2, a**-1


@pytest.mark.parametrize("engine", [evaluated, tilery.jit])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_special_values(engine, dtype):
    with np.errstate(all="ignore"):
        a, b = (grid.astype(dtype).ravel() for grid in np.meshgrid(SPECIAL, SPECIAL))
    check(engine(everything), a, b)


@pytest.mark.parametrize("engine", [evaluated, tilery.jit])
def test_minimum_and_maximum_pass_on_nan(engine):
    def extremes(a, b):
        return np.minimum(a, b), np.maximum(a, 0.5), np.maximum(a > 1, b > 1)

    check(engine(extremes), *(grid.ravel() for grid in np.meshgrid(SPECIAL[1:], SPECIAL[1:])))


@pytest.mark.parametrize("engine", [evaluated, tilery.jit])
def test_integer_and_boolean_arrays(engine):
    def mixed(i, j, mask, x):
        mask ^= i > j
        return i // j, i % j, i * 2**62, i**3, (x * i).astype(np.int64), mask * x, ~mask + mask

    i, j = fields(2, 37, np.int64)
    check(engine(mixed), i, j, rough(37, bool), rough(37, np.float32))


def test_an_exponent_passed_at_run_time_takes_numpys_shortcuts():
    run = evaluated(lambda a, p: a**p)
    for p in (2, 0.5, 2.0, -1, 1, 0):
        check(run, SPECIAL, p)
    a = abs(rough(50))
    np.testing.assert_array_max_ulp(run(a, 1.7), a**1.7, 4)


@pytest.mark.parametrize("engine", [evaluated, tilery.jit])
def test_scalar_coefficients(engine):
    def coefficients(a, dx, dy, n):
        a *= dx**2 * dy**2 / (2 * (dx**2 + dy**3)) + 1 / n + math.sqrt(dx) * np.pi + 1 / 2

    run = engine(coefficients)
    for dtype, dx in itertools.product((np.float32, np.float64), (0.1, 0.37, 12.5)):
        check(run, rough(5, dtype), dx, 0.3, 7)


@pytest.mark.parametrize(
    ("function", "calls"),
    [
        (lambda a, b: a**b, [(2, 10), (2, -1), (0, -1), (0.0, -1.0), (1e200, 2), (-2.0, 3)]),
        (lambda a, b: a**b, [(math.inf, 2.0), (math.nan, 0), (2.0, 0.5), (-1, 2**30 + 1)]),
        (lambda x: int(x), [(2.9,), (-2.9,), (math.nan,), (math.inf,), (True,), (np.int64(4),)]),
        (lambda x: (float(x), bool(x), not x), [(0,), (3,), (np.float32(0.1),), (math.nan,)]),
        (lambda x: math.sqrt(x), [(2,), (-1.0,), (0.0,), (math.nan,)]),
        (lambda a, b: (min(a, b), max(a, b)), [(1, 2), (2, 1), (1.0, 1), (math.nan, 1.0)]),
        (lambda a, b: (a and b, a or b, 0 < a < b), [(0, 2), (1, 2), (3, 2), (0.0, 1.5)]),
        (lambda a, b: (a * b, a + b, -a), [(3, 4), (2**31, 2**31), (2**61, 2), (-(2**50), 5)]),
        (lambda x: (np.float32(x), np.int64(x), np.bool_(x)), [(0.1,), (2**40 + 1,), (True,)]),
    ],
)
def test_python_numbers(function, calls):
    run = evaluated(function)
    for args in calls:
        check(run, *args)


def test_a_divisor_is_checked_at_every_call():
    def scale(a, h):
        a += 1
        a *= 1 / h

    run = evaluated(scale)
    assert [check(run, rough(3), h) for h in (0.5, 0.0, 2.0)] == [None, ZeroDivisionError, None]


def test_integers_that_would_outgrow_64_bits_are_refused():
    def doubling(n):
        k = 1
        for _ in range(n):
            k += k
        return k

    check(doubling, 60)
    with pytest.raises(tilery.CompileError, match="64 bits"):
        evaluated(doubling)(70)
    assert "64 bits" in refusal(lambda a: a * a * a, 2**30)
    cube = evaluated(lambda a: a * a * a)
    assert_same(cube(1000), 10**9)
    with pytest.raises(tilery.CompileError):
        cube(2**30)


def test_out_writes_in_place_and_returns_the_array():
    def with_out(a, b, c):
        np.multiply(a[:-1], 2, out=b[1:])
        return np.add(a, b, c)

    check(with_out, *fields(3, 6))
    assert issubclass(check(with_out, *fields(2, 6), rough(6, np.int64)), TypeError)
    assert check(with_out, *fields(2, 6), rough(5)) is ValueError
