"""Code that was written for NumPy alone, compiled unchanged.

`TILERY_NPBENCH` names a checkout of NPBench (spcl/npbench). Without it, its kernels are skipped.
"""

import itertools
import os
from pathlib import Path

import numpy as np
import pytest

import tilery
from oracle import check, evaluated, fields, rough

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


def directory(variable):
    if variable not in os.environ:
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable]).resolve()


def grid(size, rank):
    return tuple(size + axis for axis in range(rank)) if size else (0,) * rank


def hdiff_arguments(n, _):
    return rough((n + 4, n + 5, n + 2), seed=3), *fields(2, grid(n, 3))


# For each file: its function, and its arguments for a size and a step count.
NPBENCH = {
    "jacobi_1d": ("kernel", lambda n, t: (t, *fields(2, n * n))),
    "jacobi_2d": ("kernel", lambda n, t: (t, *fields(2, grid(n, 2)))),
    "heat_3d": ("kernel", lambda n, t: (t, *fields(2, grid(n, 3)))),
    "fdtd_2d": ("kernel", lambda n, t: (t, *fields(3, grid(n, 2)), rough(7))),
    "hdiff": ("hdiff", hdiff_arguments),
    "seidel_2d": ("kernel", lambda n, t: (t, n, rough((n, n)))),
    "vadv": ("vadv", lambda n, _: (*fields(2, (n,) * 3), rough((n + 1, n, n)),
                                   rough((n,) * 3, seed=4), rough((n,) * 3, seed=5), 0.15)),
    "cavity_flow": ("cavity_flow", lambda n, t: (n, n, t, 3, *fields(2, (n, n)), 1e-5, 0.2, 0.3,
                                                 rough((n, n), seed=2), 1.0, 0.1)),
    "adi": ("kernel", lambda n, t: (t, n, rough((n, n)))),
}  # fmt: skip

# For each kernel: how many fields it takes, and their rank and type.
SUITE = {
    "heat2d": (2, 2, np.float64),
    "heat3d": (2, 3, np.float64),
    "wave3d": (3, 3, np.float32),
    "box27": (2, 3, np.float64),
    "box125": (2, 3, np.float64),
    "grayscott": (4, 2, np.float64),
    "fdtd2d": (3, 2, np.float64),
    "hdiff": (3, 3, np.float64),
}


@pytest.fixture(params=[*(f"npbench {n}" for n in NPBENCH), *(f"suite {n}" for n in SUITE)])
def case(request, load, monkeypatch):
    """A function, and its arguments for a size and a step count."""
    collection, name = request.param.split()
    if collection == "npbench":
        function, arguments = NPBENCH[name]
        [path] = directory("TILERY_NPBENCH").rglob(f"{name}_numpy.py")
        return getattr(load(path=path), function), arguments
    monkeypatch.syspath_prepend(BENCHMARKS)
    function = getattr(load(path=BENCHMARKS / "kernels.py"), name)
    count, rank, dtype = SUITE[name]
    return function, lambda n, t: (*fields(count, grid(n, rank), dtype), t)


def test_small_sizes_in_the_evaluator(case):
    function, arguments = case
    run = evaluated(function)
    for size, steps in itertools.product(range(9, -1, -1), [8, 3, 1, 0]):
        check(run, *arguments(size, steps))


def test_compiled(case):
    function, arguments = case
    for threads in range(1, 6):
        run = tilery.jit(function, threads=threads)
        for size, steps in [(45, 6), (18, 7), (9, 2), (3, 3), (0, 3)]:
            check(run, *arguments(size, steps))


def npbench(load, name, function):
    [path] = directory("TILERY_NPBENCH").rglob(f"{name}_numpy.py")
    return getattr(load(path=path), function)


def test_channel_flow(load):
    """It loops until a sum converges, and gives the number of steps."""
    run = tilery.jit(npbench(load, "channel_flow", "channel_flow"))
    for n in (9, 21):
        u, v, p, h = np.zeros((n, n)), np.zeros((n, n)), np.ones((n, n)), 2 / (n - 1)
        check(run, 5, u, v, 0.1 / (n - 1) ** 2, h, h, p, 1.0, 0.1, 1.0)


def test_deriche(load):
    """Its coefficients come from `np.exp`, whose last bit may differ."""
    run = tilery.jit(npbench(load, "deriche", "kernel"))
    for shape in [(40, 27), (3, 2)]:
        image = rough(shape)
        expected = run.py_func(0.25, image)
        np.testing.assert_allclose(run(0.25, image), expected, rtol=0, atol=1e-13, strict=True)
