"""Moments of a sample."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survnets.data.fit_inputs import as_numbers


def describe(values: ArrayLike) -> pd.Series:
    """The size, centre, spread and shape of a sample of uncensored ``values``.

    Skewness and excess kurtosis come in the three types of Joanes and Gill.
    Type 1 is the ratio of moments. Type 2 is adjusted for bias, as in SAS, Excel and pandas. Type 3
    divides by the sample standard deviation. What too few values leave undefined is NaN.
    """
    sample = pd.Series(as_numbers("values", values))
    deviations, sd = sample - sample.mean(), sample.std()
    second, third, fourth = (np.float64((deviations**power).mean()) for power in (2, 3, 4))
    with np.errstate(invalid="ignore", divide="ignore"):
        shape = {
            "skewness_1": third / second**1.5,
            "skewness_2": sample.skew(),
            "skewness_3": third / sd**3,
            "kurtosis_1": fourth / second**2 - 3,
            "kurtosis_2": sample.kurt(),
            "kurtosis_3": fourth / sd**4 - 3,
        }
    place = {"mean": sample.mean(), "median": sample.median(), "sd": sd}
    return pd.Series({"n": len(sample), **place, "min": sample.min(), "max": sample.max(), **shape})
