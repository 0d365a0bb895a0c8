"""`tilery isl eval` as a user runs it, and against isl on random parametric problems."""

import os
import random
import resource
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest

CASES = 400 if os.environ.get("TILERY_LONG_TESTS") == "1" else 12
HUGE = 2**64 + 13


def calculator(*arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "tilery", "isl", "eval", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


class Texts:
    """Random sets and maps over two unbounded parameters."""

    def __init__(self, seed: int, huge: bool) -> None:
        self.random, self.huge = random.Random(seed), huge

    def linear(self, names: str) -> str:
        factors = [0, 0, 0, 0, 1, 1, 1, -1, -1, -1, 2, -2, 3]
        terms = [f"{self.random.choice(factors)}*{name}" for name in names]
        if self.huge and self.random.random() < 0.5:
            terms.append(
                f"{self.random.choice([HUGE, -HUGE, 3 * HUGE + 1])}*{self.random.choice('nm')}"
            )
        return " + ".join([*terms, str(self.random.randint(-4, 4) * (HUGE if self.huge else 1))])

    def condition(self, names: str) -> str:
        divisor = HUGE if self.huge else self.random.randint(2, 4)
        a, b = self.linear(names), self.linear(names)
        plain = [f"{a} >= 0"] * 5
        stride = f"exists e : 0 <= {a} - {divisor}e <= {self.random.randint(0, 1)}"
        return self.random.choice([*plain, f"{a} = 0", stride, f"floor(({a})/{divisor}) <= {b}"])

    def formula(self, dims: str) -> str:
        def piece() -> str:
            lower, upper = ["0", "-2", "m"], ["n", "n + m", "5", "2n"]
            box = [
                f"{self.random.choice(lower)} <= {d} <= {self.random.choice(upper)}" for d in dims
            ]
            more = [f"({self.condition(dims + 'n')})" for _ in range(self.random.randint(0, 2))]
            return " and ".join(box + more)

        return " or ".join(f"({piece()})" for _ in range(self.random.choice([1, 1, 2])))

    def operand(self, kind: str) -> str:
        tuples = {"set": "S[i, j]", "map": "A[i] -> A[j]"}[kind]
        return f"[n, m] -> {{ {tuples} : {self.formula('ij')} }}"


# The calculator's expression, the kind of its operands, and the same in islpy.
OPERATIONS: list[tuple[str, str, Callable[[Any, Any], Any]]] = [
    ("A + B", "set", lambda a, b: a.union(b)),
    ("A * B", "set", lambda a, b: a.intersect(b)),
    ("A - B", "set", lambda a, b: a.subtract(b)),
    ("A <= B", "set", lambda a, b: a.is_subset(b)),
    ("A = A - B", "set", lambda a, b: a.intersect(b).is_empty()),
    ("coalesce (A + B)", "set", lambda a, b: a.union(b)),
    ("disjoint (A + B)", "set", lambda a, b: a.union(b)),
    ("(A % B) * B", "set", lambda a, b: a.intersect(b)),
    ("A * aff A * hull A", "set", lambda a, _: a),
    ("sample A <= A", "set", lambda *_: True),
    ("lexmin A", "set", lambda a, _: a.lexmin()),
    ("lexmax A", "map", lambda a, _: a.lexmax()),
    ("function lexmin A", "map", lambda a, _: a.lexmin()),
    ("A . B", "map", lambda a, b: a.apply_range(b)),
    ("A^-1(ran B)", "map", lambda a, b: b.range().apply(a.reverse())),
    ("deltas A", "map", lambda a, _: a.deltas()),
]


@pytest.mark.parametrize("huge", [False, True], ids=["small", "huge"])
def test_parametric_operations_agree_with_isl(huge: bool) -> None:
    isl = pytest.importorskip("islpy")
    cases = []
    for seed, (expression, kind, oracle) in enumerate(OPERATIONS * CASES):
        texts = Texts(seed, huge)
        a, b = texts.operand(kind), texts.operand(kind)
        read = isl.UnionSet if kind == "set" else isl.UnionMap
        cases.append((f"A := {a}; B := {b}; {expression};\n", oracle(read(a), read(b))))
    done = calculator("-", "--budget", 10**10, input="".join(script for script, _ in cases))
    assert done.stderr == ""
    for (script, expected), ours in zip(cases, done.stdout.splitlines(), strict=True):
        if isinstance(expected, bool):
            assert ours == str(expected), script
        else:
            assert type(expected)(ours).is_equal(expected), script


def test_a_script_may_have_any_line_ends(tmp_path: Path) -> None:
    script = tmp_path / "größe 1.iscc"
    script.write_bytes("\ufeff# été\r\ngröße :=\t{ [0:9] }; # ten\rcard größe;\r\n".encode())
    assert calculator("-f", script).stdout == "10\n"


def test_an_error_shows_its_place_and_writes_nothing(tmp_path: Path) -> None:
    done = calculator("{ [0, 0] };\n{ [i] : i < }", "--svg", tmp_path / "set.svg")
    message = "error: expression:2:13: expected an expression, found `}`"
    assert done.stderr == f"{message}\n  {{ [i] : i < }}\n              ^\n"
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (1, "", [])


def test_a_tiling_is_drawn(tmp_path: Path) -> None:
    tiling = '{ [i, j] -> "<a&b>"[i // 2, j // 3] } * { [0:3, 0:5] }'
    assert calculator(tiling, "--svg", tmp_path / "tiles.svg").returncode == 0
    picture = ElementTree.parse(tmp_path / "tiles.svg")
    titles = [title.text for title in picture.findall(".//{*}circle/{*}title")]
    assert len(titles) == 24 and titles[-1] == "<a&b>[1, 1]: [3, 5]"
    assert len(picture.findall("{*}path")) == 4


def test_loops_and_dataflow_come_from_files(tmp_path: Path) -> None:
    def run(action: str, text: str) -> str:
        (tmp_path / "input").write_text(text)
        command = [sys.executable, "-m", "tilery", "isl", action, tmp_path / "input"]
        return subprocess.check_output(command, text=True)

    assert run("codegen", "{ S[i = 0:9] -> [i] }").endswith("\n  S(c0);\n")
    accesses = 'sink: "{ R[] -> a[] }"\nmust_source: "{ W[] -> a[] }"\n'
    assert "W[] -> [R[] -> a[]]" in run(
        "flow", accesses + 'schedule_map: "{ W[] -> [0]; R[] -> [1] }"'
    )


DIMS = [f"x{at}" for at in range(40)]
EXPLOSIONS = [
    f"{{ [{', '.join(DIMS)}] : {' and '.join(f'{dim} != 0' for dim in DIMS)} }}",
    "scan { [0:99999, 0:99999] }",
    "M := { [i] -> [3i + 1] };" + "M := M . M;" * 60,
    "S := { [] };" + "S := S cross S;" * 60,
]


@pytest.mark.parametrize("script", EXPLOSIONS, ids=range(len(EXPLOSIONS)))
def test_an_explosion_stops_within_the_memory_cap(script: str) -> None:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    done = calculator(script, preexec_fn=cap, env={**os.environ, "OPENBLAS_NUM_THREADS": "1"})
    assert done.returncode == 1 and done.stderr.startswith("error: expression:1:")
    assert "budget is spent" in done.stderr or "dimensions" in done.stderr
