"""`tilery.fd` against known weights and analytic derivatives, and compiled against itself."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

import tilery
from oracle import check, evaluated, rough
from tilery import fd

SCHEMES = {"centred": 0, "forward": 0, "backward": 0, "staggered": 0.5, "staggered-backward": -0.5}


def test_weights_are_correctly_rounded():
    assert fd.weights(2, range(-4, 5))[:5] == (-1 / 560, 8 / 315, -1 / 5, 8 / 5, -205 / 72)
    assert fd.weights(1, range(4), at=1.5) == (1 / 24, -9 / 8, 9 / 8, -1 / 24)
    assert fd.weights(0, np.array([0.0, 1.0]), 0.25) == (0.75, 0.25)
    harmonic = sum(Fraction(1, k) for k in range(1, 17))
    assert fd.weights(1, range(17))[0] == -float(harmonic) == pytest.approx(-3.380729)


@pytest.mark.parametrize(
    ("order", "offsets"), [(2, [0, 1]), (-1, [0]), (1, [0, 0]), (1, range(66)), (0, [np.nan])]
)
def test_bad_stencils(order, offsets):
    assert check(lambda order, offsets: fd.weights(order, offsets), order, offsets) is ValueError


def test_the_second_derivative_of_a_constant():
    second = tilery.jit(lambda u: fd.derivative(u, order=2, accuracy=8))
    assert np.abs(second(np.ones(20))).max() < 1e-14


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("boundary", ["wrap", "one-sided"])
def test_orders_of_convergence(scheme, boundary):
    def error(points, order, accuracy):
        h = 2 * np.pi / points
        x = h * np.arange(points) + 1
        found = fd.derivative(
            np.sin(x), h, order=order, accuracy=accuracy, scheme=scheme, boundary=boundary
        )
        return np.abs(found - np.sin(x + SCHEMES[scheme] * h + order * np.pi / 2)).max()

    for order, accuracy in itertools.product([1, 2, 3], [2, 4]):
        assert np.log2(error(80, order, accuracy) / error(160, order, accuracy)) > accuracy - 0.4


@pytest.mark.parametrize("scheme", SCHEMES)
def test_derivatives_compile(scheme):
    def derive(u, axis, order, boundary):
        options = {"order": order, "accuracy": 4, "scheme": scheme, "boundary": boundary}
        return fd.derivative(u, 0.3, axis=axis, **options)

    run = evaluated(derive)
    for axis, order, boundary in itertools.product([0, -1], [1, 2], [None, "edge", "one-sided"]):
        for u in (rough((9, 11)), rough((3, 8), np.float32), rough((7, 0), np.int32)):
            check(run, u, axis, order, boundary)


def test_laplacian():
    x, y = np.mgrid[:9, :11] * np.array([0.5, 0.25])[:, None, None]
    found = fd.laplacian(x**4 + x * y**3, (0.5, 0.25), accuracy=4)
    np.testing.assert_allclose(found, (12 * x**2 + 6 * x * y)[2:-2, 2:-2], rtol=1e-12)

    def heat(u, steps):
        for _ in range(steps):
            u[2:-2, 2:-2] += 0.01 * tilery.fd.laplacian(u, 0.5, accuracy=4)
            u += 0.01 * fd.laplacian(u, (1.0, 2.0), boundary="wrap")

    check(tilery.jit(heat), rough((30, 37)), 5)


def test_interpolation_is_exact_on_polynomials():
    x, y = np.mgrid[:8, :9] * 0.5 + 1
    points = np.array([[1.0, 1.0], [4.5, 5.0], [2.3, 4.9], [1.1, 3.0]])
    found = fd.interpolate(x**3 * y**2, points, 0.5, 1.0, accuracy=4)
    np.testing.assert_allclose(found, points[:, 0] ** 3 * points[:, 1] ** 2, rtol=1e-13)
    with pytest.raises(ValueError, match="outside"):
        fd.interpolate(x, points, 0.5)


def test_injection_is_the_transpose_of_interpolation():
    u, values, spread = rough((8, 9)), rough(5, seed=1), np.zeros((8, 9))
    points = (rough((5, 2), seed=2) + 4) * 0.8
    fd.inject(spread, points, values, accuracy=3)
    assert np.vdot(spread, u) == pytest.approx(values @ fd.interpolate(u, points, accuracy=3))


def test_sources_and_receivers_compile():
    def survey(u, sources, receivers, record):
        for t in range(len(record)):
            fd.inject(u, sources, 0.5 * t, 0.1)
            record[t] = fd.interpolate(u, receivers, (0.1, 0.1), accuracy=4)

    points = (rough((5, 2)) + 4) * 0.4
    for dtype in (np.float64, np.float32):
        check(survey, rough((40, 41), dtype), points[:2], points, np.zeros((4, 5)))
    check(tilery.jit(survey), rough((40, 41)), points[:2], points, np.zeros((4, 5)))
    assert check(survey, rough((40, 41)), -points, points, np.zeros((4, 5))) is ValueError
