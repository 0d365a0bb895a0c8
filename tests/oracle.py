"""Compares a compiled function with the same function run by NumPy."""

import io
import warnings
from contextlib import redirect_stdout

import numpy as np
import pytest

import tilery


def rough(shape, dtype=np.float64, seed=0):
    """Data with no pattern, in which a stale or misplaced read shows."""
    values = np.random.default_rng(seed).uniform(-4, 4, shape)
    return np.asarray(values > 0 if dtype is bool else values).astype(dtype)


def fields(count, shape, dtype=np.float64):
    return [rough(shape, dtype, seed) for seed in range(count)]


def evaluated(function):
    """Compiled as far as the program, which the plain evaluator runs. It needs no C compiler."""
    return tilery.jit(function)._evaluate


def check(run, *args, **kwargs):
    """Asserts that `run` does what NumPy does, and gives the exception's type if that raises.

    `run` is a compiled function, `evaluated(...)`, or a plain function that is to be evaluated.
    The arguments are left alone: each side gets copies with the same strides and overlaps.
    An error must come before any write.
    """
    return compare(run, args, kwargs, stops_midway=False)


def check_midway(run, *args, **kwargs):
    """As `check`, but an error must have NumPy's message, and leave the arrays as NumPy does."""
    return compare(run, args, kwargs, stops_midway=True)


def compare(run, args, kwargs, stops_midway):
    if not isinstance(getattr(run, "__self__", run), tilery.Jitted):
        run = evaluated(run)
    reference = getattr(run, "__self__", run).py_func
    ours, theirs, before = (Call(args, kwargs) for _ in range(3))
    printed, wanted = io.StringIO(), io.StringIO()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(wanted):
            expected = reference(*theirs.args, **theirs.kwargs)
    except Exception as error:
        with pytest.raises(type(error)) as caught, redirect_stdout(printed):
            run(*ours.args, **ours.kwargs)
        ours.assert_memory_equals(theirs if stops_midway else before)
        if stops_midway:
            # pytest adds its own lines to the message of an `assert`.
            assert str(caught.value) == str(error).split("\n")[0]
            assert printed.getvalue() == wanted.getvalue()
        return type(error)
    with redirect_stdout(printed):
        actual = run(*ours.args, **ours.kwargs)
    assert printed.getvalue() == wanted.getvalue()
    ours.assert_memory_equals(theirs)
    assert_same(actual, expected)
    assert ours.relations(actual, expected) == theirs.relations(expected, actual)
    return None


def refusal(function, *args):
    """The message with which `function` is refused."""
    with pytest.raises(tilery.CompileError) as caught:
        tilery.jit(function)._program(*args)
    return str(caught.value)


def assert_same(actual, expected):
    """Equal types and bits, except for the payloads of NaNs."""
    assert type(actual) is type(expected)
    if isinstance(expected, tuple | list):
        for ours, theirs in zip(actual, expected, strict=True):
            assert_same(ours, theirs)
        return
    np.testing.assert_array_equal(actual, expected, strict=True)
    if np.asarray(expected).dtype.kind == "f":
        signs = [np.signbit(x) & ~np.isnan(x) for x in (actual, expected)]
        np.testing.assert_array_equal(*signs, err_msg="the signs of zeros differ")


def arrays_in(value):
    if isinstance(value, tuple | list):
        return [array for item in value for array in arrays_in(item)]
    return [value] if isinstance(value, np.ndarray) else []


def owner(array):
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


class Call:
    """A copy of some arguments, down to the buffers that their arrays are views of."""

    def __init__(self, args, kwargs):
        self.buffers, self.arrays = {}, {}
        self.args = self.copy(args)
        self.kwargs = {name: self.copy(value) for name, value in kwargs.items()}

    def copy(self, value):
        if type(value) in (tuple, list):
            return type(value)(self.copy(item) for item in value)
        if type(value) is not np.ndarray:
            return value
        if id(value) not in self.arrays:
            root = owner(value)
            buffer = self.buffers.setdefault(id(root), root.ravel("K").copy())
            offset = value.ctypes.data - root.ctypes.data if value.size else 0
            twin = np.ndarray(value.shape, value.dtype, buffer, offset, value.strides)
            twin.flags.writeable = value.flags.writeable
            self.arrays[id(value)] = twin
        return self.arrays[id(value)]

    def assert_memory_equals(self, other):
        assert_same(list(self.buffers.values()), list(other.buffers.values()))

    def relations(self, result, other):
        """Which arrays each returned array is, and which it shares memory with.

        What is a view here or in the `other` side's result need not be one object when it recurs.
        """
        returned = arrays_in(result)
        others = [*self.arrays.values(), *returned]
        pairs = zip(returned, arrays_in(other), strict=True)
        originals = [*self.arrays.values(), *(a for a, b in pairs if a.base is b.base is None)]
        same = [[a is b for b in originals] for a in returned]
        shared = [[np.shares_memory(a, b) for b in others] for a in returned]
        return same, shared, [array.flags.writeable for array in returned]
