"""Seeded random loops that rebind, swap and alias their variables, compared with NumPy.

These exercise the front end, so they run in the plain evaluator. One function meets many calls,
which also tests the guards. `TILERY_LOOP_SEEDS` sets how many functions there are.
"""

import os
import random

import numpy as np
import pytest

import tilery
from oracle import check, evaluated, fields, rough

ARRAYS, NUMBERS = "abcd", "xy"

STATEMENTS = [
    "{A}, {B} = {B}, {A}",
    "{A}, {B} = {B}, {A}",
    "{A}, {B}, {C} = {B}, {C}, {A}",
    "{A} = {B}",
    "{A} = {B}.copy()",
    "{A} = {A} * 0.5 + {B}",
    "{A}, {B} = {B}, {A} - {C} * {X}",
    "{A} = {B}[::-1]",
    "{A} += {B}",
    "{A}[1:] = {B}[:-1] - {C}[1:]",
    "{A}[1:-1] = {B}[2:] * {X} + {B}[:-2]",
    "{A}[:1] = {t}",
    "{A}[{t}] += {X}",
    "{A}[{t} - 1] = {B}[k]",
    "{A}[:{t}] -= {B}[:{t}]",
    "edge = {A}[:2]",
    "{A}[:2] += edge",
    "{X} = {A}[0]",
    "{X} += {Y} * 0.25",
    "{X}, {Y} = {Y}, {X} + {t}",
    "k += 1",
    "k = {t}",
    "k = 1 - k",
]
RANGES = ["n", "m", "1, n", "2", "3", "{t}", "{t} + 1, m", "m, 0, -2"]
CONDITIONS = ["{t} % 2", "{t} == 0", "{t} > 0", "n > 3", "{t} == n - 1"]
DATA_CONDITIONS = [
    "{A}[0] > 0",
    "{A}[1] < {B}[2]",
    "{A}[0] > 0 and {B}[1] > {X}",
    "{t} % 4 == 1 or not {A}[2] < 1",
    "{t} > 2",
    "{X} < {Y}",
]


def block(rng, depth, index):
    for _ in range(rng.randint(1, 3)):
        names = dict(zip("ABCXY", rng.sample(ARRAYS, 3) + rng.sample(NUMBERS, 2), strict=True))
        kind = rng.random()
        if depth < 3 and kind < (0.6 if depth == 0 else 0.2):
            yield f"for t{depth} in range({rng.choice(RANGES).format(t=index)}):"
            yield from indented(block(rng, depth + 1, f"t{depth}"))
        elif depth < 3 and kind > 0.93:
            yield f"if {rng.choice(CONDITIONS).format(t=index)}:"
            yield from indented(block(rng, depth + 1, index))
        else:
            yield rng.choice(STATEMENTS).format(t=index, **names)


def branching_block(rng, depth, index, in_loop=False):
    """As `block`, with conditions on the data, `while`, and every way to leave a loop."""
    for _ in range(rng.randint(1, 3)):
        names = dict(zip("ABCXY", rng.sample(ARRAYS, 3) + rng.sample(NUMBERS, 2), strict=True))
        condition, t = rng.choice(DATA_CONDITIONS).format(t=index, **names), f"t{depth}"
        kind = rng.random() * (0.7 if depth == 0 else 1.4 if depth < 3 else 0) + (depth == 3)
        if kind < 0.2:
            yield f"for {t} in range({rng.choice([*RANGES, 'k']).format(t=index)}):"
            yield from indented(branching_block(rng, depth + 1, t, True))
        elif kind < 0.3:
            yield f"{t} = 0"
            yield f"while {t} < n{rng.choice(['', ' * 0.5', f' and ({condition})'])}:"
            yield from indented([f"{t} += 1", *branching_block(rng, depth + 1, t, True)])
        elif kind < 0.45:
            yield f"if {condition}:"
            yield from indented(branching_block(rng, depth + 1, index, in_loop))
        elif kind < 0.6:
            exits = ["return RESULT", f"print({index}, k)", *["break", "continue"] * 3 * in_loop]
            yield f"if {condition}: {rng.choice(exits)}"
        else:
            yield rng.choice(STATEMENTS).format(t=index, **names)
        if kind < 0.45 and rng.random() < 0.3:
            yield "else:"
            yield from indented(branching_block(rng, depth + 1, index, in_loop))


def indented(lines):
    return ("    " + line for line in lines)


def generate_branching(rng):
    result = ", ".join(rng.sample([*ARRAYS, *NUMBERS, "k"], rng.randint(1, 4)))
    start = "d, edge, x, y, k = c * 2, c[:2] + 1, a[0], b[0], 0"
    body = [start, *branching_block(rng, 0, "m"), "return RESULT"]
    return "\n".join(["def f(a, b, c, n, m):", *indented(body), ""]).replace("RESULT", result)


def generate(rng):
    returned = rng.sample([*ARRAYS, *NUMBERS, "k", "edge"], rng.randint(1, 8))
    start = "d, edge, x, y, k = c * 2, c[:2] + 1, 0.5, 1.5, 0"
    body = [start, *block(rng, 0, "m"), f"return {', '.join(returned)}"]
    return "def f(a, b, c, n, m):\n" + "".join(f"    {line}\n" for line in body)


def arguments(rng):
    size = rng.choice([12, 12, 9, 7, 2, 1, 0])
    a, b, c = fields(3, size)
    wide = rough(size + 1, seed=3)
    others = [(a, a, c), (a, b, a[:]), (wide[1:], wide[:-1], c), (a, b.astype(np.float32), c)]
    arrays = rng.choice(others) if rng.random() < 0.3 else (a, b, c)
    return *arrays, rng.randint(0, 7), rng.randint(0, 6)


def agreements(load, seed, engine):
    """How many of twelve calls agree with NumPy. The others must be refused."""
    rng = random.Random(seed)
    source = generate(rng)
    run, agreed = engine(load(source).f), 0
    for _ in range(12):
        args = arguments(rng)
        try:
            check(run, *args)
            agreed += 1
        except tilery.CompileError:
            continue
        except (Exception, pytest.fail.Exception) as error:
            error.add_note(f"seed {seed}, called with {args}:\n{source}")
            raise
    return agreed


def test_generated_loops(load):
    seeds = int(os.environ.get("TILERY_LOOP_SEEDS", 400))
    assert sum(agreements(load, seed, evaluated) for seed in range(seeds)) > 0.9 * 12 * seeds


def branching_agreements(load, seed, engine, calls):
    rng = random.Random(seed)
    source = generate_branching(rng)
    run, agreed = engine(load(source).f), 0
    for _ in range(calls):
        a, b, c = (rough(24, seed=rng.randrange(99)) for _ in range(3))
        args = a, a if rng.random() < 0.1 else b, c, rng.randint(0, 7), rng.randint(0, 6)
        try:
            check(run, *args)
            agreed += 1
        except tilery.CompileError:
            continue
        except (Exception, pytest.fail.Exception) as error:
            error.add_note(f"seed {seed}, called with n, m = {args[3:]}:\n{source}")
            raise
    return agreed


@pytest.mark.parametrize(("engine", "share", "calls"), [(evaluated, 10, 2), (tilery.jit, 50, 1)])
def test_generated_branches(load, engine, share, calls):
    seeds = range(int(os.environ.get("TILERY_LOOP_SEEDS", 400)) // share)
    agreed = sum(branching_agreements(load, seed, engine, calls) for seed in seeds)
    assert agreed > 0.6 * calls * len(seeds)
