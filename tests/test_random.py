"""Random stencil programs give the same bits under NumPy, the plain evaluator and compiled code.

TILERY_LONG_TESTS=1 runs many more; TILERY_SEEDS=FIRST:END picks the seeds.
"""

import os
import random
import runpy

import numpy as np
import pytest

import tilery
from random_stencils import Stencil

DEFAULT_SEEDS = "0:2000" if os.environ.get("TILERY_LONG_TESTS") else "0:60"
SEEDS = range(*map(int, os.environ.get("TILERY_SEEDS", DEFAULT_SEEDS).split(":")))
# Small caches force tiny tiles, many threads and several time blocks on small grids.
CACHES = ["256,8192", "1024,32768", "2048,262144", "4096,1048576", None]


def outcome(function, arguments):
    """Everything that a caller can observe, with the memory around each argument."""
    try:
        results = function(*arguments)
    except (ValueError, IndexError) as error:
        return type(error)
    arrays = [it for it in arguments if isinstance(it, np.ndarray)]
    which = [[result is array for array in arrays].index(True) for result in results]
    return which, [(it if it.base is None else it.base).tobytes() for it in arrays]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_stencil(seed, tmp_path, monkeypatch):
    stencil, rng = Stencil(seed), random.Random(-seed)
    path = tmp_path / "stencil.py"
    path.write_text(stencil.source)
    kernel = runpy.run_path(str(path))["kernel"]
    if caches := rng.choice(CACHES):
        monkeypatch.setenv("TILERY_CACHE_BYTES", caches)
    if isa := rng.choice([None, None, None, "generic"]):
        monkeypatch.setenv("TILERY_ISA", isa)
    for shape in stencil.shapes(4):
        steps, threads = rng.choice([1, 2, 3, 6, 7, 13, 20]), rng.randint(1, 5)
        compiled = tilery.jit(kernel, threads=threads)
        case = f"{stencil.source}\n{shape} {stencil.layout} {steps=} {threads=} {caches=} {isa=}"
        expected = outcome(kernel, stencil.arguments(shape, steps))
        if outcome(compiled, stencil.arguments(shape, steps)) != expected:
            pytest.fail(f"the compiled code differs from NumPy:\n{case}")
    small = tuple(min(n, 9) for n in stencil.shapes(2)[0])
    expected = outcome(kernel, stencil.arguments(small, 3))
    if outcome(compiled._evaluate, stencil.arguments(small, 3)) != expected:
        pytest.fail(f"the evaluator differs from NumPy:\n{stencil.source}\n{small}")


@pytest.mark.parametrize("seed", SEEDS[::5])
def test_fastmath_only_changes_the_last_bits(seed, load):
    stencil = Stencil(seed)
    kernel, shape = load(stencil.source).kernel, stencil.shapes(2)[0]
    expected, actual = (stencil.arguments(shape, 3) for _ in range(2))
    kernel(*expected)
    tilery.jit(kernel, fastmath=True)(*actual)
    for got, wanted in zip(actual, expected, strict=True):
        # A comparison in the program may tip the other way, and its neighbours with it.
        assert np.mean(~np.isclose(got, wanted, rtol=1e-4, atol=1e-5)) < 0.002, stencil.source
