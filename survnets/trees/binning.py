"""Features as one byte each, so that a node sorts them by counting."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from survnets.outcome import Floats

N_BINS = 256


class Bins(NamedTuple):
    """Binned features, as a tuple so that numba takes it.

    ``codes`` is (features, rows); the ``lowest`` and ``highest`` values are (features, bins).
    """

    codes: NDArray[np.uint8]
    lowest: Floats
    highest: Floats

    @classmethod
    def of(cls, x: Floats) -> "Bins":
        """A bin for each distinct value, or 256 bins of about equal counts if there are more."""
        codes = np.empty(x.shape[::-1], np.uint8)
        lowest, highest = np.zeros((2, x.shape[1], N_BINS))
        for feature, values in enumerate(x.T):
            tops = distinct = np.unique(values)
            if len(distinct) > N_BINS:
                shares = np.arange(1, N_BINS + 1) / N_BINS
                tops = np.unique(np.quantile(values, shares, method="inverted_cdf"))
            codes[feature] = np.searchsorted(tops, values)
            highest[feature, : len(tops)] = tops
            firsts = np.append(0, np.searchsorted(distinct, tops[:-1], side="right"))
            lowest[feature, : len(tops)] = distinct[firsts]
        return cls(codes, lowest, highest)
