"""Time Tilery beside its peers, in interleaved rounds, and print a table of ratios.

Tilery's result is first compared with NumPy's at the timed size, over all the timed steps.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np

import kernels
import tilery
from cases import CASES
from program import Config
from run import PEERS, TOLERANCE

Result = dict[str, Any]


def verify(name: str, options: Config, threads: int) -> None:
    case = CASES[name]
    kernel = getattr(kernels, case.kernel)
    expected = kernel(*case.initial().values(), case.steps)
    actual = tilery.jit(kernel, threads=threads, **options)(*case.initial().values(), case.steps)
    tolerance = TOLERANCE[case.dtype] if options else 0
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance, strict=True)


def run(case: str, peer: str, threads: int, config: Config | None) -> Result:
    """One process for each run, so that no peer's threads or caches outlive it."""
    command = [sys.executable, str(Path(__file__).with_name("run.py")), case, peer]
    command += ["--threads", str(threads)]
    command += [] if config is None else ["--config", json.dumps(config)]
    result: Result = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
    return result


def compare(case: str, peers: list[str], options: Config, args: argparse.Namespace) -> float:
    """Print one row; return the median over the rounds of Tilery's lead on the best peer."""
    verify(case, options, args.threads)
    configs: dict[str, Config] = {"tilery": options}
    rounds: list[dict[str, Result]] = []
    for _ in range(args.rounds):
        results = {it: run(case, it, args.threads, configs.get(it)) for it in ["tilery", *peers]}
        configs = {peer: result["config"] for peer, result in results.items()}
        rounds.append(results)
    rates = [{peer: result["gpts_median"] for peer, result in it.items()} for it in rounds]
    lead: float = median(it["tilery"] / max(it[peer] for peer in peers) for it in rates)
    cells = [f"{median(it[peer] for it in rates):.3g}" for peer in configs]
    first = median(it["tilery"]["cold_s"] for it in rounds)
    print("|", " | ".join([case, *cells, f"{lead:.2f}", f"{first:.2f}"]), "|", flush=True)
    return lead


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["heat2d", "heat3d", "fdtd2d"])
    parser.add_argument("--peers", nargs="+", choices=PEERS[1:], default=["devito"])
    parser.add_argument("--fastmath", action="store_true", help="the peers always use it")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    options = {"fastmath": True} if args.fastmath else {}
    print(
        f"Billions of point updates a second on {args.threads} threads, median of {args.rounds}\n"
    )
    columns = ["case", "tilery", *args.peers, "ratio to the best peer", "first result, s"]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    leads = [compare(case, args.peers, options, args) for case in args.cases]
    print(f"\nGeometric mean of the ratios: {geometric_mean(leads):.2f}")


if __name__ == "__main__":
    main()
