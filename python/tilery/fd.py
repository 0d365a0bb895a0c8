"""Finite differences of any order, and interpolation between the points of a grid.

These are plain NumPy functions. Inside `tilery.jit` they are compiled with their caller, and their
weights become constants.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from tilery._native import exact_weights

__all__ = ["derivative", "inject", "interpolate", "laplacian", "weights"]

Array = np.ndarray[Any, Any]
Scheme = Literal["centred", "forward", "backward", "staggered", "staggered-backward"]
Boundary = Literal["one-sided", "constant", "edge", "wrap", "reflect", "symmetric"] | None
PerAxis = float | Sequence[float]


def weights(order: int, offsets: Iterable[float], at: float = 0.0) -> tuple[float, ...]:
    """The weights of samples at `offsets` that give the derivative of this order at `at`.

    They are computed as exact fractions and rounded once. Order 0 interpolates.

    >>> weights(2, [-1, 0, 1])
    (1.0, -2.0, 1.0)
    """
    return tuple(exact_weights(order, list(offsets), at))


def derivative(
    u: Array,
    spacing: float = 1.0,
    *,
    axis: int = 0,
    order: int = 1,
    accuracy: int = 2,
    scheme: Scheme = "centred",
    boundary: Boundary = None,
) -> Array:
    """A derivative along one axis, with an error of order `spacing ** accuracy`.

    The staggered schemes give it half a cell after, or before, each point. With no `boundary` the
    result only has the points where the whole stencil fits. With one it has the shape of `u`:
    "one-sided" shifts the stencil inwards at the ends, and the others are modes of `np.pad`.
    """
    if not -u.ndim <= axis < u.ndim:
        raise ValueError("the array has no such axis")
    axis = axis + u.ndim if axis < 0 else axis
    before, after, at = _reach(order, accuracy, scheme)
    if boundary is not None and boundary != "one-sided":
        widths = [(before, after) if other == axis else (0, 0) for other in range(u.ndim)]
        u = np.pad(u, widths, mode=boundary)
    count = max(u.shape[axis] - before - after, 0)
    total = _weighted(u, axis, 0, count, weights(order, range(-before, after + 1), at))
    if boundary == "one-sided":
        total = _with_ends(total, u, axis, order, order + accuracy, (before, after, at))
    result: Array = total * (1.0 / spacing**order)
    return result


def laplacian(
    u: Array, spacing: PerAxis = 1.0, *, accuracy: int = 2, boundary: Boundary = None
) -> Array:
    """The sum of the centred second derivatives along all axes.

    With no `boundary` the result lacks `accuracy // 2` points at each end of each axis.
    """
    if u.ndim == 0:
        raise ValueError("the array must have an axis")
    steps = _per_axis(spacing, u.ndim)
    radius = accuracy // 2 if boundary is None else 0
    inner = slice(radius, -radius) if radius else slice(None)
    terms = [
        derivative(
            u[(inner,) * axis + (slice(None),) + (inner,) * (u.ndim - 1 - axis)],
            steps[axis],
            axis=axis,
            order=2,
            accuracy=accuracy,
            boundary=boundary,
        )
        for axis in range(u.ndim)
    ]
    return sum(terms[1:], terms[0])


def interpolate(
    u: Array, points: Array, spacing: PerAxis = 1.0, origin: PerAxis = 0.0, *, accuracy: int = 2
) -> Array:
    """The field at `points`, which has a row of coordinates for each.

    A polynomial goes through the nearest `accuracy` grid points along each axis, so 2 is linear.
    """
    cells, shares = _stencils(u, points, spacing, origin, accuracy)
    values: Array = u[cells] * shares
    for _ in range(u.ndim):
        values = values.sum(axis=-1)
    return values


def inject(
    u: Array,
    points: Array,
    values: Array | float,
    spacing: PerAxis = 1.0,
    origin: PerAxis = 0.0,
    *,
    accuracy: int = 2,
) -> None:
    """Adds `values` at `points` to `u`, in place. It is the transpose of `interpolate`."""
    cells, shares = _stencils(u, points, spacing, origin, accuracy)
    np.add.at(u, cells, np.asarray(values)[(...,) + (None,) * u.ndim] * shares)


def _reach(order: int, accuracy: int, scheme: Scheme) -> tuple[int, int, float]:
    """How many points a stencil has before and after its own, and where it is evaluated."""
    if order < 0 or accuracy < 1:
        raise ValueError("the order must not be negative, and the accuracy must be positive")
    if scheme == "forward":
        return 0, order + accuracy - 1, 0.0
    if scheme == "backward":
        return order + accuracy - 1, 0, 0.0
    if accuracy % 2:
        raise ValueError("the accuracy of a centred or staggered scheme must be even")
    if scheme == "centred":
        radius = (order + accuracy - 1) // 2
        return radius, radius, 0.0
    radius = (order + accuracy) // 2
    if scheme == "staggered":
        return radius - 1, radius, 0.5
    if scheme == "staggered-backward":
        return radius, radius - 1, -0.5
    raise ValueError(
        "the scheme must be centred, forward, backward, staggered or staggered-backward"
    )


def _weighted(u: Array, axis: int, start: int, count: int, taps: tuple[float, ...]) -> Array:
    """A stencil at `count` points. Taps of one size on both sides share their product."""
    if u.dtype.kind in ("b", "i", "u"):
        u = u.astype(np.float64)
    size = len(taps)
    cells = [u[(slice(None),) * axis + (slice(start + k, start + k + count),)] for k in range(size)]
    if taps == taps[::-1]:
        cells[: size // 2] = [cells[k] + cells[size - 1 - k] for k in range(size // 2)]
        size = (size + 1) // 2
    elif taps == tuple([-tap for tap in taps[::-1]]):
        cells[: size // 2] = [cells[k] - cells[size - 1 - k] for k in range(size // 2)]
        size = size // 2
    terms = [taps[k] * cells[k] for k in range(size) if taps[k] != 0]
    return sum(terms[1:], terms[0])


def _with_ends(
    inner: Array, u: Array, axis: int, order: int, size: int, reach: tuple[int, int, float]
) -> Array:
    """`inner` between the points that need the first or the last `size` samples."""
    before, after, at = reach
    last = u.shape[axis] - size
    if last < 0:
        raise ValueError("the axis is too short for a one-sided stencil of this accuracy")
    head = [_weighted(u, axis, 0, 1, weights(order, range(size), k + at)) for k in range(before)]
    tail = [
        _weighted(u, axis, last, 1, weights(order, range(size), size - after + k + at))
        for k in range(after)
    ]
    return np.concatenate([*head, inner, *tail], axis)


def _per_axis(value: Any, rank: int) -> Sequence[float]:
    values: Sequence[float] = [value] * rank if np.ndim(value) == 0 else value
    if len(values) != rank:
        raise ValueError("give one number, or one for each axis")
    return values


def _stencils(
    u: Array, points: Array, spacing: PerAxis, origin: PerAxis, size: int
) -> tuple[tuple[Array, ...], Array]:
    """The cells around each point as a subscript, and the share of each."""
    points = np.asarray(points)
    if u.ndim == 0 or points.ndim != 2 or points.shape[1] != u.ndim:
        raise ValueError("the points must have a row each, with a column for each axis")
    steps, corner = _per_axis(spacing, u.ndim), _per_axis(origin, u.ndim)
    cells, shares = [], []
    for axis in range(u.ndim):
        position = (points[:, axis] - corner[axis]) / steps[axis]
        index, share = _lagrange(position, u.shape[axis], size)
        spread = (slice(None),) + (None,) * axis + (slice(None),) + (None,) * (u.ndim - 1 - axis)
        cells.append(index[spread])
        shares.append(share[spread])
    product = shares[0]
    for share in shares[1:]:
        product = product * share
    return tuple(cells), product.astype(u.dtype) if u.dtype == np.float32 else product


def _lagrange(position: Array, length: int, size: int) -> tuple[Array, Array]:
    """For each position along an axis, the `size` nearest cells and their weights."""
    if not 1 <= size <= length:
        raise ValueError("the accuracy must be from 1 to the length of the shortest axis")
    # Rounding may put a point on the last grid line just beyond it.
    slack = 1e-6 * length
    if not ((position >= -slack) & (position <= length - 1 + slack)).all():
        raise ValueError("a point lies outside the grid")
    first = np.minimum(np.maximum(np.floor(position + (1 - size / 2)), 0), length - size)
    offset = position - first
    columns = []
    for node in range(size):
        column = np.ones_like(offset)
        for other in range(size):
            if other != node:
                column = column * ((offset - other) / (node - other))
        columns.append(column)
    return first.astype(np.int64)[:, None] + np.arange(size), np.stack(columns, axis=1)
