"""What a saved Cox model keeps in order to give the variance of a prediction."""

from typing import Self

import numpy as np

from survnets.curves import step_values
from survnets.outcome import Floats, Ints
from survnets.records import Record
from survnets.stats.cox_residuals import Stratum

_FEWEST_POOLED = 10


class HazardVariance(Record, saved_as="hazard_variance"):
    """One stratum's running sums over the event times, at a log risk of 0.

    The variance needs the running sum of the risk sets' mean features. Its differences from one
    event time to the next would give back the row of each patient who left in between. So it is
    kept only once for every ten patients who leave, and interpolated between those checkpoints.
    Between the last two, so few are at risk that it is unknown.

    Attributes:
        times: The event times.
        hazard, variance: At each, the cumulative hazard, and its variance for known coefficients.
        checkpoints: Some values of ``hazard``, from 0.
        feature_sums: At each of those, the running sum, as (checkpoints, features).
    """

    times: Floats
    hazard: Floats
    variance: Floats
    checkpoints: Floats
    feature_sums: Floats

    @classmethod
    def of(cls, stratum: Stratum) -> Self | None:
        """None if fewer than ten rows were at risk of an event, since their sum is too telling."""
        sets = stratum.terms.sets
        leaving = np.bincount(sets.stop[sets.stop > sets.start], minlength=len(sets.times) + 1)[1:]
        if leaving.sum() < _FEWEST_POOLED:
            return None
        hazard, variance, feature_sums = stratum.running_sums()
        kept, unit = _block_ends(leaving), np.exp(-stratum.shift)
        return cls(
            times=sets.times,
            hazard=hazard[1:] * unit,
            variance=variance[1:] * unit**2,
            checkpoints=hazard[kept] * unit,
            feature_sums=feature_sums[kept] * unit,
        )

    def between(
        self, since: Floats, until: Floats, x: Floats, coef: Floats, covariance: Floats
    ) -> tuple[Floats, Floats]:
        """The hazard that each row of ``x`` gathers between its two times, and its error."""
        pairs = zip(self._sums_at(until), self._sums_at(since), strict=True)
        hazard, variance, feature_sums = (later - earlier for later, earlier in pairs)
        gradient = x * hazard[:, None] - feature_sums
        variance += (gradient @ covariance * gradient).sum(axis=1)
        risk = np.exp((x @ coef).clip(max=300))
        return risk * hazard, risk * np.sqrt(variance.clip(0))

    def _sums_at(self, times: Floats) -> tuple[Floats, Floats, Floats]:
        hazard = step_values(self.times, self.hazard, times, 0)
        sums = np.transpose([np.interp(hazard, self.checkpoints, at) for at in self.feature_sums.T])
        sums[(hazard > self.checkpoints[-2]) & (hazard < self.checkpoints[-1])] = np.nan
        return hazard, step_values(self.times, self.variance, times, 0), sums


def _block_ends(leaving: Ints) -> Ints:
    """How many event times have passed at the ends of blocks in each of which ten rows leave.

    ``leaving`` counts the rows by the last event time at which they are at risk. The blocks are
    laid from the end, where the risk sets are small, and the first end is 0.
    """
    left, ends = np.append(0, np.cumsum(leaving)), [len(leaving)]
    while ends[-1] > 0:
        start = int(np.searchsorted(left, left[ends[-1]] - _FEWEST_POOLED, side="right")) - 1
        ends.append(start if left[start] >= _FEWEST_POOLED else 0)
    return np.array(ends[::-1])
