"""Dictionaries, lists that change, iterators, classes and constant tables."""

import collections
import copy
import dataclasses
import enum
import functools
import itertools
import numbers
import operator
import pickle
import sys
import types
from typing import NamedTuple

import numpy as np
import pytest

import tilery
from oracle import assert_same, check, evaluated, fields, refusal, rough

PARAMS = {"rate": 0.5, "reach": 1, (0, 1): 2.0, 3: "three", "kind": np.float32}
KINDS = {np.float64, "a", 1}
Pair = collections.namedtuple("Pair", "u v", defaults=[2.0])


class Scheme(enum.Enum):
    UPWIND = 1
    CENTRED = 2


class State(NamedTuple):
    u: np.ndarray
    t: float = 0.0

    def later(self, dt):
        return self._replace(u=self.u * dt, t=self.t + dt)

    @property
    def first(self):
        return self.u[0]


@dataclasses.dataclass
class Level:
    u: np.ndarray
    h: float = 1.0
    notes: list = dataclasses.field(default_factory=list)

    def __post_init__(self):
        self.area = self.h * self.h


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    u: np.ndarray
    steps: int = 0


class Rod:
    WALL = 1.5

    def __init__(self, u, dt=0.25):
        super().__init__()
        self.u, self.v = u, np.zeros_like(u)
        self.t, self.steps, self._dt = 0.0, 0, dt

    @property
    def dt(self):
        return self._dt

    @dt.setter
    def dt(self, value):
        self._dt = value / 2

    @staticmethod
    def curve(u):
        return u[:-2] - 2 * u[1:-1] + u[2:]

    @classmethod
    def wall(cls):
        return cls.WALL

    def step(self):
        self.v[1:-1] = self.u[1:-1] + self.dt * self.curve(self.u)
        self.v[0] = self.wall()
        self.u, self.v = self.v, self.u
        self.t += self.dt
        self.steps += 1

    def run(self, steps):
        for _ in range(steps):
            self.step()
        return self.t

    def __call__(self, x):
        return self.u * x

    def __getitem__(self, key):
        return self.u[key]

    def __len__(self):
        return len(self.u)


class CooledRod(Rod):
    WALL = -1.0

    def step(self):
        super().step()
        self.u *= 0.5
        self.last = self.u[1]


def plain(value):
    """Containers and objects as nested tuples, so that they can be compared."""
    if isinstance(value, dict):
        return ("dict", *((repr(key), plain(item)) for key, item in value.items()))
    if isinstance(value, tuple | list):
        return (type(value).__name__, *map(plain, value))
    if dataclasses.is_dataclass(value) and not hasattr(value, "__dict__"):
        return type(value).__name__, plain(dataclasses.astuple(value))
    if hasattr(value, "__dict__") and not isinstance(value, type | enum.Enum):
        return type(value).__name__, plain(dict(sorted(vars(value).items())))
    return value


def check_objects(function, *args, compiled=False):
    """Calls twice. The results, and all that the arguments reach, must be as in Python."""
    run = tilery.jit(function) if compiled else evaluated(function)
    ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
    for _ in range(2):
        assert_same(plain((run(*ours), ours)), plain((function(*theirs), theirs)))


def with_dictionaries(u):
    fields = {"u": u, "v": u * PARAMS["rate"], **{f: u + k for k, f in enumerate("ab")}}
    same = fields
    same["v"] += 1
    same["w"] = fields.pop("a") * PARAMS[0, 1]
    del fields["b"]
    fields.update({1: 1}, x=PARAMS.get("absent", 4))
    fields[1.0] += 1
    fields |= dict([("y", PARAMS[3])], z=None)
    for name, value in fields.items():
        if name in ("u", "v"):
            value[0] = len(fields)
    return fields, list(fields), tuple(fields.values())[:1], "u" in fields, 7 not in fields.keys()  # noqa: SIM118


def with_groups(u):
    groups = {}
    for offset in itertools.product((-1, 0, 1), repeat=2):
        groups.setdefault(tuple(sorted(map(abs, offset))), []).append(offset)
    return [(key, len(groups[key])) for key in sorted(groups, reverse=True)]


