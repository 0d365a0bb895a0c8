"""A wave passes two slits and interferes: plain NumPy, compiled by one decorator.

Prints the speed beside NumPy's, and saves a picture. Usage: ripples.py [PICTURE.png]
"""

import sys
from time import perf_counter

import numpy as np
from PIL import Image

import tilery

SIZE, STEPS, NUMPY_STEPS = 2048, 2800, 40
COURANT, WAVELENGTH = 0.65, 48


@tilery.jit
def advance(
    now: np.ndarray, before: np.ndarray, speed2: np.ndarray, signal: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    for t in range(signal.shape[0]):
        centre = now[1:-1, 1:-1]
        around = now[:-2, 1:-1] + now[2:, 1:-1] + now[1:-1, :-2] + now[1:-1, 2:]
        change = speed2[1:-1, 1:-1] * (around - 4 * centre)
        before[1:-1, 1:-1] = 2 * centre - before[1:-1, 1:-1] + change
        before[0, :] = signal[t]
        now, before = before, now
    return now, before


def wall_with_slits() -> np.ndarray:
    """The square of the wave's speed, which is zero inside the wall."""
    speed2 = np.full((SIZE, SIZE), COURANT**2, np.float32)
    distance = np.abs(np.abs(np.arange(SIZE) - SIZE / 2) - 2.5 * WAVELENGTH)
    speed2[SIZE // 8 : SIZE // 8 + 12, distance > WAVELENGTH / 2] = 0
    return speed2


def still_water() -> list[np.ndarray]:
    """Faint noise, since subnormal numbers at the wave's front would slow some processors."""
    noise = np.random.default_rng(0).normal(0, 1e-9, (SIZE, SIZE)).astype(np.float32)
    return [noise, noise.copy()]


def save_picture(height: np.ndarray, speed2: np.ndarray, path: str) -> None:
    level = np.tanh(6 * height)[..., None]
    colour = np.where(level > 0, [235, 110, 40], [30, 100, 200])
    pixels = 255 + np.abs(level) * (colour - 255)
    pixels[speed2 == 0] = 0
    Image.fromarray(pixels.astype(np.uint8)).reduce(2).save(path)


def main(path: str = "ripples.png") -> None:
    speed2 = wall_with_slits()
    signal = np.sin(2 * np.pi * COURANT / WAVELENGTH * np.arange(STEPS), dtype=np.float32)

    water, start = still_water(), perf_counter()
    expected, _ = advance.py_func(water[0], water[1], speed2, signal[:NUMPY_STEPS])
    numpy_step = (perf_counter() - start) / NUMPY_STEPS

    water, start = still_water(), perf_counter()
    now, before = advance(water[0], water[1], speed2, signal[:NUMPY_STEPS])
    first_call = perf_counter() - start
    if now.tobytes() != expected.tobytes():
        sys.exit("Tilery's result differs from NumPy's")

    start = perf_counter()
    now, before = advance(now, before, speed2, signal[NUMPY_STEPS:])
    tilery_step = (perf_counter() - start) / (STEPS - NUMPY_STEPS)

    save_picture(now, speed2, path)
    print(f"Wave equation, {SIZE} x {SIZE} cells, {STEPS} steps")
    print(f"  NumPy   {numpy_step * 1e3:7.3f} ms a step")
    print(f"  Tilery  {tilery_step * 1e3:7.3f} ms a step: {numpy_step / tilery_step:.0f}x as fast")
    print(
        f"  The first call took {first_call:.2f} s, and its {NUMPY_STEPS} steps gave NumPy's bits."
    )
    print(f"Saved {path}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
