"""NumPy's elementwise functions and Python's `math`: accuracy, special values and errors."""

import itertools
import math
import platform

import numpy as np
import pytest

import tilery
from numerics import (
    FLOATS,
    REAL,
    assert_close,
    check_close,
    edges,
    pairs,
    spread,
    unless_half,
    use_isa,
)
from oracle import assert_same, check, evaluated, rough

ROUNDED = "exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh"
ROUNDED = [*ROUNDED.split(), "arcsinh", "arccosh", "arctanh", "cbrt"]
EXACT = "floor ceil trunc rint sign signbit fabs isnan isinf isfinite deg2rad degrees square conj"
EXACT = [*EXACT.split(), "round", "nan_to_num", "isposinf", "real", "absolute", "negative", "fix"]
MATH = "exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh"
MATH += " atanh cbrt erf erfc sqrt fabs degrees radians isnan isinf isfinite"
NUMBERS = [0, 0.0, -0.0, 1, -1.0, 0.3, -2.5, 3, 1000.0, 1e308, math.inf, -math.inf, math.nan]


@pytest.fixture
def function(load):
    def function(code, engine=evaluated):
        return engine(load(f"import math, numpy as np\ndef f(a, b=None): return {code}").f)

    return function


@pytest.mark.parametrize("name", [*ROUNDED, *EXACT])
def test_functions_of_every_type(function, name):
    run = function(f"np.{name}(a)")
    for dtype in REAL:
        unless_half(check if name in EXACT else check_close, run, edges(dtype))
        unless_half(check if name in EXACT else check_close, run, edges(dtype)[1])
    for number in (True, 2, 0.75):
        unless_half(check_close, run, number)


@pytest.mark.parametrize("name", ["arctan2", "hypot", "float_power", "logaddexp", "isclose"])
def test_rounded_functions_of_two_operands(function, name):
    run = function(f"np.{name}(a, b)")
    for first, second in itertools.product(REAL, repeat=2):
        step = 1 if first == second else 11
        unless_half(check_close, run, *(x[::step] for x in pairs(edges(first), edges(second))))
    for dtype, number in itertools.product(REAL, (1, 2.5)):
        unless_half(check_close, run, edges(dtype), number)


@pytest.mark.parametrize(
    "code",
    [
        "np.clip(a, 1, 5), a.clip(-300, 2**40), a.clip(max=0.5), np.clip(a, a[::-1], None)",
        "np.clip(a[1], 0, 1), np.clip(7, a, 2.5), np.clip(a, 2, 1), a.clip()",
        "np.clip(a, 300, 400)",
        "np.clip(a, 1, 3, out=a.copy())",
        "np.round(a * 1.234, 2), (a * 123.4).round(-1), np.reciprocal(a[1:2])",
        "np.sinc(a[:2] / 3), np.sinc(0), np.nan_to_num(a * 1.0, nan=-1, posinf=9), np.divmod(a, 3)",
        "np.allclose(a, a), np.isclose(a, a, equal_nan=True), np.isclose(0.1 + 0.2, 0.3, atol=0)",
    ],
)
def test_composite_functions(function, code):
    run = function(code)
    for dtype in REAL:
        unless_half(check_close, run, edges(dtype))


@pytest.mark.parametrize("name", MATH.split())
def test_math_gives_pythons_bits_and_errors(function, name):
    run = function(f"math.{name}(a)")
    for x in [*NUMBERS, np.float32(0.1), np.uint8(1), True, 1j]:
        unless_half(check, run, x)


@pytest.mark.parametrize(
    "code",
    [f"math.{name}(a, b)" for name in ("atan2", "pow", "fmod", "copysign", "log", "hypot")]
    + ["math.isclose(a, b)", "divmod(a, b)", "a / b", "abs(a) ** b"],
)
def test_math_of_two_numbers(function, code):
    run = function(code)
    for a, b in itertools.product(NUMBERS, repeat=2):
        unless_half(check, run, a, b)


def test_whole_numbers(function):
    run = function("math.floor(a), math.ceil(a), math.trunc(a * 1.0), round(a)")
    for x in (2.5, -2.5, 3.5, 7, math.nan, math.inf, np.float64(-0.2)):
        check(run, x)
    run = function("a << b, a >> b, a & 3, math.comb(a + 9, b), math.factorial(b), math.isqrt(b)")
    for a, b in [(5, 2), (-9, 3), (1, 20), (1, -1)]:
        check(run, a, b)