def with_keywords(u):
    def scale(x, by=1, *rest, **options):
        return x * by + options.get("then", 0), rest, options

    return scale(u, **{"by": 2, "then": 3}), scale(u, 1, 2, x2=u), functools.partial(scale, by=4)(u)


def with_lists(u):
    def grow(items):
        items.append(items[-1][::2])

    levels = [u]
    alias, nested = levels, {"all": levels}
    grow(alias)
    levels += [u * 2]
    levels.extend(x + 1 for x in levels[:2])
    levels.insert(-1, levels.pop(0))
    levels[0], levels[1] = levels[1], levels[0]
    levels[2:3] = [1, 2]
    del levels[0]
    levels.reverse()
    order = [3, 1, 2]
    order.sort(key=operator.neg)
    for at, item in enumerate(order):
        order[at - 2] = item + 1
    return nested["all"], len(alias), order, order.index(order[1]), (1, 1).count(1)


def with_a_hierarchy(u):
    grids = [u]
    for _ in range(2):
        grids.append(0.5 * grids[-1][1::2])
    for coarse, fine in itertools.pairwise(reversed(grids)):
        fine[1::2] += coarse
    return grids


def with_iterators(u):
    pairs = zip(u, reversed(u), strict=True)
    doubled = (2 * x for x in (u, u[1:]))
    for at, (a, b) in enumerate(pairs):
        u[at] = a + b
    chained = itertools.chain((1, 2), range(2), [u])
    return list(doubled), list(chained), list(itertools.combinations("abc", 2))


def with_imports(u):
    import math
    import os.path
    from functools import reduce as fold

    import numpy as xp

    return xp.sqrt(u * u) * math.pi, fold(operator.mul, (u, u), 2), os.sep


def with_annotations(u: "np.ndarray") -> tuple:
    """A docstring."""
    scale: float
    scale = 2.0
    return (n := len(u)) * scale, n


def with_strings(u):
    side = " Left-Right ".strip().lower().split("-")
    name = "_".join(side) + "!" * 2
    return (
        name,
        name[1:4],
        name[-1],
        len(name),
        "t_r" in name,
        name.startswith(("x", "l")),
        name > "a",
    )


def with_objects(u):
    level = Level(u, h=0.5)
    level.notes.append(Pair(u))
    level.u += level.area
    rod = CooledRod(u.copy())
    rod.dt = 1.0
    rod.run(3)
    space = types.SimpleNamespace(a=1)
    space.b = getattr(space, "c", 5) + hasattr(level, "h")
    state = State(u).later(2.0)
    return level, rod, space, state, state.first, state._asdict(), rod(2), rod[1], len(rod)


def with_types(u):
    values = (1, 1.0, True, u, u[0], (1,), [1], "a", None, {}, Pair(1), Level(u), Scheme.UPWIND)
    classes = (
        int,
        float,
        (bool, str),
        np.ndarray,
        np.floating,
        tuple,
        list,
        dict,
        Pair,
        Level,
        Scheme,
    )
    table = [[isinstance(value, cls) for cls in classes] for value in values]
    exact = type(u) is np.ndarray, type(len(u) / 2) is int, type(Pair(1))(2), type(u[0])(2)
    return table, exact, [isinstance(value, numbers.Real) for value in values[:10]]


def with_outer_variables(u):
    calls, total = 0, u * 0

    def add(x):
        nonlocal calls, total
        calls += 1
        total = total + x

    for _ in range(len(u)):
        add(u)
    return calls, total


def with_handlers(u):
    try:
        rate = PARAMS["absent"]
    except TypeError:
        rate = 1
    except (ValueError, LookupError):
        rate = 2
    try:
        u *= PARAMS["rate"]
    except KeyError:
        u *= 3
    else:
        u += rate


def with_other_statements(u):
    spare = u * 2
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = spare / (u - u)
    del spare
    return ratio, len(u) in {8, 9}, u.dtype in KINDS, "a" in KINDS, list(range(len(u))[1:-1:2])


