"""Curves from a matrix that was predicted elsewhere."""

import numpy as np
import pandas as pd
import pytest
import torch

from survnets import SurvnetsError
from survnets.curves import Curves

MATRIX, TIMES = [[0.9, 0.6], [0.7, 0.2]], [10, 20]


def test_values_are_held_as_steps_or_joined_by_lines():
    at = [0, 5, 10, 15, 99]
    steps = [[1, 1, 0.9, 0.9, 0.6], [1, 1, 0.7, 0.7, 0.2]]
    for curves in (
        Curves.from_survival(MATRIX, TIMES),
        Curves.from_survival(pd.DataFrame(np.transpose(MATRIX), index=TIMES)),
        Curves.from_survival(torch.tensor(MATRIX, dtype=float, requires_grad=True), TIMES),
    ):
        np.testing.assert_allclose(curves.survival(at), steps)
    lines = Curves.from_survival(MATRIX, TIMES, interpolate=True)
    np.testing.assert_allclose(lines.survival(at)[0], [1, 0.95, 0.9, 0.75, 0.6])


def test_rounding_is_mended():
    above = np.nextafter(np.float32([1, 0.5]), np.float32(2))
    curves = Curves.from_survival([[above[0], 0.5, above[1]]], [0, 1, 2])
    assert curves.survival([0, 1, 2]).tolist() == [[1, 0.5, 0.5]]


@pytest.mark.parametrize(
    ("survival", "times", "message"),
    [
        ([[0.9, 0.6], [0.7, 0.701]], TIMES, "rises with time in row 2"),
        ([np.linspace(0.5, 0.501, 1000)], np.arange(1000), "rises with time in row 1"),
        ([[90, 60], [0.7, 0.2]], TIMES, "outside 0 to 1 in row 1"),
        ([[0.9, np.nan], [0.7, 0.2]], TIMES, "missing in row 1"),
        (MATRIX, [1, 2, 3], "transpose"),
        (MATRIX, [20, 10], "later than the last"),
        (MATRIX, None, "Give the times"),
    ],
)
def test_what_is_no_survival_is_refused(survival, times, message):
    with pytest.raises(SurvnetsError, match=message):
        Curves.from_survival(survival, times)
