"""Operands of every type, and comparisons with NumPy that allow for rounding."""

import warnings

import numpy as np
import pytest

import tilery
from oracle import assert_same

INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
FLOATS = [np.dtype(np.float32), np.dtype(np.float64)]
COMPLEX = [np.dtype(np.complex64), np.dtype(np.complex128)]
REAL = [np.dtype(bool), *INTEGERS, *FLOATS]
DTYPES = [*REAL, *COMPLEX]


def use_isa(monkeypatch, name):
    """Compiles for these instructions, or skips the test if the CPU lacks them."""
    monkeypatch.setenv("TILERY_ISA", name)
    try:
        tilery.jit(lambda: None).emit("c")
    except RuntimeError as error:
        pytest.skip(str(error))


def edges(dtype):
    """The values of a type at which operations tend to go wrong."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        values = [0, 1, -1, 2, 3, -7, 8, 100, info.bits - 1, info.bits, info.min, info.max]
        return np.array([x for x in [*values, info.max // 2 + 1] if x >= info.min], dtype)
    if dtype.kind == "c":
        return np.array([0, 1, -1, 1j, -2j, 3 - 4j, -0.5 + 0.25j, -1.5 - 2j, 1 + 1e-6j], dtype)
    info = np.finfo(dtype)
    sizes = [0.0, 0.3, 0.5, 1.0, 2.5, 7.0, info.smallest_subnormal, info.max, np.inf]
    return np.array([*sizes, *(-x for x in sizes), np.nan], dtype)


def pairs(first, second):
    """Two arrays that hold every pair of these values."""
    return tuple(grid.flatten() for grid in np.meshgrid(first, second))


def spread(count, dtype, seed=0):
    """Random values of many sizes."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "biu":
        return (rng.integers(-(2**63), 2**63, count) >> rng.integers(0, 64, count)).astype(dtype)
    real, imaginary = rng.normal(size=(2, count)) * 10 ** rng.uniform(-2, 1, (2, count))
    return (real + 1j * imaginary if dtype.kind == "c" else real).astype(dtype)


def assert_close(actual, expected, ulps=4):
    """Equal types, and floats within `ulps` of the expected magnitude."""
    assert type(actual) is type(expected)
    if isinstance(expected, tuple):
        for at, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
            try:
                assert_close(ours, theirs, ulps)
            except AssertionError as error:
                error.add_note(f"in result {at}")
                raise
        return
    actual, expected = np.asarray(actual), np.asarray(expected)
    if expected.dtype.kind not in "fc":
        return assert_same(actual, expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    with np.errstate(all="ignore"):
        allowed = ulps * np.maximum(np.spacing(abs(expected) / 2) * 2, np.spacing(0 * abs(actual)))
        is_close = (abs(actual - expected) <= allowed) | (actual == expected)
    is_close |= np.isnan(actual) & np.isnan(expected)
    assert is_close.all(), (np.flatnonzero(~is_close), actual[~is_close], expected[~is_close])


def check_close(run, *args, ulps=4):
    """As `oracle.check`, for a function that only returns values, which may be rounded."""
    reference = getattr(run, "__self__", run).py_func
    try:
        with warnings.catch_warnings(action="ignore"):
            expected = reference(*args)
    except Exception as error:
        with pytest.raises(type(error)):
            run(*args)
    else:
        assert_close(run(*args), expected, ulps)


def unless_half(check, run, *args, **options):
    """Runs a check, or makes sure that a call which gives float16 is refused."""
    try:
        check(run, *args, **options)
    except tilery.CompileError as error:
        assert "float16" in str(error), args
        with warnings.catch_warnings(action="ignore"):
            assert np.asarray(run.__self__.py_func(*args)).dtype == np.float16, args
    except BaseException as error:
        error.add_note(f"with {args!r}")
        raise
