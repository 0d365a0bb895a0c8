"""Random box stencils, whose columns are shared in registers and, under fastmath, rearranged."""

import itertools
import os
import random

import numpy as np
import pytest

import tilery
from oracle import check, fields

SEEDS = range(300 if os.environ.get("TILERY_LONG_TESTS") else 12)


def box_stencil(rng, rank, is_integer):
    """Source for a weighted sum that is written column by column, or weight by weight."""
    radius = [rng.choice([1, 1, 2] if rank == 3 else [1, 2, 3]) for _ in range(rank)]
    offsets = list(itertools.product(*(range(-r, r + 1) for r in radius)))
    if rng.random() < 0.3:
        offsets = rng.sample(offsets, len(offsets) * 3 // 4)

    def view(offset):
        ends = zip(radius, offset, strict=True)
        return f"u[{', '.join(f'{r + d}:{d - r or str()}' for r, d in ends)}]"

    key = rng.choice([lambda it: it[-1], lambda it: sorted(map(abs, it))])
    terms = []
    for _, group in itertools.groupby(sorted(offsets, key=key), key):
        weight = rng.choice(["", "3 * "] if is_integer else ["", "0.5 * ", "w * ", "-w * "])
        terms.append(f"{rng.choice('++-')} {weight}({' + '.join(map(view, group))})")
    total = f"({' '.join(terms)}) {'%' if is_integer else '/'} {len(offsets)}"
    inside = view([0] * rank)
    update = rng.choice([f"{inside} = {total}", f"v{inside[1:]} = {total}; u, v = v, u"])
    loop = rng.choice(["for _ in range(steps):", "for _ in range(steps):", "if steps:"])
    return f"def kernel(u, v, w, steps):\n    {loop}\n        {update}\n"


@pytest.mark.parametrize("seed", SEEDS)
def test_box_stencil(seed, load, monkeypatch):
    rng = random.Random(seed)
    rank, dtype = rng.choice([2, 2, 3]), rng.choice([np.float32, np.float64, np.float64, np.uint8])
    source = box_stencil(rng, rank, dtype is np.uint8)
    kernel = load(source).kernel
    monkeypatch.setenv("TILERY_ISA", rng.choice(["", "", "generic"]))
    monkeypatch.setenv("TILERY_CACHE_BYTES", rng.choice(["", "2048,262144"]))
    shape = (71, 333) if rank == 2 else (19, 41, 75)
    arrays = [np.abs(20 * it).astype(dtype) for it in fields(2, shape)]
    check(tilery.jit(kernel, threads=3), *arrays, 0.75, 7)
    if dtype is not np.uint8:
        expected = [it.copy() for it in arrays]
        kernel(*expected, 0.75, 7)
        tilery.jit(kernel, threads=2, fastmath=True)(*arrays, 0.75, 7)
        tolerance = 2000 * np.finfo(dtype).eps
        np.testing.assert_allclose(arrays, expected, rtol=0, atol=tolerance, err_msg=source)


def test_fastmath_shares_the_sums_of_a_box():
    def box(u, v):
        shifts = list(itertools.product(range(3), repeat=3))
        cells = [u[z : z - 2 or None, y : y - 2 or None, x : x - 2 or None] for z, y, x in shifts]
        v[1:-1, 1:-1, 1:-1] = sum(cell / 27 for cell in cells)

    text = tilery.jit(box, fastmath=True).emit("mlir", *fields(2, (9, 9, 9)))
    [kernel] = [it for it in text.split("func.func") if it.lstrip().startswith("private @rows")]
    loop = kernel[kernel.index("scf.for") :]
    assert "arith.divf" not in loop
    assert loop.count("arith.addf") <= 10 * loop.count("vector.transfer_write")


def test_only_fastmath_flushes_subnormals_and_only_inside_the_call():
    def halve(u):
        u *= 0.5

    for fastmath, expected in (True, 0), (False, 1e-320 * 0.5):
        u = np.full(300_000, 1e-320)
        tilery.jit(halve, fastmath=fastmath, threads=3)(u)
        assert set(u.tolist()) == {expected}
        assert np.float64(1e-320) * 0.5 > 0
