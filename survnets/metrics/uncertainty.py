"""Intervals from each row's influence: the infinitesimal jackknife.

A row's influence is the derivative of an estimate by that row's weight. Summed within patients and
squared, influences give the variance that resampling the patients would, without the resampling.
"""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit, stdtrit

from survnets.errors import SurvnetsError
from survnets.metrics.censoring import Censoring
from survnets.outcome import Floats, Ints, Outcome, RiskSets


class Interval(NamedTuple):
    """An estimate and the limits of its interval; NaN where they are not known."""

    value: float = np.nan
    lower: float = np.nan
    upper: float = np.nan

    @classmethod
    def around(cls, value: float, margin: float) -> Self:
        """The interval that reaches ``margin`` to either side."""
        return cls(float(value), float(value - margin), float(value + margin))

    @classmethod
    def of_share(cls, value: float, margin: float) -> Self:
        """Symmetric in the log odds, so that it stays between 0 and 1. NaN at either end."""
        if not 1e-9 < value < 1 - 1e-9:
            return cls(float(value))
        ends = expit(logit(value) + np.array([-margin, margin]) / (value * (1 - value)))
        return cls(float(value), *ends.tolist())

    def excludes(self, value: float) -> bool:
        """Whether ``value`` lies outside the limits; False if those are not known."""
        return self.lower > value or self.upper < value


class Patients:
    """The units that are resampled: the ``groups``, or else the rows.

    ``inflation`` multiplies each variance, as cross-validation needs.
    """

    def __init__(self, n_rows: int, groups: Any = None, inflation: float = 1.0) -> None:
        self.codes: Ints = np.arange(n_rows)
        if groups is not None:
            self.codes = pd.factorize(np.asarray(groups))[0]
        if len(self.codes) != n_rows or (self.codes < 0).any():
            raise SurvnetsError(f"groups must name a patient for each of the {n_rows} rows.")
        self.count = int(self.codes.max(initial=0)) + 1
        self.factor = inflation * self.count / (self.count - 1 or np.nan)

    def sums(self, influences: Floats) -> Floats:
        """Influences summed within patients: from (estimates, rows) to (estimates, patients)."""
        return np.array([np.bincount(self.codes, influence) for influence in influences])

    def covariance(self, influences: Floats) -> Floats:
        """That of some estimates, from their influences (estimates, rows)."""
        sums = self.sums(influences)
        return self.factor * sums @ sums.T

    def error(self, influence: Floats) -> float:
        """The standard error of one estimate, from each row's influence on it."""
        return float(np.sqrt(self.covariance(influence[None])[0, 0]))

    def margin(self, influence: Floats) -> float:
        """Half the width of the 95% interval."""
        return critical_value(self.count) * self.error(influence)


def critical_value(n_patients: int, n_comparisons: int = 1) -> float:
    """Student's t for 95% intervals that all hold together, by Bonferroni's rule."""
    return float(stdtrit(n_patients - 1, 1 - 0.025 / n_comparisons))


class EstimatedCensoring(Censoring):
    """Censoring weights that know how each row moves them, since G is estimated from the rows."""

    def __init__(self, y: Outcome) -> None:
        super().__init__(y)
        first = np.searchsorted(self.times, self.entry, side="right")
        last = np.searchsorted(self.times, self.time)
        self.outlasting = RiskSets(self.times, first, last, ~y["event"])
        stay = np.maximum(self.outlasting.at_risk(), 1)
        exposed = stay + np.bincount(last, ~y["event"], len(self.times))
        self.by_leaving, self.by_staying = 1 / exposed, 1 / exposed - 1 / stay

    def influence(self, direct: Floats, time: float) -> Floats:
        """Each row's full influence, from the ``direct`` part, which holds the weights fixed."""
        sets = self.outlasting
        moved = sets.at_risk(direct) * (self.times <= time)
        leaving = (moved * self.by_leaving)[sets.stop] * sets.event
        return direct + leaving + sets.accumulate(moved * self.by_staying)
