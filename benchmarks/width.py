"""Time many kinds of program, and the gallery, beside NumPy.

Each result is compared with NumPy's, at the timed size and over all the timed steps.
"""

import argparse
import copy
import importlib
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from time import perf_counter
from typing import Any

import numpy as np

import tilery
from programs import PROGRAMS

Problem = tuple[Callable[..., Any], tuple[Any, ...]]
GALLERY = ["acoustic", "cavity", "dam_break", "lattice_boltzmann", "life", "multigrid"]


def timed(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[float, list[Any]]:
    """The seconds for one call on fresh arguments, and all that it leaves."""
    arguments = copy.deepcopy(arguments)
    start = perf_counter()
    result = function(*arguments)
    seconds = perf_counter() - start
    return seconds, [*arguments, *(result if isinstance(result, tuple) else [result])]


def compare(name: str, problem: Problem, args: argparse.Namespace) -> float:
    function, arguments = problem
    compiled = tilery.jit(function, threads=args.threads, fastmath=args.fastmath)
    first, actual = timed(compiled, arguments)
    theirs, ours = [], []
    for _ in range(args.rounds):
        seconds, expected = timed(compiled.py_func, arguments)
        theirs.append(seconds)
        ours.append(median(timed(compiled, arguments)[0] for _ in range(3)))
    for got, wanted in zip(actual, expected, strict=True):
        if wanted is not None:
            # Sums and exponentials may differ in their last bits, and steps spread that.
            tolerance = 1e-3 if np.asarray(wanted).dtype == np.float32 else 1e-9
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)
    ratio = median(a / b for a, b in zip(theirs, ours, strict=True))
    times = f"{median(theirs) * 1e3:.4g} | {median(ours) * 1e3:.3g}"
    print(f"| {name} | {times} | {ratio:.1f} | {first - median(ours):.2f} |", flush=True)
    return ratio


def example(name: str, size: int) -> Problem:
    sys.path.append(str(Path(__file__).parents[1] / "examples"))
    problem: Problem = importlib.import_module(name).problem(size)
    return problem


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, all")
    parser.add_argument("--gallery", type=int, metavar="SIZE", help="time the examples instead")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--fastmath", action="store_true")
    args = parser.parse_args()

    def program(function: Callable[..., Any]) -> Problem:
        return function, (*PROGRAMS[function](), args.steps)

    problems = {function.__name__: partial(program, function) for function in PROGRAMS}
    if args.gallery:
        problems = {name: partial(example, name, args.gallery) for name in GALLERY}
    print("| program | NumPy, ms | Tilery, ms | ratio | compiling, s |\n|---|---|---|---|---|")
    ratios = [compare(name, problems[name](), args) for name in args.names or problems]
    print(f"\nGeometric mean of the ratios: {geometric_mean(ratios):.1f}")


if __name__ == "__main__":
    main()
