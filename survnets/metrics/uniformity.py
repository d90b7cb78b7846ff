"""D-calibration (Haider et al. 2020): under true curves, survival at one's own event is uniform."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from survnets.alignment import require_same_index
from survnets.curves import Curves
from survnets.metrics.checks import given_entry, scored_outcome
from survnets.metrics.uncertainty import Patients
from survnets.outcome import Floats, Outcome

_N_BINS = 10


@dataclass(frozen=True)
class DCalibration:
    """The result of ``d_calibration``.

    Attributes:
        shares: Of the rows in each tenth of survival, from the lowest; ideally 0.1 each.
        statistic, p_value: Pearson's test of that. A small p-value speaks against the curves.
    """

    shares: Floats
    statistic: float
    p_value: float

    @classmethod
    def of(cls, low: Floats, high: Floats, groups: Any = None) -> Self:
        """Each row is spread evenly from ``low`` to ``high``.

        Where a patient's rows resemble each other, the statistic is divided by the design effect.
        """
        edges = np.linspace(0, 1, _N_BINS + 1)[1:-1, None]
        width = high - low
        below = np.where(width > 0, (edges - low) / np.maximum(width, 1e-300), edges > low)
        parts = np.diff(np.clip(below, 0, 1), axis=0, prepend=0, append=1)
        shares = parts.mean(axis=1)
        centred = parts - shares[:, None]
        together = np.square(Patients(len(low), groups).sums(centred)).sum()
        apart = np.square(centred).sum()
        effect = max(together / (apart or 1), 1)
        statistic = len(low) * _N_BINS * np.square(shares - 1 / _N_BINS).sum() / effect
        return cls(shares, float(statistic), float(chdtrc(_N_BINS - 1, statistic)))

    def summary(self) -> pd.DataFrame:
        """The test and the shares as one row."""
        shares = {f"tenth_{number}": share for number, share in enumerate(self.shares, start=1)}
        return pd.DataFrame([{"statistic": self.statistic, "p_value": self.p_value} | shares])


def d_calibration(y: Outcome, curves: Curves, *, groups: Any = None) -> DCalibration:
    """Test whether the predicted survival at each row's event, given its entry, is uniform.

    With competing risks that is freedom from all causes. A single cause has no such test here: it
    would need the incidence after all follow-up has ended. Censored rows are spread over the bins,
    which makes the test conservative.

    Args:
        y: The outcomes, with any delayed entry and competing causes.
        curves: A predicted curve for each row.
        groups: Each row's patient, where one has several rows.
    """
    require_same_index(y=y, groups=groups)
    return DCalibration.of(*survival_spans(y, curves), groups)


def survival_spans(y: Outcome, curves: Curves) -> tuple[Floats, Floats]:
    """Where each row's survival at its event lies: within its curve's step there, if it has one.

    For a censored row, it is anywhere below the survival at its time.
    """
    y = scored_outcome(y, curves, "d_calibration")
    curves = given_entry(y, curves)
    time = np.ascontiguousarray(y["time"])
    after = curves.survival_at_own(time)
    before = np.where(time > 0, curves.survival_at_own(np.nextafter(time, 0)), 1)
    return np.where(y["event"], after, 0), np.where(y["event"], before, after)