def test_round_goes_by_the_exact_value(function):
    run = function("round(a, b)")
    ties = [n / 1000 for n in range(-305, 3000, 10)]
    for x, digits in itertools.product([*ties, *NUMBERS, 2.0**52 + 1, -1e-9], (0, 2, 22)):
        unless_half(check, run, x, digits)


def test_methods_of_numbers(function):
    run = function(
        "a.conj(), a.astype('f4'), a.item(), a.clip(0, 1), a.round(), a.max(), b.conjugate()"
    )
    for a, b in [(np.float64(2.5), 1 + 2j), (np.uint8(3), 0.5)]:
        assert check(run, a, b) is None


def test_sequences_are_operands(function):
    run = function("a * (1, 2), np.maximum([0.5, 2], a), np.clip(a, [0, 1], 1), a < range(2)")
    assert check(run, rough(2, np.float32)) is None


def test_hypot_of_numbers_is_libms(function):
    run = function("np.hypot(a, b), abs(complex(a, b))")
    for a, b in zip(spread(200, float, 1), spread(200, float, 2), strict=True):
        check(run, a, b)


@pytest.mark.parametrize("engine", [evaluated, tilery.jit])
def test_math_on_the_data_raises_where_python_does(engine):
    def roots(a, out):
        for i in range(len(a)):
            x = float(a[i])
            out[i] = math.sqrt(x) + 1 / (x - 2) + math.exp(x) + math.erf(x) ** 1.5 + int(x * 3)

    run = engine(roots)
    check(run, abs(rough(9)), np.zeros(9))
    for bad, error in [(-1, ValueError), (2, ZeroDivisionError), (1e3, OverflowError)]:
        out = np.zeros(3)
        with pytest.raises(error):
            run(np.array([1.0, bad, 1.0]), out)
        assert out[0] != 0 and not out[1:].any()


def test_a_source_term_needs_no_checks():
    def pulse(u, dt, t0, steps):
        for t in range(steps):
            u[0] = math.exp(-((t * dt - t0) ** 2)) * math.sin(t * dt) / (1 + t * t * dt) * (-1) ** t
            u[1:] += 0.5 * (u[:-1] - u[1:])

    arguments = rough(20), 0.1, 0.4, 12
    check(tilery.jit(pulse), *arguments)
    assert tilery.jit(pulse)._program(*arguments).count("raise") <= 1


def vectorised(a, b):
    return np.exp(a), np.log(a), np.sin(a), np.cos(a), np.tanh(a), a**b, np.arctan2(a, b)


def exactly(a, b):
    rounded = np.floor(a) + np.ceil(b), np.trunc(a), np.rint(a)
    return *rounded, a // b, a % b, np.copysign(a, b), np.sign(a), np.signbit(a) ^ np.isinf(b)


def operands(dtype):
    special = pairs(edges(dtype), edges(dtype))
    return [np.concatenate([x, spread(2000, dtype, seed)]) for seed, x in enumerate(special)]


@pytest.mark.parametrize("isa", ["avx512", "avx2", "generic"])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_compiled_functions(monkeypatch, isa, dtype):
    use_isa(monkeypatch, isa)
    run, (a, b) = tilery.jit(vectorised), operands(dtype)
    check_close(run, a, b)
    whole = run(a, b)
    for start in range(1, len(a) - 3, 97):
        cells = slice(start, start + 3)
        assert_same(run(a[cells], b[cells]), tuple(result[cells] for result in whole))
    check(tilery.jit(exactly), a, b)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_every_vectorised_function(function, dtype):
    run = function(", ".join(f"np.{name}(a)" for name in ROUNDED) + ", np.hypot(a, b)", tilery.jit)
    check_close(run, *operands(dtype))


def test_a_cell_is_the_same_in_any_kind_of_step():
    def three_ways(a, wide):
        return np.exp(a), np.exp(a[::-3]), (np.exp(a) + wide * 0).astype(a.dtype)

    a = spread(100, np.float32)
    plain, strided, narrow = tilery.jit(three_ways)(a, np.ones(100))
    assert_same((strided, narrow), (plain[::-3], plain))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 uses libmvec")
def test_libm_stands_in_for_libmvec(monkeypatch):
    monkeypatch.setenv("CC", "cc -DTILERY_NO_LIBMVEC")
    a = spread(300, np.float64)
    run = tilery.jit(lambda a: np.sin(a))
    assert "_ZGV" in run.emit("c", a)
    assert_close(run(a), np.array([math.sin(x) for x in a]), ulps=0)
