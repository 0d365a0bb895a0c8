"""Times loop generation in tilery-poly and in isl, in turns, on a folder of .in and .st files.

It needs `pip install islpy` and cargo. Each round reads every file afresh on both sides.
"""

import argparse
import importlib
import statistics
import subprocess
import sys
import time
from pathlib import Path

from cargo import build_example

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
Problem = importlib.import_module("isl_oracle").Problem


def time_isl(path: Path) -> tuple[float, float]:
    """The seconds to read a file, and to generate its code."""
    text, start = path.read_text(), time.perf_counter()
    problem = Problem(text)
    read = time.perf_counter()
    problem.generate()
    return read - start, time.perf_counter() - read


def time_ours(program: str, paths: list[Path]) -> list[list[float]]:
    lines = subprocess.check_output([program], input="\n".join(map(str, paths)), text=True)
    return [[float(field) for field in line.split()] for line in lines.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=5, help="interleaved rounds to time")
    args = parser.parse_args()
    paths = sorted(path for path in args.folder.rglob("*") if path.suffix in (".in", ".st"))
    if not paths:
        sys.exit(f"{args.folder} has no .in or .st files")
    program = build_example("codegen_times")
    rounds = [(time_ours(program, paths), list(map(time_isl, paths))) for _ in range(args.rounds)]
    print(f"{len(paths)} files{'ours ms':>26}{'isl ms':>10}")
    for work, first in ("generating", 1), ("with reading", 0):
        ours, theirs = (
            [
                statistics.median(sum(times[first:]) for times in file)
                for file in zip(*side, strict=True)
            ]
            for side in zip(*rounds, strict=True)
        )
        for name, own, isl in (
            ("total", sum(ours), sum(theirs)),
            ("median", statistics.median(ours), statistics.median(theirs)),
        ):
            print(f"{work + ', ' + name:25}{1e3 * own:10.3f}{1e3 * isl:10.3f}{isl / own:7.1f}x")
        print(f"{work}, files where isl is faster: {sum(map(float.__gt__, ours, theirs))}")


if __name__ == "__main__":
    main()
