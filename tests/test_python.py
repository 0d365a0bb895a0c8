"""The Python that is run at compile time: helpers, tuples, comprehensions and branches."""

import collections
import dataclasses
import math

import numpy as np
import pytest
from numpy import where as choose

import tilery
from oracle import check, evaluated, fields, rough

WEIGHTS = [(0.25, -1), (0.5, 0), (0.25, 1)]
INNER = (slice(1, -1),)
REACH = range(-1, 2)


def shift(u, by=0, *, margin=1):
    return u[margin + by : len(u) - margin + by]


def total(first, *rest):
    return first + total(*rest) if rest else first


@tilery.jit
def double(u):
    return 2 * u


def with_closures(u):
    scale = 2.0

    def scaled(x, offset=1):
        return scale * x + offset

    first = scaled(u)
    scale = 3.0
    adders = [lambda x, k=k: x + k for k in range(3)]
    return first, scaled(u, offset=0), [add(u) for add in adders], (lambda: scale)()


def with_unpacking(u):
    (a, b), *rest, last = (u, 1), 2, 3, u[1:]
    first, second = u[:2]
    x, y = (u * k for k in (1, 2))
    c = d = u.copy()
    e: float = 0.5
    return a, b, rest, last, first, second, x, y, c, d, e, (*rest, *u.shape)


def with_loops_over_tuples(u):
    for number, (weight, offset) in enumerate(reversed(WEIGHTS), 1):
        if offset == 0:
            continue
        u[1:-1] += number * weight * shift(u, offset)
    for part, value in zip((u[:1], u[-1:]), (1, 2, 3), strict=False):
        part[:] = value
        if value in (1, 5):
            break


def with_branches(u):
    if u.ndim == 2 or u.dtype == np.float32:
        return None
    elif u.shape != (7,) and not len(u) % 2:
        return "even"
    assert len(u) >= 3, "too short"
    if len(u) > 8:
        raise ValueError(f"{len(u)} cells are too many")
    return u if u is not None else 0


def with_a_local_that_hides_a_global(u):
    u += REACH[0]  # noqa: F823
    REACH = 1
    return REACH


def with_fields_in_a_list(u):
    parts = [u[:2], u[1:3]]
    parts[0] += 1
    parts[1][0] = 5
    return parts + [u] * 2


@pytest.mark.parametrize(
    "function",
    [
        lambda u: sum(w * shift(u, k) for w, k in WEIGHTS),
        lambda u: sum([shift(u, by=k, margin=1) for k in REACH if k], u[INNER]),
        lambda u: total(*[u * a * b for a in (1, 2) for b in range(a)]),
        lambda u: choose(u > 0, double(u), math.pi),
        lambda u: (tuple(u.shape), list(range(2)), any(k > 4 for k in u.shape), all(())),
        lambda u: (max(u[0], u[1]), min([u[0], u[1], u[2]]), float(u[0]), float("-inf")),
        lambda u: (WEIGHTS, WEIGHTS[-1][::-1], INNER[0].start, len(REACH)),
        lambda u: shift(u, 1, 2),
        lambda u: shift(u, u=u),
        lambda u: shift(u, width=2),
        lambda u: shift(),
        lambda u: u(),
        lambda u: [a + b for a, b in [(u, u, u)]],
        lambda u: list(zip(u.shape, (), strict=True)),
        lambda u: 1 if u else 0,
        with_closures,
        with_unpacking,
        with_loops_over_tuples,
        with_branches,
        with_a_local_that_hides_a_global,
        with_fields_in_a_list,
    ],
)
def test_language(function):
    run = evaluated(function)
    for size in (7, 6, 9, 3):
        check(run, rough(size))


def test_an_exception_has_its_message_and_its_place():
    with pytest.raises(AssertionError, match="too short") as caught:
        tilery.jit(with_branches)(rough(1))
    assert "test_python.py" in caught.value.__notes__[0]


