"""Saves a field as a picture."""

import numpy as np
from PIL import Image

# Colours at even steps from the lowest value to the highest.
SIGNED = [(20, 60, 140), (90, 160, 220), (255, 255, 255), (240, 150, 80), (160, 30, 30)]
RISING = [(15, 20, 60), (30, 90, 160), (50, 170, 170), (180, 220, 110), (255, 250, 200)]
SHADES = 128


def save(field: np.ndarray, path: str, signed: bool = False, zoom: int = 1) -> None:
    """Row 0 is at the bottom, and NaN is black. In a `signed` field, zero is white."""
    high = np.nanmax(np.abs(field) if signed else field)
    low = -high if signed else np.nanmin(field)
    shade = np.nan_to_num((field - low) / (high - low) * (SHADES - 1), nan=SHADES)
    image = Image.fromarray(shade[::-1].round().astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1))

    stops = np.array(SIGNED if signed else RISING)
    steps = np.linspace(0, len(stops) - 1, SHADES)
    palette = np.stack([np.interp(steps, range(len(stops)), part) for part in stops.T], axis=1)
    image.putpalette(palette.astype(np.uint8).tobytes() + bytes(3))
    image.save(path, optimize=True)
    print(f"Saved {path}")
