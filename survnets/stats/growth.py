"""Tumour doubling times from two scans, under each formula for the volume and law of growth."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survnets.alignment import require_same_index
from survnets.data.fit_inputs import as_numbers
from survnets.errors import SurvnetsError, listing, warn
from survnets.outcome import Floats

# From the major and the minor diameter.
VOLUMES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "spherical": lambda a, b: np.pi / 6 * a**3,
    "averaged_spherical": lambda a, b: np.pi / 6 * ((a + b) / 2) ** 3,
    "oblate": lambda a, b: np.pi / 6 * a * a * b,
    "averaged_oblate": lambda a, b: np.pi / 6 * a * b * (a + b) / 2,
}
# From the relative gain in volume to the time, in intervals, until the first volume has doubled.
GROWTHS: dict[str, Callable[[Floats], Floats]] = {
    "exponential": lambda gain: np.log(2) / np.log1p(gain),  # V = V1 exp(k t)
    "linear": lambda gain: 1 / gain,  # V = V1 + k t
    "quadratic": lambda gain: 1 / np.sqrt(gain),  # V = V1 + k t^2
}

_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class DoublingTimes:
    """The tumours' growth. ``gains`` (rows, volumes) is V2 / V1 - 1, or NaN if not measured."""

    interval: Floats
    gains: pd.DataFrame

    @property
    def times(self) -> pd.DataFrame:
        """Each tumour's doubling time by volume and law of growth; infinite if it did not grow."""
        with np.errstate(divide="ignore"):
            columns = {
                (volume, growth): self.interval * GROWTHS[growth](self.gains[volume].clip(lower=0))
                for volume, growth in product(VOLUMES, GROWTHS)
            }
        return pd.DataFrame(columns).rename_axis(columns=["volume", "growth"])

    def counts(self) -> pd.DataFrame:
        """How many tumours grew, stayed, shrank or lack a value, by each formula for the volume."""
        gains = self.gains.rename_axis(columns="volume")
        kinds = {"grew": gains > 0, "unchanged": gains == 0, "shrank": gains < 0}
        kinds["missing"] = gains.isna()
        return pd.DataFrame({name: is_kind.sum() for name, is_kind in kinds.items()})

    def summary(self) -> pd.DataFrame:
        """Of the tumours that grew; but ``median_of_all`` counts the others as never doubling.

        ``median_ratio`` compares each tumour's time with its time under the first combination.
        """
        times = self.times
        grown = times.replace(np.inf, np.nan)
        return pd.DataFrame(
            {
                "grew": grown.count(),
                "did_not_grow": np.isinf(times).sum(),
                "mean": grown.mean(),
                "sd": grown.std(),
                "q25": grown.quantile(0.25),
                "median": grown.median(),
                "q75": grown.quantile(0.75),
                "median_of_all": times.median(),
                "median_ratio": grown.div(grown.iloc[:, 0], axis=0).median(),
            }
        )


def doubling_times(
    interval: ArrayLike,
    first_major: ArrayLike,
    first_minor: ArrayLike,
    second_major: ArrayLike,
    second_minor: ArrayLike,
) -> DoublingTimes:
    """Estimate tumours' doubling times from two scans of each.

    Args:
        interval: The time between the scans. The doubling times have its unit.
        first_major, first_minor: The two diameters at the first scan, in any one unit.
        second_major, second_minor: Those at the second. 0 is a tumour that has gone.
    """
    given = {
        "interval": interval,
        "first_major": first_major,
        "first_minor": first_minor,
        "second_major": second_major,
        "second_minor": second_minor,
    }
    index = require_same_index(**given)
    columns = [as_numbers(name, column) for name, column in given.items()]
    if len({len(column) for column in columns}) > 1:
        raise SurvnetsError("The interval and the four diameters need one value for each tumour.")
    rows = pd.RangeIndex(len(columns[0])) if index is None else index
    values = np.array(columns)
    for is_wrong, problem in (
        (values[0] <= 0, "The second scan is not after the first"),
        ((values[1:3] <= 0).any(axis=0), "A diameter of the first scan is 0 or less"),
        ((values[3:] < 0).any(axis=0), "A diameter of the second scan is negative"),
    ):
        if is_wrong.any():
            places = rows[is_wrong] + 1 if rows.dtype.kind == "i" else rows[is_wrong]
            raise SurvnetsError(
                f"{problem} in row {listing(places)}. Correct or remove those rows."
            )
    if (is_missing := np.isnan(values).any(axis=0)).any():
        warn(f"{is_missing.sum():,} of {len(rows):,} tumours lack a time or a diameter.")
        values[:, is_missing] = np.nan
    if n_swapped := ((values[1] < values[2]) | (values[3] < values[4])).sum():
        warn(f"In {n_swapped:,} rows a minor diameter is the longer, and is taken as the major.")
    first, second = (np.sort(scan, axis=0)[::-1] for scan in (values[1:3], values[3:]))
    gains = pd.DataFrame(
        {name: volume(*second) / volume(*first) - 1 for name, volume in VOLUMES.items()}, rows
    )
    return DoublingTimes(values[0], gains.mask(gains.abs() < _ROUNDING, 0.0))