def test_keywords_and_defaults():
    def scale(u, /, by=2.0, *, then=None, twice=False):
        u *= by * by if twice is True else by
        if then is not None:
            u += then

    run = evaluated(scale)
    for args, kwargs in [
        ((), {}),
        ((3.0,), {}),
        ((), {"by": 3.0}),
        ((), {"then": 3.0}),
        ((), {"then": rough(4), "twice": True}),
        ((), {"twice": False, "then": rough(4)}),
        ((1, 2), {}),
        ((1,), {"by": 2}),
        ((), {"u": 2}),
    ]:
        check(run, rough(4), *args, **kwargs)
    scale.__defaults__ = (5.0,)
    check(run, rough(4))


def test_globals_and_helpers_are_read_at_each_call(load):
    module = load("""
        import numpy as np
        RATE, REACH, TABLE, WEIGHTS = 0.5, 1, np.arange(3.0), [1.0, 2.0]
        def twice(x): return 2 * x
        def thrice(x): return 3 * x
        def f(u): return twice(u[REACH:]) * RATE + TABLE[-1] * WEIGHTS[-1] + abs(u[0])
    """)
    run = evaluated(module.f)
    check(run, rough(5))
    module.RATE, module.TABLE[-1], module.WEIGHTS[1] = 0.75, 9, 4.0
    check(run, rough(5))
    assert run.__self__._variants == 1
    module.twice.__code__ = module.thrice.__code__
    check(run, rough(5))
    module.WEIGHTS.append(8.0)
    changes = {"REACH": 2, "RATE": np.float32(2), "twice": np.negative, "abs": module.thrice}
    for name, value in changes.items():
        setattr(module, name, value)
        check(run, rough(5))
    del module.RATE
    assert check(run, rough(5)) is NameError


def test_a_global_counter_recompiles_once():
    run = tilery.jit(lambda u: u[1:] + step * 0.5)
    for step in range(20):  # noqa: B007
        check(run._evaluate, rough(3))
    assert run._variants == 2


def test_a_changed_global_stays_a_constant_where_the_code_needs_one():
    def shrink(u):
        for _ in range(levels):
            u = u[::2]
        return u

    run = evaluated(shrink)
    for levels in (5, 6, 7):  # noqa: B007
        check(run, rough(300))


def test_a_closure_is_read_at_each_call():
    run = evaluated(lambda u: u * rate)
    assert check(run, rough(3)) is NameError
    for value in (0.5, 2, rough(3)):
        rate = value
        check(run, rough(3))


def test_a_new_function_with_the_same_code_is_no_new_variant():
    apply = tilery.jit(lambda f, u: f(u))
    for rate in (0.5, 2.0):
        check(apply._evaluate, lambda u, rate=rate: u * rate, rough(3))
    assert apply._variants == 1


def test_helpers_in_other_modules(load):
    helpers = load("RATE = 0.5\ndef decay(u): u *= RATE")
    check(lambda u: (helpers.decay(u), helpers.RATE), rough(3))


def test_fields_of_objects_and_methods():
    Grid = collections.namedtuple("Grid", "dx cells")

    @dataclasses.dataclass(slots=True)
    class Rod:
        u: np.ndarray
        grid: Grid

        @tilery.jit
        def heat(self, amount):
            self.u[: self.grid.cells] += amount / self.grid.dx
            return self

    rod = Rod(np.zeros(3), Grid(0.5, 2))
    assert rod.heat(1.0) is rod
    rod.grid = Grid(0.25, 1)
    rod.heat(1.0)
    assert rod.u.tolist() == [6, 2, 0]


def test_tuples_of_arrays_as_arguments():
    def step(state, steps):
        for _ in range(steps):
            u, v = state
            state = (v, u + v)
        return state

    run = evaluated(step)
    for steps in range(5):
        check(run, tuple(fields(2, 3)), steps)


def test_a_long_sum_is_not_too_deep(load):
    check(load("def f(u): return " + " + ".join(["u"] * 900)).f, rough(2))