@pytest.mark.parametrize(
    "function",
    [
        with_outer_variables,
        with_handlers,
        with_other_statements,
        with_dictionaries,
        with_groups,
        with_keywords,
        with_lists,
        with_a_hierarchy,
        with_iterators,
        with_imports,
        with_annotations,
        with_strings,
        with_objects,
        with_types,
        lambda u: (np.fromfunction(lambda i, j, k: i * k + j, (2, len(u)), k=3), np.isscalar(u[0])),
        lambda u: (copy.copy(u), copy.deepcopy(u), copy.copy([u]), PARAMS.copy()),
        lambda u: (divmod(len(u), 3), pow(u, 2), round(2.5), round(len(u) / 3), callable(abs)),
        lambda u: (max((1, -3), key=abs), min([], default=u), sum(map(lambda x: x * u, (1, 2)))),  # noqa: C417
    ],
)
def test_language(function):
    for size in (8, 11):
        check_objects(function, rough(size))


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda u: PARAMS["absent"], KeyError),
        (lambda u: {u: 1}, TypeError),
        (lambda u: [].pop(), IndexError),
        (lambda u: [1].index(2), ValueError),
        (lambda u: dict([(1, 2, 3)]), ValueError),
        (lambda u: Pair(), TypeError),
        (lambda u: Level(u, u=u), TypeError),
        (lambda u: (lambda a: a)(a=1, **{"a": 2}), TypeError),
        (lambda u: len(zip(u, u, strict=True)), TypeError),
        (lambda u: list(zip(u, u[2:], strict=True)), ValueError),
    ],
)
def test_errors(function, error):
    assert check(function, rough(3)) is error


def test_exit_with_a_message():
    def grow(u):
        for step in range(100):
            u *= 2
            if u.max() > 100:
                sys.exit(f"unstable at step {step}")

    u = np.ones(3)
    with pytest.raises(SystemExit, match="unstable at step 6"):
        evaluated(grow)(u)
    assert u[0] == 128


@pytest.mark.parametrize("steps", range(5))
@pytest.mark.parametrize("cls", [Rod, CooledRod])
def test_attributes_that_a_loop_changes(cls, steps):
    check_objects(cls.run, cls(rough(6)), steps)


def test_a_solver_object_is_one_loop_for_any_step_count():
    rod, twin = Rod(rough(50)), Rod(rough(50))
    run, arrays = tilery.jit(rod.run), (rod.u, rod.v)
    for steps in (7, 20, 31):
        assert run(steps) == twin.run(steps)
        assert_same(plain(rod), plain(twin))
        assert (rod.u is arrays[0], rod.v is arrays[0]) == (rod.steps % 2 == 0, rod.steps % 2 == 1)
    # A bound object's integers are compiled in until they change, as global ones are.
    assert run._variants == 2
    assert run._program(9).count("for ") == 1


def swap_entries(state, steps):
    for _ in range(steps):
        state["old"][:] = state["new"] + state["old"]
        state["old"], state["new"] = state["new"], state["old"]
        state["count"] = state.get("count", 0) + 1


def rotate_items(levels, steps):
    for _ in range(steps):
        levels[0][:] = levels[1] - levels[2]
        levels.append(levels.pop(0))


def rebuild_states(u, steps):
    state, frozen, table = State(u), Frozen(u), {"u": u}
    for _ in range(steps):
        state = state.later(0.5)
        frozen = dataclasses.replace(frozen, u=frozen.u + state.u, steps=frozen.steps + 1)
        table = {name: value - 1 for name, value in table.items()}
    return state, frozen, table


def rebuild_containers(u, steps):
    parts, named = [u, 2 * u], {}
    named["u"] = u
    for _ in range(steps):
        new, renamed = [], {}
        for part in parts:
            new.append(0.5 * part + named["u"])
        renamed["u"] = -parts[0]
        parts, named = new, renamed
    return parts, named


def runge_kutta(u, steps):
    for _ in range(steps):
        slopes = [-u]
        for weight in (0.5, 0.5, 1.0):
            slopes.append(-(u + 0.1 * weight * slopes[-1]))
        u = u + 0.025 * sum(slopes)
    return u


