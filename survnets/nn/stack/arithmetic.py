"""What the CPU's kernels share: float32 arithmetic that turns into vector instructions."""

import math

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from survnets.compiling import compiled

Singles = NDArray[float32]

# Sums may be taken in any order, so that loops use vector instructions. NaN and infinity keep their
# meaning, since they are how a setting is found to have diverged.
kernel = compiled(fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")
# A kernel calls only these. Another kernel would be optimised once when it is compiled and again
# within its caller's cache, and the first run would then round otherwise than all later ones.
inlined = compiled(inline="always")

ZERO, ONE = float32(0), float32(1)  # a plain 0 or 1 would turn a loop to float64

_LOG2_E, _HIGHEST_POWER = float32(math.log2(math.e)), float32(126)
# Taylor's series of 2^x, highest term first. Within 1/2 of 0, it errs by less than float32 rounds.
_SERIES = tuple(float32(math.log(2) ** k / math.factorial(k)) for k in range(7, -1, -1))


@inlined
def clipped(x: float32, bound: float32) -> float32:
    """``x`` within ``bound`` of 0. NaN stays NaN."""
    x = bound if x > bound else x
    return -bound if x < -bound else x


@inlined
def exp(x: float32) -> float32:
    """From 2^-126 to 2^126. The C library's would take one number at a time."""
    power = clipped(x * _LOG2_E, _HIGHEST_POWER)
    whole = ZERO if np.isnan(power) else np.rint(power)
    series = ZERO
    for coefficient in _SERIES:
        series = series * (power - whole) + coefficient
    return series * np.int32((np.int32(whole) + 127) << 23).view(float32)  # float32's exponent
