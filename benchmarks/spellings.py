"""Time one stencil written in several ways, and measure the memory that each way adds.

Each result is compared with NumPy's at the timed size. Memory is read from Linux's /proc.
"""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np

import tilery

Array = np.ndarray
Spelling = Callable[[Array, Array, int], Array]


def step_1d(u: Array) -> Array:
    return u[1:-1] + 0.1 * (u[:-2] + u[2:] - 2 * u[1:-1])


def step_2d(u: Array) -> Array:
    c = u[1:-1, 1:-1]
    return c + 0.1 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * c)


def step_3d(u: Array) -> Array:
    c = u[1:-1, 1:-1, 1:-1]
    around = u[:-2, 1:-1, 1:-1] + u[2:, 1:-1, 1:-1] + u[1:-1, :-2, 1:-1] + u[1:-1, 2:, 1:-1]
    return c + 0.1 * (around + u[1:-1, 1:-1, :-2] + u[1:-1, 1:-1, 2:] - 6 * c)


def spellings(rank: int) -> list[Spelling]:
    step, inner = (step_1d, step_2d, step_3d)[rank - 1], (slice(1, -1),) * rank

    def in_place(u: Array, v: Array, steps: int) -> Array:
        for _ in range(steps):
            u[inner] = step(u)
        return u

    def copy(u: Array, v: Array, steps: int) -> Array:
        for _ in range(steps):
            old = u.copy()
            u[inner] = step(old)
        return u

    def swap(u: Array, v: Array, steps: int) -> Array:
        for _ in range(steps):
            v[inner] = step(u)
            u, v = v, u
        return u

    def there_and_back(u: Array, v: Array, steps: int) -> Array:
        for _ in range(steps // 2):
            v[inner] = step(u)
            u[inner] = step(v)
        return u

    def copy_back(u: Array, v: Array, steps: int) -> Array:
        for _ in range(steps):
            v[inner] = step(u)
            u[inner] = v[inner]
        return u

    return [in_place, copy, swap, there_and_back, copy_back]


def resident_bytes(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", status)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs="+", default=[4096, 4096])
    parser.add_argument("--steps", type=int, default=100, help="an even number")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()

    start = np.random.default_rng(0).uniform(1, 2, args.shape)
    functions = spellings(start.ndim)
    expected = functions[0](start.copy(), start, args.steps)
    kernels = {it.__name__: tilery.jit(it, threads=args.threads) for it in functions}
    u, v = start.copy(), start.copy()
    seconds: dict[str, list[float]] = {name: [] for name in kernels}
    extra = dict.fromkeys(kernels, 0)
    resident = resident_bytes("VmRSS")
    for _ in range(args.rounds):
        for name, kernel in kernels.items():
            u[...] = v[...] = start
            Path("/proc/self/clear_refs").write_text("5")  # forget the peak
            began = perf_counter()
            result = kernel(u, v, args.steps)
            seconds[name].append(perf_counter() - began)
            extra[name] = max(extra[name], resident_bytes("VmHWM") - resident)
            if not np.array_equal(result, expected):
                raise SystemExit(f"{name} differs from NumPy")

    updates = np.prod([n - 2 for n in args.shape]) * args.steps / 1e9
    best = min(median(times) for times in seconds.values())
    print("| spelling | billion updates a second | time over the best | extra memory / one array |")
    print("|---|---|---|---|")
    for name, times in seconds.items():
        time, memory = median(times), extra[name] / start.nbytes
        print(f"| {name} | {updates / time:.2f} | {time / best:.2f} | {memory:.2f} |")


if __name__ == "__main__":
    main()