@pytest.mark.parametrize(
    ("function", "state"),
    [
        (swap_entries, dict(zip(("old", "new"), fields(2, 4), strict=True))),
        (rotate_items, fields(3, 4)),
        (rebuild_states, rough(4)),
        (rebuild_containers, rough(4)),
        (runge_kutta, rough(4)),
    ],
)
def test_containers_in_loops(function, state):
    for steps in range(5):
        check_objects(function, state, steps)
    check_objects(function, state, 200, compiled=True)


def relax(u, tolerance):
    changes, counts = [], [0]
    while not len(changes) or changes[-1] > tolerance:
        old = u.copy()
        u[1:-1] = 0.5 * (u[:-2] + u[2:])
        changes.append(np.abs(u - old).max())
        if changes[-1] < 0.5:
            counts.append(len(changes))
    return changes, counts


def film(u, steps):
    frames, some, times = [u.copy()], [], []
    for t in range(steps):
        u += frames[-1][::-1] * 0.01
        frames.append(u.copy())
        times.append(0.5 * t)
        if (t + 1) % 7 == 0:
            some.append((t, 2 * u.T, u[0, 0]))
    return frames, {"some": some}, np.array(times), np.array(frames)


@pytest.mark.parametrize("compiled", [False, True])
def test_lists_that_grow_during_the_run(compiled):
    check_objects(relax, rough(20), 1e-3, compiled=compiled)
    for steps in (200,) if compiled else (0, 1, 2, 8, 200):
        check_objects(film, rough((3, 4)), steps, compiled=compiled)


def test_a_growing_list_does_not_recompile():
    run = evaluated(film)
    for steps in (150, 171, 300):
        assert len(run(rough((2, 2)), steps)[0]) == steps + 1
    assert run.__self__._variants == 1


def test_a_list_of_one_array_that_changes_is_not_a_list_of_copies():
    def repeat(u, steps):
        frames = []
        for _ in range(steps):
            u += 1
            frames.append(u)
        return frames

    check(repeat, rough(3), 5)
    assert "changes the length of a list" in refusal(repeat, rough(3), 500)


def test_a_hierarchy_with_a_given_depth():
    def coarsen(u, levels):
        grids = [u]
        for _ in range(levels):
            grids.append(grids[-1][::2] * 2)
        while len(grids[-1]) > 2:
            grids.append(grids[-1][::2].copy())
        return grids

    for levels in (1, 3):
        check(coarsen, rough(64), levels)


CLOCK, FIELD = 0.0, np.zeros(3)


def tick(dt):
    global CLOCK, FIELD
    CLOCK += dt
    FIELD += CLOCK


def test_global_variables_are_assigned(monkeypatch):
    def run(steps):
        for _ in range(steps):
            tick(0.5)
        return CLOCK

    monkeypatch.setitem(globals(), "CLOCK", 0.0)
    monkeypatch.setitem(globals(), "FIELD", np.zeros(3))
    assert [evaluated(run)(steps) for steps in (3, 2)] == [1.5, 2.5]
    assert (CLOCK, FIELD[0]) == (2.5, 7.5)


def test_one_object_by_two_paths():
    def bump(a, b):
        a.count += 1
        return b.count

    run, (a, b) = evaluated(bump), (types.SimpleNamespace(count=0) for _ in range(2))
    assert [run(a, b), run(a, a), run(b, a), run(b, b)] == [0, 2, 2, 2]

    def push(a, b):
        a[0] = 1.0
        return b[0]

    run, (a, b) = evaluated(push), ([0.0], [0.0])
    assert [run(a, b), run(b, b)] == [0, 1]


def test_a_dictionary_is_read_at_each_call():
    run = evaluated(lambda u, p: u * p.get("rate", 1.0) + p.get(2, 0))
    for params in ({"rate": 2.0}, {"rate": 3.0}, {"other": 3.0}, {2: 5}, {3: 5}, {}):
        check(run, rough(3), params)
    assert run.__self__._variants == 5


def test_a_class_is_read_at_each_call(monkeypatch):
    run, rod = evaluated(lambda rod: (rod.dt, rod.wall(), getattr(rod, "extra", 0))), Rod(rough(3))
    check(run, rod)
    monkeypatch.setattr(Rod, "dt", property(lambda self: 7.0))
    check(run, rod)
    rod.wall = lambda: 3
    check(run, rod)
    rod.extra = 1
    check(run, rod)


