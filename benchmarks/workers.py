"""Runs each peer in a process of its own, with empty caches, and takes turns timing them."""

import importlib
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from time import perf_counter, sleep
from typing import TypeVar, cast

import numpy as np

from cases import Case, State
from program import Config, Peer, Program

T = TypeVar("T")
TOLERANCE = {np.float32: 1e-4, np.float64: 1e-12}
# A first call this long is its own warm-up, and counts as the first round.
LONG_CALL = 0.5


@dataclass(frozen=True)
class Entrant:
    peer: str
    config: Config


def load(peer: str) -> Peer:
    return cast(Peer, importlib.import_module(f"peer_{peer}"))


@contextmanager
def worker(label: str, job: Callable[[], Iterator[T]]) -> Iterator[Callable[[], T]]:
    """Start a generator in a child; give its `next`. Only the first item is computed unasked."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    started = False

    def serve(scratch: str) -> None:
        ours.close()  # Or the child would outlive a parent that is killed.
        tempfile.tempdir = os.environ["XDG_CACHE_HOME"] = os.environ["TILERY_CACHE_DIR"] = scratch
        for item in job():
            theirs.send(item)
            theirs.recv()

    def take() -> T:
        nonlocal started
        if started:
            ours.send(None)
        started = True
        try:
            return cast(T, ours.recv())
        except EOFError:
            sys.exit(f"{label} failed")

    with tempfile.TemporaryDirectory() as scratch:
        child = context.Process(target=serve, args=(scratch,))
        child.start()
        theirs.close()
        try:
            yield take
        finally:
            child.kill()
            child.join()


def isolated(label: str, job: Callable[[], T]) -> T:
    with worker(label, lambda: iter([job()])) as take:
        return take()


def verify(case: Case, entrant: Entrant, actual: State, expected: State) -> None:
    """Tilery answers for every array, and by default for every bit; a peer for the outputs."""
    ours = entrant.peer == "tilery"
    tolerance = 0 if ours and not entrant.config else TOLERANCE[case.dtype]
    for name in case.fields if ours else case.outputs:
        # Slab by slab, so that the temporaries stay in cache.
        for got, wanted in zip(actual[name], np.asarray(expected[name]), strict=True):
            if not (abs(got - wanted) <= tolerance * (1 + abs(wanted))).all():
                sys.exit(f"{name} differs from NumPy's by {abs(got - wanted).max():.3g} or more")


def numpy_result(case: Case, steps: int) -> State:
    program = load("numpy").build(case, case.initial(), {})
    program.advance(steps)
    return program.read()


def seconds_per_call(program: Program, steps: int, at_least: float) -> float:
    start, calls = perf_counter(), 0
    while (elapsed := perf_counter() - start) < at_least:
        program.advance(steps)
        calls += 1
    return elapsed / calls


def first_result(case: Case, entrant: Entrant) -> float:
    """Seconds to define, compile and run the case at its small size, once the peer is imported."""
    peer, small = load(entrant.peer), case.small()
    state = small.initial()
    start = perf_counter()
    program = peer.build(small, state, entrant.config)
    program.advance(small.steps)
    actual = program.read()
    elapsed = perf_counter() - start
    verify(small, entrant, actual, numpy_result(small, small.steps))
    return elapsed


def warm_up_steps(case: Case) -> int:
    return min(case.steps, 2)


def laps(case: Case, entrant: Entrant, state: State, expected: State) -> Iterator[float]:
    """Yield zero when compiled, and then the seconds that a call takes, as often as asked."""
    program = load(entrant.peer).build(case, state, entrant.config)
    program.advance(warm_up_steps(case))
    yield 0
    start = perf_counter()
    program.advance(case.steps)
    seconds = perf_counter() - start
    verify(case, entrant, program.read(), expected)
    if seconds > LONG_CALL:
        yield seconds
    while True:
        yield seconds_per_call(program, case.steps, 0.2)


def race(
    case: Case, entrants: Mapping[str, Entrant], expected: State, rounds: int
) -> dict[str, list[float]]:
    """Each entrant's seconds a call in each round. All compile at once; then one runs at a time."""
    state = case.initial()
    seconds: dict[str, list[float]] = {label: [] for label in entrants}
    with ExitStack() as stack:
        workers = {
            label: stack.enter_context(worker(label, partial(laps, case, it, state, expected)))
            for label, it in entrants.items()
        }
        for take in workers.values():
            take()
        for _ in range(rounds):
            for label, take in workers.items():
                sleep(0.03)  # The last entrant's threads spin for a while before they sleep.
                seconds[label].append(take())
    return seconds
