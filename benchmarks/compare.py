"""Time Tilery beside its peers in interleaved rounds, and print the results as Markdown.

Every entrant's result is compared with NumPy's at the timed size, over all the timed steps.
NumPy's results (4 GB) and each peer's best configuration are kept between runs in
$TILERY_BENCH_CACHE, or else ~/.cache/tilery-bench.
"""

import argparse
import os
import shutil
import sys
from functools import partial
from pathlib import Path

import peer_pluto
import report
from cases import CASES
from prepare import best_config, reference
from report import Result
from workers import Entrant, first_result, isolated, race

PEERS = ("c", "devito", "halide", "pystencils", "numba", "jax")
TILERY = {"fastmath": Entrant("tilery", {"fastmath": True}), "exact": Entrant("tilery", {})}


def entrants(name: str, args: argparse.Namespace) -> dict[str, Entrant]:
    peers = list(args.peers)
    if name == "overhead":
        peers = ["numba"] if "numba" in peers else []
    if args.polycc and name in peer_pluto.TILES:
        peers.append("pluto")
    return TILERY | {peer: Entrant(peer, best_config(name, peer)) for peer in peers}


def compare(name: str, field: dict[str, Entrant], rounds: int) -> Result:
    case = CASES[name]
    seconds = race(case, field, reference(name), rounds)
    untuned = TILERY | ({"devito": Entrant("devito", {})} if "devito" in field else {})
    first = {key: isolated(key, partial(first_result, case, it)) for key, it in untuned.items()}
    result = Result(name, seconds, first)
    print(f"{name}:", ", ".join(f"{it} {result.rate(it):.3g}" for it in field), file=sys.stderr)
    return result


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--peers", nargs="+", choices=(*PEERS, "numpy"), default=PEERS)
    parser.add_argument("--polycc", help="also time Pluto, through this script of its build")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--prepare", action="store_true", help="fill the cache, and time nothing")
    parser.add_argument("--chart", type=Path, help="write a bar chart to this SVG file")
    args = parser.parse_args()
    if args.rounds < 1 or not 1 <= args.threads <= len(os.sched_getaffinity(0)):
        parser.error("give at least one round, and from one thread to one for each core")
    if args.polycc and not shutil.which(args.polycc):
        parser.error(f"cannot run {args.polycc}")
    if args.chart and (args.cases == ["overhead"] or not args.chart.parent.is_dir()):
        parser.error("--chart needs a case other than overhead, and a folder that exists")
    return args


def main() -> None:
    args = arguments()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    for variable in ("OMP_NUM_THREADS", "HL_NUM_THREADS", "NUMBA_NUM_THREADS"):
        os.environ[variable] = str(args.threads)
    if args.polycc:
        os.environ["POLYCC"] = os.path.abspath(shutil.which(args.polycc) or args.polycc)

    fields = {}
    for name in args.cases:
        reference(name)
        fields[name] = entrants(name, args)
    if args.prepare:
        return
    results = [compare(name, field, args.rounds) for name, field in fields.items()]
    print(report.markdown(results))
    if args.chart:
        args.chart.write_text(report.chart(report.stencils(results), args.threads))


if __name__ == "__main__":
    main()