def test_members_of_an_enumeration():
    run = evaluated(lambda u, scheme: u + 1 if scheme == Scheme.UPWIND else u - 1)
    for scheme in (Scheme.CENTRED, Scheme.UPWIND, Scheme.CENTRED):
        check(run, rough(3), scheme)


def test_partial_functions_and_bound_methods():
    scaled = functools.partial(Rod.curve)
    check(lambda f, u: f(u), scaled, rough(5))
    check(lambda f: f(2.0), Rod(rough(3)).__call__)
    run = pickle.loads(pickle.dumps(tilery.jit(functools.partial(runge_kutta, steps=2))))
    check(run._evaluate, rough(3))
    check(run._evaluate, rough(3), steps=3)


def test_loops_over_zipped_arrays_stay_loops():
    def blend(rows, weights):
        for at, (row, weight) in enumerate(zip(rows, weights, strict=False)):
            row += weight * at

    run = evaluated(blend)
    for size in (20, 300):
        check(run, rough((size, 2)), rough(size + 1))
    assert run.__self__._variants == 1


def test_a_product_of_ranges_is_a_nest_of_loops():
    def sweep(u):
        for i, j in itertools.product(range(1, len(u)), range(u.shape[1] - 1, 0, -1)):
            u[i, j] += 0.5 * u[i - 1, j - 1]
        for cell in np.ndindex(u.shape):
            if u[cell] > 0:
                continue
            u[cell] *= cell[1]

    def find(u):
        for cell in np.ndindex(*u.shape):
            if sum(cell) == 3:
                break
        return cell

    run = evaluated(sweep)
    for shape in (5, 6), (80, 70):
        check(run, rough(shape))
    assert run.__self__._variants == 1
    check(run, rough((0, 3)))
    check(find, rough((3, 3)))


def shifted(f, offsets, order):
    for i in range(len(order)):
        f[i] = np.roll(f[order[i]], offsets[i, 0]) + np.roll(f[i], -offsets[i][1])


def test_a_table_is_compiled_in_and_guarded():
    offsets, order = np.array([[0, 1], [1, -1], [-1, 0]]), np.array([2, 0, 1], np.int32)
    run = evaluated(shifted)
    for _ in range(3):
        check(run, rough((3, 7)), offsets, order)
        offsets[1, 0] += 1
        order[:] = np.roll(order, 1)


def test_a_table_that_is_written_is_data():
    def walk(u, at, steps):
        for _ in range(steps):
            u[at[0]] += 1
            at[0] += 1

    check(walk, rough(20), np.array([2]), 12)


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("x = []\n    for t in range(n): x.append(u[0])\n    return x[1:]", "length of a list"),
        (
            "x = [u]\n    for t in range(n): y = []; y.append(x[0] + 1); x = y\n    y.pop()",
            "hands from iteration",
        ),
        ("try: u[5] = 0\n    except IndexError: pass", "other than a missing key"),
        ("try: u[int(u[0])] = 0\n    except IndexError: pass", "other than a missing key"),
        ("try: u += 1; {}[0]\n    except KeyError: pass", "other than a missing key"),
        ("x = [1]\n    for k in x: x.append(k)", "while a loop runs over them"),
        ("x = zip(u, u)\n    return list(x), list(x)", "used twice"),
        ("return [zip(u, u)]", "cannot keep an iterator"),
        ("return {u[0]: 1}", "key depends on the data"),
        ("return [y := k for k in (1, 2)]", "`:=` in a comprehension"),
        ("for x in (k for k in (1, 2)): pass", "generator"),
        ("from . import solver", "relative import"),
    ],
)
def test_refusals(load, body, problem):
    message = refusal(load(f"def f(u, n):\n    {body}\n").f, rough(3), 500)
    assert problem in message.splitlines()[0], message


def test_the_callers_list_is_not_lengthened():
    assert "cannot lengthen the caller's list `log`" in refusal(lambda log: log.append(1), [])


def test_a_frozen_object_is_not_assigned_to():
    def advance(state):
        state.steps = 1

    assert "attribute `steps`" in refusal(advance, Frozen(rough(3)))
