"""What `CompileError` says about code outside the subset, or beyond a limit."""

import functools
import math
import sys
import time
import types

import numpy as np
import pytest

import tilery
from oracle import check, refusal, rough


def test_the_message_has_file_line_caret_and_advice(load, tmp_path):
    source = "import numpy as np\ndef g(u):\n    return np.fft.fft(u)\ndef f(u):\n    u += g(u)\n"
    with pytest.raises(tilery.CompileError) as caught:
        tilery.jit(load(source, "solver.py").f)(rough(3))
    path = str(tmp_path / "solver.py")
    assert (caught.value.filename, caught.value.lineno) == (path, 3)
    lines = str(caught.value).splitlines()
    assert lines[:2] == ["`numpy.fft.fft` is not supported", f" --> {path}:3:12"]
    assert lines[3:5] == ["3 |     return np.fft.fft(u)", "  |            ^^^^^^^^^^^^^"]
    assert "  |          ---- called here" in lines
    assert lines[-1].startswith("  = help: do this outside the compiled function")


@pytest.mark.parametrize(
    ("body", "problem", "advice"),
    [
        ("try: pass\n    finally: pass", "`try`", "around the call"),
        ("yield u", "generators", "plain function"),
        ("u.shape = (1, 3)", "attribute `shape`", "outside the compiled function"),
        ("u.sort()", "`numpy.ndarray.sort`", "docs/subset.md"),
        ("with open(u): pass", "`with`", "around the call"),
        ("{k for k in (1, 2)}", "set comprehension", "tuples"),
        ("class C: pass", "this statement", "outside the compiled function"),
        ("np.sqrt(u > 0)", "float16", "astype"),
        ("sum(np.add(u, 1, u) for _ in (1, 2))", "generator writes", "`for` statement"),
        ("any(1 / k for k in (1, 0))", "later iteration fails", "before the loop"),
        ("return lambda: 0", "cannot return a function", "arrays, numbers"),
        ("while u.sum() < n: w = u = u + 1\n    return w", "leaves in `w`", "give it a value"),
    ],
)
def test_outside_the_subset(load, body, problem, advice):
    message = refusal(load(f"import numpy as np\ndef f(u, n):\n    {body}\n").f, rough(99), 50)
    lines = message.splitlines()
    assert problem in lines[0] and "^" in message and advice in lines[-1], message


@pytest.mark.parametrize(
    ("argument", "description"),
    [
        (np.zeros(3, np.float16), "an array of float16"),
        (np.zeros(3, np.dtype(float).newbyteorder()), "f8"),
        (np.ma.zeros(3), "MaskedArray"),
        (2**70, "over 64 bits"),
        ({}, "dictionary"),
    ],
)
def test_arguments_of_other_types(argument, description):
    add_one = tilery.jit(lambda u, unused: u + 1)
    assert add_one._evaluate(1, argument) == 2
    with pytest.raises(tilery.CompileError, match=description):
        add_one(argument, None)


def test_a_cached_property_is_refused_until_it_has_its_value():
    class Model(types.SimpleNamespace):
        @functools.cached_property
        def rate(self):
            return math.fsum(self.u)

    def scale(model):
        return model.u * model.rate

    model = Model(u=rough(3))
    assert "attribute `rate`" in refusal(scale, model)
    check(scale, model)


def test_a_sum_of_python_floats_has_the_interpreters_rounding_or_is_refused():
    def total(x):
        return sum((x, 1.0, -x))

    if sys.version_info < (3, 12):
        check(total, 1e20)
    else:
        assert "version of Python" in refusal(total, 1e20)


def forever(u):
    return forever(u)


def tree(u, depth=60):
    return tree(u, depth - 1) and tree(u, depth - 1) if depth else True


def doubled(u):
    items = (u,)
    for _ in (0,) * 40:
        items = (items, items)


@pytest.mark.parametrize(
    ("function", "limit"),
    [
        (forever, "nest over 150 deep"),
        (lambda u: tree(u, 30), "over 2000000 steps"),
        (doubled, "too large or too deep"),
        (lambda u: [k for k in range(10**9)], "more than 4096 items"),  # noqa: C416
        (lambda u: (u,) * 10**12, "more than 4096 items"),
        (lambda u: [sum(u for _ in range(999)) for _ in range(999)], "over 20000 operations"),
    ],
)
def test_limits_are_reached_quickly(function, limit):
    start = time.process_time()
    message = refusal(function, rough(3))
    assert limit in message and len(message.splitlines()) < 40
    assert time.process_time() - start < 10


def test_loops_nest_eight_deep(load):
    def nest(depth):
        headers = [" " * level + f" for i{level} in range(n):" for level in range(depth)]
        return load("\n".join(["def f(u, n):", *headers, " " * depth + " u += 1"])).f

    assert tilery.jit(nest(8))._program(rough(1), 2).count("for ") == 8
    assert "loops nest over 8 deep" in refusal(nest(9), rough(1), 2)


def test_a_list_that_contains_itself():
    items = []
    items.append(items)
    assert "contains itself" in refusal(lambda x: x, items)


def test_selected_cells_cannot_be_rebound_under_a_branch_in_a_loop():
    def rebind(u, mask, steps):
        kept = u[mask]
        for _ in range(steps):
            if u[0] > 0:
                kept = kept + 1

    assert "the cells that a mask selects" in refusal(rebind, rough(3), rough(3, bool), 1)


def test_the_reshapes_of_abandoned_tries_do_not_pile_up():
    """Each write looks at every reshaped copy, so keeping them would take many minutes here."""

    def nested(a, b, steps):
        d, p, q, w = b + 1, (a + 3).ravel(), b * 3, a - 1
        for t in range(steps):
            d[0] += a[0]
            for _ in range(t):
                if w[0, 0] > 0:
                    w, p = w + 1, b.ravel()
                if w[0, 0] > 0:
                    q = p.reshape(-1, 4)
                    q = d  # noqa: F841
        return d

    assert "iterations differ" in refusal(nested, rough((4, 4)), rough((4, 4)), 7)
