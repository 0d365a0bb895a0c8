"""Records the set operations of Tilery's own compilations, and replays them in tilery-poly and isl.

It needs `pip install islpy`, cargo and a C compiler. isl is the one inside islpy, called from C on
operands that are already parsed and have the same parameters. Each call gets fresh operands on
both sides, so neither library answers from an earlier call. Every result is compared.
"""

import argparse
import ctypes
import importlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import islpy
import numpy as np

import kernels
import tilery
from cargo import build_example
from cases import CASES
from programs import PROGRAMS
from tilery import _native
from width import GALLERY

HERE = Path(__file__).resolve().parent
POINTER = ctypes.c_void_p
PREDICATES = {"is_empty", "is_subset", "is_equal", "is_disjoint"}
OPTIMA = {"minimum": "min_val", "maximum": "max_val"}
RESULTS = {"minimum": "val", "maximum": "val", "simple_hull": "basic_set"}
ISL_NAMES = {**OPTIMA, "param_set": "params"}


@dataclass(frozen=True)
class Operation:
    name: str
    operands: tuple[str, ...]

    @property
    def isl_name(self) -> str:
        """isl has functions of its own for a second operand that is a set of parameters."""
        on_params = ["{ :" in operand for operand in self.operands] == [False, True]
        if on_params and self.name in ("intersect", "gist"):
            return f"{self.name}_params"
        return ISL_NAMES.get(self.name, self.name)


def compilations() -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """The suite, the twelve programs and the gallery."""
    for case in CASES.values():
        fields = (np.empty(case.shape, case.dtype) for _ in case.fields)
        yield tilery.jit(getattr(kernels, case.kernel)), (*fields, 10)
    for function, arrays in PROGRAMS.items():
        yield tilery.jit(function), (*arrays(), 10)
    sys.path.insert(0, str(HERE.parent / "examples"))
    for name in GALLERY:
        yield importlib.import_module(name).problem(64)


def record() -> list[str]:
    emits = (partial(function.emit, "c", *arguments) for function, arguments in compilations())
    return [line for emit in emits for line in _native.set_operations(emit)]


def prepare(line: str) -> Operation:
    """Gives the operands one list of parameters, under names that isl can read."""
    names: dict[str, str] = {}
    line = re.sub(r'"[^"]*"', lambda name: names.setdefault(name[0], f"q_{len(names)}"), line)
    name, *operands = line.split("\t")
    heads, bodies = zip(*(operand.split("{", 1) for operand in operands), strict=True)
    params = ", ".join(sorted(set(re.findall(r"\w+", " ".join(heads)))))
    return Operation(name, tuple(f"[{params}] -> {{{body}" for body in bodies))


class Call(ctypes.Structure):
    _fields_ = (
        ("function", POINTER),
        ("release", POINTER),
        ("operands", POINTER * 2),
        ("nanoseconds", ctypes.c_long),
    )


class Isl:
    def __init__(self, directory: Path) -> None:
        timer = directory / "isl_timer.so"
        flags = ["-O2", "-shared", "-fPIC", "-o", str(timer)]
        subprocess.run([os.environ.get("CC", "cc"), *flags, HERE / "isl_timer.c"], check=True)
        self.timer = ctypes.CDLL(str(timer))
        self.library = ctypes.CDLL(importlib.import_module("islpy._isl").__file__)
        self.context = self.call("ctx_alloc")

    def call(self, name: str, *arguments: Any) -> POINTER:
        function = self.library[f"isl_{name}"]
        function.restype = POINTER
        return POINTER(function(*arguments))

    def address(self, name: str) -> POINTER:
        return ctypes.cast(self.library[f"isl_{name}"], POINTER)

    def times(self, operations: list[Operation]) -> list[int]:
        calls, borrowed = (Call * len(operations))(), []
        for call, operation in zip(calls, operations, strict=True):
            is_optimum = operation.name in OPTIMA
            call.function = self.address(f"set_{operation.isl_name}")
            if operation.name not in PREDICATES:
                call.release = self.address(f"{RESULTS.get(operation.name, 'set')}_free")
            for at, text in enumerate(operation.operands):
                kind = "aff" if is_optimum and at == 1 else "set"
                text = objective_text(operation) if kind == "aff" else text
                operand = self.call(f"{kind}_read_from_str", self.context, text.encode())
                call.operands[at] = operand
                if is_optimum or operation.name in PREDICATES:
                    borrowed.append((kind, operand))
        self.timer.time_calls(calls, ctypes.c_size_t(len(calls)))
        for kind, operand in borrowed:
            self.call(f"{kind}_free", operand)
        return [call.nanoseconds for call in calls]


