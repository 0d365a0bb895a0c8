"""Seeded random time loops, each of which keeps to one mechanism so that its statements meet."""

import random
import re
from textwrap import dedent

from random_expressions import indented
from themes import THEMES

HEAD = """import copy, math
import numpy as np

class Box:
    def __init__(self, u, k, x): self.u, self.k, self.x = u, k, x

def kernel(a, b, n, m):"""
CONDITIONS = [
    *["t > 0", "t % 2", "t == n", "t == 3", "t % 3 == 2", "t == m - 1", "n > 2"],
    *["{A}[0, 0] > 1", "{A}[2, 1] < {C}[1, 1]"],
]
HEADERS = [*(f"for _ in range({count}):" for count in (2, 3, 12, "n", "t")), *["if {}:"] * 7]
EXITS = ["break", "continue", "return RESULT"]
TIME_LOOPS = [
    *[["for t in range(m):"]] * 4,
    ["for t in range(m, 0, -2):"],
    ["for t in (1, n):"],
    ["t = 0", "while t < m:", "    t += 1"],
    ["t = 0", "while t < m * 0.75:", "    t += 1"],
    ["t = 0", "while True:", "    if t > m * 0.75: break", "    t += 1"],
]


def choices(text):
    return re.split(r"\s*[|\n]\s*", text.strip())


def generate(name, seed):
    rng, theme = random.Random(seed), THEMES[name]
    statements, arrays = choices(theme.statements), rng.sample("abcd", rng.randint(3, 4))
    statements = rng.choice([statements, rng.sample(statements, 6)])

    def statement(depth, in_loop):
        names = dict(zip("ABC", rng.sample(arrays, 3), strict=True))
        condition = rng.choice(rng.choice([CONDITIONS, choices(theme.conditions)])).format(**names)
        if depth < 2 and rng.random() < 0.25:
            header = rng.choice(HEADERS).format(condition)
            branches = [header, "else:"] if rng.random() < 0.2 else [header]
            inside = (depth + 1, in_loop, 1, 2)
            return [line for it in branches for line in [it, *indented(block(*inside))]]
        if in_loop and rng.random() < 0.06:
            return [f"if {condition}: {rng.choice(EXITS)}"]
        return [rng.choice(statements).format(condition=condition, **names)]

    def block(depth, in_loop, fewest, most):
        return [
            line for _ in range(rng.randint(fewest, most)) for line in statement(depth, in_loop)
        ]

    start = ["c, d, t = a * 2, b + 1, 1", *dedent(theme.start).strip().split("\n")]
    loop = [*rng.choice(TIME_LOOPS), *indented(block(0, True, 1, 5))]
    body = [*start, *block(1, False, 0, 2), *loop, *block(1, False, 0, 2), "return RESULT,"]
    result = ", ".join(rng.sample(choices(theme.results), rng.randint(1, 4)))
    return "\n".join([HEAD, *indented(body), ""]).replace("RESULT", result)
