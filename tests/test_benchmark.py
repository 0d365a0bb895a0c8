"""The benchmark refuses wrong results, and takes its ratios within rounds."""

from xml.etree import ElementTree

import numpy as np
import pytest

import report
from cases import CASES
from workers import Entrant, numpy_result, verify

CASE = CASES["overhead"]


@pytest.mark.parametrize(
    ("entrant", "field", "error"),
    [
        (Entrant("tilery", {}), "u", 1e-15),
        (Entrant("tilery", {"fastmath": True}), "u2", 1e-9),
        (Entrant("c", {}), "u", np.nan),
    ],
)
def test_one_wrong_cell_stops_the_run(entrant, field, error):
    actual, expected = numpy_result(CASE, 2), numpy_result(CASE, 2)
    verify(CASE, entrant, actual, expected)
    actual[field][-2, 3] += error
    with pytest.raises(SystemExit, match=f"{field} differs from NumPy's"):
        verify(CASE, entrant, actual, expected)


def test_ratios_are_to_the_fastest_peer_within_rounds():
    seconds = {"fastmath": [1, 2, 4], "exact": [2, 4, 8], "c": [3, 9, 12], "jax": [9, 18, 36]}
    results = [report.Result("heat2d", seconds | {"pluto": [2, 4, 8]}, {"exact": 0.3})]
    tables = report.markdown(results)
    assert "| heat2d | 4096x4096 float64, 100 | 3.00 | 1.50 |" in tables
    assert "| heat2d | 2.00 | 1.00 |" in tables
    assert {"heat2d", "3.0", "1.5"} <= {*ElementTree.XML(report.chart(results, 2)).itertext()}