def objective_text(operation: Operation) -> str:
    points, objective = operation.operands
    return objective.replace("{ [] ->", "{") if "{ :" in points else objective


def agrees(operation: Operation, ours: str) -> bool:
    first = islpy.Set(operation.operands[0])
    if operation.name in OPTIMA:
        value = getattr(first, operation.isl_name)(islpy.Aff(objective_text(operation)))
        other = "Empty" if value.is_nan() else "Unbounded"
        return ours == (f"Finite({value})" if value.is_int() else other)
    others = [islpy.Set(text) for text in operation.operands[1:]]
    theirs = getattr(first, operation.isl_name)(*others)
    if operation.name in PREDICATES:
        return ours == str(theirs).lower()
    result = islpy.Set(ours)
    if operation.name.startswith("gist"):
        within = getattr(islpy.Set, operation.isl_name.replace("gist", "intersect"))
        return bool(within(result, *others).is_equal(within(theirs, *others)))
    if operation.name == "simple_hull":
        return bool(first.is_subset(result))
    return bool(result.is_equal(theirs))


def replay(program: str, operations: list[Operation]) -> tuple[list[int], list[str]]:
    journal = "".join("\t".join((it.name, *it.operands)) + "\n" for it in operations)
    lines = subprocess.check_output([program], input=journal, text=True).splitlines()
    fields = [line.split("\t") for line in lines]
    return [int(time) for time, _ in fields], [result for _, result in fields]


def report(operations: list[Operation], ours: list[float], theirs: list[float]) -> None:
    groups = defaultdict(list)
    for operation, *pair in zip(operations, ours, theirs, strict=True):
        groups[operation.name].append(pair)
    print(f"{'operation':18}{'calls':>7}{'ours ms':>10}{'isl ms':>10}{'total':>8}{'median':>8}")
    everything = [pair for pairs in groups.values() for pair in pairs]
    for name, pairs in [*sorted(groups.items()), ("all", everything)]:
        own, isl = (sum(times) / 1e6 for times in zip(*pairs, strict=True))
        median = statistics.median(b / a for a, b in pairs)
        print(f"{name:18}{len(pairs):7}{own:10.2f}{isl:10.2f}{isl / own:7.1f}x{median:7.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="interleaved rounds to time")
    parser.add_argument("--journal", type=Path, help="replay this file, recording it if absent")
    args = parser.parse_args()
    if args.journal and not args.journal.exists():
        args.journal.write_text("\n".join(record()))
    lines = args.journal.read_text().splitlines() if args.journal else record()
    operations, program = [prepare(line) for line in lines], build_example("replay")
    for operation, result in dict(
        zip(operations, replay(program, operations)[1], strict=True)
    ).items():
        if not agrees(operation, result):
            sys.exit(f"isl disagrees: {operation} gave {result}")
    with tempfile.TemporaryDirectory() as directory:
        isl = Isl(Path(directory))
        rounds = [
            (replay(program, operations)[0], isl.times(operations)) for _ in range(args.rounds)
        ]
    ours, theirs = np.median(rounds, axis=0).tolist()
    print(f"{islpy.isl_version().strip()}; every result agrees")
    report(operations, ours, theirs)


if __name__ == "__main__":
    main()
