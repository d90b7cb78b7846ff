"""Placing rows in time bins. Bin k is (cuts[k], cuts[k + 1]], and the first also holds time 0."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from survnets.outcome import Floats, Ints, Outcome, cause_codes


class Binned(NamedTuple):
    """Each is (..., row). ``cause`` is 0 for a censored row.

    A row outlived ``n_survived`` whole bins. It then had its event in the next, or was censored
    after the share ``part`` of it.
    """

    n_survived: Tensor
    cause: Tensor
    part: Tensor


def position_in_bins(cuts: Floats, times: Floats) -> Floats:
    """How many bins have passed by each time: 2.5 is the middle of the third."""
    return np.interp(times, cuts, np.arange(len(cuts)))


def causes_within(cuts: Floats, y: Outcome) -> Ints:
    """Each row's cause, or 0. An event after the last cut counts as censored at that cut."""
    return cause_codes(y) * (y["time"] <= cuts[-1])


def binned_targets(cuts: Floats, y: Outcome) -> tuple[Ints, Ints, Floats]:
    """The fields of ``Binned``."""
    position = position_in_bins(cuts, y["time"])
    cause = causes_within(cuts, y)
    n_survived = np.where(cause > 0, np.maximum(np.ceil(position) - 1, 0), np.floor(position))
    return n_survived.astype(int), cause, position - n_survived
